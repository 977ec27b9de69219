import base64
import subprocess
from pathlib import Path

import psutil
import pytest
import segno

from relay_protocol import RelayError
from relay_protocol.messages import MessagePosted, ReplyGrew, TurnEnded
from tests.support import acp
from tests.support.contract import also_on


@pytest.fixture
def agent(cli, computer, node):
    return node.spawn(cli=cli, cwd=computer.project, name="worker")["name"]


def start_a_long_command(node, computer):
    """Return the process of a command that the agent runs."""
    fifo = computer.project / "started"
    subprocess.run(["mkfifo", fifo], check=True)
    node.call("agent.send", agent="worker", text="ESCALATE: echo $$ > started; exec sleep 600")
    node.call("approval.answer", id=node.approval()["id"], decision="allow")
    return psutil.Process(int(fifo.read_text()))


def has_ended(process):
    try:
        process.wait(timeout=10)
    except psutil.TimeoutExpired:
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@also_on(*acp.ALL)
def test_a_reply_streams_in_any_unicode_and_history_on_disk_is_what_was_reported_live(
    cli, agent, node, model, run_harmless
):
    text = "naïve 日本語 🚀 \u2028 -- --flag $(x) <b>"
    if cli == "gemini":  # Its own reader of the model's stream breaks on that separator.
        text = text.replace("\u2028", "")
    events = node.events_of(lambda: node.ask(agent, text))

    pieces = [event.text for event in events if isinstance(event, ReplyGrew)]
    assert len(pieces) > 1
    assert "".join(pieces) == f"echo: {text}"
    assert [event.result.reply for event in events if isinstance(event, TurnEnded)] == [f"echo: {text}"]
    assert model.requests[-1].prompt == text

    events += node.events_of(lambda: run_harmless(agent, "echo from-the-tool"))
    reported = [event.message for event in events if isinstance(event, MessagePosted)]
    node.call("agent.pause", agent=agent)

    saved = node.json("history", agent, "--tools")

    assert [m.tool.status for m in reported if m.tool] == ["running", "done"]
    live = {m.id: (m.role, m.text, m.forkable) for m in reported}
    assert [(m["id"], (m["role"], m["text"], m["forkable"])) for m in saved] == list(live.items())
    saved = [m for m in saved if m["kind"] != "notice"]  # Codex warns that it does not know the scripted model.
    assert [m["role"] for m in saved] == ["user", "assistant", "user", "tool", "assistant"]
    assert (saved[3]["tool"]["input"], saved[3]["tool"]["output"].strip()) == ("echo from-the-tool", "from-the-tool")
    assert [m["id"] for m in node.json("history", agent, "--limit", "2")] == [saved[2]["id"], saved[4]["id"]]


@also_on(*acp.ALL)
def test_an_agent_lives_through_steering_an_interrupt_and_failed_turns_and_rm_keeps_its_transcript(
    cli, agent, node, model, computer
):
    node.call("agent.send", agent=agent, text="HOLD: first")
    model.wait_for("HOLD: first")
    node.call("agent.send", agent=agent, text="SAY: steered")
    meanwhile = node.call("conversation.history", source=agent)
    model.release("first")

    assert [message["text"] for message in meanwhile["messages"] if message["role"] == "user"][1:] == ["SAY: steered"]
    assert node.call("agent.wait", agent=agent)["reply"] == "steered"
    assert node.agent(agent)["state"] == "idle"

    command = start_a_long_command(node, computer)
    assert node.json("interrupt", agent)["state"] == "idle"
    assert node.call("agent.wait", agent=agent)["outcome"] == "interrupted"
    assert has_ended(command)
    assert node.ask(agent, "SAY: still here") == "still here"

    failures = [(400, "failed"), (429, "out_of_quota")]
    for status, state in failures[: 1 if cli == "opencode" else 2]:  # It retries a rate limit without end.
        error = node.json("send", agent, f"FAIL: {status}", "--wait", status=1)["error"]

        assert (error["outcome"], node.agent(agent)["state"]) == (state, state)
        assert node.agent(agent)["problem"] == error["message"] != ""
        assert node.ask(agent, f"SAY: better than {status}") == f"better than {status}"
        assert node.agent(agent)["state"] == "idle"

    removed = node.json("rm", agent)

    assert node.json("ls") == []
    if cli in acp.ALL:
        assert node.json("history", removed["session_id"])[-1]["text"] == f"better than {status}"
    else:
        assert b"better than 429" in computer.transcript(cli, removed["session_id"]).read_bytes()


@also_on(*acp.ALL)
def test_a_picture_arrives_pause_ends_every_process_and_resume_remembers(agent, node, computer, model, tmp_path):
    segno.make("a picture").save(tmp_path / "shot.png", scale=4)
    picture = {"media_type": "image/png", "data": base64.b64encode((tmp_path / "shot.png").read_bytes()).decode()}
    node.call("agent.send", agent=agent, text="the code word is heron", images=[picture])
    node.call("agent.wait", agent=agent)
    assert model.requests[-1].images == 1
    command = start_a_long_command(node, computer)

    assert node.json("pause", agent)["state"] == "paused"

    assert has_ended(command)
    assert psutil.Process(node.process.pid).children() == []
    assert node.json("history", agent)[0]["images"] == 1
    assert node.json("send", agent, "hello", status=1)["error"]["reason"] == "paused"
    assert node.restart().agent(agent)["state"] == "paused"
    assert node.json("resume", agent)["state"] == "idle"
    assert node.ask(agent, "The code word?") == "The code word is heron."


