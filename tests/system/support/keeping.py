"""What the tests of kept requests have in common."""

import base64

from . import credentials
from .waiting import wait_for

JSON = {"Content-Type": "application/json"}
ASYNC = {"Prefer": "respond-async"}
DEFER = {"treatment": "defer", "max_deferral": "4h"}


def rules(outage=None, **export):
    """`export` is deferred, `pay` executes once, and `plain` needs no store."""
    return {
        "operations": {
            "export": {"match": "/exports/{id}", "outage": {**DEFER, **(outage or {})}, **export},
            "pay": {"match": "/payments/{id}", "execution": {"once": True}},
            "plain": {"match": "/plain"},
        }
    }


def encryption_key(letter):
    return base64.b64encode(letter.encode() * 32).decode() + "\n"


def post(proxy, path="/exports/1", body="{}", key=None, headers=None, prefer=True, **claims):
    sent = {**credentials.bearer(**claims), **JSON, **(ASYNC if prefer else {})}
    sent |= {"Idempotency-Key": key} if key else {}
    return proxy.ask("POST", path, {**sent, **(headers or {})}, body)


def defer(proxy, *arguments, **options):
    """Returns the id of a request that must be deferred."""
    response = post(proxy, *arguments, **options)
    assert response.status == 202, response
    return response.json["id"]


def look(proxy, request_id, suffix="", method="GET", **claims):
    path = f"/.holdfast/requests/{request_id}{suffix}"
    return proxy.ask(method, path, credentials.bearer(**claims))


def await_state(proxy, request_id, state, **claims):
    def status():
        found = look(proxy, request_id, **claims).json
        return found.get("state") == state and found

    return wait_for(status, f"the state {state}")


def await_attempts(proxy, request_id, count=1):
    def enough():
        records = proxy.evidence(request_id=request_id, attempt="deferred")
        return len(records) >= count and records

    return wait_for(enough, "a re-evaluation")


def kept(proxy, state, operation="export"):
    return proxy.metric("holdfast_kept_requests", operation=operation, state=state)
