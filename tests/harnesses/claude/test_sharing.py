"""The real Claude Code in a terminal, used from the desk and from a device at once."""

import json
import os
import signal
from contextlib import contextmanager

import psutil
import pytest

from fakes.models import anthropic
from relay_protocol import RelayError
from tests.support.nodes import COMMAND, REAL_CLIS
from tests.support.processes import eventually
from tests.support.terminals import Tmux, card_after, line_cut, outcomes_of, turn_that_adds, with_first_start_answered

pytestmark = pytest.mark.real
DIALOG = "Do you want to proceed?"


@pytest.fixture
def programs():
    return {"claude": REAL_CLIS["claude"]}


@pytest.fixture
def computer(computer):
    return with_first_start_answered(computer)


class Desk(Tmux):
    """One terminal, and the node that it is shared with."""

    def __init__(self, computer, model, node):
        super().__init__(node.env)
        self.project, self.model, self.node = computer.project, model, node

    def start(self, *command):
        self("new-session", "-d", "-x", "150", "-y", "60", "-c", str(self.project), *command)
        self.shows("❯")  # noqa: RUF001
        self.pid = int(self("list-panes", "-F", "#{pane_pid}"))

    def terminal(self, **fields):
        def matching():
            return next((each for each in self.node.call("terminal.list") if fields.items() <= each.items()), None)

        return eventually(matching)

    def type(self, prompt):
        self.enter(prompt, lambda: any(request.prompt == prompt for request in self.model.requests))

    def answer_here(self, key):
        self.shows(DIALOG)
        self.press_until(key, lambda: DIALOG not in self.screen)

    def send(self, text):
        return self.node.call("agent.send", agent=self.terminal()["id"], text=text)

    def result(self):
        return self.node.call("agent.wait", agent=self.terminal()["id"])

    def cards(self):
        return self.node.call("approval.list")

    def card(self, about):
        return eventually(lambda: next((card for card in self.cards() if about in card["summary"]), None))

    def answer(self, about, decision="allow", **more):
        self.node.call("approval.answer", id=self.card(about)["id"], decision=decision, **more)

    def has(self, file):
        return (self.project / file).exists()

    def runs(self, *command):
        found = psutil.Process(self.pid).children(recursive=True)
        return [each for each in found if each.as_dict(["cmdline"])["cmdline"] == list(command)]

    def reached_model(self, words):
        eventually(lambda: any(words in request.text for request in self.model.requests))


@pytest.fixture
def desk(computer, model, node):
    yield (desk := Desk(computer, model, node))
    print(desk.screen)
    desk("kill-server")


