import secrets
import shutil

import pytest

from relay_protocol import RelayError
from tests.support import acp
from tests.support.contract import also_on
from tests.support.nodes import REAL_CLIS

pytestmark = pytest.mark.real

CODE_WORD = "Remember this: the code word is heron"


@pytest.fixture
def programs():
    return REAL_CLIS


@also_on(*acp.REAL, fakes=False)
def test_a_source_in_an_awkward_folder_is_forked_there_unless_that_is_deleted(cli, computer, node, run_harmless):
    linked = computer.home / "real place"
    folders = [
        computer.home / "my_app.v2/web ui",
        computer.home.joinpath(*(secrets.token_hex(30) for _ in range(5))),  # Gemini CLI stops a reply that repeats.
        computer.home / "日本語 🚀",
        linked,
    ]
    for folder in folders:
        folder.mkdir(parents=True)
    (computer.home / "link").symlink_to(linked)

    sources = {}
    for folder in folders:
        typed = computer.home / "link" if folder == linked else folder
        sources[folder] = computer.converse(cli, CODE_WORD, cwd=typed)
        fork = node.spawn(fork_from=sources[folder], cwd=typed)

        assert fork["cwd"] == str(folder)
        assert str(folder) in run_harmless(fork["name"], "pwd")
        node.call("agent.remove", agent=fork["name"])

    shutil.rmtree(folders[0])
    error = node.json("fork", sources[folders[0]], status=1)["error"]

    assert (error["code"], error["reason"]) == ("spawn_fork_unavailable", "folder_missing")
    assert str(folders[0]) in error["message"]


@pytest.mark.thorough_but("claude")
def test_a_source_and_its_fork_each_resolve_to_their_own_conversation_by_any_spelling(cli, computer, model, node):
    source = computer.converse(cli, CODE_WORD, title="Builder")
    for spelling in ("@Builder", "builder", " builder ", source.upper(), source[:8]):
        assert node.json("history", spelling)[0]["text"] == CODE_WORD
    fork = node.spawn(fork_from=f" @{source[:13].upper()}", name="scout")
    node.ask("scout", "only the fork heard this")
    node.call("agent.remove", agent="scout")  # From here on, both are found by their titles on disk.

    of_source = node.spawn(fork_from="builder", task="of the source")
    of_fork = node.spawn(fork_from="scout", task="of the fork")

    assert fork["forked_from"]["session_id"] == of_source["forked_from"]["session_id"] == source
    assert of_fork["forked_from"]["session_id"] == fork["session_id"]
    assert "only the fork heard this" not in model.wait_for("of the source").text
    assert "only the fork heard this" in model.wait_for("of the fork").text


def test_a_second_harness_home_is_used_only_when_the_settings_name_it(cli, computer, world):
    second = computer.home / "work-account"
    source = computer.converse(cli, CODE_WORD, harness_home=second)
    node = world.installation(computer).up()
    with pytest.raises(RelayError) as failure:
        node.spawn(fork_from=source)
    assert failure.value.code == "spawn_fork_not_found"

    node.settings(f'[{cli}]\nhomes = ["~/work-account"]')
    fork = node.restart().spawn(fork_from=source, name="scout")

    assert computer.transcript(cli, fork["session_id"], harness_home=second).is_relative_to(second)
    assert node.restart().ask("scout", "The code word?") == "The code word is heron."


@also_on(*acp.ALL, fakes=False)
@pytest.mark.thorough_but("codex", "acme")
def test_an_agent_forks_once_it_has_spoken_whether_paused_resumed_or_asleep(cli, computer, node):
    node.spawn(cli=cli, cwd=computer.project, name="builder")
    assert node.json("fork", "builder", status=1)["error"]["reason"] == "no_history"
    assert node.restart().ask("builder", CODE_WORD) == f"echo: {CODE_WORD}"
    node.call("agent.pause", agent="builder")
    node.spawn(fork_from="builder", name="while-paused")
    node.call("agent.resume", agent="builder")
    node.spawn(fork_from="builder", name="after-resume")
    node.restart().spawn(fork_from="builder", name="after-restart")

    for name in ("while-paused", "after-resume", "after-restart"):
        assert node.ask(name, "The code word?") == "The code word is heron."


def test_an_archived_thread_is_refused(computer, node):
    source = computer.converse("codex", CODE_WORD)
    computer.archive(source)

    assert node.json("fork", source, status=1)["error"]["reason"] == "archived"
    assert node.json("ls", "--all") == []
