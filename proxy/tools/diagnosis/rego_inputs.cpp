#include "proxy/tools/diagnosis/rego_inputs.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

namespace holdfast::diagnosis {
namespace {

using Terms = std::span<const json::Value>;
using Paths = std::set<RegoPath>;

/// No field of the input lies deeper, and a recursive binding must end.
constexpr std::size_t deepest = 10;

RegoPath extended(RegoPath path, Terms keys) {
  for (const json::Value& key : keys)
    path.push_back(key["type"].text == "string" ? key["value"].text : "*");
  return path;
}

/// Its first variable and its keys. Empty unless the term is a variable or a reference.
RegoPath name_of(const json::Value& term) {
  const json::Value& value = term["value"];
  if (term["type"].text == "var") return {value.text};
  if (term["type"].text != "ref" || value.children.empty()) return {};
  return extended({value.children.front()["value"].text}, Terms(value.children).subspan(1));
}

bool overlap(const RegoPath& a, const RegoPath& b) {
  const auto agree = [](const std::string& x, const std::string& y) {
    return x == y || x == "*" || y == "*";
  };
  const auto [in_a, in_b] = std::ranges::mismatch(a, b, agree);
  return in_a == a.end() || in_b == b.end();
}

/// OPA lists its modules compiled: imports are resolved, and each local has a name of its own.
class InputTracer {
 public:
  explicit InputTracer(const json::Value& modules) {
    for (const json::Value& module : modules.children) {
      const Terms package = module["ast"]["package"]["path"].children;
      for (const json::Value& rule : module["ast"]["rules"].children) {
        const Terms own = rule["head"]["ref"].children;
        if (package.empty() || own.empty()) continue;
        RegoPath name = extended({"data"}, package.subspan(1));
        name.push_back(own.front()["value"].text);
        rules_.push_back({extended(std::move(name), own.subspan(1)), &rule});
      }
    }
  }

  Paths trace(const RegoPath& decision) && {
    reach(decision);
    while (std::exchange(has_learnt_, false)) {
      for (const Rule& rule : rules_) {
        if (!rule.is_reached) continue;
        visit(*rule.syntax);
        bind(rule.name, inputs_at(name_of((*rule.syntax)["head"]["value"])));
      }
    }
    return std::move(read_);
  }

 private:
  struct Rule {
    RegoPath name;
    const json::Value* syntax;
    bool is_reached = false;
  };

  void reach(const RegoPath& name) {
    if (!followed_.insert(name).second) return;
    for (Rule& rule : rules_) {
      if (overlap(rule.name, name) && !std::exchange(rule.is_reached, true)) has_learnt_ = true;
    }
  }

  /// The parts of the input that a name may stand for.
  [[nodiscard]] Paths inputs_at(const RegoPath& name) const {
    Paths found;
    for (auto rest = name.begin(); rest != name.end();) {
      const auto bound = bindings_.find(RegoPath(name.begin(), ++rest));
      if (bound == bindings_.end()) continue;
      for (RegoPath path : bound->second) {
        path.insert(path.end(), rest, name.end());
        path.resize(std::min(path.size(), deepest));
        found.insert(std::move(path));
      }
    }
    return found;
  }

  void bind(const RegoPath& name, const Paths& inputs) {
    for (const RegoPath& path : inputs)
      has_learnt_ = bindings_[name].insert(path).second || has_learnt_;
  }

  void bind_variable(const json::Value& term, const Paths& inputs) {
    if (term["type"].text == "var" && term["value"].text != "input") bind(name_of(term), inputs);
  }

  void visit(const json::Value& node) {
    if (const RegoPath name = name_of(node); !name.empty()) {
      if (name.front() == "data") reach(name);
      read_.merge(inputs_at(name));
    }
    if (const json::Value& terms = node["terms"];
        terms.is(json::Kind::array) && !terms.children.empty())
      visit_call(name_of(terms.children.front()), Terms(terms.children).subspan(1));
    for (const json::Value& child : node.children) visit(child);
  }

  /// A call's result is one more argument.
  void visit_call(const RegoPath& function, Terms arguments) {
    if (function == RegoPath{"eq"} && arguments.size() == 2) {
      bind_variable(arguments[0], inputs_at(name_of(arguments[1])));
      if (arguments[0]["type"].text != "var")
        bind_variable(arguments[1], inputs_at(name_of(arguments[0])));
    } else if (function == RegoPath{"object", "get"} && arguments.size() >= 3) {
      const bool is_path = arguments[1]["type"].text == "array";
      Paths got =
          inputs_at(extended(name_of(arguments[0]), is_path ? Terms(arguments[1]["value"].children)
                                                            : arguments.subspan(1, 1)));
      if (arguments.size() == 4) bind_variable(arguments[3], got);
      read_.merge(got);
    } else if (!function.empty() && function.front() == "data") {
      for (const Rule& rule : rules_) {
        if (rule.name == function) bind_parameters(rule, arguments);
      }
    }
  }

  void bind_parameters(const Rule& function, Terms arguments) {
    const Terms parameters = (*function.syntax)["head"]["args"].children;
    for (std::size_t i = 0; i < std::min(parameters.size(), arguments.size()); ++i)
      bind_variable(parameters[i], inputs_at(name_of(arguments[i])));
  }

  std::vector<Rule> rules_;
  Paths followed_;
  std::map<RegoPath, Paths> bindings_{{RegoPath{"input"}, Paths{RegoPath()}}};
  Paths read_;
  bool has_learnt_ = false;
};

}  // namespace

std::set<RegoPath> inputs_read(const json::Value& modules, const RegoPath& decision) {
  return InputTracer(modules).trace(decision);
}

}  // namespace holdfast::diagnosis
