"""A revert takes out the agent's changes and no others, and can be undone."""

import math

from relay_node.git.snapshots import Snapshots

LINES = "one\ntwo\nthree\nfour\nfive\n"


def paths(result):
    return [file["path"] for file in result["files"]]


async def test_files_go_back_beside_the_persons_edits_or_the_conflict_is_named(repo, builder, model):
    repo.write({"mine": "before\n", "x.log": "ignored\n", "gone": "gone\n"})
    await builder.writes({"a.txt": LINES.replace("one", "1"), "mine": "before\nagent\n", "gone": None})
    repo.write({"a.txt": repo.read("a.txt").replace("three", "person")})
    await builder.writes({"a.txt": repo.read("a.txt").replace("1", "uno"), ".gitignore": "", "x.log": "ignored\n+\n"})
    await builder.writes({"new/file": "new\n"})
    await builder.writes({})
    (repo.root / "new/file").chmod(0o600)
    repo.write({"mine": "before\nperson\n"})
    files, state = repo.files(), repo.git_state()

    last, shown = [await builder.call("agent.revert", preview=True, show="", **how) for how in ({}, {"turn": "1"})]

    assert (last["turn"], paths(last), "-new" in last["diff"]["text"]) == (3, ["new/file"], True)
    assert (shown["turns"], shown["conflicts"], shown["warnings"][0]["code"]) == (3, ["mine"], "was_ignored")
    refusal = await builder.error("agent.revert", from_start=True)
    assert (refusal["code"], refusal["files"], repo.files()) == ("merge_conflict", ["mine"], files)
    assert (await builder.error("agent.revert", turn="2", mark=last["mark"]))["reason"] == "changed"
    assert "not changed gone" in (await builder.error("agent.revert", turn="2", paths=["gone"]))["message"]

    assert paths(await builder.call("agent.revert", paths=["a.txt"])) == ["a.txt"]
    assert repo.read("a.txt") == "1\ntwo\nperson\nfour\nfive\n"
    await builder.call("agent.revert", from_start=True, paths=paths(shown))

    assert (repo.status(), repo.git_state()) == (" M a.txt\n?? gone\n?? mine\n", state)
    assert (repo.read("a.txt"), repo.read("x.log")) == (LINES.replace("three", "person"), "ignored\n+\n")
    assert (await builder.call("agent.revert", from_start=True, paths=["a.txt"]))["files"] == []
    assert (await builder.call("git.commit", preview=True))["files"] == []
    await builder.writes({})
    assert "took back changes that builder had made" in model.requests[-1].text
    for _ in range(2):
        await builder.call("agent.unrevert")
    assert (repo.files(), (await builder.error("agent.unrevert"))["reason"]) == (files, "not_reverted")


async def test_a_revert_with_a_rewind_does_both_or_neither(repo, builder, core, monkeypatch):
    await builder.writes({"one": "1"})
    message = await builder.writes({"two": "2"})
    async with builder.turn():
        assert (await builder.error("agent.revert", turn=message))["reason"] == "working"
    await builder.call("agent.pause")
    assert (await builder.error("agent.revert", turn=message, rewind=True))["reason"] == "paused"
    assert (repo.status(), (await builder.error("agent.unrevert"))["reason"]) == ("?? one\n?? two\n", "not_reverted")
    await builder.call("agent.resume")

    result = await builder.call("agent.revert", turn=message, rewind=True)

    assert (result["rewound"], result["draft"][:5], repo.status()) == (True, "HOLD:", "?? one\n")
    history = await core.call("conversation.history", source="builder")
    assert [each["role"] for each in history["messages"]].count("user") == 1

    monkeypatch.setattr(Snapshots, "changed_at", lambda self: math.inf)
    await builder.writes({"late": "3"})
    assert (await builder.error("agent.revert", turn="1"))["reason"] == "inexact"
