#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "proxy/io/late.hpp"

/// The functions of libarchive.so.13 that are used here. These names hide the library's own.
namespace holdfast::snapshot {

inline constexpr io::Symbol library_file = "libarchive.so.13";

HOLDFAST_LATE(library_file, archive_entry_filetype);
HOLDFAST_LATE(library_file, archive_entry_free);
HOLDFAST_LATE(library_file, archive_entry_hardlink);
HOLDFAST_LATE(library_file, archive_entry_new);
HOLDFAST_LATE(library_file, archive_entry_pathname);
HOLDFAST_LATE(library_file, archive_entry_set_filetype);
HOLDFAST_LATE(library_file, archive_entry_set_pathname);
HOLDFAST_LATE(library_file, archive_entry_set_size);
HOLDFAST_LATE(library_file, archive_entry_size);
HOLDFAST_LATE(library_file, archive_error_string);
HOLDFAST_LATE(library_file, archive_filter_code);
HOLDFAST_LATE(library_file, archive_read_data);
HOLDFAST_LATE(library_file, archive_read_free);
HOLDFAST_LATE(library_file, archive_read_new);
HOLDFAST_LATE(library_file, archive_read_next_header);
HOLDFAST_LATE(library_file, archive_read_open_memory);
HOLDFAST_LATE(library_file, archive_read_support_filter_gzip);
HOLDFAST_LATE(library_file, archive_read_support_format_raw);
HOLDFAST_LATE(library_file, archive_read_support_format_tar);
HOLDFAST_LATE(library_file, archive_write_add_filter_gzip);
HOLDFAST_LATE(library_file, archive_write_close);
HOLDFAST_LATE(library_file, archive_write_data);
HOLDFAST_LATE(library_file, archive_write_free);
HOLDFAST_LATE(library_file, archive_write_header);
HOLDFAST_LATE(library_file, archive_write_new);
HOLDFAST_LATE(library_file, archive_write_open);
HOLDFAST_LATE(library_file, archive_write_set_bytes_in_last_block);
HOLDFAST_LATE(library_file, archive_write_set_format_gnutar);

}  // namespace holdfast::snapshot
