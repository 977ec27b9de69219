"""The app in Chromium, and the steps that a person takes in it."""

import re
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

AXE = Path(__file__).parents[2] / "relay_node/web/app/node_modules/axe-core/axe.min.js"
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
IPHONE_AGENT = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148 Safari/604.1"
# Loopback under a name that is not a secure context, as a computer on the same network is not.
PLAIN_HTTP_HOST = "desk.test"
PATIENCE_MS = 40_000

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium(*, light=False):
    """`light` prefers the headless shell, which needs far less work and has no notifications."""
    names = ["chromium-headless-shell"] * light + ["chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "The browser tests need Chromium on the PATH."
    flags = [f"--host-resolver-rules=MAP {PLAIN_HTTP_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        env = {"HOME": home, "PATH": "/usr/bin:/bin"}
        browser = playwright.chromium.launch(executable_path=program, args=flags, env=env)
        try:
            yield browser
        finally:
            browser.close()


class App:
    """One tab. `faults` collects what must never happen: an exception, a CSP violation or a foreign request."""

    def __init__(self, context):
        self.page = page = context.new_page()
        self.faults = []
        self.is_narrow = page.viewport_size == PHONE["viewport"]
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.faults.append(error.stack or error.message))
        page.on("console", self._note_console)
        page.on("request", self._note_request)
        self.sheet = page.get_by_role("dialog")
        self.roster = page.get_by_label("Roster", exact=True)
        self.messages = page.get_by_role("region", name="Messages")
        self.title = page.locator(".top-bar").get_by_role("heading")
        self.status = page.locator(".top-bar").get_by_role("status")
        self.box = page.get_by_role("textbox", name="Message")
        self.replies = self.messages.get_by_role("article", name="Agent", exact=True)

    def pair(self, node, role="owner", through=None):
        """Open a pairing link. `through` is another address for the node's relay."""
        self.page.goto(node.link(role).replace(node.url, through or node.url))
        return self.connected(node)

    def add(self, node, through=None):
        """Paste a pairing link into an app that is paired already."""
        self.page.get_by_role("link", name="Settings").click()
        self.page.get_by_role("link", name="Add a computer").click()
        self.page.get_by_label("Pairing link").fill(node.link().replace(node.url, through or node.url))
        self.press("Pair")
        return self.connected(node)

    def connected(self, node):
        expect(self.computer(node.name).get_by_role("status")).to_have_text("Connected")
        return self

    def lose(self, network):
        """As a phone that knows it has no signal, and so does not wait to say so."""
        network.cut()
        self.page.evaluate("dispatchEvent(new Event('offline'))")
        expect(self.status).to_contain_text("Offline since")

    def computer(self, name):
        return self.roster.get_by_role("region", name=name, exact=True)

    def row(self, title):
        return self.roster.get_by_role("listitem").filter(has=self.page.get_by_text(title, exact=True))

    def open(self, title):
        self.row(title).get_by_role("link").click()
        expect(self.title).to_have_text(title)
        return self

    def back(self):
        if self.is_narrow:
            self.page.get_by_role("link", name="Back", exact=True).click()
        else:
            self.page.go_back()
        expect(self.title).to_have_count(0)

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def press(self, name, within=None):
        self.button(name, within).click()

    def act(self, *path, on=None):
        """Choose from the open conversation's menu, or from that of the row `on`."""
        self.press(f"Actions for {on}" if on else "Actions")
        self.choose(*path)

    def choose(self, *path):
        """From the menu that is open: an item, or a submenu and its item."""
        for label in path:
            self.sheet.get_by_role("button", name=label, exact=True).or_(
                self.sheet.locator(".submenu").get_by_role("button", name=re.compile(f"^{label}"))
            ).click()

    def say(self, text):
        expect(self.sheet).to_have_count(0)  # Beneath a sheet, the box takes no text.
        self.box.fill(text)
        self.press("Send")
        expect(self.box).to_have_value("")

    def ask(self, text):
        """Send a message that the model echoes, and wait for the end of the turn."""
        self.say(text)
        expect(self.replies.last).to_have_text(f"echo: {text}")
        expect(self.status).to_have_text("Idle")

    def act_on(self, message, action=None):
        """Open the menu of one of the person's messages, and choose from it."""
        prompt = self.messages.locator(".prompt").filter(has_text=message)
        self.press("Fork or rewind from this message", prompt)
        if action:
            self.press(action, self.sheet)

    def confirm_fork(self, name=None, task=None):
        if name:
            self.sheet.get_by_label("Name").fill(name)
        if task:
            self.sheet.get_by_label("Task").fill(task)
        self.press("Fork", self.sheet)

    def fork_by_name(self, reference, computer="desk"):
        self.page.get_by_role("searchbox").fill(reference)
        self.press(f"Fork “{reference}” by name or id", self.computer(computer))

    def swipe(self, title, pixels=130, *, release=True):
        self.drag(self.row(title), left=pixels, release=release)

    def drag(self, target, *, left=0, down=0, release=True):
        """With real touch events, so that the browser decides between scrolling and swiping as on a phone."""
        box = target.bounding_box()
        x, y = box["x"] + box["width"] - 80, box["y"] + box["height"] / 2
        devtools = self.page.context.new_cdp_session(self.page)
        for step in range(6):
            point = {"x": x - left * step / 5, "y": y + down * step / 5}
            devtools.send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": [point]}
            )
        if release:
            devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def long_press(self, target):
        """A finger stays down until the menu has opened."""
        target.scroll_into_view_if_needed()
        box = target.bounding_box()
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        devtools = self.page.context.new_cdp_session(self.page)
        devtools.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [point]})
        expect(self.sheet).to_be_visible()
        devtools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def accessibility_findings(self):
        """Everything that axe-core finds on the screen, of any severity, in light and in dark."""
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        findings = []
        for scheme in ("dark", "light"):
            self.page.emulate_media(color_scheme=scheme)
            for violation in self.page.evaluate("axe.run({ resultTypes: ['violations'] })")["violations"]:
                findings += [(scheme, violation["id"], node["html"][:200]) for node in violation["nodes"]]
        return findings

    def _note_console(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)

    def _note_request(self, request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1", PLAIN_HTTP_HOST):
            self.faults.append(f"requested {request.url}")
