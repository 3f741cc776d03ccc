"""The Debian package and its unit, under systemd."""

import json

import pytest
import yaml
from lab.caller import Address
from lab.guest import GUEST, PIECES
from lab.namespace import ISSUER, rules
from lab.waiting import eventually
from support import credentials, keeping
from support.opa import DECISION
from support.proxy import merged

RULES = "/etc/holdfast/rules.yaml"
BROKEN = "version: b\noperatons: {}\n"
# In the same command as a start, so that it fails if the start returns too soon.
CONNECT = f"bash -c ': </dev/tcp/{GUEST}/8080'"
PROXY = Address(GUEST, 8080)


def show(guest, name):
    return guest.run(f"systemctl show --value -p {name} holdfast").strip()


def install_package(guest, piece):
    guest.copy(PIECES / piece / "holdfast.deb", "/tmp/holdfast.deb")
    guest.run("dpkg -i /tmp/holdfast.deb")


@pytest.fixture
def install(guest, pdp, upstream):
    def install_and_configure(piece):
        install_package(guest, piece)
        assert show(guest, "ActiveState") == "inactive"
        changes = {
            "listen": f"{GUEST}:8080",
            "upstream": {"url": upstream.url, "trusts_headers": True},
            "pdp": {"url": pdp.url + DECISION, "attempt_timeout": "20s"},
            "identity": {"jwt": [{**ISSUER, "secret_file": "jwt"}]},
            "store": {"timeout": "10s"},
        }
        config = merged(yaml.safe_load(guest.run("cat /etc/holdfast/holdfast.yaml")), changes)
        guest.write("/etc/holdfast/holdfast.yaml", json.dumps(config))
        guest.write("/etc/holdfast/jwt", credentials.SECRET)
        guest.write(RULES, rules())

    yield install_and_configure
    guest.run("dpkg --purge holdfast; rm -rf /etc/holdfast /var/lib/holdfast /var/log/holdfast")


def test_bad_rules_fail_a_reload_a_restart_and_a_start_with_the_reason(guest, install, upstream):
    install("current")
    assert guest.attempt("test -e /usr/bin/kill").returncode == 1
    guest.run(f"systemctl enable --now holdfast; {CONNECT}")
    pid = show(guest, "MainPID")
    guest.run("systemctl reload holdfast")

    def assert_fails(action):
        assert guest.attempt(f"systemctl {action} holdfast").returncode == 1
        invocation = show(guest, "InvocationID")
        journal = f"journalctl --sync; journalctl _SYSTEMD_INVOCATION_ID={invocation}"
        assert f"{RULES}:2:1: unknown key 'operatons'" in guest.run(journal)

    guest.write(RULES, BROKEN)
    assert_fails("reload")
    assert (show(guest, "MainPID"), keeping.post(PROXY, "/plain").status) == (pid, 200)
    for action in ("restart", "start"):
        assert_fails(action)
        # A unit that is to be tried again is in the state auto-restart.
        assert (show(guest, "SubState"), show(guest, "NRestarts")) == ("failed", "0")
    print(guest.attempt("systemctl status holdfast").stdout)

    guest.write(RULES, rules())
    guest.run(f"systemctl start holdfast; {CONNECT}")
    assert keeping.post(PROXY, "/plain").status == 200
    assert upstream.seen == ["POST /plain"] * 2


def test_a_waiting_request_outlives_an_upgrade_and_a_crash(guest, install, pdp, upstream):
    install("release")
    guest.run("systemctl enable --now holdfast")
    eventually(PROXY.answers, "the released version")
    pdp.fail()
    waiting = keeping.defer(PROXY)

    install_package(guest, "current")
    assert show(guest, "Type") == "notify"
    assert keeping.look(PROXY, waiting).json["state"] == "awaiting_authorization"
    guest.run("systemctl kill --signal=KILL holdfast")
    eventually(lambda: show(guest, "NRestarts") == "1" and PROXY.answers(), "a restart")

    guest.run("logrotate --force /etc/logrotate.d/holdfast")
    pdp.recover()
    PROXY.await_state(waiting, "completed")
    assert [each for each in upstream.seen if each != "GET /healthz"] == ["POST /exports/1"]

    def is_recorded():
        decision = keeping.post(PROXY, "/plain")["holdfast-decision-id"]
        return decision in guest.attempt("cat /var/log/holdfast/evidence.jsonl").stdout

    eventually(is_recorded, "a record in the new file")
    guest.run("dpkg --purge holdfast; test -s /var/lib/holdfast/holdfast.db")
    assert not PROXY.answers()
