"""Forks onto a second computer, which the phone carries there and whose work it carries home."""

import os

import pytest
from playwright.sync_api import expect

from tests.browser.network import Network
from tests.support.nodes import REAL_CLIS
from tests.support.processes import eventually
from tests.support.travel import clone_of, leftovers, second_computer

SLOW_FILES = """() => {
    const allowed = new Promise((resolve) => (window.finishReading = resolve));
    File.prototype.arrayBuffer = function () { return allowed.then(() => Blob.prototype.arrayBuffer.call(this)); };
}"""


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
    app.sheet.get_by_label("Task").fill("see the log")
    app.page.evaluate(SLOW_FILES)
    app.sheet.locator("input[type=file]").set_input_files(repo.root / "debug.log")
    expect(app.sheet).to_contain_text("Attaching…")
    app.press("Fork", app.sheet)  # Too early: it would go without the file.
    app.page.evaluate("finishReading()")
    expect(app.sheet.get_by_role("list", name="Attached files")).to_contain_text("debug.log")
    app.confirm_fork("scout")

    held = app.sheet.get_by_role("region", name="Confirm for server")
    expect(held).to_contain_text('{"hooks": "<b>run</b>"}')
    assert (app.accessibility_findings(), server.call("agent.list")) == ([], [])
    held.get_by_role("switch").check()
    app.press("Allow on server")
    expect(app.title).to_have_text("scout")
    expect(app.replies.last).to_contain_text("see the log")
    assert [file.read_text() for file in server.home.glob("agents/*/attachments/*")] == ["not"]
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


@pytest.mark.thorough
def test_a_transfer_can_be_stopped_and_outlasts_a_reload(app, node, server, there, repo, source):
    clone, size = clone_of(repo, there), 600_000
    repo.write({"large.bin": os.urandom(size), ".envrc": "export A=1"})
    with Network(server.url) as network:
        app.add(server, through=network.url).act("Fork", on="builder")
        app.sheet.get_by_label("Computer").select_option(label="server")
        expect(app.sheet).to_contain_text("~/code/shop")

        def cut_in_mid_transfer():
            network.allowance = size
            app.confirm_fork("scout")
            expect(app.sheet).to_contain_text("It goes on when server is back")
            eventually(lambda: any(part.stat().st_size for part in server.home.glob("uploads/*/*.part")))

        cut_in_mid_transfer()
        app.press("Stop", app.sheet)
        expect(app.sheet).to_contain_text("You stopped the sending")
        network.mend()
        eventually(lambda: leftovers(node.home, server.home) == [])
        assert (server.call("agent.list"), clone.leftovers()) == ([], (0, []))

        cut_in_mid_transfer()
        app.page.reload()
        expect(app.sheet).to_contain_text("It goes on when server is back")
        network.mend()
        app.sheet.get_by_role("switch").check()
        app.press("Allow on server")
        expect(app.page.get_by_text("scout is ready")).to_be_visible()
        assert clone.at(server.agent("scout")["cwd"]).files() == repo.files()
        assert [each["event"] for each in node.audit()].count("fork_packed") == 2
        eventually(lambda: leftovers(node.home, server.home) == [])


@pytest.mark.parametrize("programs", [pytest.param(REAL_CLIS, id="real", marks=pytest.mark.real)])
def test_a_fan_out_to_codex_pi_and_a_second_computer_outlasts_a_cut(app, node, server, there, repo, source, model):
    clone, size = clone_of(repo, there), 1_500_000
    repo.commit({"unpushed.txt": "new"}).write({"large.bin": os.urandom(size)})
    with Network(server.url) as network:
        app.add(server, through=network.url).open("builder").act("Try several ways")
        app.press("Add a way")
        app.press("Choose agents")
        for number in "123":
            app.sheet.get_by_label(f"Task {number}").fill(f"WRITE: way{number}.txt done")
        app.sheet.get_by_label("Harness 1").select_option("codex")
        app.sheet.get_by_label("Harness 2").select_option("pi")
        app.sheet.get_by_label("Computer 3").select_option(label="server")
        app.sheet.get_by_role("radio", name="Edit").check()
        network.allowance = size
        app.press("Start 3 forks")

        expect(app.sheet).to_contain_text("It goes on when server is back")
        [part] = server.home.glob("uploads/*/*.part")
        eventually(lambda: 0 < part.stat().st_size < size)
        assert server.call("agent.list") == []
        network.allowance = size * 4 // 3  # Too little to send it all again, in base64.
        network.mend()

        cards = [app.page.get_by_role("region", name=f"builder-try-{number}") for number in "123"]
        for card, who, number in zip(cards, ("Codex", "Pi", "on server"), "123", strict=True):
            for text in (who, f"way{number}.txt", "Idle"):
                expect(card).to_contain_text(text)
            assert "the code word is heron" in model.wait_for(f"WRITE: way{number}.txt").text
        app.press("Merge", cards[2])
        expect(app.sheet).to_contain_text("This changes 1 file in ~/project on desk")
        app.press("Merge", app.sheet)
        app.press("Discard the others", app.sheet)
        app.press("Remove", app.sheet)
        app.press("Discard", app.sheet)
        expect(cards[0].or_(cards[1])).to_have_count(0)
        expect(cards[2]).to_contain_text("Merged")
        assert (repo.status(), clone.status()) == ("?? large.bin\n?? way3.txt\n", "")
        assert clone.at(server.agent("builder-try-3")["cwd"]).files() == repo.files()

        app.press("Undo the merge", cards[2])
        app.press("Undo", app.sheet)
        expect(app.button("Merge", cards[2])).to_be_enabled()
        assert (repo.status(), leftovers(node.home, server.home)) == ("?? large.bin\n", [])
