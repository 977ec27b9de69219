"""What is left, and what reaches the model, after something is killed."""

import sqlite3
import time
from contextlib import closing

import pytest

from relay_protocol import RelayError
from tests.faults import dying
from tests.support import acp
from tests.support.contract import also_on
from tests.support.nodes import REAL_CLIS
from tests.support.processes import alive, eventually, tree_of

pytestmark = pytest.mark.real

FIRST = "ESCALATE: touch never"


@pytest.fixture
def programs():
    return REAL_CLIS


@pytest.fixture
def node(world, computer):
    node = world.installation(computer)
    node.command = dying.COMMAND
    node.settings(acp.settings_if_installed(computer))
    return node.up()


def said_by_owner(node, agent):
    history = node.call("conversation.history", source=agent)["messages"]
    return [message["text"] for message in history if message["role"] == "user"]


@also_on(*acp.REAL, fakes=False)
def test_a_computer_that_stops_in_a_turn_loses_and_repeats_no_message(cli, computer, node, model):
    source = computer.converse(cli, "the code word is heron")
    fork = node.spawn(fork_from=source, name="scout", task=FIRST, permissions="ask")
    node.approval()
    steer = node.call("agent.send", agent="scout", text="SAY: steered", request_id="r")
    old = tree_of(node.process.pid)

    node.lose_power()
    node.restart()

    assert not alive(old)
    assert node.call("agent.send", agent="scout", text="SAY: steered", request_id="r") == steer
    assert node.ask("scout", "SAY: next") == "next"
    assert said_by_owner(node, "scout") == ["the code word is heron", FIRST, "SAY: steered", "SAY: next"]
    assert [model.requests[-1].text.count(text) for text in (FIRST, "SAY: steered")] == [1, 1]
    assert node.agent("scout")["session_id"] == fork["session_id"]


@pytest.mark.thorough_but("claude")
def test_messages_that_were_queued_together_are_not_sent_again_after_a_crash(cli, computer, node, model):
    node.spawn(cli=cli, cwd=computer.project, name="scout", task="HOLD: first")
    model.wait_for("HOLD: first")
    queued = [node.call("agent.send", agent="scout", text=f"HOLD: last\nSAY: {word}") for word in ("one", "two")]
    model.release("first")
    model.wait_for("HOLD: last")
    eventually(lambda: any(queued[0]["message_id"] in file.read_text() for file in computer.transcripts()))

    node.lose_power()
    model.release("last")
    node.restart()

    for sent in queued:
        node.call("agent.wait", agent="scout", message_id=sent["message_id"])
    assert node.ask("scout", "SAY: next") == "next"
    assert [model.requests[-1].text.count(f"SAY: {word}") for word in ("one", "two")] == [1, 1]


@also_on(*acp.ALL, fakes=False)
def test_a_message_that_steered_a_stopped_turn_still_arrives(cli, computer, node, model):
    node.spawn(cli=cli, cwd=computer.project, name="scout", task=FIRST)
    node.approval()
    node.call("agent.send", agent="scout", text="SAY: steered")

    node.call("agent.interrupt", agent="scout")

    node.call("agent.wait", agent="scout")
    assert node.ask("scout", "SAY: next") == "next"
    assert model.requests[-1].text.count("SAY: steered") == 1


def crash_while_forking(cli, computer, node, source):
    """Return the transcript of the fork that was half made."""
    before = computer.transcripts()
    (node.home / "die-at").write_text("briefed" if cli == "claude" else "made")
    with pytest.raises(RelayError):
        node.spawn(fork_from=source)
    node.stop(kill=True)
    eventually(lambda: not any((node.home / "processes").iterdir()))
    (made,) = computer.transcripts() - before
    return made


def test_a_fork_that_was_never_reported_is_deleted_unless_it_has_no_header_or_has_been_used(cli, computer, node):
    began = time.time()
    source = computer.converse(cli, "the code word is heron")
    before = {file: file.read_bytes() for file in computer.transcripts()}
    for source_spoken_to in (False, True):
        crash_while_forking(cli, computer, node, source)
        if source_spoken_to:  # As if while the harness started: the fork holds words newer than its spawn.
            with closing(sqlite3.connect(node.home / "node.sqlite")) as database, database:
                database.execute("UPDATE agents SET half_made = json_set(half_made, '$.began', ?)", [began])

        node.restart(kill=True)

        assert {file: file.read_bytes() for file in computer.transcripts()} == before, source_spoken_to
        assert node.call("agent.list") == []

    if cli != "claude":
        empty = crash_while_forking(cli, computer, node, source)
        empty.write_bytes(b"")

        node.restart(kill=True)

        assert empty.read_bytes() == b""
        assert [listed["id"] for listed in node.call("conversation.list")] == [source]
        node.spawn(fork_from=source, name="scout")
        assert node.ask("scout", "SAY: next") == "next"
        node.call("agent.remove", agent="scout")

    used = crash_while_forking(cli, computer, node, source)
    for conversation in (used.stem[-36:], source):
        computer.converse(cli, "go on", resume=conversation)

    node.restart(kill=True)

    assert "go on" in used.read_text()
    assert node.call("agent.list") == []
