"""Headless Chromium, driven by what a person sees, and a single sign-on proxy to put before it."""

import json
import os
import shutil

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from . import wire
from .server import Server
from .waiting import wait_for

FLAGS = [
    "--headless",
    "--window-size=1280,1000",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# An open dialog is modal, so it is all that a person can reach.
IN_REACH = "(//dialog[@open] | //body[not(//dialog[@open])])"


def installed(program):
    path = shutil.which(program)
    assert path, f"{program} is not on the PATH"
    return path


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = installed("chromium")
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(installed("chromedriver")), options=options)

    def find(self, xpath):
        """Waits for the first match that is shown."""

        def shown():
            try:
                found = self.driver.find_elements(By.XPATH, IN_REACH + xpath)
                return next((element for element in found if element.is_displayed()), None)
            except StaleElementReferenceException:
                return None

        return wait_for(shown, xpath)

    def press(self, label, within=""):
        self.find(f'{within}//button[starts-with(., "{label}")]').click()

    def choose(self, label):
        self.find(f'//label[starts-with(., "{label}")]').click()

    def field(self, label):
        return self.find(f'//*[@id = //label[starts-with(., "{label}")]/@for]')

    @property
    def text(self):
        return self.driver.find_element(By.XPATH, IN_REACH).text

    @property
    def focused(self):
        return self.driver.switch_to.active_element

    def sees(self, words):
        try:
            wait_for(lambda: words in self.text, repr(words))
        except AssertionError as error:
            raise AssertionError(f"{error} in:\n{self.text}") from None

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def requested_urls(self):
        """Since this was last asked."""
        events = [json.loads(e["message"])["message"] for e in self.driver.get_log("performance")]
        sent = [event for event in events if event["method"] == "Network.requestWillBeSent"]
        return [event["params"]["request"]["url"] for event in sent]

    def errors(self):
        """Exceptions and breaches of the content security policy, since this was last asked."""
        entries = self.driver.get_log("browser")
        return [
            e["message"] for e in entries if e["level"] == "SEVERE" and e["source"] != "network"
        ]


class SignOn(Server):
    """Serves the admin port under a prefix, and vouches for every request, as a cookie would."""

    PREFIX = "/holdfast"

    def __init__(self, proxy, user, groups):
        self.admin_address = proxy.admin_address
        self.identity = [("X-Forwarded-User", user), ("X-Forwarded-Groups", groups)]
        self.posts = []
        super().__init__(self.relay)

    def relay(self, request):
        if not request.target.startswith(self.PREFIX + "/"):
            return wire.response(404)
        line = wire.encoded(request.start_line.replace(self.PREFIX, "", 1) + "\r\n")
        with wire.Connection(self.admin_address) as admin:
            admin.send(line + wire.header_lines(request.headers + self.identity) + b"\r\n")
            admin.send(request.body)
            answer = admin.response()
        if request.method == "POST":
            self.posts.append(answer.status)
        headers = [(name, value) for name, value in answer.headers if name != "content-length"]
        return wire.response(answer.status, answer.body, headers)
