"""A fork onto a second node with another HOME and other paths, on every harness: what reaches the model there."""

import pytest

from tests.support.nodes import REAL_CLIS
from tests.support.travel import clone_of, leftovers, second_computer

pytestmark = pytest.mark.real


@pytest.fixture
def programs():
    return REAL_CLIS


def test_a_fork_goes_on_natively_on_another_computer(cli, tmp_path, world, computer, repo, node, model):
    there = second_computer(tmp_path, model, REAL_CLIS)
    clone = clone_of(repo, there)
    server = world.installation(there).up(name="server")
    node.pair_with(server)
    repo.commit({"AGENTS.md": "an unpushed rule", "CLAUDE.md": "an unpushed rule"})
    # Its history is in two files for Codex, and its last turn is still running.
    node.spawn(fork_from=computer.converse(cli, "the code word is heron"), name="builder", permissions="edit")
    node.ask("builder", "WRITE: draft.txt uncommitted")
    node.call("agent.configure", agent="builder", permissions="ask")
    node.call("agent.send", agent="builder", text="ESCALATE: touch busy")
    node.approval()
    settings = [there.codex_home / "config.toml", there.pi_home / "settings.json"]
    before, calls = [file.read_bytes() for file in settings], len(model.requests)

    fork = node.json("fork", "builder", "--to", "server", "--name", "scout", "--permissions", "edit")

    assert (fork["node"], fork["cli"], fork["forked_from"]["node"], len(model.requests)) == (
        "server",
        cli,
        "desk",
        calls,
    )
    assert fork["worktree"]["source"] == str(clone.root)
    server.call("agent.pause", agent="scout")
    server.call("agent.resume", agent="scout")
    server.ask("scout", "WRITE: far.txt from afar")
    seen = model.requests[-1]
    said = ["heron", "draft.txt", "touch busy", f"another computer, server, in {fork['cwd']}", "far.txt"]
    assert sorted(said, key=seen.text.index) == said
    assert "interrupted" not in seen.text.split("heron", 1)[1]
    assert f"{computer.claude_home}/projects" not in str(seen.body), "the old computer's memory folder"
    assert (clone.status(), clone.at(fork["cwd"]).status()) == ("", "?? draft.txt\n?? far.txt\n")
    assert [file.read_bytes() for file in settings] == before
    assert there.transcripts() == {there.transcript(cli, fork["session_id"])}

    history = server.json("history", "scout")
    [second] = [each for each in history if "draft.txt" in each["text"] and each["forkable"]]
    server.spawn(fork_from="scout", fork_before=second["id"], name="again")
    server.ask("again", "what now")
    assert ("heron" in model.requests[-1].text, "draft.txt" in model.requests[-1].text) == (True, False)
    assert server.call("usage.get", wait=60)["total"]["input"] == 100 * (len(model.requests) - calls)
    assert leftovers(node.home, server.home) == []
