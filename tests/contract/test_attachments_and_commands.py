"""One session of each real harness reads what was attached, and has its background commands stopped."""

import json
import shlex
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from relay_protocol import RelayError
from tests.support import acp
from tests.support.contract import also_on
from tests.support.fleet import run_allowed
from tests.support.processes import alive, eventually, harnesses_of, tree_of

MCP_SERVER = Path(__file__).parents[1] / "harnesses/codex/mcp_server.py"
# As a server that drives a browser does, it starts something in a session of its own. It also leaves a daemon behind.
OWN_SERVER = f"""
import runpy, subprocess
subprocess.Popen(["sleep", "777"], start_new_session=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
subprocess.run("sleep 778 </dev/null >/dev/null 2>&1 &", shell=True, start_new_session=True)
runpy.run_path({str(MCP_SERVER)!r}, run_name="__main__")
"""
LISTENER = "import signal, socket; server = socket.create_server(('127.0.0.1', 0)); signal.pause()"


def with_mcp_server(computer):
    server = {"command": sys.executable, "args": ["-ISc", OWN_SERVER]}
    (computer.home / ".claude.json").write_text(json.dumps({"mcpServers": {"own": server}}))
    (computer.pi_home / "mcp.json").write_text(json.dumps({"mcpServers": {"own": server | {"exposure": "direct"}}}))
    for_opencode = {"mcp": {"own": {"type": "local", "command": [server["command"], *server["args"]]}}}
    for file, more in zip(acp.settings_files(computer), (for_opencode, {"mcpServers": {"own": server}}), strict=True):
        if file.exists():
            file.write_text(json.dumps(json.loads(file.read_bytes()) | more))
    (computer.home / ".gemini").mkdir(exist_ok=True)
    (computer.home / ".gemini/trustedFolders.json").write_text(json.dumps({str(computer.project): "TRUST_FOLDER"}))
    with (computer.codex_home / "config.toml").open("a") as config:
        config.writelines(["\n[mcp_servers.own]\n", *(f"{key} = {json.dumps(each)}\n" for key, each in server.items())])


def sleeping_for(seconds, processes):
    found = []
    for each in processes:
        with suppress(psutil.Error):
            found += [each] * (each.cmdline() == ["sleep", seconds])
    return found


def tool(name, **arguments):
    return f"TOOL: {name} {json.dumps(arguments)}"


def in_background(cli, first, second):
    """Each harness's two ways."""
    if cli == "codex":
        unsandboxed = {"sandbox_permissions": "require_escalated", "justification": "to listen"}
        return "\n".join(
            tool("exec_command", cmd=cmd, yield_time_ms=250, login=False, **more)
            for cmd, more in ((first, unsandboxed), (second, {}))
        )
    if cli == "gemini":
        return "\n".join(tool("run_shell_command", command=each, is_background=True) for each in (first, second))
    if cli == "claude":
        return f"{tool('Bash', command=first, run_in_background=True)}\nRUN: {second} >/dev/null 2>&1 &"
    return f"RUN: {first} >/dev/null 2>&1 &\nRUN: {second} >/dev/null 2>&1 &"


@also_on(*acp.REAL, fakes=False)
def test_attachments_are_read_unasked_and_only_its_own_commands_are_stopped(cli, computer, model, node):
    def attached(name, text):
        (file := computer.home / name).write_text(text)
        return file

    def read(agent, path):
        """What reached the model. An approval ends the wait too."""
        script = {"claude": tool("Read", file_path=path), "codex": f"RUN: cat {path}", "pi": tool("read", path=path)}
        script |= {"opencode": tool("read", filePath=path), "gemini": tool("read_file", file_path=path)}
        node.call("agent.send", agent=agent, text=script[cli])
        assert node.until(lambda: node.call("approval.list") or node.agent(agent)["state"] == "idle") is True
        return model.requests[-1].results[-1]

    def path_in(words):
        return model.wait_for(words).prompt.rpartition("Attached file: ")[2]

    with_mcp_server(computer)
    spawn = ("spawn", "--cli", cli, "--cwd", computer.project, "--name", "worker", "--permissions", "read-only")
    made = node.json(*spawn, "--attach", attached("build log.txt", "the heron failed"), "--wait", "see the log")
    assert (first := path_in("see the log")).startswith(f"{made['home']}/attachments/")
    assert "the heron failed" in read("worker", first)

    node.call("agent.configure", agent="worker", permissions="ask")
    node.json("send", "worker", "and this", "--attach", attached("CLAUDE.md", "the egret passed"), "--wait")
    assert "the egret passed" in read("worker", path_in("and this"))
    node.spawn(fork_from="worker", name="scout")
    node.call("agent.remove", agent="worker")
    assert "the heron failed" in read("scout", first)
    assert list(computer.project.iterdir()) == []

    [keeper, harness] = harnesses_of(node)[node.agent("scout")["id"]]
    browser = eventually(lambda: sleeping_for("777", tree_of(keeper.pid)))[0]
    daemon = eventually(lambda: sleeping_for("778", keeper.children()))[0]
    own = [keeper, harness, browser.parent(), browser, daemon]
    assert node.call("command.list") == []

    def both_started():
        found = {each["command"]: each for each in node.call("command.list", agent="scout")}
        listening = [each for each in found.values() if each["ports"]]
        return len(found) == 2 and listening and "sleep 600" in found and (listening[0], found["sleep 600"])

    run_allowed(node, "scout", in_background(cli, shlex.join([sys.executable, "-ISc", LISTENER]), "sleep 600"))
    server, sleeper = eventually(both_started)
    assert shlex.split(server["command"]) == [sys.executable, "-ISc", LISTENER]
    assert server["ports"][0]["local"]
    serving, sleeping = ([psutil.Process(each["pid"]), *tree_of(each["pid"])] for each in (server, sleeper))
    for id in (f"{sleeper['pid']}-reused", *(f"{each.pid}-{sleeper['id'][-6:]}" for each in own)):
        with pytest.raises(RelayError, match="has no command"):
            node.call("command.stop", agent="scout", id=id)

    calls = len(model.requests)
    assert node.json("background", "--stop", f":{server['ports'][0]['port']}")["id"] == server["id"]
    assert (alive(serving), alive(sleeping[:1])) == ([], sleeping[:1])
    node.call("command.stop", agent="scout", id=sleeper["id"])
    assert (alive(sleeping), alive(own), node.call("command.list")) == ([], own, [])
    node.until(lambda: not node.agent("scout")["background"])

    assert node.ask("scout", "go on") == "echo: go on"
    assert len(model.requests) == calls + 1
    assert "Start it again only if asked to: sleep 600" in model.requests[-1].text
