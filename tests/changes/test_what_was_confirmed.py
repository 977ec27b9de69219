"""A merge, an undo or a removal does what the person saw, or nothing."""

import os
import threading

import anyio
import pytest

from relay_node.access.gate import caller_for
from relay_node.git import swapping, writing
from relay_protocol import RelayError
from tests.support.core import core_on


async def test_a_merge_with_a_stale_mark_changes_nothing_and_shows_the_new_preview(repo, fork, core, merged):
    copy = (await fork()).repo.write({"one": "1"})
    seen = await core.call("worktree.merge", agent="scout", preview=True)

    for more in ({"two": "2"}, {"two": "3"}):
        copy.write(more)
        refusal = await core.error("worktree.merge", agent="scout", mark=seen["mark"])
        assert (refusal["code"], refusal["reason"], repo.status()) == ("needs_confirmation", "changed", "")
        seen = refusal["preview"]

    repo.write({"unrelated": "u"})
    assert await merged(mark=seen["mark"]) == [file["path"] for file in seen["files"]] == ["one", "two"]


async def test_an_undo_with_a_stale_mark_changes_nothing(repo, fork, core, merged):
    copy = (await fork()).repo.write({"one": "1"})
    await merged()
    seen = await core.call("worktree.undo", agent="scout", preview=True)
    copy.write({"two": "2"})
    await merged()

    refusal = await core.error("worktree.undo", agent="scout", mark=seen["mark"])

    assert (refusal["reason"], repo.status()) == ("changed", "?? one\n?? two\n")
    assert "-2" in (await core.call("worktree.diff", agent="scout", of="undo"))["text"]
    await core.call("worktree.undo", agent="scout", mark=refusal["preview"]["mark"])
    assert repo.status() == "?? one\n"


@pytest.mark.parametrize("since", ["a file", "a commit"])
async def test_a_discard_with_a_stale_mark_removes_nothing(repo, fork, core, since):
    copy = (await fork()).repo.write({"one": "1"})
    [seen] = await core.call("worktree.compare", agents=["scout"])
    assert (await core.error("agent.remove", agent="scout"))["mark"] == seen["mark"]
    copy.write({"one": "2"}) if since == "a file" else copy.commit({})

    refusal = await core.error("agent.remove", agent="scout", discard=True, mark=seen["mark"])

    assert (refusal["reason"], refusal["files"], copy.root.exists()) == ("changed", ["one"], True)
    await core.call("agent.remove", agent="scout", discard=True, mark=refusal["mark"])


async def test_a_second_merge_shows_only_what_it_would_change(repo, fork, core, merged):
    copy = (await fork()).repo.write({"notes": "first\n"})
    await merged()
    copy.write({"notes": "first\nsecond\n"})

    diff = await core.call("worktree.diff", agent="scout", of="merge", path="notes")

    assert diff["text"].endswith("@@ -1 +1,2 @@\n first\n+second\n")


@pytest.mark.parametrize("how", ["in place", "by renaming", "by appending"])
@pytest.mark.thorough_but("by renaming")
async def test_a_save_that_lands_while_a_merge_writes_survives(repo, fork, core, how):
    names = [f"many/{number:04}" for number in range(1500)]
    repo.commit(dict.fromkeys(names, "old"))
    (await fork()).repo.write(dict.fromkeys(names, "new"))
    first, last, over = repo.root / names[0], repo.root / names[-1], threading.Event()
    untouched = first.stat()

    def save_once_it_has_begun():
        while not over.is_set() and os.path.exists(first) and os.path.getmtime(first) == untouched.st_mtime:
            pass
        with open(last.with_name("draft") if how == "by renaming" else last, "a" if "app" in how else "w") as file:
            file.write("saved")
        if how == "by renaming":
            last.with_name("draft").replace(last)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(anyio.to_thread.run_sync, save_once_it_has_begun)
        outcome = await core.connect().exchange(
            {"jsonrpc": "2.0", "id": 1, "method": "worktree.merge", "params": {"agent": "scout"}}
        )
        over.set()

    assert last.read_text().endswith("saved")
    assert {repo.read(name) for name in names[:-1]} == {"old" if "error" in outcome else "new"}


@pytest.mark.parametrize("disk", ["that swaps", "that cannot swap"])
@pytest.mark.parametrize("saved", ["changed", "deleted", "z/added"])
async def test_a_save_at_the_last_instant_takes_the_whole_merge_back(repo, fork, core, monkeypatch, saved, disk):
    repo.commit({"changed": "old", "deleted": "old", "becomes": "a folder", "d/becomes": "a file"})
    copy = (await fork()).repo.write({"changed": "new", "deleted": None, "z/added": "new", "becomes": None})
    copy.write({"d/becomes": None}).root.joinpath("d").rmdir()
    copy.write({"becomes/x": "x", "d": "d"})
    before, target = repo.files(), bytes(repo.root / saved)
    if disk == "that cannot swap":
        monkeypatch.setattr(swapping, "_rename", None)

    def after_saving(rename):
        def renaming(one, other):
            if target in (one, other) and not saves:
                saves.append(repo.write({saved: "saved"}))
            return rename(one, other)

        return renaming

    saves = []
    for owner, name in ((writing, "exchange"), (writing, "move_unless_taken"), (os, "rename")):
        monkeypatch.setattr(owner, name, after_saving(getattr(owner, name)))

    assert (await core.error("worktree.merge", agent="scout"))["reason"] == "changed_meanwhile"

    assert repo.files() == before | {saved: (0o644, b"saved")}
    assert (await core.error("worktree.undo", agent="scout"))["reason"] == "not_merged"


