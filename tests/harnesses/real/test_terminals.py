"""The harnesses' own terminal interfaces, in a tmux server of the test's own."""

import json
import subprocess

import psutil
import pytest
from websockets.sync.client import unix_connect

from tests.support.nodes import COMMAND
from tests.support.processes import eventually
from tests.support.terminals import Tmux, with_first_start_answered

pytestmark = pytest.mark.real
CLEAR = {"claude": "/clear", "codex": "/clear", "pi": "/new"}


@pytest.fixture
def computer(computer):
    return with_first_start_answered(computer)


@pytest.fixture
def tmux(computer):
    yield (tmux := Tmux(computer.env))
    tmux("kill-server")


def test_an_agent_goes_to_a_terminal_and_comes_back_on_the_conversation_it_was_left_in(
    cli, computer, model, node, tmux
):
    def asked(prompt):
        return lambda: any(request.prompt == prompt for request in model.requests)

    first = node.spawn(cli=cli, cwd=computer.project, name="worker")["session_id"]
    node.ask("worker", "the code word is heron")

    tmux(
        "new-session",
        "-d",
        "-x",
        "150",
        "-y",
        "50",
        "env",
        f"RELAY_NODE_HOME={node.home}",
        *COMMAND,
        "attach",
        "worker",
    )
    tmux.shows("echo: the code word is heron")
    tmux.enter("The code word?", asked("The code word?"))
    tmux.shows("The code word is heron.")

    assert model.wait_for("The code word?").session_id == first
    assert node.restart().agent("worker")["state"] == "attached"
    eventually(lambda: node.agent("worker")["terminal"])
    assert node.ask("worker", "hello") == "echo: hello"

    tmux.enter(CLEAR[cli], lambda: node.agent("worker")["session_id"] != first)
    tmux.enter("the code word is egret", asked("the code word is egret"))
    tmux.shows("echo: the code word is egret")
    tmux.enter("/quit", lambda: not tmux("list-panes"))

    assert node.ask("worker", "Once more, the code word?") == "The code word is egret."
    request = model.wait_for("Once more")
    assert request.session_id == node.agent("worker")["session_id"] == model.wait_for("is egret").session_id != first
    assert "heron" not in request.text
    assert [branch["active"] for branch in node.json("tree", "worker")] == [False, True]


