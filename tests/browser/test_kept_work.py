"""What the phone showed is what is merged, undone or discarded, and nothing else goes."""

import pytest
from playwright.sync_api import expect

from tests.support.repositories import Repo


@pytest.fixture
def repo(computer):
    return Repo(computer.project, computer.env).init({"price.txt": "one\n"})


@pytest.fixture
def builder(repo, node):
    node.spawn(cli="claude", cwd=repo.root, name="builder", permissions="edit")
    node.ask("builder", "hello")


@pytest.fixture
def copy(repo, node, builder):
    """The folder of iso, an isolated fork of builder that has added new.txt."""
    return repo.at(node.spawn(fork_from="builder", name="iso", worktree=True)["cwd"]).write({"new.txt": "first\n"})


def card(app, name="iso"):
    return app.page.get_by_role("main").get_by_role("region", name=name, exact=True)


def compare(app, name="iso"):
    app.open(name).page.get_by_role("link", name="Compare and merge").click()
    expect(card(app, name)).to_be_visible()


def diff_of(within, path):
    within.locator("summary").get_by_text(path).click()
    return within.locator("details").filter(has_text=path).locator(".diff :is(.added, .removed)")


def settings(app):
    app.page.get_by_role("link", name="Settings").click()


def names(node):
    return sorted(agent["name"] for agent in node.call("agent.list"))


def fan_out(node, repo, source, *forks):
    attempts = [{"name": name, "task": "think"} for name in forks]
    for name, result in zip(forks, node.call("fanout", fork_from=source, attempts=attempts), strict=True):
        node.call("agent.wait", agent=name)
        repo.at(result["agent"]["cwd"]).write({f"{name}.txt": "work\n"})


def merge_and_discard_the_others(app, name):
    app.press("Merge", card(app, name))
    app.press("Merge", app.sheet)
    app.press("Discard the others")


@pytest.mark.parametrize("together", ["selection", "group"])
@pytest.mark.thorough
def test_removing_a_fork_with_its_plain_fork_warns_and_both_can_be_recovered(copy, node, app, together):
    node.spawn(fork_from="iso", name="plain")
    if together == "group":
        for name in ("iso", "plain"):
            node.call("agent.configure", agent=name, group="pair")
        expect(app.roster.get_by_role("button", name="pair 2")).to_be_visible()
        app.act("Remove its agents", on="the group pair")
    else:
        app.press("Select agents")
        for name in ("iso", "plain"):
            app.roster.get_by_role("checkbox", name=name).check()
        app.press("Remove")
    app.press("Remove", app.sheet)

    expect(app.sheet.get_by_role("heading")).to_have_text("Discard unmerged work?")
    expect(app.sheet.get_by_role("list", name="At stake")).to_contain_text("new.txt")
    assert "iso" in names(node)
    app.press("Discard", app.sheet)
    expect(app.sheet).to_have_count(0)
    assert names(node) == ["builder"]

    for name in ("plain", "iso"):
        settings(app)
        app.press(f"Recover {name}")
        expect(app.title).to_have_text(name)
        app.back()
    assert names(node) == ["builder", "iso", "plain"]
    assert copy.read("new.txt") == "first\n"


@pytest.mark.thorough
def test_discarding_the_others_spares_the_isolated_agent_that_was_merged_into(repo, node, app):
    target = repo.at(node.spawn(cli="claude", cwd=repo.root, name="target", worktree=True)["cwd"])
    node.ask("target", "hello")
    fan_out(node, repo, "target", "kept", "other")

    compare(app, "kept")
    merge_and_discard_the_others(app, "kept")
    expect(app.sheet.get_by_role("heading")).to_have_text("Remove other?")
    app.press("Remove", app.sheet)
    app.press("Discard", app.sheet)

    expect(app.sheet).to_have_count(0)
    assert names(node) == ["kept", "target"]
    assert target.read("kept.txt") == "work\n"


@pytest.mark.thorough
def test_the_others_are_that_fan_out_alone_and_go_only_as_they_were_shown(repo, copy, node, app):
    fan_out(node, repo, "builder", "early-1", "early-2")
    node.spawn(fork_from="builder", name="expert", role="the prices", worktree=True)
    node.call("agent.wait", agent="expert")
    fan_out(node, repo, "builder", "kept", "other")
    node.call("agent.wait", agent="builder")
    table = app.page.get_by_role("table").get_by_role("rowheader")

    app.act("Compare its forks", on="builder")
    expect(table).to_have_text(["keptIdle", "otherIdle"])
    merge_and_discard_the_others(app, "kept")
    expect(app.sheet.get_by_role("heading")).to_have_text("Remove other?")
    app.press("Remove", app.sheet)
    expect(app.sheet).to_contain_text("other.txt")
    repo.at(node.agent("other")["cwd"]).write({"late.txt": "unseen\n"})
    app.press("Discard", app.sheet)

    expect(app.sheet).to_contain_text("it was not discarded")
    expect(app.sheet).to_contain_text("late.txt")
    assert "other" in names(node)
    assert app.accessibility_findings() == []
    app.press("Discard", app.sheet)
    expect(app.sheet).to_have_count(0)
    assert names(node) == ["builder", "early-1", "early-2", "expert", "iso", "kept"]
    app.press("Round 1")
    expect(table).to_have_text(["early-1Idle", "early-2Idle"])


