#include "proxy/admin/scrape.hpp"

#include "metrics/names.hpp"

namespace holdfast::admin {
namespace {

void add_rules(const gateway::Catalog& catalog, metrics::Page& page) {
  page.add(metrics::rules_info, 1.0, {{"version", catalog.rules->version}});
  for (const rules::Operation& operation : catalog.rules->operations) {
    const gateway::OperationState& state = catalog.state_of(operation);
    if (operation.index == rules::Rules::public_routes) {
      page.add_public_routes(state.counts.total());
      continue;
    }
    page.add_operation(operation.name, state.counts.total());
    page.add(metrics::circuit_state, static_cast<std::uint64_t>(state.circuit.state()),
             {{"operation", operation.name}});
  }
}

void add_identity(const identity::Methods& methods, metrics::Page& page) {
  for (const identity::Issuer& issuer : methods.issuers) {
    if (!issuer.server) continue;
    page.add(metrics::key_fetch_failures, issuer.server->failures(),
             {{"issuer", issuer.settings.issuer}});
  }
}

}  // namespace

std::string scrape(const Observed& observed) {
  using Kind = io::Reloader::Kind;
  const gateway::Shared& gateway = observed.gateway;
  metrics::Page page;
  add_rules(*gateway.catalog->get(), page);
  if (gateway.identity) add_identity(*gateway.identity, page);
  page.add(metrics::pdp_duration, gateway.pdp.durations.total());
  page.add(metrics::pdp_in_flight, gateway.pdp.in_flight.used());
  page.add(metrics::buffered_bodies, gateway.body_memory.used());
  page.add(metrics::connections, observed.acceptor.open_connections());
  page.add(metrics::rules_reload_failures, observed.reloader.failures(Kind::rules));
  page.add(metrics::credential_reload_failures, observed.reloader.failures(Kind::credentials));

  const evidence::Sink::Health evidence = observed.evidence.health();
  page.add(metrics::evidence_lost, evidence.lost);
  page.add(metrics::evidence_write_failures, evidence.write_failures);
  page.add(metrics::evidence_buffered, evidence.buffered_bytes);
  page.add(metrics::build_info, 1.0, {{"version", HOLDFAST_VERSION}});
  page.add_process();
  return std::move(page).text();
}

}  // namespace holdfast::admin
