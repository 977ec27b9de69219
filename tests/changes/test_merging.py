"""Comparing, merging, undoing and removing."""

import shutil

import anyio
import pytest

from relay_node.changes import tidying
from relay_node.git import merges
from relay_node.storage.outcomes import Outcomes
from tests.support.core import VIEWER


async def test_a_merge_keeps_both_sides_is_uncommitted_and_can_be_undone(repo, computer, fork, core, model):
    await core.call("spawn", cli="claude", cwd=str(repo.root), name="builder", task="hello")
    await core.call("agent.wait", agent="builder")
    repo.write({"a.txt": "one\ntwo\nuncommitted\nfour\nfive\n", "private": "p"})
    (repo.root / "private").chmod(0o600)
    scout = await fork("builder")
    scout.repo.commit({"a.txt": "FORK\ntwo\nuncommitted\nfour\nfive\n"}).write({"loose": "l", "private": "q"})
    repo.write({"a.txt": "one\ntwo\nuncommitted\nfour\nSOURCE\n"})
    await core.call("agent.pause", agent="builder")
    before, state = repo.files(), repo.git_state()

    preview = await core.call("worktree.merge", agent="scout", preview=True)
    assert repo.files() == before
    merged = [await core.call("worktree.merge", agent="scout", request_id="r") for _ in range(2)]

    assert merged == [preview] * 2
    assert repo.read("a.txt") == "FORK\ntwo\nuncommitted\nfour\nSOURCE\n"
    assert (repo.files()["private"], repo.git_state()) == ((0o600, b"q"), state)
    await core.call("agent.resume", agent="builder")
    await core.call("agent.send", agent="builder", text="what now?")
    await core.call("agent.wait", agent="builder")
    assert "merged the work of @scout" in model.requests[-1].text
    assert "- added loose" in model.requests[-1].text

    await core.call("agent.remove", agent="scout")
    assert repo.leftovers() == (0, [])
    repo.write({"since": "s"})
    await core.call("worktree.undo", agent="@Scout")
    assert repo.files() == before | {"since": (0o644, b"s")}
    assert (await core.error("worktree.undo", agent="scout"))["reason"] == "not_merged"
    assert "back out" in (await core.call("conversation.history", source="builder"))["messages"][-1]["text"]


async def test_a_conflict_changes_nothing_and_the_fork_resolves_it_in_its_own_worktree(repo, fork, core, model):
    scout = await fork()
    scout.repo.write({"a.txt": "fork\n", "clean": "c"})
    before = repo.write({"a.txt": "source\n", "other": "o"}).files()

    refusal = await core.error("worktree.merge", agent="scout")
    assert (refusal["code"], refusal["files"], repo.files()) == ("merge_conflict", ["a.txt"], before)
    await core.call("worktree.resolve", agent="scout")
    await core.call("agent.wait", agent="scout")

    assert "- a.txt" in model.requests[-1].prompt
    assert scout.repo.read("a.txt") == "<<<<<<< fork\nfork\n=======\nsource\n>>>>>>> source\n"
    assert ((await core.error("worktree.merge", agent="scout"))["reason"], repo.files()) == ("unresolved", before)
    assert (await core.call("worktree.resolve", agent="scout"))["conflicts"] == ["a.txt"]
    await core.call("agent.wait", agent="scout")
    assert sum("- a.txt" in request.prompt for request in model.requests) == 2
    scout.repo.write({"a.txt": "both\n"})
    await core.call("worktree.merge", agent="scout")
    assert [repo.read(name) for name in ("a.txt", "clean", "other")] == ["both\n", "c", "o"]


@pytest.mark.parametrize(
    ("ignored", "added"),
    [("x.log", "x.log"), ("out/x.log", "out"), ("x.log", "x.log/inside")],
    ids=["same", "below", "above"],
)
async def test_a_merge_never_overwrites_an_ignored_file(repo, fork, core, ignored, added):
    before = repo.write({ignored: "precious"}).files()
    (await fork()).repo.write({".gitignore": "", added: "from the fork"})

    refusal = await core.error("worktree.merge", agent="scout")

    assert (refusal["files"], repo.files()) == ([ignored], before)


