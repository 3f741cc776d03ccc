#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "formats/json.hpp"
#include "formats/units.hpp"
#include "proxy/tools/report/ranges.hpp"

namespace holdfast::report {

/// A line without what a log collector has put before the record, or an editor around it.
std::string_view record_in(std::string_view line);

/// `visit` says whether each line held a record. Throws std::runtime_error for a file that is not
/// text, whose records would otherwise be left out in silence.
void read_evidence(const std::string& file, const std::function<bool(std::string_view)>& visit);

/// A member that counts or numbers records; -1 if it is anything else.
std::int64_t whole_number(const json::Value& value);

/// For input in which nothing could be read.
[[noreturn]] void refuse_input();

/// Records of one run that the files lack, although they have a later one.
struct Gap {
  [[nodiscard]] std::string described() const;

  std::string service;
  std::string instance;
  Range missing;
};

/// Reads evidence, and passes on each record once, however often the files hold it.
class Reader {
 public:
  using Visit = std::function<void(const json::Value& record, WallTime time)>;

  /// Throws std::runtime_error.
  void read(const std::vector<std::string>& files, const Visit& visit);
  [[nodiscard]] std::vector<Gap> gaps() const;

  std::int64_t records = 0;
  std::int64_t duplicates = 0;
  std::int64_t unreadable_lines = 0;

 private:
  bool is_new(const json::Value& record);

  /// By service and instance.
  std::map<std::pair<std::string, std::string>, Ranges> seen_;
  /// A stored decision or verdict can also come again under another `seq`, or through another
  /// replica. These are hashes of their `record_id`s. No other kind of record does harm by coming
  /// twice.
  std::unordered_set<std::size_t> stored_decisions_;
};

}  // namespace holdfast::report
