"""Sends requests: one at a time, or through wrk."""

import json
import subprocess

from support import wire

# wrk's own report rounds its figures.
REPORT = """
function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '{"requests": %d, "seconds": %f, "bytes": %d, "refused": %d, "broken": %d, '
      .. '"p50_us": %d, "p99_us": %d}\\n',
    summary.requests, summary.duration / 1e6, summary.bytes, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout,
    latency:percentile(50), latency:percentile(99)))
end
"""

TOKENS_IN_TURN = """
local requests, sent = {}, 0
function init()
  for token in io.lines("tokens") do
    requests[#requests + 1] = wrk.format(nil, nil, {Authorization = "Bearer " .. token})
  end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
"""


QUESTION = """
wrk.method = "POST"
wrk.body = '{"input": {"request": {"method": "GET"}}}'
"""


def posting(size):
    return f'wrk.method = "POST"\nwrk.body = string.rep("x", {size})\n'


def wrk(folder, url, connections, seconds, script=""):
    (folder / "wrk.lua").write_text(script + REPORT)
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", "wrk.lua"]
    output = subprocess.check_output(["wrk", *options, url], cwd=folder, text=True)
    report = json.loads(output.splitlines()[-1])
    assert report["requests"] and not report["broken"], output
    return report


def get(port, target):
    with wire.Connection(("127.0.0.1", port)) as connection:
        return connection.ask("GET", target)


def status_of(port, target):
    """None while nothing listens."""
    try:
        return get(port, target).status
    except ConnectionError:
        return None
