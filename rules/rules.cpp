#include "rules/rules.hpp"

namespace holdfast::rules {

Rules::Rules(bool asks_as_envoy) : operations(2) {
  operations[unclassified].asks_as_envoy = operations[unclassified].shows_all_headers =
      asks_as_envoy;
  operations[unclassified].name = "unclassified";
  operations[public_routes].name = "public";
  operations[public_routes].index = public_routes;
}

std::optional<std::size_t> Rules::add_route(Pattern pattern, std::size_t operation) {
  const std::optional<std::size_t> tie = router_.add(pattern, routes_.size());
  routes_.push_back({std::move(pattern), operation});
  return tie;
}

std::optional<Permit> Rules::route(Request& request, bool is_preflight) const {
  std::size_t operation = unclassified;
  request.pattern = nullptr;
  request.resource.clear();
  if (cors_preflight && is_preflight) {
    operation = public_routes;
  } else if (const auto found = router_.find(request.method, request.target.segments)) {
    const Route& route = routes_[*found];
    operation = route.operation;
    request.pattern = &route.pattern;
    request.resource = route.pattern.capture(request.target.segments);
  }
  request.operation = &operations[operation];
  if (operation != public_routes) return std::nullopt;
  return Permit(Authority::public_route, Instant::max());
}

const Operation* Rules::find(std::string_view name) const {
  const auto found = std::ranges::find(operations, name, &Operation::name);
  return found == operations.end() ? nullptr : &*found;
}

const EscalationAuthority* Rules::find_authority(std::string_view name) const {
  const auto found = std::ranges::find(authorities, name, &EscalationAuthority::name);
  return found == authorities.end() ? nullptr : &*found;
}

bool Rules::needs_store() const {
  return needs_snapshot() ||
         std::ranges::any_of(operations, [](const Operation& each) { return each.execution.once; });
}

bool Rules::needs_snapshot() const {
  return std::ranges::any_of(operations,
                             [](const Operation& each) { return each.outage.local.has_value(); });
}

}  // namespace holdfast::rules
