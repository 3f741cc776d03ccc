"""A small export service with no authorization of its own. It counts the calls that it gets."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SEGMENTS = {
    "lapsed-buyers": {"people": 1200, "consent": True},
    "everyone": {"people": 2400000, "consent": True},
    "opted-out": {"people": 310, "consent": False},
}
calls: list[str] = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        if self.path == "/internal/calls":
            self.reply(200, {"calls": len(calls)})
        elif self.path.startswith("/internal/segments/"):
            segment = SEGMENTS.get(self.path.rpartition("/")[2])
            self.reply(200 if segment else 404, segment)
        else:
            self.serve(200)

    def do_POST(self) -> None:
        self.serve(201)

    def serve(self, status: int) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.close_connection = self.close_connection or "Transfer-Encoding" in self.headers
        calls.append(f"{self.command} {self.path}")
        self.reply(status, {"served": calls[-1], "for": self.headers.get("Holdfast-Subject")})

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
