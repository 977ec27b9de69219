import anyio
import pytest
from playwright.sync_api import expect

from relay_node.client.connection import Connection
from relay_protocol import RelayError
from relay_protocol.keys import KeyPair
from relay_protocol.links import PairingLink
from tests.support.processes import eventually


def test_a_turn_that_a_crash_cut_off_is_shown_and_a_message_goes_on(app, worker, node, model):
    app.open("worker").say("HOLD: for ever")
    model.wait_for("HOLD: for ever")

    node.stop(kill=True)
    node.json("down")  # Or the turn would outlast the crash.
    node.restart()

    expect(app.status).to_have_text("Cut off")
    expect(app.page.get_by_role("alert")).to_contain_text("cut off when the node stopped")
    app.say("SAY: going on")
    expect(app.replies.last).to_have_text("going on")


def test_the_owner_checks_the_node_backs_it_up_and_reads_its_log(app, worker, node):
    app.page.get_by_role("link", name="Settings").click()
    app.press("Check desk")
    expect(app.sheet).to_contain_text("GiB free")

    app.press("Back up now")

    expect(app.sheet).to_contain_text("Saved 1 agent and 1 device")
    assert len(list(node.home.glob("backups/*.zip"))) == 1
    assert app.accessibility_findings() == []
    app.press("Show the log")
    expect(app.sheet).to_contain_text("agent.spawned")


@pytest.mark.thorough
def test_changed_settings_are_offered_refused_and_then_applied_in_mid_turn(worker, node, model, new_app):
    node.call("agent.send", agent="worker", text="HOLD: a\nSAY: finished")
    model.wait_for("HOLD: a")
    node.settings("max_agent = 3")
    app = new_app().pair(node)

    app.page.get_by_role("button", name="The settings have changed").click()
    app.press("Restart", app.sheet)
    expect(app.sheet.get_by_role("alert")).to_contain_text("unknown key max_agent")
    assert app.accessibility_findings() == []
    app.press("Cancel")
    node.settings("max_agents = 3")
    app.page.get_by_role("link", name="Settings").click()
    app.press("Restart desk")
    app.press("Restart", app.sheet)

    expect(app.page.get_by_text("desk has restarted")).to_be_visible()
    expect(app.page.get_by_text("As they are on disk")).to_be_visible()
    expect(app.page.get_by_role("alert")).to_have_count(0)
    model.release("a")
    assert node.call("agent.wait", agent="worker")["reply"] == "finished"


def test_the_app_pairs_and_connects_while_strangers_are_turned_away(node, new_app):
    link, refused = PairingLink.parse(node.link()), []

    async def flood():
        while True:
            try:
                await (await Connection.through("desk", link.relay, link.node_key, KeyPair.generate())).close()
            except RelayError:
                refused.append(True)
                await anyio.sleep(0.005)

    with node.in_background(flood):
        eventually(lambda: refused)
        app = new_app()
        sockets = []
        app.page.on("websocket", lambda socket: sockets.append(socket))
        app.pair(node)

    assert len(sockets) == 2