async def test_changes_to_settings_and_hooks_are_confirmed_apart_and_as_they_were_seen(repo, fork, core):
    repo.git("config", "core.hooksPath", "tools/hooks")
    repo.git("config", "include.path", "../shared.conf")
    repo.commit({"ssh.sh": ""}).git("config", "core.sshCommand", "sh ssh.sh")
    scout = await fork()
    scout.repo.write({"shared.conf": "", "ssh.sh": "x"})
    scout.repo.write({"web/.Claude/settings.json": "{}", "tools/hooks/pre-commit": "x", "tools/other": "o"})

    refusal = await core.error("worktree.merge", agent="scout")
    scout.repo.write({"tools/hooks/pre-commit": "swapped"})
    again = await core.error("worktree.merge", agent="scout", confirm=refusal["confirmation"])

    assert (refusal["code"], refusal["files"]) == (
        "needs_confirmation",
        ["shared.conf", "ssh.sh", "tools/hooks/pre-commit", "web/.Claude/settings.json"],
    )
    assert (again["code"], repo.status()) == ("needs_confirmation", "")
    assert (await core.call("worktree.merge", agent="scout", confirm=again["confirmation"]))["file_count"] == 5


async def test_a_working_source_refuses_a_merge_or_makes_it_wait(repo, computer, fork, core, model):
    with computer.open("claude", title="builder") as terminal:
        terminal.say("hello")
        (await fork("builder")).repo.write({"new": "n"})
        terminal.begin("HOLD: a")
        await anyio.to_thread.run_sync(model.wait_for, "HOLD: a")

        assert "builder is working" in (await core.error("worktree.merge", agent="scout"))["message"]
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: core.call("worktree.merge", agent="scout", wait=True))
            await core.error("worktree.merge", agent="scout")
            assert repo.status() == ""
            model.release("a")

    assert repo.read("new") == "n"


async def test_a_terminal_at_a_prompt_is_named_and_only_it_can_be_overruled(repo, computer, fork, core, model):
    def worktree():
        return core.node.roster.get("scout").describe().worktree

    with computer.open("claude", title="builder") as asking, computer.open("claude", title="busy") as working:
        asking.say("hello")
        copy = (await fork("builder")).repo.write({"new": "n"})
        asking.begin("RUN: touch asked.log")
        asking.peer.expect(lambda message: message.get("type") == "control_request")
        working.say("hello")
        working.begin("HOLD: a")
        await anyio.to_thread.run_sync(model.wait_for, "HOLD: a")

        refusal = await core.error("worktree.merge", agent="scout", despite_prompts=True)
        assert ("busy is working" in refusal["message"], "at_prompt" in refusal) == (True, False)
        await core.call("worktree.merge", agent="scout", later=True)
        model.release("a")
        await core.until(lambda: worktree().merge_at_prompt)

        named = [
            {"name": "builder", "cli": "claude", "session_id": asking.session_id, "agent_id": None, "title": "builder"}
        ]
        refusal = await core.error("worktree.merge", agent="scout")
        assert (refusal["reason"], refusal["at_prompt"], repo.status()) == ("working", named, "")
        assert "builder is waiting on a prompt in a terminal" in refusal["message"]
        assert "`relay-node merge scout --despite-prompts`" in refusal["message"]
        assert (await core.call("agent.get", agent="scout"))["worktree"]["merge_at_prompt"] == named
        assert (await core.call("agent.get", VIEWER, agent="scout"))["worktree"]["merge_at_prompt"] == []

        await core.call("worktree.merge", agent="scout", despite_prompts=True)
        await core.until(lambda: not worktree().merge_waiting)
        assert (repo.status(), worktree().merge_at_prompt, worktree().merge_problem) == ("?? new\n", (), None)
        assert (await core.error("worktree.undo", agent="scout"))["at_prompt"] == named
        await core.call("worktree.undo", agent="scout", despite_prompts=True)
        assert (repo.status(), core.audit(computer)[-1]["despite"]) == ("", "prompts")

        copy.write({"newer": "n"})
        assert not (await core.call("worktree.merge", agent="scout", later=True, despite_prompts=True))["waiting"]
        assert repo.status() == "?? new\n?? newer\n"


async def test_whatever_a_harness_lists_as_live_counts_alike(repo, computer, fork, core, monkeypatch):
    (await fork()).repo.write({"new": "n"})
    computer.converse("pi", "hello", title="builder")
    history = core.node.harnesses["pi"].history
    states = dict.fromkeys(history.scan(), "working")
    monkeypatch.setattr(history, "live", lambda: states)

    assert "builder is working" in (await core.error("worktree.merge", agent="scout", despite_prompts=True))["message"]
    states = dict.fromkeys(states, "needs_you")
    assert [each["cli"] for each in (await core.error("worktree.merge", agent="scout"))["at_prompt"]] == ["pi"]
    assert (await core.call("conversation.list"))[0]["state"] == "needs_you"
    assert (await core.call("worktree.merge", agent="scout", despite_prompts=True))["file_count"] == 1
    assert "maybe_held" not in [each["code"] for each in (await core.call("spawn", adopt="builder"))["warnings"]]


