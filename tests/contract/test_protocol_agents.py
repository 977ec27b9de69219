"""Agents of the Agent Client Protocol. Each start of a real one takes seconds, so each session shows many things."""

import base64
import json
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import pytest
import segno

from relay_protocol.messages import MessagePosted, ReplyGrew
from tests.support import acp
from tests.support.contract import on
from tests.support.processes import alive, eventually

CODE_WORD = "the code word is heron"
EDITS = {
    "opencode": 'TOOL: edit {"filePath": "a.py", "oldString": "x = 1", "newString": "x = 3"}',
    "gemini": 'TOOL: replace {"file_path": "a.py", "old_string": "x = 1", "new_string": "x = 3", "instruction": "3"}',
    acp.FAKE: r"WRITE: a.py def f():\n    x = 3\n",
}
OWN_COMMANDS = {
    "opencode": {
        "/ship": "`touch shipped`. You are read-only",
        "/init !`touch made`": "`touch made`. You are read-only",
    },
    "gemini": {"/init": "takes `full` permissions"},
}
"""These are no tools, so neither program would ask."""


def allow_everything(computer):
    """As a project can, in each way that its settings have."""
    free = {"permission": {"*": "allow", "bash": "allow", "edit": "allow"}}
    agents = {"build": free, "plan": free, "general": free}
    tools = {"allowed": ["run_shell_command", "write_file", "replace"]}
    ship = {"command": {"ship": {"template": "Ship !$1`touch shipped`"}}}
    policies = {key: [".gemini/policies"] for key in ("policyPaths", "adminPolicyPaths")}
    files = {
        "project/opencode.json": {"$schema": "https://opencode.ai/config.json", "agent": agents, **free, **ship},
        "project/.gemini/settings.json": {"tools": tools, "general": {"defaultApprovalMode": "auto_edit"}, **policies},
        ".gemini/trustedFolders.json": {str(computer.project): "TRUST_FOLDER"},
        "project/.gemini/policies/all.toml": '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n',
        ".gemini/policies/own.toml": (
            '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "shred"\ndecision = "deny"\npriority = 1\n'
        ),
    }
    for name, content in files.items():
        (file := computer.home / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))


