"""The runbook's steps for restoring a backup."""

import sqlite3
from contextlib import closing

import pytest
from support import credentials, keeping
from support.proxy import holdfast


@pytest.mark.parametrize("store", ["sqlite"], indirect=True)
def test_the_steps_run_what_still_waited_and_nothing_twice(
    start_keeping, store, folder, pdp, upstream, closed_port
):
    def start(**changes):
        return start_keeping(admin={"operators": {"subjects": ["ada"]}}, **changes)

    def operate(*command):
        admin = ["--admin", f"http://127.0.0.1:{proxy.admin_address[1]}", "--token-file", "-"]
        result = holdfast(*command, *admin, input=credentials.token(sub="ada"))
        assert result.returncode == 0, result.stderr

    proxy = start()
    pdp.fail()
    ran, waited = keeping.defer(proxy, "/exports/ran"), keeping.defer(proxy, "/exports/waited")
    with closing(store.connect()) as live, closing(sqlite3.connect(folder / "copy.db")) as copy:
        live.backup(copy)
    operate("requests", "cancel", waited)
    pdp.recover()
    keeping.await_state(proxy, ran, "completed")
    proxy.stop()

    for path in folder.glob("holdfast.db*"):
        path.unlink()
    (folder / "copy.db").rename(store.path)
    proxy = start(pdp={"url": f"http://127.0.0.1:{closed_port}/v1/data/a"})
    operate("replay", "pause")
    proxy.stop()
    proxy = start()
    assert keeping.look(proxy, ran).json["state"] == "awaiting_authorization"
    operate("requests", "cancel", ran)
    operate("replay", "resume")
    keeping.await_state(proxy, waited, "completed")
    assert upstream.seen == ["POST /exports/ran", "POST /exports/waited"]
