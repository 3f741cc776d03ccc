"""What the tests of local evaluation have in common."""

import os
from pathlib import Path

from . import credentials, wire
from .server import Server
from .waiting import wait_for

LOCAL = {"treatment": "evaluate_locally", "max_policy_age": "1h", "minimum_policy_revision": 41}


def rules(outage=None, **history):
    """`history` may be evaluated locally, and `plain` may not."""
    listed = {"match": "/history/{id}", "outage": {**LOCAL, **(outage or {})}, **history}
    return {"operations": {"history": listed, "plain": {"match": "/plain"}}}


class Publisher(Server):
    def publish(self, bundle):
        self.behave = wire.response(200, bundle, {"Content-Type": "application/gzip"})


def read(proxy, path="/history/1", **claims):
    # A fixed expiry, so that the same subject always makes the same question.
    return proxy.get(path, credentials.bearer(exp=4_000_000_000, **claims))


def await_snapshot(proxy, revision):
    def is_active():
        now = proxy.metrics()
        confirmed = now["holdfast_snapshot_confirmed_timestamp_seconds"]
        return now["holdfast_snapshot_revision"] == revision and confirmed

    return wait_for(is_active, f"snapshot {revision}")


def assert_bound_failed(proxy, response, bound):
    record = proxy.record(response)
    assert (response.status, record["failed_bound"], record["degraded"]) == (503, bound, False)
    wait_for(lambda: f"is not evaluated locally: {bound}" in proxy.log)


def evaluators(proxy):
    """The process ids of its children."""
    pid = proxy.process.pid
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def is_running(pid):
    try:
        return bool(os.readlink(f"/proc/{pid}/exe"))
    except OSError:
        return False
