"""The console, in a real browser."""

import json
from urllib.parse import quote

import pytest
from selenium.webdriver import ActionChains, Keys
from support import credentials, keeping, local, wire
from support.browser import SignOn
from support.keeping import JSON, await_state, defer, look, post
from support.proxy import merged, replace
from support.server import hang_up
from support.waiting import wait_for

OFFICER = {"sub": "officer-2", "groups": ["privacy"]}
OPERATOR = {"sub": "on-call-4", "groups": ["sre"]}
CHECKLIST = {"identity": "They are who they say.", "scope": "It holds only their data."}
ESCALATE = {"treatment": "escalate", "authority": "officers", "deadline": "30d"}
RULES = {
    "operations": {
        **keeping.rules()["operations"],
        "access": {"match": "POST /access/{person}", "outage": ESCALATE},
    },
    "authorities": {
        "officers": {"members": {"claim": "groups", "contains": "privacy"}, "checklist": CHECKLIST}
    },
}
SETTINGS = {
    "identity": {"trusted_header": {"subject": "X-Forwarded-User", "groups": "X-Forwarded-Groups"}},
    "admin": {
        "operators": {"claim": "groups", "contains": "sre"},
        "trusted_proxies": ["127.0.0.1/32"],
    },
}

# The page is the same whichever store is behind it.
pytestmark = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


@pytest.fixture
def browser(chromium):
    chromium.requested_urls()
    yield chromium
    chromium.driver.get("about:blank")
    assert chromium.errors() == []


@pytest.fixture
def proxy(start_keeping, pdp):
    """In an outage."""
    pdp.fail()
    return start_keeping(RULES, **SETTINGS)


def console_of(proxy):
    return f"http://127.0.0.1:{proxy.admin_address[1]}/"


def enter_token(browser, token):
    browser.field("Access token").send_keys(token, Keys.ENTER)


def sign_in(browser, proxy, person):
    browser.driver.get(console_of(proxy))
    enter_token(browser, credentials.token(**person))
    browser.sees("Live")


def fill_approval(browser, reason):
    for item in CHECKLIST.values():
        browser.choose(item)
    browser.field("Reason").send_keys(reason)


def act(browser, action):
    browser.press(f"{action}…")
    browser.press(f"Yes, {action.lower()}")


def the_record(proxy, event, **wanted):
    (record,) = wait_for(lambda: proxy.evidence(event, **wanted), event)
    return record


def test_an_officer_approves(browser, proxy, upstream):
    request_id = defer(proxy, "/access/p-1?format=csv", '{"ticket": 311}')
    sign_in(browser, proxy, OFFICER)
    assert "Operations" not in browser.text
    browser.press("Review")
    browser.sees("POST /access/p-1?format=csv")
    browser.sees('{"ticket": 311}')

    browser.choose(CHECKLIST["identity"])
    browser.press("Approve…")
    browser.sees("Confirm every item")
    browser.choose(CHECKLIST["scope"])
    browser.press("Approve…")
    browser.sees("Give a reason")
    browser.field("Reason").send_keys("Passport checked")
    browser.press("Approve…")
    browser.press("Go back")
    assert (look(proxy, request_id).json["state"], upstream.seen) == ("awaiting_authority", [])

    act(browser, "Approve")
    browser.sees("The service has carried out the request")
    assert look(proxy, request_id).json["state"] == "completed"
    assert upstream.seen == ["POST /access/p-1?format=csv"]
    assert upstream.requests[0]["holdfast-authority"] == "escalation"
    record = the_record(proxy, "escalation", verdict="approved", decided_by="officer-2")
    assert (record["reason"], record["checklist"]) == ("Passport checked", list(CHECKLIST))
    browser.press("Close")
    browser.sees("No request is waiting for approval")


