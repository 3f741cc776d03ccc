"""Many connections from one caller, and a cap on what they can make Holdfast hold."""

import re
import resource
import select
import socket
from contextlib import suppress
from pathlib import Path

from .proxy import SANITIZED

MIB = 2**20
STATED_BOUND = 256 * MIB


def cap_memory(proxy, headroom):
    """Allocation fails beyond the cap, which is on top of what the threads' stacks have reserved."""
    # Sanitizers map memory of their own, and hold on to what is freed.
    if not SANITIZED:
        status = Path(f"/proc/{proxy.process.pid}/status").read_text()
        cap = int(re.search(r"VmData:\s+(\d+) kB", status)[1]) * 1024 + headroom
        resource.prlimit(proxy.process.pid, resource.RLIMIT_DATA, (cap, cap))
    return proxy


def assert_within_bound(proxy):
    assert SANITIZED or proxy.peak_memory() < STATED_BOUND


def gather(cleanup, connect, size, data=b""):
    """Opens connections that have each sent `data`, or `data(number)`."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    callers = []
    for number in range(size):
        callers.append(cleanup.enter_context(connect()))
        # The refusal may come, and the connection close, before all is sent.
        with suppress(ConnectionError):
            callers[-1].send(data(number) if callable(data) else data)
    return callers


def has_answer(caller):
    poll = select.poll()
    poll.register(caller.socket, select.POLLIN)
    return bool(poll.poll(0))


class Deaf:
    """A connection that reads nothing, and leaves the kernel little room to take a response."""

    def __init__(self, address):
        self.socket = socket.socket()
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
        self.socket.connect(address)
        self.send = self.socket.sendall

    @property
    def status(self):
        return int(self.socket.recv(12, socket.MSG_PEEK)[9:])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()
