#include "proxy/io/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include "proxy/io/openssl.hpp"

namespace holdfast::io {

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
    : descriptor_(std::move(descriptor)), poller_(Loop::current().poller()), waiter_(&waiter) {
  poller_.watch(descriptor_.get(), *this);
}

Socket::~Socket() {
  if (tls_ && !resets_) shut_down_writing();
  poller_.forget(descriptor());
}

void Socket::on_ready(Readiness readiness) {
  readable_ = readable_ || readiness.readable;
  writable_ = writable_ || readiness.writable;
  peer_ended_ = peer_ended_ || readiness.ended;
  waiter_->resume();
}

Status Socket::block_reading() {
  readable_ = false;
  return Status::blocked;
}

Status Socket::block_writing() {
  writable_ = false;
  if (!std::exchange(watches_writing_, true)) poller_.watch_writing_too(descriptor());
  return Status::blocked;
}

Status Socket::fail(std::string reason) {
  error_ = std::move(reason);
  failed_ = true;
  return Status::failed;
}

Status Socket::after_tls_error(int result) {
  const int system_error = errno;
  const int kind = SSL_get_error(tls_.get(), result);
  if (kind == SSL_ERROR_WANT_READ) return block_reading();
  if (kind == SSL_ERROR_WANT_WRITE) return block_writing();
  if (kind == SSL_ERROR_ZERO_RETURN) {
    error_ = "TLS: the connection closed";
    return Status::closed;
  }
  std::string reason = take_openssl_error();
  if (const long verdict = SSL_get_verify_result(tls_.get()); verdict != X509_V_OK) {
    reason = X509_verify_cert_error_string(verdict);
  } else if (kind == SSL_ERROR_SYSCALL && system_error != 0) {
    reason = error_text(system_error);
  }
  return fail("TLS: " + reason);
}

// Asking again reports how the first attempt has ended, even if the loop has not heard yet.
Status Socket::connect(const Address& address) {
  if (::connect(descriptor(), address.raw(), address.size()) != 0 && errno != EISCONN) {
    return errno == EINPROGRESS || errno == EALREADY ? block_writing() : fail(error_text(errno));
  }
  writable_ = true;
  return Status::done;
}

void Socket::start_tls(TlsSession session) {
  if (SSL_set_fd(session.get(), descriptor()) != 1) throw std::bad_alloc();
  tls_ = std::move(session);
}

Status Socket::handshake() {
  ERR_clear_error();
  const int result = SSL_do_handshake(tls_.get());
  if (result != 1) return after_tls_error(result);
  // The first request can have come with the handshake's last message.
  readable_ = true;
  return Status::done;
}

std::optional<PeerCertificate> Socket::peer_certificate() const {
  if (!tls_) return std::nullopt;
  return io::peer_certificate(*tls_);
}

void Socket::read_more_later() {
  readable_ = false;
  poller_.remind(descriptor());
}

// Each read is followed by a turn of the loop, so one fast stream cannot starve the others.
Transfer Socket::read(std::span<char> into) {
  if (!readable_) return {Status::blocked};
  if (tls_) {
    ERR_clear_error();
    std::size_t size = 0;
    const int result = SSL_read_ex(tls_.get(), into.data(), into.size(), &size);
    if (result != 1) return {after_tls_error(result)};
    if (SSL_pending(tls_.get()) == 0) read_more_later();
    return {Status::done, size};
  }
  const ssize_t size = ::recv(descriptor(), into.data(), into.size(), 0);
  if (size < 0) return {errno == EAGAIN ? block_reading() : fail(error_text(errno))};
  // After a reset, recv reports the error once and then what looks like a clean end.
  if (size == 0) return {failed_ ? Status::failed : Status::closed};
  // A short read took all that there was, and the kernel will report anything new.
  readable_ = false;
  if (size == std::ssize(into) || peer_ended_) read_more_later();
  return {Status::done, static_cast<std::size_t>(size)};
}

Transfer Socket::write(std::string_view bytes) {
  if (!writable_) return {Status::blocked};
  if (tls_) {
    ERR_clear_error();
    std::size_t size = 0;
    const int result = SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &size);
    return {result == 1 ? Status::done : after_tls_error(result), size};
  }
  const ssize_t size = ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (size < 0) return {errno == EAGAIN ? block_writing() : fail(error_text(errno))};
  return {Status::done, static_cast<std::size_t>(size)};
}

void Socket::shut_down_writing() {
  if (tls_ && !failed_ && SSL_is_init_finished(tls_.get()) == 1 &&
      (SSL_get_shutdown(tls_.get()) & SSL_SENT_SHUTDOWN) == 0) {
    SSL_shutdown(tls_.get());
    ERR_clear_error();
  }
  ::shutdown(descriptor(), SHUT_WR);
}

void Socket::reset_on_close() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(descriptor(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  resets_ = true;
}

}  // namespace holdfast::io
