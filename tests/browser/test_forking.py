import re
import shutil

import pytest
from playwright.sync_api import expect

from fakes.computer import Computer
from tests.support.nodes import REAL_CLIS

CODE_WORD = "Remember this: the code word is heron"


def spawns(node):
    """Every spawn that reached the node, whatever came of it."""
    return [entry for entry in node.audit() if "spawn" in entry["event"] or entry.get("method") == "spawn"]


@pytest.mark.parametrize("programs", [pytest.param(REAL_CLIS, id="real", marks=pytest.mark.real)])
@pytest.mark.thorough_but("codex")
def test_a_terminal_conversation_is_forked_and_both_carry_on(cli, computer, model, node, app):
    with computer.open(cli, title="builder") as terminal:
        terminal.say(CODE_WORD)
        app.open("builder")
        expect(app.messages).to_contain_text(CODE_WORD)
        expect(app.page.get_by_text("Pi does not say" if cli == "pi" else "read-only here")).to_be_visible()
        expect(app.box).to_have_count(0)

        app.press("Fork")
        expect(app.sheet.get_by_label("Name")).to_have_value("builder-fork")
        expect(app.sheet).to_contain_text("~/project")
        expect(app.sheet).to_contain_text("both agents then edit the same files")
        app.confirm_fork("scout", "Who are you, and what is the code word?")

        expect(app.title).to_have_text("scout")
        expect(app.replies).to_have_text(["The code word is heron. I am @scout."])
        expect(app.messages.get_by_role("article", name="You, inherited")).to_have_text([CODE_WORD])
        expect(app.messages.get_by_text("Forked from builder")).to_be_visible()
        request = model.wait_for("Who are you")
        assert request.session_id == node.agent("scout")["session_id"] != terminal.session_id
        assert request.text.index(CODE_WORD) < request.text.index("Your name is @scout")

        expect(app.status).to_have_text("Idle")
        expect(app.box).to_have_value("")
        app.ask("only for the fork")
        app.back()
        expect(app.roster.locator(".row strong")).to_have_text(["builder", "scout"])
        expect(app.row("scout")).to_contain_text("Fork of builder")

        app.open("builder")
        terminal.say("only for the source")
        expect(app.replies.last).to_have_text("echo: only for the source")
        assert "only for the fork" not in model.wait_for("only for the source").text


@pytest.mark.thorough
def test_the_header_the_menu_and_a_swipe_each_lead_to_a_fork(node, worker, app):
    node.ask("worker", CODE_WORD)

    app.open("worker").press("Fork")
    assert app.accessibility_findings() == []
    app.confirm_fork()
    expect(app.title).to_have_text("worker-fork")
    app.back()

    expect(app.row("worker").get_by_role("link")).to_be_focused()
    app.press("Actions for worker")
    assert app.accessibility_findings() == []
    app.press("Fork", app.sheet)
    app.confirm_fork()
    expect(app.title).to_have_text("worker-fork-2")
    app.back()

    app.swipe("worker")
    app.drag(app.sheet.locator("header"), down=120)
    expect(app.sheet).to_have_count(0)
    app.swipe("worker-fork-2", pixels=40)
    app.swipe("worker-fork")
    expect(app.sheet.get_by_role("heading")).to_have_text("Fork worker-fork")
    app.confirm_fork("grandchild")
    expect(app.title).to_have_text("grandchild")
    app.page.go_back()

    expect(app.roster.locator(".row strong")).to_have_text(["worker", "worker-fork", "grandchild", "worker-fork-2"])
    sources = [agent["forked_from"] and agent["forked_from"]["name"] for agent in node.call("agent.list")]
    assert sources == [None, "worker", "worker", "worker-fork"]


@pytest.mark.parametrize(
    ("missing", "why"), [(["claude", "codex", "pi"], "no usable coding agent"), (["claude"], "no usable Claude Code")]
)
def test_a_computer_that_cannot_fork_says_why_and_is_sent_nothing(missing, why, computer, world, new_app):
    computer.converse("claude", CODE_WORD, title="builder")
    for program in missing:
        (computer.bin / program).unlink()
    node = world.installation(computer).up()

    app = new_app().pair(node).open("builder")
    app.press("Fork")

    expect(app.sheet.get_by_role("alert")).to_contain_text(why)
    expect(app.sheet.get_by_role("button")).to_have_count(1)
    assert spawns(node) == []


