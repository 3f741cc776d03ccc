"""A gRPC service behind the sidecar, with the kubelet's own gRPC probe."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from lab.guest import HOST
from lab.namespace import application, rules
from lab.waiting import eventually
from rig.charts import SQLITE
from support import credentials, keeping, rpc

CREATE = "/shop.Shop/Create"
SERVING = b"\x08\x01"


@pytest.fixture
def received(guest):
    """The messages that reach the server behind the pod's nginx."""
    messages = []

    def create(message, _):
        messages.append(message)
        return b"made " + message

    def service(name, method, handle):
        handlers = {method: grpc.unary_unary_rpc_method_handler(handle)}
        return grpc.method_handlers_generic_handler(name, handlers)

    health = service("grpc.health.v1.Health", "Check", lambda *_: SERVING)
    server = grpc.server(ThreadPoolExecutor(), [health, service("shop.Shop", "Create", create)])
    server.add_insecure_port(f"{HOST}:8082")
    server.start()
    yield messages
    server.stop(None).wait()


def test_a_call_is_allowed_denied_or_deferred(cluster, namespace, pdp, opa, received):
    cluster.add_volume()
    operations = {"create": {"match": f"POST {CREATE}", "grpc": "unary", "outage": keeping.DEFER}}
    given = {
        "rules": rules(public=["POST /grpc.health.v1.Health/Check"], operations=operations),
        "config": {"upstream": {"protocol": "http2"}},
    }
    probe = {"grpc": {"port": 8081}, "periodSeconds": 2, "timeoutSeconds": 5}
    namespace.protect({**SQLITE, **given}, application("grpc", probe))
    namespace.await_pods(1)
    opa.set_facts(revoked=["mallory"])

    with grpc.insecure_channel("%s:%d" % namespace.service().address) as channel:
        grpc.channel_ready_future(channel).result(120)

        def create(message, **claims):
            headers = {**credentials.bearer(**claims), "idempotency-key": message.decode()}
            return rpc.call(channel, CREATE, message, {**headers, **keeping.ASYNC})

        allowed = create(b"a")
        assert (allowed.code, allowed.message) == ("OK", b"made a")
        assert create(b"b", sub="mallory").code == "PERMISSION_DENIED"
        pdp.fail()
        deferred = create(b"c")
        assert (deferred.code, deferred.info["info"]) == ("FAILED_PRECONDITION", "deferred")
        assert received == [b"a"]
        pdp.recover()
        assert eventually(lambda: create(b"c").message, "the stored answer") == b"made c"
    assert received == [b"a", b"c"]
