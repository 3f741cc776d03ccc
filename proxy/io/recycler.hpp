#pragma once

/// A request allocates some fifty small blocks, and malloc would be a tenth of its cost. So
/// `operator new` is replaced by one that reuses a bounded number of them on a loop's thread.
/// Builds with sanitizers keep theirs.
namespace holdfast::io {

/// This thread reuses blocks for as long as one of these lives.
class Recycling {
 public:
  Recycling();
  Recycling(const Recycling&) = delete;
  Recycling& operator=(const Recycling&) = delete;
  ~Recycling();
};

}  // namespace holdfast::io
