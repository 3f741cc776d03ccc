import socket
import subprocess

from .ports import reserve
from .waiting import wait_for

PATIENCE = 120


def attempt(*command, **options):
    command = [str(part) for part in command]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def output(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run(*command, **options):
    return output(attempt(*command, **options))


def serve_until_cleanup(cleanup, log, command, is_ready, **options):
    with log.open("ab") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, **options)
    cleanup.callback(process.wait)
    cleanup.callback(process.kill)

    def has_started():
        assert process.poll() is None, log.read_text()
        return is_ready()

    wait_for(has_started, command[0], PATIENCE)
    return process


def free_ports(count):
    """For programs that cannot be given port 0."""
    return [reserve() for _ in range(count)]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
