"""Shows each step of the demo, and stops it if an outcome is not the one announced."""

import json
import os
import shlex
import sys
import textwrap
import time
from typing import Any

from stage import Answer, Stage, wait_for

READING_SECONDS = 5
OPERATOR = "demo-operator"


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"the demo failed: {what} was {found!r}, not {wanted!r}")


def styled(text: str, style: int) -> str:
    return f"\033[{style}m{text}\033[0m" if is_coloured() else text


def is_coloured() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def say(text: str) -> None:
    print(textwrap.fill(text, 100, initial_indent="  ", subsequent_indent="  "), flush=True)


def heading(text: str) -> None:
    print(f"\n{styled(text, 1)}", flush=True)


class Narrator:
    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self.scenes = 0
        self.calls_shown = 0

    def scene(self, title: str, story: str) -> None:
        if self.scenes and sys.stdout.isatty():
            time.sleep(READING_SECONDS)
        self.scenes += 1
        heading(f"{self.scenes}. {title}")
        say(story)

    def ask(self, key: str, request: str, status: int, body: str = "", /, **wanted: str) -> Answer:
        """Sends a request through Holdfast. `wanted` are members of its answer."""
        method, path = request.split()
        answer = self.stage.call("proxy", method, path, key, body)
        names = ("disposition", "state", "outcome", "reason", "cause")
        facts = [f"{name}={answer.json[name]}" for name in names if answer.json.get(name)]
        shown = styled(str(answer.status), 32 if status < 202 else 33 if status == 202 else 31)
        print(f"    {key.removeprefix('demo-')}: {request}\n      -> {shown}", *facts, flush=True)
        expect("the status", answer.status, status)
        expect("the answer", {name: answer.json.get(name) for name in wanted}, wanted)
        return answer

    def await_request(self, key: str, request_id: str, state: str, **wanted: str) -> None:
        path = f"/.holdfast/requests/{request_id}"
        wait_for(state, lambda: self.stage.call("proxy", "GET", path, key).json["state"] == state)
        self.ask(key, f"GET {path}", 200, state=state, **wanted)

    def service_received(self, *wanted: str) -> None:
        """All that reached the service since this was last asked."""
        calls = self.stage.call("upstream", "GET", "/internal/calls").json[self.calls_shown :]
        self.calls_shown += len(calls)
        for call in calls or ["nothing"]:
            print(styled(f"    Service got {call}", 36), flush=True)
        expect("what the service got", calls, list(wanted))

    def run(self, *arguments: str, key: str = OPERATOR, exit_status: int = 0) -> None:
        prompt = f"{key.removeprefix('demo-')}$ holdfast {shlex.join(arguments)}"
        print(f"\n{styled(prompt, 2)}", flush=True)
        result = self.stage.cli(*arguments, key=key, quiet=False)
        expect("the exit status", result.returncode, exit_status)

    def read(self, *arguments: str) -> Any:
        """What a command says with --json."""
        result = self.stage.cli(*arguments, "--json", key=OPERATOR, quiet=True)
        expect(f"the exit status of holdfast {arguments[0]}", result.returncode, 0)
        return json.loads(result.stdout)

    def await_operation(self, name: str, state: str) -> None:
        def states() -> dict[str, str]:
            return {one["name"]: one["state"] for one in self.read("status")["operations"]}

        wait_for(f"{name} to be {state}", lambda: states()[name] == state)

    def await_steps(self, *unfinished: str) -> None:
        def left() -> tuple[str, ...]:
            return tuple(step["id"] for step in self.read("status")["steps"] if not step["done"])

        wait_for(f"the steps left to be {unfinished}", lambda: left() == unfinished)
