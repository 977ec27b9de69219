"""Things are called what people call them, nothing dead is offered, and each failure has its next step."""

import re

import pytest
from playwright.sync_api import expect

from fakes.computer import Computer
from tests.browser.app import PLAIN_HTTP_HOST
from tests.browser.fleet import drop_mail

WORDS = "Fix the flaky login test"


@pytest.mark.thorough
def test_a_conversation_keeps_its_name_through_forks_conflicts_and_being_carried_on(computer, repo, model, node, app):
    source = computer.converse("claude", WORDS, mode="acceptEdits")
    scout, name = app.page.get_by_role("main").get_by_role("region").first, "fix-the-flaky-login-fork"

    app.open(WORDS).press("Fork it")
    expect(app.sheet.get_by_text("~/project")).to_be_in_viewport(ratio=1)
    expect(app.sheet.get_by_role("radio", name="Edit")).to_be_checked()
    app.press("Change the model")
    app.sheet.get_by_label("Model", exact=True).select_option("haiku")
    app.sheet.get_by_role("switch", name="own copy").click()
    app.confirm_fork(task="SAY: " + r"A line.\n\n" + "Many words. " * 60 + "The **end**.")
    expect(app.messages).to_contain_text(f"Forked from {WORDS}")
    expect(app.replies.last).to_contain_text("The end.")
    expect(app.status).to_have_text("Idle")
    assert "haiku" in model.requests[-1].model
    app.back()
    app.open(WORDS).press("Continue here")
    app.press("Continue here", app.sheet)
    expect(app.box).to_be_visible()
    expect(app.title).to_have_text(WORDS)

    copy = repo.at(node.agent(name)["cwd"]).write({"a.txt": "fork\n"})
    app.act("Compare its forks")
    expect(app.page.locator(".top-bar")).to_contain_text(f"Forks of {WORDS}")
    expect(app.page.get_by_role("columnheader").first).to_have_css("white-space", "nowrap")
    app.press("Show the whole answer")
    expect(scout.locator("strong")).to_have_text("end")
    app.press("Merge", scout)
    expect(app.sheet).to_contain_text("This changes 1 file")
    repo.write({"a.txt": "source\n"})
    node.call("agent.pause", agent=name)
    app.press("Merge", app.sheet)
    app.press("Resume and ask it to resolve them")
    expect(app.replies.last).to_contain_text("a.txt")
    expect(app.status).to_have_text("Idle")
    app.page.get_by_role("link", name="Compare and merge").click()
    app.press("Merge", scout)
    expect(app.sheet).to_contain_text("has left conflict markers in")
    app.press("Ask it to finish")
    expect(app.replies.filter(has_text="a.txt")).to_have_count(2)
    expect(app.status).to_have_text("Idle")

    app.back()
    node.call("agent.remove", agent=name, discard=True)
    deleted = computer.converse("claude", "Soon deleted")
    expect(app.roster.locator(".row-title strong")).to_have_text([WORDS, "Soon deleted"])
    expect(app.row(WORDS)).to_contain_text(f"echo: {WORDS}")
    expect(app.roster).not_to_contain_text(re.compile(f"DESK|{source[:8]}"))
    expect(app.page.get_by_role("link", name="Feed")).to_have_count(0)
    app.page.get_by_role("searchbox").fill("claude-or-not")
    expect(app.roster).to_contain_text("Nothing matches.")
    app.page.get_by_role("searchbox").fill(str(computer.home))
    expect(app.row(name)).to_contain_text("Folder gone")
    computer.transcript("claude", deleted).unlink()
    expect(app.row("Soon deleted")).to_have_count(0)
    app.open(name)
    expect(app.page.get_by_text("so it can only be read")).to_be_visible()
    expect(app.page.get_by_role("main").get_by_role("button", name=re.compile("^(Fork|Continue)"))).to_have_count(0)
    app.page.get_by_role("main").get_by_role("link", name="Settings").click()
    app.button(f"Recover {name}").dblclick()
    expect(app.box).to_be_visible()
    expect(app.page.locator(".toast")).to_have_count(0)
    assert "<<<<<<<" in copy.read("a.txt")


