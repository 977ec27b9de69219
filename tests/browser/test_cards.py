"""What a card and a permission level say, in the app."""

import pytest
from playwright.sync_api import expect

from tests.support.nodes import REAL_CLIS

pytestmark = pytest.mark.real


@pytest.fixture
def programs():
    return REAL_CLIS


def test_a_card_says_first_what_is_replaced_and_is_shown_again_if_that_changes(computer, worker, app):
    file = computer.project / "notes.txt"
    file.write_text("".join(f"line {number}\n" for number in range(1, 201)))
    app.open("worker").say(f"WRITE: {file} line 1\\nline 2\\none\\n")
    card = app.page.get_by_role("region", name="Make this edit?")
    expect(card.get_by_role("list", name="Files").first).to_have_text("Replaces all of notes.txt +1 \u2212198")
    expect(card.locator(".removed").last).to_have_attribute("data-number", "200")
    expect(card.get_by_text("Replaces all of").last).to_be_in_viewport()
    assert app.accessibility_findings() == []

    file.write_text("typed meanwhile\r\n")
    app.press("Allow")

    expect(card).to_contain_text("A file changed while this waited")
    expect(card.locator(".removed")).to_have_text(["-typed meanwhile⟨CR⟩"])
    assert file.read_text() == "typed meanwhile\n"


def test_the_nodes_own_file_is_named_and_cannot_be_allowed_for_the_session(computer, node, app):
    node.spawn(cli="codex", cwd=computer.home, name="worker", permissions="edit")
    app.open("worker").say(f"WRITE: {node.home}/node.sqlite gone")
    card = app.page.get_by_role("region", name="Make this edit?")

    expect(card).to_contain_text("relay-node's own settings, keys or instructions")
    expect(card).to_contain_text("It cannot be shown: it is a database.")
    expect(card.get_by_role("button", name="Allow for this session")).to_have_count(0)
    assert app.accessibility_findings() == []


@pytest.mark.thorough
def test_a_level_that_does_not_hold_yet_is_pending_until_the_turn_is_stopped(computer, node, model, app):
    node.spawn(cli="codex", cwd=computer.project, name="worker", permissions="edit")
    app.open("worker").say("HOLD: go")
    model.wait_for("HOLD: go")
    app.act("Set-up", "Model and permissions")

    app.sheet.get_by_role("radio", name="Read only").click()

    expect(app.sheet).to_contain_text("Read only begins when this turn ends. Until then it has Edit.")
    expect(app.sheet).not_to_contain_text("changes nothing")
    app.press("Stop the turn", within=app.sheet)
    expect(app.sheet.get_by_role("radio", name="Read only")).to_be_checked()
    expect(app.sheet).not_to_contain_text("begins when")
