import json
import subprocess
from pathlib import Path

from . import wire
from .server import Server
from .waiting import wait_for

POLICY = Path(__file__).parent / "policy.rego"
DECISION = "/v1/data/test/decision"


class Opa:
    """The real OPA, on a unix socket."""

    def __init__(self, folder, *arguments):
        self.address = str(folder / "opa.sock")
        self.url = f"unix:{self.address}:{DECISION}"
        self.arguments = [str(argument) for argument in arguments or [POLICY]]
        self.start()

    def start(self):
        command = ["opa", "run", "--server", "--skip-version-check", "--log-level", "error"]
        self.process = subprocess.Popen(
            [*command, "--addr", f"unix://{self.address}", *self.arguments]
        )
        wait_for(self.is_healthy, "OPA")

    def is_healthy(self):
        try:
            return self.ask("GET", "/health").status == 200
        except OSError:
            return False

    def ask(self, *request):
        with wire.Connection(self.address) as connection:
            return connection.ask(*request)

    def set_facts(self, **facts):
        assert self.ask("PUT", "/v1/data/facts", None, json.dumps(facts)).status == 204

    def stop(self):
        self.process.kill()
        self.process.wait()


class Tap(Server):
    """Passes questions to the real OPA and keeps them, until a test makes it misbehave.

    Probes are kept apart. They meet the same faults as questions, unless `health` is set.
    """

    def __init__(self, opa, **options):
        self.opa = opa
        self.probes = []
        self.health = None
        super().__init__(self.relay, **options)

    def receive(self, request):
        if request.method != "GET":
            return super().receive(request)
        self.probes.append(request)
        return self.health or self.behave

    def relay(self, request):
        answer = self.opa.ask(request.method, request.target, None, request.body or None)
        return wire.json_response(answer.body, answer.status, answer["content-type"])

    def fail(self):
        self.behave = wire.response(503)

    def recover(self):
        self.behave = self.relay

    @property
    def questions(self):
        return [request.json["input"] for request in self.requests]
