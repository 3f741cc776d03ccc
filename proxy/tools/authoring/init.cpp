#include "proxy/tools/authoring/init.hpp"

#include <fmt/format.h>

#include "formats/json_writer.hpp"
#include "formats/text.hpp"
#include "formats/yaml.hpp"
#include "proxy/support/files.hpp"
#include "proxy/support/terminal.hpp"
#include "proxy/tools/authoring/openapi.hpp"

namespace holdfast::authoring {
namespace {

constexpr std::string_view preface =
    R"(# What Holdfast does with each operation when the policy service gives no answer.
# Every operation starts as reject, a 503. Change one only where waiting does harm:
#   outage: {treatment: defer, max_deferral: 4h}
#   outage: {treatment: escalate, authority: NAME, deadline: 30d}
#   outage: {treatment: evaluate_locally, max_policy_age: 30m, minimum_policy_revision: 1}
# Then try it: holdfast drill --rules rules.yaml
)";

constexpr std::string_view public_routes = R"(
# These are forwarded with no identity and no question.
# public:
#   - GET /healthz
)";

Translation starter() {
  return {"my-service",
          {{"item.read", {"GET /items/{id}"}, "Put your own operations in place of these two."},
           {"item.create", {"POST /items"}, ""}},
          {}};
}

/// Quoted only where YAML could read it as something else.
std::string scalar(const std::string& value) {
  const bool is_plain = text::is_word(value, " /{}._-") && text::is_letter(value.front()) &&
                        !value.ends_with(' ') && !text::equal_ignoring_case(value, "null");
  return is_plain ? value : json::Writer().string(value).str();
}

std::string comment(std::string_view written) {
  return text::printable(text::trimmed(text::take_until(written, '\n')));
}

void print(const Translation& translation) {
  fmt::print("{}version: {}\n{}\noperations:", preface,
             scalar((translation.title.empty() ? "rules" : translation.title) + "/1"),
             public_routes);
  for (const Translation::Operation& operation : translation.operations) {
    fmt::print("\n");
    if (const std::string summary = comment(operation.summary); !summary.empty())
      fmt::print("  # {}\n", summary);
    if (operation.needs_no_credential)
      fmt::print("  # The description asks for no credential here. If so, move it to 'public'.\n");
    fmt::print("  {}:\n    match:", scalar(operation.name));
    for (const std::string& pattern : operation.patterns) {
      fmt::print("{}{}", operation.patterns.size() == 1 ? " " : "\n      - ", scalar(pattern));
    }
    fmt::print("\n    outage: {{treatment: reject}}\n");
  }
  if (!translation.omissions.empty())
    fmt::print("\n# Not translated, so each is unclassified unless a route above matches it:\n");
  for (const std::string& omission : translation.omissions)
    fmt::print("#   {}\n", text::printable(omission));
}

json::Value read_description(const std::string& file, formats::Problems& problems) {
  constexpr std::size_t largest_description = 64 * mebibyte;
  const std::string bytes =
      support::read_file({file == "-" ? "/dev/stdin" : file, {"--openapi"}}, largest_description);
  // JSON is nearly YAML, but yaml-cpp refuses its surrogate escapes.
  if (json::Value parsed = json::parse_or_absent(text::without_bom(bytes)); parsed.is_set())
    return parsed;
  if (bytes.size() > support::largest_file)
    throw formats::BadValue("it is not valid JSON, and is too large to read as YAML");
  const yaml::Document document(bytes, file, yaml::Environment::ignored, problems, yaml::max_nodes);
  return document.readable() ? document.root().to_json() : json::Value();
}

}  // namespace

int init(const std::string& openapi_file) {
  formats::Problems problems;
  Translation translation = starter();
  try {
    const json::Value description =
        openapi_file.empty() ? json::Value() : read_description(openapi_file, problems);
    if (!openapi_file.empty() && problems.empty()) translation = translate(description);
  } catch (const formats::BadValue& bad) {
    problems.add({openapi_file}, bad.what());
  }
  for (const std::string& omission : translation.omissions)
    terminal::complain("not translated: " + omission);
  if (translation.operations.empty())
    problems.add({openapi_file}, "it has no operation under 'paths' that can be translated");
  terminal::print(problems);
  if (!problems.empty()) return 1;
  print(translation);
  return 0;
}

}  // namespace holdfast::authoring
