#include "proxy/tools/authoring/openapi.hpp"

#include <fmt/format.h>

#include <array>
#include <map>
#include <set>

#include <boost/algorithm/string/replace.hpp>
#include "formats/percent.hpp"
#include "formats/problems.hpp"
#include "rules/router.hpp"

namespace holdfast::authoring {
namespace {

using formats::BadValue;

constexpr auto methods = std::to_array<std::string_view>(
    {"get", "put", "post", "delete", "options", "head", "patch", "trace", "query"});
/// AWS API Gateway's way to say "any method".
constexpr std::string_view any_method = "x-amazon-apigateway-any-method";
constexpr std::size_t longest_name = 120;

/// `written` with each run of other characters turned into `filler`.
std::string as_word(std::string_view written, std::string_view punctuation, char filler) {
  std::string word;
  for (const char c : written) {
    if (text::is_word({&c, 1}, punctuation)) {
      word += c;
    } else if (!word.empty() && word.back() != filler) {
      word += filler;
    }
  }
  if (word.ends_with(filler)) word.pop_back();
  return word;
}

/// OpenAPI allows any name for a parameter, and any character in a literal.
std::string as_pattern_path(std::string_view path) {
  std::string out;
  while (!path.empty()) {
    if (path.front() == '{' && path.find('}') != std::string_view::npos) {
      const std::string_view name = text::take_until(path, '}').substr(1);
      // `{proxy+}` is API Gateway's "the rest of the path".
      text::append(out, "{", as_word(name, "_-", '_'), name.ends_with('+') ? "...}" : "}");
      continue;
    }
    path.front() == ' ' ? percent::append_escape(out, ' ') : out.push_back(path.front());
    path.remove_prefix(1);
  }
  return out;
}

std::string base_path_of(const json::Value& server) {
  std::string url = server["url"].text;
  for (const json::Value& variable : server["variables"].children)
    boost::replace_all(url, "{" + variable.key + "}", variable["default"].text);
  if (const std::size_t host = url.find("//"); host != std::string::npos && url.find('/') == host)
    url.erase(0, url.find('/', host + 2));
  if (!url.empty() && !url.starts_with('/')) {
    if (url != "." && url != "./")
      throw BadValue(
          fmt::format("the base path of '{}' under 'servers' cannot be told; write it like "
                      "https://api.example/v1",
                      url));
    url.clear();
  }
  return url;
}

/// A fault here would be every route's, so it is reported as the base path's own.
rules::Pattern checked_base(const std::string& base, std::string_view key) {
  try {
    if (!base.empty() && !base.starts_with('/')) throw BadValue("it must start with '/'");
    return rules::parse_pattern(as_pattern_path(base) + "/route");
  } catch (const BadValue& bad) {
    throw BadValue(
        fmt::format("the base path '{}' under '{}' cannot be used: {}", base, key, bad.what()));
  }
}

class Translator {
 public:
  explicit Translator(const json::Value& description) : root_(description) {}

  Translation translate() && {
    out_.title =
        as_word(text::lowered(root_["info"]["title"].text), ".", '-').substr(0, longest_name);
    for (const json::Value& item : root_["paths"].children) {
      if (!item.key.starts_with("x-")) add_path(item.key, item);
    }
    for (const json::Value& item : root_["x-ms-paths"].children)
      omit(item.key, "only the method and path choose a route");
    return std::move(out_);
  }

 private:
  void omit(std::string_view what, std::string_view why) {
    out_.omissions.push_back({std::string(what), std::string(why)});
  }

  void add_path(const std::string& path, const json::Value& first) {
    constexpr int most_references = 8;
    const json::Value* item = &first;
    for (int followed = 0; followed <= most_references; ++followed) {
      for (const json::Value& operation : item->children) {
        if (std::ranges::count(methods, text::lowered(operation.key)) != 0 ||
            operation.key == any_method)
          add_operation(path, *item, operation);
      }
      for (const json::Value& operation : (*item)["additionalOperations"].children)
        add_operation(path, *item, operation);
      const json::Value& reference = (*item)["$ref"];
      if (!reference.is_set()) return;
      item = &resolve(reference.text);
      if (!item->is_set())
        return omit(path, "its $ref is not in this file; bundle the description into one");
    }
    omit(path, "its references go round in a circle");
  }

