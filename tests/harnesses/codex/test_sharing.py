"""A plain Codex terminal, at the desk and on a device at once."""

import shlex
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from relay_node.harnesses.codex import presence, sandbox
from relay_node.harnesses.codex.sharing import invitation
from relay_node.harnesses.codex.sharing.threads import Thread, identify
from relay_node.harnesses.program import HarnessError
from relay_protocol import RelayError
from relay_protocol import messages as m
from tests.harnesses.codex.desk import Desk, answer, becomes, card, shared_server, terminals, turn
from tests.support.core import core_on
from tests.support.nodes import COMMAND, REAL_CLIS
from tests.support.processes import alive, eventually, tree_of
from tests.support.terminals import card_after, turn_that_adds, with_first_start_answered

pytestmark = pytest.mark.real
DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
DIALOG = "Would you like to"


@pytest.fixture
def programs():
    return {"codex": REAL_CLIS["codex"]}


@pytest.fixture
def computer(computer):
    return with_first_start_answered(computer)


@pytest.fixture
def desk(computer, model):
    yield (desk := Desk(computer, model))
    desk("kill-server")


@pytest.fixture
def server(computer):
    with shared_server(computer) as server:
        yield server


def configure(computer, first="", last=""):
    config = computer.codex_home / "config.toml"
    config.write_text(f"{first}\n{config.read_text()}\n{last}\n")


def said(node, id):
    return [each["text"] for each in node.json("history", id) if each["role"] == "user"]


def test_a_terminal_is_shared_from_its_start_until_an_agent_carries_it_on(computer, model, repo, node, server, desk):
    desk.open("codex", "-m", "mock-other")
    desk.shows("mock-other")
    config = (computer.codex_home / "config.toml").read_bytes()
    assert node.call("terminal.list") == []
    assert [each["files"] for each in node.call("terminal.install")["harnesses"]] == [[]]
    (shared,) = terminals(node)
    id, first = shared["id"], shared["session_id"]
    assert [shared[key] for key in ("state", "model", "permissions")] == ["idle", "mock-other", "edit"]

    desk.press("-l", "half a thought")
    desk.shows("half a thought")
    picture = [{"media_type": "image/png", "data": DOT}]

    def converse():
        node.call("agent.send", agent=id, text="HOLD: one", images=picture)
        model.wait_for("HOLD: one")
        for _ in range(2):
            node.call("agent.send", agent=id, text="the code word is heron", request_id="once")
        model.release("one")
        assert turn(node, id)["reply"] == "echo: the code word is heron"

    events = node.events_of(converse)
    assert "echo: the code word is heron" in "".join(getattr(event, "text", "") for event in events)
    posted = [event.message for event in events if hasattr(event, "message")]
    assert [(each.text, each.forkable) for each in posted if each.role == "user"] == [
        ("HOLD: one", True),
        ("the code word is heron", False),
    ]
    assert desk.reached("HOLD: one")[0].images == 1
    desk.shows("\u203a the code word is heron")
    desk.shows("half a thought")
    desk.press("C-u")
    with turn_that_adds(node, id, repo, "typed"):
        desk.say("RUN: touch typed")
    node.ask(id, 'TOOL: exec_command {"cmd": "exec tail -f /dev/null", "yield_time_ms": 1}')
    left_running = eventually(lambda: [each for each in tree_of(server.pid) if each.name() == "tail"])

    desk.say("ESCALATE: touch from-device")
    desk.shows(DIALOG)
    card_after(node, lambda: node.restart(kill=True))
    assert answer(node)["agent_id"] == id
    desk.hides(DIALOG)
    eventually((computer.project / "from-device").exists)
    turn(node, id)
    again = node.call("agent.send", agent=id, text="the code word is heron", request_id="once")
    assert node.call("agent.wait", agent=id, message_id=again["message_id"])["outcome"] == "completed"

    node.call("agent.send", agent=id, text="ESCALATE: exec sleep 600")
    card(node)
    desk.shows(DIALOG)
    desk.press_until("y", lambda: DIALOG not in desk.screen)
    eventually(lambda: not node.call("approval.list"))
    sleeping = eventually(lambda: [each for each in tree_of(server.pid) if each.name() == "sleep"])
    node.call("agent.interrupt", agent=id)
    eventually(lambda: not alive(sleeping))
    assert turn(node, id)["outcome"] == "interrupted"
    assert len(alive(left_running)) == 1
    [command] = node.call("command.list", agent=id)
    assert node.call("command.stop", agent=id, id=command["id"])["command"] == "exec tail -f /dev/null"
    assert alive(left_running) == []
    assert said(node, id).count("the code word is heron") == 1
    (log := computer.home / "build.log").write_text("the egret failed")
    node.json("send", id, "see the log", "--attach", log, "--wait")
    node.ask(id, "RUN: cat " + model.wait_for("see the log").prompt.rpartition("Attached file: ")[2])
    assert any("the egret failed" in result for request in model.requests for result in request.results)
    desk.press("C-u")

    for command in ("/new", "/clear"):
        before = node.agent(id)["session_id"]
        desk.enter(command, lambda before=before: node.agent(id)["session_id"] != before)
    desk.enter(f"/resume {first}", lambda: node.agent(id)["session_id"] == first)
    assert [each["id"] for each in node.call("terminal.list")] == [id]
    assert "relay-node" not in computer.transcript("codex", first).read_text().partition("\n")[0]
    assert (computer.codex_home / "config.toml").read_bytes() == config

    desk.quit()
    sent = node.call("agent.send", agent=id, text="The code word?")
    assert turn(node, sent["agent_id"])["reply"] == "The code word is heron."
    assert [(each["id"], each["session_id"]) for each in node.call("agent.list")] == [(sent["agent_id"], first)]
    assert [node.agent(sent["agent_id"])[key] for key in ("model", "permissions")] == ["mock-other", "edit"]
    assert node.call("terminal.list") == []
    eventually(lambda: computer.transcripts() == {computer.transcript("codex", first)})


