"""Ports on which nothing listens for now, and which no other test may be given meanwhile."""

import socket
from collections import deque

HELD = deque()
MOST_HELD = 64


def reserve(address=("127.0.0.1", 0), family=socket.AF_INET):
    """Returns the port. Connections are refused until a listener with SO_REUSEADDR takes it."""
    held = socket.socket(family)
    HELD.append(held)
    if len(HELD) > MOST_HELD:
        HELD.popleft().close()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(address)
    return held.getsockname()[1]