def test_an_officer_denies_with_the_keyboard_alone(browser, proxy, upstream):
    def tab_to(name):
        for _ in range(20):
            if browser.focused.accessible_name.startswith(name):
                return browser.focused
            ActionChains(browser.driver).send_keys(Keys.TAB).perform()
        pytest.fail(f"Tab never reached {name}")

    request_id = defer(proxy, "/access/p-1")
    sign_in(browser, proxy, OFFICER)
    tab_to("Review").send_keys(Keys.ENTER)
    browser.sees(CHECKLIST["scope"])
    tab_to("Reason").send_keys("Not the data subject")
    tab_to("Deny").send_keys(Keys.ENTER)
    assert browser.focused.text == "Go back"
    tab_to("Yes, deny").send_keys(Keys.ENTER)
    browser.sees("Denied. Nothing was sent")
    seen = look(proxy, request_id).json
    assert (seen["state"], seen["reason"], upstream.seen) == ("denied", "Not the data subject", [])


@pytest.mark.parametrize(
    "choice, state", [("Delivered", "completed"), ("Not delivered", "not_delivered")]
)
def test_an_operator_resolves(browser, start_keeping, upstream, choice, state):
    proxy = start_keeping(RULES, **SETTINGS)
    upstream.behave = hang_up
    assert post(proxy, "/payments/1").status == 502
    sign_in(browser, proxy, OPERATOR)
    browser.press("Outcome unknown")
    browser.press("Resolve")
    browser.sees(upstream.requests[0]["holdfast-execution-id"])
    browser.choose(choice)
    browser.field("Reason").send_keys("Saw the ledger")
    act(browser, "Resolve")
    browser.sees("Resolved.")
    record = the_record(proxy, "admin_action", action="resolve", subject="on-call-4")
    assert (look(proxy, record["request_id"]).json["state"], len(upstream.seen)) == (state, 1)


def test_an_operator_follows_an_incident_to_its_end(browser, start_local, opa, pdp, upstream):
    proxy = start_local(**SETTINGS)
    sign_in(browser, proxy, OPERATOR)
    browser.sees("No incident is open")

    pdp.fail()
    assert [local.read(proxy).status for _ in range(3)] == [200] * 3
    browser.sees("The policy service is not deciding")
    browser.find('//tr[contains(., "history")][contains(., "Deciding locally")]//progress')
    browser.find('//tr[contains(., "plain")][contains(., "Rejecting")]')
    browser.sees("Revision 41")
    browser.sees("Decisions stopped being available")

    opa.set_facts(revoked=["analyst-7"])
    pdp.recover()
    browser.sees("Decisions are back: 1 step to go")
    browser.sees("The snapshot allowed it, but the policy service denies it")
    browser.press("Review")
    browser.field("Note").send_keys("Told the tenant")
    act(browser, "Acknowledge")
    browser.sees("Acknowledged.")
    browser.press("Close")
    browser.sees("The incident closed")
    browser.sees("6 of 6 done")
    assert the_record(proxy, "admin_action", action="acknowledge")["reason"] == "Told the tenant"
    assert len(upstream.seen) == 3

    urls = [url for url in browser.requested_urls() if not url.startswith("data:")]
    assert {url.removeprefix(console_of(proxy)).partition("/")[0] for url in urls} == {"", "v1"}


def test_an_operator_pauses_and_cancels_but_cannot_approve(browser, proxy, pdp, upstream):
    defer(proxy, "/access/p-1")
    cancelled, replayed = defer(proxy, "/exports/1"), defer(proxy, "/exports/2")
    sign_in(browser, proxy, OPERATOR)
    browser.press("Details")
    browser.sees("Only a member of officers can decide this")
    assert "Approve" not in browser.text
    act(browser, "Cancel the request")
    browser.sees("Cancelled. Nothing")
    browser.press("Close")

    browser.press("Pause…")
    browser.press("Pause replay")
    browser.sees("Replay is paused")
    browser.press("Close")
    browser.press("Deferred")
    browser.press("Details", within=f'//tr[@data-key="{cancelled}"]')
    act(browser, "Cancel the request")
    assert await_state(proxy, cancelled, "cancelled")["reason"] == "operator.cancelled"
    browser.sees("Cancelled. Nothing")
    browser.press("Close")

    browser.press("Resume…")
    pdp.recover()
    browser.press("Resume replay")
    await_state(proxy, replayed, "completed")
    assert upstream.seen == ["POST /exports/2"]


