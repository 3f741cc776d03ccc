#include "proxy/snapshot/evaluator.hpp"

#include "proxy/http1/pool.hpp"

#include <fmt/core.h>
#include "rules/answer.hpp"

namespace holdfast::snapshot {

Evaluator::Evaluator(const Settings& settings)
    : protocol_(settings.protocol),
      builtin_errors_(settings.builtin_errors),
      target_(fmt::format("/v1/data/{}?{}", settings.query, rules::opa_options(builtin_errors_))),
      lenient_target_(fmt::format("/v1/data/{}?{}", settings.query, rules::lenient_opa_options)) {}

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
  for (bool is_lenient = false;; is_lenient = true) {
    const std::string& target = is_lenient ? lenient_target_ : target_;
    const http::Call call{"POST", target, {}, question};
    const http::Fetched fetched = co_await client->fetch(call, waiter, deadline);
    if (const auto* failure = std::get_if<http::Failure>(&fetched)) {
      co_return rules::CannotDetermine(rules::cause::unreachable, rules::Fault::not_the_pdps_health,
                                       failure->detail);
    }
    const auto& reply = std::get<http::Reply>(fetched);
    const rules::Answer answer{reply.head.status, reply.head.headers["content-type"], reply.body};
    rules::Result result = rules::AnswerReader(pass, support::now(), protocol_)
                               .with_policy_headers(policy_headers)
                               .after_builtin_error(is_lenient)
                               .read(answer);
    if (is_lenient || !needs_lenient_question(builtin_errors_, result)) co_return result;
  }
}

}  // namespace holdfast::snapshot
