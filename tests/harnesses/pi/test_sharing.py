"""The real Pi in a terminal, used at the desk and from a device at once."""

import json
import os
import signal
from contextlib import aclosing

import anyio
import psutil
import pytest

from relay_protocol import RelayError
from relay_protocol import messages as m
from tests.support.nodes import COMMAND
from tests.support.processes import eventually
from tests.support.terminals import Tmux, card_after, line_cut, outcomes_of, turn_that_adds, with_first_start_answered

pytestmark = pytest.mark.real

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
PRESENCE = ".local/state/relay-node/pi-terminals"
OWN_EXTENSION = """
    pi.registerCommand("pick", { handler: async (_, ctx) => {
        if (await ctx.ui.confirm("Pick one?", "It is quick")) {
            ctx.ui.notify(`picked ${await ctx.ui.select("Which?", ["red", "blue"])}`);
        }
    } });
    pi.on("input", ({ text }) => {
        if (text === "swallow") return { action: "handled" };
        if (text === "quietly") return { action: "transform", text: "LOUDLY" };
    });
    pi.on("session_before_compact", async (_, ctx) => ({ cancel: !(await ctx.ui.confirm("Compact?", "Sure?")) }));
"""
GOES_ON_BY_ITSELF = """
    const go = (words) => pi.sendUserMessage(`RUN: touch ${words}`);
    pi.registerCommand("touch", { handler: async (given, ctx) => go(given || (await ctx.ui.input("Which file?"))) });
    pi.on("input", async ({ text }, ctx) => {
        if (text === "slowly" && (await ctx.ui.confirm("Rewrite?", "Sure?"))) {
            return { action: "transform", text: "RUN: touch rewritten" };
        }
    });
    pi.on("tool_result", ({ input }, ctx) => {
        if (input.path === "large") ctx.compact({ onComplete: () => go("compacted"), onError: () => go("compacted") });
    });
"""


class Desk(Tmux):
    """One terminal, and what a device does with it."""

    def __init__(self, computer, node):
        super().__init__(computer.env)
        self._computer, self._node = computer, node

    def open(self, *argv):
        home, folder = f"RELAY_NODE_HOME={self._node.home}", self._computer.project
        self("new-session", "-d", "-x", "150", "-y", "60", "-c", folder, "env", home, *argv)

    def joined(self):
        [terminal] = eventually(lambda: self._node.call("terminal.list"))
        self.id = terminal["id"]
        return terminal

    @property
    def pid(self):
        return int(self("list-panes", "-F", "#{pane_pid}"))

    def type(self, text):
        self("send-keys", "-l", text)
        self.shows(text)

    def enter(self, text, until):
        super().enter(text, until, confirming=False)

    def now(self, *fields):
        terminal = self._node.agent(self.id)
        return [terminal[field] for field in fields]

    def send(self, text, **params):
        return self._node.call("agent.send", agent=self.id, text=text, **params)["message_id"]

    def result(self, message_id=None):
        return self._node.call("agent.wait", agent=self.id, message_id=message_id)

    def ask(self, text):
        return self.result(self.send(text))["reply"]

    def answer(self, decision, **details):
        approval = self._node.approval()
        self._node.call("approval.answer", id=approval["id"], decision=decision, **details)
        return approval

    def history(self):
        return self._node.json("history", self.id)


@pytest.fixture
def computer(computer):
    return with_first_start_answered(computer)


@pytest.fixture
def node(world, computer):
    """Its socket's path is too long to connect to as it is."""
    return world.installation(computer, "deep" * 20)


@pytest.fixture
def desk(computer, node):
    yield (desk := Desk(computer, node))
    desk("kill-server")


def times_heard(model, text):
    return [part.text for part in model.requests[-1].parts if part.kind == "prompt"].count(text)


def events_until(node, cursor, last):
    async def collect(client):
        told = []
        with anyio.fail_after(40):
            async with aclosing((await client.first()).events(cursor, terminals=True)) as events:
                while not told or not isinstance(told[-1], last):
                    told.append((await anext(events)).event)
        return told

    return node.with_client(collect)


def states_on_disk(node):
    return {each["session_id"]: each["state"] for each in node.call("conversation.list")}