def test_an_attached_agent_at_a_prompt_holds_a_merge_up_until_the_owner_goes_ahead(computer, model, node, repo, tmux):
    worker = node.spawn(cli="claude", cwd=repo.root, name="worker", permissions="ask")
    node.ask("worker", "hello")
    repo.at(node.spawn(fork_from="worker", name="scout", worktree=True)["cwd"]).write({"new": "n"})
    node.json("attach", "worker", "--tmux")
    tmux.shows("echo: hello")
    tmux.enter("RUN: touch asked", lambda: any("touch asked" in request.prompt for request in model.requests))

    refusal = eventually(lambda: "at_prompt" in (error := node.json("merge", "scout", status=1)["error"]) and error)

    assert [(each["name"], each["agent_id"]) for each in refusal["at_prompt"]] == [("worker", worker["id"])]
    assert node.json("merge", "scout", "--despite-prompts")["file_count"] == 1
    assert "`relay-node merge scout --undo --despite-prompts`" in node.run("merge", "scout", "--undo").stderr
    node.json("merge", "scout", "--undo", "--despite-prompts")
    assert repo.status() == ""

    command = [*node.command, "merge", "scout", "--wait"]
    with subprocess.Popen(command, env=node.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as waiting:
        try:
            assert b"worker is waiting on a prompt in a terminal" in waiting.stderr.readline()
        finally:
            tmux("kill-server")
    assert (waiting.returncode, repo.status()) == (0, "?? new\n")


def test_after_a_reboot_each_agent_gets_a_window_in_its_folder(computer, node, phone, tmux):
    odd = computer.home / "it's #(here);"
    odd.mkdir()
    for name, cwd in (("one", computer.project), ("two", odd), ("three", odd)):
        node.spawn(cli="codex", cwd=cwd, name=name)
        node.ask(name, f"SAY: I am {name}")
    node.call("agent.pause", agent="three")

    windows = node.restart(kill=True).json("attach", "--all", "--tmux")
    assert phone.json("call", "agent.attach", '{"agent": "three"}', status=1)["error"]["code"] == "invalid_input"
    phone.json("attach", "three", "--tmux")

    assert [window["agent"]["name"] for window in windows] == ["one", "two"]
    panes = [line.split() for line in tmux("list-panes", "-a", "-F", "#{window_name} #{pane_pid}").splitlines()]
    folders = [("one", str(computer.project)), ("two", str(odd)), ("three", str(odd))]
    eventually(lambda: [(name, psutil.Process(int(pid)).cwd()) for name, pid in panes] == folders)
    tmux("select-window", "-t", windows[0]["window"])
    tmux.shows("I am one")
    tmux("kill-server")
    node.until(lambda: [agent["state"] for agent in node.call("agent.list")] == ["asleep", "asleep", "paused"])


def test_a_terminal_conversation_has_the_state_that_its_harness_offers(cli, computer, model, node):
    def state():
        return node.call("conversation.list")[0]["state"]

    with computer.open(cli) as terminal:
        terminal.say("hello")
        eventually(lambda: state() == {"claude": "idle", "codex": "open", "pi": "unknown"}[cli])
        terminal.begin("HOLD: busy")
        model.wait_for("HOLD: busy")
        eventually(lambda: state() == ("unknown" if cli == "pi" else "working"))
        model.release("busy")
        terminal.finish()

    assert state() == ("unknown" if cli == "pi" else "closed")


def test_codexs_shared_server_tells_which_thread_needs_the_person(computer, node):
    source = computer.converse("codex", "hello")
    socket = computer.codex_home / "app-server-control/app-server-control.sock"
    with subprocess.Popen([computer.bin / "codex", "app-server", "--listen", "unix://"], env=computer.env) as server:
        try:
            eventually(socket.exists)
            with unix_connect(str(socket.resolve()), compression=None) as terminal:

                def call(method, **params):
                    terminal.send(json.dumps({"id": 1, "method": method, "params": params}))
                    next(reply for reply in map(json.loads, terminal) if "result" in reply)

                call("initialize", clientInfo={"name": "terminal", "version": "1"})
                call("thread/resume", threadId=source, approvalPolicy="on-request")
                assert node.call("conversation.list")[0]["state"] == "idle"
                call("turn/start", threadId=source, input=[{"type": "text", "text": "ESCALATE: touch x"}])
                eventually(lambda: node.call("conversation.list")[0]["state"] == "needs_you")
        finally:
            # Asked nicely, it would wait for the turn to end.
            for process in (*psutil.Process(server.pid).children(recursive=True), server):
                process.kill()


@pytest.mark.parametrize(("ceiling", "level"), [("edit", "edit"), ("ask", "ask")])
@pytest.mark.thorough_but("edit")
def test_what_is_chosen_in_claudes_terminal_holds_afterwards_under_the_ceiling(
    computer, model, world, repo, tmux, ceiling, level
):
    def now():
        return [node.agent("worker")[field] for field in ("state", "model", "effort", "permissions")]

    node = world.installation(computer)
    node.settings(f'permission_ceiling = "{ceiling}"')
    node.up().spawn(cli="claude", cwd=computer.project, name="worker", model="opus", effort="high", permissions="ask")
    node.ask("worker", "hello")
    node.json("attach", "worker", "--tmux")
    tmux.shows("echo: hello")

    for method, params in (("agent.configure", {"model": "haiku"}), ("agent.pause", {})):
        refusal = node.json("call", method, json.dumps({"agent": "worker", **params}), status=1)["error"]
        assert (refusal["reason"], "attached to a terminal" in refusal["message"]) == ("held", True)
    assert now() == ["attached", "opus", "high", "ask"]
    tmux.enter("/model sonnet", lambda: "sonnet" in now()[1])
    tmux.enter("/effort low", lambda: now()[2] == "low")
    inside = str(computer.project / ".claude/worktrees/aside")
    tmux.enter('TOOL: EnterWorktree {"name": "aside"}', lambda: node.agent("worker")["cwd"] == inside)
    tmux.shows("done: ")
    tmux("send-keys", "BTab")
    tmux.shows("accept edits on")
    tmux.enter("/quit", lambda: now()[0] != "attached")  # It leaves the worktree too.

    assert node.ask("worker", "RUN: pwd") == f"done: {computer.project}"
    request = model.wait_for("RUN: pwd")
    assert now() == ["idle", request.model, "low", level]
    assert ("sonnet" in request.model, request.effort) == (True, "low")
