"""From a log to a pushed commit, with only the phone."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.nodes import REAL_CLIS
from tests.support.programs import put_script

CART = "def total(items):\n    return sum(item.price * 2 for item in items)\n"


def tool(name, **arguments):
    return f"TOOL: {name} {json.dumps(arguments)}"


@pytest.mark.parametrize("programs", [pytest.param(REAL_CLIS, id="real", marks=pytest.mark.real)])
def test_work_is_reviewed_reverted_committed_pushed_and_found_again(computer, repo, node, model, app):

    remote, cart = repo.at(repo.root.parent / "remote.git"), str(repo.root / "cart.py")
    repo.commit({"cart.py": CART}).git("clone", "--quiet", "--bare", ".", remote.root)
    repo.git("remote", "add", "origin", "https://git.example/acme/shop.git")
    for key, value in {
        "user.name": "Owner",
        "user.email": "o@example.com",
        "remote.origin.pushurl": remote.root,
    }.items():
        repo.git("config", key, value)
    put_script(repo.root / ".git/hooks/commit-msg", 'grep -q "^Fix" "$1" || { echo "Begin with a verb"; exit 1; }')
    put_script(computer.bin / "gh", "exit 1")  # Not logged in.
    repo.write({"a.txt": "the person's own\n", "cart.py": "# mine\n" + CART})
    node.spawn(cli="claude", cwd=repo.root, name="worker", permissions="edit")

    log = {"name": "build.log", "mimeType": "text/plain", "buffer": b"the total is doubled\n"}
    app.open("worker").page.locator("input[type=file]").set_input_files(log)
    expect(app.page.locator(".foot").get_by_role("listitem")).to_contain_text("build.log")
    app.say("Here is the log\nSAY: Noted.")
    expect(app.replies.last).to_have_text("Noted.")
    expect(app.status).to_have_text("Idle")
    attached = model.wait_for("Attached file: ").prompt.rpartition("Attached file: ")[2].strip()
    work = [tool("Read", file_path=attached), tool("Read", file_path=cart)]
    work += [tool("Edit", file_path=cart, old_string="* 2", new_string="* item.count")]
    app.say("\n".join([*work, "WRITE: scratch.txt debris", "WRITE: CHANGES.md Fixed", "SAY: It was the multiplier."]))
    line = app.messages.locator(".turn-line")
    expect(line).to_have_text("3 files, +3 \u22121")
    assert "the total is doubled" in model.requests[-1].results[0]

    line.click()
    app.page.locator(".patch [data-row]").filter(has_text="item.count").click()
    app.page.get_by_role("textbox", name="Note on").fill("Can the count be zero?")
    app.press("Send 1 note…")
    app.press("Send as one message", app.sheet)
    expect(app.replies.last).to_contain_text("Can the count be zero?")
    expect(app.status).to_have_text("Idle")
    assert "cart.py:3" in model.wait_for("Can the count be zero?").prompt

    app.act("Changes")
    app.press("Revert this file…", app.page.locator(".changed-file").filter(has_text="scratch.txt"))
    app.press("Revert", app.sheet)
    app.press("Done", app.sheet)
    assert not (repo.root / "scratch.txt").exists()

    app.press("Commit…")
    expect(app.sheet.get_by_role("checkbox", name="a.txt")).not_to_be_checked()
    expect(app.sheet).to_contain_text("Only the agent's lines go in")
    expect(app.sheet).to_contain_text(".git/hooks/commit-msg")
    app.press("Ask the agent to draft it")
    message = app.sheet.get_by_role("textbox", name="Message")
    expect(message).to_have_value(re.compile("changed cart.py"))
    app.sheet.get_by_label("New branch").fill("fix-total")
    app.press("Commit 2 files")
    expect(app.sheet).to_contain_text("Begin with a verb")
    assert app.accessibility_findings() == []
    message.fill("Fix the total")
    app.press("Commit 2 files")
    app.press("Push…", app.sheet)
    expect(app.sheet.get_by_role("list", name="Outgoing commits")).to_contain_text("Fix the total")
    expect(app.sheet).to_contain_text(str(remote.root))
    app.press("Push 1 commit")
    app.press("Pull request…")
    link = app.sheet.get_by_role("link", name="Go to the site")
    expect(link).to_have_attribute("href", "https://git.example/acme/shop/compare/fix-total?expand=1")
    app.press("Close", app.sheet)

    assert remote.git("diff", "--name-only", "main", "fix-total") == "CHANGES.md\ncart.py\n"
    assert remote.git("show", "fix-total:cart.py") == CART.replace("* 2", "* item.count")
    assert (repo.status(), repo.read("a.txt")) == (" M a.txt\n M cart.py\n", "the person's own\n")

    app.page.get_by_role("link", name="Back", exact=True).click()
    expect(app.title).to_have_text("worker")
    app.back()
    app.page.get_by_role("searchbox").fill("multiplier")
    expect(app.row("worker").locator("mark")).to_have_text("multiplier")
    app.open("worker")
    expect(app.messages.locator("[aria-current]")).to_contain_text("It was the multiplier.")
