import pytest

from relay_node.profiles.layers import LayerFolder, Stack
from tests.support.fleet import add_skill, all_of, ask, home_of, on_real_clis, spawn
from tests.support.processes import harnesses_of

LAYERS = ("common-rule", "class-rule", "own-rule", "common-skill", "class-skill", "own-skill")


@on_real_clis
@pytest.mark.thorough_but("claude")
def test_a_clone_gets_the_right_layers_and_none_of_its_sources_conversation(cli, computer, node, model):
    def layers_seen_by(agent):
        node.ask(agent, "hello")
        return [layer for layer in LAYERS if layer in all_of(model.requests[-1])]

    node.call("class.save", name="Reviewer", cli=cli, cwd=str(computer.project))
    add_skill(node.call("layer.write", instructions="common-rule")["folder"], "common-skill")
    add_skill(node.call("layer.write", agent_class="reviewer", instructions="class-rule")["folder"], "class-skill")
    node.spawn(agent_class="@reviewer", name="scout")
    node.ask("scout", "the code word is heron")
    running = harnesses_of(node)

    add_skill(node.call("layer.write", agent="scout", instructions="own-rule")["folder"], "own-skill")
    assert layers_seen_by("scout") == list(LAYERS), "a change reaches a running agent"
    assert harnesses_of(node) == running

    fresh, profile = node.json("clone", "scout"), node.json("clone", "scout", "--profile")
    assert (fresh["name"], profile["name"]) == ("scout-copy", "scout-copy-2")
    assert layers_seen_by("scout-copy") == [layer for layer in LAYERS if "own" not in layer]
    assert "heron" not in all_of(model.requests[-1])
    assert layers_seen_by("scout-copy-2") == list(LAYERS)
    assert "heron" not in all_of(model.requests[-1])
    assert "rule" not in model.requests[-1].prompt
    assert list(computer.project.iterdir()) == []


async def test_a_conversation_is_told_its_layers_once_and_again_when_it_may_have_lost_them(core, computer, model):
    def told():
        return model.requests[-1].text.count("<relay-node-instructions>")

    source = computer.converse("claude", "the code word is heron")
    await core.call("layer.write", instructions="first-rule")
    await core.call("spawn", fork_from=source, name="scout")
    await ask(core, "scout", "one")
    await ask(core, "scout", "two")
    assert (told(), "first-rule" in model.requests[-1].text) == (1, True)

    await core.call("spawn", fork_from="scout", name="twig")
    await ask(core, "twig", "three")
    assert told() == 1

    await core.call("agent.compact", agent="scout")
    await core.call("agent.wait", agent="scout")
    await ask(core, "scout", "four")
    assert "first-rule" in model.requests[-1].text

    await core.call("layer.write", instructions="")
    await ask(core, "scout", "five")
    assert "There are no such instructions now." in model.requests[-1].text
    history = (await core.call("conversation.history", source="scout"))["messages"]
    assert not [message for message in history if "first-rule" in message["text"]]


@pytest.mark.parametrize(
    ("instructions", "skill", "encode"),
    [
        ("AGENTS.md", "SKILL.md", str.encode),
        ("agents.md", "skill.md", str.encode),
        ("Agents.MD", "SKILL.md", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")),
        ("AGENTS.md", "SKILL.md", lambda text: f"\n\n{text}\n\n".encode()),
    ],
)
def test_files_are_read_as_people_save_them(tmp_path, instructions, skill, encode):
    (folder := tmp_path / ".agents/skills/deploy").mkdir(parents=True)
    (tmp_path / instructions).write_bytes(encode("Be brief.\nBe kind."))
    (folder / skill).write_bytes(encode("---\nname: deploy\ndescription: >\n  Ships\n  it\n---\nGo."))

    stack = Stack.of([LayerFolder("common", None, tmp_path)])
    file, plugin = stack.lay_out(tmp_path / "generated")

    assert file.read_text() == "# For all agents\n\nBe brief.\nBe kind."
    assert [(each.name, each.description) for each in stack.skills] == [("deploy", "Ships it")]
    assert (plugin / "skills/deploy/SKILL.md").read_bytes() == (folder / skill).read_bytes()


def test_the_nearer_of_two_skills_with_one_name_wins(tmp_path):
    add_skill(tmp_path / "common", "deploy", "for all")
    add_skill(tmp_path / "own", "Deploy", "for one")
    layers = [LayerFolder("common", None, tmp_path / "common"), LayerFolder("instance", "a", tmp_path / "own")]

    assert [skill.description for skill in Stack.of(layers).skills] == ["for one"]


async def test_instructions_that_are_too_long_stop_a_message_and_say_why(core, model):
    file = home_of(await spawn(core, "scout")) / "AGENTS.md"
    file.write_text("x" * 70_000)

    error = await core.error("agent.send", agent="scout", text="hello")

    assert (f"{file} may hold at most 64 KiB" in error["message"], model.requests) == (True, [])
    file.write_text("short")
    assert await ask(core, "scout", "SAY: fine") == "fine"


async def test_the_node_does_not_write_through_a_link_into_a_project(core, computer):
    (theirs := computer.project / "AGENTS.md").write_text("the project's")
    (home_of(await spawn(core, "scout", start=False)) / "AGENTS.md").symlink_to(theirs)

    assert (await core.call("layer.get", agent="scout"))["instructions"] == "the project's"
    assert "is a link" in (await core.error("layer.write", agent="scout", instructions="new"))["message"]
    assert theirs.read_text() == "the project's"
