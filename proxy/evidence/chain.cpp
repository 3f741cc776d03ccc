#include "proxy/evidence/chain.hpp"

#include <utility>

#include "formats/json_writer.hpp"
#include "formats/text.hpp"
#include "proxy/support/base64.hpp"

namespace holdfast::evidence {

// Each line is hashed alone, so that a verifier can take lines in any order and keep none of them.
void Chain::add(std::string_view lines) {
  for (; !lines.empty(); ++records_)
    digests_.add(line_.add(text::take_until(lines, '\n')).finish());
}

void Chain::note_rewritten(std::string_view lines) {
  rewritten_ += std::ranges::count(lines, '\n');
}

std::string Chain::checkpoint(std::string stamp, std::uint64_t seq, bool is_final,
                              const CheckpointKey& key) {
  const auto own = static_cast<std::int64_t>(seq);
  json::Writer out;
  out.begin_object().member("event", "checkpoint").key("first_seq").number(first_seq_);
  out.key("records").number(records_).key("lost").number(own - first_seq_ - records_);
  if (rewritten_ > 0) out.key("rewritten").number(rewritten_);
  out.member("digest", digests_.finish_in_hex()).member_or_null("previous", previous_);
  out.key("final").boolean(is_final).member("key_id", key.id());
  std::string line = std::move(stamp.append(out.view().substr(1)));
  // Not of the signature, since anyone can turn one ECDSA signature into another.
  previous_ = support::sha256(line);
  text::append(line, signature_member, support::to_base64(key.sign(line)), "\"}\n");
  first_seq_ = own + 1;
  records_ = rewritten_ = 0;
  return line;
}

}  // namespace holdfast::evidence
