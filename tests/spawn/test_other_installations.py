"""A conversation is forked by the installation whose agent has it, and never with more rights than that agent."""

import shutil
from contextlib import asynccontextmanager

import pytest

from relay_node.daemon import running_node
from relay_node.storage.settings import Settings
from tests.support.core import Core, core_on
from tests.support.fleet import all_of, ask, on_real_clis, spawn


@asynccontextmanager
async def work_on(computer, home=None):
    """A second installation of the computer's user."""
    environ = computer.env | {"RELAY_NODE_HOME": str(home or computer.home / ".relay-work")}
    async with running_node(environ, Settings(name="work", port=0)) as api:
        yield Core(api)


async def cleared_agent(core, cli, **params):
    """Return the ids of the conversation that `builder` has left, and of its present one."""
    left = (await spawn(core, "builder", cli=cli, **params))["session_id"]
    await ask(core, "builder", "the code word is heron")
    await core.call("agent.clear", agent="builder")
    await ask(core, "builder", "the code word is otter")
    return left, (await core.call("agent.get", agent="builder"))["session_id"]


async def test_no_conversation_of_a_running_installations_agent_is_found_for_a_spawn(cli, computer, core):
    async with work_on(computer) as work:
        left, present = await cleared_agent(work, cli)
        await work.call("agent.rename", agent="builder", name="mason")  # Its conversations keep their title.
        await work.call("agent.pause", agent="mason")

        for source in ("builder", "@Mason", present, present.upper(), present[:-4], left, left[:-4]):
            errors = [
                await core.error("spawn", fork_from=source),
                await core.error("spawn.prepare", fork_from=source),
                await core.error("spawn", clone=source),
                await core.error("fanout", fork_from=source, attempts=[{"task": "one"}, {"task": "two"}]),
            ]
            assert {error["code"] for error in errors} == {"spawn_fork_not_found"}, source
            assert "work, another installation" in errors[0]["message"]
        for source in ("mason", left):
            assert (await core.error("spawn", adopt=source))["code"] == "spawn_fork_not_found"
        assert await core.call("agent.list") == []
        assert (await core.call("conversation.history", source=present))["messages"]


async def test_a_roster_name_elsewhere_comes_before_a_title_and_other_conversations_stay_free(computer, core):
    free = computer.converse("claude", "hello", title="builder")
    async with work_on(computer) as work:
        await spawn(work, "builder")

        assert (await core.error("spawn", fork_from="builder"))["code"] == "spawn_fork_not_found"
        assert (await core.error("conversation.history", source="builder"))["code"] == "not_found"
        assert (await core.call("spawn", fork_from=free))["forked_from"]["session_id"] == free
        await work.call("agent.remove", agent="builder")
        assert (await core.call("spawn", fork_from="builder"))["forked_from"]["session_id"] == free


async def test_a_conversation_that_two_installations_have_left_is_still_forked(computer, core):
    left = (await spawn(core, "first"))["session_id"]
    await ask(core, "first", "hello")
    await core.call("agent.pause", agent="first")
    async with work_on(computer) as work:
        await work.call("spawn", adopt=left, name="second")
        await core.call("agent.clear", agent="first")
        assert (await core.error("spawn", fork_from=left))["code"] == "spawn_fork_not_found"
        await work.call("agent.clear", agent="second")

        assert (await core.call("spawn", fork_from=left))["forked_from"]["session_id"] == left


@pytest.mark.thorough_but("codex")
async def test_with_its_installation_stopped_a_conversation_gives_no_wider_level(cli, computer, core, tmp_path):
    async with work_on(computer, tmp_path / "far/away") as work:
        left, present = await cleared_agent(work, cli, permissions="edit")
        await work.call("agent.pause", agent="builder")
        await work.call("agent.configure", agent="builder", permissions="read-only")  # No transcript has this.

    by_name = await core.call("spawn", fork_from="builder")
    others = [{"fork_from": left}, {"clone": present, "start": False}, {"adopt": present}]
    made = [by_name, *[await core.call("spawn", **params) for params in others]]

    assert [agent["permissions"] for agent in made] == ["read-only"] * 4
    assert by_name["forked_from"]["session_id"] == present
    # Codex also says that its sandbox had closed /tmp, where these homes lie.
    assert {warning["code"] for warning in by_name["warnings"]} - {"restriction_not_carried"} == {"other_installation"}
    assert (await core.call("spawn", fork_from=left, permissions="edit"))["permissions"] == "edit"


async def test_an_installation_that_left_no_note_is_found_and_its_ceiling_counts(computer, core):
    async with work_on(computer) as work:
        await spawn(work, "builder", permissions="edit")
        await ask(work, "builder", "hello")
    (computer.home / ".relay-work/config.toml").write_text('permission_ceiling = "read-only"')
    shutil.rmtree(computer.home / ".local/state/relay-node/homes", ignore_errors=True)
    (computer.home / ".relay-damaged").mkdir()
    (computer.home / ".relay-damaged/node.sqlite").write_text("not a database")
    before = {file: file.read_bytes() for file in (computer.home / ".relay-work").glob("node.sqlite*")}

    assert (await core.call("spawn", fork_from="builder"))["permissions"] == "read-only"
    assert {file: file.read_bytes() for file in (computer.home / ".relay-work").glob("node.sqlite*")} == before


async def test_a_conversation_that_an_agent_here_has_left_gives_no_wider_level(cli, computer):
    async with core_on(computer) as core:
        left, _ = await cleared_agent(core, cli, permissions="edit")
        await core.call("agent.configure", agent="builder", permissions="read-only")

        assert (await core.call("spawn", fork_from=left))["permissions"] == "read-only"


@on_real_clis
@pytest.mark.thorough_but("claude")
def test_a_fork_falls_through_to_the_agents_own_node_and_stays_narrow_once_that_is_killed(
    cli, programs, world, computer, model, node
):
    work = world.installation(computer, "work").up(name="work")
    work.spawn(cli=cli, cwd=computer.project, name="builder", permissions="read-only")
    work.call("layer.write", agent="builder", instructions="Always hum.")
    work.ask("builder", "the code word is heron")

    fork = node.json("fork", "builder", "--name", "near")
    assert (fork["node"], fork["permissions"]) == ("work", "read-only")
    assert work.ask("near", "The code word?") == "The code word is heron."
    assert "Always hum." in all_of(model.requests[-1])

    work.json("pause", "builder", "near")
    work.stop(kill=True)
    fork = node.json("fork", "builder", "--name", "far")
    assert (fork["node"], fork["permissions"]) == ("desk", "read-only")
    assert node.ask("far", "The code word?") == "The code word is heron."