def test_a_device_talks_to_a_plain_terminal_and_stops_it(computer, model, repo, node, desk):
    node.up().json("terminals", "install")
    desk.open("pi")
    conversation = desk.joined()["session_id"]
    assert desk.now("state", "model", "effort", "permissions") == ["idle", "mock-model", "medium", "full"]

    cursor = node.call("events.subscribe")["cursor"]
    desk.submit("HOLD: stream")
    piece = events_until(node, cursor, m.ReplyGrew)[-1].text
    model.release("stream")
    told = events_until(node, cursor, m.TurnEnded)
    prompt, reply = (event.message.text for event in told if isinstance(event, m.MessagePosted))
    assert (prompt, reply.startswith(piece), told[-1].result.reply) == ("HOLD: stream", True, reply)
    with turn_that_adds(node, desk.id, repo, "unasked.txt"):
        desk.submit("RUN: touch unasked.txt")
        desk.shows("done:")
    eventually(lambda: desk.now("state") == ["idle"])

    def finish_with_no_line():
        sent = desk.send("HOLD: line")
        eventually(lambda: desk.now("state") == ["working"])
        with line_cut(node):
            model.release("line")
            eventually(lambda: "idle" in next(computer.home.glob(f"{PRESENCE}/*.json")).read_text())
        assert desk.result(sent)["reply"] == "echo: HOLD: line"

    assert outcomes_of(node, finish_with_no_line) == ["completed"]

    desk.type("half a thought")
    assert desk.ask("/new") == "echo: /new"
    assert desk.ask("!touch banged") == "echo: !touch banged"
    assert desk.ask("\x1b]2;title\x07") == "echo: ␛]2;title␇"
    desk.result(pictured := desk.send("look", images=[{"media_type": "image/png", "data": PIXEL}]))
    assert (model.requests[-1].images, desk.history()[-2]["id"]) == (1, pictured)

    (log := computer.home / "build.log").write_text("the egret failed")
    node.json("send", desk.id, "see the log", "--attach", log, "--wait")
    path = model.wait_for("see the log").prompt.rpartition("Attached file: ")[2]
    assert "the egret failed" in desk.ask(f"TOOL: read {json.dumps({'path': path})}")
    assert "with `&` is not listed" in node.run("background").stderr

    desk.send("HOLD: first")
    model.wait_for("HOLD: first")
    joining = desk.send("and another thing")
    desk.shows("and another thing")
    assert (states_on_disk(node), desk.now("state", "permissions")) == ({conversation: "working"}, ["working", "edit"])
    model.release("first")
    assert desk.result(joining)["reply"] == "echo: and another thing"
    assert [times_heard(model, text) for text in ("/new", "HOLD: first", "and another thing")] == [1, 1, 1]
    assert desk.now("state", "permissions") == ["idle", "full"]

    sleeping = desk.send("RUN: sleep 600")
    desk.answer("allow")
    command = eventually(lambda: [p for p in psutil.Process(desk.pid).children(True) if p.name() == "sleep"])[0]
    desk.send("RUN: touch afterwards.txt")
    node.call("agent.interrupt", agent=desk.id)
    assert desk.result(sleeping)["outcome"] == "interrupted"
    eventually(lambda: not command.is_running())
    # What was queued is neither lost nor left in the draft, and is still held to the ceiling.
    assert node.approval()["detail"] == "touch afterwards.txt"
    desk.shows("Allow bash?")
    node.call("agent.interrupt", agent=desk.id)
    desk.hides("Allow bash?")
    desk.result()
    assert (node.call("approval.list"), desk.now("state", "permissions")) == ([], ["idle", "full"])
    assert desk.result(desk.send("FAIL: 429"))["outcome"] == "out_of_quota"

    desk.submit(", finished")
    desk.shows("echo: half a thought, finished")
    assert times_heard(model, "half a thought, finished") == times_heard(model, "RUN: touch afterwards.txt") == 1
    assert {path.name for path in computer.project.iterdir()} == {".git", ".gitignore", "a.txt", "unasked.txt"}
    assert list(states_on_disk(node)) == [conversation]


