"""Standard Webhooks, checked against that specification's own recipe."""

import base64
import hmac
import time

import pytest
from support import keeping, wire
from support.keeping import await_state, defer, encryption_key
from support.proxy import replace
from support.waiting import wait_for


@pytest.fixture
def receiver(serve):
    return serve(wire.response(204))


@pytest.fixture
def notify(folder, receiver):
    replace(folder / "hook.secret", "whsec_" + encryption_key("a") + "whsec_" + encryption_key("b"))
    return {"url": receiver.url + "/hook", "secret_file": "hook.secret"}


def types(receiver):
    return [request.json["type"] for request in receiver.requests]


def test_each_new_state_is_sent_signed(start_keeping, notify, receiver, pdp):
    proxy = start_keeping(notify=notify)
    pdp.fail()
    request_id = defer(proxy)
    pdp.recover()
    wait_for(lambda: len(receiver.requests) == 3)
    assert types(receiver) == [
        "request.awaiting_authorization",
        "request.executing",
        "request.completed",
    ]
    for message in receiver.requests:
        signed = f"{message['webhook-id']}.{message['webhook-timestamp']}.".encode() + message.body
        expected = [
            base64.b64encode(hmac.digest(key * 32, signed, "sha256")).decode()
            for key in (b"a", b"b")
        ]
        assert message["webhook-signature"].split() == [f"v1,{code}" for code in expected]
        assert abs(int(message["webhook-timestamp"]) - time.time()) < 300
    wanted = {
        "id": request_id,
        "operation": "export",
        "subject": "analyst-7",
        "state": "completed",
        "reason": None,
        "authority": None,
    }
    assert receiver.requests[-1].json["data"].items() >= wanted.items()


def test_a_warning_comes_once_before_expiry(start_keeping, notify, receiver, pdp):
    proxy = start_keeping(keeping.rules({"max_deferral": "6s"}), notify=notify)
    pdp.fail()
    defer(proxy)
    wait_for(lambda: "request.expired" in types(receiver))
    assert types(receiver) == [
        "request.awaiting_authorization",
        "request.expiring",
        "request.expired",
    ]


def test_a_notification_outlasts_a_failing_receiver_and_a_crash(
    start_keeping, notify, receiver, store, pdp
):
    proxy = start_keeping(notify=notify)
    receiver.behave = wire.response(500)
    pdp.fail()
    request_id = defer(proxy)
    wait_for(lambda: proxy.metric("holdfast_notification_failures_total") >= 2)
    proxy.kill()
    refused = len(receiver.requests)
    receiver.behave = wire.response(200)
    proxy.start()
    wait_for(lambda: store.run("SELECT id FROM holdfast_outbox WHERE kind = 'notification'") == [])
    assert (
        len(receiver.requests) > refused
        and len({request["webhook-id"] for request in receiver.requests}) == 1
    )
    await_state(proxy, request_id, "awaiting_authorization")
