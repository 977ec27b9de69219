"""Starting points: forks before a message, rewinds, and the tree that shows both."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.nodes import REAL_CLIS


def seen(model, prompt):
    """The numbered messages that came before `prompt` in its request."""
    return "".join(dict.fromkeys(re.findall(r"msg-(\d)", model.wait_for(prompt).text.partition(prompt)[0])))


@pytest.mark.parametrize("programs", [pytest.param(REAL_CLIS, id="real", marks=pytest.mark.real)])
@pytest.mark.thorough_but("claude")
def test_a_rewind_and_a_fork_from_a_message_each_give_it_back_as_a_draft(cli, computer, model, node, app):
    node.spawn(cli=cli, cwd=computer.project, name="builder")
    node.ask("builder", "msg-1")
    app.open("builder").ask("msg-3")

    app.act_on("msg-3", "Rewind to here")
    expect(app.sheet).to_contain_text("Files are not put back")
    app.press("Rewind", app.sheet)
    expect(app.box).to_have_value("msg-3")
    expect(app.replies).to_have_text(["echo: msg-1"])
    app.ask("msg-5")

    app.act_on("msg-5", "Fork from here")
    app.confirm_fork("scout")
    expect(app.title).to_have_text("scout")
    expect(app.box).to_have_value("msg-5")
    expect(app.messages.get_by_role("article", name="You, inherited")).to_have_text(["msg-1"])
    app.ask("edited")

    assert (seen(model, "msg-5"), seen(model, "edited")) == ("1", "1")


@pytest.mark.parametrize("cli", ["claude", "pi"])  # A branch in a file of its own, and one that shares its file.
@pytest.mark.thorough_but("pi")
def test_the_tree_leads_to_a_left_branch_which_is_read_forked_and_returned_to(cli, computer, model, node, app):
    node.spawn(cli=cli, cwd=computer.project, name="builder")
    node.ask("builder", "msg-1")
    node.ask("builder", "msg-3")
    node.call(
        "agent.rewind", agent="builder", before=node.call("conversation.history", source="builder")["messages"][2]["id"]
    )
    node.ask("builder", "msg-5")
    branches = app.sheet.get_by_role("link")

    app.open("builder").act("Branches and forks")
    expect(branches).to_contain_text(["Left behind", "msg-5"])
    expect(branches.last).to_have_attribute("aria-current", "page")
    assert app.accessibility_findings() == []
    branches.first.click()
    app.page.reload()
    expect(app.replies).to_have_text(["echo: msg-1", "echo: msg-3"])
    expect(app.box).to_have_count(0)

    app.press("Fork it")
    app.confirm_fork("scout", "from the left")
    expect(app.replies).to_have_text(["echo: from the left"])
    app.act("Branches and forks")
    expect(branches.locator("strong")).to_have_text(["builder", "builder", "scout"])
    branches.first.click()

    app.press("Return to it")
    app.press("Return", app.sheet)
    expect(app.box).to_have_value("")
    expect(app.replies).to_have_text(["echo: msg-1", "echo: msg-3"])
    app.ask("back again")
    assert seen(model, "from the left") == seen(model, "back again") == "13"


@pytest.mark.thorough
def test_a_rewind_waits_for_the_turn_and_keeps_what_was_typed(worker, model, app):
    app.open("worker").ask("first")
    app.say("HOLD: rest")
    model.wait_for("HOLD: rest")
    app.say("steer")

    app.act_on("steer")
    expect(app.sheet).to_contain_text("cannot start at this message")
    app.press("Close")
    app.box.fill("half a thought")
    app.act_on("first", "Rewind to here")
    app.press("Rewind", app.sheet)
    expect(app.sheet.get_by_role("alert")).to_contain_text("Stop it first, or wait")
    assert app.accessibility_findings() == []

    model.release("rest")
    expect(app.replies.last).to_contain_text("steer")
    expect(app.status).to_have_text("Idle")
    app.press("Rewind", app.sheet)
    expect(app.box).to_have_value("first\n\nhalf a thought")
    expect(app.messages.get_by_role("article")).to_have_count(0)
