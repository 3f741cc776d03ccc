#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "proxy/http/channel.hpp"
#include "proxy/support/fair_quota.hpp"

namespace holdfast::http2 {

class Connection;

/// The two bodies of one stream. Its connection's callbacks only change this and wake its task, so
/// no task ever runs inside nghttp2.
class Stream {
 public:
  Stream(Connection& connection, net::Waiter& waiter) : connection_(connection), waiter_(waiter) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  /// Resets the stream unless it is closed.
  virtual ~Stream();

  /// These are the `Channel`'s. The peer may send more only as `receive` takes what it has sent.
  net::Status receive();
  void allow_large_reads(bool allowed) { may_read_much_ = allowed; }
  std::string_view next_piece();
  [[nodiscard]] http::Progress body_progress() const;
  void write(std::string_view piece) { outgoing_ += piece; }
  void end_body(const http::Headers& trailers);
  net::Status flush();

  /// Nothing more is sent or received.
  void reset(std::uint32_t code);

  /// These are its connection's.
  virtual void on_head_begun() {}
  /// False if there are so many that it is not worth reading on.
  virtual bool on_field(std::string_view name, std::string_view value) = 0;
  virtual void on_head_ended(bool ends_stream) = 0;
  void on_data(std::string_view bytes);
  void on_end();
  void on_head_sent(std::size_t size);
  void on_end_sent();
  void on_close(std::uint32_t code);
  /// Gives nghttp2 the next of the body, as its data source.
  ssize_t give(std::span<std::uint8_t> room, std::uint32_t& flags);

  /// Zero until it is open.
  std::int32_t id = 0;
  /// A value that it received began or ended with white space.
  bool had_outer_space = false;

 protected:
  [[nodiscard]] Connection& connection() const { return connection_; }
  virtual void wake();

  struct Incoming {
    std::string waiting;
    support::FairQuota::Share memory{{}};
    http::Headers trailers;
    std::uint64_t bytes = 0;
    /// What is still to be read of a declared length.
    std::optional<std::uint64_t> left;
    bool has_ended = false;
  };
  struct Sent {
    std::uint64_t bytes = 0;
    /// The final head has been queued.
    bool has_head = false;
    bool has_ended = false;
  };

  [[nodiscard]] Incoming& incoming() { return incoming_; }
  [[nodiscard]] const Incoming& incoming() const { return incoming_; }
  [[nodiscard]] Sent& sent() { return sent_; }
  [[nodiscard]] const Sent& sent() const { return sent_; }
  /// The error code, once it is closed.
  [[nodiscard]] const std::optional<std::uint32_t>& closed() const { return closed_; }

 private:
  /// False if the stream is not open.
  bool send_reset(std::uint32_t code);
  [[nodiscard]] std::size_t unsent() const { return outgoing_.size() - outgoing_taken_; }

  Connection& connection_;
  net::Waiter& waiter_;
  Incoming incoming_;
  /// What `receive` last took, and whether `next_piece` has given it out.
  std::string piece_;
  bool has_piece_ = false;
  bool may_read_much_ = true;

  Sent sent_;
  std::string outgoing_;
  std::size_t outgoing_taken_ = 0;
  http::Headers outgoing_trailers_;
  bool is_ending_ = false;
  bool is_deferred_ = false;
  /// Its task waits for `flush` to get further.
  bool awaits_sending_ = false;
  std::optional<std::uint32_t> closed_;
};

/// A `Stream` as either kind of `Channel`.
template <class End>
class StreamChannel : public Stream, public End {
 public:
  net::Status receive(http::Channel::Poll /*poll*/) override { return Stream::receive(); }
  void allow_large_reads(bool allowed) override { Stream::allow_large_reads(allowed); }
  std::string_view next_piece() override { return Stream::next_piece(); }
  [[nodiscard]] http::Progress body_progress() const override { return Stream::body_progress(); }
  void write(std::string_view piece) override { Stream::write(piece); }
  void end_body(const http::Headers& trailers) override { Stream::end_body(trailers); }
  net::Status flush() override { return Stream::flush(); }
  [[nodiscard]] std::uint64_t bytes_received() const override { return incoming().bytes; }
  [[nodiscard]] std::uint64_t bytes_sent() const override { return sent().bytes; }

 protected:
  template <class... Arguments>
  StreamChannel(Connection& owner, net::Waiter& task, Arguments&&... arguments)
      : Stream(owner, task), End(std::forward<Arguments>(arguments)...) {}

  [[nodiscard]] const http::Headers& received_trailers() const override {
    return incoming().trailers;
  }
};

}  // namespace holdfast::http2
