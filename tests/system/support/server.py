"""A loopback server that keeps what it receives and does as a test says."""

import socket
import struct
import threading
from contextlib import suppress

from . import wire
from .ports import reserve
from .waiting import PATIENCE

CLOSE = object()


def answer_ok(request):
    return wire.response(200, b"ok")


def stay_silent(request):
    request.stream.read()
    return CLOSE


def hang_up(request):
    return CLOSE


def reset(request):
    request.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return CLOSE


def send_and_close(data):
    def behave(request):
        request.socket.sendall(data)
        return CLOSE

    return behave


class Gate:
    """Holds each request until it is opened, and then lets `behave` answer."""

    def __init__(self, behave=answer_ok):
        self.behave = behave
        self.opened = threading.Event()

    def __call__(self, request):
        self.opened.wait(PATIENCE)
        return self.behave(request)

    def open(self):
        self.opened.set()


class Server:
    """`behave` is a response's bytes, or takes a request and returns them, or CLOSE."""

    def __init__(self, behave=answer_ok, address=("127.0.0.1", 0), tls=None):
        self.behave = behave
        self.tls = tls
        self.reads_bodies = True
        self.requests = []
        self.accepted = 0
        self.open_sockets = set()
        self.address = address
        self.start()

    def start(self):
        family = socket.AF_UNIX
        if not isinstance(self.address, str):
            family = socket.AF_INET6 if ":" in self.address[0] else socket.AF_INET
        self.listener = socket.create_server(self.address, family=family, backlog=1024)
        if family != socket.AF_UNIX:
            self.address = self.listener.getsockname()[:2]
        self.acceptor = threading.Thread(target=self.accept, daemon=True)
        self.acceptor.start()

    @property
    def port(self):
        return self.address[1]

    @property
    def url(self):
        if isinstance(self.address, str):
            return f"unix:{self.address}"
        host = f"[{self.address[0]}]" if ":" in self.address[0] else self.address[0]
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"

    @property
    def seen(self):
        return [f"{request.method} {request.target}" for request in self.requests]

    def accept(self):
        with suppress(OSError):
            while True:
                peer, _ = self.listener.accept()
                self.accepted += 1
                threading.Thread(target=self.serve, args=(peer,), daemon=True).start()

    def serve(self, peer):
        with suppress(OSError, EOFError):
            if self.tls:
                peer = self.tls.wrap_socket(peer, server_side=True)
            self.open_sockets.add(peer)
            with peer, peer.makefile("rb") as stream:
                self.answer_requests(peer, stream)
        self.open_sockets.discard(peer)

    def answer_requests(self, peer, stream):
        earlier = 0
        while True:
            request = wire.Message(stream)
            request.socket, request.reused = peer, earlier > 0
            try:
                if self.reads_bodies:
                    request.read_body()
            finally:
                behave = self.receive(request)
            answer = behave(request) if callable(behave) else behave
            if answer is CLOSE:
                return
            peer.sendall(answer)
            earlier += 1

    def receive(self, request):
        """Keeps a request, and says how to answer it."""
        self.requests.append(request)
        return self.behave

    def close_connections(self):
        for peer in list(self.open_sockets):
            with suppress(OSError):
                socket.socket.shutdown(peer, socket.SHUT_RDWR)

    def stop(self):
        with suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.acceptor.join()
        self.listener.close()
        if self.listener.family != socket.AF_UNIX:
            # It fails if the test has given the port to another server.
            with suppress(OSError):
                reserve(self.address, self.listener.family)
        self.close_connections()