def test_what_codex_asks_is_in_both_places_and_its_settings_are_followed(computer, model, world, node, server, desk):
    shop = Path(__file__).with_name("mcp_server.py")
    configure(
        computer, last=f'[mcp_servers.shop]\ncommand = "{sys.executable}"\nargs = ["-IS", "{shop}"]\nrequired = true'
    )
    node.call("terminal.install")
    desk.open("codex", "-s", "read-only")
    id, thread = (terminals(node)[0][key] for key in ("id", "session_id"))
    other = world.installation(computer, "other").up(name="other")
    other.call("terminal.install")
    assert node.agent(id)["permissions"] == "ask"

    node.call("agent.send", agent=id, text="TOOL: mcp__shop/order {}")
    desk.shows("What to order?")
    answer(node, answers={"size": ["large"], "count": ["2"], "gift": ["No"]})
    assert '"size": "large"' in turn(node, id)["reply"]
    desk.hides("What to order?")

    node.call("agent.send", agent=id, text="DELEGATE: look around | WRITE: by-helper hello")
    assert card(node)["agent_id"] == id
    desk.shows(DIALOG)
    assert (len(node.call("terminal.list")), other.call("terminal.list"), other.call("approval.list")) == (1, [], [])
    node.stop(kill=True)
    assert answer(other)["agent_id"] == id
    turn(node := other, id)
    assert (computer.project / "by-helper").read_text() == "hello\n"
    desk.press("Escape")  # Codex does not close a sub-agent's dialog when another client has answered.
    desk.hides(DIALOG)

    call = shlex.join(["env", f"RELAY_NODE_HOME={node.home}", *COMMAND, "call", "device.invite", "--json"])
    node.call("agent.send", agent=id, text=f"ESCALATE: {call}")
    answer(node)
    assert "in_terminal" in turn(node, id)["reply"]

    desk.enter("/plan", lambda: node.agent(id)["terminal"]["mode"] == "plan")
    assert node.agent(id)["permissions"] == "read-only"
    node.call("agent.send", agent=id, text="ASK: Which colour? | red | blue")
    desk.shows("Which colour?")
    answer(node, answers={"question": ["blue"]})
    assert "blue" in turn(node, id)["reply"]
    node.call("agent.send", agent=id, text="PLAN: Paint it.")
    desk.shows("Implement this plan?")
    card_after(node, node.restart)
    assert answer(node)["kind"] == "plan"
    desk.shows("echo: Carry out the plan.")
    becomes(node, id, state="idle", permissions="ask")
    desk.shows("Implement this plan?")
    desk.press("Escape")
    desk.hides("Implement this plan?")

    desk.choose("/permissions", "1. Ask for approval", "1", until=lambda: node.agent(id)["permissions"] == "edit")
    node.process.send_signal(signal.SIGSTOP)
    try:
        desk.say("FLOOD: 40000")
        desk.say("SAY: still here")
        desk.shows("• still here")
    finally:
        node.process.send_signal(signal.SIGCONT)
    eventually(lambda: [(t["state"], t["last_words"]) for t in node.call("terminal.list")] == [("idle", "still here")])
    node.call("agent.send", agent=id, text="FAIL: 500")
    assert turn(node, id)["outcome"] == "failed"

    desk.choose("/model", "2. GPT", "Enter", until=lambda: node.agent(id)["model"] != "mock-model")

    desk("kill-server")
    assert node.ask(id, "hello") == "echo: hello"  # After a failed turn the server keeps a thread, which goes on there.
    terminals(node, 0)
    eventually(lambda: thread not in presence.held_threads(computer.codex_home))