def test_a_devices_turn_keeps_to_the_ceiling_whatever_becomes_of_the_node(computer, model, node, desk):
    project, outside = computer.project, computer.home / "outside.txt"
    outside.write_text("one\ntwo\nthree\n")
    computer.project = computer.home  # So that the node's home lies in its folder.
    node.up().json("terminals", "install")
    desk.open("pi")
    desk.joined()

    assert desk.ask("WRITE: inside.txt free").startswith("done: Successfully")
    for closed in (node.home / "config.toml", computer.pi_home / "extensions/relay-node/gate.mjs"):
        sent = desk.send(f"WRITE: {closed} taken")
        assert desk.answer("deny", reason="not that one")["protected"] == closed.is_relative_to(node.home)
        assert desk.result(sent)["reply"] == "done: not that one"

    os.link(outside, project / "second-name")
    edit = {"path": "outside.txt", "edits": [{"oldText": "two", "newText": "2"}]}
    sent = desk.send(f"TOOL: edit {json.dumps(edit)}")
    desk.shows("Allow edit?")
    assert card_after(node, node.restart)["mark"]
    assert " one\n-two\n+2\n three" in desk.answer("allow")["diff"]
    desk.result(sent)
    desk.hides("Allow edit?")
    assert outside.read_text() == "one\n2\nthree\n"

    sent = desk.send("RUN: echo x >> tally\n" * 2 + r'TOOL: bash {"command": "echo \u001b[8mhidden"}')
    desk.answer("allow_session")
    desk.shows("echo \\u001b[8mhidden")
    assert "hidden" in node.approval()["detail"]
    assert list(states_on_disk(node).values()) == ["needs_you"]
    desk("send-keys", "Enter")
    desk.result(sent)
    assert (node.call("approval.list"), (computer.home / "tally").read_text()) == ([], "x\nx\n")

    desk.submit("HOLD: desk")
    model.wait_for("HOLD: desk")
    desk.send("RUN: touch first\nRUN: touch second")
    node.stop(kill=True)
    model.release("desk")
    desk.shows("Allow bash?")
    desk("send-keys", "Enter")
    eventually(lambda: (computer.home / "first").exists() and "Allow bash?" in desk.screen)
    node.up()
    assert desk.answer("deny")["detail"] == "touch second"
    desk.result()

    node.process.send_signal(signal.SIGSTOP)
    try:
        desk.submit("RUN: echo hung-$((6*7))")
        desk.shows("done: hung-42")
        assert "rror" not in desk.screen
        desk.enter("/quit", lambda: not desk("list-panes"))
    finally:
        node.process.send_signal(signal.SIGCONT)
    assert not (computer.home / "second").exists()
    assert not list(computer.home.glob(f"{PRESENCE}/*.json"))


def test_a_devices_words_are_held_however_they_become_a_turn_and_hold_up_no_new_conversation(
    computer, model, node, desk, install_extension
):
    def is_held(name):
        eventually(lambda: node.call("approval.list") or (computer.project / name).exists())
        assert not (computer.project / name).exists()
        assert desk.answer("deny")["detail"] == f"touch {name}"
        desk.result()

    install_extension(GOES_ON_BY_ITSELF)
    node.up().json("terminals", "install")
    desk.open("pi")
    first = desk.joined()["session_id"]

    desk.enter("/touch", lambda: node.call("approval.list"))
    desk.answer("allow", answers={"answer": ["typed"]})
    is_held("typed")
    with pytest.raises(RelayError, match="has not taken the message"):
        desk.send("slowly")
    desk.answer("allow")
    is_held("rewritten")
    desk.send("WRITE: large text")
    is_held("compacted")
    desk.enter("/touch free", (computer.project / "free").exists)
    desk.result()

    for command in ("/compact", "/new"):
        desk.submit(f"HOLD: {command}")
        model.wait_for(f"HOLD: {command}")
        sent = desk.send(f"RUN: touch after-{command[1:]}")
        desk.submit(command)
        assert desk.result(sent)["outcome"] == "interrupted"
        if command == "/compact":
            is_held("after-compact")
    eventually(lambda: desk.now("session_id") != [first] or node.call("approval.list"))
    assert (node.call("approval.list"), desk.now("state", "permissions")) == ([], ["idle", "full"])


