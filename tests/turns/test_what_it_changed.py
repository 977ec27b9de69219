import functools
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio

from relay_node.changes import tidying
from relay_node.git.snapshots import Snapshots
from relay_node.git.vault import Vault
from relay_node.storage.settings import CheckpointSettings
from tests.support.core import core_on
from tests.support.fleet import ask, spawn
from tests.support.processes import eventually
from tests.support.toy_terminal import ToyTerminal


def summary(changes):
    """The files with their counts, and the codes of the warnings."""
    files = {file["path"]: (file["status"], file["added"], file["removed"]) for file in changes["files"]}
    return files, [warning["code"] for warning in changes["warnings"]]


def edits(patch):
    return [line for line in patch["text"].splitlines() if line[0] in "+-" and line[:3] not in ("+++", "---")]


async def test_turns_hold_the_agents_changes_and_nobody_elses(repo, computer, model, monkeypatch):
    async with core_on(computer, checkpoints=CheckpointSettings(count=4, megabytes=1)) as core:

        async def changes(**params):
            return summary(await core.call("changes.list", source="b", **params))

        repo.commit({"old name.txt": "moved\n" * 9, "gone.txt": "x\n"}).write({"mine.txt": "m\n", "secret.log": "s\n"})
        await spawn(core, "b", cli="codex", permissions="edit")
        assert await changes() == ({}, [])

        odd = r'printf x > "$(printf "caf\351 *\tname")"; printf "\0" > binary; mv "old name.txt" :new.txt; rm gone.txt'
        await ask(core, "b", f"RUN: echo A1 >> a.txt; {odd}")
        repo.write({"a.txt": repo.read("a.txt").replace("one", "ONE") + "mine\n", "mine.txt": "again\n"})
        await ask(core, "b", "RUN: echo A2 >> a.txt; echo mine.txt > .gitignore")
        first = {"binary": ("added", None, None), "caf\ufffd *\tname": ("added", 1, 0), "gone.txt": ("deleted", 0, 1)}
        first |= {":new.txt": ("renamed", 0, 0), "a.txt": ("changed", 1, 0)}
        second = {".gitignore": ("changed", 1, 1), "a.txt": ("changed", 1, 0)}  # Not the two files that it concerns.
        assert [await changes(turn="1"), await changes(turn="last")] == [(first, []), (second, [])]
        assert await changes() == (first | second | {"a.txt": ("changed", 2, 0)}, [])
        patches = {path: await core.call("changes.diff", source="b", path=path) for path in first}
        assert (edits(patches["a.txt"]), edits(patches["caf\ufffd *\tname"])) == (["+A1", "+A2"], ["+x"])
        assert "rename from old name.txt" in patches[":new.txt"]["text"]
        assert (await core.error("changes.diff", source="b", path="../x"))["code"] == "invalid_input"
        assert "--turns" in (await core.error("changes.list", source="b", turn="9"))["message"]

        # While a turn runs: a message steers it, another agent works, and the branch is switched.
        repo.commit({}).git("switch", "--quiet", "--create", "other")
        repo.commit({"theirs.txt": "t\n"}).git("switch", "--quiet", "main")
        await spawn(core, "c", cli="codex", permissions="edit")
        await core.call("agent.send", agent="b", text="RUN: echo 3 > third\nHOLD: third")
        await anyio.to_thread.run_sync(eventually, (repo.root / "third").exists)
        running = await core.call("changes.list", source="b", turn="last")
        assert summary(running) == ({"third": ("added", 1, 0)}, ["running"])
        await ask(core, "c", "RUN: echo c > by-c")
        for title, prompt in (("a script", "RUN: true"), ("only talk", "hello")):
            await anyio.to_thread.run_sync(functools.partial(computer.converse, "pi", prompt, title=title))
        assert edits(await core.call("changes.diff", source="b", turn="last", mark=running["mark"])) == ["+3"]
        repo.git("switch", "--quiet", "other")
        await core.call("agent.send", agent="b", text="and more")
        model.release("third")
        await core.call("agent.wait", agent="b")
        files, warnings = await changes(turn="last")
        assert (sorted(files), warnings) == (["by-c", "theirs.txt", "third"], ["other_writer", "switched"])
        turns = await core.call("turn.list", source="b")
        assert [(turn["number"], turn["file_count"], turn["others"]) for turn in turns] == [
            (1, 5, []),
            (2, 2, []),
            (3, 3, ["a script", "c"]),
        ]

        # A rewind leaves the files, and so the turns. One that has no checkpoint, or none any more, says so.
        await core.call("agent.rewind", agent="b", before=turns[2]["message_id"])
        await ask(core, "b", "RUN: head -c 2000000 /dev/zero > huge")
        assert (await core.error("changes.list", source="b", turn="last"))["reason"] == "no_checkpoint"
        repo.write({"huge": None})
        await ask(core, "b", "RUN: echo 5 > fifth")
        await core.call("turn.list", source="b")
        await core.node.tidier.sweep()
        assert (await core.error("changes.list", source="b", turn="1"))["reason"] == "no_checkpoint"
        whole = await core.call("changes.list", source="b")
        assert ({"fifth", "third"} <= summary(whole)[0].keys(), "turns 1, 4," in str(whole["warnings"])) == (True, True)
        monkeypatch.setattr(tidying, "TURNS_KEPT", 1)  # But never fewer than have checkpoints.
        await core.node.tidier.sweep()
        assert [turn["number"] for turn in await core.call("turn.list", source="b")] == [2, 3, 4, 5]

        shutil.rmtree(repo.root / ".git")
        await ask(core, "c", "SAY: still works")
        assert (await core.error("changes.list", source="c", of="uncommitted"))["reason"] == "not_a_repository"