async def test_attempts_keep_their_order_when_the_first_is_slow_to_start(repo, computer, core, monkeypatch):
    start, delays = Outcomes.once, iter([0.2])

    async def slow_at_first(*arguments):
        await anyio.sleep(next(delays, 0))
        return await start(*arguments)

    monkeypatch.setattr(Outcomes, "once", slow_at_first)
    attempts = [{"task": "x", "name": name} for name in "aba"]

    results = await core.call("fanout", fork_from=computer.converse("claude", "hello"), attempts=attempts)

    assert [result["agent"] and result["agent"]["name"] for result in results] == ["a", "b", None]
    assert [agent["name"] for agent in await core.call("agent.list")] == ["a", "b"]


async def test_compare_shows_changes_cost_and_checks_with_their_time_limit(repo, computer, core):
    source = computer.converse("claude", "hello", title="builder")
    checks = 'checks = { Tests = "cat answer; grep -q right answer", slow = "grep -q right answer || sleep 300" }'
    (computer.home / ".relay-node/config.toml").write_text(f'[projects."~/project"]\nseconds = 2\n{checks}')
    attempts = [
        {"task": "WRITE: answer right"},
        {"task": "WRITE: answer wrong", "model": "claude-sonnet-4-6"},
        {"task": "x", "name": "builder-try-1"},
    ]

    results = await core.call("fanout", fork_from=source, attempts=attempts, permissions="edit", request_id="r")

    assert [result["error"] and result["error"]["code"] for result in results] == [
        None,
        None,
        "spawn_agent_name_in_use",
    ]
    assert await core.call("fanout", fork_from=source, attempts=attempts, permissions="edit", request_id="r") == results
    for result in results[:2]:
        await core.call("agent.wait", agent=result["agent"]["id"])
        await core.call("worktree.check", agent=result["agent"]["id"])
    right, wrong = await core.call("worktree.compare", agents=["Builder"])
    assert right["files"] == [{"path": "answer", "status": "added", "added": 1, "removed": 0}]
    assert [[check["outcome"] for check in fork["checks"]] for fork in (right, wrong)] == [
        ["passed"] * 2,
        ["failed", "timed_out"],
    ]
    assert (wrong["checks"][0]["output"].strip(), wrong["agent"]["model"]) == ("wrong", "claude-sonnet-4-6")
    assert "+wrong" in (await core.call("worktree.diff", agent="builder-try-2", path="answer"))["text"]
    repo.at(right["agent"]["cwd"]).write({"answer": "changed"})
    assert (await core.call("worktree.compare", agents=["builder-try-1"]))[0]["checks"][0]["stale"]
    assert "Tests, slow" in (await core.error("worktree.check", agent="builder-try-1", name="rm -rf ~"))["message"]
    assert (await core.error("fanout", fork_from="nobody", attempts=attempts))["code"] == "spawn_fork_not_found"


async def test_unmerged_work_goes_only_when_confirmed_and_can_be_recovered_until_it_expires(
    repo, fork, core, monkeypatch
):
    scout = await fork()
    scout.repo.commit({"committed": "c"}).write({"staged": "s"}).git("add", "staged")
    scout.repo.write({"staged": "edited", "notes.log": "ignored"})
    files, status, head = scout.repo.files(), scout.repo.status(), scout.repo.git("log")

    assert (await core.error("agent.remove", agent="scout"))["code"] == "needs_confirmation"
    await core.call("agent.remove", agent="scout", discard=True)
    assert (repo.leftovers(), scout.repo.root.exists()) == ((0, []), False)
    repo.git("gc", "--quiet", "--prune=now")
    await core.call("worktree.recover", agent="scout")

    assert (scout.repo.files(), scout.repo.status(), scout.repo.git("log")) == (files, status, head)
    await core.call("agent.send", agent="scout", text="who are you?")
    assert (await core.call("agent.wait", agent="scout"))["reply"] == "I am @scout."
    await core.call("agent.remove", agent="scout", discard=True)
    [removed] = await core.call("worktree.removed")
    assert removed["expires_at"] - removed["removed_at"] == pytest.approx(7 * 86400)
    monkeypatch.setattr(tidying, "DAY", 0)
    await core.node.tidier.sweep()
    assert (await core.call("worktree.removed"), repo.git("for-each-ref", "refs/relay-node")) == ([], "")
    assert list(core.node.home.trash_folder.iterdir()) == []


