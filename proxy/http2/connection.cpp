#include "proxy/http2/connection.hpp"

#include "formats/percent.hpp"

namespace holdfast::http2 {

using net::Status;

struct Callbacks {
  static Connection& of(void* user) { return *static_cast<Connection*>(user); }

  static std::string_view text(const std::uint8_t* bytes, std::size_t size) {
    return {reinterpret_cast<const char*>(bytes), size};
  }

  static bool ends_stream(const nghttp2_frame& frame) {
    return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
           (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  }

  static int begin_head(nghttp2_session* session, const nghttp2_frame* frame, void* user) noexcept {
    const std::int32_t id = frame->hd.stream_id;
    if (Stream* stream = of(user).find(id)) {
      stream->on_head_begun();
    } else if (frame->headers.cat == NGHTTP2_HCAT_REQUEST && !of(user).on_new_stream(id)) {
      nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
      return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return 0;
  }

  static int field(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                   const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                   std::size_t value_size, std::uint8_t /*flags*/, void* user) noexcept {
    Stream* stream = of(user).find(frame->hd.stream_id);
    if (stream != nullptr && take_field(*stream, text(name, name_size), text(value, value_size)))
      return 0;
    if (stream != nullptr) stream->reset(NGHTTP2_ENHANCE_YOUR_CALM);
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }

  // HTTP/2 forbids a space at either end of a value, but gRPC's libraries send them.
  static bool take_field(Stream& stream, std::string_view name, std::string_view value) {
    const std::string_view trimmed = holdfast::text::trimmed(value);
    if (trimmed.size() == value.size()) return stream.on_field(name, value);
    stream.had_outer_space = true;
    if (name != "grpc-message") return stream.on_field(name, trimmed);
    return stream.on_field(
        name, percent::escaped_unless(value, [](char c) { return c != ' ' && c != '\t'; }));
  }

  // Without this, nghttp2 1.67 drops the field and lets the message pass.
  static int invalid_field(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                           const std::uint8_t* /*name*/, std::size_t /*name_size*/,
                           const std::uint8_t* /*value*/, std::size_t /*value_size*/,
                           std::uint8_t /*flags*/, void* /*user*/) noexcept {
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }

  // nghttp2 has queued a reset. Until that is sent, the stream must not look whole.
  static int invalid_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, int /*error*/,
                           void* user) noexcept {
    if (Stream* stream = of(user).find(frame->hd.stream_id)) {
      of(user).forget(stream->id);
      stream->on_close(NGHTTP2_PROTOCOL_ERROR);
    }
    return 0;
  }

  static int data(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t id,
                  const std::uint8_t* bytes, std::size_t size, void* user) noexcept {
    // At once, so that a stream that is not being read holds up no other.
    nghttp2_session_consume_connection(session, size);
    if (Stream* stream = of(user).find(id)) stream->on_data(text(bytes, size));
    return 0;
  }

  static int frame_read(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                        void* user) noexcept {
    Stream* stream = of(user).find(frame->hd.stream_id);
    if (stream != nullptr && frame->hd.type == NGHTTP2_HEADERS)
      stream->on_head_ended(ends_stream(*frame));
    if (stream != nullptr && ends_stream(*frame) && of(user).find(stream->id) != nullptr)
      stream->on_end();
    of(user).on_frame(*frame);
    return 0;
  }

  static int frame_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                        void* user) noexcept {
    Stream* stream = of(user).find(frame->hd.stream_id);
    if (frame->hd.type == NGHTTP2_DATA) ++of(user).data_frames_sent_;
    if (stream != nullptr && ends_stream(*frame)) stream->on_end_sent();
    return 0;
  }

  static int before_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                          void* user) noexcept {
    Stream* stream =
        frame->hd.type == NGHTTP2_HEADERS ? of(user).find(frame->hd.stream_id) : nullptr;
    if (stream != nullptr) stream->on_head_sent(frame->hd.length);
    return 0;
  }

