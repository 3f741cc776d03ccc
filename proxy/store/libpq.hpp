#pragma once

#include <libpq-fe.h>

#include "proxy/io/late.hpp"

/// The functions of libpq.so.5 that are used here. These names hide the library's own.
namespace holdfast::store {

inline constexpr io::Symbol library_file = "libpq.so.5";

// NOLINTBEGIN(readability-identifier-naming): the library's names.
HOLDFAST_LATE(library_file, PQclear);
HOLDFAST_LATE(library_file, PQconnectdbParams);
HOLDFAST_LATE(library_file, PQconninfoFree);
HOLDFAST_LATE(library_file, PQconninfoParse);
HOLDFAST_LATE(library_file, PQconsumeInput);
HOLDFAST_LATE(library_file, PQenterPipelineMode);
HOLDFAST_LATE(library_file, PQerrorMessage);
HOLDFAST_LATE(library_file, PQfinish);
HOLDFAST_LATE(library_file, PQflush);
HOLDFAST_LATE(library_file, PQfreemem);
HOLDFAST_LATE(library_file, PQftype);
HOLDFAST_LATE(library_file, PQgetResult);
HOLDFAST_LATE(library_file, PQgetvalue);
HOLDFAST_LATE(library_file, PQisBusy);
HOLDFAST_LATE(library_file, PQnfields);
HOLDFAST_LATE(library_file, PQntuples);
HOLDFAST_LATE(library_file, PQpipelineSync);
HOLDFAST_LATE(library_file, PQresultErrorField);
HOLDFAST_LATE(library_file, PQresultErrorMessage);
HOLDFAST_LATE(library_file, PQresultStatus);
HOLDFAST_LATE(library_file, PQsendPrepare);
HOLDFAST_LATE(library_file, PQsendQueryPrepared);
HOLDFAST_LATE(library_file, PQsetNoticeProcessor);
HOLDFAST_LATE(library_file, PQsetnonblocking);
HOLDFAST_LATE(library_file, PQsocket);
HOLDFAST_LATE(library_file, PQstatus);
HOLDFAST_LATE(library_file, PQunescapeBytea);

// NOLINTEND(readability-identifier-naming)

}  // namespace holdfast::store
