"""A phone's life: connections drop, die silently and come back, and pages reload."""

import pytest
from playwright.sync_api import expect

from tests.support.processes import eventually


def prompts(node, agent="worker"):
    history = node.call("conversation.history", source=agent)
    return [message["text"] for message in history["messages"] if message["role"] == "user"]


def test_approvals_outlive_a_dropped_connection_and_each_answer_reaches_its_own(computer, node, network, roaming_app):
    app, names = roaming_app, ["one", "two", "three"]
    for name in names:
        node.spawn(cli="claude", cwd=computer.project, name=name)
    app.open("one").say("RUN: touch one")
    expect(app.button("Allow")).to_be_enabled()

    app.lose(network)
    expect(app.button("Allow")).to_be_disabled()
    for name in names[1:]:
        node.call("agent.send", agent=name, text=f"RUN: touch {name}")
    node.until(lambda: len(node.call("approval.list")) == 3)
    network.mend()

    for answered, (name, answer) in enumerate(zip(names, ["Allow", "Deny", "Allow"], strict=True)):
        app.back()
        waiting = app.page.get_by_role("region", name="Needs you").get_by_role("link")
        expect(waiting).to_have_count(3 - answered)
        waiting.filter(has_text=f"touch {name}").click()
        app.press(answer)
        expect(app.status).to_have_text("Idle")
    assert sorted(path.name for path in computer.project.iterdir()) == ["one", "three"]


def test_a_reply_that_streams_across_a_drop_a_reload_and_a_restart_is_whole(node, worker, model, network, roaming_app):
    app = roaming_app
    app.open("worker").say("HOLD: rest\nSAY: aaabbbccc")
    expect(app.replies).to_have_text(["aaa"])
    app.box.fill("half a thought")
    app.page.reload()
    expect(app.replies).to_have_text(["aaa"])
    expect(app.box).to_have_value("half a thought")

    app.lose(network)
    model.release("rest")
    node.call("agent.wait", agent="worker")
    network.mend()
    expect(app.replies).to_have_text(["aaabbbccc"])

    # A restarted node has no events from before, so the app must notice and load again.
    network.cut()
    node.ask("worker", "SAY: unheard")
    node.restart()
    network.mend()
    app.page.evaluate("dispatchEvent(new Event('online'))")
    expect(app.replies).to_have_text(["aaabbbccc", "unheard"])
    expect(app.status).to_have_text("Asleep")


@pytest.mark.thorough
def test_a_message_on_a_connection_that_died_silently_arrives_once(node, worker, model, network, roaming_app):
    app = roaming_app.open("worker")
    expect(app.messages).to_contain_text("Nothing has been said yet")
    network.lose_answers()
    app.say("only once")
    model.wait_for("only once")
    expect(app.messages).to_contain_text("Sending…")

    expect(app.replies).to_have_text(["echo: only once"])
    expect(app.messages.locator(".outgoing")).to_have_count(0)
    assert prompts(node) == ["only once"]


def test_messages_written_offline_outlive_a_reload_and_arrive_in_order(node, worker, network, roaming_app):
    app = roaming_app.open("worker")
    app.lose(network)
    for text in ("first", "never mind", "second"):
        app.say(text)
    app.page.reload()
    expect(app.messages.get_by_text("Sends when desk is back")).to_have_count(3)
    app.button("Discard").nth(1).click()
    expect(app.button("Discard")).to_have_count(2)

    network.mend()
    expect(app.replies.last).to_contain_text("second")
    expect(app.status).to_have_text("Idle")
    assert prompts(node) == ["first", "second"]


@pytest.mark.thorough
def test_waiting_messages_are_discarded_in_every_tab_keep_their_order_and_outlive_their_agent(
    computer, node, worker, network, roaming_app, new_app
):
    node.spawn(cli="claude", cwd=computer.project, name="doomed")
    app = roaming_app.open("doomed")
    app.lose(network)
    app.say("a long thought")
    app.back()
    app.open("worker")
    for text in ("first", "never mind"):
        app.say(text)
    second_tab = new_app(beside=app)
    second_tab.page.goto(app.page.url)
    second_tab.button("Discard").nth(1).click()
    expect(app.messages.locator(".outgoing article")).to_have_text(["first"])

    node.call("agent.remove", agent="doomed")
    node.call("agent.pause", agent="worker")
    network.mend()
    for tab in (app, second_tab):
        tab.page.evaluate("dispatchEvent(new Event('online'))")
        expect(tab.messages).to_contain_text("Not sent. The agent is paused.")
    app.press("Resume")
    expect(app.status).to_have_text("Idle")
    app.say("second")
    expect(app.messages).to_contain_text("Waits for the message above")
    app.press("Try again")
    expect(app.replies.last).to_contain_text("second")
    expect(app.status).to_have_text("Idle")
    assert prompts(node) == ["first", "second"]

    app.back()
    app.page.get_by_role("link", name="Not sent to a removed agent").click()
    expect(app.messages).to_contain_text("a long thought")
    expect(app.button("Copy")).to_be_visible()
    assert app.accessibility_findings() == []
    app.press("Discard")
    expect(app.messages).to_have_count(0)


@pytest.mark.thorough
def test_a_rewind_outlives_a_lost_answer_and_a_message_the_nodes_restart(node, worker, model, network, roaming_app):
    for text in ("first", "second"):
        node.ask("worker", text)
    app = roaming_app.open("worker")
    app.act_on("second", "Rewind to here")
    network.lose_answers()
    app.press("Rewind", app.sheet)
    node.until(lambda: prompts(node) == ["first"])
    network.cut()
    network.mend()
    expect(app.box).to_have_value("second")

    app.say("HOLD: rest")
    model.wait_for("HOLD: rest")
    node.process.terminate()
    eventually(lambda: "node.draining" in node.log.read_text())
    app.say("afterwards")
    expect(app.messages).to_contain_text("Sends when desk is back")
    model.release("rest")
    node.process.wait(30)
    node.restart()
    expect(app.replies.last).to_have_text("echo: afterwards")
    assert prompts(node) == ["first", "HOLD: rest", "afterwards"]


@pytest.mark.thorough
def test_three_taps_a_lost_answer_and_a_reload_make_one_fork(node, worker, network, roaming_app):
    node.ask("worker", "hello")
    app = roaming_app.open("worker")
    app.press("Fork")
    app.sheet.get_by_label("Name").fill("")  # With no name to clash, a second request would make a second agent.
    app.sheet.get_by_label("Task").fill("Carry on")
    network.lose_answers()
    app.button("Fork", app.sheet).click(click_count=3)
    node.until(lambda: [agent["state"] for agent in node.call("agent.list")] == ["idle", "idle"])

    app.page.reload()
    expect(app.page.get_by_text("worker-fork is ready.")).to_be_visible()
    app.page.get_by_role("link", name="Open", exact=True).click()
    expect(app.title).to_have_text("worker-fork")
    app.back()
    app.open("worker").press("Fork")
    expect(app.sheet.get_by_label("Task")).to_have_value("")
    assert len(node.call("agent.list")) == 2


def test_the_app_opens_while_the_computer_that_serves_it_is_off(node, worker, app):
    app.page.wait_for_function("() => navigator.serviceWorker.controller")
    node.stop()
    app.page.reload()
    expect(app.computer("desk").get_by_role("status")).to_contain_text("Offline since")
    expect(app.row("worker")).to_be_visible()
