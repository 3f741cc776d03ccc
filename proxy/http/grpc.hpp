#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "proxy/http/rpc.hpp"

namespace holdfast::http::grpc {

enum class Code : std::uint8_t {
  ok,
  cancelled,
  unknown,
  invalid_argument,
  deadline_exceeded,
  not_found,
  already_exists,
  permission_denied,
  resource_exhausted,
  failed_precondition,
  aborted,
  out_of_range,
  unimplemented,
  internal,
  unavailable,
  data_loss,
  unauthenticated,
};

/// As Connect spells it, such as `not_found`.
std::string_view name(Code code);
/// The status that stands for it in `google.rpc.Code`.
int http_status(Code code);

bool is_valid_metadata(std::string_view name, std::string_view value);

/// `grpc-status` and `grpc-message`.
Headers trailers_for(Code code, std::string_view message);

/// How a whole response says that its call ended. gRPC-Web has its trailers at the end of `body`.
std::optional<Code> code_in(const Headers& head, std::string_view body, const Headers& trailers);

/// A message's prefix and its content.
std::string framed(unsigned char flags, std::string_view content);
/// Whether a body that is not empty begins as a message does, which no JSON or form can.
bool begins_with_frame(Rpc kind, std::string_view body);
bool is_one_message(Rpc kind, std::string_view body);

}  // namespace holdfast::http::grpc
