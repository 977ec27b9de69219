import shlex
import sys
import time
from pathlib import Path

import pytest

from relay_node.fleet.lint import writes
from relay_node.fleet.lint.findings import findings_in
from relay_node.fleet.lint.presence import Presence
from relay_node.git.repository import Repository
from relay_protocol import identities
from relay_protocol.messages import Evidence
from tests.support.core import AGENT, core_on
from tests.support.fleet import ask, on_real_clis, run_allowed, spawn
from tests.support.processes import eventually
from tests.support.repositories import Repo

COMMAND = shlex.join([sys.executable, "-m", "relay_node"])
ONE, TWO, FREE = (f"CLAUDE-LINUX-DESK-PROJECT-{number}" for number in ("01", "02", "07"))


@pytest.fixture
def repo(computer):
    (computer.home / ".gitconfig").write_text("[user]\nname = Owner\nemail = owner@example.com\n")
    return Repo(computer.project, computer.env).init({"a.txt": "a"})


def signed(identity, words):
    return f'echo "$(date -u +%FT%TZ) {identity}: {words}" >> FLEET_FEED.md'


def found_by(node):
    return {(each["kind"], each["identity"], each["likely_parent"]) for each in node.json("lint")["findings"]}


@on_real_clis
@pytest.mark.parametrize("cli", ["claude", "codex"])
@pytest.mark.thorough_but("claude")
def test_the_lint_passes_a_clean_fleet_and_finds_a_phantom_and_a_double_signer(cli, repo, node):
    one, two = (
        node.spawn(cli=cli, cwd=repo.root, name=name, permissions="edit")["identity"] for name in ("one", "two")
    )
    free = one.replace("-01", "-07")
    run_allowed(node, "two", f"RUN: {signed(two, 'began')}")
    run_allowed(node, "one", "ESCALATE: git commit --allow-empty --message=mine")
    whoami = signed(f"$({COMMAND} whoami --task 'Read docs')", "read them")
    run_allowed(node, "one", f"DELEGATE: read docs | RUN: {whoami}")

    assert f"{one}/read-docs: read them" in repo.read("FLEET_FEED.md")
    assert repo.git("log", "-1", "--format=%an %cn %(trailers)").strip() == f"Owner Owner Agent-Identity: {one}"
    [helper] = node.until(lambda: node.agent("one")["subagents"])
    assert helper["identity"].startswith(f"{one}/")
    assert node.json("lint") == {"findings": [], "checked": 3, "warnings": []}

    run_allowed(node, "one", f"DELEGATE: fix it | RUN: {signed(free, 'fixed it')}")
    assert found_by(node) == {("phantom", free, one)}
    run_allowed(node, "two", f"RUN: {signed(one, 'also me')}")
    assert found_by(node) == {("phantom", free, one), ("two_identities", one, two)}

    commits = repo.git("rev-parse", "HEAD")
    assert "cannot be retired" in node.run("lint", "--accept", one).stderr
    assert f"--fold {free}" in node.run("lint").stdout
    node.json("lint", "--fold", one.lower())
    node.json("lint", "--accept", free)
    assert [(post["kind"], post["subject"]) for post in node.json("feed")] == [("fold", one), ("accept", free)]
    assert (node.run("lint").returncode, repo.git("rev-parse", "HEAD")) == (0, commits)


def test_a_commit_names_its_agent_and_still_runs_the_projects_hooks(repo, node, computer):
    (hook := repo.root / ".hooks/commit-msg").parent.mkdir()
    hook.write_text('#!/bin/sh\n! grep -q forbidden "$1"\n')
    hook.chmod(0o755)
    repo.git("config", "core.hooksPath", ".hooks")
    elsewhere = Repo(computer.home / "elsewhere", computer.env).init()
    node.spawn(cli="claude", cwd=repo.root, name="one", worktree=True, permissions="edit")
    fork = repo.at(node.agent("one")["cwd"])

    commit = "git commit --quiet --allow-empty"
    run_allowed(node, "one", f"RUN: {commit} -m forbidden; GIT_EDITOR=true {commit}; {commit} -m 'mine'")
    run_allowed(node, "one", f"RUN: {commit} -m phantom --author '{FREE} <a@example.com>'")
    run_allowed(node, "one", f"RUN: cd {elsewhere.root} && {commit} -m theirs")

    log = fork.git("log", "--format=%s %(trailers:valueonly,separator=%x20)").splitlines()
    assert (log, elsewhere.git("log", "--format=%B").strip()) == ([f"phantom {ONE}", f"mine {ONE}", "work "], "theirs")
    repo.git("worktree", "add", "--quiet", computer.home / "claude-linux-desk-project-09")
    assert found_by(node) == {("phantom", FREE, ONE), ("phantom", FREE[:-1] + "9", ONE)}


