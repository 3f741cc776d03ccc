#include "proxy/support/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>

#include "formats/text.hpp"
#include "proxy/support/descriptor.hpp"

namespace holdfast::support {

BadFile::BadFile(const formats::FileRef& file, const std::string& complaint, bool may_pass)
    : std::runtime_error(fmt::format("{} {}", file.path.string(), complaint)),
      named_at_(std::make_shared<formats::Location>(file.named_at)),
      may_pass_(may_pass) {}

std::string read_file(const formats::FileRef& file, std::size_t largest) {
  const Descriptor input(::open(file.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!input) throw BadFile(file, "cannot be read: " + error_text(errno), true);
  std::string bytes;
  std::array<char, 16 * kibibyte> block{};
  while (const ssize_t size = ::read(input.get(), block.data(), block.size())) {
    if (size < 0) throw BadFile(file, "cannot be read: " + error_text(errno), true);
    bytes.append(block.data(), static_cast<std::size_t>(size));
    if (bytes.size() > largest) {
      throw BadFile(file, fmt::format("is larger than {}MiB", largest / mebibyte));
    }
  }
  return bytes;
}

std::string write_error_text(int error, const std::filesystem::path& folder) {
  if (error != EACCES) return error_text(error);
  return fmt::format(
      "{0}; Holdfast runs as user {1} and group {2}, which must own {3} and its files: chown -R "
      "{1}:{2} {3}",
      error_text(error), ::geteuid(), ::getegid(), folder.string());
}

std::string read_secret(const formats::FileRef& file) {
  const std::string bytes = read_file(file);
  const std::string_view secret = text::trimmed(text::without_bom(bytes));
  if (secret.empty()) throw BadFile(file, "is empty");
  return std::string(secret);
}

std::vector<std::string> read_secret_lines(const formats::FileRef& file) {
  const std::string secrets = read_secret(file);
  std::vector<std::string> lines;
  for (std::string_view rest = secrets; !rest.empty();) {
    const std::string_view line = text::trimmed(text::take_until(rest, '\n'));
    if (!line.empty() && !line.starts_with('#')) lines.emplace_back(line);
  }
  if (lines.empty()) throw BadFile(file, "holds only comments");
  return lines;
}

}  // namespace holdfast::support
