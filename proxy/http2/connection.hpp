#pragma once

#include <nghttp2/nghttp2.h>

#include <unordered_map>

#include "proxy/http2/fields.hpp"
#include "proxy/http2/stream.hpp"
#include "proxy/support/c_library.hpp"

namespace holdfast::http2 {

/// An nghttp2 session on a socket, at either end. One task, which sleeps on `waiter`, does its
/// reading and writing, so that the frames of many streams share a system call.
class Connection {
 public:
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  virtual ~Connection() = default;

  [[nodiscard]] nghttp2_session* session() const { return session_.get(); }
  [[nodiscard]] bool is_server() const { return is_server_; }
  /// Why it can carry nothing more; empty while it can.
  [[nodiscard]] const std::string& fault() const { return fault_; }

  /// For a head that a body follows.
  static const nghttp2_data_provider* body_source();
  /// From now on that stream's frames go to `stream`, or to nobody.
  void remember(Stream& stream) { streams_[stream.id] = &stream; }
  void forget(std::int32_t id) { streams_.erase(id); }

  /// How much of its body that stream may send now, apart from HTTP/2's own windows.
  virtual std::size_t allowance_for(std::int32_t /*id*/) { return SIZE_MAX; }

  /// Makes bytes of what is queued, up to a bound, and has the connection's task write them.
  void serialize();
  /// Has the connection's task look at it soon.
  void wake();

 protected:
  Connection(bool is_server, net::Stream& wire, net::Waiter& waiter, http::HeadLimits limits);

  /// Reads until the socket has no more for now.
  void read();
  /// Writes until the socket takes no more for now. True if nothing is left.
  bool write();
  /// Ends every stream.
  void fail(std::string reason);
  [[nodiscard]] net::Stream& wire() const { return wire_; }
  [[nodiscard]] std::uint64_t data_frames_sent() const { return data_frames_sent_; }
  [[nodiscard]] Stream* find(std::int32_t id) const;

  /// A head has begun on a stream that is not remembered. False refuses the stream.
  virtual bool on_new_stream(std::int32_t /*id*/) { return true; }
  /// After any frame has been read whole and handed on.
  virtual void on_frame(const nghttp2_frame& /*frame*/) {}

 private:
  friend struct Callbacks;

  void pour();

  bool is_server_;
  net::Stream& wire_;
  net::Waiter& waiter_;
  support::Owned<nghttp2_session, nghttp2_session_del> session_;
  std::unordered_map<std::int32_t, Stream*> streams_;
  /// `write` is about to be called in any case.
  bool is_woken_ = false;
  std::uint64_t data_frames_sent_ = 0;
  std::string fault_;
};

}  // namespace holdfast::http2