def test_one_terminal_is_followed_through_its_conversations_and_carried_on(
    computer, model, node, desk, install_extension
):
    install_extension(OWN_EXTENSION)
    node.up().json("terminals", "install")
    desk.open(*COMMAND, "run", "pi")  # Both copies are loaded.
    first = desk.joined()["session_id"]
    cursor = node.call("events.subscribe")["cursor"]

    def said():
        return [message["text"] for message in desk.history() if message["role"] == "user"]

    desk.ask("the code word is heron")
    desk.ask("second")
    desk.submit("/tree")
    desk.shows("Session Tree")
    desk("send-keys", "Up", "Up", "Enter")
    desk.shows("No summary")
    desk("send-keys", "Enter")
    eventually(lambda: said() == ["the code word is heron"])

    desk.enter("/new", lambda: desk.now("session_id") != [first])
    assert desk.ask("the code word is egret") == "echo: the code word is egret"
    assert ("heron" in model.requests[-1].text, times_heard(model, "the code word is egret")) == (False, 1)
    [second] = desk.now("session_id")
    assert states_on_disk(node) == {first: "closed", second: "idle"}

    desk.enter("/reload", lambda: "Reloaded" in desk.screen)
    desk("send-keys", "BTab")
    eventually(lambda: desk.now("effort") == ["high"])
    desk.enter("/pick", lambda: node.call("approval.list"))
    assert desk.answer("allow")["summary"] == "Pick one?"
    with pytest.raises(RelayError, match="its own choices"):
        desk.answer("allow", answers={"answer": ["green"]})
    desk.answer("allow", answers={"answer": ["blue"]})
    desk.shows("picked blue")
    desk.send("HOLD: rewritten")
    model.wait_for("HOLD: rewritten")
    rewritten = desk.send("quietly")
    model.release("rewritten")
    assert (desk.result(rewritten)["reply"], said()[-1]) == ("echo: LOUDLY", "quietly")
    with pytest.raises(RelayError, match="has not taken the message"):
        desk.send("swallow")
    assert desk.now("permissions") == ["full"]
    desk.enter("/compact", lambda: node.call("approval.list"))
    with pytest.raises(RelayError, match="summarising"):
        desk.send("too early")
    desk.answer("allow")
    eventually(lambda: "Compacted" in desk.screen)
    assert desk.ask("in time") == "echo: in time"

    desk.enter("/resume", lambda: "heron" in desk.screen)
    desk("send-keys", "Down", "Enter")
    eventually(lambda: desk.now("session_id") == [first])
    desk.ask("third")
    desk.enter("/fork", lambda: "Fork from Message" in desk.screen)
    desk("send-keys", "Enter")
    eventually(lambda: desk.now("session_id") != [first])
    [forked] = desk.now("session_id")
    assert desk.ask("The code word?") == "The code word is heron."
    with pytest.raises(RelayError, match="open in another process"):
        node.spawn(adopt=forked)

    os.kill(desk.pid, signal.SIGKILL)
    assert events_until(node, cursor, m.TerminalClosed)[-1] == m.TerminalClosed(desk.id, forked)
    assert states_on_disk(node) == dict.fromkeys([first, second, forked], "closed")
    assert desk.ask("Once more, the code word?") == "The code word is heron."
    assert model.requests[-1].session_id == forked
    assert len(list(computer.pi_home.glob("sessions/*/*.jsonl"))) == 3


def test_an_attached_agent_is_shared_with_nothing_installed_and_asks_once(computer, model, node, desk):
    desk.id = node.up().spawn(cli="pi", cwd=computer.project, name="worker", permissions="ask")["id"]
    node.ask("worker", "hello")
    desk.open(*COMMAND, "attach", "worker")
    eventually(lambda: node.agent("worker")["terminal"])

    desk.submit("WRITE: desk.txt one")
    desk.shows("Allow write?")
    assert desk.answer("allow")["agent"] == "worker"
    desk.shows("done: Successfully")
    desk.result()
    sent = desk.send("WRITE: device.txt two")
    node.approval()
    assert node.agent("worker")["terminal"]["permissions"] == "ask"
    desk.shows("Allow write?")
    desk("send-keys", "Enter")
    desk.result(sent)

    assert sorted(path.name for path in computer.project.iterdir()) == ["desk.txt", "device.txt"]
    page = node.call("conversation.history", source="worker")["messages"]
    assert [(message["text"], message.get("sender")) for message in page if message["id"] == sent] == [
        ("WRITE: device.txt two", None)
    ]
    assert not (computer.pi_home / "extensions").exists()


def test_prompts_that_the_person_turns_on_last_until_sharing_is_uninstalled(computer, model, node, desk):
    node.settings('[terminals]\npi_permissions = "ask"')
    node.up().json("terminals", "install")
    computer.converse("pi", "RUN: touch headless.txt")
    assert not (computer.home / PRESENCE).exists()
    desk.open("pi")
    assert desk.joined()["permissions"] == "ask"

    desk.submit("WRITE: asked.txt one")
    desk.answer("allow")
    desk.shows("done: Successfully")
    node.stop()
    desk.submit("RUN: touch refused.txt")
    desk.shows("Allow bash?")
    desk("send-keys", "Escape")
    desk.shows("done: The owner did not allow this.")

    node.json("terminals", "uninstall")
    desk.submit("RUN: touch free.txt; echo free-$((6*7))")
    desk.shows("done: free-42")
    assert sorted(path.name for path in computer.project.iterdir()) == ["asked.txt", "free.txt", "headless.txt"]
    assert not (computer.home / PRESENCE).exists()

    with pytest.raises(RelayError, match="is open in a terminal that is not shared"):
        node.up().call("agent.send", agent=desk.id, text="as a second writer")
