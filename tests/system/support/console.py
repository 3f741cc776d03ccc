"""What the tests of the console and of the fleet's page have in common, with their fixtures."""

import pytest
from selenium.webdriver import Keys

from . import credentials, keeping
from .admin import ISSUERS
from .waiting import wait_for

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
        "officers": {
            "members": {"claim": "groups", "contains": "privacy", "issuer": ISSUERS},
            "checklist": CHECKLIST,
        }
    },
}
SETTINGS = {
    "identity": {"trusted_header": {"subject": "X-Forwarded-User", "groups": "X-Forwarded-Groups"}},
    "admin": {
        "operators": {"claim": "groups", "contains": "sre", "issuer": ISSUERS},
        "trusted_proxies": ["127.0.0.1/32"],
    },
}

# The page is the same whichever store is behind it.
on_sqlite = pytest.mark.parametrize("store", ["sqlite"], indirect=True)


@pytest.fixture
def proxy(start_keeping, pdp):
    """In an outage."""
    pdp.fail()
    return start_keeping(RULES, **SETTINGS)


def console_of(proxy):
    return f"http://127.0.0.1:{proxy.admin_address[1]}/"


def enter_token(browser, token):
    field = browser.field("Access token")
    browser.paste(token)
    field.send_keys(Keys.ENTER)


def sign_in(browser, proxy, person, place=""):
    browser.driver.get(console_of(proxy) + place)
    enter_token(browser, credentials.token(**person))
    browser.until("(word) => document.querySelector('#freshness').innerText === word", "Live")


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


def row(key):
    return f'//*[self::tr or self::li][contains(@data-key, "{key}")]'


def keys_of_rows(browser, list_id="request-list"):
    script = "return [...document.querySelectorAll(arguments[0])].map((row) => row.dataset.key)"
    return browser.run(script, f"#{list_id} [data-key]")


def await_rows(browser, keys, list_id="request-list"):
    wait_for(lambda: keys_of_rows(browser, list_id) == keys, f"the rows {keys}")


def ticks(browser):
    return browser.run("return document.querySelectorAll('input:checked').length")


@pytest.fixture
def browser(chromium):
    chromium.requested_urls()
    yield chromium
    errors = chromium.errors()
    chromium.start_afresh()
    assert errors == []