async def test_a_worktree_that_another_agent_works_in_becomes_that_ones(repo, fork, core):
    scout = await fork()
    scout.repo.write({"new": "n"})
    await core.call("spawn", fork_from="scout", name="helper")

    await core.call("agent.remove", agent="scout")

    assert (await core.call("agent.get", agent="helper"))["worktree"] == scout.worktree
    await core.call("worktree.merge", agent="helper")
    assert repo.read("new") == "n"


async def test_private_files_stay_private_through_a_merge_and_its_undoing(repo, fork, core):
    (repo.write({"old": "o"}).root / "old").chmod(0o600)
    before, copy = repo.files(), (await fork()).repo
    (copy.write({"old": None, "new": "n"}).root / "new").chmod(0o600)

    await core.call("worktree.merge", agent="scout")
    assert repo.files()["new"] == (0o600, b"n")
    await core.call("worktree.undo", agent="scout")
    assert repo.files() == before


async def test_what_a_hook_links_to_is_guarded_and_a_conflict_with_no_markers_is_named(repo, fork, core):
    repo.commit({"scripts/check": "a", "logo": "\0"})
    (repo.root / ".git/hooks/pre-commit").symlink_to("../../scripts/check")
    (await fork()).repo.write({"scripts/check": "b", "lefthook-local.yml": "", "logo": "\0fork"})
    repo.write({"logo": "\0source"})

    await core.call("worktree.resolve", agent="scout")

    preview = await core.call("worktree.merge", agent="scout", preview=True, wait=True)
    assert (preview["guarded"], preview["overrides"]) == (["lefthook-local.yml", "scripts/check"], ["logo"])


async def test_a_file_saved_during_a_merge_is_kept_and_no_merge_is_recorded(repo, fork, core, monkeypatch):
    (await fork()).repo.write({"a.txt": "fork", "new": "n"})
    monkeypatch.setattr(merges, "check_clear", lambda *_: repo.write({"a.txt": "saved just now"}))

    assert (await core.error("worktree.merge", agent="scout"))["reason"] == "changed_meanwhile"

    assert (repo.read("a.txt"), repo.status()) == ("saved just now", " M a.txt\n")
    assert (await core.error("worktree.undo", agent="scout"))["reason"] == "not_merged"


async def test_given_files_and_what_a_check_writes_are_not_the_forks_work(repo, computer, fork, core):
    (computer.home / ".relay-node/config.toml").write_text('projects."~".checks.tests = "date > coverage.xml"')
    repo.commit({".worktreeinclude": "*.log"}).write({"secret.log": "s"})
    (await fork()).repo.write({".gitignore": ""})

    for _ in range(2):
        await core.call("worktree.check", agent="scout")

    [compared] = await core.call("worktree.compare", agents=["scout"])
    assert ([file["path"] for file in compared["files"]], compared["checks"][0]["stale"]) == ([".gitignore"], False)


async def test_a_fork_is_not_removed_from_under_its_own_forks(repo, computer, fork, core):
    repo.git("branch", "relay-node")
    await fork()
    await fork("scout", name="child")
    assert "child can be merged only into scout" in (await core.error("agent.remove", agent="scout"))["message"]
    computer.misbehave("claude", start="stall")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: core.error("spawn", fork_from="scout", name="starting"))
        await core.until(lambda: core.node.roster.named("starting"))
        assert "is starting" in (await core.error("agent.remove", agent="scout", discard=True))["message"]
        await core.call("agent.interrupt", agent="starting")

    assert repo.leftovers()[0] == 2


@pytest.mark.parametrize("damaged", ["HEAD", "config", "info/attributes", "index", "refs"])
async def test_a_snapshot_folder_that_a_crash_left_incomplete_is_mended(repo, fork, core, computer, damaged):
    repo.commit({".gitattributes": "* text=auto\n"})
    scout = await fork()
    (scout.repo.root / "dos.txt").write_bytes(b"one\r\n")
    paths = list(computer.home.glob(f".relay-node/snapshots/*/{damaged}"))
    assert len(paths) == 2
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.write_bytes(b"")

    await core.call("worktree.merge", agent="scout")

    assert (repo.root / "dos.txt").read_bytes() == b"one\r\n"
