import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

from relay_node import __version__
from relay_node.cli import cli as commands
from relay_node.cli import output
from tests.support.nodes import COMMAND


def output_until(stream, ending):
    text = ""
    while ending not in text:
        chunk = os.read(stream, 4096)
        assert chunk, text
        text += chunk.decode(errors="replace")
    return text


def welcome(installation, *flags, terminal=True):
    """Return what `up` prints."""
    reader, writer = pty.openpty() if terminal else os.pipe()
    with subprocess.Popen([*COMMAND, "up", "--port", "0", *flags], env=installation.env, stdout=writer) as process:
        os.close(writer)
        try:
            return output_until(reader, "Ctrl-C")
        finally:
            process.terminate()
            process.wait()
            os.close(reader)


def test_every_command_takes_json():
    named = (commands.get_command(None, name) for name in commands.list_commands(None))
    leaves = [leaf for command in named for leaf in getattr(command, "commands", {"": command}).values()]

    assert [leaf.name for leaf in leaves if "as_json" not in {parameter.name for parameter in leaf.params}] == []


def test_version_and_a_usage_error(world):
    person = world.elsewhere()

    assert person.run("--version").stdout == f"relay-node {__version__}\n"
    assert person.json("fork", status=1)["error"]["code"] == "invalid_input"
    assert "relay-node up" in person.run("ls").stderr


def test_up_with_no_harness_points_to_the_demo_and_keeps_links_out_of_logs(world):
    printed = welcome(world.elsewhere(), terminal=False)

    assert "nothing to fork" in printed
    assert "./run demo" in printed
    assert "#pair=" not in printed


def test_up_shows_a_qr_code_only_when_a_phone_could_reach_it(world, computer):
    here = welcome(world.installation(computer))
    tunnelled = welcome(world.installation(computer), "--public-url", "https://desk.example.com")

    assert ("#pair=" in here, "█" in here) == (True, False)
    assert all(f"  {flag}" in here for flag in ("--lan", "--public-url", "--relay"))
    assert "█" in tunnelled
    assert "https://desk.example.com/#pair=" in tunnelled


def test_a_second_node_on_one_home_is_told_who_holds_it(node):
    assert f"desk (pid {node.process.pid})" in node.json("up", "--port", "0", status=1)["error"]["message"]


def test_doctor_says_what_to_do_with_and_without_a_node(world, computer):
    computer.misbehave("codex", version="0.1.0")
    node = world.installation(computer)

    stopped = node.run("doctor")
    checks = {check["name"]: check for check in node.up().json("doctor")}

    assert stopped.returncode == 1
    assert "relay-node up" in stopped.stdout
    assert [checks[name]["status"] for name in ("node", "claude", "codex", "relay")] == ["ok", "ok", "problem", "ok"]
    assert "npm install -g @openai/codex" in checks["codex"]["advice"]


def test_watch_follows_an_agent_until_it_is_removed(node, computer):
    node.spawn(cli="claude", cwd=computer.project, name="worker")
    node.ask("worker", "SAY: from before")
    with subprocess.Popen([*COMMAND, "watch", "@Worker"], env=node.env, stdout=subprocess.PIPE) as watch:
        output_until(watch.stdout.fileno(), "from before")
        node.call("agent.send", agent="worker", text="ESCALATE: curl --version\nSAY: all done")
        shown = output_until(watch.stdout.fileno(), "relay-node approve")
        node.call("approval.answer", id=node.approval()["id"], decision="deny")
        shown += output_until(watch.stdout.fileno(), "(completed)")
        node.call("agent.remove", agent="worker")

    assert watch.returncode == 0
    assert "worker needs you: Run: curl --version" in shown
    assert "\nall done\n" in shown


def test_a_models_text_cannot_drive_the_terminal(node, computer):
    hostile = "\x1b]0;title\x07\x1b[2J\x9b1m\u202e"
    name = node.spawn(cli="claude", cwd=computer.project)["name"]

    printed = [node.run(*a).stdout for a in (["send", name, f"SAY: {hostile}", "--wait"], ["history", name], ["ls"])]
    as_json = node.run("history", name, "--json").stdout

    assert "SAY: " in printed[2]  # Its first words, since nobody named it.
    for text in (*printed, as_json):
        assert "title" in text
        assert not set(text) & set("\x1b\x07\x9b\u202e")
    assert json.loads(as_json)[1]["text"] == hostile


def test_the_shell_completes_commands_and_agents_names(node, computer):
    node.spawn(cli="claude", cwd=computer.project, name="worker")
    script = """eval "$(relay-node completion bash)"
    try() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=(); _relay_node_completion relay-node; echo $COMPREPLY; }
    try relay-node doc; try relay-node watch wo"""
    env = node.env | {"PATH": f"{Path(sys.executable).parent}:{node.env['PATH']}"}

    assert subprocess.check_output(["bash", "-c", script], env=env, text=True).split() == ["doctor", "worker"]


