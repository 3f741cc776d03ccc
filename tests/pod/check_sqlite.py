"""One pod on a SQLite store."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from lab.namespace import application, is_ready, rules, sidecar_status
from lab.waiting import eventually
from rig.charts import FLEET_KEY, SQLITE, fleet
from support import credentials, keeping, wire

FLEET = {"podSelector": {"matchLabels": {"app.kubernetes.io/name": "holdfast-fleet"}}}
OPENED = {
    "adminService": {"enabled": True},
    "networkPolicy": {"adminFrom": [FLEET]},
    "secrets": ["keys", "fleet-public-key"],
    "config": {"admin": {"fleet": {"key_file": "/etc/holdfast/secrets/fleet-public-key/pem"}}},
}


def install_fleet(namespace):
    key = credentials.private_key("ES256")
    namespace.add_secret(FLEET_KEY, **{"fleet.key": credentials.private_pem(key).decode()})
    namespace.add_secret("fleet-public-key", pem=credentials.public_pem(key).decode())
    audience = f"{namespace.name}/shop"
    config = {
        "identity": namespace.usual["config"]["identity"],
        "services": [
            {"name": "shop", "service": audience, "url": "http://shop-holdfast-admin:9490"}
        ],
        "timeout": "20s",
    }
    namespace.helm("fleet", "fleet", fleet(config, ["keys"], image={"tag": "current"}))


def test_an_outage_from_the_pods_start_to_its_end(cluster, namespace, pdp, opa, upstream):
    cluster.add_volume()
    pdp.fail()
    install_fleet(namespace)
    namespace.protect({**SQLITE, **OPENED})
    shop, console = namespace.await_service(), namespace.await_service("fleet")

    assert keeping.post(shop, "/plain").status == 503
    allowed, revoked = keeping.defer(shop), keeping.defer(shop, "/exports/2", sub="mallory")
    assert upstream.seen == []
    operator = credentials.bearer(sub="ada")
    listed = console.ask("GET", "/services/shop/v1/requests", operator).json["requests"]
    assert [each["id"] for each in listed] == [allowed, revoked]

    opa.set_facts(revoked=["mallory"])
    pdp.recover()
    shop.await_state(allowed, "completed")
    shop.await_state(revoked, "denied", sub="mallory")
    assert keeping.look(shop, allowed, "/response").body == b"ok"
    assert keeping.post(shop, "/plain").status == 200
    assert upstream.seen == ["POST /exports/1", "POST /plain"]

    pods = set(namespace.pods())
    public = rules(public=["GET /healthz", "GET /open"])
    namespace.protect({**SQLITE, **OPENED, "rules": public})
    eventually(lambda: shop.ask("GET", "/open").status == 200, "the new rules")
    assert set(namespace.pods()) == pods


def test_a_deleted_pod_finishes_its_execution_and_the_next_takes_over(
    cluster, namespace, pdp, upstream
):
    cluster.add_volume()
    namespace.protect(SQLITE)
    shop = namespace.await_service()
    (old,) = namespace.pods()
    released = threading.Event()
    upstream.behave = lambda _: released.wait(240) and wire.response(201, b"made")

    def replacement():
        return next((pod for name, pod in namespace.pods().items() if name != old), {"status": {}})

    with ThreadPoolExecutor() as pool:
        try:
            paying = pool.submit(keeping.post, shop, "/payments/1", key="a")
            eventually(lambda: upstream.seen, "the execution")
            pdp.fail()
            waiting = keeping.defer(shop)
            namespace.kubectl("delete", "pod", old, "--wait=false")
            eventually(lambda: sidecar_status(replacement()).get("started"), "the next sidecar")
            new = replacement()["metadata"]["name"]
            assert "waits for it" in namespace.kubectl("logs", new, "-c", "holdfast")
            assert not is_ready(replacement()) and not paying.done()
            pdp.recover()
        finally:
            released.set()
        assert (paying.result().status, paying.result().body) == (201, b"made")

    began = time.monotonic()
    eventually(lambda: is_ready(replacement()) and shop.answers(), "the takeover")
    print(f"The next pod served {time.monotonic() - began:.1f} s after the old one's last answer.")
    shop.await_state(waiting, "completed")
    repeat = keeping.post(shop, "/payments/1", key="a")
    assert (repeat.status, repeat.body) == (201, b"made")
    assert upstream.seen == ["POST /payments/1", "POST /exports/1"]
    assert upstream.peers[1] == replacement()["status"]["podIP"]
    assert sidecar_status(replacement())["restartCount"] == 0


def test_a_host_path_needs_the_owner_that_the_log_names(cluster, guest, namespace, upstream):
    folder = cluster.add_volume("hostPath")
    namespace.protect(SQLITE)

    def last_words():
        states = [sidecar_status(pod).get("lastState", {}) for pod in namespace.pods().values()]
        return states and states[0].get("terminated", {}).get("message")

    said = eventually(last_words, "the sidecar to fail")
    print(said)
    assert "65532" in said and "/var/lib/holdfast" in said
    guest.run(f"chown 65532:65532 {folder}")
    assert keeping.post(namespace.await_service(), "/payments/1", key="a").status == 200
    assert upstream.seen == ["POST /payments/1"]


def test_hooks_reach_the_application_through_the_proxy(namespace, pdp, upstream):
    pdp.fail()
    # postStart does not wait for the application to listen, so only preStop is dependable.
    hooks = {"preStop": {"httpGet": {"path": "/bye", "port": "http"}}}
    public = rules(public=["GET /healthz", "GET /bye"], operations={})
    namespace.protect({"rules": public}, application(hooks=hooks))
    namespace.await_service()
    namespace.kubectl("scale", "deployment/shop", "--replicas=0")
    eventually(lambda: not namespace.pods(), "the pod to go")
    assert upstream.seen == ["GET /bye"]
