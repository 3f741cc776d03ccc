#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "proxy/http/failure.hpp"
#include "proxy/http/head.hpp"
#include "proxy/http/pool.hpp"

namespace holdfast::http {

/// A request that does no harm if it arrives twice.
struct Call {
  std::string_view method = "GET";
  std::string_view target;
  /// Whole header lines.
  std::string_view headers;

  std::string_view body;
  std::size_t largest_reply = mebibyte;
  std::string_view content_type = "application/json";
};

struct Reply {
  Head head;
  std::string body;
};

using Fetched = std::variant<Reply, Failure>;

/// Makes small JSON calls to one origin from one loop. It follows no redirects.
class Client {
 public:
  explicit Client(Origin origin);

  /// A reply other than 200 is returned even if its body is over the limit, without that body.
  io::Task<Fetched> fetch(const Call& call, io::Waiter& waiter, Instant deadline);

 private:
  void write(const Call& call, std::string& out) const;

  Pool pool_;
  std::string fixed_headers_;
};

}  // namespace holdfast::http
