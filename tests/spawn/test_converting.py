"""Forks into another harness, on the fakes. The contract has the six pairs."""

import json

import pytest

from relay_node.conversations.catalog import reading
from relay_node.harnesses import Harnesses
from relay_node.spawn.converting import recollect
from relay_node.storage.settings import Settings
from relay_protocol import RelayError
from tests.faults import dying
from tests.support.core import VIEWER


def said(result):
    return {warning["code"]: warning["message"] for warning in result["warnings"]}


async def ask(core, agent, text):
    await core.call("agent.send", agent=agent, text=text)
    return (await core.call("agent.wait", agent=agent))["reply"]


def rewrite(file, change):
    records = [json.loads(line) for line in file.read_text().splitlines()]
    change(records)
    file.write_text("".join(json.dumps(record) + "\n" for record in records))


async def remembered(computer, cli, session_id):
    harness = Harnesses(computer.env, Settings())[cli]
    [transcript] = harness.history.find(harness.program.homes[0], session_id)
    return await reading(lambda: recollect(harness, transcript, None))


async def test_errors_come_in_the_contracts_order_and_leave_nothing(computer, source, core):
    before = computer.transcripts()
    cases = [
        ("spawn_invalid_input", {"cli": "claude", "cwd": "/", "fork_into": "pi"}),
        ("spawn_fork_unsupported", {"fork_from": "nobody", "fork_into": "cursor"}),
        ("spawn_fork_not_found", {"fork_from": "nobody", "fork_into": "pi"}),
        ("spawn_fork_unavailable", {"fork_from": source, "fork_into": "pi", "cli": "pi"}),
        ("spawn_invalid_input", {"fork_from": source, "fork_into": "pi", "fork_before": "nothing"}),
    ]

    assert [(await core.error("spawn", **params))["code"] for _, params in cases] == [code for code, _ in cases]
    assert (await core.error("spawn", VIEWER, fork_from=source, fork_into="cursor"))["code"] == "spawn_fork_refused"
    assert said(await core.call("spawn.preview", fork_from=source, fork_into="Claude")) == {}
    computer.misbehave("pi", start="crash")
    assert (await core.error("spawn", fork_from=source, fork_into="pi"))["code"] == "spawn_failed"
    assert (computer.transcripts(), await core.call("agent.list")) == (before, [])


async def test_it_keeps_the_level_and_the_instructions_and_says_what_stays_behind(computer, model, repo, core):
    (computer.home / ".relay-node/config.toml").write_text(
        '[claude.arguments]\nmine = ["--verbose"]\n[codex.arguments]\nmine = ["-c", "a=1"]\n'
    )
    (computer.claude_home / "settings.json").write_text('{"permissions": {"deny": ["Bash(git push *)"]}}')
    repo.write({"CLAUDE.md": "Use tabs."})
    start = {"cli": "claude", "cwd": str(repo.root), "model": "claude-opus-4-6", "effort": "high"}
    first = await core.call("spawn", **start, name="first", permissions="edit", arguments=["mine"])
    await ask(core, "first", "the code word is heron")
    (computer.home / ".relay-node/agents" / first["id"] / "AGENTS.md").write_text("Answer in Latin.")
    await core.call("spawn", fork_from="first", name="builder")
    wrote = await core.call("agent.send", agent="builder", text=f"WRITE: {repo.root}/late.txt late")
    await core.call("agent.wait", agent="builder")

    fork = await core.call(
        "spawn", fork_from="builder", fork_into="codex", fork_before=wrote["message_id"], worktree=True, name="scout"
    )

    agent = await core.call("agent.get", agent="scout")
    assert (agent["permissions"], agent["model"], agent["effort"], agent["arguments"]) == (
        "edit",
        "mock-model",
        None,
        [],
    )
    assert "~/.claude/settings.json and the arguments `mine`" in said(fork)["restriction_not_carried"]
    assert (repo.root / "late.txt").exists()
    assert not (repo.at(fork["cwd"]).root / "late.txt").exists()
    assert await ask(core, "scout", "Who are you, and the code word?") == "The code word is heron. I am @scout."
    request = model.wait_for("Who are you")
    assert ("Your name is @builder" in request.text, "late.txt" in request.text) == (False, False)
    assert "were in CLAUDE.md" in request.text
    assert f"You now work in {fork['cwd']}" in request.text
    assert json.dumps(request.body).count("Answer in Latin.") == 1


