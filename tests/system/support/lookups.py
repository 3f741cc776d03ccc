"""Identity servers that a test can make misbehave."""

from urllib.parse import parse_qs

from . import wire
from .credentials import AUDIENCE
from .server import Server


class Lookups(Server):
    """Answers introspection and an application's "who am I" from `known`."""

    def __init__(self, folder):
        (folder / "client.secret").write_text("s3:cr/t\n")
        self.known = {"good": {"sub": "analyst-7", "id": "analyst-7", "aud": AUDIENCE, "org": "eu"}}
        super().__init__(self.answer)

    def answer(self, request):
        if request.method == "GET":
            claims = self.known.get(request["cookie"].removeprefix("sessionid="))
            return wire.json_response(claims) if claims else wire.response(401)
        claims = self.known.get(parse_qs(request.body.decode())["token"][0])
        return wire.json_response({"active": bool(claims), **(claims or {})})

    def introspection(self, **options):
        client = {"client_id": "holdfast", "secret_file": "client.secret", "audience": AUDIENCE}
        return {"introspection": {"url": self.url, "timeout": "20s", **client, **options}}

    def session(self, **options):
        return {
            "session": {"url": self.url + "/me", "cookie": "sessionid", "timeout": "20s", **options}
        }


def presenting(kind, secret="good"):
    if kind == "session":
        return {"Cookie": f"theme=dark; sessionid={secret}"}
    return {"Authorization": f"Bearer {secret}"}
