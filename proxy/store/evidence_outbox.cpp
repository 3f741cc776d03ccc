#include "proxy/store/evidence_outbox.hpp"

#include "formats/text.hpp"

namespace holdfast::store {

bool EvidenceOutbox::adopt_strays(Transaction& transaction) {
  constexpr std::int64_t most_at_once = 64;
  if (!sink_.has_room_for_stored()) return false;
  std::vector<outbox::Message> strays =
      outbox::take(transaction, outbox::evidence, most_at_once, transaction.settings.lease);
  for (outbox::Message& stray : strays) {
    if (std::ranges::count(handed_, stray.id, &Handed::id) == 0)
      outgoing_.push_back(std::move(stray));
  }
  return strays.size() == most_at_once;
}

void EvidenceOutbox::before_commit(Transaction& transaction) {
  const std::uint64_t written = sink_.last_written();
  for (removing_ = 0; removing_ < handed_.size() && handed_[removing_].sequence <= written;
       ++removing_) {
    outbox::remove(transaction, handed_[removing_].id);
  }
  if (transaction.records().empty()) return;
  outbox::Message& message = outgoing_.emplace_back();
  message.id =
      outbox::add(transaction, outbox::evidence, transaction.records(), transaction.settings.lease);
  message.created = transaction.wall_time(transaction.now);
  message.payload = transaction.records();
}

void EvidenceOutbox::after_commit() {
  handed_.erase(handed_.begin(), handed_.begin() + static_cast<std::ptrdiff_t>(removing_));
  for (const outbox::Message& message : outgoing_) {
    if (!message.payload || !sink_.has_room_for_stored()) continue;
    std::uint64_t sequence = 0;
    for (std::string_view lines = *message.payload; !lines.empty();) {
      sequence = sink_.write_durably(text::take_until(lines, '\n'), message.created);
    }
    handed_.push_back({message.id, sequence});
  }
  pending_receipts_ = !handed_.empty();
}

void EvidenceOutbox::await_receipts() const {
  sink_.await_written(std::chrono::milliseconds(500));
}

}  // namespace holdfast::store
