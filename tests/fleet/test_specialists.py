from pathlib import Path

import pytest

from relay_node.fleet.specialists import writes_to
from relay_protocol.messages import Message, ToolCall
from tests.support.core import core_on
from tests.support.fleet import allowing, ask, home_of, on_real_clis, spawn

CHECK_IN = 'RUN: echo "$RELAY_NODE_IDENTITY checked in" > "$RELAY_NODE_AGENT_HOME/status"'


def from_node(history):
    return [message["text"] for message in history["messages"] if message["sender"] == "relay-node"]


@on_real_clis
@pytest.mark.thorough_but("claude")
def test_a_good_specialist_is_confirmed_and_a_confused_one_corrected_and_then_flagged(cli, computer, node, model):
    def told(agent):
        return from_node(node.call("conversation.history", source=agent))

    source = node.spawn(cli=cli, cwd=computer.project, name="builder", permissions="edit")
    node.ask("builder", "the code word is heron")

    good = node.json("fork", "builder", f"HOLD: go\n{CHECK_IN}", "--role", "billing", "--name", "good")
    brief = model.wait_for("Your first task").text
    assert all(part in brief for part in ("heron", "for good: billing", "Never edit @builder's home", good["identity"]))
    assert node.agent("good")["identity_state"] == "unconfirmed"
    model.release("go")
    allowing(node, lambda: [node.agent("good")[key] for key in ("state", "identity_state")] == ["idle", "confirmed"])
    assert len(told("good")) == 1
    assert good["identity"] in model.wait_for("split a specialist off you: @good").prompt

    node.until(lambda: node.agent("builder")["state"] == "idle")
    as_source = CHECK_IN.replace("$RELAY_NODE_IDENTITY", source["identity"])
    confused = node.spawn(fork_from="builder", role="search", task=as_source)
    allowing(node, lambda: node.agent("search")["identity_state"] == "flagged")
    assert [text.split(". ")[0] for text in told("search") if "first task" not in text and "split" not in text] == [
        "[relay-node] You wrote as @builder, or in its home"
    ]
    assert "@search still writes as its source" in node.call("feed.list")[-1]["text"]
    assert len(told("builder")) == 2, "one message for each split"

    # It needs no approval for its own home and the shared folder.
    shared = confused["specialty"]["shared"]
    node.ask("search", f"WRITE: {shared}/search.md known")
    assert Path(shared, "search.md").read_text().strip() == "known"
    node.until(lambda: "shared folder" in node.ask("builder", "anything new?") + model.requests[-1].text)


async def test_a_specialist_gets_its_files_and_is_confirmed_by_a_late_check_in(core, model):
    await spawn(core, "builder", permissions="edit")
    await ask(core, "builder", "hello")

    made = await core.call("spawn", fork_from="builder", role="The billing API")

    home, agent = Path(made["home"]), core.node.roster.get("the-billing-api")
    expected = ["ROLE.md", "inbox", "notes", "outbox", "status"], ["memory.md", "overview.md", "status", "tasks.md"]
    assert tuple(sorted(path.name for path in folder.glob("[!.]*")) for folder in (home, home / "notes")) == expected
    assert "The billing API" in (home / "ROLE.md").read_text()
    await core.until(lambda: agent.record.specialist.state == "flagged")
    assert sum("You have not checked in" in request.prompt for request in model.requests) == 1

    await ask(core, made["id"], f"WRITE: {home}/notes/status {made['identity'].lower()}: here")
    await core.until(lambda: agent.record.specialist.state == "confirmed")


async def test_an_edit_of_the_sources_home_is_denied_and_corrected(core, model):
    source = await spawn(core, "builder", permissions="edit")
    await ask(core, "builder", "hello")
    theirs = home_of(source) / "notes/memory.md"

    made = await core.call("spawn", fork_from="builder", role="billing", task=f"HOLD: go\nWRITE: {theirs} mine")
    (home_of(made) / "status").write_text(made["identity"])
    model.release("go")

    await core.until(lambda: any("You wrote as @builder" in request.prompt for request in model.requests))
    await core.until(lambda: core.node.roster.get("billing").record.specialist.state == "confirmed")
    assert not theirs.exists()


async def test_mentioning_the_source_is_no_fault_but_mailing_as_it_is(core, model):
    source = await spawn(core, "builder", permissions="edit")
    await ask(core, "builder", "hello")

    made = await core.call("spawn", fork_from="builder", role="billing", task="HOLD: go\nSAY: done")
    (home_of(made) / "status").write_text(f"Split off {source['identity']}; I am {made['identity']}.")
    model.release("go")
    await core.until(lambda: core.node.roster.get("billing").record.specialist.state == "confirmed")
    assert not any("You wrote as" in request.prompt for request in model.requests)

    await ask(core, "billing", f"WRITE: {made['home']}/outbox/a To: builder\\nFrom: @Builder\\nHello")
    await core.until(lambda: any("You wrote as @builder" in request.prompt for request in model.requests))


async def test_a_source_in_a_terminal_is_sent_nothing_and_the_owner_gets_the_text(core, computer):
    with computer.open("claude") as terminal:
        terminal.say("hello")
        before = computer.transcript("claude", terminal.session_id).read_bytes()

        made = await core.call("spawn", fork_from=terminal.session_id, role="billing")

        await core.until(lambda: core.node.roster.get("billing").record.specialist.state == "flagged")
        assert computer.transcript("claude", terminal.session_id).read_bytes() == before
    assert all(part in made["specialty"]["heads_up"] for part in ("@billing", "Hand over", made["specialty"]["shared"]))


async def test_a_paused_source_gets_its_heads_up_once_when_it_is_resumed_after_a_restart(computer, model):
    async with core_on(computer) as core:
        await spawn(core, "builder")
        await ask(core, "builder", "hello")
        await core.call("agent.pause", agent="builder")
        await core.call("spawn", fork_from="builder", role="billing")

    for _ in range(2):
        async with core_on(computer) as core:
            await core.call("agent.resume", agent="builder")
            await core.until(lambda: any("split a specialist" in request.prompt for request in model.requests))
            await ask(core, "builder", "done?")
            assert len(from_node(await core.call("conversation.history", source="builder"))) == 1


async def test_a_specialist_that_could_not_check_in_is_refused(core, computer):
    source = computer.converse("claude", "hello", mode="plan")

    assert "needs `ask`" in (await core.error("spawn", fork_from=source, role="billing"))["message"]


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("echo hi >~/.relay-node/agents/a-1/status", True),
        ('ls; echo hi >> "/h/agents/a-1/notes/x"', True),
        ("echo hi | tee -a /h/agents/a-1/status", True),
        ("cp mine /h/agents/a-1/notes", True),
        ("sed -i s/a/b/ /h/agents/a-1/status", True),
        ("cat /h/agents/a-1/status > mine", False),
        ("cp /h/agents/a-1/status mine", False),
        ("grep -i word /h/agents/a-1/status", False),
        ("echo hi > /h/agents/a-2/status", False),
    ],
)
def test_a_command_counts_as_writing_only_if_it_looks_so(command, writes):
    call = Message("1", "tool", command, tool=ToolCall("Bash", "done", command))

    assert writes_to(call, Path("/h/agents/a-1")) == writes