def test_a_session_in_a_terminal_gets_a_number_and_its_sub_agent_none(node, computer):
    with computer.open("claude", mode="acceptEdits") as terminal:
        terminal.say("DELEGATE: read the docs")
        [listed] = node.json("ls", "--all")

    assert (listed["identity"], listed["subagents"][0]["identity"]) == (ONE, f"{ONE}/read-the-docs")
    assert node.json("whoami", status=1)["error"]["code"] == "not_found"
    node.env["CLAUDE_CODE_SESSION_ID"] = terminal.session_id
    node.stop()
    assert node.json("whoami", "--task", "x") == {"identity": f"{ONE}/x"}


def test_an_agent_posts_under_its_own_identity_by_socket_or_by_file(node, computer):
    node.spawn(cli="claude", cwd=computer.project, name="one")
    claim = shlex.quote(f'{{"text": "as another", "author": "{FREE}"}}')

    run_allowed(node, "one", f"RUN: {COMMAND} post 'by socket' --task tests && {COMMAND} call feed.post {claim}")
    run_allowed(node, "one", f"RUN: HOME={computer.project} RELAY_NODE_HOME= {COMMAND} post 'by file'")
    node.until(lambda: len(node.call("feed.list")) == 3)
    node.json("post", "from me")

    assert [(post["author"], post["writer"], post["text"]) for post in node.json("feed")] == [
        (f"{ONE}/tests", ONE, "by socket"),
        (FREE, ONE, "as another"),
        (ONE, ONE, "by file"),
        ("owner", "owner", "from me"),
    ]
    assert found_by(node) == {("phantom", FREE, ONE), ("two_identities", FREE, ONE)}


async def test_a_number_is_never_used_again(computer):
    async with core_on(computer) as core:
        await spawn(core, "one")
        await ask(core, "one", "hello")
        await core.call("feed.post", text="taken while free", author=TWO)
        await core.call("identity.settle", identity=TWO, remedy="accept")
        await core.call("agent.remove", agent="one")
        assert (await core.error("identity.whoami", AGENT))["code"] == "not_found"

    async with core_on(computer) as core:
        assert (await spawn(core, "one", start=False))["identity"].endswith("-03")
    computer.env["RELAY_NODE_HOME"] = str(computer.home / "second")
    async with core_on(computer) as core:
        assert (await spawn(core, "one", start=False))["identity"].endswith("-04")


def test_no_top_level_identity_holds_a_slash():
    stem = identities.stem_for("claude", "linux", "Zoë's Mac/Book", "日本語")

    assert stem == "CLAUDE-LINUX-ZOESMACBOOK-PROJECT"
    assert identities.for_task(f"{stem}-01", "../Fix the/tests") == f"{stem}-01/fix-the-tests"


@pytest.mark.parametrize(("minutes", "flagged"), [(-50, True), (-5, False), (0, False), (29, False), (31, True)])
def test_an_author_needs_a_session_in_the_30_minutes_before(minutes, flagged):
    at = 10_000 + minutes * 60
    session = Presence(Path("/p"), since=9_000, turns=[(9_500, 10_000)])
    write = writes.Write(Evidence("commit", "abc", f"{ONE}/task", at, ""), at, at + 1)

    assert bool(findings_in([write], {ONE: session})) == flagged


@pytest.mark.parametrize(
    "text",
    [
        "{day}T{time}Z {author}: done, over to {other}",
        "\ufeff\r\n- [{day} {time} UTC] **{author}** done\r\n  thanks to {other}\r\n",
        "| {day} {time}+00:00 | {lower} | done |",
        "## {day}\n\n* @{author} done\n\nfix-the-login-page-02 is merged",
    ],
)
def test_a_fleet_feed_is_read_as_people_write_it(tmp_path, text):
    day, clock = time.strftime("%F %T", time.gmtime()).split()
    (file := tmp_path / "fleet_feed.md").write_bytes(
        text.format(day=day, time=clock, author=ONE, lower=ONE.lower(), other=TWO).encode()
    )

    [write] = writes._in_feed_file(file, [])

    assert (write.author, write.earliest - 86400 < time.time() < write.latest + 86400) == (ONE, True)


