#include "proxy/snapshot/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <filesystem>
#include "formats/text.hpp"
#include "proxy/support/c_library.hpp"

namespace holdfast::snapshot {
namespace {

using Reader = support::Owned<archive, archive_read_free>;

[[noreturn]] void refuse_as_broken(archive* reader) {
  const char* reason = archive_error_string(reader);
  throw Refused(fmt::format("it is truncated, or is not a gzipped tar: {}",
                            reason != nullptr ? reason : "unreadable"));
}

/// Inflated whole first, so that the limit also covers headers and padding.
std::string inflated(std::string_view bytes) {
  const Reader reader(archive_read_new());
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_raw(reader.get());
  archive_entry* entry = nullptr;
  if (archive_read_open_memory(reader.get(), bytes.begin(), bytes.size()) != ARCHIVE_OK ||
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK ||
      archive_filter_code(reader.get(), 0) != ARCHIVE_FILTER_GZIP) {
    refuse_as_broken(reader.get());
  }
  std::string tar;
  std::string block(64 * kibibyte, '\0');
  while (const la_ssize_t size = archive_read_data(reader.get(), block.data(), block.size())) {
    if (size < 0) refuse_as_broken(reader.get());
    tar.append(block, 0, size);
    if (tar.size() > largest_expansion) {
      throw Refused(fmt::format("it expands to more than {}MiB", largest_expansion / mebibyte));
    }
  }
  return tar;
}

std::string name_of(archive_entry* entry) {
  const char* written = archive_entry_pathname(entry);
  const std::string name = normal_name(written != nullptr ? written : "");
  if (name.empty() || !text::is_utf8(name) || text::has_control(name) ||
      archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr) {
    throw Refused(
        fmt::format("'{:.200}' is not a regular file with a plain name", text::printable(name)));
  }
  return name;
}

}  // namespace

std::string normal_name(std::string_view name) {
  return std::filesystem::path(name).relative_path().lexically_normal();
}

Files unpack(std::string_view archive) {
  const std::string tar = inflated(archive);
  const Reader reader(archive_read_new());
  archive_read_support_format_tar(reader.get());
  if (archive_read_open_memory(reader.get(), tar.data(), tar.size()) != ARCHIVE_OK)
    refuse_as_broken(reader.get());
  Files files;
  std::size_t room = tar.size();
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(reader.get(), &entry)) != ARCHIVE_EOF;) {
    // A name that is not ASCII draws a warning, and is kept as its bytes.
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) refuse_as_broken(reader.get());
    if (archive_entry_filetype(entry) == AE_IFDIR) continue;
    const std::string name = name_of(entry);
    // A sparse file can claim any size.
    const la_int64_t size = archive_entry_size(entry);
    if (size < 0 || static_cast<std::size_t>(size) > room) refuse_as_broken(reader.get());
    room -= size;
    std::string content(size, '\0');
    if (archive_read_data(reader.get(), content.data(), content.size()) != size)
      refuse_as_broken(reader.get());
    if (!files.emplace(name, std::move(content)).second)
      throw Refused(fmt::format("it holds {} twice", name));
    if (files.size() > most_files)
      throw Refused(fmt::format("it holds more than {} files", most_files));
  }
  return files;
}

std::string pack(const Files& files) {
  std::string out;
  const auto append = [](archive* /*writer*/, void* target, const void* bytes, std::size_t size) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  };
  const support::Owned<archive, archive_write_free> writer(archive_write_new());
  archive_write_add_filter_gzip(writer.get());
  archive_write_set_format_gnutar(writer.get());
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  bool written = archive_write_open(writer.get(), &out, nullptr, append, nullptr) == ARCHIVE_OK;
  for (const auto& [name, content] : files) {
    const support::Owned<archive_entry, archive_entry_free> entry(archive_entry_new());
    archive_entry_set_pathname(entry.get(), ("/" + name).c_str());
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(content.size()));
    written = written && archive_write_header(writer.get(), entry.get()) >= ARCHIVE_WARN &&
              archive_write_data(writer.get(), content.data(), content.size()) >= 0;
  }
  if (!written || archive_write_close(writer.get()) != ARCHIVE_OK)
    throw Refused("it cannot be packed for OPA");
  return out;
}

}  // namespace holdfast::snapshot
