#pragma once

#include <string>
#include <string_view>

#include "proxy/decision/live_request.hpp"

/// A request's head as the upstream gets it, as text: the request line, then whole header lines.
namespace holdfast::decision {

/// The caller's part, without framing.
std::string outgoing_head(const LiveRequest& live, const Shared& shared);

/// The same for a body that has been read whole, with its `Content-Length`.
std::string whole_outgoing_head(const LiveRequest& live, const Shared& shared);

/// Adds who asked and what allowed it.
void append_authority(std::string& head, const rules::Permit& permit, const DecisionContext& context,
                      const Shared& shared);

/// An upstream's end-to-end header lines, as the caller gets them.
std::string incoming_fields(const http::Head& response, const DecisionContext& context);

/// Calls `live` with the name and value of each header line after the first line.
template <class Visitor>
void for_each_field(std::string_view head, Visitor live) {
  text::take_until(head, '\n');
  while (!head.empty()) {
    std::string_view line = text::take_until(head, '\n');
    const std::string_view name = text::take_until(line, ':');
    visit(name, text::trimmed(line));
  }
}

template <class Predicate>
std::string without_fields(std::string_view head, Predicate is_unwanted) {
  std::string kept(head.substr(0, head.find('\n') + 1));
  for_each_field(head, [&](std::string_view name, std::string_view value) {
    if (!is_unwanted(name)) http::append_field(kept, name, value);
  });
  return kept;
}

/// The value of the last field called `name`, or an empty one.
std::string_view field_of(std::string_view head, std::string_view name);

}  // namespace holdfast::decision
