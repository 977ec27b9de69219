"""From the switch in the app to the notification, with a loopback push service in place of the browser maker's."""

import json
import os
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import http_ece
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from playwright.sync_api import expect
from py_vapid.utils import b64urlencode

from fakes.computer import Computer

pytestmark = pytest.mark.whole_browser

SUBSCRIBE_ON_LOOPBACK = """({ endpoint, keys }) => {
    PushManager.prototype.subscribe = async ({ applicationServerKey }) => {
        window.serverKey = [...new Uint8Array(applicationServerKey)];
        return { endpoint, getKey: name => new Uint8Array(keys[name]).buffer };
    };
}"""
# In the worker, since asking the page for its notifications can miss one that is just being shown.
WATCH_NOTIFICATIONS = """() => {
    const show = registration.showNotification.bind(registration);
    self.shown = new Promise(resolve => {
        registration.showNotification = (title, options) =>
            show(title, options).then(() => resolve({ title, ...options }));
    });
}"""


class PushService(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.posts = queue.Queue()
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
        self.server.posts.put((self.rfile.read(int(self.headers["Content-Length"])), self.headers["Authorization"]))
        self.send_response(201)
        self.end_headers()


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
    app.page.goto(f"{desk.url}/{shown['data']}")
    expect(app.page.get_by_role("region", name="Run this command?")).to_contain_text("touch it")