async def test_two_saves_that_meet_in_a_merge_are_both_kept(repo, fork, core, monkeypatch):
    (await fork()).repo.write({"a.txt": "fork", "z": "z"})
    move = writing.move_unless_taken

    with (repo.root / "a.txt").open("r+") as already_open:

        def after_both(old, new):
            if new.endswith(b"/z"):
                already_open.write("ONE")
                already_open.flush()
                repo.write({"a.txt": "the other"})
            move(old, new)

        monkeypatch.setattr(writing, "move_unless_taken", after_both)
        refusal = await core.error("worktree.merge", agent="scout")

    assert "a.txt.saved-1" in refusal["message"]
    assert (repo.read("a.txt"), repo.read("a.txt.saved-1")[:7]) == ("the other", "ONE\ntwo")


async def test_a_fan_out_is_a_set_that_holds_neither_its_source_nor_other_forks(repo, fork, core):
    await fork(name="source")
    await fork("source", name="lone")
    sets = []
    for names in ("ab", "cd"):
        made = await core.call("fanout", fork_from="source", attempts=[{"task": "x", "name": name} for name in names])
        sets += {each["agent"]["worktree"]["fanout"] for each in made}

    compared = [await core.call("worktree.compare", agents=[fanout]) for fanout in sets]

    assert [[each["agent"]["name"] for each in forks] for forks in compared] == [["a", "b"], ["c", "d"]]
    assert [agent["worktree"]["fanout"] for agent in await core.call("agent.list")][:2] == [None, None]


class TestAMergeThatWaits:
    @pytest.fixture
    async def working(self, repo, fork, model):
        scout = await fork(task="HOLD: a")
        await anyio.to_thread.run_sync(model.wait_for, "HOLD: a")
        return scout.repo.write({"one": "1"})

    @staticmethod
    async def settled(core):
        await core.until(lambda: not core.node.roster.get("scout").describe().worktree.merge_waiting)
        return (await core.call("agent.get", agent="scout"))["worktree"]["merge_problem"]

    async def test_outlasts_its_caller_and_takes_what_came_later(self, repo, core, model, working):
        answer = await core.call("worktree.merge", agent="scout", later=True)
        assert (answer["waiting"], answer["file_count"], repo.status()) == (True, 1, "")
        assert (await core.call("agent.get", agent="scout"))["worktree"]["merge_waiting"]

        working.write({"two": "2"})
        model.release("a")

        assert (await self.settled(core), repo.status()) == (None, "?? one\n?? two\n")

    async def test_is_shown_to_others_who_can_call_it_off(self, repo, core, model, working):
        async def wait():
            with pytest.raises(RelayError, match="called off"):
                await core.call("worktree.merge", agent="scout", wait=True)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(wait)
            await core.until(lambda: core.node.roster.get("scout").describe().worktree.merge_waiting)
            await core.call("worktree.merge", agent="scout", later=True)
            assert not (await core.call("worktree.cancel", agent="scout"))["worktree"]["merge_waiting"]

        model.release("a")
        await core.call("agent.wait", agent="scout")
        assert (await core.call("worktree.merge", agent="scout", preview=True))["file_count"] == 1

    @pytest.mark.parametrize(("meanwhile", "why"), [("a conflict", "the same lines"), ("a stop", "did not finish")])
    async def test_says_why_it_did_not_happen(self, repo, core, model, working, meanwhile, why):
        await core.call("worktree.merge", agent="scout", later=True)
        before = repo.write({"one": "other"} if meanwhile == "a conflict" else {}).files()

        model.release("a") if meanwhile == "a conflict" else await core.call("agent.interrupt", agent="scout")

        assert why in await self.settled(core)
        assert repo.files() == before
        assert (await core.call("worktree.cancel", agent="scout"))["worktree"]["merge_problem"] is None

    async def test_ends_with_the_device_that_asked_for_it(self, repo, core, model, working):
        token, _ = core.node.devices.invite("owner", 60, "local")
        phone = caller_for(core.node.devices.pair(bytes(32), token, "phone"))
        await core.call("worktree.merge", phone, agent="scout", later=True)

        await core.call("device.revoke", device="phone")
        model.release("a")

        assert (await self.settled(core), repo.status()) == (None, "")


async def test_a_merge_that_waited_through_a_restart_says_so(repo, computer, model):
    async with core_on(computer) as core:
        source = computer.converse("claude", "hello")
        made = await core.call("spawn", fork_from=source, worktree=True, name="scout", task="HOLD: a")
        repo.at(made["cwd"]).write({"half": "done"})
        await core.call("worktree.merge", agent="scout", later=True)

    async with core_on(computer) as core:
        worktree = (await core.call("agent.get", agent="scout"))["worktree"]

    assert (worktree["merge_waiting"], "restarted" in worktree["merge_problem"], repo.status()) == (False, True, "")


async def test_a_fork_that_was_made_since_the_warning_makes_its_mark_stale(repo, fork, core):
    (await fork()).repo.write({"new": "n"})
    seen = await core.error("agent.remove", agent="scout")
    await fork("scout", name="child")

    assert (await core.error("agent.remove", agent="scout", discard=True, mark=seen["mark"]))["reason"] == "changed"


async def test_a_merge_into_the_nodes_settings_is_confirmed_apart(repo, fork, core):
    core.node.home.settings_file.symlink_to(repo.write({"dotfiles/node.toml": ""}).root / "dotfiles/node.toml")
    (await fork()).repo.write({"dotfiles/node.toml": 'permission_ceiling = "full"'})

    assert (await core.error("worktree.merge", agent="scout"))["files"] == ["dotfiles/node.toml"]
