"""Runs clang-tidy on each folder's sources as one unit, so that their headers are parsed once.

The files are joined rather than included, because the analyzer looks only at the main file.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Asio's own sources, which must not follow its headers.
NOT_OURS = {ROOT / "proxy/net/asio.cpp"}
# The analyzer does not construct a coroutine's promise, and so says this of every co_await.
FALSE_ALARM = re.compile(r"\S*/asio/impl/awaitable.hpp:\S* error: Called .* is uninitialized")


@dataclass
class Unit:
    sources: list[Path] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)

    def size(self) -> int:
        return sum(source.stat().st_size for source in self.sources)


def units_in(build: Path) -> dict[str, Unit]:
    """One for each CMake target."""
    units: dict[str, Unit] = defaultdict(Unit)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(build) or source in NOT_OURS:
            continue
        words = shlex.split(entry["command"])
        output = words.index("-o")
        target = next(part for part in Path(words[output + 1]).parts if part.endswith(".dir"))
        unit = units[target.removesuffix(".dir")]
        unit.sources.append(source)
        unit.flags = words[1:output]
    return units


def is_clean(joined: Path, unit: Unit) -> bool:
    lines = [
        (f"{source.relative_to(ROOT)}:{number}", text)
        for source in unit.sources
        for number, text in enumerate(source.read_text().splitlines(), 1)
    ]
    joined.write_text("".join(text + "\n" for _, text in lines))
    configs = (folder / ".clang-tidy" for folder in unit.sources[0].parents)
    command = ["clang-tidy-19", "--quiet", f"--config-file={next(filter(Path.exists, configs))}"]
    run = subprocess.run([*command, str(joined), "--", *unit.flags], capture_output=True, text=True)
    _, *findings = re.split(r"^(?=\S+: error: |error: )", run.stdout, flags=re.MULTILINE)
    faults = [finding for finding in findings if not FALSE_ALARM.match(finding)]
    if run.returncode not in (0, 1) or (run.returncode == 1 and not findings):
        faults.append(run.stdout + run.stderr)
    place = re.escape(str(joined)) + r":(\d+)"
    for fault in faults:
        print(re.sub(place, lambda found: lines[int(found[1]) - 1][0], fault), flush=True)
    return not faults


def main(build: Path, only: list[str]) -> int:
    units = units_in(build)
    names = sorted(only or units, key=lambda name: -units[name].size())
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda name: is_clean(build / f"{name}.cpp", units[name]), names))
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
