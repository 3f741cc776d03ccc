"""Compares CPU time per allowed request with nginx's auth_request, all on loopback.

The proxy under test has one core. wrk, and a static nginx as PDP and upstream, share another.
"""

import argparse
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROUTES = 200
TARGET = "/tenants/retailer-eu/area-150/exports"
PROXY_CPU, LOAD_CPU = sorted(os.sched_getaffinity(0))[:2]

NGINX = """
daemon off; master_process off; pid {name}.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
  uwsgi_temp_path tmp; scgi_temp_path tmp;
  keepalive_requests 100000000;
  {body}
}}
"""

BACKEND = """
access_log off;
server {{
  listen 127.0.0.1:{backend};
  location = /v1/data/bench/allow {{ default_type application/json; return 200 '{{"result":true}}'; }}
  location = /authorize {{ return 204; }}
  location / {{ return 200 'ok'; }}
}}
"""

AUTH_REQUEST = """
access_log nginx.log combined buffer=64k flush=100ms;
upstream service {{ server 127.0.0.1:{backend}; keepalive 128; keepalive_requests 100000000; }}
upstream pdp {{ server 127.0.0.1:{backend}; keepalive 128; keepalive_requests 100000000; }}
server {{
  listen 127.0.0.1:{proxy};
  proxy_http_version 1.1;
  proxy_set_header Connection "";
  location / {{ auth_request /authorize; proxy_pass http://service; }}
  location = /authorize {{
    internal;
    proxy_pass http://pdp;
    proxy_pass_request_body off;
    proxy_set_header Connection "";
    proxy_set_header Content-Length "";
    proxy_set_header X-Original-URI $request_uri;
  }}
}}
"""

HOLDFAST = """
listen: 127.0.0.1:{proxy}
rules: rules.yaml
upstream: {{url: "http://127.0.0.1:{backend}"}}
pdp: {{url: "http://127.0.0.1:{backend}/v1/data/bench/allow"}}
evidence: {{file: holdfast.log}}
admin: {{listen: "127.0.0.1:0"}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


@contextmanager
def running(command, cpu, port):
    process = subprocess.Popen(["taskset", "-c", str(cpu), *command], stderr=subprocess.DEVNULL)
    try:
        while True:
            assert process.poll() is None, f"{command} did not start"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.01)
        yield process
    finally:
        process.terminate()
        process.wait()


def nginx_command(folder, name, body):
    (folder / f"{name}.conf").write_text(NGINX.format(name=name, body=body))
    return ["nginx", "-e", "stderr", "-p", str(folder), "-c", f"{name}.conf"]


def holdfast_command(folder, binary, ports):
    routes = "".join(
        f"  area-{n}.read:\n    match: GET /tenants/{{tenant}}/area-{n}/exports\n"
        for n in range(ROUTES)
    )
    (folder / "rules.yaml").write_text(f"version: bench/1\noperations:\n{routes}")
    (folder / "holdfast.yaml").write_text(HOLDFAST.format(**ports))
    return [binary, "run", "--config", str(folder / "holdfast.yaml")]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(command, port, log, seconds):
    """Returns microseconds of CPU per request, requests a second and peak MiB."""
    wrk = ["taskset", "-c", str(LOAD_CPU), "wrk", "-t1", "-c64", f"-d{seconds}s"]
    with running(command, PROXY_CPU, port) as proxy:
        before = cpu_seconds(proxy.pid)
        report = subprocess.check_output([*wrk, f"http://127.0.0.1:{port}{TARGET}"], text=True)
        used = cpu_seconds(proxy.pid) - before
        peak = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{proxy.pid}/status").read_text())[1]
    requests = int(re.search(r"(\d+) requests in", report)[1])
    with log.open("rb") as lines:
        recorded = sum(1 for _ in lines)
    log.unlink()
    if "Non-2xx" in report or "Socket errors" in report or recorded < requests:
        sys.exit(f"{command[0]} failed or did not record some requests:\n{report}")
    return used / requests * 1e6, requests / seconds, int(peak) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("holdfast")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=5)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="holdfast-bench-")))
        ports = {"backend": free_port()}
        backend = nginx_command(folder, "backend", BACKEND.format(**ports))
        stack.enter_context(running(backend, LOAD_CPU, ports["backend"]))
        ports["proxy"] = free_port()
        commands = {
            "nginx": nginx_command(folder, "nginx", AUTH_REQUEST.format(**ports)),
            "holdfast": holdfast_command(folder, options.holdfast, ports),
        }
        rounds = {name: [] for name in commands}
        for _ in range(options.rounds):
            for name, command in commands.items():
                log = folder / f"{name}.log"
                rounds[name].append(measure(command, ports["proxy"], log, options.seconds))

    print(f"{'':10}{'CPU us/request':>16}{'(least, most)':>16}{'requests/s':>12}{'peak MiB':>10}")
    cpu = {}
    for name, results in rounds.items():
        cpu[name], rate, peak = map(statistics.median, zip(*results))
        spread = f"({min(results)[0]:.1f}, {max(results)[0]:.1f})"
        print(f"{name:10}{cpu[name]:16.1f}{spread:>16}{rate:12.0f}{peak:10.1f}")
    print(f"Holdfast uses {cpu['holdfast'] / cpu['nginx']:.2f} of nginx's CPU time per request.")


if __name__ == "__main__":
    main()
