"""What stands behind the proxy: a static nginx as upstream and PDP, and the real OPA."""

import re
import signal
from contextlib import contextmanager

from load import get, status_of
from processes import LOAD_CPU, free_port, running
from proxies import nginx_command
from support.programs import free_ports
from support.waiting import wait_for

LARGE_BODY = 2**20

# Its logs are tallies: one byte for each request.
STATIC = """
log_format tally "";
map $request_length $whole_body {{ "~^[0-9]{{7}}" 1; default 0; }}
access_log off;
server {{
  listen 127.0.0.1:{port} backlog=4096;
  location = /status {{ stub_status; }}
  location = /v1/data/bench/allow {{
    access_log asked tally buffer=64k;
    default_type application/json;
    return 200 '{{"result":true}}';
  }}
  location = /authorize {{ access_log asked tally buffer=64k; return 204; }}
  location / {{ access_log served tally buffer=64k; return 200 'ok'; }}

  # Mirroring makes nginx read the whole body before it answers, which `return` would not.
  client_max_body_size 2m;
  client_body_buffer_size 2m;
  location /bodies/ {{ mirror /nothing; try_files /large =404; error_page 405 =200 /large; }}
  location = /nothing {{ internal; return 204; }}
  location = /large {{ internal; access_log served tally buffer=64k if=$whole_body; }}
  root .;
  sendfile on;
}}
server {{
  listen 127.0.0.1:{grpc_port} http2;
  default_type application/grpc;
  location / {{ mirror /nothing; try_files /large =404; error_page 405 =200 @answer; }}
  location @answer {{
    access_log served tally buffer=64k;
    add_trailer grpc-status 0;
    return 200 'answer';
  }}
  location = /nothing {{ internal; return 204; }}
  root .;
}}
"""

POLICY = """package bench

allow if {
	input.request.method == "GET"
	startswith(input.request.path, "/tenants/retailer-eu/")
}
"""


# A few milliseconds for each decision.
COSTLY_POLICY = """package bench

allow if count([n | some n in numbers.range(1, 2000); n % 7 == count(input.request.method)]) > 0
"""


class StaticNginx:
    def __init__(self, program, folder, port, grpc_port):
        self.program, self.folder, self.port, self.grpc_port = program, folder, port, grpc_port

    def tally(self, name):
        # Reopening its logs flushes them, and a new file shows that it has.
        marker = self.folder / "reopened"
        marker.unlink()
        self.program.process.send_signal(signal.SIGUSR1)
        wait_for(lambda: status_of(self.port, "/status") and marker.exists(), "nginx's logs")
        get(self.port, "/status")
        return (self.folder / name).stat().st_size

    def asked(self):
        return self.tally("asked")

    def served(self):
        return self.tally("served")

    def connections_accepted(self):
        return int(get(self.port, "/status").body.splitlines()[2].split()[0])


@contextmanager
def static_nginx(folder):
    port, grpc_port = free_ports(2)
    (folder / "large").write_bytes(b"x" * LARGE_BODY)
    body = STATIC.format(port=port, grpc_port=grpc_port)
    command = nginx_command(folder, "static", body, 4096, "error_log reopened emerg;")
    with running(command, LOAD_CPU, folder) as program:
        program.await_ready(lambda: status_of(port, "/status") == 200)
        yield StaticNginx(program, folder, port, grpc_port)


class Opa:
    def __init__(self, program, port):
        self.program, self.port = program, port

    def asked(self):
        series = r'http_request_duration_seconds_count{code="200",handler="v[01]/data".*} (\S+)'
        return sum(map(float, re.findall(series, get(self.port, "/metrics").body.decode())))


@contextmanager
def real_opa(folder, policy=POLICY):
    port = free_port()
    (folder / "bench.rego").write_text(policy)
    options = ["--skip-version-check", "--log-level", "error", "--addr", f"127.0.0.1:{port}"]
    with running(["opa", "run", "--server", *options, "bench.rego"], LOAD_CPU, folder) as program:
        program.await_ready(lambda: status_of(port, "/health") == 200)
        yield Opa(program, port)