def test_a_viewer_is_refused_by_the_app_and_by_the_node(node, worker, app, new_app):
    node.ask("worker", CODE_WORD)
    app.open("worker").press("Fork")

    # The same device, paired again as a viewer. The first tab still believes that it is an owner.
    viewer = new_app(beside=app)
    viewer.page.goto(node.link("viewer"))
    viewer.press("Become a viewer")
    viewer.connected(node).open("worker")
    expect(viewer.messages).to_contain_text(CODE_WORD)
    expect(viewer.box).to_have_count(0)
    viewer.press("Fork")
    expect(viewer.sheet.get_by_role("alert")).to_contain_text("may only watch desk")
    assert len(spawns(node)) == 1

    app.confirm_fork()
    expect(app.sheet.get_by_role("alert")).to_contain_text("desk refused: only its owner may start agents")
    assert [agent["name"] for agent in node.call("agent.list")] == ["worker"]


@pytest.mark.thorough
def test_a_fork_falls_through_to_another_installation_only_when_not_found(app, node, computer, world, model, tmp_path):
    elsewhere = Computer(tmp_path / "second", model.url)
    second = world.installation(elsewhere).up(name="second")
    elsewhere.converse("claude", CODE_WORD, title="builder")
    elsewhere.converse("claude", CODE_WORD, title="blank")
    node.spawn(cli="claude", cwd=computer.project, name="blank")
    app.add(second)

    app.fork_by_name("blank")
    app.confirm_fork()
    expect(app.sheet.get_by_role("alert")).to_contain_text("Nothing has been said here yet")
    app.press("Close")
    assert spawns(second) == []

    app.fork_by_name("builder")
    app.confirm_fork("scout", "What is the code word?")
    expect(app.replies).to_have_text(["The code word is heron."])
    assert spawns(node)[-1]["code"] == "spawn_fork_not_found"
    assert second.agent("scout")["forked_from"]["name"] == "builder"


def test_each_failure_has_its_own_sentence_and_the_sheet_keeps_what_was_typed(computer, node, worker, app):
    gone = computer.home / "gone"
    gone.mkdir()
    computer.converse("claude", "one", title="homeless", cwd=gone)
    shutil.rmtree(gone)
    computer.converse("claude", "one", title="twin")
    meant = computer.converse("claude", "two", title="twin")
    alert = app.sheet.get_by_role("alert")

    for source, sentence in [("nobody", "desk has no such conversation"), ("homeless", "Put the folder back")]:
        app.fork_by_name(source)
        app.confirm_fork()
        expect(alert).to_contain_text(sentence)
        app.press("Close")

    app.fork_by_name("twin")
    app.confirm_fork("worker", "Carry on")
    expect(alert).to_contain_text("Several conversations match")
    app.sheet.get_by_role("radio", name=meant[:8]).check()
    app.confirm_fork()
    expect(alert).to_contain_text("Another agent has that name")

    computer.misbehave("claude", start="crash")
    app.confirm_fork("scout")
    expect(alert).to_contain_text("scripted crash")
    expect(alert.get_by_role("link", name="Check its health")).to_have_attribute("href", re.compile("settings/health"))
    computer.misbehave("claude")
    app.confirm_fork()
    expect(app.replies).to_have_text(["echo: Carry on"])
    assert node.agent("scout")["forked_from"]["session_id"] == meant


@pytest.mark.thorough
def test_a_fork_shows_what_the_node_warned_of(computer, app):
    computer.converse("codex", CODE_WORD, title="builder", mode="danger-full-access")
    app.open("builder").press("Fork it")
    app.confirm_fork()
    warning = app.page.get_by_text("the ceiling here is edit")
    expect(warning).to_be_visible()
    app.press("Dismiss the warning")
    expect(warning).to_have_count(0)


def test_a_closed_conversation_is_continued_and_a_new_agent_starts_in_a_recent_folder(computer, model, node, app):
    session_id = computer.converse("codex", CODE_WORD, title="builder")

    app.open("builder").press("Continue here")
    app.press("Continue here", app.sheet)
    app.say("What is the code word?")
    expect(app.replies.last).to_have_text("The code word is heron.")
    assert model.wait_for("What is").session_id == session_id
    app.back()

    app.press("New agent")
    app.sheet.get_by_role("radio", name="Claude Code").check()
    app.sheet.get_by_label("Folder", exact=True).fill("")
    app.press("project", app.sheet)
    app.sheet.get_by_label("Task").fill("Start afresh")
    assert app.accessibility_findings() == []
    app.press("Start")
    expect(app.replies).to_have_text(["echo: Start afresh"])
    assert (node.agent("project")["cli"], node.agent("project")["cwd"]) == ("claude", str(computer.project))
