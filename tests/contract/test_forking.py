import pytest

from relay_protocol import RelayError
from tests.support import acp
from tests.support.contract import also_on

CODE_WORD = "Remember this: the code word is heron"
WITH_PERMISSIONS = ["claude", "codex"]
MODES = {
    "claude": {"read-only": "plan", "ask": "default", "edit": "acceptEdits"},
    "codex": {"read-only": "read-only", "edit": "workspace-write"},
    **{cli: {"read-only": None, "edit": None} for cli in ("pi", *acp.REAL)},
}


def in_order(text, *parts):
    position = 0
    for part in parts:
        assert part in text[position:], f"{part!r} is missing or out of order"
        position = text.index(part, position) + len(part)
    return True


def test_a_paired_device_forks_a_terminal_conversation_that_outlives_a_restart(cli, computer, model, node, phone):
    source = computer.converse(cli, CODE_WORD, title="builder")
    before = computer.transcript(cli, source).read_bytes()

    fork = phone.json("fork", source, "Who are you, and what is the code word?", "--name", "scout")

    assert [warning["code"] for warning in fork.pop("warnings")] == (["permissions_unknown"] if cli == "pi" else [])
    varying = dict.fromkeys(
        ["id", "session_id", "model", "effort", "permissions", "home", "identity", "message_id"], ""
    )
    assert fork | varying == {
        **varying,
        "specialty": None,
        "spawned": True,
        "ready": True,
        "name": "scout",
        "node": "desk",
        "cli": cli,
        "cwd": str(computer.project),
        "forked_from": {"agent_id": None, "name": "builder", "session_id": source},
        "draft": None,
        "worktree": None,
    }
    request = model.wait_for("Who are you")
    assert request.session_id == fork["session_id"] != source
    assert in_order(request.text, CODE_WORD, "You are a fork of @builder. Your name is @scout.", "Who are you, and")
    assert in_order(
        request.text, "@builder still runs and keeps its own work", "stop: you are @scout", "start your own"
    )
    reply = phone.call("agent.wait", agent="scout")["reply"]
    assert "heron" in reply
    assert "@scout" in reply
    assert {row["session_id"] for row in phone.json("ls", "--all")} == {source, fork["session_id"]}

    node.command = phone.command = list(node.command)  # Fresh processes, with nothing imported and new hash seeds.
    node.restart()

    assert phone.agent("scout")["state"] == "asleep"
    assert phone.json("send", "scout", "Once more, the code word?", "--wait")["reply"] == "The code word is heron."
    assert model.wait_for("Once more").session_id == fork["session_id"]
    assert computer.transcript(cli, source).read_bytes() == before


@also_on(*acp.REAL)
def test_a_fork_with_no_task_calls_no_model_and_knows_its_name_after_a_crash(cli, computer, model, node):
    node.spawn(fork_from=computer.converse(cli, CODE_WORD), name="quiet")
    assert len(model.requests) == 1
    assert node.agent("quiet")["state"] == "idle"
    node.call("agent.pause", agent="quiet")
    node.restart(kill=True)
    node.call("agent.resume", agent="quiet")

    assert node.ask("quiet", "Who are you?") == "I am @quiet."
    assert model.requests[-1].text.count("You are a fork of") == 1


def test_a_live_source_idle_or_busy_is_forked_and_none_hears_another(cli, computer, model, node):
    (computer.project / "scout").write_text("seven marmots")
    with computer.open(cli) as source:
        source.say(CODE_WORD)
        node.spawn(fork_from=source.session_id, name="scout")
        assert node.ask("scout", "who are you?") == "I am @scout."
        assert "seven marmots" not in str(model.requests[-1].body), "the name in the brief attached a file"
        (computer.project / "scout").unlink()
        node.ask("scout", "said to the fork")
        source.say("said to the source")
        node.ask("scout", "to the fork again")

        source.begin("HOLD: long\nSAY: the long job is done")
        model.wait_for("HOLD: long")
        node.spawn(fork_from=source.session_id, name="meanwhile")
        assert node.ask("meanwhile", "The code word?") == "The code word is heron."
        model.release("long")
        assert source.finish() == "the long job is done"

    assert in_order(model.wait_for("said to the source").text, "heron", "said to the source")
    assert in_order(model.wait_for("to the fork again").text, "heron", "fork of", "said to the fork")
    assert "said to the fork" not in model.wait_for("said to the source").text
    assert "fork of" not in model.wait_for("said to the source").text
    assert "said to the source" not in model.wait_for("to the fork again").text
    assert "turn_aborted" not in model.wait_for("The code word?").text

    unnamed = node.spawn(cli=cli, cwd=computer.project, task="a clean start")

    assert "heron" not in model.wait_for("a clean start").text
    assert "scout" not in model.wait_for("a clean start").text

    node.call("agent.wait", agent=unnamed["id"])
    node.call("agent.remove", agent=unnamed["id"])
    assert node.call("conversation.get", source=unnamed["session_id"])["title"] == "a clean start"


