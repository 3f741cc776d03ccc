#include "proxy/durable/contents.hpp"

#include "proxy/decision/footprint.hpp"
#include "proxy/http/downstream.hpp"

namespace holdfast::durable {
namespace {

std::optional<store::Contents> read_and_charge(
    store::Transaction& transaction, const store::Record& record,
    const std::shared_ptr<const decision::RuleSet>& rule_set, decision::Account memory) {
  store::Contents contents = store::with_contents(transaction, record);
  // It may have ended since `record` was read, and a missing key must not be blamed for that.
  if (!contents.request) contents.record = store::find(transaction, record.id).value_or(record);
  if (!charge_for(contents, *rule_set->rules, memory)) return std::nullopt;
  return contents;
}

}  // namespace

bool charge_for(store::Contents& contents, const rules::Rules& rules, decision::Account memory) {
  namespace footprint = decision::footprint;
  const std::size_t request = contents.request ? contents.request->size() : 0;
  const rules::Operation* operation = rules.find(contents.record.operation);
  std::size_t size = footprint::of_sending(request, true);
  if (operation != nullptr) size += footprint::of_showing(operation->shown_body, request);
  if (contents.response) size += footprint::of_answer(contents.response->size());
  auto share = std::make_shared<decision::Share>(memory);
  if (!share->take(size)) return false;
  contents.memory = std::move(share);
  return true;
}

net::Task<store::Stored<store::Contents>> read_contents(
    store::Store& store, const store::Record& record,
    std::shared_ptr<decision::WorkerRuleSet> worker_rules, decision::Account memory,
    net::Waiter& waiter) {
  const store::Client client(waiter, memory.caller);
  auto stored =
      co_await store.read(client, read_and_charge, record, worker_rules->rule_set, memory);
  if (auto* failure = std::get_if<rules::CannotDetermine>(&stored)) co_return std::move(*failure);
  if (std::optional<store::Contents>& contents = std::get<0>(stored))
    co_return std::move(*contents);
  co_return rules::CannotDetermine(rules::cause::proxy_overloaded,
                                   rules::Fault::not_the_pdps_health,
                                   std::string(http::no_memory.detail));
}

}  // namespace holdfast::durable
