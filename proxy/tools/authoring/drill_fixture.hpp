#pragma once

#include <filesystem>
#include <string_view>

#include "proxy/decision/settings.hpp"

namespace holdfast::authoring {

/// A private temporary folder with throwaway credentials, under which any rules can run.
class DrillFixture {
 public:
  DrillFixture();
  DrillFixture(const DrillFixture&) = delete;
  DrillFixture& operator=(const DrillFixture&) = delete;
  ~DrillFixture();

  [[nodiscard]] formats::FileRef file(std::string_view name) const {
    return {folder_ / name, {"drill"}};
  }
  /// With identity, an encrypted store and a snapshot, but no URL.
  [[nodiscard]] decision::Settings settings() const;
  [[nodiscard]] const std::string& api_key() const { return api_key_; }

 private:
  void write(std::string_view name, std::string_view content) const;

  std::filesystem::path folder_;
  std::string api_key_;
};

}  // namespace holdfast::authoring
