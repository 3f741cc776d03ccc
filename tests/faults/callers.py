"""A soak's load: callers who retry, cancel and look, officers who decide, and an operator."""

import functools
import heapq
import itertools
import json
import random
import threading
import time

from deployment import ALWAYS_REVOKED, ATTEMPT_TIMEOUT, RULES
from support import credentials, wire
from support.keeping import JSON

SUBJECTS = [f"user-{n}" for n in range(20)]
UNFINISHED = ("awaiting_authorization", "awaiting_authority", "executing", "indeterminate")
TOLD = ("disposition", "cause", "id", "state", "expires_at")
# Shorter than a pause, so that callers give up on a replica that may still act.
PATIENCE = 2


@functools.cache
def bearer(subject):
    # Requesters are officers too, so that only the rule against approving one's own stops them.
    groups = [] if subject in ("outsider", "operator") else ["officers"]
    return credentials.bearer(sub=subject, groups=groups, exp=4_000_000_000)


def ask(address, subject, method, target, headers=None, body=None):
    """Returns the status, which is 0 for no answer, the JSON if any, and the decision's id."""
    try:
        with wire.Connection(address) as connection:
            connection.socket.settimeout(PATIENCE)
            sent = {**bearer(subject), **(JSON if body else {}), **(headers or {})}
            response = connection.ask(method, target, sent, body and json.dumps(body))
    except (OSError, EOFError):
        return 0, {}, None
    is_json = "json" in (response["content-type"] or "")
    return response.status, response.json if is_json else {}, response["holdfast-decision-id"]


class Callers:
    def __init__(self, deployment, seed):
        self.deployment = deployment
        self.random = random.Random(seed)
        self.calls, self.promises = [], {}
        self.answered_in_time = set()
        self.numbers = itertools.count()
        self.agenda, self.lock = [], threading.Lock()

    def run(self, stopping):
        """One caller's loop: a follow-up if one is due, and otherwise something new."""
        while not stopping.wait(self.random.uniform(0.1, 0.3)):
            with self.lock:
                is_due = self.agenda and self.agenda[0][0] <= time.monotonic()
                task = heapq.heappop(self.agenda)[2] if is_due else self.begin
            task()

    def later(self, longest, *task):
        due = time.monotonic() + self.random.uniform(0, longest)
        with self.lock:
            heapq.heappush(self.agenda, (due, next(self.numbers), functools.partial(*task)))

    def chance(self, probability):
        return self.random.random() < probability

    def begin(self):
        service = self.random.choices(self.deployment.services, [2, 1])[0]
        subject = self.random.choice([*SUBJECTS, ALWAYS_REVOKED])
        size = self.random.randrange(100_000, 1_000_000) if self.chance(0.03) else 2000
        wish = service, subject, self.random.choice(list(RULES)), f"i{next(self.numbers)}", size
        if self.chance(0.1):
            self.later(0, self.send, *wish, 0)
        self.send(*wish, 3)

    def send(self, service, subject, operation, intent, size, retries):
        replica, started = self.random.choice(service), time.time()
        headers = {"Idempotency-Key": intent, "X-Replica": replica.name, "Prefer": "respond-async"}
        method, body = ("GET", None) if operation == "history" else ("POST", {"pad": "x" * size})
        path = f"/{operation}/{intent}"
        status, told, decision = ask(replica.address, subject, method, path, headers, body)
        if time.time() - started < ATTEMPT_TIMEOUT:
            self.answered_in_time.add(decision)
        call = {"intent": intent, "operation": operation, "status": status, "decision_id": decision}
        where = {"replica": replica.name, "started": started, "time": time.time()}
        self.calls.append({**call, **where, **{key: told.get(key) for key in TOLD}})
        if retries and self.chance(0.6 if status in (0, 409, 502, 503, 504) else 0.1):
            self.later(4, self.send, service, subject, operation, intent, size, retries - 1)
        if status == 202 and told["id"] not in self.promises:
            self.promises[told["id"]] = service, subject
            self.follow_up(told)

    def follow_up(self, promise):
        if self.chance(0.2):
            self.later(6, self.call, self.random.choice(["look", "cancel"]), promise["id"])
        if promise["state"] == "awaiting_authority":
            requester = self.promises[promise["id"]][1]
            for person in self.random.sample(["olga", "oscar", "outsider", requester], 2):
                action = "approve" if self.chance(0.8) else "deny"
                self.later(3, self.decide, action, promise["id"], person)

    def call(self, action, request, **more):
        service, subject = self.promises[request]
        method, path = "GET" if action == "look" else "DELETE", f"/.holdfast/requests/{request}"
        status, told, _ = ask(self.random.choice(service).address, subject, method, path)
        self.note(action, request, status, told, **more)
        return status

    def decide(self, action, request, person):
        address = self.random.choice(self.promises[request][0]).admin_address
        body = {"reason": "soak", **({"checklist": ["seen"]} if action == "approve" else {})}
        status, told, _ = ask(
            address, person, "POST", f"/v1/requests/{request}/{action}", None, body
        )
        self.note(action, request, status, told, entitled=person in ("olga", "oscar"))

    def note(self, action, request, status, told, **more):
        call = {"action": action, "id": request, "status": status, "state": told.get("state")}
        self.calls.append({**call, **more})

    def operate(self, states=("indeterminate",)):
        """Resolves what is indeterminate by asking the upstream. True if none is in `states`."""
        is_clear = True
        for service, state in itertools.product(self.deployment.services, states):
            as_operator = functools.partial(
                ask, self.random.choice(service).admin_address, "operator"
            )
            status, page, _ = as_operator("GET", f"/v1/requests?state={state}")
            is_clear &= status == 200 and not page["requests"] and not page["next"]
            for request in page.get("requests", []) if state == "indeterminate" else []:
                delivered = self.deployment.upstream.settle(request["execution_id"])
                verdict = {"delivered": delivered, "reason": "asked the upstream"}
                as_operator("POST", f"/v1/requests/{request['id']}/resolve", None, verdict)
        return is_clear
