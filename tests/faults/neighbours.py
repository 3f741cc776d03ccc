"""The PDP and the upstream of a soak. Each notes what it really did, for the checker."""

import random
import threading
import time
from collections import defaultdict, deque

from support import wire
from support.opa import Tap
from support.server import CLOSE, Server


def named_in(path):
    """Every path is /OPERATION/INTENT."""
    _, operation, intent = path.split("/")
    return {"operation": operation, "intent": intent}


class Pdp(Tap):
    def __init__(self, opa):
        super().__init__(opa)
        self.requests = deque(maxlen=0)
        self.probes = deque(maxlen=0)
        self.answers = []

    def relay(self, request):
        answer = self.opa.ask(request.method, request.target, None, request.body or None)
        if "result" in answer.json:
            question = request.json["input"]
            self.answers.append(
                {
                    "intent": named_in(question["request"]["path"])["intent"],
                    "decision_id": question["context"]["decision_id"],
                    "answer": "allowed" if answer.json["result"]["allow"] else "denied",
                }
            )
        return wire.json_response(answer.body, answer.status)


class Upstream(Server):
    """Is often slow, so that faults meet executions in flight, and sometimes gives no answer."""

    def __init__(self, seed, address):
        super().__init__(self.perform, address)
        self.requests = deque(maxlen=0)
        self.random = random.Random(seed)
        self.arrivals = []
        self.lock = threading.Lock()
        self.performed = {}
        self.executing = defaultdict(threading.Event)

    def perform(self, request):
        execution = request["holdfast-execution-id"]
        self.arrivals.append(
            {
                **named_in(request.target),
                "method": request.method,
                "subject": request["holdfast-subject"],
                "decision_id": request["holdfast-decision-id"],
                "authority": request["holdfast-authority"],
                "execution_id": execution,
                "replica": request["x-replica"],
                "time": time.time(),
            }
        )
        luck = self.random.random()
        if luck < 0.02:
            return CLOSE
        if execution and not self.settle(execution, True):
            return wire.response(410)
        if luck < 0.04:
            return CLOSE
        if luck < 0.3:
            if execution:
                self.executing[request["x-replica"]].set()
            time.sleep(0.2)
        return wire.response(502 if luck < 0.05 else 500 if luck < 0.06 else 200, b"done")

    def await_execution(self, replica):
        """Returns as a slow one begins that came in by that replica, or after three seconds."""
        self.executing[replica].clear()
        self.executing[replica].wait(3)

    def settle(self, execution, performed=False):
        """Whether it was performed. The first word stands, so "no" is a promise."""
        with self.lock:
            return self.performed.setdefault(execution, performed)

    def reconcile(self, request):
        return wire.json_response({"delivered": self.settle(request.target.rpartition("/")[2])})
