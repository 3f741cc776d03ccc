"""The stores that release 342809b wrote, and the requests that are in them."""

import shutil
from pathlib import Path

from . import admin, credentials, keeping, local, wire
from .proxy import merged
from .stores import SqliteStore

FOLDER = Path(__file__).parents[2] / "released/schema-3/342809b"
LATIN1 = "ENCODING LATIN1 LOCALE 'C' TEMPLATE template0"
# Each store's name, and the parameter of the `store` fixture that can hold it.
STORES = {
    "sqlite-plain": "sqlite",
    "sqlite-encrypted": "sqlite",
    "postgres-plain": "postgres",
    "postgres-encrypted": "postgres",
    "postgres-latin1": LATIN1,
}
TEN_YEARS = "3650d"
RULES = merged(
    merged(admin.rules({"deadline": TEN_YEARS}), local.rules()),
    keeping.rules({"max_deferral": TEN_YEARS}),
)


def store_settings(name, folder):
    settings = {"retention": TEN_YEARS}
    if name.endswith("encrypted"):
        (folder / "store.key").write_text(keeping.encryption_key("a"))
        settings["encryption_key_file"] = "store.key"
    return settings


def restore(name, store):
    if isinstance(store, SqliteStore):
        shutil.copy(FOLDER / f"{name}.db", store.path)
    else:
        store.run((FOLDER / f"{name}.sql").read_text())


def send(proxy, request, boundary="first"):
    """A client picks a new multipart boundary for each attempt."""
    headers = {**credentials.bearer(**request["claims"]), **keeping.ASYNC, **request["headers"]}
    headers["Content-Type"] = headers["Content-Type"].replace("BOUNDARY", boundary)
    body = request["body"].replace("BOUNDARY", boundary).encode()
    if not request["trailers"]:
        return proxy.ask("POST", request["target"], headers, body)
    head = wire.request("POST", request["target"], {**headers, "Transfer-Encoding": "chunked"})
    ending = b"0\r\n" + wire.header_lines(request["trailers"]) + b"\r\n"
    return proxy.send(head + wire.chunk(body) + ending)
