"""A far fork's work goes through the usual merge at home, as often as it changes."""

import pytest

from relay_node.client.travelling import FarFork
from relay_protocol import RelayError
from relay_protocol import messages as m
from relay_protocol.methods import AGENT_GET
from tests.support.travel import clone_of


async def test_merging_again_undoing_and_resolving(two, there, repo, source, model):
    clone = clone_of(repo.commit({"b.txt": "1\n2\n3\n4\n5\n", "old/x": "x"}), there)
    repo.write({"a.txt": "one\ntwo\nthree\nfour\nuncommitted\n"})
    fork = await two.fork(source, name="scout")
    agent = await two.nodes[1].call(AGENT_GET, m.AgentParams("scout"))

    def far():
        return FarFork.of(two.client, two.nodes[1], agent)

    async def merged(**params):
        return [file.path for file in (await far().merge(m.MergeParams("scout", **params))).files]

    async def refusal(**params):
        with pytest.raises(RelayError) as raised:
            await merged(**params)
        return raised.value

    async def unmerged():
        return (await two.far.call("worktree.compare", agents=["scout"]))[0]["unmerged"]

    fork.repo.write({"a.txt": "ONE\ntwo\nthree\nfour\nuncommitted\n", "old/x": None})
    (fork.repo.root / "old").rmdir()
    fork.repo.commit({"old": "now a file"}).write({"key": "k"})
    (fork.repo.root / "key").chmod(0o600)
    repo.write({"b.txt": "1\n2\n3\n4\nat home\n"})
    assert (await two.far.error("worktree.merge", agent="scout"))["reason"] == "from_elsewhere"
    assert (await two.far.error("agent.remove", agent="scout"))["reason"] == "unmerged"
    assert await merged() == ["a.txt", "key", "old", "old/x"]
    assert (await merged(), await unmerged(), repo.files()["key"]) == ([], False, (0o600, b"k"))

    # The source changed this file before the fork first did, and the second merge is undone and made again.
    fork.repo.write({"b.txt": "afar\n2\n3\n4\n5\n", "key": None})
    assert await merged() == ["b.txt", "key"]
    await far().undo(m.UndoParams("scout"))
    assert (await unmerged(), repo.read("b.txt"), repo.read("key")) == (True, "1\n2\n3\n4\nat home\n", "k")
    assert (await merged(), repo.read("b.txt")) == (["b.txt", "key"], "afar\n2\n3\n4\nat home\n")

    repo.write({"b.txt": "afar\n2\nhere\n4\nat home\n"})
    fork.repo.write({"b.txt": "afar\n2\nthere\n4\n5\n"})
    assert (await refusal()).code == "merge_conflict"
    assert (await far().resolve()).conflicts == ("b.txt",)
    await two.far.call("agent.wait", agent="scout")
    assert "your source on desk" in model.requests[-1].prompt
    assert (await refusal()).data["reason"] == "unresolved"
    fork.repo.write({"b.txt": "afar\n2\nboth\n4\nat home\n"})
    assert (await merged(), repo.read("b.txt")) == (["b.txt"], "afar\n2\nboth\n4\nat home\n")

    repo.write({".codex/hooks.json": '"sh ./hook.sh"', "opencode.json": '["sh", "format.sh"]'})
    (fork.repo.write({".claude/settings.json": "{}", "hook.sh": ""}).root / "notes").symlink_to("/etc/hostname")
    fork.repo.write({"bare/HEAD": "", "bare/commondir": "", "format.sh": ""})
    held = await refusal()
    guarded = [".claude/settings.json", "bare/HEAD", "bare/commondir", "format.sh", "hook.sh", "notes"]
    assert (held.code, held.data["files"]) == ("needs_confirmation", guarded)
    assert await merged(confirm=held.data["confirmation"]) == held.data["files"]
    await far().check_merged()
    await two.far.call("agent.remove", agent="scout")
    assert len((await two.home.call("worktree.undo", agent="scout"))["files"]) == 6
    assert (clone.status(), repo.leftovers(), two.leftovers()) == ("", (0, []), [])
    assert await two.home.call("worktree.removed") == []
