#include "proxy/snapshot/evaluator.hpp"

#include "proxy/http1/pool.hpp"

#include <fmt/core.h>
#include "rules/answer.hpp"

namespace holdfast::snapshot {

Evaluator::Evaluator(const Settings& settings)
    : protocol_(settings.protocol),
      target_(fmt::format("/v1/data/{}?{}", settings.query,
                          rules::opa_options(settings.strict_errors))) {}

net::Task<rules::Result> Evaluator::ask(const Active& active, const rules::GatePass& pass,
                                        std::string_view question,
                                        std::span<const std::string> policy_headers,
                                        net::Waiter& waiter, Instant deadline) {
  if (client_socket_ != active.evaluator.url.socket_path) {
    client_ = std::make_shared<http::Client>(http1::make_pool(active.evaluator));
    client_socket_ = active.evaluator.url.socket_path;
  }
  // Another question may replace the client while this one waits.
  const std::shared_ptr<http::Client> client = client_;
  const http::Call call{"POST", target_, {}, question};
  const http::Fetched fetched = co_await client->fetch(call, waiter, deadline);
  if (const auto* failure = std::get_if<http::Failure>(&fetched)) {
    co_return rules::CannotDetermine(rules::cause::unreachable, rules::Fault::not_the_pdps_health,
                                     failure->detail);
  }
  const auto& reply = std::get<http::Reply>(fetched);
  const rules::Answer answer{reply.head.status, reply.head.headers["content-type"], reply.body};
  co_return rules::AnswerReader(pass, support::now(), protocol_)
      .with_policy_headers(policy_headers)
      .read(answer);
}

}  // namespace holdfast::snapshot
