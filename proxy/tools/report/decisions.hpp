#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/json.hpp"
#include "proxy/support/terminal.hpp"
#include "proxy/tools/report/report.hpp"

namespace holdfast::report {

/// Prints who was allowed what, and on whose authority, as the records are read. In JSON it leaves
/// the array and the object open.
class DecisionList {
 public:
  explicit DecisionList(const Options& options) : options_(options) {}

  void add(const json::Value& record);
  void finish();

 private:
  [[nodiscard]] bool is_wanted(const json::Value& decision) const;
  void begin();
  void print(const json::Value& decision, const json::Value& approval);
  void flush_table();

  const Options& options_;
  /// By `decision_id`, the one of an approval's two records that has come first.
  std::map<std::string, json::Value> unpaired_;
  std::vector<terminal::Row> table_;
  bool has_begun_ = false;
  std::int64_t printed_ = 0;
};

}  // namespace holdfast::report
