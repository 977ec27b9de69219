"""Agents that only the settings name: each gets what it says it can do, and a sentence for what it cannot."""

import base64
import subprocess
import sys

import pytest

from relay_node.storage.settings import load_settings
from relay_protocol import RelayError
from tests.support import acp
from tests.support.programs import put_script
from tests.support.repositories import Repo
from tests.support.travel import clone_of, second_computer

CODE_WORD = "the code word is heron"


@pytest.fixture
def desk(world, computer, model):
    acp.install(computer, acp.FAKE, model.url)
    yield world.installation(computer)
    acp.check_messages(computer)


def refusal_of(act, /, *arguments, **params):
    with pytest.raises(RelayError) as refusal:
        act(*arguments, **params)
    return refusal.value.message


def test_an_agent_that_cannot_fork_or_resume_is_given_its_history_as_one_message(desk, computer, repo, model):
    desk.settings(acp.settings_for("plain", "asking") + acp.settings_for("able", "asking fork resume images"))
    node = desk.up()
    node.call("node.doctor")  # A slow computer's first description may not wait for them.
    described = node.call("node.describe")
    assert described["capabilities"][0]["metadata"]["harnesses"] == ["claude", "codex", "pi", "able"]
    assert (described["harnesses"]["plain"], described["harnesses"]["able"]) == (["fork", "images"], [])

    for cli in ("plain", "able"):
        node.spawn(cli=cli, cwd=repo.root, name=cli)
        node.ask(cli, CODE_WORD)
    later = node.call("agent.send", agent="able", text="too late")["message_id"]
    node.call("agent.wait", agent="able")
    ways = {
        "whole": ({"fork_from": "able"}, False),
        "told": ({"fork_from": "plain"}, True),
        "earlier": ({"fork_from": "able", "fork_before": later}, True),
        "apart": ({"fork_from": "told", "worktree": True}, True),
        "converted": ({"fork_from": computer.converse("claude", CODE_WORD), "fork_into": "able"}, True),
    }
    for name, (params, is_retold) in ways.items():
        fork = node.spawn(name=name, **params)
        assert node.ask(name, "Who are you, and the code word?") == f"The code word is heron. I am @{name}."
        labels = "retold" in [each["code"] for each in fork["warnings"]], "retold" in fork["forked_from"]
        roles = [message["role"] for message in model.requests[-1].body["messages"]]
        assert (*labels, roles == ["user"]) == (is_retold,) * 3, name
        assert ("too late" in model.requests[-1].text) == (name == "whole")

    for name in ("whole", "told"):
        node.call("agent.pause", agent=name)
        node.call("agent.resume", agent=name)
        assert node.ask(name, "Who are you, and the code word?") == f"The code word is heron. I am @{name}."
        assert (len(model.requests[-1].body["messages"]) == 1) == (name == "told")
    assert any("as one message" in message["text"] for message in node.json("history", "told"))

    picture = {"media_type": "image/png", "data": base64.b64encode(b"a picture").decode()}
    assert "takes no pictures" in refusal_of(node.call, "agent.send", agent="plain", text="see", images=[picture])
    assert "no choice of model" in refusal_of(node.call, "agent.configure", agent="plain", model="large")
    assert "cannot compact" in refusal_of(node.call, "agent.compact", agent="plain")

    node.stop()
    node.settings("")
    assert node.restart().json("history", "plain")[0]["text"] == CODE_WORD
    assert "no longer have [acp.plain]" in refusal_of(node.ask, "plain", "hello")
    node.call("agent.remove", agent="plain")


def test_a_harness_with_no_carrier_travels_converted(desk, world, computer, model, tmp_path):
    acp.install(there := second_computer(tmp_path, model), acp.FAKE, model.url)
    server = world.installation(there)
    for node, name in ((desk, "desk"), (server, "server")):
        node.settings(acp.settings_for())
        node.up(name=name)
    clone_of(Repo(computer.project, computer.env).init({"a.txt": "a"}), there)
    desk.pair_with(server).spawn(cli=acp.FAKE, cwd=computer.project, name="builder")
    desk.ask("builder", CODE_WORD)

    fork = desk.json("fork", "builder", "The code word?", "--to", "server", "--wait")

    assert (fork["node"], fork["forked_from"]["retold"], fork["reply"]) == ("server", True, "The code word is heron.")
    acp.check_messages(there)


