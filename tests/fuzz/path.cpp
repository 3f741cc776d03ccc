// The path that is forwarded reads as the path that was authorized.
#include "rules/path.hpp"

#include "formats/percent.hpp"
#include "rules/method_override.hpp"
#include "tests/fuzz/fuzz.hpp"

void holdfast::fuzz(std::string_view input) {
  std::string_view body = input;
  const std::string_view first_line = text::take_until(body, '\n');
  if (rules::may_override_method(first_line)) rules::overriding_method(first_line, body);

  for (const auto slashes : {rules::EncodedSlashes::refuse, rules::EncodedSlashes::keep}) {
    const auto read = rules::canonical_target(input, slashes);
    const auto* target = std::get_if<rules::Target>(&read);
    if (target == nullptr) continue;
    const auto again = rules::canonical_target(target->path + target->query, slashes);
    const auto* forwarded = std::get_if<rules::Target>(&again);
    require(forwarded != nullptr && forwarded->path == target->path &&
            forwarded->segments == target->segments && forwarded->query == target->query);
    require(std::ranges::all_of(target->path, text::is_ascii) &&
            target->path.find("//") == std::string::npos);
    for (const std::string& segment : target->segments)
      require(segment != "." && segment != ".." && text::is_utf8(segment));
    percent::form_fields(target->query);
  }
}