async def test_a_specialist_gets_what_fits_its_window_and_has_spent_nothing(computer, model, core):
    source = computer.converse("claude", "the code word is heron", *["BIG: 3000"] * 6, "SAY: the newest")
    models = computer.pi_home / "models.json"
    models.write_text(models.read_text().replace("200000", "8000"))
    preview = await core.call("spawn.preview", fork_from=source, fork_into="pi")

    fork = await core.call("spawn", fork_from=source, fork_into="pi", name="scout")

    assert said(fork) == said(preview)
    assert said(fork)["history_shortened"] == "To fit a window of 8,000 tokens, 3 old turns are left out."
    history = Harnesses(computer.env, Settings())["pi"].history
    [transcript] = history.find(computer.pi_home, fork["session_id"])
    assert await reading(lambda: (history.usage(transcript, 0).input, history.context(transcript))) == (0, None)
    await core.call("spawn", fork_from="scout", fork_into="claude", role="the tests", name="tester")
    await core.call("agent.wait", agent="tester")
    request = model.wait_for("first task as a specialist")
    assert (request.text.count("BIG: 3000"), "heron" in request.text, "the newest" in request.text) == (3, True, True)


async def test_a_summary_that_cannot_be_read_gives_way_to_the_turns_that_it_stood_for(computer):
    with computer.open("codex") as talk:
        talk.say("SAY: before")
        talk.compact()
        talk.say("SAY: after")

    def encrypt(records):
        [payload] = [record["payload"] for record in records if record["type"] == "compacted"]
        payload.update(message="", replacement_history=[{"type": "compaction", "encrypted_content": "gAAAA"}])

    readable = await remembered(computer, "codex", talk.session_id)
    rewrite(computer.transcript("codex", talk.session_id), encrypt)
    sealed = await remembered(computer, "codex", talk.session_id)

    assert [entry.role for entry in readable.entries] == ["user", "summary", "user", "assistant"]
    assert [entry.text for entry in sealed.entries] == ["SAY: before", "before", "SAY: after", "after"]
    assert (readable.losses.unreadable_summary, sealed.losses.unreadable_summary) == (False, True)


async def test_what_pi_keeps_from_its_model_reaches_no_other(computer):
    source = computer.converse("pi", "SAY: hunter2", "SAY: plain")

    def hide(records):
        prompt, reply = [record["id"] for record in records if "hunter2" in json.dumps(record)]
        private = {"role": "bashExecution", "command": "cat key", "output": "hunter2", "excludeFromContext": True}
        for number, entry in enumerate(
            [
                {"type": "context_edit", "targetId": prompt, "replacement": {"content": "[hidden]"}},
                {"type": "context_edit", "targetId": reply, "replacement": None},
                {"type": "message", "message": private},
            ]
        ):
            records.append(entry | {"id": f"edit{number}", "parentId": records[-1]["id"]})

    rewrite(computer.transcript("pi", source), hide)

    entries = (await remembered(computer, "pi", source)).entries
    assert [entry.text for entry in entries] == ["[hidden]", "SAY: plain", "plain"]


def test_a_crash_leaves_no_converted_conversation(cli, computer, world):
    source = computer.converse("pi" if cli == "claude" else "claude", "hello")
    before, node = computer.transcripts(), world.installation(computer)
    node.command = dying.COMMAND
    (node.up().home / "die-at").write_text("imported")
    with pytest.raises(RelayError):
        node.spawn(fork_from=source, fork_into=cli)
    assert len(computer.transcripts() - before) + len(list(node.home.rglob("import-*"))) == 1

    node.restart(kill=True)

    assert (computer.transcripts(), node.call("agent.list"), list(node.home.rglob("import-*"))) == (before, [], [])
