#include "proxy/tools/report/verify.hpp"

#include <fmt/core.h>

#include "formats/json_writer.hpp"
#include "formats/text.hpp"
#include "proxy/evidence/chain.hpp"
#include "proxy/support/base64.hpp"
#include "proxy/support/lines.hpp"
#include "proxy/support/terminal.hpp"
#include "proxy/tools/report/reader.hpp"
#include "proxy/tools/report/signed_run.hpp"

namespace holdfast::report {
namespace {

using evidence::CheckpointKey;
using terminal::Tone;

/// About 100 MiB of digests. Only evidence that is unsigned, or shuffled throughout, needs as many.
constexpr std::size_t most_waiting = 1'000'000;
constexpr std::size_t most_listed = 1000;

struct Remark {
  std::string service;
  std::string instance;
  Flaw flaw;
};

struct Remarks {
  void add(Remark remark) {
    if (static_cast<std::size_t>(count++) < most_listed) listed.push_back(std::move(remark));
  }

  std::vector<Remark> listed;
  std::int64_t count = 0;
};

/// Whether some other reader of JSON might find a record, or part of one, in a line that we cannot
/// read. Only a line that none could is passed over, as a log line is.
bool may_pass_for_a_record(std::string_view line) {
  const std::string_view bare = text::trimmed(text::without_bom(line));
  const std::string_view object = record_in(line);
  return line.size() >= support::longest_line || bare.find_first_of("{}\"") == 0 || object == "{" ||
         (!object.empty() && text::trimmed(object.substr(1)).starts_with('"'));
}

class Verifier {
 public:
  explicit Verifier(const VerifyOptions& options) : options_(options) {
    for (const std::string& file : options.keys)
      keys_.push_back(CheckpointKey::for_verifying({file, {"--key"}}));
  }

  void read(const std::string& file) {
    read_evidence(file, [&](std::string_view line) { return add(file, line); });
  }

  void finish() {
    if (runs.empty()) refuse_input();
    for (auto& [name, run] : runs) run.finish();
  }

  std::map<std::pair<std::string, std::string>, SignedRun> runs;
  Remarks problems;
  /// What the options accept.
  Remarks notes;
  std::int64_t skipped_lines = 0;

 private:
  /// False if the line holds no record.
  bool add(const std::string& file, std::string_view whole_line) {
    const std::string_view line = record_in(whole_line);
    const json::Value record = json::parse_or_absent(line);
    const std::int64_t seq = whole_number(record["seq"]);
    if (seq < 1 || !record["instance"].string() || whole_line.size() >= support::longest_line) {
      if (may_pass_for_a_record(whole_line)) {
        problems.add(
            {{},
             {},
             {"unsigned",
              {0, 0},
              fmt::format("{} has a line that is no whole record: {}", text::printable(file),
                          text::printable(whole_line.substr(0, 100)))}});
      } else {
        ++skipped_lines;
      }
      return false;
    }
    SignedRun& run = run_of(record);
    waiting_ -= run.waiting();
    if (record["event"].text != "checkpoint") {
      // A record from the store keeps the time of its commit, however late it is written.
      const std::string_view time =
          record["record_id"].is_set() ? "" : std::string_view(record["time"].text);
      run.add_record(seq, hasher_.add(line).finish(), formats::parse_timestamp(time));
    } else if (std::optional<Checkpoint> checkpoint = checked(line, record)) {
      run.add_checkpoint(std::move(*checkpoint));
    }
    waiting_ += run.waiting();
    if (waiting_ > most_waiting) {
      for (auto& [name, each] : runs) each.give_up_waiting();
      waiting_ = 0;
    }
    return true;
  }

  SignedRun& run_of(const json::Value& record) {
    const std::pair name(record["service"].text, record["instance"].text);
    if (const auto found = runs.find(name); found != runs.end()) return found->second;
    const auto report = [this, name](Flaw flaw) {
      const bool is_accepted =
          flaw.kind == "open" ? !options_.stopped : flaw.is_at_edge && options_.partial;
      (is_accepted ? notes : problems).add({name.first, name.second, std::move(flaw)});
    };
    return runs.try_emplace(name, report).first->second;
  }

