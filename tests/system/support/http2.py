"""Both ends of HTTP/2, on a library that Holdfast does not use, with its checks turned off."""

from collections import defaultdict
from contextlib import suppress

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from . import wire
from .server import Server

PROTOCOL_ERROR, INTERNAL_ERROR, REFUSED_STREAM, CANCEL, ENHANCE_YOUR_CALM = 1, 2, 7, 8, 11


def decoded(fields):
    return [
        tuple(bytes(part).decode("utf-8", "surrogateescape") for part in field) for field in fields
    ]


def encoded(fields):
    pairs = fields.items() if isinstance(fields, dict) else fields or ()
    return [(wire.encoded(name), wire.encoded(str(value))) for name, value in pairs]


class Message(wire.Message):
    """What has arrived on one stream."""

    def __init__(self):
        self.pseudo, self.headers, self.trailers, self.interim = {}, [], [], []
        self.body, self.has_ended, self.reset = b"", False, None

    @property
    def start_line(self):
        if ":method" in self.pseudo:
            return f"{self.pseudo[':method']} {self.pseudo[':path']} HTTP/2"
        return f"HTTP/2 {self.pseudo.get(':status', 0)}"

    @property
    def is_over(self):
        return self.has_ended or self.reset is not None


class Peer:
    """One end of a connection. It gives window back only for the streams not in `stalled`."""

    def __init__(self, connection, is_client, window=2**30):
        self.socket = connection
        unchecked = (
            "validate_outbound_headers",
            "normalize_outbound_headers",
            "normalize_inbound_headers",
        )
        settings = h2.config.H2Configuration(is_client, **dict.fromkeys(unchecked, False))
        self.h2 = h2.connection.H2Connection(settings)
        self.streams = defaultdict(Message)
        self.stalled, self.goaways, self.pings = set(), [], 0
        self.is_closed = False
        self.h2.initiate_connection()
        self.h2.increment_flow_control_window(window)
        self.flush()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def read(self):
        try:
            data = self.socket.recv(65536)
        except ConnectionResetError:
            data = b""
        self.is_closed = not data
        # The library takes a GOAWAY for the end, although streams may go on after one.
        self.h2._frame_dispatch_table[h2.connection.GoAwayFrame] = self.note_goaway
        for event in self.h2.receive_data(data):
            self.note(event)
        with suppress(OSError):
            self.flush()

    def note_goaway(self, frame):
        self.goaways.append((frame.last_stream_id, frame.error_code))
        return [], []

    def note(self, event):
        if isinstance(event, h2.events.PingReceived):
            self.pings += 1
        if not getattr(event, "stream_id", 0):
            return
        message = self.streams[event.stream_id]
        if isinstance(event, (h2.events.RequestReceived, h2.events.ResponseReceived)):
            fields = decoded(event.headers)
            message.pseudo = {name: value for name, value in fields if name[0] == ":"}
            message.headers = [field for field in fields if field[0][0] != ":"]
        elif isinstance(event, h2.events.InformationalResponseReceived):
            message.interim.append(int(event.headers[0][1]))
        elif isinstance(event, h2.events.TrailersReceived):
            message.trailers = [f"{name}: {value}" for name, value in decoded(event.headers)]
        elif isinstance(event, h2.events.DataReceived):
            message.body += event.data
            if event.data and event.stream_id not in self.stalled:
                with suppress(h2.exceptions.StreamClosedError, KeyError):
                    self.h2.increment_flow_control_window(len(event.data), event.stream_id)
        elif isinstance(event, h2.events.StreamEnded):
            message.has_ended = True
        elif isinstance(event, h2.events.StreamReset):
            message.reset = event.error_code

    def read_until(self, condition):
        while not condition() and not self.is_closed:
            self.read()
        return condition()

    def send_fields(self, stream, fields, end=False):
        self.h2.send_headers(stream, encoded(fields), end)
        self.flush()

    def room(self, stream):
        return min(self.h2.local_flow_control_window(stream), 16384)

    def send_body(self, stream, body, end=True):
        """Stops early if the other end does."""
        rest = memoryview(wire.encoded(body))
        with suppress(h2.exceptions.StreamClosedError):
            while rest and self.read_until(lambda: self.room(stream)):
                size = self.room(stream)
                self.h2.send_data(stream, bytes(rest[:size]))
                rest = rest[size:]
                self.flush()
            if end:
                self.h2.end_stream(stream)
        self.flush()

    def reset(self, stream, code=CANCEL):
        self.h2.reset_stream(stream, code)
        self.flush()

    def send_frame(self, kind, flags, stream, payload):
        """Behind the library's back."""
        self.socket.sendall(frame(kind, flags, stream, payload))

    def sync(self):
        """Returns once the other end has read all that was sent before."""
        seen = []
        note, self.note = self.note, lambda event: (seen.append(type(event)), note(event))
        self.h2.ping(b"12345678")
        self.flush()
        self.read_until(lambda: h2.events.PingAckReceived in seen)
        self.note = note


def frame(kind, flags, stream, payload):
    return (
        len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload
    )


def request_fields(method, target, headers=None):
    pairs = list(headers.items() if isinstance(headers, dict) else headers or ())
    start = [
        (":method", method),
        (":scheme", "http"),
        (":authority", "app.test"),
        (":path", target),
    ]
    return start + [(name.lower(), str(value).strip()) for name, value in pairs]


class Connection(Peer):
    """Like `wire.Connection`."""

    def __init__(self, address, **options):
        self.plain = wire.Connection(address, **options)
        super().__init__(self.plain.socket, is_client=True)

    def open(self, fields, end=True):
        stream = self.h2.get_next_available_stream_id()
        self.send_fields(stream, fields, end)
        return stream

    def start(self, method, target, headers=None, end=True):
        return self.open(request_fields(method, target, headers), end)

    def response(self, stream):
        self.read_until(lambda: self.streams[stream].is_over)
        return self.streams[stream]

    def ask(self, method, target, headers=None, body=None):
        fields = request_fields(method, target, headers)
        if body is not None:
            fields.append(("content-length", len(wire.encoded(body))))
        stream = self.open(fields, end=not body)
        if body:
            self.send_body(stream, body)
        response = self.response(stream)
        if not response.has_ended:
            raise EOFError(response)
        return response

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.plain.close()


def respond(request, body=b"ok", headers=None, trailers=None, status=200):
    peer, stream = request.peer, request.stream
    peer.send_fields(stream, {":status": status, **(headers or {})}, end=not (body or trailers))
    if body:
        peer.send_body(stream, body, end=not trailers)
    if trailers:
        peer.send_fields(stream, trailers, end=True)


class Http2Server(Server):
    """`behave` gets each request once it has ended, or at its head if `reads_bodies` is off."""

    def __init__(self, behave=respond, **options):
        super().__init__(behave, **options)

    def answer_requests(self, connection, _):
        peer, answered = Peer(connection, is_client=False), set()
        while not peer.is_closed:
            fresh = [
                (stream, request)
                for stream, request in peer.streams.items()
                if stream not in answered and (request.has_ended or not self.reads_bodies)
            ]
            for stream, request in fresh:
                answered.add(stream)
                request.peer, request.stream = peer, stream
                with suppress(h2.exceptions.StreamClosedError):
                    self.receive(request)(request)
            if not fresh:
                peer.read()
