import re

import segno
from playwright.sync_api import expect

from fakes.computer import Computer
from tests.browser.app import IPHONE_AGENT, PLAIN_HTTP_HOST

# The camera is a canvas that shows the code. All that follows getUserMedia is the app's own.
SHOW_TO_CAMERA = """async source => {
    const picture = Object.assign(new Image(), { src: source });
    await picture.decode();
    const canvas = Object.assign(document.createElement("canvas"), { width: picture.width, height: picture.height });
    setInterval(() => canvas.getContext("2d").drawImage(picture, 0, 0), 50);
    navigator.mediaDevices.getUserMedia = async () => (window.camera = canvas.captureStream());
}"""


def test_a_link_pairs_once_lands_on_the_roster_and_leaves_no_token_in_the_address(node, new_app):
    link, app, latecomer = node.link(), new_app(), new_app()

    app.page.goto(link)
    app.connected(node)
    assert app.page.url == f"{node.url}/#/"
    app.page.reload()
    app.connected(node)

    latecomer.page.goto(link)
    expect(latecomer.page.get_by_role("alert")).to_contain_text("has been used, or has expired.Run relay-node pair")
    assert latecomer.accessibility_findings() == []
    latecomer.page.goto(link[:-3])
    expect(latecomer.page.get_by_role("alert")).to_contain_text("not a whole pairing link")
    assert [device["role"] for device in node.call("device.list")] == ["owner"]


def test_the_app_works_on_plain_http(node, worker, new_app):
    app = new_app().pair(node, through=node.url.replace("127.0.0.1", PLAIN_HTTP_HOST))
    assert app.page.evaluate("[isSecureContext, typeof crypto.subtle]") == [False, "undefined"]

    app.open("worker").say("SAY: ```sh\\nmake\\n```")
    app.press("Copy")
    expect(app.button("Copied")).to_be_visible()
    app.box.press("Control+v")
    expect(app.box).to_have_value("make")

    app.back()
    app.page.get_by_role("link", name="Settings").click()
    expect(app.page.get_by_role("switch", name="Notifications need https")).to_be_disabled()


def test_an_iphone_is_offered_the_home_screen_before_the_link_is_spent(node, new_app):
    safari = new_app(user_agent=IPHONE_AGENT, permissions=["clipboard-read", "clipboard-write"])
    safari.page.goto(node.link())
    safari.press("Copy the link")
    expect(safari.button("Copied")).to_be_visible()
    assert safari.accessibility_findings() == []
    assert node.call("device.list") == []

    installed = new_app(user_agent=IPHONE_AGENT)
    installed.page.goto(node.url)
    installed.page.get_by_label("Pairing link").fill(safari.page.evaluate("navigator.clipboard.readText()"))
    assert installed.accessibility_findings() == []
    installed.press("Pair")
    installed.connected(node)


def test_the_app_scans_a_code_and_then_turns_the_camera_off(node, new_app):
    app = new_app()
    app.page.goto(node.url)
    app.page.evaluate(SHOW_TO_CAMERA, segno.make(node.link()).png_data_uri(scale=6))
    app.press("Scan the code")
    app.connected(node)
    app.page.wait_for_function("() => !camera.active")


def test_one_app_holds_computers_on_different_relays_and_remembers_one_that_is_off(app, node, world, model, tmp_path):
    other = Computer(tmp_path / "other", model.url)
    laptop = world.installation(other).up(name="laptop")
    laptop.spawn(cli="codex", cwd=other.project, name="traveller")

    app.page.goto(laptop.link().replace(laptop.url, node.url))
    expect(app.page.get_by_role("heading")).to_have_text("Add another computer?")
    app.page.get_by_role("link", name="Cancel").click()

    app.add(laptop).open("traveller").say("hello")
    expect(app.replies).to_have_text(["echo: hello"])
    app.back()

    laptop.stop()
    app.page.reload()
    expect(app.computer("laptop").get_by_role("status")).to_have_text(re.compile(r"Offline since \d"))
    expect(app.computer("desk").get_by_role("status")).to_have_text("Connected")
    expect(app.row("traveller")).to_be_visible()
    assert app.accessibility_findings() == []


def test_a_revoked_device_is_cut_off_but_keeps_its_pairing_until_the_person_says(app, node, new_app):
    tablet = new_app(user_agent="Android").pair(node)
    app.page.get_by_role("link", name="Settings").click()
    expect(app.page.get_by_text("This device", exact=True)).to_be_visible()
    assert app.accessibility_findings() == []
    app.press("Revoke Android browser")
    app.press("Revoke", app.sheet)
    expect(app.page.get_by_text("Android browser")).to_have_count(0)

    expect(tablet.computer("desk").get_by_role("status")).to_have_text("Not paired")
    tablet.page.reload()
    tablet.press("Forget…")
    tablet.press("Forget", tablet.sheet)
    expect(tablet.page.get_by_label("Pairing link")).to_be_visible()

    app.press("Forget")
    app.press("Forget", app.sheet)
    expect(app.page.get_by_label("Pairing link")).to_be_visible()
    assert node.call("device.list") == []
