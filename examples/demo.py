"""Runs an outage of the policy service from start to end, on real OPA, and checks each outcome."""

import argparse
import shlex
import signal
import sys
import tempfile
from pathlib import Path

from narrator import OPERATOR, Narrator, expect, heading, say
from stage import POLICY_SERVICE, REVISION, Stage, wait_for

ANALYST, SUPPORT, OFFICER = "demo-analyst", "demo-support", "demo-officer"
HISTORY = "GET /tenants/retailer-eu/exports"
EXPORT = "POST /tenants/retailer-eu/segments/{}/exports"
SUBJECT_ACCESS = "POST /tenants/retailer-eu/subject-access/{}"
REGISTER = "POST /tenants/retailer-eu/destinations"


def before_the_outage(tell: Narrator) -> str:
    """Returns the id of the export that was cut off."""
    tell.scene(
        "An ordinary day",
        "Holdfast asks OPA about every request to an export service. An analyst may read their "
        "own tenant's export history. Another tenant's analyst may not.",
    )
    tell.ask(ANALYST, HISTORY, 200)
    tell.ask("demo-outsider", HISTORY, 403, reason="other-tenant")
    tell.service_received(f"{HISTORY} for analyst-7, authority pdp")

    tell.scene(
        "An export is cut off mid-delivery",
        "It was allowed and sent, but nobody knows whether the data left. So it is indeterminate, "
        "and the analyst's retry is not sent.",
    )
    export = EXPORT.format("big-spenders")
    tell.ask(ANALYST, export, 502, outcome="indeterminate")
    retry = tell.ask(ANALYST, export, 409, disposition="repeat", state="indeterminate")
    tell.service_received(f"{export} for analyst-7, authority pdp")
    return str(retry.json["id"])


def during_the_outage(tell: Narrator) -> str:
    """Returns the id of the export that was deferred."""
    tell.scene(
        "The policy service goes down, and a second export is deferred",
        "No answer is neither a yes nor a no. Each operation now follows the rule that the "
        "policy's owner wrote for it. An export is stored, to be asked about again.",
    )
    wait_for("a fresh snapshot", lambda: has_fresh_snapshot(tell))
    for name in POLICY_SERVICE:
        tell.stage.stop(name)
    export = EXPORT.format("lapsed-buyers")
    deferred = tell.ask(ANALYST, export, 202, disposition="deferred", cause="pdp.unreachable")
    tell.service_received()

    tell.scene(
        "The history page goes on working, for a while",
        f"A signed snapshot of the policy, revision {REVISION}, decides locally. It still says no "
        "to the outsider.",
    )
    tell.ask(ANALYST, HISTORY, 200)
    tell.ask("demo-outsider", HISTORY, 403, reason="other-tenant")
    tell.service_received(f"{HISTORY} for analyst-7, authority local")
    say("The rule trusts the snapshot for 15 seconds after its last sync. Waiting for that...")
    tell.await_operation("export-history.read", "rejecting")
    tell.ask(ANALYST, HISTORY, 503, result="cannot_determine")
    tell.service_received()

    tell.scene(
        "Registering a destination is rejected",
        "It is too risky to decide locally, and it can wait. Nothing is done and nothing is stored.",
    )
    tell.ask("demo-admin", REGISTER, 503, disposition="unavailable")
    tell.service_received()
    return str(deferred.json["id"])


def escalation(tell: Narrator) -> None:
    tell.scene(
        "A subject-access request is escalated",
        "It has a legal deadline, so it goes to a person. The on-call engineer sees it, with all "
        "else that the incident has left open.",
    )
    request = SUBJECT_ACCESS.format("customer-1042")
    request_id = tell.ask(SUPPORT, request, 202, disposition="escalated").json["id"]
    tell.await_steps("deferred", "indeterminate", "escalations", "reviews", "snapshot")
    tell.run("status")

    tell.scene(
        "The privacy officer approves it",
        "The engineer cannot. The officer attests each item of the checklist and gives a reason, "
        "and the request runs once, with the policy service still down.",
    )
    approve = ("requests", "approve", request_id, "--checklist", "identity,scope", "--reason")
    tell.run(*approve, "It is urgent", exit_status=1)
    tell.service_received()
    tell.run(*approve, "Passport checked", key=OFFICER)
    tell.await_request(SUPPORT, request_id, "completed")
    tell.service_received(f"{request} for support-3, authority escalation")


