"""Forks onto a second computer, which the phone carries there and whose work it carries home."""

import pytest
from playwright.sync_api import expect

from tests.support.travel import clone_of, second_computer


@pytest.fixture
def there(tmp_path, model, programs):
    return second_computer(tmp_path, model, programs)


@pytest.fixture
def server(world, there):
    return world.installation(there).up(name="server")


def test_the_sheet_asks_which_clone_and_before_anything_carried_runs(app, node, server, there, repo, source):
    clones = [clone_of(repo, there, name) for name in ("shop", "spare")]
    repo.write({".claude/settings.json": '{"hooks": "<b>run</b>"}', "keys.log": "ticked", "debug.log": "not"})
    app.add(server).act("Fork", on="builder")
    app.sheet.get_by_label("Computer").select_option(label="server")
    app.sheet.get_by_label("~/spare").check()
    app.sheet.get_by_label("keys.log").check()
    app.confirm_fork("scout")

    held = app.sheet.get_by_role("region", name="Confirm for server")
    expect(held).to_contain_text('{"hooks": "<b>run</b>"}')
    assert (app.accessibility_findings(), server.call("agent.list")) == ([], [])
    held.get_by_role("switch").check()
    app.press("Allow on server")
    expect(app.title).to_have_text("scout")
    fork = clones[1].at(server.agent("scout")["cwd"])
    assert (fork.files().keys() ^ repo.files().keys(), clones[0].leftovers()) == ({"debug.log"}, (0, []))

    fork.write({"a.txt": "afar\n"})
    repo.write({"a.txt": "at home\n"})
    app.page.get_by_role("link", name="Compare and merge").click()
    app.press("Merge")
    app.press("Ask it to resolve them")
    expect(app.replies.last).to_contain_text("your source on desk")
    assert "at home" in fork.read("a.txt")
    app.back()
    expect(app.computer("desk").get_by_role("listitem").nth(1)).to_contain_text("On server")
