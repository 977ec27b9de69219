"""`restart` and `down`, and a build that is replaced under a working node."""

import asyncio
import os
import shlex
import shutil
import signal
import socket
import sqlite3
import sys
import sysconfig
import urllib.request
import venv
import zipfile
from contextlib import closing

import psutil
import pytest

import relay_node
import relay_protocol
from relay_node.storage.database import MIGRATIONS
from relay_node.storage.home import write_private
from relay_node.system import builds
from relay_protocol import RelayError
from tests.support.processes import alive, eventually, tree_of
from tests.support.warm import Forkable

PATIENT = """
from relay_node import cli
from relay_node.system import stopping
stopping.PATIENCE_SECONDS = 100
cli.main()
"""
DEAF = """
import signal
from relay_node import cli
from relay_node.system import stopping
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
signal.pthread_sigmask = lambda *_: None
stopping.PATIENCE_SECONDS = 0.1
cli.main()
"""


def install(site, **changes):
    """As pip does: all of the old build goes first. `changes` adds text to files."""
    for package in (relay_node, relay_protocol):
        shutil.rmtree(site / package.__name__, ignore_errors=True)
        shutil.copytree(package.__path__[0], site / package.__name__, ignore=shutil.ignore_patterns("app"))
    for name, text in changes.items():
        with (site / "relay_node" / name).open("a") as file:
            file.write(text)


def finding(node):
    return next((check for check in node.call("node.doctor") if check["name"] == "restart"), None)


def refusal(node):
    error = node.json("restart", status=1)["error"]
    assert (error["code"], error["reason"]) == ("unavailable", "check_failed")
    assert finding(node) == {"name": "restart", "status": "problem", "detail": error["message"], "advice": None}
    return error["message"]


def schema_of(file):
    with closing(sqlite3.connect(file)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def busy(node, computer, model, name="busy", cli="claude"):
    """Start a turn that waits for the model, and return the agents' processes."""
    node.spawn(cli=cli, cwd=computer.project, name=name, task=f"HOLD: {name}\nSAY: finished")
    model.wait_for(f"HOLD: {name}")
    return [process for process in tree_of(node.process.pid) if "relay-node-keeper" in keeper_words(process)]


def keeper_words(process):
    try:
        return process.cmdline() + process.parent().cmdline()
    except psutil.Error:
        return []


@pytest.mark.timeout(400)
def test_a_broken_build_is_refused_and_a_newer_one_takes_over_in_mid_turn(world, computer, model, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    install(site)
    node = world.installation(computer)
    commands, node.command = node.command, [tmp_path / "env/bin/python", "-m", "relay_node"]
    node.up().command = commands
    assert finding(node) is None

    for package in ("relay_node", "relay_protocol"):
        shutil.rmtree(site / package)
    working = busy(node, computer, model)  # The keeper's script and the commit hook are gone from where they were.
    assert node.call("conversation.export", source="busy")  # So is a module that is imported late.
    assert node.call("terminal.install")["installed"]  # And the mod, and Pi's extension.
    assert b"<html" in urllib.request.urlopen(node.url).read()
    assert "another build" in finding(node)["detail"]
    assert "No module named relay_node" in refusal(node)

    install(site, **{"conversations/export.py": "def later():\n    import what_is_missing\n"})
    assert "does not import: ModuleNotFoundError: No module named 'what_is_missing'" in refusal(node)
    install(site, **{"storage/migrations/999-next.sql": "DROP TABLE devices; DROP TABLE absent"})
    assert "cannot migrate the database: OperationalError: no such table: absent" in refusal(node)
    install(site, **{"process/frames.py": "KNOWN_VERSIONS = [VERSION := 999]\n"})
    assert "cannot take over the running agents" in refusal(node)
    assert (schema_of(node.home / "node.sqlite"), node.call("device.list")) == (len(MIGRATIONS), [])

    newer = {"__init__.py": '__version__ = "99.0"\n', "storage/migrations/999-next.sql": "CREATE TABLE next (a)"}
    install(site, **newer)
    assert finding(node)["status"] == "warning"
    for number in range(3):
        write_private(node.home / f"backups/before-upgrade-from-schema-{number:03}.zip", b"")
    assert node.json("restart") == {"name": "desk", "version": "99.0"}

    assert (finding(node), alive(working), node.agent("busy")["state"]) == (None, working, "working")
    model.release("busy")
    assert node.call("agent.wait", agent="busy") == {"outcome": "completed", "reply": "finished", "problem": None}
    assert len([request for request in model.requests if "HOLD: busy" in request.text]) == 1
    assert schema_of(node.home / "node.sqlite") == len(MIGRATIONS) + 1
    [_, _, backup] = sorted(node.home.glob("backups/before-upgrade-*.zip"))
    assert schema_of(zipfile.ZipFile(backup).extract("node.sqlite", tmp_path)) == len(MIGRATIONS)

    install(site)
    assert "written by a newer relay-node" in refusal(node)
    node.json("down")
    node.json("restore", backup)
    assert node.restart().agent("busy")["name"] == "busy"


@pytest.mark.timeout(400)
def test_a_restart_applies_good_settings_once_at_the_same_address(node, phone, computer, model):
    working, process, before = busy(node, computer, model), node.process, node.call("node.describe")

    node.settings("permision_ceiling = 'full'")
    assert "unknown key `permision_ceiling`" in refusal(node)
    node.settings("permission_ceiling = 'full'")
    assert node.call("node.status") == {"new_code": False, "new_settings": True, "problem": None}
    assert "config.toml has changed" in finding(node)["detail"]
    inside = node.env | {"RELAY_NODE_TERMINALS": "a"}, node.env | {"RELAY_NODE_AGENT": "a"}
    for node.env in inside:
        assert node.json("restart", status=1)["error"]["code"] == "refused"
    node.env = {name: value for name, value in node.env.items() if name != "RELAY_NODE_AGENT"}

    async def ask_twice_at_once(client):
        desk = await client.first()
        return await asyncio.gather(*(desk.call_raw("node.restart", {"request_id": id}) for id in ("first", "second")))

    answers = phone.with_client(ask_twice_at_once)
    assert answers == [{"version": before["version"], "started_at": before["started_at"]}] * 2
    eventually(lambda: "node.restarting" in node.log.read_text())
    assert [agent["state"] for agent in node.json("ls")] == ["working"]  # In the gap, a command waits.
    eventually(lambda: node.log.read_text().count("node.started") == 2)

    after = phone.call("node.describe")
    assert (after["permission_ceiling"], after["started_at"] > before["started_at"]) == ("full", True)
    assert phone.call("node.restart", request_id="first") == answers[0]
    assert alive(working) == working
    model.release("busy")
    assert phone.call("agent.wait", agent="busy")["reply"] == "finished"
    assert "already runs" in node.json("up", status=1)["error"]["message"]

    # Ctrl-C in the gap still ends the agents.
    node.call("node.restart")
    eventually(lambda: node.log.read_text().count("node.restarting") == 2)
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=100)[0], process.returncode, alive(working)) == (b"", 0, [])
    assert [entry["event"] for entry in node.audit()].count("restarted") == 3