@also_on(*acp.ALL)
def test_a_fork_of_a_fork_remembers_both_and_takes_the_newer_name(cli, computer, node):
    first = node.spawn(cli=cli, cwd=computer.project, name="first", task=CODE_WORD)
    node.call("agent.wait", agent="first")
    second = node.spawn(fork_from="first")
    third = node.spawn(fork_from=second["name"], name="third")

    assert second["name"] == "first-fork"
    assert second["forked_from"] == {"agent_id": first["id"], "name": "first", "session_id": first["session_id"]}
    assert third["forked_from"]["agent_id"] == second["id"]
    reply = node.ask("third", "Who are you, and the code word?")
    assert "@third" in reply
    assert "heron" in reply


@also_on(*acp.REAL)
def test_a_fork_of_a_source_that_may_not_write_does_not_write_unasked(cli, computer, model, node):
    fork = node.spawn(fork_from=computer.converse(cli, CODE_WORD, mode=MODES[cli]["read-only"]), name="scout")
    note = computer.project / "note.txt"
    node.call("agent.send", agent="scout", text=f"WRITE: {note} hello")
    node.until(lambda: node.call("approval.list") or any(request.results for request in model.requests))
    for approval in node.call("approval.list"):
        assert "note.txt" in approval["summary"]
        node.call("approval.answer", id=approval["id"], decision="deny")
    node.call("agent.wait", agent="scout")

    assert fork["permissions"] in ("read-only", "ask")
    assert len(model.requests[-1].results) == 1, "the model never tried"
    assert not note.exists()

    node.call("agent.configure", agent="scout", permissions="edit")
    node.ask("scout", f"WRITE: {note} hello")
    assert note.read_text().strip() == "hello", "the level is not what stopped it"


@pytest.mark.parametrize("cli", WITH_PERMISSIONS)
def test_the_ceiling_caps_what_is_inherited(cli, computer, world):
    node = world.installation(computer)
    node.settings('permission_ceiling = "ask"')
    fork = node.up().spawn(fork_from=computer.converse(cli, CODE_WORD, mode=MODES[cli]["edit"]), name="scout")
    node.call("agent.send", agent="scout", text=f"WRITE: {computer.project}/note.txt hello")

    assert fork["permissions"] == "ask"
    assert [warning["code"] for warning in fork["warnings"]] == ["permissions_capped"]
    assert node.approval()["kind"] == "edit"


@also_on(*acp.REAL)
def test_a_fork_keeps_its_sources_choices_and_sees_nothing_past_its_starting_point(cli, computer, model, node):
    chosen = {"claude": "claude-sonnet-4-6", "codex": "gpt-6.3-astra", "pi": "mock-other", **acp.OTHER_MODEL}[cli]
    instead = {"opencode": "mock/mock-model", "gemini": "gemini-2.5-flash-lite"}.get(cli, "claude-opus-4-6")
    low, high = (None, None) if cli == "gemini" else ("low", "high")
    prompts = ("alpha-one", "beta-two", "gamma-three")
    source = computer.converse(cli, *prompts, model=chosen, effort=low, mode=MODES[cli]["edit"])
    points = {m["text"]: m["id"] for m in node.json("history", source) if m["forkable"]}

    fork = node.spawn(fork_from=source, task="as inherited")
    choices = {"model": instead, "effort": high, "permissions": "ask"}
    middle = node.spawn(fork_from=source, fork_before=points["beta-two"], task="from the middle", **choices)
    start = node.spawn(fork_from=source, fork_before=points["alpha-one"], task="from the start")

    level = "edit" if cli in WITH_PERMISSIONS else "ask"
    inherited, other = model.wait_for("as inherited"), model.wait_for("from the middle")
    assert (fork["model"], fork["effort"], fork["permissions"], middle["permissions"]) == (chosen, low, level, "ask")
    assert (inherited.model, inherited.effort) == (chosen.removeprefix("mock/"), low)
    assert (other.model, other.effort) == (instead.removeprefix("mock/"), high)

    assert (middle["draft"], start["draft"]) == ("beta-two", "alpha-one")
    assert "echo: alpha-one" in other.text
    assert "beta-two" not in other.text
    assert "alpha-one" not in model.wait_for("from the start").text
    assert f"Your name is @{start['name']}." in model.wait_for("from the start").text


@pytest.mark.parametrize("cli", ["claude", "codex"])  # Nothing shows that a Pi conversation is open.
def test_adopt_is_refused_while_a_terminal_holds_the_conversation(cli, computer, node):
    with computer.open(cli, title="Old Work") as source:
        source.say(CODE_WORD)
        assert node.json("ls", "--all")[0]["state"] in ("idle", "open")
        with pytest.raises(RelayError) as refusal:
            node.spawn(adopt="old work")

    assert refusal.value.data == {"reason": "held"}


@also_on("opencode")
def test_adopt_carries_on_a_closed_conversation_under_its_own_id(cli, computer, model, node):
    source = computer.converse(cli, CODE_WORD, title="Old Work")

    adopted = node.json("adopt", "old work")

    assert (adopted["name"], adopted["session_id"], adopted["forked_from"]) == ("old-work", source, None)
    assert node.ask("old-work", "The code word?") == "The code word is heron."
    assert model.requests[-1].session_id == source
    assert "fork of" not in model.requests[-1].text
    assert [row["name"] for row in node.json("ls", "--all")] == ["old-work"]
