"""Our extension in the real Pi, beside the person's own."""

import json

import anyio
import pytest

from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Prompt
from relay_node.profiles.profile import Profile

pytestmark = pytest.mark.real

OWN_TOOLS = """
    for (const name of ["deploy", "ls"]) pi.registerTool({
        name, label: name, description: name, parameters: { type: "object", properties: {} },
        execute: async () => ({ content: [{ type: "text", text: `own ${name} ran` }] }),
    });
    pi.registerCommand("again", { handler: (_, ctx) => ctx.newSession() });
"""
OWN_DIALOGS = """
    pi.on("session_start", (_, ctx) => ctx.ui.confirm("At the start", "Nobody can answer yet"));
    pi.registerCommand("pick", { handler: async (_, ctx) => {
        if (await ctx.ui.confirm("Pick one?", "It is quick")) {
            pi.sendUserMessage(`picked ${await ctx.ui.select("Which?", ["red", "blue"])}`);
        }
    } });
    pi.registerCommand("stuck", { handler: (_, ctx) => ctx.ui.editor("Write something") });
"""


async def test_at_edit_only_ordinary_files_inside_the_folder_change_unasked(running, computer):
    project, outside = computer.project, computer.home / "outside"
    outside.mkdir()
    (project / "door").symlink_to(outside)
    (project / "dangling").symlink_to(outside / "new")
    escapes = ["../a", "door/a", "dangling", "~/a", ".git/config", ".pi/x.js", "opencode.json"]

    async with running(profile=Profile("edit")) as agent:
        assert (await agent.say("WRITE: new/inside.txt one")).outcome == "completed"
        edit = {"path": "new/inside.txt", "edits": [{"oldText": "one", "newText": "two"}]}
        assert (await agent.say(f"TOOL: edit {json.dumps(edit)}")).outcome == "completed"
        asked = {}
        for path in escapes:
            asked[path] = await agent.say(f"WRITE: {path} out")
            await agent.answer("deny")
        assert (await agent.say("RUN: true")).kind == "command"
        for path in (f"{project}/door/../a", f"@{outside}/a"):  # An older Pi takes these out of the folder.
            await agent.say(f"WRITE: {path} out")
            if agent.asks:
                await agent.answer("deny")

    assert (project / "new/inside.txt").read_text() == "two"
    assert {ask.kind for ask in asked.values()} == {"edit"}
    assert asked["door/a"].detail == str(outside / "a")
    assert not [*outside.iterdir(), *computer.home.glob("a"), *project.glob(".*")]


async def test_each_level_takes_effect_at_once_and_covers_the_persons_own_tools(running, computer, install_extension):
    install_extension(OWN_TOOLS)
    (computer.project / "note.txt").write_text("readable")

    async with running(profile=Profile("full")) as agent:
        assert (await agent.say("TOOL: deploy\nRUN: echo unasked")).reply.strip() == "done: unasked"

        await agent.permit("ask")
        assert (await agent.say("TOOL: deploy")).kind == "tool"
        assert (await agent.answer("allow_session")).reply == "done: own deploy ran"
        assert (await agent.say("TOOL: deploy")).reply == "done: own deploy ran"

        await agent.permit("read-only")
        await agent.say("/again")  # Pi loads every extension afresh, with the flags that it was started with.
        assert agent.conversations[1:] == [agent.session.session_id]
        assert (await agent.say('TOOL: read {"path": "note.txt"}')).reply == "done: readable"
        for attempt in ("TOOL: deploy", "TOOL: ls", "RUN: true", "WRITE: note.txt changed"):
            assert "You are read-only" in (await agent.say(attempt)).reply

        with pytest.raises(HarnessError, match="the node's own command"):
            await agent.say('/relay-node {"do": "permit", "level": "full"}')

    assert (computer.project / "note.txt").read_text() == "readable"


async def test_the_dialogs_of_other_extensions_go_to_the_owner_and_never_hang(running, install_extension, model):
    install_extension(OWN_DIALOGS)

    async with running() as agent:
        assert (await agent.say("/stuck")).summary == "Write something"
        await agent.session.interrupt()
        assert (await agent.next()).problem is None

        card = await agent.say("/pick")
        assert (card.detail, card.once) == ("Pick one?\nIt is quick", True)
        [question] = (await agent.answer("allow")).questions
        assert [choice.label for choice in question.choices] == ["red", "blue"]
        assert (await agent.answer("allow", answers={question.id: ["blue"]})).reply == "echo: picked blue"


async def test_a_message_that_waited_behind_an_interrupted_reply_is_answered_in_the_same_turn(running, model):
    async with running() as agent:
        await agent.session.send(Prompt("held", "HOLD: long"))
        await anyio.to_thread.run_sync(model.wait_for, "HOLD: long")
        await agent.session.send(Prompt("waited", "SAY: heard"))
        await agent.session.options()  # A round trip, after which Pi has queued the message.
        await agent.session.interrupt()

        assert (await agent.next()).reply == "heard"


async def test_a_turn_lasts_through_pis_retries_and_keeps_the_id_of_a_steer(pi, running, computer, model):
    settings = computer.pi_home / "settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"retry": {"maxRetries": 2, "baseDelayMs": 50}}))

    async with running() as agent:
        assert (await agent.say("FAIL: 500")).outcome == "failed"
        assert len(model.requests) == 3

        for id in ("one", "two", "three"):
            await agent.session.send(Prompt(id, "SAY: same words"))
        assert (await agent.next()).outcome == "completed"

    lines = pi.history.scan()[0].path.read_text().splitlines()
    prompts = [message for line in lines if (message := json.loads(line).get("message", {})).get("role") == "user"]
    assert [message["relayNode"]["id"] for message in prompts[1:]] == ["one", "two", "three"]


async def test_a_message_that_begins_with_a_path_reaches_the_model_as_it_is(pi, running, model):
    async with running() as agent:
        result = await agent.say("/src/app.py is broken", id="mine")

    assert (model.requests[-1].prompt, result.outcome) == ("/src/app.py is broken", "completed")
    [transcript] = pi.history.scan()
    *_, first = await anyio.to_thread.run_sync(lambda: list(pi.history.messages(transcript)))
    assert (first.id, first.role, first.forkable) == ("mine", "user", True)
