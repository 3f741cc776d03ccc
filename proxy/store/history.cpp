#include "proxy/store/history.hpp"

#include "formats/json_writer.hpp"
#include "formats/text.hpp"
#include "proxy/store/space.hpp"
#include "rules/cause.hpp"

namespace holdfast::store {
namespace {

using Entries = std::vector<json::Value>;

/// No text can hold this, since quotes in a text are escaped.
constexpr std::string_view history_member = R"(,"history":[)";
constexpr std::size_t most_entries = 32;
constexpr std::size_t first_omitted = 8;
constexpr std::size_t longest_note = 256;

json::Writer& begin_entry(std::string_view time, std::string_view event, json::Writer& out) {
  return out.begin_object().member("time", time).member("event", event);
}

json::Value end_entry(json::Writer& out) {
  return json::parse_or_absent(out.end_object().view());
}

std::int64_t count_of(const json::Value& entry) {
  return text::to_number<std::int64_t>(entry["count"].text).value_or(1);
}

json::Writer& write_first_entry(const Record& record, json::Writer& out) {
  const bool waited = record.expires_at.has_value();
  return begin_entry(formats::timestamp(record.accepted), "state", out)
      .member("state", name(waited ? record.waiting_state() : rules::RequestState::executing))
      .member_if_any("cause", record.cause)
      .member_if_any("scope", record.scope);
}

void omit_middle(Entries& entries) {
  while (entries.size() > most_entries) {
    const auto first = entries.begin() + first_omitted;
    json::Writer out;
    begin_entry((*first)["time"].text, "omitted", out);
    out.key("count").number(count_of(first[0]) + count_of(first[1]));
    *first = end_entry(out);
    entries.erase(first + 1);
  }
}

void store_history(Transaction& transaction, Record& record, std::string history) {
  record.history = std::move(history);
  std::string whole = record.summary.substr(0, record.summary.size() - 1);
  text::append(whole, history_member, std::string_view(record.history).substr(1), "}");
  std::string sealed = transaction.keyring.seal(whole, record.id + "/summary");
  count_bytes(transaction, record, std::ssize(sealed) - std::ssize(record.sealed_summary));
  record.sealed_summary = std::move(sealed);
}

void add_action(const Action& action, std::string_view time, Entries& entries) {
  json::Writer out;
  begin_entry(time, "action", out).member("action", action.name);
  out.member("person", action.person).member("issuer", action.issuer);
  if (action.delivered) out.key("delivered").boolean(*action.delivered);
  entries.push_back(end_entry(out.member_if_any("reason", action.reason)));
}

void add_attempt(Attempt attempt, std::string_view time, Entries& entries) {
  attempt.reason.resize(text::clipped(attempt.reason, longest_note).size());
  attempt.approval_reason.resize(text::clipped(attempt.approval_reason, longest_note).size());
  const json::Value& last = entries.back();
  // An open circuit is no new cause: it stands for the outage that opened it.
  if (attempt.cause == rules::cause::circuit_open && last["scope"].text == attempt.scope) {
    attempt.cause = last["cause"].text;
    attempt.detail = last["detail"].text;
  }
  const bool repeats = last["result"].text == attempt.result &&
                       last["cause"].text == attempt.cause && last["scope"].text == attempt.scope &&
                       last["reason"].text == attempt.reason &&
                       last["person"].text == attempt.person &&
                       last["approval_reason"].text == attempt.approval_reason &&
                       last["detail"].is_set() == !attempt.detail.empty();
  json::Writer out;
  begin_entry(repeats ? last["time"].text : time, "attempt", out).member("result", attempt.result);
  out.member_if_any("cause", attempt.cause).member_if_any("scope", attempt.scope);
  out.member_if_any("reason", attempt.reason).member_if_any("person", attempt.person);
  out.member_if_any("approval_reason", attempt.approval_reason);
  out.member_if_any("detail", text::clipped(text::utf8_or_latin1(attempt.detail), longest_note));
  if (repeats) {
    out.key("count").number(count_of(last) + 1).member("last_time", time);
    entries.pop_back();
  }
  entries.push_back(end_entry(out));
}

void add_state(const Record& record, std::string_view time, Entries& entries) {
  json::Writer out;
  begin_entry(time, "state", out).member("state", name(record.state));
  out.member_if_any("reason", text::clipped(record.reason, longest_note));
  if (record.upstream_status) out.key("status").number(*record.upstream_status);
  entries.push_back(end_entry(out));
}

void extend_history(Transaction& transaction, Record& record, const Occasion& occasion,
                    bool has_new_state) {
  // Without its key the summary must stay as it is, and a full disk must still finish its work.
  if (record.summary == "{}" || transaction.is_short_of_space || transaction.is_last_resort) return;
  const std::string time = formats::timestamp(transaction.wall_time(transaction.now));
  json::Value history = history_of(record);
  if (occasion.action) add_action(*occasion.action, time, history.children);
  if (occasion.attempt) add_attempt(*occasion.attempt, time, history.children);
  if (has_new_state) add_state(record, time, history.children);
  omit_middle(history.children);
  store_history(transaction, record, json::Writer().value(history).str());
}

}  // namespace

void start_history(Transaction& transaction, Record& record) {
  json::Writer out;
  write_first_entry(record, out.begin_array()).end_object().end_array();
  store_history(transaction, record, out.str());
}

void note_state(Transaction& transaction, Record& record, const Occasion& occasion) {
  extend_history(transaction, record, occasion, true);
}

void note_occasion(Transaction& transaction, Record& record, const Occasion& occasion) {
  if (occasion.action || occasion.attempt) extend_history(transaction, record, occasion, false);
}

// Without its key a request cannot run, but it can still be seen, cancelled and expired.
void unseal_summary(const Keyring& keyring, Record& record) {
  std::string& summary = record.summary;
  summary = keyring.unseal(record.sealed_summary, record.id + "/summary").value_or("{}");
  const std::size_t start = summary.find(history_member);
  if (start == std::string::npos) return;
  record.history = summary.substr(start + history_member.size() - 1);
  record.history.pop_back();
  summary.erase(start).push_back('}');
}

json::Value history_of(const Record& record) {
  json::Value history = json::parse_or_absent(record.history);
  history.kind = json::Kind::array;
  if (history.children.empty()) {
    json::Writer out;
    history.children.push_back(end_entry(write_first_entry(record, out)));
  }
  return history;
}

const json::Value& latest_in(const json::Value& history, std::string_view event) {
  static const json::Value absent;
  const auto found =
      std::find_if(history.children.rbegin(), history.children.rend(),
                   [&](const json::Value& one) { return one["event"].text == event; });
  return found == history.children.rend() ? absent : *found;
}

}  // namespace holdfast::store