@pytest.mark.thorough
def test_a_merge_that_waits_is_shown_everywhere_can_be_cancelled_and_says_why_it_failed(repo, copy, node, model, app):
    def merge_later():
        app.press("Merge", card(app))
        app.press("Merge", app.sheet)
        expect(app.button("Merge when it is done")).to_be_visible()
        expect(app.sheet).to_contain_text("More changes may come")
        app.press("Merge when it is done")
        expect(app.sheet).to_have_count(0)
        expect(card(app)).to_contain_text("Merge pending")

    node.call("agent.send", agent="builder", text="HOLD: busy")
    model.wait_for("HOLD: busy")
    compare(app)
    merge_later()
    assert app.accessibility_findings() == []
    app.back()
    app.page.reload()
    expect(app.row("iso")).to_contain_text("Merge pending")
    app.open("iso").press("Cancel the merge")
    expect(app.page.get_by_text("Merge pending")).to_have_count(0)
    assert node.agent("iso")["worktree"]["merge_waiting"] is False

    app.page.get_by_role("link", name="Compare and merge").click()
    merge_later()
    copy.write({"more.txt": "later\n"})
    assert repo.status() == ""
    model.release("busy")
    expect(card(app).get_by_role("link")).to_contain_text("Merged")
    assert repo.status() == "?? more.txt\n?? new.txt\n"

    app.back()
    copy.write({"late.txt": "the fork's\n"})
    node.call("agent.wait", agent="builder")
    node.call("agent.send", agent="iso", text="HOLD: itself")
    model.wait_for("HOLD: itself")
    compare(app)
    app.press("Merge", card(app))
    app.press("Merge when it is done")
    expect(card(app)).to_contain_text("Merge pending")
    app.back()

    repo.write({"late.txt": "the source's own\n"})
    model.release("itself")

    expect(app.row("iso")).to_contain_text("Merge failed")
    expect(app.open("iso").page.get_by_role("alert")).to_contain_text("the same lines")
    app.press("Open the merge")
    expect(app.button("Ask it to resolve them")).to_be_visible()
    app.press("Close")
    app.press("Dismiss the failed merge")
    expect(app.page.get_by_role("alert")).to_have_count(0)
    assert repo.read("late.txt") == "the source's own\n"


@pytest.mark.thorough
def test_a_terminal_at_a_prompt_is_named_and_the_owner_goes_ahead(repo, copy, computer, app):
    said = "desk work is waiting on a prompt in a terminal."
    with computer.open("claude", title="desk work") as terminal:
        terminal.say("hello")
        terminal.begin("RUN: touch asked")
        terminal.peer.expect(lambda message: message.get("type") == "control_request")
        compare(app)
        app.press("Merge", card(app))
        app.press("Merge", app.sheet)
        expect(app.sheet).to_contain_text(said)
        expect(app.button("Merge anyway")).to_be_visible()
        assert app.accessibility_findings() == []
        app.press("Merge when it is done")
        expect(card(app)).to_contain_text(said)
        assert repo.status() == ""

        app.press("Go ahead…")
        app.press("Merge anyway")
        app.press("Done")
        expect(card(app)).not_to_contain_text("Merge pending")
        assert repo.status() == "?? new.txt\n"

        app.press("Undo the merge", card(app))
        app.press("Undo", app.sheet)
        expect(app.sheet).to_contain_text(said)
        app.press("Undo anyway")
        expect(app.sheet).to_have_count(0)
        assert repo.status() == ""


def test_a_diff_and_a_merge_sheet_keep_up_and_only_what_they_showed_is_merged(repo, copy, node, app):
    compare(app)
    expect(added := diff_of(card(app), "new.txt")).to_have_text(["+first"])
    node.ask("iso", r"WRITE: new.txt later\n")
    expect(added).to_have_text(["+later"])

    app.press("Merge", card(app))
    expect(app.sheet).to_contain_text("This changes 1 file in")
    repo.write({"new.txt": "the source's own\n"})
    app.press("Merge", app.sheet)
    expect(app.button("Ask it to resolve them")).to_be_visible()
    assert repo.read("new.txt") == "the source's own\n"
    app.press("Close")
    expect(app.sheet).to_have_count(0)
    repo.write({"new.txt": None})

    app.press("Merge", card(app))
    expect(app.sheet).to_contain_text("This changes 1 file in")
    copy.write({"more.txt": "unseen\n"})
    app.press("Merge", app.sheet)

    expect(app.sheet).to_contain_text("This changes 2 files in")
    expect(app.sheet.get_by_role("alert")).to_contain_text("Nothing was merged")
    assert repo.status() == ""

    expect(added := diff_of(app.sheet, "new.txt")).to_have_text(["+later"])
    copy.write({"new.txt": "second\n"})
    app.press("Merge", app.sheet)
    expect(added).to_have_text(["+second"])
    assert repo.status() == ""

    app.press("Merge", app.sheet)
    expect(app.sheet).to_contain_text("2 files changed")
    assert repo.read("new.txt") == "second\n"


