#include "proxy/http/grpc.hpp"

#include "formats/percent.hpp"
#include "proxy/support/base64.hpp"

namespace holdfast::http::grpc {
namespace {

constexpr auto codes =
    std::to_array<std::pair<std::string_view, int>>({{"ok", 200},
                                                     {"canceled", 499},
                                                     {"unknown", 500},
                                                     {"invalid_argument", 400},
                                                     {"deadline_exceeded", 504},
                                                     {"not_found", 404},
                                                     {"already_exists", 409},
                                                     {"permission_denied", 403},
                                                     {"resource_exhausted", 429},
                                                     {"failed_precondition", 400},
                                                     {"aborted", 409},
                                                     {"out_of_range", 400},
                                                     {"unimplemented", 501},
                                                     {"internal", 500},
                                                     {"unavailable", 503},
                                                     {"data_loss", 500},
                                                     {"unauthenticated", 401}});

/// A byte of flags, and four of length.
constexpr std::size_t prefix_size = 5;
constexpr unsigned char web_trailers_flag = 0x80;

struct Frame {
  unsigned char flags;
  std::string_view content;
};

std::optional<Frame> take_frame(std::string_view& body) {
  if (body.size() < prefix_size) return std::nullopt;
  std::size_t size = 0;
  for (const char byte : body.substr(1, 4)) size = (size << 8U) | static_cast<unsigned char>(byte);
  if (size > body.size() - prefix_size) return std::nullopt;
  const Frame frame{static_cast<unsigned char>(body.front()), body.substr(prefix_size, size)};
  body.remove_prefix(prefix_size + size);
  return frame;
}

/// A server may pad each piece that it sends.
std::string from_text(std::string_view body) {
  std::string bytes;
  while (!body.empty()) {
    const std::string_view piece = body.substr(0, body.find_first_not_of('=', body.find('=')));
    bytes += support::from_base64(piece).value_or("");
    body.remove_prefix(piece.size());
  }
  return bytes;
}

std::optional<Code> code_among(const Headers& fields) {
  const auto number = text::to_number<unsigned>(fields["grpc-status"]);
  if (!number) return std::nullopt;
  return *number < codes.size() ? static_cast<Code>(*number) : Code::unknown;
}

std::optional<Code> code_in_frames(std::string_view body) {
  while (const std::optional<Frame> frame = take_frame(body)) {
    if (frame->flags == web_trailers_flag) return code_among(read_lines(frame->content));
  }
  return std::nullopt;
}

/// Its padding is optional, but the bits that are left over must be zero.
bool is_canonical_base64(std::string_view value) {
  const std::string_view digits = value.substr(0, value.find_last_not_of('=') + 1);
  constexpr auto last_digits =
      std::to_array<std::string_view>({"", "", "AQgw", "AEIMQUYcgkosw048"});
  const std::size_t rest = digits.size() % 4;
  return value.empty() ||
         (text::is_word(digits, "+/") &&
          (rest == 0 || last_digits.at(rest).find(digits.back()) != std::string_view::npos));
}

}  // namespace

bool is_valid_metadata(std::string_view name, std::string_view value) {
  if (!text::is_word(name, "-_.")) return false;
  if (name.size() >= 4 && text::equal_ignoring_case(name.substr(name.size() - 4), "-bin"))
    return is_canonical_base64(value);
  return std::ranges::all_of(value,
                             [](char c) { return text::is_ascii(c) && !text::is_control(c); });
}

std::string_view name(Code code) {
  return codes.at(static_cast<std::size_t>(code)).first;
}

int http_status(Code code) {
  return codes.at(static_cast<std::size_t>(code)).second;
}

Headers trailers_for(Code code, std::string_view message) {
  const std::string encoded = percent::escaped_unless(text::trimmed(message), [](char c) {
    return text::is_ascii(c) && !text::is_control(c) && c != '%';
  });
  return {{"grpc-status", std::to_string(static_cast<int>(code))}, {"grpc-message", encoded}};
}

std::optional<Code> code_in(const Headers& head, std::string_view body, const Headers& trailers) {
  if (const std::optional<Code> code = code_among(trailers)) return code;
  if (body.empty()) return code_among(head);
  const Rpc kind = rpc_of(head);
  if (kind == Rpc::grpc_web_text) return code_in_frames(from_text(body));
  return kind == Rpc::grpc_web ? code_in_frames(body) : std::nullopt;
}

std::string framed(unsigned char flags, std::string_view content) {
  std::string frame(1, static_cast<char>(flags));
  for (const unsigned shift : {24U, 16U, 8U, 0U})
    frame += static_cast<char>(content.size() >> shift);
  return frame.append(content);
}

bool begins_with_frame(Rpc kind, std::string_view body) {
  constexpr char all_flags = 0x03;
  return kind == Rpc::grpc_web_text ? body.front() == 'A' : (body.front() & ~all_flags) == 0;
}

bool is_one_message(Rpc kind, std::string_view body) {
  if (kind == Rpc::grpc_web_text) return is_one_message(Rpc::grpc_web, from_text(body));
  return take_frame(body) && body.empty();
}

}  // namespace holdfast::http::grpc