  static int frame_not_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, int /*error*/,
                            void* user) noexcept {
    // nghttp2 closes the stream of a request's head by itself.
    const bool stays_open =
        frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat != NGHTTP2_HCAT_REQUEST;
    Stream* stream = stays_open ? of(user).find(frame->hd.stream_id) : nullptr;
    if (stream != nullptr) stream->reset(NGHTTP2_INTERNAL_ERROR);
    return 0;
  }

  static int closed(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t code,
                    void* user) noexcept {
    if (Stream* stream = of(user).find(id)) {
      of(user).forget(id);
      stream->on_close(code);
    }
    return 0;
  }

  static ssize_t give(nghttp2_session* /*session*/, std::int32_t id, std::uint8_t* room,
                      std::size_t size, std::uint32_t* flags, nghttp2_data_source* /*source*/,
                      void* user) noexcept {
    Stream* stream = of(user).find(id);
    return stream != nullptr ? stream->give({room, size}, *flags) : ssize_t{NGHTTP2_ERR_DEFERRED};
  }

  static nghttp2_session* new_session(Connection& connection, http::HeadLimits limits) {
    constexpr std::size_t frame_size = 16 * kibibyte;
    nghttp2_session_callbacks* all = nullptr;
    if (nghttp2_session_callbacks_new(&all) != 0) throw std::bad_alloc();
    const support::Owned<nghttp2_session_callbacks, nghttp2_session_callbacks_del> own_callbacks(
        all);
    nghttp2_session_callbacks_set_on_begin_headers_callback(all, begin_head);
    nghttp2_session_callbacks_set_on_header_callback(all, field);
    nghttp2_session_callbacks_set_on_invalid_header_callback(all, invalid_field);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(all, invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(all, data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(all, frame_read);
    nghttp2_session_callbacks_set_before_frame_send_callback(all, before_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(all, frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(all, frame_not_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(all, closed);

    nghttp2_option* options = nullptr;
    if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
    const support::Owned<nghttp2_option, nghttp2_option_del> own_options(options);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    nghttp2_option_set_max_continuations(options, 8 + (limits.bytes / frame_size));
    // What is sent has passed a limit already, on its way in.
    nghttp2_option_set_max_send_header_block_length(options, 2 * mebibyte);

    nghttp2_session* session = nullptr;
    const auto make =
        connection.is_server() ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
    if (make(&session, all, &connection, options) != 0) throw std::bad_alloc();
    return session;
  }
};

Connection::Connection(bool is_server, net::Stream& wire, net::Waiter& waiter,
                       http::HeadLimits limits)
    : is_server_(is_server),
      wire_(wire),
      waiter_(waiter),
      session_(Callbacks::new_session(*this, limits)) {}

const nghttp2_data_provider* Connection::body_source() {
  static const nghttp2_data_provider source{{}, Callbacks::give};
  return &source;
}

Stream* Connection::find(std::int32_t id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second;
}

void Connection::wake() {
  if (!std::exchange(is_woken_, true) || !fault_.empty()) waiter_.waker().wake();
}

void Connection::serialize() {
  const std::size_t before = wire_.output.size();
  pour();
  if (wire_.output.size() != before || !fault_.empty()) wake();
}

void Connection::pour() {
  constexpr std::size_t enough = 48 * kibibyte;
  while (fault_.empty() && wire_.output.size() < enough) {
    const std::uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session(), &bytes);
    if (size < 0) fail(nghttp2_strerror(static_cast<int>(size)));
    if (size <= 0) return;
    wire_.output += Callbacks::text(bytes, size);
  }
}

void Connection::read() {
  // Resets and acknowledgements, which a peer that does not read can make pile up.
  constexpr std::size_t most_queued_frames = 1000;
  while (fault_.empty()) {
    const std::string_view bytes = net::bytes_of(wire_.input);
    const ssize_t used = nghttp2_session_mem_recv(
        session(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
    wire_.input.consume(bytes.size());
    if (used < 0) return fail(std::string("HTTP/2: ") + nghttp2_strerror(static_cast<int>(used)));
    // This also closes the streams that nghttp2 has found malformed.
    serialize();
    if (nghttp2_session_get_outbound_queue_size(session()) >
        most_queued_frames + (4 * streams_.size()))
      return fail("HTTP/2: the peer does not read");
    const Status status = wire_.fill();
    if (status == Status::blocked) return;
    if (status != Status::done) fail(wire_.why_ended());
  }
}

bool Connection::write() {
  is_woken_ = true;
  Status status = Status::done;
  for (pour(); !wire_.output.empty() && (status = wire_.flush()) == Status::done;) pour();
  is_woken_ = false;
  if (status == Status::failed) fail(wire_.why_ended());
  if (wire_.output.empty() && nghttp2_session_want_read(session()) == 0 &&
      nghttp2_session_want_write(session()) == 0)
    fail("the connection closed");
  return status != Status::blocked;
}

void Connection::fail(std::string reason) {
  if (!fault_.empty()) return;
  fault_ = std::move(reason);
  for (const auto& [id, stream] : std::exchange(streams_, {}))
    stream->on_close(NGHTTP2_INTERNAL_ERROR);
}

}  // namespace holdfast::http2