@pytest.mark.thorough
def test_work_that_was_cleaned_away_can_be_merged_again_and_a_later_merge_shows_its_changes(repo, copy, node, app):
    node.call("worktree.merge", agent="iso")
    repo.git("clean", "--force")

    compare(app)
    expect(card(app).locator(".callout")).to_contain_text("new.txt")
    app.press("Merge", card(app))
    expect(app.sheet).to_contain_text("The source has lost work that was merged before")
    app.press("Merge", app.sheet)
    app.press("Done")

    expect(card(app).get_by_role("link")).to_contain_text("Merged")
    assert repo.read("new.txt") == "first\n"

    copy.write({"new.txt": "second\n"})
    app.page.reload()
    app.press("Merge", card(app))

    expect(diff_of(app.sheet, "new.txt")).to_have_text(["-first", "+second"])


@pytest.mark.thorough
def test_a_merge_can_be_undone_after_the_fork_has_changed_and_only_as_shown(repo, copy, node, app):
    node.call("worktree.merge", agent="iso")
    copy.write({"more.txt": "later\n"})
    compare(app)

    app.press("Undo the merge")
    expect(diff_of(app.sheet, "new.txt")).to_have_text(["-first"])
    node.call("worktree.merge", agent="iso")
    app.press("Undo", app.sheet)

    expect(app.sheet.get_by_role("alert")).to_contain_text("Nothing was undone")
    expect(app.sheet.locator(".tool-title")).to_have_text(["more.txt"])
    assert repo.status() == "?? more.txt\n?? new.txt\n"
    assert app.accessibility_findings() == []
    app.press("Undo", app.sheet)
    expect(app.sheet).to_have_count(0)
    assert repo.status() == "?? new.txt\n"


@pytest.mark.thorough
def test_the_merge_of_a_removed_fork_can_be_undone_and_a_stash_does_not_use_that_up(repo, copy, node, app):
    node.call("worktree.merge", agent="iso")
    node.call("agent.remove", agent="iso")
    repo.git("stash", "--include-untracked")
    settings(app)

    app.press("Undo the merge of iso")
    expect(app.sheet.get_by_role("alert")).to_contain_text("stash")
    app.press("Close")
    repo.git("stash", "pop")
    app.press("Undo the merge of iso")
    expect(diff_of(app.sheet, "new.txt")).to_have_text(["-first"])
    app.press("Undo", app.sheet)

    expect(app.page.get_by_role("list", name="Removed forks")).to_contain_text("with unmerged work")
    expect(app.button("Undo the merge of iso")).to_have_count(0)
    assert repo.status() == ""


@pytest.mark.thorough
def test_a_renamed_project_is_named_and_pointed_to_for_a_merge_and_a_recovery(computer, repo, copy, node, app):
    moved = repo.at(repo.root.rename(computer.home / "renamed"))

    compare(app)
    expect(app.page.get_by_text("is no longer there")).to_contain_text("~/project")
    assert app.accessibility_findings() == []
    app.page.get_by_label("Where it is now").fill("~/nowhere")
    app.press("Use this folder")
    expect(app.page.get_by_role("alert")).to_contain_text("nowhere")
    app.page.get_by_label("Where it is now").fill("~/renamed")
    app.press("Use this folder")
    expect(diff_of(card(app), "new.txt")).to_have_text(["+first"])

    app.press("Merge", card(app))
    expect(app.sheet).to_contain_text("in ~/renamed")
    moved = repo.at(moved.root.rename(computer.home / "again"))
    app.press("Merge", app.sheet)
    app.sheet.get_by_label("Where it is now").fill("~/again")
    app.press("Use this folder", app.sheet)
    app.press("Merge", app.sheet)
    app.press("Done")
    assert moved.read("new.txt") == "first\n"

    app.back()
    copy.write({"more.txt": "unmerged\n"})
    node.call("agent.remove", agent="iso", discard=True)
    moved.root.rename(computer.home / "last")
    settings(app)

    app.press("Recover iso")
    expect(app.sheet).to_contain_text("~/again is no longer there")
    app.sheet.get_by_label("Where it is now").fill("~/last")
    app.press("Use this folder")

    expect(app.title).to_have_text("iso")
    assert copy.status() == "?? more.txt\n?? new.txt\n"


@pytest.mark.thorough
def test_a_fork_and_its_own_forks_are_discarded_at_one_asking(repo, copy, node, app):
    fan_out(node, repo, "iso", "left", "right")
    app.press("Select agents")
    for name in ("iso", "left", "right"):
        app.roster.get_by_role("checkbox", name=name).check()
    app.press("Remove")
    app.press("Remove", app.sheet)

    expect(app.sheet.get_by_role("listitem")).to_contain_text(["left.txt", "right.txt", "new.txt"])
    app.press("Discard", app.sheet)

    expect(app.sheet).to_have_count(0)
    assert names(node) == ["builder"]
