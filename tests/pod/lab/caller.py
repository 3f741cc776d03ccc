import socket

from support import keeping, wire

from .waiting import eventually


class Address:
    """Stands in for a proxy in the helpers of `support.keeping`."""

    def __init__(self, host, port):
        self.address = (host, port)

    def ask(self, *request):
        with wire.Connection(self.address) as connection:
            # A check may hold an execution for as long as a pod takes to start.
            connection.socket.settimeout(240)
            return connection.ask(*request)

    def answers(self):
        try:
            # It gives up soon, since a packet to a pod that has gone gets no answer.
            socket.create_connection(self.address, timeout=2).close()
            return self.ask("GET", "/healthz").status == 200
        except (OSError, EOFError):
            return False

    def await_state(self, request_id, state, **claims):
        def has_it():
            return keeping.look(self, request_id, **claims).json.get("state") == state

        eventually(has_it, f"the state {state}")
