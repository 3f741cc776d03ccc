#pragma once

#include <optional>

#include "proxy/decision/services.hpp"
#include "proxy/http/exchange.hpp"

namespace holdfast::durable {

/// One attempt to execute a request once, live or replayed: `connect`, have the store confirm
/// `claim`, `start`, and `conclude`. Nothing can be sent without a permit.
class Execution {
 public:
  Execution(decision::Services& services, const decision::DecisionContext& context,
            const http::RequestHead& head, std::string request_id, std::int64_t epoch,
            net::Waiter& waiter);

  /// First, so that an upstream which is down costs no claim.
  net::Task<std::optional<http::Failure>> connect();

  [[nodiscard]] const store::Claim& claim() const { return claim_; }

  /// For a claim whose commit is in doubt. Nothing was sent, so it is given back if it exists.
  void give_back(std::string_view reason);

  /// Sends, unless the permit, the claim or the connection has grown stale in the meantime. `body`
  /// must outlive `conclude`.
  void start(rules::Permit permit, http::RequestHead head, std::string_view body,
             http::Headers trailers);

  /// For a replay: what may be kept of the request once it has completed, if space is short.
  void offer_smaller_request(std::optional<std::string> packed) {
    smaller_request_ = std::move(packed);
  }

  /// Waits for the whole answer and stores the ending, whether or not anyone is still listening.
  /// An answer goes to `caller`, if there is one. False if there was none to give.
  net::Task<bool> conclude(decision::Report& report, http::Downstream* caller);

 private:
  net::Task<http::Progress> read_answer(std::string& body, http::Downstream* caller,
                                        const decision::Report& report);
  [[nodiscard]] bool is_declined(int status) const;
  void read_grpc_status(std::string_view body, store::Ending& ending, decision::Report& report);
  void describe_ending(std::string_view body, store::Ending& ending,
                       decision::Report& report) const;
  void begin_response(http::Downstream& caller, const decision::Report& report);
  net::Task<> store_ending(store::Ending ending, decision::Report& report);

  decision::Services& services_;
  const decision::DecisionContext& context_;
  net::Waiter& waiter_;
  http::Exchange exchange_;
  http::RequestHead head_;
  http::Headers trailers_;
  store::Claim claim_;
  Instant claim_requested_;
  std::optional<store::Store::Hold> hold_;
  std::optional<http::Failure> failure_;
  std::optional<std::string> smaller_request_;
  std::shared_ptr<decision::Share> memory_;
  /// The caller, once it has been sent the head.
  http::Downstream* listener_ = nullptr;
  bool caller_is_gone_ = false;
  bool too_large_to_store_ = false;
};

}  // namespace holdfast::durable