def test_a_damaged_copy_is_made_again_and_old_ones_go_unless_a_keeper_needs_them(tmp_path, monkeypatch):
    (source := tmp_path / "installed").mkdir()
    monkeypatch.setitem(builds.INSTALLED, "relay_node", str(source))
    copies = []
    for number in range(5):
        (source / "a.py").write_text(str(number))
        copies.append(builds.copy_into(tmp_path / "builds", builds.fingerprint()))
        os.utime(copies[-1], (number, number))

    builds.tidy(tmp_path / "builds", [copies[0] / "relay_node/a.py"])

    assert [copy.exists() for copy in copies] == [True, False, True, True, True]
    (copies[4] / "relay_node/a.py").write_text("")
    assert (builds.copy_into(tmp_path / "builds", copies[4].name) / "relay_node/a.py").read_text() == "4"
    assert builds.copy_into(tmp_path / "builds", copies[1].name) is None


def test_another_port_must_be_free_and_is_not_for_a_device_to_choose(world, computer):
    node = world.installation(computer)
    node.settings("port = 0")
    phone = world.elsewhere().pair_with(node.start("up"))

    with socket.create_server(("127.0.0.1", 0)) as taken:
        node.settings(f"port = {taken.getsockname()[1]}")
        assert "address already in use" in refusal(node)

    with pytest.raises(RelayError, match="another address"):
        phone.call("node.restart")


@pytest.mark.parametrize("state", ["working", "crashed", "hung"])
def test_down_leaves_nothing_running(state, world, computer, model):
    node = world.installation(computer)
    node.command = Forkable([sys.executable, "-c", DEAF if state == "hung" else PATIENT])
    working, process = busy(node.up(), computer, model), node.process
    if state == "crashed":
        node.stop(kill=True)
        (node.home / "node.sqlite").write_bytes(b"damaged")
    assert len(alive(working)) >= 2

    done = node.json("down")

    assert (done["was_running"], bool(done["left_behind"])) == (state != "crashed", state != "working")
    assert (alive(working), process.wait(30)) == ([], 0 if state == "working" else -signal.SIGKILL)
    node.stop(kill=True)
    assert node.json("down") == {"was_running": False, "left_behind": 0}


def test_down_is_refused_to_an_agent_and_signals_no_stale_pid(world, node, computer):
    command = shlex.join(["env", "-i", *(f"{k}={v}" for k, v in node.env.items()), *node.command, "down"])
    node.spawn(cli="claude", cwd=computer.project, name="worker", permissions="ask")
    node.call("agent.send", agent="worker", text=f"RUN: {command} 2> said")
    node.call("approval.answer", id=node.approval()["id"], decision="allow")
    node.call("agent.wait", agent="worker")
    assert "comes from an agent" in (computer.project / "said").read_text()

    other = world.installation(computer, "other")
    assert other.run("down").stdout == "Nothing was running.\n"
    assert not other.home.exists()
    assert "No node runs" in other.json("restart", status=1)["error"]["message"]
    other.settings("")
    shutil.copy(node.home / "running.json", other.home)
    assert other.json("down")["was_running"] is False
    assert node.agent("worker")["state"] == "idle"