@also_on(*acp.ALL)
def test_a_change_of_model_effort_and_permissions_holds_now_and_after_a_restart(cli, agent, node, model, computer):
    other, effort = acp.OTHER_MODEL.get(cli, "claude-sonnet-4-6"), None if cli == "gemini" else "high"
    node.ask(agent, "hello")
    node.json("configure", agent, "--model", other, *(("--effort", effort) if effort else ()), "--permissions", "edit")

    for file in ("now.txt", "later.txt"):
        node.ask(agent, f"WRITE: {computer.project / file} written")
        assert (model.requests[-1].model, model.requests[-1].effort) == (other.removeprefix("mock/"), effort)
        assert (computer.project / file).read_text().strip() == "written"
        node.restart()

    node.call("agent.resume", agent=agent)
    node.call("agent.configure", agent=agent, permissions="ask")
    node.call("agent.send", agent=agent, text=f"WRITE: {computer.project / 'narrow.txt'} written")
    assert node.approval()["kind"] == "edit"
    assert node.call("agent.options", agent=agent)["models"]
    assert "/model" not in Path(node.call("conversation.export", source=agent)["path"]).read_text()


@also_on(*acp.ALL)
def test_a_model_from_the_harnesss_own_list_reaches_a_new_agent_and_a_fork(cli, node, model, computer):
    offered = node.json("models", cli)
    assert (node.call("conversation.list"), model.requests) == ([], [])

    origins = [{"cli": cli, "cwd": computer.project, "name": "worker"}, {"fork_from": "worker"}]
    for picked, origin in zip(offered[-2:], origins, strict=True):
        node.ask(node.spawn(model=picked["id"], **origin)["id"], "hello")
        assert model.requests[-1].model == (picked["resolves_to"] or picked["id"]).rpartition("/")[2]


def test_clear_moves_the_pin(computer, node, model):
    first = node.spawn(cli="claude", cwd=computer.project, name="worker")["session_id"]
    node.ask("worker", "the code word is heron")
    node.ask("worker", "/clear")
    node.ask("worker", "the code word is egret")
    second = node.agent("worker")["session_id"]

    assert node.restart().ask("worker", "The code word?") == "The code word is egret."
    assert model.requests[-1].session_id == second != first
    assert "heron" not in model.requests[-1].text


@pytest.mark.parametrize("cli", ["claude", "codex"])  # Nothing shows that a Pi conversation is open.
def test_an_agent_whose_conversation_a_terminal_holds_is_not_woken(cli, agent, node, computer):
    node.ask(agent, "hello")
    session_id = node.restart().agent(agent)["session_id"]

    with computer.open(cli, resume=session_id) as terminal:
        terminal.say("from the terminal")
        with pytest.raises(RelayError) as refusal:
            node.ask(agent, "from the node")

    assert refusal.value.data == {"reason": "held"}


@also_on(*acp.ALL)
def test_the_persons_harness_settings_are_left_as_they_were(cli, computer, node):
    subprocess.run(["git", "init", "-q", computer.project], env=computer.env, check=True)
    (computer.claude_home / "settings.json").write_text("{}")
    files = [computer.claude_home / "settings.json", computer.codex_home / "config.toml"]
    files += [computer.pi_home / "settings.json", computer.pi_home / "models.json"]
    files += [file for file in acp.settings_files(computer) if file.exists()]
    before = [file.read_bytes() for file in files]

    node.spawn(cli=cli, cwd=computer.project, name="worker", permissions="edit")
    node.ask("worker", f"WRITE: {computer.project}/a.txt hello")
    other = acp.OTHER_MODEL.get(cli, "claude-sonnet-4-6")
    node.call("agent.configure", agent="worker", model=other, effort=None if cli == "gemini" else "low")
    node.spawn(fork_from="worker", name="scout")
    node.restart().call("agent.send", agent="scout", text="ESCALATE: curl --version")
    node.call("approval.answer", id=node.approval()["id"], decision="allow_session")
    node.call("agent.wait", agent="scout")

    assert [file.read_bytes() for file in files] == before
    assert sorted(path.name for path in computer.project.iterdir()) == [".git", "a.txt"]


@also_on(*acp.ALL)
def test_a_harness_that_is_not_logged_in_says_so(cli, computer, world):
    del computer.env["ANTHROPIC_API_KEY"]
    config = computer.codex_home / "config.toml"
    config.write_text(config.read_text() + "requires_openai_auth = true\n")
    computer.misbehave("codex", logged_out=True)
    (computer.pi_home / "models.json").unlink()
    acp.log_out(computer, cli)
    node = world.installation(computer)
    node.settings(acp.settings_if_installed(computer))

    error = node.up().json("spawn", "--cli", cli, "--cwd", computer.project, status=1)["error"]

    assert error["code"] == "spawn_failed"
    assert "is not logged in" in error["message"]
    assert node.json("ls") == []
    [check] = [check for check in node.call("node.doctor") if check["name"] == cli]
    advice = {"gemini": "Run `gemini`", acp.FAKE: "Log in"}.get(cli, "login")
    assert (check["status"], advice in check["advice"]) == ("problem", True)