@pytest.mark.thorough
def test_an_agent_is_started_steered_and_paused_over_a_poor_connection(computer, model, node, network, roaming_app):
    app, task = roaming_app, "HOLD: reply\nSAY: first reply"
    for folder in ("a/api", "b/api"):
        (computer.home / folder).mkdir(parents=True)
        sender = node.spawn(cli="claude", cwd=computer.home / folder, start=False)

    app.press("New agent")
    expect(app.sheet.get_by_role("group", name="Recent folders").get_by_role("button")).to_have_text(["b/api", "a/api"])
    (computer.bin / "claude").rename(aside := computer.bin / "aside")
    app.press("Change the model")
    expect(app.sheet.get_by_role("alert")).to_contain_text("is not installed")
    aside.rename(computer.bin / "claude")
    app.press("Try again")
    app.sheet.get_by_label("Model", exact=True).select_option("haiku")
    app.sheet.get_by_label("Task").fill(task)
    network.lose_answers()
    app.press("Start")
    assert "haiku" in model.wait_for("HOLD").model
    app.page.reload()
    expect(app.page.locator(".toast")).to_contain_text("is ready")
    app.press("Dismiss")
    app.press("New agent")
    expect(app.sheet.get_by_label("Task")).to_have_value("")
    app.press("Close")

    title, said = " ".join(task.split()), app.messages.get_by_role("article")
    app.open(title).say("SAY: steered")
    for _ in range(2):
        expect(app.messages.get_by_role("article", name="You", exact=True)).to_have_count(2)
        expect(said).to_contain_text(["HOLD", "fir", "SAY: steered"])
        app.page.reload()
    model.release("reply")
    expect(said).to_contain_text(["HOLD", "first reply", "SAY: steered", "steered"])
    expect(app.status).to_have_text("Idle")

    app.say("ESCALATE: touch made")
    expect(app.messages.locator(".approval")).to_contain_text("In ~/b/api")
    expect(app.messages.locator(".approval")).to_contain_text("also allows this very command again")
    worker = node.call("agent.list")[-1]["name"]
    node.call("agent.pause", agent=worker)
    drop_mail(node, sender["name"], f"To: {worker}\nHello.")
    expect(app.page.get_by_text("1 mail from other agents will reach it then")).to_be_visible()
    app.page.set_viewport_size({"width": 390, "height": 480})
    app.act("Set-up", "Model and permissions")
    expect(app.sheet.get_by_role("radio", name="Sonnet")).to_be_attached()
    network.cut()
    expect(app.status).to_contain_text("Offline")
    app.sheet.get_by_role("radio", name="Sonnet").click()
    expect(app.sheet.get_by_role("alert")).to_be_in_viewport(ratio=0.9)
    network.mend()
    app.press("Close")
    expect(app.status).to_have_text("Paused")
    app.act("Conversation", "Compact")
    app.press("Compact", app.sheet)
    expect(app.sheet.get_by_role("alert")).to_contain_text("paused")
    app.press("Resume", app.sheet)
    expect(app.sheet.get_by_role("alert")).to_have_count(0)
    expect(app.messages).to_contain_text(f"From @{sender['name']}")
    expect(app.replies.last).to_contain_text("Hello.")
    expect(app.status).to_have_text("Idle")
    node.call("agent.send", agent=worker, text="HOLD: for ever")
    model.wait_for("HOLD: for ever")
    expect(app.status).to_contain_text("Working")
    app.press("Compact", app.sheet)
    app.press("Stop the turn", app.sheet)
    expect(app.sheet.get_by_role("alert")).to_have_count(0)
    assert node.call("agent.wait", agent=worker)["outcome"] == "interrupted"


@pytest.mark.thorough
def test_a_fan_out_that_a_reload_cuts_short_starts_once_and_leaves_no_draft(
    computer, repo, model, node, network, roaming_app
):
    computer.converse("claude", WORDS)
    (app := roaming_app).open(WORDS).act("Try several ways")
    for number, task in enumerate(("Use a lock", "Use a queue"), start=1):
        app.sheet.get_by_label(f"Task {number}").fill(task)
    network.lose_answers()
    network.down = True  # Or this page might connect again, and hear the answer after all.
    app.press("Start 2 forks")
    model.wait_for("Use a lock")
    app.page.reload()
    network.mend()

    expect(app.page.locator(".toast")).to_contain_text("The forks have started.")
    app.act("Try several ways")
    expect(app.sheet.get_by_label("Task 1")).to_have_value("")
    assert len(node.call("agent.list")) == 2


@pytest.mark.thorough
def test_two_computers_over_plain_http_and_what_goes_wrong_with_them(node, world, model, new_app, tmp_path):
    second = world.installation(Computer(tmp_path / "second", model.url)).up(name="second")
    app = new_app().pair(node, through=node.url.replace("127.0.0.1", PLAIN_HTTP_HOST))
    app.page.get_by_role("link", name="Settings").click()
    expect(app.page.get_by_text(re.compile(r"Owner · paired \d"))).to_be_visible()
    app.press("Rename Linux browser")
    app.sheet.get_by_label("Name").fill("Old phone")
    app.press("Rename", app.sheet)
    expect(app.button("Rename Old phone")).to_be_visible()

    app.page.goto(app.page.url + "/health")
    expect(app.sheet).to_contain_text("GiB free")
    app.press("Back up now")
    expect(app.sheet).to_contain_text("Saved 0 agents")
    node.settings("nmae = 1")
    app.press("Back up now")
    expect(app.sheet.get_by_role("alert")).to_contain_text("unknown key")
    expect(app.sheet.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(app.sheet).not_to_contain_text("Saved")
    app.press("Close")

    app.page.get_by_role("link", name="Add a computer").click()
    expect(app.page.get_by_role("main")).to_contain_text("paste the link here")
    start, _, rest = second.link().partition("#pair=")
    app.page.get_by_label("Pairing link").fill(f"{start}#pair={'B' if rest[0] == 'A' else 'A'}{rest[1:]}")
    app.press("Pair")
    expect(app.page.get_by_role("alert")).to_contain_text("no computer with this link's key")
    app.press("Back to the agents")
    app.add(second).press("New agent")
    typed = {"Task": "Tidy up", "Name": "tidier", "Folder": "~/project"}
    for label, text in typed.items():
        app.sheet.get_by_label(label).first.fill(text)
    app.sheet.get_by_role("radio", name="second").check()
    for label, text in typed.items():
        expect(app.sheet.get_by_label(label).first).to_have_value(text)
    app.press("Close")

    second.stop()
    expect(app.roster.locator(".absent")).to_contain_text("second · Offline since")
    app.page.get_by_role("searchbox").fill("anything")
    expect(app.computer("desk")).to_contain_text("Nothing matches.")
    expect(app.computer("second").locator(".nothing")).to_contain_text("second is offline")
    assert app.accessibility_findings() == []
