#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "proxy/http/upstream.hpp"
#include "proxy/support/fair_quota.hpp"

namespace holdfast::http {

/// The reply itself, and an input's part in a question, as it is written and as it is sent.
inline constexpr std::size_t copies_of_reply = 3;

struct Call {
  std::string_view method = "GET";
  std::string_view target;
  Headers headers{};
  std::string_view body{};
  std::size_t largest_reply = mebibyte;
  std::string_view content_type = "application/json";
  std::string_view accept = "application/json";
  /// If set, it is charged for the reply and for the copies that are usually made of one.
  support::FairQuota::Share* memory = nullptr;
  /// Unless this says otherwise, the request must do no harm if it arrives twice.
  Reuse reuse = Reuse::freely;
  /// The connection is kept for later calls all the same.
  bool needs_new_connection = false;
};

struct Reply {
  ResponseHead head;
  std::string body;
};

using Fetched = std::variant<Reply, Failure>;

/// Makes small JSON calls to one origin from one loop, each as an `Exchange`. It follows no
/// redirects.
class Client {
 public:
  explicit Client(std::unique_ptr<Pool> pool)
      : pool_(std::move(pool)), authority_(pool_->origin().url.authority()) {}

  /// A reply other than 200 is returned even if its body is over the limit, without that body.
  net::Task<Fetched> fetch(const Call& call, net::Waiter& waiter, Instant deadline);

  net::Task<std::size_t> count_addresses(net::Waiter& waiter, Instant deadline) {
    return pool_->dialer().count_addresses(waiter, deadline);
  }

 private:
  [[nodiscard]] RequestHead head_for(const Call& call) const;

  std::unique_ptr<Pool> pool_;
  std::string authority_;
};

}  // namespace holdfast::http