async def test_a_message_does_not_wait_for_the_last_turns_snapshot(repo, core, monkeypatch):
    await spawn(core, "b", cli="codex", permissions="edit")
    real, stalled = Snapshots.take_quickly, threading.Event()

    def stalling(folder, *limits):
        if (repo.root / "first").exists() and not stalled.is_set():
            stalled.set()
            assert folder.called_off.wait(60)
        return real(folder, *limits)

    monkeypatch.setattr(Snapshots, "take_quickly", stalling)
    await core.call("agent.send", agent="b", text="RUN: echo 1 > first")
    await anyio.to_thread.run_sync(stalled.wait)
    await ask(core, "b", "RUN: echo 2 > second")

    listed = [summary(await core.call("changes.list", source="b", turn=turn)) for turn in "12"]
    assert listed == [({"first": ("added", 1, 0)}, []), ({"second": ("added", 1, 0)}, [])]


def test_a_tree_is_held_and_released_while_the_vault_is_being_collected(tmp_path):
    """The event loop holds trees, and a message waits for a release."""
    vault = Vault(tmp_path, {})
    with ThreadPoolExecutor() as pool, vault.alone():
        hold = pool.submit(vault.hold, "tree").result(60)
        assert vault.held() == ["tree"]
        pool.submit(vault.release, hold).result(60)
        assert vault.held() == []


def test_terminals_other_conversations_and_restarts_on_the_command_line(computer, repo, node, model):
    def changes(name, *options):
        return summary(node.json("diff", name, "--stat", *options))

    repo.commit({".gitattributes": "*.bat eol=crlf\n", "run.bat": "a\r\nb\r\n", "same.bat": "a\r\n"})
    repo.write({"run.bat": "a\r\nB\r\n", "mine.txt": "m\n"})
    plain = node.run("diff", computer.converse("claude", "hello"), "--stat")
    assert plain.stdout.splitlines() == [
        "Uncommitted changes",
        "  added   mine.txt  +1 -0",
        "  changed run.bat  +1 -1",
        "2 files, +2 -1",
    ]
    assert "by anyone" in plain.stderr

    with ToyTerminal(computer, node) as toy:
        toy.join().begin()
        node.call("turn.list", source=toy.id)  # It answers once the checkpoint is there.
        repo.write({"one": "1\n"})
        toy.finish("typed at the desk")
        assert changes(toy.id) == ({"one": ("added", 1, 0)}, [])
        node.call("agent.revert", agent=toy.id)
        assert repo.status() == " M run.bat\n?? mine.txt\n"
        node.call("agent.unrevert", agent=toy.id)

        repo.write({"mine.txt": "between turns\n"})
        computer.converse("claude", "too quick", resume=toy.conversation)
        repo.write({"two": "2\n"})  # Before the node has heard of the turn.
        toy.begin()
        toy.tell({"type": "turn_ended", "outcome": "completed", "reply": "done"})
        assert changes(toy.id, "--turn") == ({"two": ("added", 1, 0)}, ["inexact"])
        rows = node.run("diff", toy.id, "--turns").stdout.splitlines()[1:]
        assert [" ".join(row.split()) for row in rows] == [
            "1 1 file, +1 -0 typed at the desk",
            "2 1 file, +1 -0, inexact too quick",
        ]
        assert "came too late" in node.run("revert", toy.id).stderr
        repo.git("config", "user.name", "Owner")
        repo.git("config", "user.email", "owner@example.com")
        made = node.call("git.commit", agent=toy.id, message="Work")
        assert [file["path"] for file in made["files"]] == ["one", "two"]
        assert repo.status() == " M run.bat\n?? mine.txt\n"

        # With no line, a turn ends, the person edits, and perhaps another turn goes by.
        for prompts in ([], ["and another"]):
            toy.begin()
            number = node.call("turn.list", source=toy.id)[-1]["number"]
            computer.converse("claude", "unheard", resume=toy.conversation)
            repo.write({"mine.txt": f"after turn {number}\n"})
            for prompt in prompts:
                computer.converse("claude", prompt, resume=toy.conversation)
            toy.join()
            node.call("agent.wait", agent=toy.id)
            assert changes(toy.id, "--turn", str(number))[1] == ["inexact"]

    node.spawn(cli="codex", cwd=repo.root, name="b", permissions="edit")

    def begin(name):
        node.call("agent.send", agent="b", text=f"RUN: echo x > {name}\nHOLD: {name}")
        eventually((repo.root / name).exists)
        node.call("turn.list", source="b")

    begin("kept")
    node.restart(kill=True)
    model.release("kept")
    node.call("agent.wait", agent="b")
    begin("cut")
    node.lose_power()
    repo.write({"meanwhile": "m\n"})
    node.up()
    assert changes("b", "--turn", "1") == ({"kept": ("added", 1, 0)}, [])
    assert changes("b", "--turn")[1] == ["inexact"]
    shown = node.run("diff", "--turn", "b", "cut")
    assert (shown.stdout.startswith("diff --git a/cut b/cut\n"), "meanwhile" in shown.stdout) == (True, False)
    assert "not to be reverted" in shown.stderr
