"""Headless Chromium, driven by what a person sees, and a single sign-on proxy to put before it."""

import json
import os
import shutil
from contextlib import contextmanager, suppress

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver.chrome.service import Service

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
TEXT = "(document.querySelector('dialog[open]') ?? document.body)?.innerText"
UNTIL = """
    const [argument, hurries] = arguments;
    const test = %s;
    return (async () => {
      for (let tries = 0; tries < 10; tries++) {
        const found = test(argument);
        if (found) return found;
        await new Promise((resolve) => setTimeout(resolve, 30));
      }
      if (hurries) document.dispatchEvent(new Event("visibilitychange"));
    })();
"""
FIRST_SHOWN = """(xpath) => {
    const found = document.evaluate(xpath, document);
    for (let element; (element = found.iterateNext()); ) {
      if ((element.closest("select") ?? element).checkVisibility()) return element;
    }
}"""
GREEN_THINGS = """
    const isGreen = (colour) => {
      const [red, green, blue] = colour.match(/\\d+/g).map(Number);
      return green > red + 8 && green > blue + 8;
    };
    return [...document.querySelectorAll("body *")].filter((element) => {
      const { color, backgroundColor, borderLeftColor } = getComputedStyle(element);
      return element.checkVisibility() && [color, backgroundColor, borderLeftColor].some(isGreen);
    }).map((element) => element.textContent);
"""
UNFIT_FOR_A_PHONE = """
    const targets = "a, button, select, textarea, .choice, input:not(.choice input)";
    const small = [...document.querySelectorAll(targets)].filter((element) => {
      const { width, height } = element.getBoundingClientRect();
      return element.checkVisibility() && Math.min(width, height) < 44;
    });
    const wide = [...document.querySelectorAll("html, dialog, #dialog-body, #operations")].filter(
      (element) => element.scrollWidth > Math.min(element.clientWidth, screen.width),
    );
    return [...small, ...wide].map((element) => element.outerHTML.slice(0, 120));
"""


def installed(program):
    path = shutil.which(program)
    assert path, f"{program} is not on the PATH"
    return path


class Browser:
    # Whether waiting for something makes the page poll sooner, as `poll` does.
    hurries = True

    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = installed("chromium")
        for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(installed("chromedriver")), options=options)

    def until(self, test, argument):
        """Waits inside the page, which costs less than asking it again and again."""

        def holds():
            # A page that is being left cannot be read.
            with suppress(WebDriverException):
                return self.run(UNTIL % test, argument, self.hurries)

        return wait_for(holds, argument)

    def find(self, xpath):
        """Waits for the first match that is shown."""
        return self.until(FIRST_SHOWN, IN_REACH + xpath)

    def press(self, label, within=""):
        """A button or a link."""
        self.find(f'{within}//*[self::button or self::a][starts-with(., "{label}")]').click()

    def choose(self, label):
        self.find(f'//label[starts-with(., "{label}")]').click()

    def field(self, label):
        return self.find(f'//*[@id = //label[starts-with(., "{label}")]/@for]')

    @property
    def text(self):
        return self.run(f"return {TEXT}")

    @property
    def focused(self):
        return self.driver.switch_to.active_element

    def sees(self, words):
        try:
            self.until(f"(words) => {TEXT}?.includes(words)", words)
        except AssertionError as error:
            raise AssertionError(f"{error} in:\n{self.text}") from None

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def poll(self):
        """Spares the wait for the page's next poll, by coming back to its tab."""
        self.run("document.dispatchEvent(new Event('visibilitychange'))")

    def paste(self, text):
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def is_in_view(self, element):
        """Whether its middle is on the screen, with nothing over it."""
        script = """
            const { x, y, width, height } = arguments[0].getBoundingClientRect();
            return arguments[0].contains(document.elementFromPoint(x + width / 2, y + height / 2));
        """
        return self.run(script, element)

    def green_things(self):
        return self.run(GREEN_THINGS)

    def unfit_for_a_phone(self):
        """Targets too small for a finger, and whatever scrolls sideways."""
        return self.run(UNFIT_FOR_A_PHONE)

    @contextmanager
    def as_phone(self):
        screen = {"width": 375, "height": 667, "deviceScaleFactor": 1, "mobile": True}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        try:
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def start_afresh(self):
        """A later server may get the port that this tab has a token for."""
        self.run("if (location.protocol === 'http:') sessionStorage.clear()")
        self.driver.get("about:blank")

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

    def __init__(self, proxy, user, groups, prefix="/holdfast"):
        self.admin_address = proxy.admin_address
        self.prefix = prefix
        self.identity = [("X-Forwarded-User", user), ("X-Forwarded-Groups", groups)]
        self.posts = []
        super().__init__(self.relay)

    def relay(self, request):
        if not request.target.startswith(self.prefix + "/"):
            return wire.response(404)
        line = wire.encoded(request.start_line.replace(self.prefix, "", 1) + "\r\n")
        with wire.Connection(self.admin_address) as admin:
            admin.send(line + wire.header_lines(request.headers + self.identity) + b"\r\n")
            admin.send(request.body)
            answer = admin.response()
        if request.method == "POST":
            self.posts.append(answer.status)
        headers = [(name, value) for name, value in answer.headers if name != "content-length"]
        return wire.response(answer.status, answer.body, headers)

    @property
    def console(self):
        return f"{self.url}{self.prefix}/"
