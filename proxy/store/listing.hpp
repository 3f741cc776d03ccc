#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/store/record.hpp"

namespace holdfast::store {

/// A place in a listing. It stays valid while rows come and go.
struct Cursor {
  Moment moment = 0;
  std::string id;

  auto operator<=>(const Cursor&) const = default;
};

struct Paging {
  Cursor after;
  std::int64_t limit = 100;
};

template <class Item>
struct Page {
  std::vector<Item> items;
  std::optional<Cursor> next;
};

/// Cuts `sorted`, which holds one item more than the limit if there is a further page.
template <class Item, class Place>
Page<Item> page_of(std::vector<Item> sorted, const Paging& paging, Place place_of) {
  if (std::ssize(sorted) <= paging.limit) return {std::move(sorted), std::nullopt};
  sorted.resize(paging.limit);
  Cursor next = place_of(sorted.back());
  return {std::move(sorted), std::move(next)};
}

struct RequestFilter {
  std::optional<rules::RequestState> state;
  /// Empty for any.
  std::string operation;
  bool only_escalated = false;
};

/// Oldest first.
Page<Record> list_requests(Transaction& transaction, const RequestFilter& filter,
                           const Paging& paging);

}  // namespace holdfast::store
