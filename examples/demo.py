"""Shows an allow, a denial, an outage and the recovery, and checks each outcome."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from stage import Answer, Stage, wait_for

HISTORY = "/tenants/retailer-eu/exports"
EXPORT = "/tenants/retailer-eu/segments/{}/exports"


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}", flush=True)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"the demo failed: {what} was {found}, not {wanted}")


def show(stage: Stage, method: str, path: str, key: str, status: int) -> Answer:
    answer = stage.call("proxy", method, path, key)
    facts = [f"{name}={answer.json[name]}" for name in ("reason", "cause") if name in answer.json]
    if "Retry-After" in answer.headers:
        facts.append(f"Retry-After: {answer.headers['Retry-After']}")
    result = answer.json.get("result", "allowed")
    print(f"  {method} {path} -> {answer.status} {result}", *facts, sep="  ", flush=True)
    expect("the status", answer.status, status)
    return answer


def show_upstream_calls(stage: Stage, wanted: int) -> None:
    calls = stage.call("upstream", "GET", "/internal/calls").json["calls"]
    print(f"  Calls that reached the service so far: {calls}")
    expect("the service's count of calls", calls, wanted)


def show_circuit(stage: Stage, wanted: int) -> None:
    series = 'holdfast_circuit_state{operation="export-history.read"}'
    lines = stage.call("admin", "GET", "/metrics").text.splitlines()
    line = next(line for line in lines if line.startswith(series))
    print(f"  {line}")
    expect("the circuit's state", float(line.split()[1]), wanted)


def tell_story(stage: Stage) -> None:
    heading("1. OPA is up. An analyst reads their own tenant's exports, and starts one.")
    show(stage, "GET", HISTORY, "demo-analyst", 200)
    show(stage, "POST", EXPORT.format("lapsed-buyers"), "demo-analyst", 201)
    show_upstream_calls(stage, 2)

    heading("2. The policy says no to another tenant's analyst, and 'not yet' to a huge export.")
    show(stage, "GET", HISTORY, "demo-outsider", 403)
    show(stage, "POST", EXPORT.format("everyone"), "demo-analyst", 409)
    show_upstream_calls(stage, 2)

    heading("3. OPA stops. That is no denial and no allow, and soon the breaker opens.")
    stage.stop("opa")
    causes = [show(stage, "GET", HISTORY, "demo-analyst", 503).json["cause"] for _ in range(5)]
    expect("the first cause", causes[0], "pdp.unreachable")
    expect("the last cause", causes[-1], "pdp.circuit-open")
    show_circuit(stage, 1)
    show_upstream_calls(stage, 2)

    heading("4. OPA returns. The breaker tries one question, and closes.")
    stage.start_opa()
    wait_for("recovery", lambda: stage.call("proxy", "GET", HISTORY, "demo-outsider").status == 403)
    allowed = show(stage, "GET", HISTORY, "demo-analyst", 200)
    show_circuit(stage, 0)
    show_upstream_calls(stage, 3)

    heading("5. Every decision left a record. This is the outage's first.")
    evidence = stage.folder / "evidence.jsonl"
    wait_for("evidence", lambda: allowed.headers["Holdfast-Decision-Id"] in evidence.read_text())
    print(" ", next(line for line in evidence.read_text().splitlines() if "unreachable" in line))


def invite(stage: Stage) -> None:
    proxy = f"http://127.0.0.1:{stage.ports['proxy']}"
    opa = stage.running["opa"].pid
    heading("Everything is still up. Try these in another terminal; Ctrl-C here stops it all.")
    for line in (
        f"curl -i -H 'X-API-Key: demo-analyst' {proxy}{HISTORY}",
        f"curl -i -H 'X-API-Key: demo-outsider' {proxy}{HISTORY}",
        f"curl -i -H 'X-API-Key: demo-analyst' -X POST {proxy}{EXPORT.format('opted-out')}",
        f"kill -STOP {opa}    # OPA goes silent",
        f"kill -CONT {opa}    # and comes back",
        f"curl -s http://127.0.0.1:{stage.ports['admin']}/metrics | grep ^holdfast_requests",
        f"tail {stage.folder}/evidence.jsonl",
    ):
        print(f"  {line}", flush=True)
    signal.pause()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--holdfast", type=Path, required=True, help="the binary to run")
    parser.add_argument("--keep", action="store_true", help="stay up until Ctrl-C")
    options = parser.parse_args()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(0 if options.keep else 1))
    with tempfile.TemporaryDirectory(prefix="holdfast-demo-") as folder:
        stage = Stage(options.holdfast.resolve(), Path(folder))
        try:
            stage.start_all()
            tell_story(stage)
            if options.keep:
                invite(stage)
        finally:
            stage.stop_all()


if __name__ == "__main__":
    main()