def test_a_queue_is_paged_and_filtered(browser, proxy):
    def rows():
        return browser.run("return [...document.querySelectorAll('#requests bdi')].length")

    for number in range(23):
        defer(proxy, f"/exports/{number}", sub=f"caller-{number:02}")
    defer(proxy, "/access/p-1", sub="escalator")
    sign_in(browser, proxy, OPERATOR)
    browser.press("Deferred")
    browser.sees("caller-00")
    assert rows() == 20
    browser.press("Next")
    browser.sees("caller-22")
    assert rows() == 3
    browser.press("Previous")
    browser.sees("caller-00")

    browser.press("All")
    browser.find("//select[@id='operation-filter']/option[.='access']").click()
    browser.sees("escalator")
    assert rows() == 1


def test_polling_and_escape_leave_a_half_filled_form_alone(browser, proxy, upstream):
    request_id = defer(proxy, "/access/p-1")
    sign_in(browser, proxy, OFFICER)
    review = browser.find('//button[.="Review"]')
    review.click()
    fill_approval(browser, "Half a tho")
    reason = browser.focused
    defer(proxy, "/access/p-2", sub="latecomer")
    wait_for(lambda: "latecomer" in browser.run("return document.body.textContent"))
    assert browser.focused == reason

    reason.send_keys(Keys.ESCAPE)
    assert browser.focused == review
    review.click()
    assert browser.field("Reason").get_property("value") == "Half a tho"
    assert browser.run("return document.querySelectorAll('input:checked').length") == 2

    assert look(proxy, request_id, method="DELETE").status == 200
    browser.sees("This request changed while you had it open. It is now: cancelled")
    assert "Approve…" not in browser.text
    assert (reason.get_property("value"), upstream.seen) == ("Half a tho", [])


def test_a_changed_checklist_must_be_attested_again(browser, proxy, folder, upstream):
    defer(proxy, "/access/p-1")
    sign_in(browser, proxy, OFFICER)
    browser.press("Review")
    fill_approval(browser, "Checked")
    stricter = {"authorities": {"officers": {"checklist": {"scope": "Counsel has read it."}}}}
    proxy.change(folder / "rules.yaml", {"version": "test/2", **merged(RULES, stricter)})
    browser.sees("The rules have changed")
    act(browser, "Approve")
    assert the_record(proxy, "admin_refusal")["status"] == 409
    assert upstream.seen == []

    browser.press("Show the current checklist")
    browser.choose(CHECKLIST["identity"])
    browser.choose("Counsel has read it.")
    act(browser, "Approve")
    record = the_record(proxy, "escalation")
    assert (record["rules_version"], record["reason"]) == ("test/2", "Checked")
    wait_for(lambda: upstream.seen == ["POST /access/p-1"])


def test_signing_in_and_out(browser, proxy):
    defer(proxy, "/access/p-1")
    browser.driver.get(console_of(proxy))
    enter_token(browser, credentials.token(sub="nobody"))
    browser.sees("nobody is neither an operator nor a member")
    enter_token(browser, credentials.token(**OFFICER))
    browser.sees("analyst-7")
    browser.driver.refresh()
    browser.sees("analyst-7")
    browser.press("Sign out")
    browser.field("Access token")
    assert "analyst-7" not in browser.driver.page_source
    assert browser.run("return sessionStorage.length + localStorage.length") == 0


def test_a_form_outlives_its_credential(browser, start_keeping, folder, pdp, upstream):
    def keys(key):
        return {credentials.digest(key): {"subject": "officer-2", "claims": OFFICER}}

    replace(folder / "keys.yaml", keys("old"))
    proxy = start_keeping(RULES, identity={"api_keys_file": "keys.yaml"})
    pdp.fail()
    defer(proxy, "/access/p-1")
    browser.driver.get(console_of(proxy))
    enter_token(browser, "old")
    browser.press("Review")
    fill_approval(browser, "Typed before")
    proxy.change(folder / "keys.yaml", keys("new"))
    browser.sees("Sign in again")
    assert "analyst-7" not in browser.text
    enter_token(browser, "new")
    act(browser, "Approve")
    assert the_record(proxy, "escalation")["reason"] == "Typed before"
    wait_for(lambda: upstream.seen == ["POST /access/p-1"])


