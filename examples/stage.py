"""Runs the example's programs on free loopback ports, in a folder of their own."""

import http.client
import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).resolve().parent
USUAL_PORTS = {"proxy": 8080, "upstream": 8081, "opa": 8181, "admin": 9090}


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)


def free_ports() -> dict[str, int]:
    with ExitStack() as held:
        ports = {
            name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for name in USUAL_PORTS
        }
    return ports


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.05)


class Stage:
    def __init__(self, holdfast: Path, folder: Path) -> None:
        self.holdfast = holdfast
        self.folder = folder
        self.ports = free_ports()
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        moved = {str(usual): str(self.ports[name]) for name, usual in USUAL_PORTS.items()}
        for file in EXAMPLES.glob("*.yaml"):
            text = re.sub(r"(?<=127\.0\.0\.1:)\d+", lambda port: moved[port[0]], file.read_text())
            (folder / file.name).write_text(text)

    def call(self, server: str, method: str, path: str, key: str = "") -> Answer:
        connection = http.client.HTTPConnection("127.0.0.1", self.ports[server], timeout=10)
        try:
            connection.request(method, path, headers={"X-API-Key": key} if key else {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def start(self, name: str, command: list[str], ready_path: str) -> None:
        log = self.folder / f"{name}.log"
        with log.open("ab") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output)
        self.running[name] = process

        def is_ready() -> bool:
            if process.poll() is not None:
                sys.exit(f"{command[0]} stopped:\n{log.read_text()}")
            try:
                return self.call(name, "GET", ready_path).status == 200
            except OSError:
                return False

        wait_for(name, is_ready)

    def start_opa(self) -> None:
        address = f"127.0.0.1:{self.ports['opa']}"
        command = ["opa", "run", "--server", "--skip-version-check", "--addr", address]
        self.start("opa", [*command, str(EXAMPLES / "policy.rego")], "/health")

    def start_all(self) -> None:
        self.start_opa()
        upstream = [sys.executable, str(EXAMPLES / "upstream.py"), str(self.ports["upstream"])]
        self.start("upstream", upstream, "/internal/calls")
        config = str(self.folder / "holdfast.yaml")
        self.start("admin", [str(self.holdfast), "run", "--config", config], "/readyz")

    def stop(self, name: str) -> None:
        process = self.running.pop(name)
        if process.poll() is None:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def stop_all(self) -> None:
        for name in reversed(list(self.running)):
            self.stop(name)
