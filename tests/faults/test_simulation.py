"""The real decision path and store, under seeded faults on a virtual clock."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from checker import check
from support.proxy import BINARY, SANITIZED

SIMULATION = Path(BINARY).with_name("tests") / "simulation"
SEEDS_AT_ONCE = 40 if SANITIZED else 250
FAULTS = {
    "crash",
    "pause",
    "stop",
    "clock step",
    "reload",
    "store down",
    "slow store",
    "wait for the connector",
    "failed commit",
    "lost acknowledgement",
    "sink stuck",
    "pdp down",
    "sabotage",
    "upstream down",
}
OUTCOMES = {
    "completed",
    "denied",
    "expired",
    "cancelled",
    "indeterminate",
    "not_delivered",
    "execution.interrupted",
    "reconciled",
    "pdp",
    "local",
    "escalation",
    "repeat",
    "snapshot.too-old",
}


def simulate(first, count, *options):
    command = [SIMULATION, str(first), str(count), *options]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.splitlines()


@pytest.mark.parametrize("first", range(0, 8 * SEEDS_AT_ONCE, SEEDS_AT_ONCE))
def test_no_seed_breaks_the_invariant(first):
    histories = list(map(json.loads, simulate(first, SEEDS_AT_ONCE)))
    assert len(histories) == SEEDS_AT_ONCE
    assert {h["name"]: found for h in histories if (found := check(h))} == {}

    # Seeds that met no trouble would prove nothing.
    assert any(history["pdp_was_well"] for history in histories)
    met = Counter()
    for history in histories:
        met.update(history["faults"])
        met.update(arrival["authority"] for arrival in history["upstream"])
        for field in ("state", "reason", "disposition", "failed_bound"):
            met.update(record.get(field) for record in history["evidence"])
    # The fewer seeds of a sanitized run can miss what only one seed in twelve meets.
    rare = {"not_delivered", "snapshot.too-old"} if SANITIZED else set()
    assert (FAULTS | OUTCOMES) - set(met) <= rare


def test_without_the_probe_one_caller_is_caught_making_an_outage():
    found = [v for line in simulate(0, 40, "no-probe") for v in check(json.loads(line))]
    assert {violation.kind for violation in found} == {"false-outage"}
    for sign in ('"authority": "local"', "pdp.circuit-open", "incident_opened"):
        assert any(sign in violation.detail for violation in found), sign


def test_a_seed_replays_exactly():
    assert simulate(0, 20)[17:] == simulate(17, 1) + simulate(18, 2)
