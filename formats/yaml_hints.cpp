#include "formats/yaml_hints.hpp"

#include <yaml-cpp/exceptions.h>

#include "formats/text.hpp"

namespace holdfast::yaml {
namespace {

/// Characters that come with pasted text, and break a file without showing why.
std::string_view unseen_fault(std::string_view line) {
  const std::string_view content = text::trimmed(line);
  if (content.empty() || content.starts_with('#')) return {};
  if (line[line.find_first_not_of(' ')] == '\t')
    return "this line is indented with a tab; use spaces";
  if (content.starts_with("```")) return "this is a Markdown code fence; remove it";
  if (content.starts_with("\u00a0") || content.find(":\u00a0") != std::string_view::npos) {
    return "this line has a no-break space where YAML needs a plain one; type it again";
  }
  return {};
}

std::string with_advice(const std::string& message) {
  namespace known = YAML::ErrorMsg;
  if (message == known::END_OF_MAP_FLOW || message == known::END_OF_SEQ_FLOW) {
    return message + "; close the bracket, and quote any value inside it that holds { } or [ ]";
  }
  if (message == known::END_OF_MAP || message == known::END_OF_SEQ || message == known::MAP_VALUE ||
      message == known::BLOCK_ENTRY) {
    return message +
           "; check the indentation and the space after each ':', and quote any value that holds "
           "': ' or starts with a bracket";
  }
  if (message == known::UNKNOWN_TOKEN) return "a value cannot start with this character; quote it";
  if (message == known::EOF_IN_SCALAR) return "the file ends inside quotes; close them";
  if (message == known::INVALID_HEX || message.starts_with(known::INVALID_ESCAPE)) {
    return message + "; use single quotes round a value that holds a backslash";
  }
  return message;
}

}  // namespace

formats::Problem with_likely_fix(formats::Problem error, std::string_view bytes) {
  for (int line = 1; line <= error.where.line && !bytes.empty(); ++line) {
    const std::string_view fault = unseen_fault(text::take_until(bytes, '\n'));
    if (!fault.empty()) return {{error.where.file, line, 1}, std::string(fault)};
  }
  error.message = with_advice(error.message);
  return error;
}

}  // namespace holdfast::yaml
