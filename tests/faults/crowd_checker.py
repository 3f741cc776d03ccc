#!/usr/bin/env python3
"""Checks how questions were rationed and failures judged, from what a crowd of callers saw.

Reads the lines of `simulation FIRST COUNT crowd`, prints each violation, and exits with 1 if there
is one, or if there was no history. The proxy has its default settings.
"""

import json
import sys
from bisect import bisect_left
from collections import Counter, namedtuple

# `outcome` is the authority that the upstream was given, or else the cause of a 503.
Request = namedtuple("Request", "caller operation hangs started ended status outcome")
Violation = namedtuple("Violation", "kind detail")

ATTEMPT_TIMEOUT, TOTAL_TIMEOUT, WINDOW, OPEN_FOR = 0.8, 2.0, 10.0, 5.0
# For the store and the snapshot.
SLACK = 0.1
# From a flood's first request until the others must be served again.
TIME_TO_CONTAIN = 3.0


def is_decided(request):
    return request.status == 403 or request.outcome == "pdp"


def is_culprits(request):
    return request.caller.startswith("culprit")


def needless_refusals(history, requests):
    """Rules 1 to 3: a question that the PDP had room to answer is answered."""
    if history["capacity"]:
        return
    shortages = history["shortages"]
    outage_at = history["outage_at"] or float("inf")
    # A circuit that a real shortage opened stays so until its trial.
    after = OPEN_FOR + 2 * TOTAL_TIMEOUT
    undecided = [r for r in requests if not is_decided(r) and r.ended < outage_at]
    # A balancer can deal a retry to the bad replica again.
    if history["has_bad_replica"] and len(undecided) <= 0.03 * len(requests):
        undecided = [r for r in undecided if r.status != 503]
    for request in (r for r in undecided if not r.hangs or r.outcome == "local"):
        latest = bisect_left(shortages, request.ended + SLACK) - 1
        if latest < 0 or shortages[latest] < request.started - after:
            yield request


def heavy_allows(history, requests):
    """Rule 4, for a caller who clearly holds most of the failing and waiting questions."""
    if not history["probe_passes"]:
        return
    failing = [r for r in requests if not is_decided(r) and r.outcome != "pdp.circuit-open"]
    weighed = {}
    for request in (r for r in requests if r.outcome == "local"):
        moment = round(request.ended, 1)
        if moment not in weighed:
            weighed[moment] = Counter(
                r.caller for r in failing if r.started < moment - SLACK < r.ended + WINDOW - 2
            )
        held = weighed[moment]
        if held[request.caller] >= max(4, 0.7 * sum(held.values())):
            yield request


def denied_allows(_, requests):
    """Rule 5."""
    was_denied = {}
    for request in requests:
        key = request.caller, request.operation
        if is_decided(request):
            was_denied[key] = request.status == 403
        elif request.outcome == "local" and was_denied.get(key):
            yield request


def late_outages(history, requests):
    """Rule 6."""
    if history["outage_at"] is not None:
        seen_by = history["outage_at"] + 3 * ATTEMPT_TIMEOUT + SLACK
        yield from (
            r for r in requests if r.ended > seen_by and r.status != 200 and not is_culprits(r)
        )


def long_waits(_, requests):
    longest = TOTAL_TIMEOUT + ATTEMPT_TIMEOUT + SLACK
    return (r for r in requests if r.status == 0 or r.ended - r.started > longest)


def under_overload(history, requests):
    """The PDP is kept busy, a flood is paid for by its sender, and it is no outage."""
    # A quota that is given out once a second gives no sign until it is all gone.
    least_use, least_share = (0.6, 0.9) if history["has_fixed_window"] else (0.7, 0.95)
    start = history["start"] + 2 + TIME_TO_CONTAIN
    settled = [r for r in requests if r.started >= start]
    end = max(r.started for r in requests)
    served = sum(start <= r.ended <= end and is_decided(r) for r in requests) / (end - start)
    if served < least_use * history["capacity"]:
        yield Violation("idle-pdp", f"{served:.0f} a second of {history['capacity']}")
    if local := [r for r in settled if r.outcome == "local"]:
        yield Violation("false-outage", f"{len(local)} times, first {local[0]}")
    if any(map(is_culprits, requests)):
        others = [r for r in settled if not is_culprits(r)]
        if (share := sum(map(is_decided, others)) / len(others)) < least_share:
            yield Violation("victims", f"only {share:.0%} of the others' requests were decided")


CHECKS = {
    "needless-refusal": needless_refusals,
    "heavy-allow": heavy_allows,
    "denied-allow": denied_allows,
    "late-outage": late_outages,
    "long-wait": long_waits,
}


def check(history):
    """The requests are in the order in which they ended."""
    requests = [Request(*fields) for fields in history["requests"]]
    violations = list(under_overload(history, requests)) if history["capacity"] else []
    for kind, find in CHECKS.items():
        if found := list(find(history, requests)):
            violations.append(Violation(kind, f"{len(found)} of {len(requests)}, first {found[0]}"))
    return violations


def main():
    results = [(history["name"], check(history)) for history in map(json.loads, sys.stdin)]
    for name, violations in results:
        for kind, detail in violations:
            print(f"{name}: {kind}: {detail}")
    return int(not results or any(violations for _, violations in results))


if __name__ == "__main__":
    sys.exit(main())
