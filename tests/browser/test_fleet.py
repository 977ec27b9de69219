"""Keeping many agents: clones, groups, classes, specialists, the feed and the workspace."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from fakes.engine import Engine
from tests.browser.app import DESKTOP
from tests.browser.fleet import drop_mail, sign
from tests.support.fleet import add_skill
from tests.support.processes import eventually

MARKUP = "<img src=x onerror=alert(1)> **as typed**"


def paused(node, computer, name, **params):
    """An agent with no process, which is all that most of the roster needs."""
    return node.spawn(cli="claude", cwd=computer.project, name=name, start=False, **params)


def fields(agent, *keys):
    return tuple(agent[key] for key in keys)


@pytest.mark.thorough
def test_the_rows_menu_clones_one_agent_by_mouse_keyboard_and_touch_but_not_several(node, computer, app, new_app):
    paused(node, computer, "worker", group="shop")
    node.call("layer.write", agent="worker", instructions="Be brief.")
    desktop = new_app(screen=DESKTOP).pair(node)
    keyboard = desktop.page.keyboard

    desktop.row("worker").click(button="right")
    expect(desktop.sheet.get_by_text("Clone")).to_have_count(1)
    desktop.button("Clone").hover()
    expect(desktop.sheet.get_by_role("list", name="Clone").get_by_role("button")).to_contain_text(
        ["Fresh", "Profile", "Custom"]
    )
    assert desktop.accessibility_findings() == []
    desktop.press("Clone")
    expect(desktop.title).to_have_text("worker-copy")

    desktop.button("Actions for worker").focus()
    keyboard.press("Enter")
    expect(desktop.button("Fork", desktop.sheet)).to_be_focused()
    for key, focused in [("ArrowDown", "Clone"), ("ArrowRight", "Fresh"), ("ArrowDown", "Profile")]:
        keyboard.press(key)
        expect(desktop.sheet.locator(":focus")).to_contain_text(focused)
    keyboard.press("Enter")
    expect(desktop.title).to_have_text("worker-copy-2")
    layers = [node.call("layer.get", agent=name)["instructions"].strip() for name in ("worker-copy", "worker-copy-2")]
    assert layers == ["", "Be brief."]

    node.call("agent.configure", agent="worker", model="opus")
    app.long_press(app.row("worker"))
    app.button("Clone options").tap()
    app.choose("Custom")
    app.sheet.get_by_label("Name").fill("other")
    app.sheet.get_by_role("radio", name="Codex").check()
    app.sheet.get_by_role("switch", name="Start it now").uncheck()
    assert app.accessibility_findings() == []
    app.press("Clone", app.sheet)
    expect(app.title).to_have_text("other")
    expect(app.button("Dismiss the warning")).to_be_visible()
    assert fields(node.agent("other"), "cli", "state", "cwd") == ("codex", "paused", str(computer.project))
    app.back()

    app.long_press(app.roster.get_by_role("heading", name="shop"))
    expect(app.button("Rename group")).to_be_visible()
    expect(app.sheet.get_by_text("Clone")).to_have_count(0)

    desktop.act("Select", on="worker")
    desktop.roster.get_by_role("checkbox", name="other").check()
    desktop.row("other").click(button="right")
    expect(desktop.sheet.get_by_role("heading")).to_have_text("2 agents")
    expect(desktop.sheet.get_by_role("button")).to_have_text(["Resume", "Group", "Clear", "Remove"])


@pytest.mark.thorough
def test_several_agents_are_grouped_resumed_cleared_and_removed_and_a_failure_is_named(node, computer, worker, app):
    (gone := computer.home / "gone").mkdir()
    node.spawn(cli="claude", cwd=gone, name="stray", start=False)
    gone.rmdir()
    node.ask("worker", "hello")

    app.press("Select agents")
    for name in ("worker", "stray"):
        app.roster.get_by_role("checkbox", name=name).check()
    assert app.accessibility_findings() == []
    app.press("Group")
    app.sheet.get_by_label("Group").fill("<b>web</b>")
    app.press("Save")
    app.act("Rename group", on="the group <b>web</b>")
    app.sheet.get_by_label("Group").fill("web")
    app.press("Save")
    app.act("Pause", on="the group web")
    expect(app.row("worker")).to_contain_text("Paused")

    app.act("Resume", on="the group web")
    expect(app.sheet.get_by_role("heading")).to_have_text("Resumed 1 of 2 agents")
    expect(app.sheet.get_by_role("listitem")).to_contain_text(["stray"])
    app.press("Done")

    app.act("Conversation", "Clear", on="worker")
    app.press("Clear", app.sheet)
    expect(app.sheet).to_have_count(0)
    app.act("Branches and forks", on="worker")
    expect(app.sheet.get_by_role("listitem").filter(has_text="Left behind")).to_contain_text("hello")
    app.press("Close")

    app.roster.get_by_role("button", name="web 2").click()
    app.page.reload()
    app.connected(node)
    expect(app.roster.get_by_role("button", name="web 2")).to_have_attribute("aria-expanded", "false")
    app.act("Remove its agents", on="the group web")
    app.press("Remove", app.sheet)
    expect(app.page.get_by_text("Removed 2 agents.")).to_be_visible()
    assert node.call("agent.list") == []


@pytest.mark.thorough
def test_an_agent_is_started_from_a_class_set_up_shared_and_exported(node, computer, app):
    node.settings('codex.arguments.quiet = ["-c", "hide_agent_reasoning=true"]')
    add_skill(node.call("layer.get")["folder"], "deploy", MARKUP)
    app.page.get_by_role("link", name="Settings").click()
    app.press("Edit the common instructions")
    expect(app.sheet.get_by_role("list", name="Skills")).to_contain_text(MARKUP)
    app.sheet.get_by_label("AGENTS.md").fill("For all.")
    app.press("Save")
    app.press("Edit the classes")
    app.press("New class")
    app.sheet.get_by_label("Name").fill("reviewer")
    app.sheet.get_by_role("radio", name="Codex").check()
    app.sheet.get_by_label("Folder", exact=True).fill(str(computer.project))
    app.sheet.get_by_label("Permissions").select_option("Read only")
    app.press("Change the model")
    app.sheet.get_by_label("Model", exact=True).select_option(index=1)
    assert app.accessibility_findings() == []
    app.press("Save")
    app.press("Instructions for reviewer")
    assert node.call("class.list")[0]["model"] == node.call("model.list", cli="codex")[0]["id"]
    app.sheet.get_by_label("AGENTS.md").fill("For reviewers.")
    app.press("Save")
    expect(app.button("New class")).to_be_visible()
    app.press("Close")
    app.back()

    app.press("New agent")
    app.sheet.get_by_label("Class").select_option("reviewer")
    app.sheet.get_by_label("Group").fill("checks")
    app.press("Start")
    app.act("Set-up", "Rename")
    app.sheet.get_by_label("Name").fill("critic")
    app.press("Rename")
    expect(app.title).to_have_text("critic")
    (docs := computer.home / "docs").mkdir()
    app.act("Set-up", "Class and settings")
    app.sheet.get_by_role("checkbox", name="quiet").check()
    app.sheet.get_by_label("Extra directories").fill("~/docs\n")
    app.sheet.get_by_role("switch").uncheck()
    app.press("Save")
    expect(app.sheet).to_have_count(0)

    with Engine() as engine:
        engine.workspace.add_agent("me", "human")
        node.call("workspace.join", url=engine.url, key=engine.workspace.key, owner="me")
        app.act("Set-up", "Share in Agent Relay")
        expect(app.sheet).to_contain_text("not encrypted from end to end")
        app.press("Share", app.sheet)
        app.back()
        expect(app.row("critic").get_by_label("Shared in Agent Relay")).to_be_visible()
        app.page.get_by_role("link", name="Settings").click()
        app.press("Leave the workspace")
        app.press("Leave", app.sheet)
        expect(app.page.get_by_text("In no workspace")).to_be_visible()

    with app.page.expect_download() as download:
        app.press("Export the roster")
    roster = json.loads(Path(download.value.path()).read_text())
    [agent] = roster["agents"]
    assert fields(agent, "cli", "permissions", "agent_class", "group") == ("codex", "read-only", "reviewer", "checks")
    assert fields(agent, "arguments", "directories", "persistent") == (["quiet"], [str(docs)], False)
    assert [layer["instructions"].strip() for layer in roster["layers"]] == ["For all.", "For reviewers."]


@pytest.mark.thorough
def test_a_specialist_splits_off_a_terminal_and_mail_to_it_waits_for_the_owner(node, computer, app):
    paused(node, computer, "reader", permissions="read-only")
    with computer.open("claude", title="builder") as terminal:
        terminal.say("DELEGATE: read the docs")
        node.call("feed.post", text="Identities show from the first post on.")
        expect(app.row("builder")).to_contain_text("CLAUDE-LINUX-DESK-PROJECT-02")
        expect(app.row("builder").locator(".subagents")).to_contain_text("read the docs")

        app.open("builder").press("Fork")
        app.sheet.get_by_label("Name").fill("billing")
        app.sheet.get_by_role("switch", name="Split off a specialist").check()
        app.sheet.get_by_label("Role").fill("Invoices")
        app.press("Split off")
        expect(app.sheet).to_contain_text("The owner has split a specialist off you: @billing")
    app.press("I have pasted it")
    expect(app.messages.get_by_role("article", name="From relay-node").first).to_contain_text("Your first task")
    # The scripted model only echoes, so it never checks in.
    expect(app.page.get_by_role("alert")).to_contain_text("Flagged")
    app.act("Identity")
    expect(app.sheet).to_contain_text("The owner has split a specialist off you")
    app.press("Close")

    drop_mail(node, "reader", "To: @billing\nRefuse this")
    app.press("Refuse", app.messages)
    expect(app.button("Refuse")).to_have_count(0)
    app.back()
    drop_mail(node, "reader", f"To: @billing\n{MARKUP}")
    expect(app.row("billing")).to_contain_text("Mail waits")
    app.roster.get_by_role("button", name="Mail for billing").click()
    expect(app.sheet).to_contain_text(MARKUP)
    app.press("Deliver")
    expect(app.sheet).to_have_count(0)
    mail = app.open("billing").messages.get_by_role("article", name="From @reader")
    expect(mail.locator(".verbatim")).to_have_text([MARKUP])
    assert app.accessibility_findings() == []


def test_the_feed_shows_who_really_wrote_and_the_lint_is_settled_and_a_viewer_only_reads(node, computer, app, new_app):
    identity = paused(node, computer, "worker", group="web")["identity"]
    phantoms = [identity.replace("-01", number) for number in ("-07", "-08")]
    viewer = new_app().pair(node, "viewer")
    viewer.press("Actions for worker")
    expect(viewer.sheet.get_by_role("listitem")).to_have_text(["Fork"])
    viewer.press("Close")
    expect(viewer.button("Actions for the group web")).to_have_count(0)

    app.page.get_by_role("link", name="Settings").click()
    app.press("Open the feed")
    app.page.get_by_label("Your post").fill(MARKUP)
    app.press("Post")
    expect(viewer.row("worker")).to_contain_text(identity)
    viewer.page.get_by_role("link", name="Feed").click()
    posts = viewer.page.get_by_role("region", name="Posts").get_by_role("listitem")
    expect(posts).to_contain_text([MARKUP])
    expect(viewer.page.get_by_label("Your post")).to_have_count(0)
    drop_mail(node, "worker", f"To: #feed\nFrom: {phantoms[0]}\nShipped it")
    expect(posts.first).to_contain_text(f"Signed as {phantoms[0]}, which is not its writer")
    expect(posts.first.get_by_role("link")).to_have_text("worker")
    assert app.accessibility_findings() == []

    sign(computer.project, phantoms[1], "fixed the build")
    app.page.get_by_role("link", name="Check identities").click()
    first, second = (app.page.get_by_role("article", name=phantom) for phantom in phantoms)
    expect(second.get_by_role("list", name="Evidence")).to_contain_text("fixed the build")
    app.press("Fold back", first)
    expect(app.sheet.get_by_label("Parent")).to_have_value(identity)
    app.press("Fold back", app.sheet)
    app.press("Accept and retire", second)
    app.press("Accept", app.sheet)
    expect(app.page.get_by_text("Every author had a session")).to_be_visible()
    expect(posts.locator(".tag")).to_have_text(["Accepted", "Folded"])


def test_typing_wakes_an_agent_and_the_fork_sheet_starts_the_fork_early(node, worker, app):
    node.ask("worker", "hello")
    node.restart()
    expect(app.open("worker").status).to_have_text("Asleep")
    app.box.fill("o")
    expect(app.status).to_have_text("Idle")

    app.press("Fork")
    home = Path(worker["home"])
    [early] = eventually(lambda: set(home.parent.glob("a-*")) - {home})
    app.confirm_fork("scout")
    expect(app.title).to_have_text("scout")
    assert node.agent("scout")["home"] == str(early)
