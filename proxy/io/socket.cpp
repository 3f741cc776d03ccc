#include "proxy/io/socket.hpp"

#include <netinet/tcp.h>
#include <openssl/ssl.h>

#include <boost/asio/posix/basic_stream_descriptor.hpp>

#include "proxy/io/loop_context.hpp"
#include "proxy/io/openssl.hpp"

namespace holdfast::io {

struct Socket::State : std::enable_shared_from_this<State> {
  using Watched = boost::asio::posix::basic_stream_descriptor<Executor>;

  struct Direction {
    Watched::wait_type event;
    bool ready;
    bool awaited = false;
  };

  State(Descriptor descriptor, Waiter& first_waiter)
      : watched(Loop::current().context().asio, descriptor.get()), waiter(&first_waiter) {
    descriptor.release();
  }

  Status block(Direction& direction) {
    direction.ready = false;
    if (!std::exchange(direction.awaited, true)) {
      watched.async_wait(direction.event, [self = shared_from_this(),
                                           &direction](boost::system::error_code /*error*/) {
        direction.awaited = false;
        direction.ready = true;
        if (self->waiter != nullptr) self->waiter->resume();
      });
    }
    return Status::blocked;
  }

  Status fail(std::string reason) {
    error = std::move(reason);
    failed = true;
    return Status::failed;
  }

  Status after_system_error(Direction& direction) {
    return errno == EAGAIN || errno == EINTR ? block(direction) : fail(error_text(errno));
  }

  Status after_tls_error(int result) {
    const int system_error = errno;
    const int kind = SSL_get_error(tls.get(), result);
    if (kind == SSL_ERROR_WANT_READ) return block(reading);
    if (kind == SSL_ERROR_WANT_WRITE) return block(writing);
    if (kind == SSL_ERROR_ZERO_RETURN) {
      error = "TLS: the connection closed";
      return Status::closed;
    }
    std::string reason = take_openssl_error();
    if (const long verdict = SSL_get_verify_result(tls.get()); verdict != X509_V_OK) {
      reason = X509_verify_cert_error_string(verdict);
    } else if (kind == SSL_ERROR_SYSCALL && system_error != 0) {
      reason = error_text(system_error);
    }
    return fail("TLS: " + reason);
  }

  Watched watched;
  Waiter* waiter;
  TlsSession tls{nullptr, SSL_free};
  Direction reading{Watched::wait_read, false};
  Direction writing{Watched::wait_write, true};
  bool connecting = false;
  bool failed = false;
  bool resets = false;
  std::string error;
};

Descriptor open_socket(int family) {
  Descriptor socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket && family != AF_UNIX) {
    // Accepted sockets inherit this from their listener.
    const int on = 1;
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  return socket;
}

Socket::Socket(Descriptor descriptor, Waiter& waiter)
    : state_(std::make_shared<State>(std::move(descriptor), waiter)) {}

Socket::~Socket() {
  if (state_->tls && !state_->resets) shut_down_writing();
  state_->waiter = nullptr;
  boost::system::error_code ignored;
  state_->watched.close(ignored);  // NOLINT(bugprone-unused-return-value, cert-err33-c)
}

void Socket::set_waiter(Waiter& waiter) {
  state_->waiter = &waiter;
}

int Socket::descriptor() const {
  return state_->watched.native_handle();
}

const std::string& Socket::error() const {
  return state_->error;
}

Status Socket::connect(const Address& address) {
  State& state = *state_;
  if (!state.writing.ready) return Status::blocked;
  if (!std::exchange(state.connecting, true)) {
    if (::connect(descriptor(), address.raw(), address.size()) == 0) return Status::done;
    return errno == EINPROGRESS ? state.block(state.writing) : state.fail(error_text(errno));
  }
  int error = 0;
  socklen_t size = sizeof error;
  ::getsockopt(descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return state.fail(error_text(error));
  // Asio never drops its interest in writability, which would add an idle event to every read.
  state.watched.assign(state.watched.release());
  return Status::done;
}

void Socket::start_tls(TlsSession session) {
  if (SSL_set_fd(session.get(), descriptor()) != 1) throw std::bad_alloc();
  state_->tls = std::move(session);
}

Status Socket::handshake() {
  ERR_clear_error();
  const int result = SSL_do_handshake(state_->tls.get());
  return result == 1 ? Status::done : state_->after_tls_error(result);
}

bool Socket::uses_tls() const {
  return state_->tls != nullptr;
}

std::optional<PeerCertificate> Socket::peer_certificate() const {
  if (!state_->tls) return std::nullopt;
  return io::peer_certificate(*state_->tls);
}

bool Socket::poll_readable() {
  if (state_->reading.ready) return true;
  state_->block(state_->reading);
  return false;
}

void Socket::assume_readable() {
  state_->reading.ready = true;
}

void Socket::assume_drained() {
  state_->block(state_->reading);
}

// Each read is followed by a turn of the loop, so one fast stream cannot starve the others.
Transfer Socket::read(std::span<char> into) {
  State& state = *state_;
  if (!poll_readable()) return {Status::blocked};
  if (state.tls) {
    ERR_clear_error();
    std::size_t size = 0;
    const int result = SSL_read_ex(state.tls.get(), into.data(), into.size(), &size);
    if (result != 1) return {state.after_tls_error(result)};
    state.reading.ready = SSL_pending(state.tls.get()) > 0;
    return {Status::done, size};
  }
  const ssize_t size = ::recv(descriptor(), into.data(), into.size(), 0);
  if (size < 0) return {state.after_system_error(state.reading)};
  // After a reset, recv reports the error once and then what looks like a clean end.
  if (size == 0) return {state.failed ? Status::failed : Status::closed};
  state.reading.ready = false;
  return {Status::done, static_cast<std::size_t>(size)};
}

Transfer Socket::write(std::string_view bytes) {
  State& state = *state_;
  if (!state.writing.ready) return {Status::blocked};
  if (state.tls) {
    ERR_clear_error();
    std::size_t size = 0;
    const int result = SSL_write_ex(state.tls.get(), bytes.data(), bytes.size(), &size);
    return {result == 1 ? Status::done : state.after_tls_error(result), size};
  }
  const ssize_t size = ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (size < 0) return {state.after_system_error(state.writing)};
  return {Status::done, static_cast<std::size_t>(size)};
}

void Socket::shut_down_writing() {
  if (state_->tls && !state_->failed && SSL_is_init_finished(state_->tls.get()) == 1 &&
      (SSL_get_shutdown(state_->tls.get()) & SSL_SENT_SHUTDOWN) == 0) {
    SSL_shutdown(state_->tls.get());
    ERR_clear_error();
  }
  ::shutdown(descriptor(), SHUT_WR);
}

void Socket::reset_on_close() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(descriptor(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  state_->resets = true;
}

}  // namespace holdfast::io
