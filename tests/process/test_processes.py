"""What ends with an agent, and what a harness that goes wrong can do to the others."""

import asyncio
import json
import subprocess
import sys

import anyio
import psutil
import pytest

from relay_node.agents import approvals
from relay_node.agents.running import PING_ANSWER_SECONDS, PING_EVERY_SECONDS
from relay_node.harnesses.wire import Wire
from relay_node.process import keepers, start_keeper
from relay_protocol.messages import ReplyGrew
from tests.support.core import skip_seconds
from tests.support.processes import alive, eventually

# No parent, session, process group or environment ties it to its agent, and it ignores a polite request.
DAEMON = """(env -i setsid /bin/sh -c 'trap "" TERM; echo $$ > {0}.pid; exec sleep 300' >/dev/null 2>&1 &)"""


async def daemon_of(core, computer, name):
    await core.call(
        "spawn", cli="claude", cwd=str(computer.project), name=name, task=f"ESCALATE: {DAEMON.format(name)}"
    )
    await core.until(core.node.approvals.all)
    await core.call("approval.answer", id=core.node.approvals.all()[0].id, decision="allow")
    await core.call("agent.wait", agent=name)
    file = computer.project / f"{name}.pid"
    return psutil.Process(int(await anyio.to_thread.run_sync(eventually, lambda: file.exists() and file.read_text())))


async def test_pausing_removing_or_a_crash_ends_an_agents_own_descendants_and_no_others(computer, core):
    daemons = {name: await daemon_of(core, computer, name) for name in ("paused", "removed", "crashed", "other")}

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: core.call("agent.pause", agent="paused"))
        tasks.start_soon(lambda: core.call("agent.remove", agent="removed"))
        psutil.Process(core.node.roster.get("crashed").session.pid).children()[0].kill()
        await core.until(lambda: core.node.roster.get("crashed").state == "failed")

    assert alive(daemons.values()) == [daemons["other"]]
    assert "SIGKILL" in (await core.call("agent.get", agent="crashed"))["problem"]
    daemons["other"].kill()


async def test_where_orphans_cannot_be_adopted_the_keeper_watches_for_them(computer, core, monkeypatch):
    script = f"import sys; sys.platform = 'darwin'; __file__ = {start_keeper.__file__!r}; exec(open(__file__).read())"
    monkeypatch.setattr(
        keepers, "_KEEPER", (sys.executable, "-c", script.replace("sys.platform", "import psutil; sys.platform"))
    )
    monkeypatch.setitem(globals(), "DAEMON", DAEMON.replace("&)", "& sleep 2.5)"))
    daemon = await daemon_of(core, computer, "watched")
    assert core.node.roster.get("watched").session.pid not in [parent.pid for parent in daemon.parents()]

    await core.call("agent.pause", agent="watched")

    assert not alive([daemon])


async def test_a_keeper_runs_its_child_in_the_childs_own_surroundings(tmp_path):
    script = "import json, os, sys; print(json.dumps([os.getcwd(), sys.argv[1], dict(os.environ)]))"
    environ = {f"LONG_{number}": "é" * 50_000 for number in range(5)} | {"LC_ALL": "C.UTF-8"}

    child = await keepers.Keepers(tmp_path).start([sys.executable, "-c", script, "a b"], tmp_path, environ)
    (line,) = [line async for line in child.lines()]
    await child.end()
    await child.release()

    assert json.loads(line) == [str(tmp_path), "a b", environ]


def test_a_process_that_has_only_the_pid_of_one_of_ours_is_left_alone(tmp_path):
    record = tmp_path / "0123456789abcdef"
    record.touch()
    with record.open() as held, subprocess.Popen(["sleep", "300"]) as stranger:
        with subprocess.Popen(["sleep", "300"], stdin=held) as ours:
            record.write_text(f"{stranger.pid} {ours.pid}")

            assert keepers.end_survivors(tmp_path) == 1

        assert stranger.poll() is None
        stranger.kill()


@pytest.mark.parametrize("noticed_by", ["stop", "the node"])
@pytest.mark.thorough_but("claude")
async def test_a_hung_harness_is_ended_says_why_and_can_be_resumed(cli, computer, core, monkeypatch, noticed_by):
    for name in ("hung", "other"):
        await core.call("spawn", cli=cli, cwd=str(computer.project), name=name, task="SAY: hello")
        await core.call("agent.wait", agent=name)
    await core.call("agent.send", agent="hung", text="ESCALATE: true > file")
    agent, send = core.node.roster.get("hung"), Wire.send
    await core.until(lambda: agent.state == "needs_you")
    psutil.Process(agent.session.pid).children()[0].suspend()

    async def send_and_let_time_pass(self, *messages):
        await send(self, *messages)
        asyncio.get_running_loop().call_soon(skip_seconds, PING_ANSWER_SECONDS)

    with monkeypatch.context() as patch:
        patch.setattr(Wire, "send", send_and_let_time_pass)
        await core.call("agent.interrupt", agent="hung") if noticed_by == "stop" else skip_seconds(PING_EVERY_SECONDS)
        await core.until(lambda: agent.state == "failed")

    assert "did not answer" in agent.describe().problem
    assert core.node.roster.get("other").state == "idle"
    assert (await core.call("agent.resume", agent="hung"))["state"] == "idle"


async def test_a_flood_of_pieces_does_not_push_others_events_out(computer, core):
    start = core.node.events.cursor
    await core.call("spawn", cli="codex", cwd=str(computer.project), name="loud", task="FLOOD: 11000")

    assert (await core.call("agent.wait", agent="loud"))["reply"] == "." * 11000

    follow = core.node.events.follow(start)
    events = [(await anext(follow)).event for _ in range(core.node.events.cursor - start)]
    assert 0 < sum(isinstance(event, ReplyGrew) for event in events) < 5000


async def test_a_harness_that_floods_the_owner_with_approvals_is_ended(computer, core, monkeypatch):
    monkeypatch.setattr(approvals, "MAX_APPROVALS", 0)

    await core.call("spawn", cli="claude", cwd=str(computer.project), name="needy", task="ESCALATE: touch it")

    assert "approvals at once" in (await core.call("agent.wait", agent="needy"))["problem"]


async def test_a_harness_that_hangs_on_its_version_delays_one_command_and_no_more(computer, core):
    (computer.bin / "pi").write_text(f"#!/bin/sh\necho >> {computer.home}/asked\nexec sleep 300")

    for _ in range(5):
        await core.call("node.describe")

    assert await anyio.to_thread.run_sync(eventually, lambda: (computer.home / "asked").exists())
    assert (computer.home / "asked").read_text() == "\n"