def recovery(tell: Narrator, cut_off: str, deferred: str) -> None:
    tell.scene(
        "Meanwhile, consent is withdrawn",
        "The people in the deferred export no longer agree to it. When it was accepted, the "
        "policy would have allowed it.",
    )
    segment = "/internal/segments/lapsed-buyers"
    before = tell.stage.call("upstream", "GET", segment).json
    after = tell.stage.call("upstream", "POST", f"{segment}/withdraw-consent").json
    print(f"    lapsed-buyers: consent was {before['consent']}, and is now {after['consent']}")
    expect("the consent, before and after", (before["consent"], after["consent"]), (True, False))

    tell.scene(
        "The policy service returns, and the deferred export is denied",
        "A kept request has no authority. It is asked about again, with the current facts.",
    )
    tell.stage.start_policy_service()
    tell.await_request(ANALYST, deferred, "denied", reason="no-consent")
    tell.service_received()

    tell.scene(
        "The first export is reconciled",
        "It alone keeps the incident open. Its destination's receipt now reaches the service, "
        "which Holdfast has been asking, less and less often. Waiting for the next time...",
    )
    tell.await_steps("indeterminate")
    expect("the incident's being open", tell.read("status")["incident"]["open"], True)
    tell.stage.call("upstream", "POST", "/internal/receipts")
    tell.await_request(ANALYST, cut_off, "completed", reason="reconciled")
    tell.service_received()


def afterwards(tell: Narrator) -> None:
    tell.scene("The incident closes", "All six steps are done, and the evidence tells the story.")
    evidence = tell.stage.folder / "evidence.jsonl"
    wait_for("the incident to close", lambda: '"incident_closed"' in evidence.read_text())
    tell.await_steps()
    tell.service_received()
    tell.run("report", evidence.name)
    (outage,) = tell.read("report", evidence.name)["outages"]
    expect("what is still open", (outage["open"], outage["still_open"]), (False, []))
    verdicts = [(one["verdict"], one["decided_by"]) for one in outage["escalations"]]
    expect("the escalations", verdicts, [("approved", "officer-2")])
    done = {
        name: {what: count for what, count in counts.items() if count}
        for name, counts in outage["operations"].items()
    }
    wanted = {
        "export-history.read": {"allowed_locally": 1, "denied_locally": 1, "rejected": 1},
        "customer-segment.export": {"deferred": 1},
        "export-destination.register": {"rejected": 1},
        "data-subject-access.export": {"escalated": 1},
    }
    expect("what the report says was done", done, wanted)


def has_fresh_snapshot(tell: Narrator) -> bool:
    age = (tell.read("status")["snapshot"] or {}).get("age_seconds")
    return age is not None and age < 2


def invite(tell: Narrator) -> None:
    stage = tell.stage
    tell.scene("Your turn", "A second outage begins, and this one is yours to run to its end.")
    tell.ask(ANALYST, EXPORT.format("big-spenders"), 502, '{"format": "csv"}')
    for name in POLICY_SERVICE:
        stage.running[name].send_signal(signal.SIGSTOP)
    tell.ask(ANALYST, HISTORY, 200)
    tell.ask(SUPPORT, SUBJECT_ACCESS.format("customer-2077"), 202, '{"ticket": "DSAR-311"}')
    for segment in ("newsletter", "archived"):
        tell.ask(ANALYST, EXPORT.format(segment), 202)

    tenant, admin = stage.url("proxy") + "/tenants/retailer-eu", stage.url("admin")
    holdfast = shlex.quote(str(stage.holdfast))
    pids = " ".join(str(stage.running[name].pid) for name in POLICY_SERVICE)
    heading(f"The console is at {admin}/")
    say(f"Sign in with {OFFICER} to approve or deny the subject-access request.")
    say(f"Sign in with {OPERATOR} to watch the incident and resolve the export that was cut off.")
    heading("Try these in another terminal. Ctrl-C here stops it all.")
    for line in (
        f"curl -i -H 'X-API-Key: {ANALYST}' {tenant}/exports",
        f"curl -i -H 'X-API-Key: {ANALYST}' -H 'Prefer: respond-async' -X POST "
        f"{tenant}/segments/opted-out/exports",
        f"echo {OPERATOR} | {holdfast} status --admin {admin} --token-file -",
        f"kill -CONT {pids}    # the policy service returns; one replay fails, which is a finding",
        f"kill -STOP {pids}    # and goes silent again",
        f"curl -s {admin}/metrics | grep ^holdfast_requests",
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
            tell = Narrator(stage)
            cut_off = before_the_outage(tell)
            deferred = during_the_outage(tell)
            escalation(tell)
            recovery(tell, cut_off, deferred)
            afterwards(tell)
            if options.keep:
                invite(tell)
        finally:
            stage.stop_all()


if __name__ == "__main__":
    main()
