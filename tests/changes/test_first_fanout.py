"""The ignored files that forks get, and the request that they all make."""

import hashlib
from pathlib import Path

import msgspec
import pytest

from relay_node.agents.alike import likeness_of
from relay_node.git.ignored import looks_like_settings
from relay_node.harnesses.edits import Card
from relay_protocol.messages import Ask
from tests.support.core import core_on
from tests.support.repositories import Repo
from tests.support.travel import clone_of, second_computer

PTH = ".venv/lib/python3.11/site-packages/_shop.pth"


def attachments_of(fork):
    return list(Path(fork["home"], "attachments").glob("[!.]*"))


def attached_to(fork):
    return [file.read_text() for file in attachments_of(fork)]


def test_settings_are_told_by_their_names():
    settings = ".env .env.production web/.env.local .claude/settings.local.json local_settings.py config/secrets.yml"
    others = "app.log .env.bak .DS_Store local.db dist/main.js config.pyc environment.o"

    assert [name for name in f"{settings} {others}".split() if looks_like_settings(name.encode())] == settings.split()


async def test_ignored_files_are_offered_remembered_and_changed(computer, repo, source):
    repo.commit({".gitignore": "*.log\n.env*\n.venv/\nlinked\n", ".worktreeinclude": "listed.log"})
    repo.write({".env": "KEY", "web/.env": "web", "a [1].log": "", "listed.log": "", PTH: f"{repo.root}/src\n"})
    repo.write({".env.test": f"DB={repo.root}-other/db"})
    (repo.root / "linked").symlink_to(repo.root / "a.txt")

    async def listed(core, field):
        return {file["path"] for file in (await core.call("ignored.list", source=source))["files"] if file[field]}

    async def fork(core):
        made = await core.call("spawn", fork_from=source, worktree=True)
        copy = Repo(made["cwd"], computer.env)
        return made["name"], copy, {warning["code"]: warning["message"] for warning in made["warnings"]}

    async with core_on(computer) as core:
        assert not (await core.call("ignored.list", source=source))["chosen"]
        assert await listed(core, "settings") == {".env", ".env.test", "web/"}
        assert await listed(core, "always") == await listed(core, "copied") == {"listed.log"}
        assert await listed(core, "points_at_source") == {".venv/", "linked"}
        for path in ("../secret", "/etc/passwd", "a.txt", ".git/config", "*.log"):
            assert path in (await core.error("ignored.choose", source=source, copy=[path]))["message"]
        assert (
            ".worktreeinclude" in (await core.error("ignored.choose", source=source, leave=["listed.log"]))["message"]
        )
        await core.call(
            "ignored.choose", source=source, copy=[".env", "web/", ".venv", "a [1].log"], leave=[".env.test"]
        )

    async with core_on(computer) as core:
        name, copy, warnings = await fork(core)
        assert repo.files().keys() - copy.files().keys() == {".env.test", "linked"}
        assert list(warnings) == ["ignored_copied", "copy_points_at_source"]
        assert PTH in warnings["copy_points_at_source"]
        copy.write({".gitignore": "", ".env": "changed", "web/new.py": "work"})
        merged = await core.call("worktree.merge", agent=name, preview=True)
        assert [file["path"] for file in merged["files"]] == [".gitignore", "web/new.py"]

        repo.write({"web/app.py": "", "web/.env.local": "", ".env.new": ""})
        assert "whole" in (await core.error("ignored.choose", source=source, leave=[PTH]))["message"]
        changed = await core.call("ignored.choose", source=source, leave=[".venv/", "web/.env"])
        assert changed["copied"] == [".env", "a [1].log", "web/.env.local"]
        _, copy, warnings = await fork(core)
        assert repo.files().keys() - copy.files().keys() == {".env.test", ".env.new", "linked", "web/.env", PTH}
        assert ("copy_points_at_source" in warnings, ": .env.new. " in warnings["ignored_left_behind"]) == (False, True)