def test_an_agent_that_nobody_vouches_for_counts_as_full(desk, computer):
    unvouched = acp.settings_for(abilities="load", asks_first=False)
    advice = "set `asks_first = true` under [acp.acme]"
    desk.settings('permission_ceiling = "full"' + unvouched)
    node, source = desk.up(), computer.converse("claude", CODE_WORD)

    agent = node.spawn(cli="acme", cwd=computer.project, name="free")
    assert (agent["permissions"], [each["code"] for each in agent["warnings"]]) == ("full", ["permissions_not_held"])
    assert "levels" in node.call("node.describe")["harnesses"]["acme"]
    node.ask("free", "WRITE: unasked.txt x")
    assert (computer.project / "unasked.txt").exists()
    assert advice in refusal_of(node.spawn, cli="acme", cwd=computer.project, permissions="ask")
    assert advice in refusal_of(node.spawn, fork_from=source, fork_into="acme")
    assert advice in refusal_of(node.call, "agent.configure", agent="free", permissions="read-only")

    node.settings(unvouched)
    node.restart(kill=True)
    assert advice in refusal_of(node.spawn, cli="acme", cwd=computer.project)
    assert advice in refusal_of(node.ask, "free", "WRITE: capped.txt x")
    assert not (computer.project / "capped.txt").exists()


def test_what_is_no_usable_agent_gets_a_sentence(desk, computer):
    def with_fault(fault):
        (computer.home / ".acme").mkdir(exist_ok=True)
        (computer.home / ".acme/fake.json").write_text(fault)
        return refusal_of(node.spawn, cli="acme", cwd=computer.project)

    put_script(computer.bin / "chatty", r"echo 'Usage: chatty FILE'; printf '\033[31mNo file\033[0m' >&2; exit 2")
    put_script(computer.bin / "endless", "yes 'Loading…' | head -n 200; exec cat >/dev/null")
    others = (
        f'[acp.{name}]\ncommand = ["{name}"]\nasks_first = true\n' for name in ("chatty", "endless", "missing", "cat")
    )
    desk.settings(acp.settings_for() + "".join(others))
    node = desk.up()

    assert "speaks version 2 of the Agent Client Protocol" in with_fault('{"version": "2"}')
    assert "scripted crash at start" in with_fault('{"start": "crash"}')
    assert "acme is not logged in" in with_fault('{"logged_out": true}')
    sentences = {
        "chatty": "printed 'Usage: chatty FILE', which is not the Agent Client Protocol",
        "endless": "printed 'Loading…', which is not the Agent Client Protocol",
        "cat": "refused to begin, which is not the Agent Client Protocol",
        "missing": "`missing` is not on the node's PATH",
    }
    checks = {check["name"]: check["detail"] for check in node.call("node.doctor")}
    for cli, sentence in sentences.items():
        assert sentence in refusal_of(node.spawn, cli=cli, cwd=computer.project)
        assert sentence in checks[cli]
    assert "status 2: No file" in refusal_of(node.spawn, cli="chatty", cwd=computer.project)
    assert ("not logged in" in checks["acme"], node.json("ls", "--all")) == (True, [])

    (computer.home / ".acme/fake.json").unlink()
    node.spawn(cli="acme", cwd=computer.project, name="noisy")
    assert node.ask("noisy", "GARBAGE:\nSAY: still here") == "still here"
    for file in computer.bin.glob("*.sent"):  # Its faults break the schema on purpose.
        file.unlink()


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('[acp.codex]\ncommand = ["x"]', "codex is built in"),
        ('[acp."../Up"]\ncommand = ["x"]', "small letters"),
        ('[acp.x]\ncommand = ["x"]\nask_first = true', "use `asks_first`"),
        ("[acp.x]\ncommand = []", "[acp.x] needs its `command` as a list"),
        ('[acp.x]\ncommand = "x --acp"', "[acp.x] needs its `command` as a list"),
        *((f'[acp.x]\ncommand = ["{word}"]', "name or whole path") for word in ("", "x --acp", "./x")),
        ('[acp]\ncommand = ["x"]', "such as [acp.acme]"),
        ('[acp.x]\ncommand = ["x"]\nenv.PORT = 1', "under [acp.x], Expected `str`"),
    ],
)
def test_wrong_settings_are_named(tmp_path, text, problem):
    (tmp_path / "config.toml").write_text(text)
    assert problem in refusal_of(load_settings, tmp_path / "config.toml")


def test_a_node_with_no_such_agent_imports_none_of_the_adapter(computer):
    code = (
        "import os, sys, relay_node.daemon as daemon; from relay_node.storage.settings import Settings;"
        "print(len(list(daemon.Harnesses(os.environ, Settings()).values())), [m for m in sys.modules if '.acp' in m])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], env=computer.env, text=True) == "3 []\n"
