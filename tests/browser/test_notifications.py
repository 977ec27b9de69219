"""From the switch in the app to the notification, with a loopback push service in place of the browser maker's."""

import json
import os
import queue
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import http_ece
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from playwright.sync_api import expect
from py_vapid.utils import b64urlencode

from fakes.computer import Computer
from tests.support.processes import eventually

pytestmark = pytest.mark.whole_browser

SUBSCRIBE_ON_LOOPBACK = """({ endpoint, keys }) => {
    PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
        window.serverKey = [...new Uint8Array(applicationServerKey)];
        window.subscribed = { endpoint, getKey: name => new Uint8Array(keys[name]).buffer, unsubscribe() {} };
        return subscribed;
    };
    PushManager.prototype.getSubscription = async () => window.subscribed ?? null;
}"""
# In the worker, since asking the page for its notifications can miss one that is just being shown.
WATCH_NOTIFICATIONS = """() => {
    const show = registration.showNotification.bind(registration);
    self.shown = new Promise(resolve => {
        registration.showNotification = (title, options) =>
            show(title, options).then(() => resolve({ title, ...options }));
    });
}"""

# Safari replaces no notification by its tag.
IGNORE_TAGS = """() => {
    const show = registration.showNotification.bind(registration);
    self.pushes = 0;
    registration.showNotification = (title, { tag, renotify, ...options }) => show(title, options).then(() => pushes++);
}"""
TITLES = "async () => (await registration.getNotifications()).map(({ title }) => title).sort()"


class PushService(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.posts, self.refusal = queue.Queue(), None
        self._key, self._auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        public = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        keys = {"p256dh": list(public), "auth": list(self._auth)}
        self.subscription = {"endpoint": f"http://127.0.0.1:{self.server_port}/push", "keys": keys}

    def next_notice(self):
        """Return the decrypted payload and the header that signs it."""
        body, signature = self.posts.get(timeout=40)
        return json.loads(http_ece.decrypt(body, private_key=self._key, auth_secret=self._auth)), signature


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        refusal = self.server.refusal
        self.server.posts.put((self.rfile.read(int(self.headers["Content-Length"])), self.headers["Authorization"]))
        self.send_response(403 if refusal else 201)
        self.end_headers()
        self.wfile.write(refusal or b"")


@pytest.fixture
def service():
    with PushService() as service:
        threading.Thread(target=service.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield service
        service.shutdown()


def test_one_subscription_hears_from_every_computer_and_an_agent_can_be_muted(service, world, model, new_app, tmp_path):
    nodes = []
    for name in ("desk", "laptop"):
        computer = Computer(tmp_path / name, model.url)
        node = world.installation(computer)
        node.settings("[push]\nallow_loopback = true\n")
        node.up(name=name).spawn(cli="claude", cwd=computer.project, name=f"on-{name}")
        nodes.append(node)
    desk, laptop = nodes
    app = new_app(permissions=["notifications"]).pair(desk).add(laptop)
    app.page.evaluate(SUBSCRIBE_ON_LOOPBACK, service.subscription)

    app.page.get_by_role("link", name="Settings").click()
    app.page.get_by_role("switch").click()
    expect(app.page.get_by_role("switch")).to_be_checked()
    app.back()
    # Each computer answers these after it has taken the subscription.
    for name, action in [("on-desk", "Mute"), ("on-laptop", "Mute"), ("on-laptop", "Unmute")]:
        app.press(f"Actions for {name}")
        app.press(action)
        expect(app.row(name).get_by_label("Muted")).to_have_count(1 if action == "Mute" else 0)

    desk.ask("on-desk", "this one is muted")
    laptop.ask("on-laptop", "SAY: All done.")
    finished, laptop_signature = service.next_notice()
    assert (finished["title"], finished["body"]) == ("on-laptop has finished", "All done.")

    app.press("Actions for on-desk")
    app.press("Unmute")
    expect(app.row("on-desk").get_by_label("Muted")).to_have_count(0)
    desk.call("agent.send", agent="on-desk", text="RUN: touch it")
    notice, desk_signature = service.next_notice()
    key = b64urlencode(bytes(app.page.evaluate("serverKey")))
    assert desk_signature.endswith(f"k={key}")
    assert laptop_signature.endswith(f"k={key}")

    app.page.wait_for_function("() => navigator.serviceWorker.controller")
    [service_worker] = app.page.context.service_workers
    service_worker.evaluate(WATCH_NOTIFICATIONS)
    devtools = app.page.context.new_cdp_session(app.page)
    devtools.send("ServiceWorker.enable")
    devtools.send(
        "ServiceWorker.deliverPushMessage", {"origin": desk.url, "registrationId": "0", "data": json.dumps(notice)}
    )
    shown = service_worker.evaluate("shown")
    assert shown["title"] == "on-desk needs you"
    app.page.goto(f"{desk.url}/{shown['data']['hash']}")
    expect(app.page.get_by_role("region", name="Run this command?")).to_contain_text("touch it")


@pytest.mark.thorough
def test_a_test_shows_which_step_fails_and_answered_approvals_are_closed(service, world, computer, new_app):
    node = world.installation(computer)
    node.settings("[push]\nallow_loopback = true\n")
    node.up().spawn(cli="claude", cwd=computer.project, name="worker")
    app = new_app(permissions=["notifications"]).pair(node)
    page = app.page
    page.evaluate(SUBSCRIBE_ON_LOOPBACK, service.subscription)
    page.wait_for_function("() => navigator.serviceWorker.controller")
    [service_worker] = page.context.service_workers
    service_worker.evaluate(IGNORE_TAGS)
    devtools = page.context.new_cdp_session(page)
    devtools.send("ServiceWorker.enable")

    def deliver(notice):
        before = service_worker.evaluate("pushes")
        message = {"origin": node.url, "registrationId": "0", "data": json.dumps(notice)}
        devtools.send("ServiceWorker.deliverPushMessage", message)
        eventually(lambda: service_worker.evaluate("pushes") > before)

    def step(title):
        return page.get_by_role("listitem").filter(has_text=re.compile(f"^{title}"))

    service.refusal = b"the key <b>does not</b> correspond"
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("switch").click()
    app.press("Send a test")
    expect(step("Push service")).to_contain_text("refused it (HTTP 403: the key does not correspond)")
    expect(step("Arrival")).to_contain_text("Not tried")
    expect(page.get_by_text("The last notification from desk was not sent.")).to_be_attached()
    service.next_notice()

    service.refusal = None
    app.press("Renew")
    test, _ = service.next_notice()
    expect(step("Push service")).to_contain_text("accepted it")
    expect(step("Arrival")).to_contain_text("Waiting")
    deliver(test)
    expect(step("Arrival")).to_contain_text("It arrived on")
    expect(page.get_by_text("was not sent")).to_have_count(0)

    node.call("agent.send", agent="worker", text="RUN: touch it")
    asking, _ = service.next_notice()
    deliver(asking | {"title": "an earlier one"})
    # Again if need be: Chromium can forget one that is being shown while the page lists them.
    eventually(lambda: deliver(asking) or service_worker.evaluate(TITLES) == ["Notifications work", "worker needs you"])
    node.call("approval.answer", id=node.approval()["id"], decision="deny")
    eventually(lambda: service_worker.evaluate(TITLES) == ["Notifications work"])

    viewer = new_app(permissions=["notifications"]).pair(node, "viewer")
    viewer.page.get_by_role("link", name="Settings").click()
    expect(viewer.page.get_by_text("A viewer gets none.")).to_be_visible()
    expect(viewer.page.get_by_role("switch")).to_be_disabled()