async def test_a_turn_and_its_approval_outlast_the_line_to_the_server(computer, server, desk):
    async with core_on(computer) as core:
        await core.call("terminal.install")
        desk.open("codex", "ESCALATE: touch asked")
        await core.until(core.node.approvals.all)
        [terminal], [asked], cursor = core.node.terminals.all(), core.node.approvals.all(), core.node.events.cursor

        await terminal.session._server.wire.close()
        await terminal.session.ended.wait()
        sent = await core.call("agent.send", agent=terminal.id, text="go on")
        await core.call("approval.answer", id=asked.id, decision="allow")

        assert (await core.call("agent.wait", agent=terminal.id, message_id=sent["message_id"]))[
            "reply"
        ] == "echo: go on"
        told = []
        async for numbered in core.node.events.follow(cursor):
            told.append(type(numbered.event))
            if isinstance(numbered.event, m.TurnEnded):
                break
        assert (numbered.event.result.outcome, {m.ApprovalOpened, m.TerminalClosed} & {*told}) == ("completed", set())
        assert (computer.project / "asked").exists()


def test_run_shares_one_terminal_with_its_own_settings_and_environment(computer, model, node, desk):
    configure(computer, first='sandbox_mode = "danger-full-access"')
    earlier = computer.converse("codex", "the code word is heron", mode="danger-full-access")
    (extra := computer.home / "extra").mkdir()
    node.stop()
    run = ["env", f"RELAY_NODE_HOME={node.home}", "WHO=desk", *COMMAND, "run", "codex"]
    flags = ["-C", computer.project, "-c", "model_reasoning_effort=low", "-s", "workspace-write", "--add-dir", extra]
    flags += ["--config", "sandbox_workspace_write.exclude_slash_tmp=true"]
    prompt = f"RUN: echo $WHO in $PWD > {extra}/note; touch ../outside"
    desk.open(*run, *flags, prompt, cwd=computer.home)
    desk.shows("done: ")
    assert (extra / "note").read_text() == f"desk in {computer.project}\n"
    assert not (computer.home / "outside").exists()

    (shared,) = terminals(node.up())
    id = shared["id"]
    assert (shared["effort"], shared["permissions"], desk.reached(prompt)[0].effort) == ("low", "edit", "low")
    desk.enter(f"/resume {earlier}", lambda: node.agent(id)["session_id"] == earlier)
    assert node.ask(id, "The code word?") == "The code word is heron."
    desk.enter("/new", lambda: node.agent(id)["session_id"] != earlier)
    assert node.agent(id)["permissions"] == "edit"

    node.call("agent.send", agent=id, text="ESCALATE: exec sleep 600")
    answer(node)
    terminal = psutil.Process(int(desk("list-panes", "-F", "#{pane_pid}")))
    family = eventually(lambda: "sleep" in [each.name() for each in tree_of(terminal.pid)] and tree_of(terminal.pid))
    terminal.kill()
    assert node.ask(id, "hello") == "echo: hello"
    assert said(node, node.call("agent.list")[0]["id"]).count("hello") == 1
    eventually(lambda: not alive(family) and not list((node.home / "terminals/codex").iterdir()))
    assert not (computer.codex_home / presence.SHARED_SOCKET).exists()


@pytest.mark.parametrize("flag", ["--yolo", "--approve-for-me"])
def test_run_keeps_a_wide_flag_no_longer_than_codex_does(flag, node, desk):
    desk.open("env", f"RELAY_NODE_HOME={node.home}", *COMMAND, "run", "codex", flag, "hello")
    desk.shows("echo: hello")
    id, first = (terminals(node)[0][key] for key in ("id", "session_id"))
    if flag == "--yolo":
        desk.choose("/permissions", "1. Ask for approval", "1", until=lambda: node.agent(id)["permissions"] == "edit")
    desk.enter("/new", lambda: node.agent(id)["session_id"] != first)
    desk.say("ESCALATE: touch asked")
    assert card(node)["detail"] == "touch asked"