@contextmanager
def hung(node):
    os.kill(node.process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(node.process.pid, signal.SIGCONT)


def refusal(call, *arguments, **params):
    with pytest.raises(RelayError) as raised:
        call(*arguments, **params)
    return raised.value.message


def in_background(prompt):
    return "TOOL: Agent " + json.dumps({"description": "aside", "prompt": prompt, "run_in_background": True})


def answer_two_at_once(desk, monkeypatch):
    """The model makes two calls in one reply. The desk allows one, and a device the other."""

    def with_a_twin(request, answer, events=anthropic.events):
        *blocks, reason, stop = events(request, answer)
        is_read = answer.call and answer.call.tool == "Read"
        twin = json.dumps(blocks[1:] if is_read else []).replace("first.txt", "second.txt").replace("toolu_", "toolu_2")
        yield from [*blocks, *(event | {"index": 1} for event in json.loads(twin)), reason, stop]

    def in_dialog(name):
        return f"{name}.txt" in desk.screen.rpartition("Read file")[2]

    monkeypatch.setattr(anthropic, "events", with_a_twin)
    for name in ("first", "second"):
        (desk.project.parent / f"{name}.txt").write_text(f"the {name} text")
    desk.type('TOOL: Read {"file_path": "~/first.txt"}')
    eventually(lambda: len(desk.cards()) == 2)
    desk.shows(DIALOG)
    other = "second" if in_dialog("first") else "first"
    desk.press_until("Enter", lambda: in_dialog(other))
    eventually(lambda: len(desk.cards()) == 1)
    desk.answer(f"{other}.txt")
    for name in ("first", "second"):
        desk.reached_model(f"the {name} text")
    desk.terminal(state="idle")


def test_a_plain_terminal_streams_takes_messages_stops_and_is_carried_on(computer, model, repo, node, desk):
    def history():
        page = node.json("history", terminal["id"])
        return [(message["text"], message["forkable"]) for message in page if message["role"] == "user"]

    node.call("terminal.install")
    desk.start("claude")
    terminal = desk.terminal(state="idle")
    assert (terminal["permissions"], terminal["terminal"]["mode"]) == ("edit", "auto")
    assert terminal["name"] == "Claude Code in project"
    desk("send-keys", "BTab")
    desk.terminal(permissions="ask")

    desk.type("HOLD: one")
    desk.terminal(state="working", model=model.wait_for("HOLD: one").model)
    eventually(lambda: node.call("conversation.history", source=terminal["id"])["streaming"] == "echo:")
    queued = desk.send("after that")["message_id"]
    model.release("one")
    assert node.call("agent.wait", agent=terminal["id"], message_id=queued)["reply"] == "echo: after that"
    assert "relay-node" not in json.dumps(model.wait_for("HOLD: one").body).replace(str(computer.home), "")

    desk("send-keys", "-l", "half a thought")
    desk.send("the code word is heron 🪶")
    assert desk.result()["reply"] == "echo: the code word is heron 🪶"
    with turn_that_adds(node, terminal["id"], repo, "begun", "go"):
        desk.send("RUN: touch begun; until [ -e go ]; do sleep 0.05; done")
        desk.answer("until")
        desk.hides(DIALOG)
        desk.send("one more thing")
        desk.shows("one more thing")
        (computer.project / "go").touch()
        assert desk.result()["reply"] == "echo: one more thing"
    prompts = [part.text for part in model.wait_for("one more thing").parts if part.kind == "prompt"]
    assert [prompts.count(each) for each in ("the code word is heron 🪶", "one more thing")] == [1, 1]
    assert (history()[2], history()[4:]) == (("the code word is heron 🪶", True), [("one more thing", False)])
    desk.shows("one more thing")
    desk.shows("half a thought")
    assert "begins with `/`" in refusal(desk.send, " /clear")

    desk.send("RUN: touch begun; sleep 987")
    desk.answer("sleep 987")
    [command] = eventually(lambda: desk.runs("sleep", "987"))
    assert [each["command"] for each in node.call("command.list")] == ["touch begun; sleep 987"]
    node.call("agent.interrupt", agent=terminal["id"])
    assert desk.result()["outcome"] == "interrupted"
    eventually(lambda: not command.is_running() or command.status() == psutil.STATUS_ZOMBIE)
    desk.send("FAIL: 400")
    assert ((failed := desk.result())["outcome"], "scripted failure" in failed["problem"]) == ("failed", True)
    assert not any("half a thought" in request.text or "<task-not" in request.prompt for request in model.requests)

    desk("send-keys", "C-u")
    desk.type("HOLD: two")
    desk.send("too late")
    desk.shows("too late")
    desk("send-keys", "Escape")
    assert "dropped a message" in desk.result()["problem"]
    assert "until one is typed there" in refusal(desk.send, "go on")
    desk.enter("/clear", lambda: desk.terminal()["session_id"] != terminal["session_id"])
    assert node.ask(terminal["id"], "The code word?") == "I know no code word."
    desk.enter(f"/resume {terminal['session_id']}", lambda: desk.terminal()["session_id"] == terminal["session_id"])
    desk.enter("/reload-plugins", lambda: "Reloaded" in desk.screen)
    assert node.ask(terminal["id"], "Now, the code word?") == "The code word is heron."

    (log := computer.home / "build.log").write_text("the egret failed")
    node.json("send", terminal["id"], "see the log", "--attach", log, "--wait")
    read = "TOOL: Read " + json.dumps({"file_path": model.wait_for("see the log").prompt.rpartition("file: ")[2]})
    assert "the egret failed" in node.ask(terminal["id"], read)

    desk.enter("/exit", lambda: not desk("list-panes"))
    agent = node.call("agent.send", agent=terminal["id"], text="Again, the code word?")["agent_id"]
    assert node.call("agent.wait", agent=agent)["reply"] == "The code word is heron."
    assert len(node.call("file.list", source=agent)["attachments"]) == 1
    assert model.wait_for("Again, the").session_id == terminal["session_id"]
    computer.converse("claude", "headless")
    assert (len(computer.transcripts()), node.call("terminal.list")) == (3, [])


def test_a_prompt_is_open_in_both_places_until_either_answers(computer, model, node, desk, monkeypatch):
    node.call("terminal.install")
    desk.start("claude", "--permission-mode", "plan", "--name", "desk")
    desk.terminal(permissions="read-only", name="desk")
    desk.send("RUN: ls\nPLAN: Touch some files.")  # After a plugin's prompt, the mode is told with the first result.
    assert desk.card("plan")["detail"] == "Touch some files."
    desk.answer("plan", "allow_session")
    desk.result()
    assert desk.terminal(permissions="ask")["terminal"]["mode"] == "default"

    desk.send("ASK: Which colour? | red | blue")
    desk.shows("Choose blue")
    desk.answer("colour", answers={"Which colour?": ["blue"]})
    assert "blue" in desk.result()["reply"]

    desk.send("RUN: touch yes; until [ -e go ]; do sleep 0.05; done")
    late = desk.card("touch yes")
    desk.answer_here("Enter")
    eventually(lambda: desk.has("yes"))
    eventually(lambda: not desk.cards())
    assert "settled" in refusal(node.call, "approval.answer", id=late["id"], decision="deny")
    (computer.project / "go").touch()
    desk.result()
    for key in ("4", "Escape"):
        desk.send(f"RUN: touch {key}")
        desk.card(key)
        desk.shows("4. No")
        desk.answer_here(key)
        eventually(lambda: not desk.cards())
        desk.result()
        assert not desk.has(key)

    answer_two_at_once(desk, monkeypatch)

    desk.send(f"RUN: touch {node.home}/config.toml")
    assert desk.card("touch")["protected"]
    desk.answer("touch", "deny", reason="not that one")
    assert "not that one" in desk.result()["reply"]

    def ask_with_no_line():
        desk.send("HOLD: line\nRUN: echo x >> twice")
        desk.terminal(state="working")
        with line_cut(node):
            model.release("line")
            desk.shows(DIALOG)
        desk.answer("twice", "allow_session")
        desk.result()

    assert outcomes_of(node, ask_with_no_line) == ["completed"]
    desk.send("RUN: touch across\nRUN: echo x >> twice")
    card_after(node, lambda: node.restart(kill=True))
    desk.answer("across")
    desk.result()
    assert (desk.has("across"), (computer.project / "twice").read_text()) == (True, "x\nx\n")
    desk.hides(DIALOG)

    desk.send(in_background("RUN: echo x >> aside"))
    desk.shows("from the general-purpose agent")
    desk.answer("aside")
    desk.reached_model("<task-notification>")
    desk.hides(DIALOG)
    assert (computer.project / "aside").read_text() == "x\n"

    desk.terminal(state="idle")
    with hung(node):
        desk.type(in_background("RUN: touch unheard"))
        desk.shows(DIALOG)
        assert not desk.has("unheard")
        desk.answer_here("Enter")
        eventually(lambda: desk.has("unheard"))
    eventually(lambda: not desk.cards())

    os.kill(desk.pid, signal.SIGKILL)
    eventually(lambda: not node.call("terminal.list"))


def test_run_and_attach_share_with_nothing_installed(computer, model, node, desk):
    assert node.run("run", "claude", "--version").stdout.endswith("(Claude Code)\n")
    # Claude Code lets root bypass permissions only in what it takes for a sandbox.
    (computer.claude_home / "settings.json").write_text('{"skipDangerousModePermissionPrompt": true}')
    desk.start("env", "IS_SANDBOX=1", *COMMAND, "run", "claude", "--dangerously-skip-permissions", "my first words")
    desk.shows("echo: my first words")
    assert "above the computer's ceiling" in refusal(desk.send, "too wide")
    for mode in ("auto mode", "manual mode"):
        desk("send-keys", "BTab")
        desk.shows(mode)
    desk.send("narrow enough")
    desk.shows("echo: narrow enough")
    for mode in ("accept edits", "plan mode"):
        desk("send-keys", "BTab")
        desk.shows(mode)
    assert "above the computer's ceiling" in refusal(desk.send, "too wide")
    desk("kill-server")

    (skill := node.home / "common/.agents/skills/tidy").mkdir(parents=True)  # An agent's skills are a plugin too.
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidy up.\n---\nThe tidy way.")
    node.spawn(cli="claude", cwd=computer.project, name="worker", permissions="ask")
    node.ask("worker", "hello")
    node.json("attach", "worker", "--tmux")
    eventually(lambda: node.agent("worker").get("terminal"))
    node.call("agent.send", agent="worker", text="RUN: touch attached")
    desk.shows(DIALOG)
    assert desk.card("attached")["agent"] == "worker"
    desk.answer("attached")
    node.call("agent.wait", agent="worker")
    assert (desk.has("attached"), node.agent("worker")["state"]) == (True, "attached")
    desk.enter("/relay-node:tidy", lambda: any("The tidy way." in request.text for request in model.requests))
    assert not (computer.claude_home / "skills").exists()
    assert not any("too wide" in request.text for request in model.requests)


def test_without_the_mod_a_hook_carries_the_prompts(computer, node, desk, monkeypatch):
    policy = {"pluginConfigs": {"cc-plugin-sec-default@builtin": {"options": {"allowManagedModsOnly": True}}}}
    node.call("terminal.install")
    desk.start("claude", "--permission-mode", "plan", "--managed-settings", json.dumps(policy))
    desk.type("PLAN: Touch some files.")
    desk.answer("plan")
    desk.shows("manual mode")
    assert desk.terminal(state="idle")["terminal"]["abilities"] == []
    assert "only its approvals" in refusal(desk.send, "hello")

    desk.type("ASK: Which colour? | red | blue")
    card_after(node, node.restart)
    desk.answer("colour", answers={"Which colour?": ["blue"]})
    desk.reached_model('"Which colour?"="blue"')

    desk.type("RUN: touch yes; until [ -e go ]; do sleep 0.05; done")
    desk.card("touch yes")
    desk.answer_here("Enter")
    eventually(lambda: desk.has("yes"))
    eventually(lambda: not desk.cards())
    (computer.project / "go").touch()
    desk.terminal(state="idle")
    answer_two_at_once(desk, monkeypatch)

    with hung(node):
        desk.type(in_background("RUN: touch aside"))
        desk.shows("from the general-purpose agent")
        desk.answer_here("Enter")
        eventually(lambda: desk.has("aside"))
    node.stop()
    desk.reached_model("<task-notification>")
    desk.type("RUN: touch alone")
    desk.shows(DIALOG)
    assert not desk.has("alone")
    desk.answer_here("Enter")
    eventually(lambda: desk.has("alone"))
    assert "hook error" not in desk.screen