@pytest.mark.parametrize(
    ("other", "is_alike"),
    [
        ({"reason": "other words", "summary": "Run: cut sho…"}, True),
        ({"summary": "Run outside the sandbox: make"}, False),
        ({"detail": "make -C /w/one"}, False),
        ({"cwd": "/w/two/sub"}, False),
        ({"fanout": "another"}, False),
        ({"protected": True}, False),
    ],
)
def test_requests_are_alike_only_if_all_but_the_worktree_and_the_reason_is(other, is_alike):
    def likeness(root, fanout="set", **changes):
        own = msgspec.defstruct("Own", ["fanout", "place"])(fanout, msgspec.defstruct("Place", ["root"])(root))
        ask = {"kind": "command", "summary": f"Run: make -C {root}", "detail": f"make -C {root}", "cwd": root}
        return likeness_of(Card(Ask(**ask | changes)), own)

    assert (likeness("/w/one") == likeness("/w/two", **other)) is is_alike
    assert len({likeness("/w/one", kind="tool", summary=f"Confirm: {verb} it") for verb in ("list", "drop")}) == 2


def test_one_command_answers_the_forks_that_were_shown_and_no_other(node, repo, source):
    def waiting(count):
        return node.until(lambda: len(found := node.call("approval.list")) == count and found)

    tasks = ["ESCALATE: touch made", "ESCALATE: touch made", "SAY: later", "ESCALATE: touch other"]
    forks = node.json("fanout", source, *tasks)
    waiting(3)
    [ids] = [line.split()[2] for line in node.run("approvals").stdout.splitlines() if "approve" in line and "," in line]
    node.call("agent.wait", agent=forks[2]["id"])
    node.call("agent.send", agent=forks[2]["id"], text=tasks[0])
    assert len({approval["alike"] for approval in waiting(4)}) == 2

    gone, *allowed = node.json("approve", f"00000000,{ids}")

    assert gone["error"]["code"] == "not_found"
    assert {approval["agent_id"] for approval in allowed} == {fork["id"] for fork in forks[:2]}
    assert {approval["agent_id"] for approval in waiting(2)} == {fork["id"] for fork in forks[2:]}
    for fork in forks[:2]:
        node.call("agent.wait", agent=fork["id"])
    assert ["made" in repo.at(fork["cwd"]).files() for fork in forks] == [True, True, False, False]


def test_a_fan_out_across_computers_has_one_point_and_one_set(tmp_path, world, model, repo, node, source):
    there = second_computer(tmp_path, model)
    clone_of(repo, there)
    node.pair_with(world.installation(there, "far").up(name="server"))
    repo.write({"a.txt": "first"})

    ways = ("--to", "server", "--to", "desk", "--to", "nowhere", "--model", "opus", "--model", "", "--model", "")
    (log := tmp_path / "build.log").write_text("it failed")
    far, near, lost = node.json("fanout", source, "SAY: done", *ways, "--attach", log)

    assert [(fork["name"], fork["node"]) for fork in (far, near)] == [
        ("builder-try-1", "server"),
        ("builder-try-2", "desk"),
    ]
    assert (lost["error"]["code"], far["worktree"]["fanout"]) == ("unreachable", near["worktree"]["fanout"])
    assert [attached_to(fork) for fork in (far, near)] == [["it failed"]] * 2
    assert "claude · on server · opus" in node.run("compare", source).stdout
    repo.write({"a.txt": "too late"})
    [late] = node.call("fanout", fork_from=source, attempts=[{"task": "SAY: late"}], fanout=far["worktree"]["fanout"])
    assert [repo.at(fork["cwd"]).read("a.txt") for fork in (far, near, late["agent"])] == ["first"] * 3


async def test_every_attempt_gets_the_attachments_even_one_that_starts_on_a_second_try(core, repo, source):
    attempts, given = [{"name": "one"}, {"name": "two"}], [{"upload": "log", "name": "build.log"}]
    asked = {"fork_from": source, "task": "SAY: hi", "attempts": attempts, "attachments": given, "request_id": "r"}
    assert (await core.error("fanout", **asked))["reason"] == "upload_missing"
    await core.call("upload.begin", id="log", size=3, sha256=hashlib.sha256(b"abc").hexdigest())
    await core.call("upload.write", id="log", offset=0, data="YWJj")
    await core.call("spawn", cli="claude", cwd=str(repo.root), name="two", start=False)
    assert [bool(each["agent"]) for each in await core.call("fanout", **asked)] == [True, False]

    await core.call("agent.remove", agent="two")
    one, two = (each["agent"] for each in await core.call("fanout", **asked))
    attachments_of(one)[0].write_text("its own")
    assert (attached_to(one), attached_to(two)) == (["its own"], ["abc"])
    assert list(core.node.home.path.glob("uploads/*/*")) == []
