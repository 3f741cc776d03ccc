"""Tokens as providers really issue them: other claims, other keys, and those that are no login."""

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from support import admin
from support.credentials import (
    AUDIENCE,
    ISSUER,
    base64url,
    bearer,
    private_pem,
    public_pem,
    secret_identity,
)
from support.proxy import replace

LOGOUT = {"http://schemas.openid.net/event/backchannel-logout": {}}


def test_other_claims_can_name_the_audience_and_the_subject(start, folder, upstream):
    machine = bearer(aud=None, sub=None, client_id=AUDIENCE, azp="billing")
    refusal = start(identity=secret_identity(folder)).get("/a", machine)
    assert refusal.status == 401 and "audience_claim" in refusal.json["detail"]
    identity = secret_identity(folder, audience_claim="client_id", subject_claim="azp")
    proxy = start(name="other", identity=identity)
    assert [proxy.get("/a", each).status for each in (machine, bearer(azp="x"))] == [200, 401]
    assert "subject_claim" in proxy.get("/a", bearer(client_id=AUDIENCE)).json["detail"]
    assert [request["holdfast-subject"] for request in upstream.requests] == ["billing"]


def test_a_refusal_shows_what_was_wrong(start, folder):
    proxy = start(identity=secret_identity(folder))
    detail = proxy.record(proxy.get("/a", bearer(aud=["billing"])))["detail"]
    assert "billing" in detail and AUDIENCE in detail
    assert ISSUER + "/" in proxy.get("/a", bearer(iss=ISSUER + "/")).json["detail"]
    assert len(proxy.get("/a", bearer(aud="\x1b" * 3000)).body) < 1000


@pytest.mark.parametrize("form", ["pem", "jwks"])
def test_ed25519(start, folder, upstream, form):
    key, other = ed25519.Ed25519PrivateKey.generate(), ed25519.Ed25519PrivateKey.generate()
    raw = key.public_key().public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)
    jwks = {"keys": [{"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "x": base64url(raw)}]}
    replace(folder / "key", public_pem(key) if form == "pem" else jwks)
    proxy = start(identity={"jwt": [{"issuer": ISSUER, "audience": AUDIENCE, "key_file": "key"}]})
    good = bearer(key, "EdDSA")["Authorization"]
    others_claims = bearer(key, "EdDSA", sub="root")["Authorization"].rpartition(".")[0]
    sent = [good, good[:-4], others_claims + good[good.rindex(".") :]]
    sent += [bearer(other, "EdDSA")["Authorization"], bearer(raw, "HS256")["Authorization"]]
    assert [proxy.get("/a", {"Authorization": each}).status for each in sent] == [200] + [401] * 4
    assert len(upstream.seen) == 1


def test_an_ed25519_key_cannot_sign_assertions(start, folder):
    replace(folder / "key", private_pem(ed25519.Ed25519PrivateKey.generate()))
    with pytest.raises(AssertionError, match="must hold an EC key"):
        start(upstream={"assertion": {"key_file": "key", "issuer": "a", "audience": "b"}})


@pytest.mark.parametrize(
    "setting, right, wrong",
    [
        ({"types": ["at+jwt"]}, {"header": {"typ": "application/AT+JWT"}}, {}),
        ({"require": {"token_use": "access"}}, {"token_use": "access"}, {"token_use": "id"}),
        ({"require": {"amr": "mfa"}}, {"amr": ["pwd", "mfa"]}, {}),
        (
            {"require": {"email_verified": True}},
            {"email_verified": True},
            {"email_verified": False},
        ),
        ({"require": {"cnf": None}}, {}, {"cnf": {"jkt": "x"}}),
        ({}, {}, {"events": LOGOUT}),
        ({}, {}, {"header": {"typ": "logout+jwt"}}),
    ],
)
def test_a_token_of_the_wrong_kind_is_refused_on_both_ports(
    start, folder, upstream, setting, right, wrong
):
    proxy = start(identity=secret_identity(folder, **setting), admin=admin.ROLES)
    for changes, status in ((right, 200), (wrong, 401)):
        assert proxy.get(f"/{status}", bearer(**changes)).status == status
        assert admin.Client(proxy, admin.OPERATOR, **changes).get("me").status == status
    assert upstream.seen == ["GET /200"]


def test_a_long_leeway_gets_a_warning_that_says_what_it_means(start, folder):
    assert "after it has expired" not in start(identity=secret_identity(folder, leeway="2m")).log
    assert (
        "after it has expired"
        in start(name="lax", identity=secret_identity(folder, leeway="1000d")).log
    )
