import json
import os
import re
from datetime import datetime, timedelta

import pytest

pytestmark = pytest.mark.real
CODE_WORD = "Remember this: the code word is heron"


def allow_up_to(node, command):
    approval = {"detail": ""}
    while command not in approval["detail"]:
        approval = node.call("approval.answer", id=node.approval()["id"], decision="allow")


@pytest.mark.parametrize("earlier_turns", [0, 1])
@pytest.mark.thorough_but("1")
def test_a_source_in_a_tool_call_is_forked_with_its_work_so_far(cli, computer, model, node, earlier_turns):
    started, gate, runs = (computer.project / name for name in ("started", "gate", "runs"))
    os.mkfifo(started)
    os.mkfifo(gate)
    command = "echo run >> runs; echo > started; cat gate"
    node.spawn(cli=cli, cwd=computer.project, name="builder")
    for _ in range(earlier_turns):
        node.ask("builder", "hello")
    node.call("agent.send", agent="builder", text=f"{CODE_WORD}\nRUN: echo found-$((6*7))\nESCALATE: {command}")
    allow_up_to(node, command)
    started.read_text()

    assert "heron" in node.json("show", "builder")["unfinished"]
    node.spawn(fork_from="builder", name="scout")
    assert node.agent("scout")["state"] == "idle"
    assert node.ask("scout", "The code word?") == "The code word is heron."
    gate.write_text("let through")

    text = model.wait_for("The code word?").text
    assert "found-42" in text
    assert "@builder was working on this request, which stays with it" in text
    assert re.search(rf"This call was @builder's .* {re.escape(command)}", text)
    assert not re.search(r"turn_aborted|interrupted by user|user interrupted|aborted", text, re.IGNORECASE)
    assert "let through" in node.call("agent.wait", agent="builder")["reply"]
    assert runs.read_text() == "run\n"
    inherited = [m["role"] for m in node.json("history", "scout", "--tools") if m["role"] != "note"]
    assert inherited[2 * earlier_turns :] == ["user", "tool", "tool", "brief", "user", "assistant"]


def test_a_compacted_source_gives_its_summary_and_a_fork_can_be_compacted_alone(cli, computer, model, node):
    node.spawn(cli=cli, cwd=computer.project, name="builder")
    for prompt in (CODE_WORD, "BIG: 100000", "SAY: the last reply"):
        node.ask("builder", prompt)
    details = node.json("show", "builder")
    source = computer.transcript(cli, node.call("agent.pause", agent="builder")["session_id"])
    before = source.read_bytes()

    fork = node.json("fork", "builder", "Who are you?", "--name", "slim", "--compact")

    assert 0 < details["context_tokens"] < details["context_window"]
    assert (fork["warnings"], node.call("agent.wait", agent="slim")["reply"]) == ([], "I am @slim.")
    assert source.read_bytes() == before

    node.call("agent.resume", agent="builder")
    node.json("compact", "builder")
    node.ask("builder", "SAY: after the summary")
    node.spawn(fork_from="builder", task="what is left")

    for prompt in ("Who are you?", "what is left"):
        assert "SUMMARY: the code word is heron" in model.wait_for(prompt).text
        assert f"echo: {CODE_WORD}" not in model.wait_for(prompt).text
    assert "after the summary" in model.wait_for("what is left").text


def test_a_forks_first_request_begins_as_its_sources_does(cli, computer, model, node):
    def plain(value):
        """Without what a provider leaves out of its cache key."""
        if isinstance(value, dict):
            return {key: plain(inner) for key, inner in value.items() if key not in ("cache_control", "id")}
        return [plain(inner) for inner in value] if isinstance(value, list) else value

    node.spawn(cli=cli, cwd=computer.project, name="builder")
    node.ask("builder", CODE_WORD)
    node.spawn(fork_from="builder", task="from the fork")
    node.ask("builder", "from the source")

    fork, source = (plain(model.wait_for(f"from the {who}").body) for who in ("fork", "source"))
    history = "input" if cli == "codex" else "messages"
    shared = next(i for i, item in enumerate(source[history]) if "from the source" in json.dumps(item))
    assert f"echo: {CODE_WORD}" in json.dumps(source[history][:shared])
    assert fork[history][:shared] == source[history][:shared]
    for part in ("model", "system", "instructions", "tools"):
        assert fork.get(part) == source.get(part)


def test_any_unicode_arrives_unchanged_and_a_torn_or_unknown_record_costs_nothing(cli, computer, model, node):
    odd = "naïve 日本語 🚀 \u05d0\u05d1 e\u0301"
    prompt = f"{odd}\u2028{CODE_WORD}"
    source = computer.converse(cli, prompt, "second", title=odd)
    file = computer.transcript(cli, source)
    first, *rest = file.read_bytes().splitlines(keepends=True)
    unknown = b'{"type":"from_the_future","timestamp":"2030-01-01T00:00:00Z","payload":{"x":1}}\n'
    file.write_bytes(b"".join([first, *rest, unknown, rest[-1][:25]]))
    before = file.read_bytes()

    fork = node.json("fork", odd, f"task {odd}")

    assert (fork["forked_from"]["name"], fork["forked_from"]["session_id"]) == (odd, source)
    assert [m["text"] for m in node.json("history", source)] == [prompt, f"echo: {prompt}", "second", "echo: second"]
    assert "history_incomplete" not in str(fork["warnings"])
    assert prompt in model.wait_for(f"task {odd}").text
    assert "echo: second" in model.wait_for(f"task {odd}").text
    assert file.read_bytes() == before


def test_a_damaged_record_is_passed_over_and_never_a_silent_loss(cli, computer, model, node):
    source = computer.converse(cli, CODE_WORD, "lost-prompt", "last-prompt")
    file = computer.transcript(cli, source)
    lines = file.read_bytes().splitlines(keepends=True)
    for number, line in enumerate(lines):
        if b'"lost-prompt"' in line:
            lines[number] = bytes(len(line) - 1) + b"\n"
        elif cli == "claude" and (stamp := json.loads(line).get("timestamp")):
            # Minutes apart, as in real talk: Claude Code mends a gap between records of the same second.
            later = datetime.fromisoformat(stamp) + timedelta(minutes=number - len(lines))
            lines[number] = line.replace(stamp.encode(), later.strftime("%Y-%m-%dT%H:%M:%S.000Z").encode())
    file.write_bytes(b"".join(lines))

    fork = node.spawn(fork_from=source, task="after the damage")

    shown = [m["text"] for m in node.json("history", source)]
    assert shown == [CODE_WORD, f"echo: {CODE_WORD}", "echo: lost-prompt", "last-prompt", "echo: last-prompt"]
    assert "history_incomplete" in [warning["code"] for warning in fork["warnings"]]
    assert "echo: last-prompt" in model.wait_for("after the damage").text
    node.call("spawn.prepare", fork_from=source)
    assert "history_incomplete" in [warning["code"] for warning in node.spawn(fork_from=source)["warnings"]]
    if cli == "claude":
        adopted = node.spawn(adopt=source)
        node.ask(adopted["id"], "taken back")
        last = node.json("history", source)[-2]["id"]
        rewound = node.call("agent.rewind", agent=adopted["id"], before=last)
        assert all("history_incomplete" in str(done["warnings"]) for done in (adopted, rewound))
