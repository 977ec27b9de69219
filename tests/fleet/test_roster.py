import os
import time
from pathlib import Path

from relay_node.profiles.homes import sweep_homes
from tests.support.core import core_on
from tests.support.fleet import add_skill, ask, home_of, spawn


def test_a_person_keeps_a_fleet_from_the_terminal(node, computer, model):
    def said(*arguments, **more):
        done = node.run(*arguments, cwd=computer.project, **more)
        assert done.returncode == 0, done.stderr
        return done.stdout

    said("class", "set", "Reviewer", "--cli", "codex", "--permissions", "read-only", "--effort", "low")
    changed = node.json("class", "set", "reviewer", "--description", "Reads", "--unset", "effort")
    assert list(filter(None, changed.values())) == ["Reviewer", "Reads", "codex", "read-only"]
    assert "│ Be strict." in said("instructions", "--class", "reviewer", "--set", "-", input="Be strict.")
    said("spawn", "--class", "reviewer", "--group", "Web", "--no-start")
    said("clone", "reviewer", "--name", "second", "--class", "")
    said("rename", "second", "@scout")
    assert [line.split()[:5] for line in said("ls", "--long").splitlines()[1:]] == [
        ["Web", "reviewer", "paused", node.agent("reviewer")["identity"], "Reviewer"],
        ["Web", "scout", "idle", node.agent("scout")["identity"], "~/project"],
    ]
    assert node.json("send", "scout", "who are you", "--wait")["reply"] == "I am @scout."

    assert [agent["group"] for agent in node.json("group", "Shop", "--group", "web")] == ["Shop", "Shop"]
    assert [agent.get("state") for agent in node.json("pause", "scout", "ghost", "reviewer")] == [
        "paused",
        None,
        "paused",
    ]
    assert node.run("clear", "scout", "ghost").returncode == 1
    assert "still has reviewer" in node.run("class", "rm", "reviewer").stderr
    exported = node.json("export-roster")
    assert [agent["name"] for agent in exported["agents"]] == ["reviewer", "scout"]
    assert [layer["instructions"] for layer in exported["layers"]] == ["Be strict."]

    said("rm", "--group", "shop")
    said("class", "rm", "reviewer")
    said("class", "set", "reviewer")
    assert (node.json("ls"), node.json("instructions", "--class", "reviewer")["instructions"]) == ([], "")


async def test_a_cleared_agent_keeps_its_profile_and_can_go_back(core, cli):
    before = await spawn(core, "scout", cli=cli, permissions="edit")
    await ask(core, "scout", "the code word is heron")

    after = await core.call("agent.clear", agent="scout")

    assert after["session_id"] not in (None, before["session_id"])
    assert [after[key] for key in ("id", "identity", "permissions")] == [before["id"], before["identity"], "edit"]
    assert await ask(core, "scout", "what is the code word?") == "I know no code word."
    await core.call(
        "agent.rewind", agent="scout", branch=(await core.call("conversation.tree", source="scout"))[0]["id"]
    )
    assert await ask(core, "scout", "what is the code word?") == "The code word is heron."


async def test_an_agent_that_is_not_persistent_begins_anew_after_a_pause_or_a_restart(computer):
    async with core_on(computer) as core:
        for name, persistent in {"keeper": True, "paused": False, "restarted": False}.items():
            await spawn(core, name, persistent=persistent)
            await ask(core, name, "the code word is heron")
        await core.call("agent.pause", agent="paused")
        await core.call("agent.resume", agent="paused")
        assert await ask(core, "paused", "what is the code word?") == "I know no code word."

    async with core_on(computer) as core:
        assert await ask(core, "restarted", "what is the code word?") == "I know no code word."
        assert await ask(core, "keeper", "what is the code word?") == "The code word is heron."


async def test_a_renamed_agent_knows_its_name_even_after_a_rewind(core):
    await spawn(core, "scout")
    await ask(core, "scout", "one")
    await core.call("spawn", fork_from="scout", name="twig")
    second = await core.call("agent.send", agent="scout", text="two")
    await core.call("agent.wait", agent="scout")

    assert "already called twig" in (await core.error("agent.rename", agent="scout", name="twig"))["message"]
    await core.call("agent.rename", agent="scout", name="ranger")
    await ask(core, "ranger", "three")
    await core.call("agent.rewind", agent="ranger", before=second["message_id"])

    assert await ask(core, "ranger", "who are you") == "I am @ranger."
    assert (await core.call("agent.get", agent="twig"))["forked_from"]["name"] == "ranger"


async def test_a_removed_agents_home_is_kept_for_some_days(core):
    gone, kept = await spawn(core, "gone", start=False), await spawn(core, "kept", start=False)
    await core.call("agent.remove", agent="gone")

    sweep_homes(core.node.home, {kept["id"]}, 3600)
    assert home_of(gone).is_dir()
    for mark in core.node.home.agents_folder.glob(".*"):
        os.utime(mark, (0, time.time() - 3601))
    sweep_homes(core.node.home, {kept["id"]}, 3600)

    assert [path.name for path in core.node.home.agents_folder.iterdir()] == [kept["id"]]


def test_a_backup_holds_the_layers_and_no_number_is_used_again_after_a_restore(node, computer):
    node.call("class.save", name="reviewer", cli="claude", cwd=str(computer.project))
    script = add_skill(node.call("layer.write", agent_class="reviewer", instructions="rule")["folder"], "ship") / "go"
    script.touch(0o755)
    home = Path(node.spawn(agent_class="reviewer", start=False)["home"])
    (home / "notes/memory.md").write_text("lesson")
    (home / "notes/key").symlink_to(node.home / "audit.jsonl")
    backup = node.json("backup")["path"]
    later = node.spawn(agent_class="reviewer", start=False)
    node.stop()
    for path in (script, home / "notes/memory.md", home / "notes/key", node.home / "node.sqlite"):
        path.unlink()

    node.json("restore", backup)
    node.up()

    assert ([path.name for path in (home / "notes").iterdir()], os.access(script, os.X_OK)) == (["memory.md"], True)
    assert node.spawn(agent_class="reviewer", start=False)["identity"] == later["identity"].replace("-02", "-03")