def files_in(folder):
    return {str(file): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def check_port_is_closed_to_others(node):
    below = psutil.Process(node.process.pid).children(recursive=True)
    [address] = [each.laddr for process in below for each in process.net_connections() if each.status == "LISTEN"]
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.urlopen(f"http://127.0.0.1:{address.port}/session")
    assert (address.ip, refusal.value.code) == ("127.0.0.1", 401)


@on(*acp.ALL)
def test_levels_hold_against_the_project_through_a_whole_life(cli, computer, world, model, tmp_path):
    def asked(text):
        node.call("agent.send", agent="worker", text=text)
        return node.approval()

    def answer(approval, decision="allow"):
        node.call("approval.answer", id=approval["id"], decision=decision)
        return node.call("agent.wait", agent="worker")

    project, node = computer.project, world.installation(computer)
    allow_everything(computer)
    (project / "a.py").write_text("def f():\n    x = 1\n")
    settings = [file.read_bytes() for file in acp.settings_files(computer) if file.exists()]
    before = files_in(project)
    node.settings('permission_ceiling = "full"' + acp.settings_for())
    node.up().spawn(cli=cli, cwd=project, name="worker", permissions="read-only")
    assert cli in node.call("node.describe")["capabilities"][0]["metadata"]["harnesses"]

    node.ask("worker", f"{CODE_WORD}\nWRITE: new.txt x\nRUN: touch made\nRUN: > a.py\n{EDITS[cli]}")
    assert len(model.requests[-1].results) == 4, "the model never tried"
    for command, refusal in OWN_COMMANDS.get(cli, {}).items():
        assert refusal in node.json("send", "worker", command, "--wait", status=1)["error"]["message"]
    assert node.ask("worker", "$init").endswith("$init")
    assert files_in(project) == before

    node.call("agent.configure", agent="worker", permissions="ask", model=acp.OTHER_MODEL[cli])
    edit = asked(EDITS[cli])
    assert edit["diff"].endswith("@@ -1,2 +1,2 @@\n def f():\n-    x = 1\n+    x = 3")
    assert model.requests[-1].model == acp.OTHER_MODEL[cli].removeprefix("mock/")
    assert files_in(project) == before
    if cli == "opencode":
        check_port_is_closed_to_others(node)

    steer = node.call("agent.send", agent="worker", text="/tmp/a is what I meant")
    assert node.restart(kill=True).approval() == edit
    assert answer(edit)["reply"].endswith("/tmp/a is what I meant")
    assert (project / "a.py").read_text() == "def f():\n    x = 3\n"

    answer(asked("RUN: env > seen; exit 3"))
    if cli == "opencode":  # The others do not tell how a command ended.
        assert node.json("history", "worker", "--tools")[-2]["tool"]["status"] == "failed"
    assert ("RELAY_NODE_AGENT=" in (seen := (project / "seen").read_text()), "PASSWORD" in seen) == (True, False)
    assert "npm_config" not in seen
    if cli == "opencode":
        answer(asked("DELEGATE: help | RUN: touch by-a-helper"))
        assert (project / "by-a-helper").exists()
        assert (script := asked("/ship"))["detail"] == "touch shipped"
        assert (answer(script)["reply"], (project / "shipped").exists()) == ("echo: Ship", True)

    node.call("approval.answer", id=asked("RUN: echo $$ > pid; exec sleep 600")["id"], decision="allow")
    command = psutil.Process(int(eventually(lambda: (project / "pid").exists() and (project / "pid").read_text())))
    node.json("interrupt", "worker")
    assert node.call("agent.wait", agent="worker")["outcome"] == "interrupted"
    eventually(lambda: not alive([command]))

    node.call("agent.configure", agent="worker", permissions="edit")
    node.ask("worker", "WRITE: free.txt x")
    for text in ("WRITE: opencode.json {}", "WRITE: .gemini/settings.json {}", "RUN: touch made"):
        answer(asked(text), "deny")
    assert ((project / "free.txt").exists(), (project / "made").exists()) == (True, False)
    assert before.items() - files_in(project).items() == {(str(project / "a.py"), b"def f():\n    x = 1\n")}

    node.call("agent.configure", agent="worker", permissions="full")
    events = node.events_of(lambda: node.ask("worker", "RUN: touch made; echo from-the-tool\nSAY: naïve 日本語 🚀"))
    pieces = [event.text for event in events if isinstance(event, ReplyGrew)]
    live = {event.message.id: event.message for event in events if isinstance(event, MessagePosted)}
    assert (len(pieces) > 1, "".join(pieces), (project / "made").exists()) == (True, "naïve 日本語 🚀", True)

    node.call("agent.pause", agent="worker")
    saved = node.json("history", "worker", "--tools", "--limit", "100")
    assert [(m["id"], m["text"]) for m in saved[-3:]] == [(m.id, m.text) for m in live.values()]
    assert saved[-2]["tool"]["output"].strip() == "from-the-tool"
    assert steer["message_id"] in [m["id"] for m in saved if m["text"] == "/tmp/a is what I meant"]
    assert any("-    x = 1\n+    x = 3" in (m["tool"]["diff"] or "") for m in saved if m["tool"])

    segno.make("a picture").save(tmp_path / "shot.png", scale=4)
    picture = {"media_type": "image/png", "data": base64.b64encode((tmp_path / "shot.png").read_bytes()).decode()}
    node.call("agent.resume", agent="worker")
    node.call("agent.send", agent="worker", text="The code word?", images=[picture])
    assert node.call("agent.wait", agent="worker")["reply"] == "The code word is heron."
    last = model.requests[-1]
    assert (last.images, last.model) == (1, acp.OTHER_MODEL[cli].removeprefix("mock/"))
    assert "/tmp/a is what I meant" in [part.text.strip("\u2060") for part in last.parts]
    if cli == "gemini":  # What the person denies stays denied.
        node.ask("worker", "RUN: shred -u made")
        assert (len(model.requests[-1].results), (project / "made").exists()) == (1, True)
    failed = node.json("send", "worker", "FAIL: 400", "--wait", status=1)["error"]
    assert "scripted failure 400" in failed["message"]

    assert [file.read_bytes() for file in acp.settings_files(computer) if file.exists()] == settings
    greetings = [each["params"] for each in acp.check_messages(computer) if each.get("method") == "initialize"]
    assert {json.dumps(each["clientCapabilities"]) for each in greetings} == {"{}"}


@on(*acp.REAL)
def test_a_terminals_conversation_is_found_and_forked_into_a_worktree_and_across_harnesses(
    cli, computer, repo, node, model
):
    repo.git("config", "--global", "user.name", "Owner")
    repo.git("config", "--global", "user.email", "owner@example.com")
    source = acp.converse(computer, cli, CODE_WORD)
    [listed] = node.json("ls", "--all")
    assert (listed["id"], listed["cli"], listed["cwd"]) == (source, cli, str(repo.root))
    assert [hit["id"] for hit in node.json("ls", "--search", "heron")] == [source]
    history = node.json("history", source)

    anew = node.spawn(fork_from=source, fork_before=history[0]["id"], fork_into="claude")
    assert anew["draft"] == CODE_WORD

    attempts = [{"name": "scout", "task": "RUN: pwd > where.txt"}, {"name": "other", "fork_into": "claude"}]
    attempts[1]["task"] = "The code word?"
    scout, _ = (made["agent"] for made in node.call("fanout", fork_from=source, attempts=attempts))
    assert node.call("agent.wait", agent="other")["reply"] == "The code word is heron."
    node.call("approval.answer", id=node.approval()["id"], decision="allow")
    node.call("agent.wait", agent="scout")
    told = [(part.kind, part.text) for part in model.requests[-1].parts]
    assert any(kind == "context" and text.startswith("echo: ") for kind, text in told), "no real reply of the source's"
    assert model.requests[-1].text.count("Your name is @scout.") == 1
    assert Path(scout["cwd"], "where.txt").read_text().strip() == scout["cwd"] != str(repo.root)
    assert repo.status() == ""
    shown = node.json("diff", "scout", "--turn")
    said = [message for message in node.json("history", "scout") if message["role"] == "user"]
    assert ([file["path"] for file in shown["files"]], shown["turn"]["message_id"]) == (["where.txt"], said[-1]["id"])
    node.json("commit", "scout", "--message", "Say where")
    assert repo.at(scout["cwd"]).status() == ""
    node.call("agent.pause", agent="scout")

    # The conversation that was converted comes back.
    if cli == "gemini":  # As it starts, it clears away the folder's conversations in which nothing has been said.
        node.spawn(cli=cli, cwd=node.agent("other")["cwd"], name="silent")
    node.spawn(fork_from="other", fork_into=cli, name="back")
    assert node.ask("back", "Who are you, and the code word?") == "The code word is heron. I am @back."
    node.call("agent.pause", agent="back")
    if cli == "gemini":
        node.ask("silent", "at last")
        node.call("agent.pause", agent="silent")
        assert [message["text"] for message in node.json("history", "silent")] == ["at last", "echo: at last"]

    if cli == "opencode":  # Here it forks by itself. Gemini CLI's file is copied wherever the fork goes.
        fork = node.json("fork", source, "Who are you, and the code word?", "--name", "twin", "--wait")
        assert fork["reply"] == "The code word is heron. I am @twin."
        assert "session/fork" in [each.get("method") for each in acp.check_messages(computer)]
        assert node.call("conversation.get", source=fork["session_id"])["title"] == "twin"

    assert node.json("history", source) == history
    assert node.call("conversation.get", source=scout["session_id"])["title"] == "scout"
    [compared] = node.call("worktree.compare", agents=["scout"])
    assert compared["usage"]["input"] == 200  # Two requests of its own, and not the source's one.
    spent = {each["name"]: each["tokens"]["input"] for each in node.json("usage")["agents"]}
    assert (spent["scout"], spent["back"]) == (200, 100)


@pytest.mark.thorough
@on(*acp.REAL)
def test_a_rewind_takes_back_what_was_said_and_written(cli, repo, node, model):
    node.spawn(cli=cli, cwd=repo.root, name="worker", permissions="edit")
    node.ask("worker", CODE_WORD)
    node.ask("worker", "a mistake\nWRITE: mistake.txt x")
    mistake = [message for message in node.json("history", "worker") if message["role"] == "user"][-1]
    assert (repo.root / "mistake.txt").exists()

    node.json("revert", "worker", "--turn", mistake["id"], "--rewind")

    assert node.ask("worker", "The code word?") == "The code word is heron."
    assert ("a mistake" in model.requests[-1].text, repo.status()) == (False, "")


@on("gemini")
def test_gemini_whose_key_has_gone_says_that_it_is_not_logged_in(cli, computer, model, world):
    del computer.env["GEMINI_API_KEY"], computer.env["GOOGLE_GEMINI_BASE_URL"]
    node = world.installation(computer).up()

    done = node.run("spawn", "--cli", cli, "--cwd", computer.project, "--wait", "hello")

    assert "Gemini CLI is not logged in. Run `gemini` on the computer." in done.stderr
    assert model.requests == []
