#include "proxy/http/client.hpp"

#include "proxy/http/body_reader.hpp"
#include "proxy/http/head_reader.hpp"

namespace holdfast::http {
namespace {

using io::Status;
using Kind = Failure::Kind;

/// Reads one whole response as its bytes arrive.
class ReplyReader {
 public:
  explicit ReplyReader(const Call& call) : method_(call.method), limit_(call.largest_reply) {}

  /// Nothing while more must be read.
  std::optional<Fetched> advance(Connection& connection) {
    for (;;) {
      if (std::optional<Fetched> ended = use(connection.input)) return ended;
      const Status status = connection.fill();
      if (status == Status::blocked) return std::nullopt;
      if (status == Status::done) continue;
      if (status == Status::closed && has_head_ && body_.ends_by_closing())
        return std::move(reply_);
      return Failure(Kind::unreachable, connection.why_ended());
    }
  }

  /// Reads all that the kernel holds, so that a loop which was busy does not blame the server.
  std::optional<Fetched> take_last_look(Connection& connection) {
    const std::uint64_t enough = connection.bytes_read() + limit_;
    for (std::uint64_t before = 0;;) {
      before = connection.bytes_read();
      connection.socket.assume_readable();
      std::optional<Fetched> fetched = advance(connection);
      if (fetched || connection.bytes_read() == before || before > enough) return fetched;
    }
  }

  [[nodiscard]] bool left_connection_usable() const { return reusable_; }

 private:
  std::optional<Fetched> use(Buffer& input) {
    while (!has_head_) {
      const Progress progress = heads_.read(input, reply_.head);
      if (progress == Progress::incomplete) return std::nullopt;
      if (progress == Progress::invalid) {
        return Failure(Kind::malformed, std::string(heads_.problem().detail));
      }
      has_head_ = reply_.head.status >= 200 || reply_.head.status == 101;
      body_ = BodyReader::of_response(reply_.head, method_);
    }
    for (std::string_view piece; !(piece = body_.next(input)).empty();) reply_.body += piece;
    if (body_.progress() == Progress::invalid) {
      return Failure(Kind::malformed, "the body's chunks are not valid HTTP");
    }
    if (std::max(reply_.head.content_length.value_or(0), reply_.body.size()) > limit_) {
      if (reply_.head.status == 200)
        return Failure(Kind::malformed,
                       "the body is over " + std::to_string(limit_ / mebibyte) + "MiB");
      reply_.body.clear();
      return std::move(reply_);
    }
    if (!body_.complete()) return std::nullopt;
    reusable_ = reply_.head.keep_alive && reply_.head.status != 101;
    return std::move(reply_);
  }

  std::string_view method_;
  std::size_t limit_;
  HeadReader heads_{HeadReader::Of::response, response_head_limits};
  BodyReader body_;
  Reply reply_;
  bool has_head_ = false;
  bool reusable_ = false;
};

}  // namespace

Client::Client(Origin origin) : pool_(std::move(origin)) {
  append_field(fixed_headers_, "Host", pool_.origin().url.authority());
  append_field(fixed_headers_, "User-Agent", "holdfast");
  append_field(fixed_headers_, "Accept", "application/json");
}

void Client::write(const Call& call, std::string& out) const {
  constexpr std::size_t usual_extra = 256;
  out.reserve(call.target.size() + call.headers.size() + call.body.size() + usual_extra);
  text::append(out, call.method, " ", call.target, " HTTP/1.1\r\n", fixed_headers_, call.headers);
  if (const auto& token = pool_.origin().token) {
    text::append(out, "Authorization: Bearer ", *token->get(), "\r\n");
  }
  if (!call.body.empty()) {
    text::append(out, "Content-Type: ", call.content_type,
                 "\r\nContent-Length: ", std::to_string(call.body.size()), "\r\n");
  }
  text::append(out, "\r\n", call.body);
}

io::Task<Fetched> Client::fetch(const Call& call, io::Waiter& waiter, Instant deadline) {
  for (Lease connection = pool_.take_idle(Reuse::freely, waiter);; connection = nullptr) {
    if (!connection) {
      std::variant<Lease, Failure> made = co_await pool_.connect(waiter, deadline);
      if (auto* failure = std::get_if<Failure>(&made)) co_return std::move(*failure);
      connection = std::get<Lease>(std::move(made));
    }
    const std::uint64_t read_before = connection->bytes_read();
    write(call, connection->output);
    ReplyReader reader(call);
    std::optional<Fetched> fetched;
    for (;;) {
      // A failed write shows up as the end of reading, after any answer that came first.
      connection->flush();
      fetched = reader.advance(*connection);
      if (fetched) break;
      const bool in_time = co_await waiter.until(deadline);
      if (in_time) continue;
      fetched = reader.take_last_look(*connection);
      if (fetched) break;
      co_return Failure(Kind::timeout, "no whole answer came in time");
    }
    // The server closed an idle connection as it was being reused. That is not its failure.
    if (connection->reused() && connection->bytes_read() == read_before) continue;
    if (reader.left_connection_usable() && connection->output.empty()) {
      pool_.give_back(std::move(connection));
    }
    co_return std::move(*fetched);
  }
}

}  // namespace holdfast::http