def test_an_attached_agent_keeps_its_level_in_a_new_conversation(computer, node, desk):
    configure(computer, first='sandbox_mode = "danger-full-access"\napproval_policy = "never"')
    worker = node.spawn(cli="codex", cwd=computer.project, name="worker", permissions="ask")
    node.ask("worker", "hello")
    node.json("attach", "worker", "--tmux")
    desk.shows("echo: hello")
    desk.enter("/clear", lambda: node.agent("worker")["session_id"] != worker["session_id"])
    desk.say("WRITE: asked yes")
    assert answer(node)["agent_id"] == worker["id"]
    desk.shows("done: ")
    assert (computer.project / "asked").exists()
    assert node.agent("worker")["terminal"]["permissions"] == "ask"


def test_a_terminal_off_the_shared_server_is_explained_and_one_that_joins_another_keeps_its_thread(
    computer, node, server, desk
):
    node.call("terminal.install")
    desk.open("codex", "--no-daemon", "hello")
    desk.shows("echo: hello")
    (own,) = node.call("terminal.status")["terminals"]
    assert "`--no-daemon`" in own["why_not"]
    desk.quit()

    desk.open("codex", "resume", own["session_id"])
    id = terminals(node)[0]["id"]
    first = psutil.Process(int(desk("list-panes", "-F", "#{pane_pid}")))
    desk("new-window", "-c", str(computer.project), "codex", "resume", own["session_id"])
    desk.shows("echo: hello")
    desk.say("SAY: in the second")
    first.kill()
    eventually(lambda: not alive([first]))
    assert node.call("agent.send", agent=id, text="still there?")["agent_id"] == id
    desk.shows("echo: still there?")

    desk.choose("/permissions", "3. Full Access", "3", until=lambda: node.agent(id)["permissions"] == "full")
    with pytest.raises(RelayError, match="above the computer's ceiling"):
        node.call("agent.send", agent=id, text="too wide")

    node.call("terminal.uninstall")
    assert node.call("terminal.list") == []
    desk.say("hello again")
    eventually(lambda: node.call("conversation.list")[0]["state"] == "idle")
    desk.quit()
    sent = node.call("agent.send", agent=own["session_id"], text="carry on")
    assert turn(node, sent["agent_id"])["reply"] == "echo: carry on"
    assert [each["session_id"] for each in node.call("agent.list")] == [own["session_id"]]


def test_run_leaves_alone_what_opens_no_terminal_and_says_what_is_wrong(computer, node):
    for words in (["--version"], ["-c", "a=1", "exec", "hi"], ["login"], ["resume", "--help"], ["-s", "wide"], ["-m"]):
        assert invitation.command_line("codex", Path("sockets"), words) == ["codex", *words]
    run = [*COMMAND, "run", "codex"]
    for words, complaint in ((["--nonsense"], "--nonsense"), (["-c", "model_provider=none"], "none")):
        bare, ours = (
            subprocess.run([*start, *words], env=node.env, input="", capture_output=True, text=True)
            for start in (["codex"], run)
        )
        assert (ours.returncode, complaint in ours.stderr) == (bare.returncode, True), ours.stderr
    eventually(lambda: not list((node.home / "terminals/codex").iterdir()))


@pytest.mark.parametrize(
    ("kind", "more", "level"),
    [
        ("readOnly", {"approvalPolicy": "never"}, "read-only"),
        ("readOnly", {"approvalsReviewer": "auto_review"}, "edit"),
        ("workspaceWrite", {"approvalPolicy": "untrusted"}, "ask"),
        ("dangerFullAccess", {"collaborationMode": {"mode": "plan"}}, "full"),
        ("externalSandbox", {}, "full"),
    ],
)
def test_a_running_threads_level_is_never_understated(kind, more, level):
    assert sandbox.live_level({"sandboxPolicy": {"type": kind}, "approvalPolicy": "on-request"} | more)[0] == level


async def test_a_thread_that_is_read_while_it_starts_is_left_to_be_read_again():
    class Starting:
        async def call(self, method, params):
            return {"thread": {"status": {"type": "notLoaded"}, "ephemeral": False, "source": "cli"}}

    with pytest.raises(HarnessError, match="still starting"):
        await identify(Starting(), Thread("one"), None)
