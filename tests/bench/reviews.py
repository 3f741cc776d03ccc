"""Measures how long local evaluation lasts with default limits, and how long its reviews take.

Real OPA is stopped while 1,000 subjects make distinct reads, and is then started again.
"""

import argparse
import subprocess
import tempfile
import time
import uuid
from collections import deque
from contextlib import ExitStack
from pathlib import Path

from support import bundles, credentials, local
from support.opa import Opa
from support.proxy import Proxy, replace
from support.server import Server
from support.stores import PostgresServer, PostgresStore, SqliteStore
from support.waiting import wait_for

WRK_SCRIPT = """
local sent = 0
function init(arguments) run = arguments[1] end
function request()
  sent = sent + 1
  return wrk.format("GET", "/history/" .. run .. sent, {["X-User"] = "u" .. sent % 1000})
end
"""


def measure(name, folder, store, count):
    with ExitStack() as cleanup:

        def started(thing):
            cleanup.callback(thing.stop)
            return thing

        opa, upstream, publisher = map(started, (Opa(folder), Server(), local.Publisher()))
        upstream.requests = deque(maxlen=0)
        publisher.publish(bundles.build(41, {}))
        replace(folder / "bundle.pub", credentials.public_pem(credentials.private_key()))
        replace(folder / "rules.yaml", {"version": "bench/1", **local.rules()})
        replace(folder / "wrk.lua", WRK_SCRIPT)
        config = {
            "listen": "127.0.0.1:0",
            "admin": {"listen": "127.0.0.1:0"},
            "rules": "rules.yaml",
            "upstream": {"url": upstream.url},
            "pdp": {"url": opa.url},
            "trusted_proxies": ["127.0.0.1"],
            "identity": {"trusted_header": {"subject": "X-User"}},
            "store": store.settings,
            "snapshot": {"url": publisher.url + "/bundle", "public_key_file": "bundle.pub"},
        }
        replace(folder / "proxy.yaml", config)
        proxy = started(Proxy(folder, ["--config", folder / "proxy.yaml"]))
        local.await_snapshot(proxy, 41)

        def waiting():
            return proxy.metric("holdfast_reviews_pending")

        opa.stop()
        began = time.monotonic()
        while waiting() < count:
            command = ["wrk", "-t1", "-c32", "-d5s", "-s", folder / "wrk.lua", proxy.url]
            report = subprocess.check_output([*command, "--", uuid.uuid4().hex], text=True)
            assert "Non-2xx" not in report, report
        kept, filling = waiting(), time.monotonic() - began
        opa.start()
        began = time.monotonic()
        wait_for(lambda: waiting() == 0 or time.sleep(0.5), "the reviews", patience=1800)
        reviewing = time.monotonic() - began
        assert proxy.metric("holdfast_findings_open") == 0
        print(
            f"{name}: {kept:,.0f} local allows at {kept / filling:.0f} a second, reviewed in "
            f"{reviewing:.0f} s, peak {proxy.peak_memory() / 2**20:.1f} MiB",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200 * 30 * 60)
    count = parser.parse_args().count
    with ExitStack() as stack:
        server = PostgresServer()
        stack.callback(server.remove)
        stores = {"SQLite": SqliteStore, "PostgreSQL": lambda folder: PostgresStore(folder, server)}
        for name, store_in in stores.items():
            with tempfile.TemporaryDirectory(prefix="holdfast-bench-") as folder:
                measure(name, Path(folder), store_in(Path(folder)), count)


if __name__ == "__main__":
    main()
