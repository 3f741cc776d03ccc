#include "proxy/identity/lookup.hpp"

#include <fmt/core.h>

#include "proxy/support/digest.hpp"

namespace holdfast::identity {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_calls = 128;
constexpr std::size_t calls_for_anyone = 4;
/// Someone who has just signed in must not wait long for that to be seen.
constexpr Duration longest_unknown = 5s;
constexpr Duration longest_wait_for_turn = 1s;

const rules::Subject* subject_in(const Identified& who) {
  const auto* subject = std::get_if<SubjectPtr>(&who);
  return subject != nullptr ? subject->get() : nullptr;
}

}  // namespace

/// One call, and the requests that wait for it.
struct Lookup::Flight {
  std::optional<Identified> answer;
  std::vector<net::Waker> followers;
};

/// Settles a flight, even if its call throws.
class Lookup::Lead {
 public:
  Lead(Lookup& lookup, const std::string& digest)
      : who(lookup.unavailable("the call failed")), lookup_(lookup), digest_(digest) {}
  Lead(const Lead&) = delete;
  Lead& operator=(const Lead&) = delete;

  ~Lead() {
    const std::scoped_lock lock(lookup_.mutex_);
    remember();
    const std::shared_ptr<Flight> flight = lookup_.flights_.extract(digest_).mapped();
    flight->answer = std::move(who);
    for (const net::Waker& follower : flight->followers) follower.wake();
  }

  Identified who;

 private:
  void remember() {
    constexpr std::size_t usual_size = 400;
    const Duration max_age = lookup_.settings_.max_age;
    if (const rules::Subject* subject = subject_in(who)) {
      lookup_.known_.put(digest_, {who, asked_ + max_age}, usual_size + subject->claims.size());
    } else if (!std::holds_alternative<rules::CannotDetermine>(who)) {
      lookup_.known_.erase(digest_);
      lookup_.unknown_.put(digest_, {who, asked_ + std::min(max_age, longest_unknown)}, usual_size);
    }
  }

  Lookup& lookup_;
  const std::string& digest_;
  Instant asked_ = support::now();
};

Lookup::Lookup(LookupSettings settings, support::Reloader& reloader, formats::Problems& problems)
    : settings_(std::move(settings)),
      origin_(http::load_origin(settings_.endpoint, reloader, problems)),
      first_calls_(most_calls, calls_for_anyone),
      renewals_(most_calls, calls_for_anyone),
      known_(8 * mebibyte),
      unknown_(mebibyte) {}

rules::CannotDetermine Lookup::unavailable(std::string_view why) const {
  return {rules::cause::identity_unavailable, rules::Fault::not_the_pdps_health,
          fmt::format("the identity server at {}: {}", origin_.url.origin(), why)};
}

const Lookup::Answer* Lookup::last_answer(const std::string& digest) {
  const Answer* known = known_.find(digest);
  if (known == nullptr) return unknown_.find(digest);
  const std::optional<WallTime> expires = subject_in(known->who)->expires;
  return expires && support::wall_time() >= *expires ? nullptr : known;
}

net::Task<Identified> Lookup::identify(std::string_view credential, const Asker& asker) {
  const std::string digest = support::raw_sha256(credential);
  const Instant now = support::now();
  support::FairQuota::Share waiting({asker.memory.account().quota, unverified});
  support::FairQuota::Share slot({});
  std::shared_ptr<Flight> joined;
  std::optional<Instant> turn = now;
  bool is_renewal = false;
  {
    const std::scoped_lock lock(mutex_);
    const Answer* last = last_answer(digest);
    if (last != nullptr && now < last->fresh_until) co_return last->who;
    const rules::Subject* subject = last != nullptr ? subject_in(last->who) : nullptr;

    is_renewal = subject != nullptr;
    const std::uint64_t caller = is_renewal ? std::hash<std::string>()(subject->id) : asker.address;
    if (is_renewal) waiting = support::FairQuota::Share({asker.memory.account().quota, caller});
    if (!waiting.take(2 * asker.memory.size()))
      co_return unavailable("too many requests wait for it");
    if (const auto found = flights_.find(digest); found != flights_.end()) {
      joined = found->second;
      joined->followers.push_back(asker.waiter.waker());
    } else {
      slot = support::FairQuota::Share({is_renewal ? &renewals_ : &first_calls_, caller});
      if (!slot.take(1)) co_return unavailable("too many calls to it are in progress");
      if (!is_renewal) turn = budget_.spend(asker.address, now);
      if (!turn) co_return unavailable("too many unknown credentials have been put to it");
      flights_.emplace(digest, std::make_shared<Flight>());
    }
  }
  if (joined) co_return co_await await_answer(*joined, asker.waiter);

  Lead lead(*this, digest);
  lead.who = co_await call(credential, asker, *turn);
  if (!is_renewal && subject_in(lead.who) != nullptr) {
    const std::scoped_lock lock(mutex_);
    budget_.refund(asker.address);
  }
  co_return lead.who;
}

net::Task<Identified> Lookup::call(std::string_view credential, const Asker& asker,
                                   Instant turn) const {
  if (turn > support::now()) co_await asker.waiter.pause_until(turn);
  http::Call request{"GET", origin_.url.target};
  std::string body;
  prepare(credential, request, body);
  support::FairQuota::Share memory({asker.memory.account().quota, unverified});
  request.memory = &memory;
  const Instant deadline = support::now() + settings_.timeout;
  const http::Fetched fetched = co_await asker.client.fetch(request, asker.waiter, deadline);
  if (const auto* failure = std::get_if<http::Failure>(&fetched))
    co_return unavailable(failure->detail);
  co_return read(std::get<http::Reply>(fetched));
}

net::Task<Identified> Lookup::await_answer(Flight& flight, net::Waiter& waiter) {
  const Instant deadline = support::now() + settings_.timeout + longest_wait_for_turn;
  for (bool in_time = true; in_time;) {
    in_time = co_await waiter.until(deadline);
    const std::scoped_lock lock(mutex_);
    if (flight.answer) co_return *flight.answer;
  }
  co_return unavailable("no whole answer came in time");
}

}  // namespace holdfast::identity
