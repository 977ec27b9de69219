"""The app on a shared terminal that the test scripts."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.toy_terminal import ToyTerminal


@pytest.fixture
def toy(computer, node):
    with ToyTerminal(computer, node, "hello", title="builder") as toy:
        yield toy


@pytest.mark.thorough
def test_a_message_is_on_its_way_until_it_is_saved_and_the_screen_outlives_the_terminal(computer, node, toy, app):
    outgoing, foot = app.messages.locator(".outgoing"), app.page.locator(".foot")
    toy.join()
    expect(app.row("builder").get_by_role("img", name="Shared")).to_be_visible()
    expect(app.row("builder").locator(".row-facts > *")).to_have_text(["Idle", "Claude Code", "Terminal"])
    link = app.page.url.partition("#")[0] + app.row("builder").get_by_role("link").get_attribute("href")
    app.page.goto(link.replace(toy.id, toy.conversation))
    expect(app.page).to_have_url(link)
    expect(foot.locator(".terminal-facts > span")).to_have_text(["toy", "Ask (default)"])
    expect(app.button("Attach a file")).to_be_visible()  # And no picture.
    app.press("Actions")
    offered = ["Fork", "Try several ways", "Changes", "Files", "Branches and forks", "Export"]
    expect(app.sheet.get_by_role("listitem")).to_have_text(offered)
    app.press("Close")

    # The terminal saves one of two messages, and its turn ends.
    toy.begin()
    toy.tell({"type": "text", "text": "Thinking"})
    expect(app.replies).to_have_text(["echo: hello", "Thinking"])
    for _ in range(2):
        app.say("go on")
        assert toy.next_order()["text"] == "go on"
    expect(outgoing.get_by_role("status")).to_have_text(["In the terminal, to be read at the next step"] * 2)
    toy.finish("go on")
    expect(outgoing.get_by_role("status")).to_have_text(["The terminal stopped without reading this"])
    expect(app.messages.get_by_role("article", name="You", exact=True)).to_have_text(["hello", "go on"])
    app.press("Send again")
    assert toy.next_order()["text"] == "go on"

    # A node that has restarted no longer knows which message that was.
    app.box.fill("What is the code word?")
    node.restart()
    expect(app.status).to_have_text("Out of touch")
    toy.join().begin()
    toy.finish("go on")
    expect(app.replies).to_have_text(["echo: hello", "echo: go on", "echo: go on"])
    expect(outgoing).to_have_count(0)

    toy.move_to(computer.converse("claude", "the code word is heron", title="second"))
    expect(app.replies).to_have_text(["echo: the code word is heron"])
    toy.close()
    expect(foot).to_contain_text("The terminal has closed.")
    app.press("Send")
    expect(app.replies).to_have_text(["echo: the code word is heron", "The code word is heron."])
    expect(app.page).to_have_url(re.compile(f"/{node.agent('second')['id']}$"))

    # As a notification's link does, on a device that never saw the terminal.
    app.page.evaluate(
        "Object.keys(localStorage).filter(key => /snapshot/.test(key)).map(key => delete localStorage[key])"
    )
    app.page.goto("about:blank")
    app.page.goto(link)
    expect(app.title).to_have_text("second")


def test_sharing_is_offered_once_and_a_terminal_above_the_ceiling_takes_answers_but_no_words(computer, node, toy, app):
    offer = app.page.get_by_role("button", name="Share your terminals")
    expect(offer).to_be_visible()
    app.press("Dismiss the offer")
    app.page.reload()
    app.open("builder")
    expect(offer).to_have_count(0)
    app.press("Set up")
    expect(app.sheet).to_contain_text("A mod in its skills folder")
    assert not node.call("terminal.status")["installed"]
    app.press("Install")
    expect(app.sheet).to_contain_text("terminals.json")
    app.press("Done")
    [unshared] = node.call("terminal.status")["terminals"]
    expect(app.page.locator(".foot")).to_contain_text(unshared["why_not"].replace("`", ""))
    app.back()

    toy.mode = "bypassPermissions"
    toy.join(invited=False).begin()
    toy.ask("1", command="make")
    app.roster.get_by_role("region", name="Needs you").get_by_role("link", name="builder Run: make").click()
    expect(app.page.locator(".foot")).to_contain_text("above the computer's ceiling")
    expect(app.page.locator(".foot").get_by_role("button")).to_have_text(["Fork to keep talking", ""])
    expect(app.box.or_(app.button("Deny with a note"))).to_have_count(0)
    assert app.accessibility_findings() == []
    app.press("Allow")
    assert toy.next_order()["type"] == "answer"
    app.press("Stop")
    assert toy.next_order()["type"] == "interrupt"

    app.back()
    app.page.get_by_role("link", name="Settings").click()
    app.press("Show the terminals on desk")
    expect(app.sheet.get_by_role("list", name="Open now").locator("p > *")).to_have_text(["builder", "Shared"])
    app.press("Uninstall…")
    app.press("Uninstall")
    expect(app.sheet).to_contain_text("Sharing is off")
    assert node.call("terminal.list") == []
