import anyio

from relay_node.spawn.prepared import KEPT_SECONDS, MAX_PREPARED
from tests.support.core import VIEWER, core_on, skip_seconds
from tests.support.processes import alive, eventually, tree_of


async def until_prepared(core, count):
    with anyio.fail_after(30):
        while len(core.node.prepared.waiting) != count:  # noqa: ASYNC110
            await anyio.sleep(0.02)


async def test_one_that_is_not_used_expires_and_leaves_nothing(core, computer):
    source = computer.converse("pi", "hello")
    assert await core.call("spawn.prepare", fork_from=source) == {"prepared": True, "reason": None}
    [prepared] = core.node.prepared.waiting
    processes = tree_of(prepared.running.session.pid)
    assert (len(computer.transcripts()), bool(processes)) == (2, True)

    skip_seconds(KEPT_SECONDS)
    await anyio.to_thread.run_sync(eventually, lambda: not list(core.node.home.agents_folder.iterdir()))

    assert (len(computer.transcripts()), alive(processes), list(core.node.home.agents_folder.iterdir())) == (1, [], [])
    assert (await core.call("spawn", fork_from=source))["identity"].endswith("-02"), "its hooks have seen 01"


async def test_they_are_few_and_end_with_the_node(computer):
    sources = [computer.converse("pi", "hello") for _ in range(MAX_PREPARED + 1)]
    async with core_on(computer) as core:
        for source in (*sources, sources[-1]):
            await core.call("spawn.prepare", fork_from=source)
        await until_prepared(core, MAX_PREPARED)

    assert len(computer.transcripts()) == len(sources)


async def test_a_spawn_takes_over_one_that_is_still_starting(core, source):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: core.call("spawn.prepare", fork_from=source))
        await until_prepared(core, 1)
        [prepared] = core.node.prepared.waiting

        assert (await core.call("spawn", fork_from=source))["id"] == prepared.draft.id


async def test_other_choices_a_dead_process_or_changed_files_make_the_spawn_start_afresh(core, computer, source):
    files = {"instructions": computer.project / "CLAUDE.md", "settings": computer.home / ".claude/settings.json"}
    for spoil, choices in ((None, {"permissions": "read-only"}), ("process", {}), *((what, {}) for what in files)):
        await core.call("spawn.prepare", fork_from=source)
        [prepared] = core.node.prepared.waiting
        if spoil == "process":
            await prepared.running.close()
        elif spoil:
            files[spoil].write_text("{}")

        fork = await core.call("spawn", fork_from=source, **choices)

        assert (fork["id"] == prepared.draft.id, fork["permissions"]) == (False, choices.get("permissions", "ask"))
        await until_prepared(core, 0)


async def test_a_refused_spawn_leaves_it_for_the_next(core, source):
    await core.call("spawn", fork_from=source, name="taken")
    await core.call("spawn.prepare", fork_from=source)
    [prepared] = core.node.prepared.waiting

    assert (await core.error("spawn", fork_from=source, name="taken"))["code"] == "spawn_agent_name_in_use"
    assert (await core.call("spawn", fork_from=source, name="free"))["id"] == prepared.draft.id


async def test_it_is_the_owners_alone_and_can_be_turned_off(computer, source):
    async with core_on(computer, prepare_forks=False) as core:
        assert (await core.error("spawn.prepare", VIEWER, fork_from=source))["code"] == "spawn_fork_refused"
        assert not (await core.call("spawn.prepare", fork_from=source))["prepared"]
        assert not core.node.prepared.waiting


async def test_typing_does_not_wake_a_paused_agent(core, source):
    await core.call("spawn", fork_from=source, name="scout")
    await core.call("agent.pause", agent="scout")

    assert (await core.call("agent.wake", agent="scout"))["state"] == "paused"
