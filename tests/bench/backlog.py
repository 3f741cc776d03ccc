"""Measures durable 202s a second, and what a backlog costs, on both stores and all on loopback.

The PDP's port is closed, so every request is deferred and every re-evaluation backs off again.
"""

import argparse
import re
import socket
import statistics
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.proxy import Proxy, replace
from support.stores import PostgresServer, PostgresStore, SqliteStore
from support.waiting import wait_for

RULES = {
    "version": "bench/1",
    "operations": {
        "export": {
            "match": "/exports/{id}",
            "outage": {"treatment": "defer", "max_deferral": "4h", "require_prefer": False},
        }
    },
}

# Each request is new, has a 200-byte body, and comes from one of 1,000 subjects.
WRK_SCRIPT = """
local sent, body = 0, string.rep("x", 200)
function init(arguments) run = arguments[1] end
function request()
  sent = sent + 1
  return wrk.format("POST", "/exports/" .. run .. sent, {["X-User"] = "u" .. sent % 1000}, body)
end
"""


class Bench:
    def __init__(self, folder, store, closed_port):
        self.folder, self.store = folder, store
        replace(folder / "rules.yaml", RULES)
        replace(folder / "wrk.lua", WRK_SCRIPT)
        nowhere = f"http://127.0.0.1:{closed_port}"
        self.config = {
            "listen": "127.0.0.1:0",
            "admin": {"listen": "127.0.0.1:0"},
            "rules": "rules.yaml",
            "upstream": {"url": nowhere, "trusts_headers": True},
            "pdp": {"url": nowhere + "/decision"},
            "trusted_proxies": ["127.0.0.1"],
            "identity": {"trusted_header": {"subject": "X-User"}},
            "store": store.settings,
            "limits": {"kept": 10**7, "kept_per_subject": 10**7},
        }

    @contextmanager
    def proxy(self, **changes):
        replace(self.folder / "proxy.yaml", {**self.config, **changes})
        running = Proxy(self.folder, ["--config", self.folder / "proxy.yaml"])
        try:
            yield running
        finally:
            running.stop()
            running.evidence_file.unlink()

    def waiting(self):
        return self.store.run("SELECT count(*) FROM holdfast_requests")[0][0]

    def accept(self, callers, seconds):
        """Returns 202s a second and peak MiB."""
        with self.proxy() as proxy:
            before = self.waiting()
            command = ["wrk", "-t1", f"-c{callers}", f"-d{seconds}s", "-s", self.folder / "wrk.lua"]
            report = subprocess.check_output(
                [*command, proxy.url, "--", uuid.uuid4().hex], text=True
            )
            accepted = int(re.search(r"(\d+) requests in", report)[1])
            assert "Non-2xx" not in report and self.waiting() - before >= accepted, report
            return (
                float(re.search(r"Requests/sec:\s+(\S+)", report)[1]),
                proxy.peak_memory() / 2**20,
            )

    def pick(self, turns):
        """Returns the microseconds that a turn takes: pick, ask and back off."""
        taken = "SELECT sum(failures) FROM holdfast_requests"
        before = self.store.run(taken)[0][0]
        with self.proxy(recovery={"rate": 100_000}) as proxy:
            started = time.monotonic()
            wait_for(lambda: asked(proxy) >= turns or time.sleep(0.05), patience=120)
            elapsed, count = time.monotonic() - started, asked(proxy)
        assert self.store.run(taken)[0][0] - before >= turns * 0.9
        return elapsed / count * 1e6

    def set_backlog(self, size):
        """Fills it by real requests, and then takes away those beyond `size`."""
        while self.waiting() < size:
            self.accept(64, 2)
        surplus = f"SELECT id FROM holdfast_requests ORDER BY accepted_at DESC LIMIT {self.waiting() - size}"
        for table in ("contents", "requests"):
            self.store.run(f"DELETE FROM holdfast_{table} WHERE id IN ({surplus})")
        self.store.run("VACUUM")


def asked(proxy):
    return sum(
        count for series, count in proxy.metrics().items() if "cannot_determine_total" in series
    )


def measure(name, bench, rounds):
    median = statistics.median
    bench.accept(64, 1)
    one, many = map(
        median, zip(*[(bench.accept(1, 2)[0], bench.accept(64, 2)[0]) for _ in range(rounds)])
    )
    print(
        f"{name}: 202s a second: {one:.0f} from one caller, {many:.0f} from 64 ({many / one:.1f} times)"
    )
    costs = {}
    for size in (10_000, 100_000):
        samples = []
        for _ in range(rounds):
            bench.set_backlog(size)
            pick = bench.pick(2000)
            rate, memory = bench.accept(1, 1)
            samples.append((1e6 / rate, pick, memory))
        accept, pick, memory = costs[size] = list(map(median, zip(*samples)))
        print(
            f"{name}: {size:>7,} waiting: accept {accept:.0f} us, turn {pick:.0f} us, peak {memory:.1f} MiB"
        )
    accept, pick, _ = (large / small for small, large in zip(*costs.values()))
    print(
        f"{name}: ten times the backlog costs {accept:.2f} times to accept and {pick:.2f} to pick",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="holdfast-bench-")))
        closed = stack.enter_context(socket.socket())
        closed.bind(("127.0.0.1", 0))
        measure("SQLite", Bench(folder, SqliteStore(folder), closed.getsockname()[1]), rounds)
        server = PostgresServer()
        stack.callback(server.remove)
        measure(
            "PostgreSQL",
            Bench(folder, PostgresStore(folder, server), closed.getsockname()[1]),
            rounds,
        )


if __name__ == "__main__":
    main()