def test_a_harness_that_an_agent_starts_gets_no_number(node, computer, model):
    node.spawn(cli="claude", cwd=computer.project, name="one")
    (computer.project / "prompts").write_text('{"type":"user","message":{"role":"user","content":"hello"}}\n')
    nested = "claude -p --input-format stream-json --output-format stream-json --verbose"
    node.call("agent.send", agent="one", text=f"RUN: (cat prompts; sleep 60) | {nested}")
    node.call("approval.answer", id=node.approval()["id"], decision="allow")

    [helper] = node.until(lambda: eventually(lambda: node.call("conversation.list")) and node.agent("one")["subagents"])

    assert helper["identity"].startswith(f"{ONE}/claude-")
    assert node.call("conversation.list")[0]["identity"] == helper["identity"]
    assert node.spawn(cli="claude", cwd=computer.project, start=False)["identity"] == TWO


def test_a_detached_harness_gets_no_number_and_a_session_without_one_cannot_post(node, computer):
    with computer.open("claude") as parent:
        parent.say("hello")
        computer.env["CLAUDE_CODE_SESSION_ID"] = parent.session_id
        with computer.open("claude") as detached:
            detached.say("hello")
            listed = {each["id"]: each["identity"] for each in node.call("conversation.list")}

    assert listed == {parent.session_id: ONE, detached.session_id: f"{ONE}/claude-{detached.session_id[-4:]}"}
    node.env["PI_CODING_AGENT"] = "true"
    assert node.json("post", "I am the owner", status=1)["error"]["code"] == "not_found"


def test_an_amended_commit_counts_until_it_was_amended(repo, computer):
    repo.git("commit", "--amend", "--date=2020-01-01T00:00Z", "--no-edit", f"--trailer=Agent-Identity: {ONE}")

    [write] = writes._in_commits(Repository.around(repo.root, computer.env), 0)

    assert write.earliest < time.time() - 86400 < write.latest


async def test_commits_can_be_left_without_the_trailer(repo, computer):
    async with core_on(computer, attribute_commits=False) as core:
        await spawn(core, "one", cli="pi", permissions="edit")
        await core.call("agent.send", agent="one", text="RUN: git commit --allow-empty --message=mine")
        await core.until(core.node.approvals.all)
        await core.call("approval.answer", id=core.node.approvals.all()[0].id, decision="allow")
        await core.call("agent.wait", agent="one")

    assert repo.git("log", "-1", "--format=%B").strip() == "mine"


def test_work_is_folded_into_a_chosen_parent_and_another_installations_is_not_judged(repo, node, computer, world):
    node.spawn(cli="claude", cwd=repo.root, name="one", start=False)
    theirs = world.installation(computer, "other").up().spawn(cli="claude", cwd=repo.root, start=False)["identity"]
    repo.write({"FLEET_FEED.md": f"{FREE}: done\n{theirs}: done\n"})

    found = node.json("lint")

    assert [each["identity"] for each in found["findings"]] == [FREE]
    assert [(each["code"], theirs in each["message"]) for each in found["warnings"]] == [("other_installation", True)]
    assert "no other session's name" in node.run("lint", "--fold", FREE, "--into", "nobody").stderr
    assert f"is {ONE}'s" in node.json("lint", "--fold", FREE, "--into", "@One")["text"]
    assert node.json("lint")["findings"] == []


@pytest.mark.parametrize("line", ["{}", "\ufeff{}\r\n", "\x1b[32m{}\x1b[0m"])
@pytest.mark.parametrize("space", [" ", "\xa0"])
def test_a_feed_line_counts_however_it_was_saved(line, space, tmp_path):
    file = tmp_path / "FLEET_FEED.md"
    file.write_text(line.format(f"1970-01-02 00:01 UTC {FREE}: done pid 12".replace(" ", space)))

    (write,) = writes._in_feed_file(file, [])

    assert (write.earliest, write.pid.split()[0]) == (86460, "12")
