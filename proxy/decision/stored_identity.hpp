#pragma once

#include <string>

#include "proxy/decision/live_request.hpp"
#include "proxy/store/record.hpp"

/// How the store knows whose request it holds, and which.
namespace holdfast::decision {

/// Who asked for what, as members of a stored JSON object.
void write_identifiers(const rules::Request& request, json::Writer& out);
void read_identifiers(const json::Value& facts, rules::Request& request, rules::Pattern& pattern);

/// A digest of the issuer and the subject.
std::string caller_digest(const rules::Subject& subject);

/// A record that no key decrypts has no tenant.
bool is_of_tenant(const store::Record& record, const rules::Subject& subject);

/// The record that this request would have. It holds what tells a repeat from a new request.
store::Record new_record(const LiveRequest& live, const Shared& shared);

}  // namespace holdfast::decision