def test_behind_single_sign_on_and_a_prefix(browser, proxy, serve, upstream):
    defer(proxy, "/access/p-1")
    front = serve(proxy, "grace", "privacy", kind=SignOn)
    browser.driver.get(f"{front.url}{front.PREFIX}/")
    browser.sees("grace")
    assert "Sign" not in browser.text

    front.stop()
    browser.sees("Out of date")
    browser.sees("Holdfast did not answer")
    front.start()
    browser.sees("Live")

    browser.press("Review")
    fill_approval(browser, "Checked")
    act(browser, "Approve")
    browser.sees("Approved.")
    record = the_record(proxy, "escalation", decided_by="grace")
    assert record["decided_by_issuer"] == "holdfast:trusted-header"
    assert upstream.seen == ["POST /access/p-1"]


def test_a_callers_text_stays_text(browser, proxy):
    markup = "<img src=x onerror=alert(1)>"
    body = "</pre><script>alert(1)</script>\n\x1b[2J\u2066" + "a\u200b" * 5000 + "end"
    path = "/access/" + quote(markup + "\u200b")
    defer(proxy, path, body, sub=markup + "\u202egpj", org="<b>bold</b>")
    sign_in(browser, proxy, OFFICER)
    browser.sees(markup + "U+202Egpj")
    browser.press("Review")
    browser.sees(f"person: {markup}U+200B")
    browser.sees("</pre><script>alert(1)</script>\nU+001B[2JU+2066a")
    browser.sees("a[U+200B]end")
    browser.sees("<b>bold</b>")
    assert browser.run("return document.querySelectorAll('img, b, dialog script').length") == 0
    shown = browser.run("return document.querySelector('dialog').textContent")
    assert not set(shown) & set("\x1b\u200b\u202e\u2066")


# Chromium sends Sec-Fetch-Site to 127.0.0.1, but only Origin to a name without TLS.
@pytest.mark.parametrize("host", ["127.0.0.1", "console.test"])
def test_a_page_on_another_origin_cannot_act(browser, proxy, serve, upstream, host):
    request_id = defer(proxy, "/access/p-1")
    front = serve(proxy, "grace", "sre,privacy", kind=SignOn)
    console = f"http://{host}:{front.port}{front.PREFIX}/"
    request = f"{console}v1/requests/{request_id}"
    page = f'<iframe src="{console}"></iframe><form method=post action="{request}/cancel"></form>'
    other = serve(wire.response(200, page, {"Content-Type": "text/html"}))
    approval = json.dumps({"checklist": list(CHECKLIST), "reason": "Forged"})

    def fetch(url, **options):
        script = "return fetch(...arguments).then((answer) => answer.status, () => 'blocked')"
        return browser.run(script, url, options)

    browser.driver.get(f"http://{host}:{other.port}/")
    assert fetch(request) == "blocked"
    assert fetch(f"{request}/approve", method="POST", body=approval, headers=JSON) == "blocked"
    fetch(f"{request}/approve", method="POST", body=approval, mode="no-cors")
    fetch(f"{console}v1/replay/pause", method="POST", mode="no-cors")
    browser.run("document.forms[0].submit()")
    wait_for(lambda: len(front.posts) == 3)
    assert front.posts == [403] * 3
    assert (look(proxy, request_id).json["state"], upstream.seen) == ("awaiting_authority", [])
    assert any("frame-ancestors" in error for error in browser.errors())

    browser.driver.get(console)
    assert fetch(f"{request}/approve", method="POST", body=approval, headers=JSON) == 200
    assert upstream.seen == ["POST /access/p-1"]
    # Without TLS, Chromium notes that it ignores this header.
    assert all("Cross-Origin-Opener-Policy" in error for error in browser.errors())