@pytest.mark.thorough_but("claude")
def test_a_12_mib_line_from_the_harness_is_read_whole_and_the_agent_lives(cli, computer, node, phone):
    node.spawn(cli=cli, cwd=computer.project, name="worker")

    node.ask("worker", f"BIG: {12 * 2**20}")

    [shown] = phone.call("conversation.history", source="worker", limit=1)["messages"]
    assert (shown["shortened"], len(shown["text"])) == (True, 200_000)
    assert node.agent("worker")["state"] == "idle"
    node.call("agent.pause", agent="worker")
    assert len(phone.json("history", "worker")[1]["text"]) == 12 * 2**20


def test_ls_gives_the_roster_and_says_when_its_node_was_killed(node, computer):
    node.spawn(cli="codex", cwd=computer.project, name="builder", start=False)

    assert node.json("ls") == node.call("agent.list")
    node.stop(kill=True)
    assert "No node is running" in node.run("ls").stderr


def test_leave_never_falls_through_to_another_installation(node, computer):
    other = node.env | {"RELAY_NODE_HOME": str(computer.home / "stopped")}

    left = subprocess.run([sys.executable, "-m", "relay_node", "leave"], env=other, capture_output=True, text=True)

    assert (left.returncode, "This installation's node is not running" in left.stderr) == (1, True)


def test_the_help_lists_a_dozen_commands_then_all_and_cuts_no_summary_short(world):
    person = world.elsewhere()
    everyday, everything = (
        person.run(*words).stdout.partition("Options:")[2] for words in (["--help"], ["help", "--all"])
    )
    few, many = (re.findall(r"^  ([a-z][a-z-]+)  +[A-Z]", text, re.MULTILINE) for text in (everyday, everything))

    assert (len(few), "fanout" in few, "help --all" in everyday) == (12, True, True)
    assert many == commands.list_commands(None)
    assert "..." not in everything
    assert person.run("help", "class", "set").stdout == person.run("class", "set", "--help").stdout
    assert "'fork'" in person.run("help", "frok").stderr
    assert "`relay-node ls --search WORDS`" in person.run("search", "heron").stderr


def test_a_long_help_has_the_everyday_options_first_and_loses_none():
    fork = commands.get_command(None, "fork")
    text = fork.get_help(click.Context(fork))
    everyday = text.partition("With --to:\n")[0]

    assert ("--into" in everyday, "--prepare" in everyday, "--json" in everyday) == (True, False, False)
    listed = re.findall(r"^  (?:-\w, )?(\S+)", text.partition("Options:")[2], re.MULTILINE)
    assert sorted(listed) == sorted(["--help", *(p.opts[0] for p in fork.params if isinstance(p, click.Option))])


@pytest.mark.parametrize(
    ("columns", "last"),
    [(60, "scout  ~/shop  builder  Each retry now waits twice as lon…"), (36, "scout  ~/shop  Each retry now wai…")],
)
def test_a_table_is_cut_and_then_loses_columns_until_its_rows_fit(capsys, monkeypatch, columns, last):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    row = ("scout", "~/shop", "builder", "Each retry now waits twice as long as the one before.")

    output.print_table(("AGENT", "FOLDER", "FORK OF", "WORDS"), [row], squeeze=["WORDS"], drop=["FORK OF", "FOLDER"])

    assert click.unstyle(capsys.readouterr().out).splitlines()[-1] == last


def test_a_path_is_taken_as_a_shell_completes_it(node, repo):
    repo.commit({"src/kept": "kept\n"})
    node.spawn(cli="claude", name="builder", cwd=repo.root, permissions="edit")
    node.ask("builder", "WRITE: both top\nWRITE: src/both inner\nWRITE: src/inner inner")

    def run(*words):
        done = node.run(*words, "--json", cwd=repo.root / "src")
        return [file["path"] for file in json.loads(done.stdout)["files"]]

    for typed, meant in {
        "inner": ["src/inner"],
        "both": ["both"],
        "./both": ["src/both"],
        "../both": ["both"],
        ".": ["src/both", "src/inner"],
        str(repo.root / "src/inner"): ["src/inner"],
    }.items():
        assert run("diff", "builder", typed, "--stat") == meant, typed
    assert run("commit", "builder", "inner", "--preview") == ["src/inner"]
    assert run("revert", "builder", "./both") == ["src/both"]
    assert ((repo.root / "both").exists(), (repo.root / "src/both").exists()) == (True, False)


def test_an_effort_is_taken_in_any_case_and_a_mistyped_one_is_pointed_out(node, computer):
    made = node.json("spawn", "--cli", "claude", "--cwd", computer.project, "--name", "builder", "--effort", "High")
    mistyped, rare = (node.run("configure", "builder", "--effort", effort) for effort in ("hihg", "max"))

    assert made["effort"] == "high"
    assert ("claude has no effort called hihg, only low, " in mistyped.stderr, rare.stderr) == (True, "")