  /// A JSON Pointer in a URI's fragment.
  [[nodiscard]] const json::Value& resolve(std::string_view reference) const {
    static const json::Value absent;
    if (!reference.starts_with("#/")) return absent;
    std::vector<std::string> steps;
    for (reference.remove_prefix(2); !reference.empty();) {
      std::string& step =
          steps.emplace_back(percent::form_decoded(text::take_until(reference, '/')));
      for (std::size_t at = 0; (at = step.find('~', at)) != std::string::npos; ++at)
        step.replace(at, 2, step[at + 1] == '1' ? "/" : "~");
    }
    return root_.at(steps);
  }

  [[nodiscard]] std::set<std::string> base_paths(const json::Value& item,
                                                 const json::Value& operation) const {
    std::set<std::string> paths;
    rules::Router shapes;
    const auto add = [&](const std::string& path, std::string_view key) {
      const std::string base = path.substr(0, path.find_last_not_of('/') + 1);
      // Two that differ only in their parameters' names would make every route tie with itself.
      if (!shapes.add(checked_base(base, key), 0)) paths.insert(base);
    };
    for (const json::Value* owner : {&operation, &item, &root_}) {
      for (const json::Value& server : (*owner)["servers"].children)
        add(base_path_of(server), "servers");
      if (!paths.empty()) return paths;
    }
    add(std::string(root_["basePath"].string().value_or("")), "basePath");
    return paths;
  }

  void add_operation(const std::string& path, const json::Value& item,
                     const json::Value& operation) {
    const std::string method =
        operation.key == any_method ? "" : text::uppered(operation.key) + " ";
    Translation::Operation added;
    try {
      if (!path.starts_with('/')) throw BadValue("a path must start with '/'");
      for (const std::string& base : base_paths(item, operation)) {
        std::string pattern =
            fmt::format("{}{}{}", method, as_pattern_path(base), as_pattern_path(path));
        if (const auto tie = router_.add(rules::parse_pattern(pattern), patterns_.size())) {
          throw BadValue("it matches exactly the same requests as " + patterns_[*tie]);
        }
        patterns_.push_back(pattern);
        added.patterns.push_back(std::move(pattern));
      }
    } catch (const BadValue& bad) {
      omit(method + path, bad.what());
    }
    if (added.patterns.empty()) return;

    std::string name = as_word(operation["operationId"].string().value_or(""), "._-", '.');
    if (name.empty()) name = as_word(text::lowered(method) + path, "_-", '.');
    added.name = unique(name.empty() ? "root" : name.substr(0, longest_name));
    added.summary = operation["summary"].string().value_or("");
    const json::Value& security = operation["security"];
    added.needs_no_credential = security.is(json::Kind::array) && security.children.empty();
    out_.operations.push_back(std::move(added));
  }

  std::string unique(const std::string& name) {
    std::string chosen = name;
    while (uses_.contains(chosen)) chosen = fmt::format("{}-{}", name, ++uses_[name]);
    uses_[chosen] = 1;
    return chosen;
  }

  const json::Value& root_;
  Translation out_;
  rules::Router router_;
  std::vector<std::string> patterns_;
  std::map<std::string, int> uses_{{"public", 1}, {"unclassified", 1}};
};

}  // namespace

Translation translate(const json::Value& description) {
  if (!description["swagger"].text.starts_with('2') &&
      !description["openapi"].text.starts_with('3')) {
    throw BadValue(
        "this is not OpenAPI 2 or 3: it has neither 'swagger: \"2.0\"' nor 'openapi: 3.x'");
  }
  return Translator(description).translate();
}

}  // namespace holdfast::authoring
