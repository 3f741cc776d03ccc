#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "formats/problems.hpp"

namespace holdfast::yaml {

inline constexpr std::size_t max_depth = 32;
/// How many nodes a file may spell out. Each takes about 200 bytes, also in a running proxy.
inline constexpr std::size_t max_written_nodes = 200'000;
/// How much a document may hold once its aliases are followed.
inline constexpr std::size_t max_nodes = 1'000'000;
inline constexpr std::size_t max_text_bytes = 32'000'000;

struct Node;
using NodePtr = std::shared_ptr<const Node>;

/// A YAML node with aliases resolved, merges applied and no key repeated.
struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, mapping };

  Kind kind = Kind::null;
  int line = 1;
  int column = 1;
  bool quoted = false;
  std::string scalar;
  std::vector<NodePtr> items;
  std::vector<std::pair<NodePtr, NodePtr>> entries;
};

/// Takes one key and value of the top mapping, which the tree then leaves out.
using EntryTaker = std::function<void(const Node& key, const Node& value)>;

/// Reads a file's one document. Returns null, and says why, if its structure cannot be trusted.
/// With `take`, the limits apply to each entry, and repeated keys among them are not noticed.
NodePtr parse_tree(std::string saved, const std::string& file, formats::Problems& problems,
                   std::size_t most_written, const EntryTaker& take = {});

}  // namespace holdfast::yaml
