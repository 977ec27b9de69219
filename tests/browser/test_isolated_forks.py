"""Trying several ways at once, and keeping the best."""

import pytest
from playwright.sync_api import expect

from tests.support.nodes import REAL_CLIS
from tests.support.processes import eventually
from tests.support.repositories import Repo


@pytest.fixture
def repo(computer):
    return Repo(computer.project, computer.env).init({"price.txt": "one\n"})


def card(app, name):
    return app.page.get_by_role("main").get_by_role("region", name=name, exact=True)


@pytest.mark.real
@pytest.mark.parametrize("programs", [REAL_CLIS], ids=["real"])
def test_three_ways_are_compared_and_the_one_that_passes_is_merged(computer, repo, node, app):
    repo.write({"price.txt": "uncommitted\n"})
    node.settings('projects."~/project".checks.tests = "grep -q uncommitted price.txt && grep -q second answer.txt"')
    computer.converse("claude", "the code word is heron", title="builder")
    ways = {f"builder-try-{number}": word for number, word in enumerate(("first", "second", "third"), start=1)}

    app.open("builder").act("Try several ways")
    app.press("Add a way")
    for number, word in enumerate(ways.values(), start=1):
        app.sheet.get_by_label(f"Task {number}").fill(f"WRITE: answer.txt the {word} way")
    app.sheet.get_by_role("radio", name="Edit").check()
    expect(app.sheet).to_contain_text("3 × 110 tokens")  # noqa: RUF001
    app.press("Choose agents")
    app.sheet.get_by_label("Model 3").select_option("sonnet")
    app.press("Start 3 forks")

    for name, word in ways.items():
        card(app, name).locator("summary").get_by_text("answer.txt").click()
        expect(card(app, name).locator(".diff .added")).to_have_text(f"+the {word} way")
        expect(card(app, name).get_by_role("link")).to_contain_text("Idle")
    assert ["sonnet" in node.agent(name)["model"] for name in ways] == [False, False, True]
    app.press("Run checks")
    expect(app.page.get_by_role("table").locator(".tag")).to_have_text(["Failed", "Passed", "Failed"])
    expect(app.page.get_by_text("In all, 600 tokens read")).to_be_visible()
    assert app.accessibility_findings() == []

    app.press("Merge", card(app, "builder-try-2"))
    app.press("Merge", app.sheet)
    app.press("Discard the others")
    app.press("Remove", app.sheet)
    expect(app.sheet).to_contain_text("recovered in Settings for 7 days")
    app.press("Discard", app.sheet)

    expect(app.sheet).to_have_count(0)
    expect(card(app, "builder-try-2")).to_contain_text("Merged")
    assert (repo.read("answer.txt"), repo.read("price.txt")) == ("the second way", "uncommitted\n")
    assert repo.status() == " M price.txt\n?? answer.txt\n"
    assert [agent["name"] for agent in node.call("agent.list")] == ["builder-try-2"]
    assert repo.leftovers()[0] == 1


@pytest.mark.thorough
def test_one_isolated_fork_through_a_conflict_settings_undo_and_recovery(computer, repo, node, app):
    computer.converse("claude", "one", "two", title="builder")
    app.open("builder").act_on("two", "Fork from here")
    app.sheet.get_by_role("switch", name="own copy").click()
    expect(app.sheet).to_contain_text("the files are today's")
    app.confirm_fork("scout")
    expect(app.title).to_have_text("scout")
    copy = repo.at(node.agent("scout")["cwd"]).write({"price.txt": "fork\n", ".mcp.json": "{}"})
    repo.write({"price.txt": "source\n"})

    def begin_merge():
        app.page.get_by_role("link", name="Compare and merge").click()
        app.press("Merge", card(app, "scout"))

    begin_merge()
    app.press("Ask it to resolve them")
    expect(app.replies.last).to_contain_text("price.txt")
    expect(app.status).to_have_text("Idle")
    copy.write({"price.txt": "both\n"})
    begin_merge()
    expect(app.button("Merge", app.sheet)).to_be_disabled()
    app.sheet.get_by_role("switch").click()
    app.press("Merge", app.sheet)
    app.press("Done")
    assert repo.read("price.txt") == "both\n"

    app.press("Undo the merge")
    app.press("Undo", app.sheet)
    app.press("Discard", card(app, "scout"))
    app.press("Remove", app.sheet)
    app.press("Discard", app.sheet)
    expect(app.page.get_by_text("No isolated forks are left")).to_be_visible()
    eventually(lambda: repo.leftovers() == (0, []))  # The fork leaves the roster before its files are put away.
    assert repo.read("price.txt") == "source\n"
    app.back()
    app.page.get_by_role("link", name="Settings").click()
    app.press("Recover scout")
    expect(app.title).to_have_text("scout")
    assert copy.read("price.txt") == "both\n"
