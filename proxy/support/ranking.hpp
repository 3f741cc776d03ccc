#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace holdfast::support {

/// A map's entries by their value's `count`. Ties keep the map's order.
template <class Map>
std::vector<const typename Map::value_type*> most_frequent_first(const Map& counted) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(counted.size());
  for (const auto& entry : counted) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater(),
                           [](const auto* entry) { return entry->second.count; });
  return entries;
}

}  // namespace holdfast::support
