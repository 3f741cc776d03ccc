"""A small export service with no authorization of its own. It lists the calls that it gets."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SEGMENTS = {
    "lapsed-buyers": {"people": 1200, "consent": True},
    "newsletter": {"people": 5400, "consent": True},
    "everyone": {"people": 2400000, "consent": True},
    "opted-out": {"people": 310, "consent": False},
    "big-spenders": {"people": 800, "consent": True},  # Its export is always cut off.
    "archived": {"people": 90, "consent": True},  # Its export always fails.
}
calls: list[str] = []
has_receipt: dict[str, bool] = {}  # By execution id.


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.route()

    def do_POST(self) -> None:
        self.route()

    def route(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.close_connection = self.close_connection or "Transfer-Encoding" in self.headers
        match [self.command, *self.path.split("/")[1:]]:
            case ["GET", "internal", "calls"]:
                self.reply(200, calls)
            case ["GET", "internal", "segments", name] if name in SEGMENTS:
                self.reply(200, SEGMENTS[name])
            case ["POST", "internal", "segments", name, "withdraw-consent"] if name in SEGMENTS:
                SEGMENTS[name]["consent"] = False
                self.reply(200, SEGMENTS[name])
            case ["GET", "internal", "executions", execution] if has_receipt.get(execution):
                self.reply(200, {"delivered": True})
            case ["POST", "internal", "receipts"]:
                has_receipt.update(dict.fromkeys(has_receipt, True))
                self.reply(200, has_receipt)
            case [_, "internal", *_]:
                self.reply(404, None)
            case _:
                self.serve()

    def serve(self) -> None:
        who, authority = self.headers["Holdfast-Subject"], self.headers["Holdfast-Authority"]
        calls.append(f"{self.command} {self.path} for {who}, authority {authority}")
        if "/big-spenders/" in self.path:
            has_receipt[self.headers["Holdfast-Execution-Id"]] = False
            self.wfile.write(b'HTTP/1.1 201 Created\r\nContent-Length: 800\r\n\r\n{"rows": [')
            self.close_connection = True
        elif "/archived/" in self.path:
            self.reply(410, {"error": "the segment is archived"})
        else:
            self.reply(201 if self.command == "POST" else 200, {"served": self.path, "for": who})

    def reply(self, status: int, document: object) -> None:
        body = json.dumps(document).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8081
    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()
