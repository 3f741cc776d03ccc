"""HTTP/1.1 as bytes, so that tests can send and see what no library would let them."""

import base64
import hashlib
import json
import socket

from .waiting import PATIENCE


def encoded(text):
    return text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text


def header_lines(headers):
    pairs = headers.items() if isinstance(headers, dict) else headers or ()
    return b"".join(encoded(name) + b": " + encoded(str(value)) + b"\r\n" for name, value in pairs)


def request(method, target, headers=None, body=None):
    head = encoded(f"{method} {target} HTTP/1.1\r\nHost: app.test\r\n") + header_lines(headers)
    if body is None:
        return head + b"\r\n"
    return head + b"Content-Length: %d\r\n\r\n" % len(encoded(body)) + encoded(body)


def response(status=200, body=b"", headers=None):
    head = b"HTTP/1.1 %d Status\r\n" % status + header_lines(headers)
    return head + b"Content-Length: %d\r\n\r\n" % len(encoded(body)) + encoded(body)


def json_response(document, status=200, content_type="application/json"):
    body = document if isinstance(document, (str, bytes)) else json.dumps(document)
    return response(status, body, {"Content-Type": content_type})


def websocket_acceptance(offer):
    key = offer["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    proof = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
    headers = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Accept": proof}
    return b"HTTP/1.1 101 Switching Protocols\r\n" + header_lines(headers) + b"\r\n"


def chunk(content):
    return b"%x\r\n%s\r\n" % (len(content), content)


class Message:
    """A request or a response. Reading one raises EOFError if the peer stops early."""

    def __init__(self, stream):
        self.stream = stream
        self.start_line = self.line()
        self.headers = []
        while line := self.line():
            name, _, value = line.partition(":")
            self.headers.append((name.lower(), value.strip()))
        self.body = None
        self.trailers = []

    def line(self):
        line = self.stream.readline()
        if not line.endswith(b"\r\n"):
            raise EOFError(line)
        return line[:-2].decode("utf-8", "surrogateescape")

    def exactly(self, size):
        content = self.stream.read(size)
        if len(content) < size:
            raise EOFError(content)
        return content

    def next_chunk(self):
        content = self.exactly(int(self.line(), 16))
        while line := self.line():
            self.trailers.append(line)
        return content

    def read_body(self, until_close=False):
        if self["transfer-encoding"] == "chunked":
            self.body = b"".join(iter(self.next_chunk, b""))
        elif self["content-length"] is not None:
            self.body = self.exactly(int(self["content-length"]))
        else:
            self.body = self.stream.read() if until_close else b""

    def all(self, name):
        return [value for key, value in self.headers if key == name]

    def __getitem__(self, name):
        values = self.all(name)
        assert len(values) <= 1, f"{name} is repeated"
        return values[0] if values else None

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def status(self):
        return int(self.start_line.split()[1])

    @property
    def method(self):
        return self.start_line.split()[0]

    @property
    def target(self):
        return self.start_line.split()[1]

    def __repr__(self):
        return f"<{self.start_line} {self.headers} {(self.body or b'')[:400]}>"


class Connection:
    """`address` is (host, port) or a socket's path."""

    def __init__(self, address, tls=None, source=None):
        if isinstance(address, str):
            self.socket = socket.socket(socket.AF_UNIX)
            self.socket.settimeout(PATIENCE)
            self.socket.connect(address)
        else:
            self.socket = socket.create_connection(address, PATIENCE, source and (source, 0))
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="localhost")
        self.stream = self.socket.makefile("rb")

    def send(self, data):
        self.socket.sendall(encoded(data))

    def head(self):
        return Message(self.stream)

    def response(self, to="GET"):
        message = self.head()
        if to != "HEAD" and message.status >= 200 and message.status not in (204, 304):
            message.read_body(until_close=True)
        return message

    def ask(self, method, target, headers=None, body=None):
        self.send(request(method, target, headers, body))
        return self.response(method)

    def is_closed_by_peer(self):
        try:
            return self.stream.read(1) == b""
        except ConnectionResetError:
            return True

    def close(self):
        self.stream.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
