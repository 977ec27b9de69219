"""The app while its node restarts, crashes or is upgraded."""

import re
import shutil
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from relay_node.relay.app_files import BUNDLE
from tests.support.processes import eventually

# Notes every error and every toast, however briefly it shows.
NOTE_ALARMS = """() => {
    window.alarms = new Set();
    const shown = () => [...document.querySelectorAll("[role=alert], .toast")].map((each) => each.textContent);
    const note = () => shown().filter(Boolean).forEach((text) => alarms.add(text));
    new MutationObserver(note).observe(document.body, { childList: true, subtree: true });
}"""


def test_a_reply_a_place_a_card_and_a_sheet_outlast_a_restart_and_a_crash(node, worker, model, app):
    node.ask("worker", "SAY: " + "\\n\\n".join(f"line {number}" for number in range(60)))
    app.open("worker").say("HOLD: first\nRUN: touch made\n" + "TOOL: Missing {}\n" * 55 + "HOLD: last\nSAY: aaabbbccc")
    expect(app.replies.last).to_have_text("One")
    app.page.evaluate(NOTE_ALARMS)
    app.box.fill("half a thought")
    app.press("Fork")
    app.sheet.get_by_label("Name").fill("typed")

    node.json("restart")
    model.release("first")
    expect(app.page.locator(".approval")).to_contain_text("touch made")
    expect(app.sheet.get_by_label("Name")).to_have_value("typed")
    app.press("Close", app.sheet)
    line = app.messages.get_by_text("line 20", exact=True)
    line.scroll_into_view_if_needed()
    expect(app.button("Go to the newest message")).to_be_visible()
    place = line.bounding_box()["y"]

    # More than a page of messages comes while the node is away.
    node.call("approval.answer", id=node.approval()["id"], decision="allow")
    node.stop(kill=True)
    eventually(lambda: any(len(request.results) == 56 for request in model.requests))
    node.restart()
    expect(app.replies.last).to_have_text("aaa")
    model.release("last")

    expect(app.status).to_have_text("Idle")
    expect(app.replies).to_have_text([re.compile("line 0"), "One moment.", "aaabbbccc"])
    assert line.bounding_box()["y"] == place
    expect(app.box).to_have_value("half a thought")
    assert app.page.evaluate("[...alarms]") == []


@contextmanager
def serving(folder):
    """Gives the port, and the paths that were asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=folder)

        def send_head(self):
            asked.append(self.path)
            del self.headers["If-Modified-Since"]
            if self.path == "/?build" and (folder / "promised.html").exists():
                self.path = "/promised.html"
            return super().send_head()

        def end_headers(self):
            self.send_header("Cache-Control", "no-cache")
            super().end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield server.server_address[1], asked
        finally:
            server.shutdown()


def another_build(folder, name):
    """Return its page. As after any real change, an asset has another name, and so the worker differs too."""
    [style] = folder.glob("assets/app-*.css")
    style.rename(style.with_name(name))
    (folder / "worker.js").write_text((folder / "worker.js").read_text().replace(style.name, name))
    return (folder / "index.html").read_text().replace(style.name, name)


@pytest.mark.thorough
def test_the_app_becomes_a_newer_build_once_nothing_would_be_lost(tmp_path, node, worker, network, roaming_app):
    app, folder = roaming_app, shutil.copytree(BUNDLE, tmp_path / "bundle")
    app.page.wait_for_function("() => navigator.serviceWorker.controller")
    app.open("worker").say("ASK: Which? | red | blue")
    own_answer = app.page.get_by_placeholder("Or in your own words")
    own_answer.fill('a "green" one')
    app.box.fill("half a thought")
    app.page.locator("input[type=file]").set_input_files(BUNDLE / "icon-192.png")
    expect(app.page.get_by_alt_text("Attachment 1")).to_be_visible()
    app.press("Fork")
    app.sheet.get_by_label("Name").fill("typed")
    app.page.clock.install()

    def reconnect_and_idle():
        """Time passes at once, so that the app has had every chance to reload."""
        with app.page.expect_event("requestfinished", lambda request: request.url.endswith("?build")):
            network.cut()
            network.mend()
        for _ in range(3):
            app.page.clock.run_for(2_000)

    with serving(folder) as (port, asked):
        network.files = ("127.0.0.1", port)
        (folder / "index.html").write_text(another_build(folder, "app-newer.css"))
        reconnect_and_idle()
        expect(app.sheet.get_by_label("Name")).to_have_value("typed")
        assert "/assets/app-newer.css" not in asked

        with app.page.expect_event("load"):
            app.press("Close", app.sheet)
        expect(app.page.locator("link[rel=stylesheet]").first).to_have_attribute("href", "./assets/app-newer.css")
        expect(app.box).to_have_value("half a thought")
        expect(own_answer).to_have_value('a "green" one')
        expect(app.page.get_by_alt_text("Attachment 1")).to_be_visible()

        # An address that promises a build and then serves the old one is believed once.
        shutil.copy(folder / "assets/app-newer.css", folder / "assets/app-promised.css")
        (folder / "promised.html").write_text((folder / "index.html").read_text().replace("app-newer", "app-promised"))
        with app.page.expect_event("load"):
            network.cut()
            network.mend()
        expect(app.status).to_have_text("Needs you")
        reconnect_and_idle()
        assert asked.count("/assets/app-promised.css") == 1
