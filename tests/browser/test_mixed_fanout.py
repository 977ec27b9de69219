"""One task for several harnesses and computers, from the first offer of ignored files to one tap for all."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.processes import eventually
from tests.support.travel import clone_of, second_computer


@pytest.mark.thorough
def test_a_first_fan_out_to_two_harnesses_and_another_computer(tmp_path, world, model, computer, repo, node, app):
    repo.commit({".gitignore": ".env\n.venv/\n"}).write({".env": "KEY", ".venv/lib/shop.pth": str(repo.root)})
    clone_of(repo, there := second_computer(tmp_path, model))
    server = world.installation(there, "far").up(name="server")
    computer.converse("claude", "the code word is heron", title="builder")
    app.add(server).open("builder").act("Try several ways")
    eventually(lambda: len(computer.transcripts()) == 3)
    app.press("Close", app.sheet)
    # Git itself can fail on a worktree that is half deleted.
    eventually(lambda: not (repo.root / ".git/worktrees").exists() and repo.leftovers() == (0, []))
    assert (len(computer.transcripts()), list((node.home / "worktrees").iterdir())) == (1, [])

    app.act("Try several ways")
    offer = app.sheet.get_by_role("group", name="Ignored files to copy")
    expect(offer.get_by_role("checkbox", name=".env")).to_be_checked()
    offer.get_by_role("checkbox", name=".venv").check()
    expect(app.sheet).to_contain_text("still points at the source's folder, in .venv/lib/shop.pth")
    offer.get_by_role("checkbox", name=".venv").uncheck()
    app.press("Add a way")
    app.press("Choose agents")
    app.sheet.get_by_role("switch", name="One task for all").check()
    app.sheet.get_by_label("Task", exact=True).fill("ESCALATE: touch made")
    app.sheet.locator("input[type=file]").set_input_files(
        {"name": "a.log", "mimeType": "text/plain", "buffer": b"failed"}
    )
    expect(app.sheet.get_by_role("list", name="Attached files")).to_contain_text("a.log")
    app.sheet.get_by_label("Harness 2").select_option("pi")
    app.sheet.get_by_label("Computer 3").select_option(label="server")
    app.sheet.get_by_label("Model 3").select_option("sonnet")
    expect(app.sheet).to_contain_text("Runs on server in a worktree of")
    assert app.accessibility_findings() == []
    app.press("Start 3 forks")

    table = app.page.get_by_role("table")
    for who in ("Claude Code", "Pi", "sonnet · on server"):
        expect(table).to_contain_text(who)
    expect(app.button("Allow all 3")).to_be_enabled()
    app.press("Allow all 3")
    forks = [*node.call("agent.list"), *server.call("agent.list")]
    assert [fork["name"] for fork in forks] == [f"builder-try-{number}" for number in (1, 2, 3)]
    for fork in forks:
        eventually((repo.at(fork["cwd"]).root / "made").exists)
        assert [file.read_text() for file in Path(fork["home"]).glob("attachments/*-a.log")] == ["failed"]
    assert [{".env", ".venv/lib/shop.pth"} & repo.at(fork["cwd"]).files().keys() for fork in forks] == [
        {".env"},
        {".env"},
        set(),
    ]
    assert repo.leftovers()[0] == 2

    app.back()
    app.open("builder").act("Try several ways")
    expect(app.button("Change the ignored files")).to_be_visible()
