"""The Compose example, as docker-compose reads it. Its commands run as plain processes."""

import json
import re
from contextlib import ExitStack
from pathlib import Path

from support import wire
from support.programs import attempt, free_ports, is_listening, run, serve_until_cleanup
from support.proxy import BINARY, ROOT
from support.waiting import wait_for

ADA = {"X-API-Key": "demo-analyst"}


class Example:
    def __init__(self, folder):
        self.folder = folder
        file = ROOT / "examples/compose/compose.yaml"
        read = run("docker-compose", "--file", file, "config", "--format", "json")
        self.services = json.loads(read)["services"]
        self.ports = dict(zip((8080, 9090, 8081, 8181), free_ports(4)))

    def translated(self, name, text):
        """Only a path under a mount is moved, so one that the container would lack is missing."""
        for host, port in (("0.0.0.0", 8080), ("127.0.0.1", 9090), ("127.0.0.1", 8081)):
            text = text.replace(f"{host}:{port}", f"127.0.0.1:{self.ports[port]}")
        for host in ("pdp", "0.0.0.0"):
            text = text.replace(f"{host}:8181", f"127.0.0.1:{self.ports[8181]}")
        service = self.services[name]
        mounts = [each["target"] for each in service["volumes"]] + service.get("tmpfs", [])
        text = re.sub(f"({'|'.join(mounts)})/", rf"{self.folder / name}\1/", text)
        # Its workers would outlive a kill.
        return text.replace("daemon off;", "daemon off; master_process off;")

    def start(self, name, port, cleanup):
        service = self.services[name]
        for target in service.get("tmpfs", []):
            Path(f"{self.folder / name}{target}").mkdir(parents=True)
        for volume in service["volumes"]:
            mount = Path(f"{self.folder / name}{volume['target']}")
            mount.mkdir(parents=True, exist_ok=True)
            for file in Path(volume["source"]).iterdir() if volume["type"] == "bind" else ():
                (mount / file.name).write_text(self.translated(name, file.read_text()))
        words = (service["entrypoint"] or [BINARY]) + (service["command"] or [])
        command = [self.translated(name, word) for word in words]
        log = self.folder / f"{name}.log"
        serve_until_cleanup(cleanup, log, command, lambda: is_listening(self.ports[port]))

    def health(self):
        kind, program, *arguments = self.services["holdfast"]["healthcheck"]["test"]
        assert (kind, program) == ("CMD", "holdfast")
        return attempt(BINARY, *(self.translated("holdfast", x) for x in arguments)).returncode

    def ask(self, *request):
        with wire.Connection(("127.0.0.1", self.ports[8080])) as connection:
            return connection.ask(*request)


def test_it_is_healthy_in_an_outage_and_a_202_outlives_the_container(folder, cleanup):
    example = Example(folder)
    assert [each["target"] for each in example.services["holdfast"]["ports"]] == [8080]
    assert example.health() == 1
    example.start("app", 8081, cleanup)
    with ExitStack() as first:
        example.start("holdfast", 8080, first)
        assert (example.health(), example.ask("GET", "/exports", ADA).status) == (0, 503)
        deferred = example.ask("POST", "/exports", {**ADA, "Prefer": "respond-async"}, "")
        assert deferred.status == 202
    example.start("pdp", 8181, cleanup)
    example.start("holdfast", 8080, cleanup)
    place = deferred["location"]
    wait_for(lambda: example.ask("GET", place, ADA).json["state"] == "completed", "the replay")
    assert example.ask("GET", place + "/response", ADA).body == b"POST /exports for ada\n"
