#include "proxy/store/listing.hpp"

#include <algorithm>
#include <iterator>

namespace holdfast::store {

Page<Record> list_requests(Transaction& transaction, const RequestFilter& filter,
                           const Paging& paging) {
  std::vector<Record> found;
  for (const std::string_view state : rules::request_state_names) {
    if (filter.state && name(*filter.state) != state) continue;
    // `accepted_at > 0` always holds. It is the index's condition, so no other query can pick it.
    std::vector<Record> some =
        select(transaction,
               "service = $1 AND state = $2 AND accepted_at > 0 AND (accepted_at, id) > ($3, $4) "
               "AND ($5 = '' OR operation = $5) AND ($6 = 0 OR authority <> '') ORDER BY "
               "accepted_at, id LIMIT $7",
               {transaction.settings.service, state, paging.after.moment, paging.after.id,
                filter.operation, filter.only_escalated ? 1 : 0, paging.limit + 1});
    std::ranges::move(some, std::back_inserter(found));
  }
  const auto place_of = [](const Record& record) { return Cursor{record.accepted_at, record.id}; };
  std::ranges::sort(found, {}, place_of);
  // A request that changed state between two of those reads is in both.
  const auto repeated = std::ranges::unique(found, {}, &Record::id);
  found.erase(repeated.begin(), repeated.end());
  return page_of(std::move(found), paging, place_of);
}

}  // namespace holdfast::store