  std::optional<Checkpoint> checked(std::string_view line, const json::Value& record) {
    const std::int64_t seq = whole_number(record["seq"]);
    const auto refuse = [&](std::string_view kind, std::string detail) {
      problems.add(
          {record["service"].text, record["instance"].text, {kind, {seq, seq}, std::move(detail)}});
      return std::nullopt;
    };
    const auto key = std::ranges::find(keys_, record["key_id"].text, &CheckpointKey::id);
    if (key == keys_.end()) {
      return refuse("unsigned",
                    fmt::format("this checkpoint is signed by the key {}, which was not given",
                                text::clipped(record["key_id"].text, 64)));
    }
    const std::string& signature = record["signature"].text;
    const std::string_view message = line.substr(0, line.rfind(evidence::signature_member));
    const Range covers{whole_number(record["first_seq"]), seq};
    if (line.substr(message.size()) !=
            fmt::format("{}{}\"}}", evidence::signature_member, signature) ||
        !key->verifies(message, support::from_base64(signature).value_or("")) || covers.first < 1 ||
        covers.size() < 1)
      return refuse("changed", "this checkpoint is not as it was signed");
    return Checkpoint{covers,
                      whole_number(record["records"]),
                      std::max<std::int64_t>(whole_number(record["rewritten"]), 0),
                      record["digest"].text,
                      record["previous"].text,
                      support::sha256(message),
                      record["final"].boolean() == true};
  }

  const VerifyOptions& options_;
  std::vector<CheckpointKey> keys_;
  support::Hasher hasher_;
  std::size_t waiting_ = 0;
};

void write_remarks(const Remarks& remarks, json::Writer& out) {
  out.begin_array();
  for (const auto& [service, instance, flaw] : remarks.listed) {
    out.begin_object()
        .member("kind", flaw.kind)
        .member_or_null("service", service)
        .member_or_null("instance", instance);
    if (flaw.where.first > 0)
      out.key("first_seq").number(flaw.where.first).key("last_seq").number(flaw.where.last);
    out.member("detail", flaw.detail).end_object();
  }
  out.end_array();
}

void print_remarks(const Remarks& remarks, Tone tone) {
  constexpr std::size_t most_printed = 50;
  for (std::size_t i = 0; i < std::min(remarks.listed.size(), most_printed); ++i) {
    const auto& [service, instance, flaw] = remarks.listed[i];
    const auto [first, last] = flaw.where;
    std::string place =
        fmt::format("{} ({}), seq {}", service.empty() ? "a service" : service, instance, first);
    if (last > first) place += fmt::format(" to {}", last);
    terminal::print_line({{flaw.kind, tone}, ": ", first > 0 ? place + ": " : "", flaw.detail});
  }
  if (const std::int64_t more = remarks.count - std::int64_t{most_printed}; more > 0)
    terminal::print_line({fmt::format("and {} more", more)});
}

}  // namespace

int verify(const VerifyOptions& options) {
  Verifier verifier(options);
  for (const std::string& file : options.files) verifier.read(file);
  verifier.finish();
  std::int64_t proved = 0;
  for (const auto& [name, run] : verifier.runs) proved += run.proved();
  if (proved == 0 && verifier.problems.count == 0)
    verifier.problems.add(
        {{}, {}, {"unsigned", {0, 0}, "no checkpoint is here with all of its records"}});
  const bool is_whole = verifier.problems.count == 0;

  if (options.json) {
    json::Writer out;
    out.begin_object().key("ok").boolean(is_whole).key("verified_records").number(proved);
    out.key("runs")
        .number(std::ssize(verifier.runs))
        .key("skipped_lines")
        .number(verifier.skipped_lines);
    write_remarks(verifier.problems,
                  out.key("problem_count").number(verifier.problems.count).key("problems"));
    write_remarks(verifier.notes, out.key("notes"));
    terminal::print_json(out.end_object().view());
    return is_whole ? 0 : 1;
  }
  print_remarks(verifier.notes, Tone::warning);
  print_remarks(verifier.problems, Tone::bad);
  terminal::print_line(
      {is_whole ? terminal::Cell("ok", Tone::good)
                : terminal::Cell(text::counted(verifier.problems.count, "problem"), Tone::bad),
       fmt::format(": verified {} of {}.", text::counted(proved, "record"),
                   text::counted(std::ssize(verifier.runs), "run")),
       verifier.skipped_lines > 0 ? fmt::format(" Skipped {} that held no record.",
                                                text::counted(verifier.skipped_lines, "line"))
                                  : ""});
  return is_whole ? 0 : 1;
}

}  // namespace holdfast::report
