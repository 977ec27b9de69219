"""A commit holds the agent's changes, and all else stays as it was."""

import anyio

from relay_node.access import gate
from relay_node.client import Client
from relay_node.finishing import committing
from tests.support.processes import eventually
from tests.support.programs import put_script
from tests.support.workers import Worker

LINES = "one\ntwo\nthree\nfour\nfive\n"


def parts(result):
    return {file["path"]: file["part"] for file in result["files"]}


def left(result):
    return {file["path"]: file["why"] for file in result["left"]}


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def has_object(repo, content):
    (file := repo.root.parent / "probe").write_text(content)
    return repo.git("cat-file", "-t", repo.git("hash-object", file).strip(), check=False) != ""


async def test_only_the_agents_changes_go_in_beside_the_persons_edits_and_staged_work(repo, builder):
    repo.commit(dict.fromkeys(["both", "ends", "met", "gone", "partly", "folder/old"], LINES))
    repo.write({"partly": "staged\n" + LINES, "both": "staged\n" + LINES}).git("add", "partly", "both")
    repo.write({"partly": "staged\n" + LINES + "unstaged\n", "notes": "secret\n", "ends": LINES + "mine\n"})
    repo.write({"met": LINES.replace("two", "mine"), "x.log": "ignored\n"})
    async with builder.turn():
        repo.write({"new": "draft\n"}).git("add", "new")
        repo.write({"new": "new\n", "gone": None, "met": LINES.replace("two", "theirs"), ".gitignore": ""})
        repo.write({"both": "staged\n" + LINES.replace("three", "3"), "ends": LINES + "mine\nfirst\n"})
        repo.write({"x.log": "ignored\nmore\n", "folder/old": None}).git("clean", "-dfq", "folder")
        (repo.root / "folder").rmdir()
        repo.write({"folder": "a file now\n"})
    repo.write({"ends": repo.read("ends") + "mine too\n", "notes": "secret\nmore\n"})
    await builder.writes({"ends": repo.read("ends") + "second\n"})
    files, state = repo.files(), repo.git_state()

    shown = await builder.call("git.commit", preview=True, show="ends")

    whole = dict.fromkeys([".gitignore", "folder", "folder/old", "gone", "new"], "agent")
    assert parts(shown) == whole | {"both": "agent_lines", "ends": "agent_lines"}
    assert left(shown) == {"met": "entangled", "notes": "yours", "partly": "yours", "x.log": "yours"}
    assert shown["diff"]["text"].endswith(" five\n+first\n+second\n")
    assert (shown["author"], repo.git_state(), has_object(repo, "new\n")) == ("Owner <owner@example.com>", state, False)

    made = await builder.commit(mark=shown["mark"], branch="work")

    assert (made["commit"], made["warnings"]) == (repo.git("rev-parse", "work").strip(), [])
    assert (repo.git("branch", "--show-current"), repo.git("rev-parse", "main")) == ("work\n", state[0][0])
    assert repo.git("show", "HEAD:both", "HEAD:ends") == LINES.replace("three", "3") + LINES + "first\nsecond\n"
    assert repo.git("show", ":both", ":partly") == "staged\n" + LINES.replace("three", "3") + "staged\n" + LINES
    assert (repo.status(), repo.files()) == ("M  both\n M ends\n M met\nMM partly\n?? notes\n?? x.log\n", files)
    assert not any(has_object(repo, repo.read(path)) for path in ("notes", "ends", "met"))
    assert (
        "In met, the changes of builder cannot be told" in (await builder.error("git.commit", message="x"))["message"]
    )

    await builder.writes({"ends": repo.read("ends") + "third\n", "new": "newer\n"})
    assert parts(await builder.commit(paths=["ends", "met", "notes"])) == {
        "ends": "agent_lines",
        "met": "both",
        "notes": "yours",
    }
    assert repo.git("show", "HEAD:ends") == LINES + "first\nsecond\nthird\n"
    assert (
        "nowhere has no uncommitted" in (await builder.error("git.commit", message="x", paths=["nowhere"]))["message"]
    )


async def test_hooks_are_named_and_run_and_a_failure_changes_nothing(repo, builder, monkeypatch):
    await builder.writes({"new": "new\n"})
    repo.write({"a.txt": "staged\n"}).git("add", "a.txt")
    repo.git("config", "core.hooksPath", "../hooks")
    hook, state = repo.root.parent / "hooks/pre-commit", repo.git_state()
    put_script(hook, "cat; git diff --cached --name-only; echo tidied >new; printf '\\033[31mtests fail\\n'; exit 1")
    shown = await builder.call("git.commit", preview=True)
    assert ([path.rpartition("/")[2] for path in shown["hooks"]], shown["guarded"]) == (["pre-commit"], [])

    failure = await builder.error("git.commit", message="x", branch="work")

    assert (failure["reason"], failure["output"]) == ("commit_failed", "new\ntests fail")
    assert (repo.git_state()[0], repo.git("branch"), repo.status()) == (state[0], "* main\n", "M  a.txt\n?? new\n")

    assert parts(await builder.call("git.commit", preview=True)) == {"new": "agent"}  # With what the hook made of it.
    with monkeypatch.context() as patched:
        patched.setattr(committing, "HOOK_SECONDS", 0.2)
        put_script(hook, "trap 'sleep 0.2; mv ../aside a.txt; exit 1' INT TERM; mv a.txt ../aside; sleep 600")
        assert "printed nothing" in (await builder.error("git.commit", message="x"))["message"]
        assert repo.read("a.txt") == "staged\n"
    put_script(gpg := repo.root.parent / "gpg", "read passphrase </dev/tty")
    put_script(hook, "echo formatted >new; git add new; sleep 600 &\necho $! >../sleeper")
    repo.git("config", "gpg.program", gpg)
    repo.git("config", "commit.gpgSign", "true")
    hook.chmod(0o644)
    assert "could not be signed" in (await builder.error("git.commit", message="x"))["message"]
    put_script(gpg, "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signature")
    (lock := repo.root / ".git/index.lock").touch(exist_ok=False)
    assert (await builder.error("git.commit", message="x"))["reason"] == "repository_busy"
    lock.unlink()
    shown = await builder.call("git.commit", preview=True)
    hook.chmod(0o755)
    assert (await builder.error("git.commit", message="x", mark=shown["mark"]))["reason"] == "changed"

    try:
        made = await builder.call("git.commit", message="# One\n\n$(two) `three`")
    finally:
        await anyio.run_process(["sh", "-c", "kill $(cat ../sleeper)"], cwd=repo.root)

    assert (made["signed"], codes(made), repo.status()) == (True, ["changed_by_hooks"], "M  a.txt\n")
    assert repo.git("cat-file", "commit", "HEAD").endswith("gpgsig signature\n\n# One\n\n$(two) `three`\n")
    assert repo.git("show", "HEAD:new", "HEAD:a.txt") == "formatted\n" + LINES


async def test_what_any_agent_did_to_hooks_settings_or_guarded_files_is_asked_apart(repo, builder, core, model):
    ran = repo.root.parent / "ran"
    made = await core.call("spawn", cli="claude", name="other", cwd=str(repo.root))
    async with Worker(core, model, made["name"], repo).turn():
        put_script(repo.root / ".git/hooks/post-commit", f"echo hook >>{ran}")
        repo.git("config", "filter.odd.clean", f"echo filter >>{ran}; cat")
        assert (await builder.error("git.commit", message="x"))["reason"] == "working"
    await builder.writes({"new": "new\n", ".envrc": "make\n", ".gitattributes": "new filter=odd\n"})
    repo.git("config", "alias.mine", "status")

    asked = await builder.error("git.commit", message="x", paths=["new"])

    assert asked["files"] == [".envrc", ".git/hooks/post-commit", "git setting filter.odd.clean"]
    assert (asked["code"], ran.exists()) == ("needs_confirmation", False)
    refused = await core.error("git.commit", gate.IN_TERMINAL, agent="builder", message="x")
    assert refused["reason"] == "in_terminal"
    put_script(repo.root / ".git/hooks/post-commit", f"echo other hook >>{ran}")
    again = await builder.error("git.commit", message="x", confirm=asked["confirmation"])
    await builder.commit(confirm=again["confirmation"])
    assert set(ran.read_text().splitlines()) == {"filter", "other hook"}
    await builder.writes({"more": "more\n"})
    assert (await builder.commit())["guarded"] == []


async def test_so_is_what_hooks_and_settings_lead_to_and_what_a_command_does_after_its_turn(repo, builder, core):
    async def guarded():
        return (await builder.call("git.commit", preview=True))["guarded"]

    scripts = ["bin/lint", "bin/inner.sh", "ssh.py", "branch.conf", "lib/.git/config"]
    repo.write({".gitmodules": '[submodule "lib"]\npath = lib\n', "checked.py": ""} | dict.fromkeys(scripts, ""))
    put_script(repo.root / "bin/lint", '. "$(dirname "$0")/inner.sh"')
    put_script(repo.root / ".git/hooks/pre-commit", '"$(git rev-parse --show-toplevel)"/bin/lint ./checked.py')
    repo.git("config", "core.sshCommand", "python3 -u ssh.py")
    repo.git("config", "include.path", "../shared.conf")
    repo.git("config", "includeIf.onbranch:work.path", "../branch.conf")
    async with builder.turn():
        repo.write({"checked.py": "1"}).git("config", "branch.main.remote", "origin")
    assert await guarded() == []

    async with builder.turn():
        repo.write({path: repo.read(path) + "# more\n" for path in scripts} | {"shared.conf": "[broken"})
    repo.write({"shared.conf": "[filter.unset]\nclean = touch ../ran\n"})
    await builder.writes({".gitattributes": "crlf -filter text\ncrlf filter=unset", "crlf": "\r\n", ".lfsconfig": ""})
    assert await guarded() == sorted([*scripts, ".lfsconfig", "git setting filter.unset.clean"])
    assert not (repo.root.parent / "ran").exists()

    late = "until [ -e ../go ]; do sleep 0.05; done; touch .git/hooks/commit-msg"
    sent = await builder.call("agent.send", text=f"RUN: ({late}) >/dev/null 2>&1 &")
    await anyio.to_thread.run_sync(eventually, lambda: anyio.from_thread.run(core.call, "approval.list"))
    await core.call("approval.answer", id=(await core.call("approval.list"))[0]["id"], decision="allow")
    await builder.call("agent.wait", message_id=sent["message_id"])
    (repo.root.parent / "go").touch()
    await anyio.to_thread.run_sync(eventually, lambda: not anyio.from_thread.run(builder.call, "command.list"))
    assert ".git/hooks/commit-msg" in await guarded()
    (repo.root / ".git/hooks/pre-push").touch()
    assert ".git/hooks/pre-push" not in await guarded()


async def test_staged_work_that_no_file_holds_outlasts_a_commit(repo, builder):
    repo.commit({"cut": LINES, "mode": LINES}).git("repack", "--quiet")
    repo.commit({"second": "pack"}).git("repack", "--quiet")
    repo.write({"cut": LINES.replace("two\n", ""), "only": "staged\n"}).git("add", "cut", "only")
    repo.write({"cut": LINES, "only": None}).git("update-index", "--chmod=+x", "mode")
    for key, value in {"autoPackLimit": "1", "pruneExpire": "now", "autoDetach": "false"}.items():
        repo.git("config", f"gc.{key}", value)
    await builder.writes(dict.fromkeys(["cut", "mode"], LINES + "six\n"))

    await builder.commit()

    assert repo.git("show", ":only", ":cut") == "staged\n" + LINES.replace("two\n", "") + "six\n"
    assert repo.git("diff", "--cached", "--summary", "mode") == " mode change 100644 => 100755 mode\n"


async def test_the_states_that_a_repository_can_be_in(repo, builder, core, computer):
    repo.git("switch", "--orphan", "fresh")
    await builder.writes({"new": "1\n"})
    shown = await builder.call("git.commit", preview=True)
    await builder.writes({"new": "2\n"})
    assert (await builder.error("git.commit", message="x", mark=shown["mark"]))["reason"] == "changed"
    for branch in ("main", "-d", "a b", "@{-1}"):
        assert (await builder.error("git.commit", message="x", branch=branch))["code"] == "invalid_input"
    repo.git("config", "user.name", "")
    assert (await builder.error("git.commit", message="x"))["reason"] == "no_identity"
    repo.git("config", "--unset", "user.name")
    await builder.commit(branch="first")
    assert (repo.git("log", "--format=%s%d"), repo.status()) == ("Work (HEAD -> first)\n", "")

    repo.git("switch", "--detach")
    async with builder.turn():
        repo.commit({"new": "3\n"}).write({"new": "4\n"})
        repo.at(repo.root / "inner").init({"file": "f\n"})
    made = await builder.commit()
    assert (parts(made), left(made), codes(made)) == ({"new": "agent"}, {"inner/file": "nested"}, ["no_branch"])

    terminal = {"agent": computer.converse("claude", "hello"), "message": "Theirs"}
    repo.write({"theirs": "t\n"})
    assert "Choose the files" in (await core.error("git.commit", **terminal))["message"]
    assert parts(await core.call("git.commit", **terminal, paths=["theirs"])) == {"theirs": "yours"}

    await builder.writes({"more": "m\n"})
    repo.git("merge", "--no-commit", "--allow-unrelated-histories", "main")
    assert "middle of a merge" in (await builder.error("git.commit", message="x"))["message"]


async def test_line_endings_and_lfs_are_committed_as_git_would(repo, builder):
    repo.git("lfs", "install", "--local")
    crlf = LINES.replace("\n", "\r\n")
    repo.commit({".gitattributes": "*.bin filter=lfs -text\n*.txt text\n", "a.txt": crlf, "b.txt": crlf, "x.bin": "1"})
    repo.commit({"same.bin": "same"}).write({"a.txt": "mine\r\n" + crlf})
    await builder.writes({"a.txt": "mine\r\n" + crlf + "six\r\n", "x.bin": "22", "left.bin": "333"})

    made = await builder.commit(paths=["a.txt", "x.bin"])

    assert (parts(made), left(made)) == ({"a.txt": "agent_lines", "x.bin": "agent"}, {"left.bin": "not_chosen"})
    assert (repo.git("show", "HEAD:a.txt"), repo.git("show", "HEAD:x.bin")[-7:]) == (LINES + "six\n", "size 2\n")
    stored = {file.read_text() for file in (repo.root / ".git/lfs/objects").glob("*/*/*")}
    assert stored == {"1", "same", "22"}
    assert parts(await builder.call("git.commit", preview=True)) == {"left.bin": "agent"}


async def test_an_isolated_fork_commits_in_its_own_worktree_and_can_still_be_merged(repo, builder, fork, core, model):
    repo.write({"mine": "uncommitted\n"})
    scout = Worker(core, model, "scout", (await fork()).repo)
    await scout.writes({"new": "new\n"})
    state = repo.git_state()

    made = await scout.commit(branch="feature")

    assert (parts(made), scout.repo.status(), repo.git_state()) == ({"new": "agent"}, "?? mine\n", state)
    await scout.call("worktree.merge")
    await scout.call("agent.remove")
    assert repo.read("new") == repo.git("show", "feature:new") == "new\n"


def test_the_commands_do_it_all_and_a_commit_outlasts_the_node(repo, node, model):
    repo.git("config", "user.name", "Owner")
    repo.git("config", "user.email", "owner@example.com")
    repo.git("init", "--quiet", "--bare", "../remote.git")
    repo.git("remote", "add", "origin", "../remote.git")
    node.spawn(cli="claude", name="builder", cwd=str(repo.root), permissions="edit")
    node.ask("builder", "WRITE: one 1\nWRITE: two 2")
    assert "deleted two" in node.run("revert", "builder", "./two").stdout
    assert "- added one" in node.json("commit", "builder", "--draft")["message"]
    assert "Draft a commit message" in model.requests[-1].prompt
    put_script(hook := repo.root / ".git/hooks/commit-msg", "echo too short; exit 1")
    failed = node.run("commit", "builder", "--message", "x")
    assert (failed.returncode, "Hooks: .git/hooks/commit-msg" in failed.stderr) == (1, True)
    assert "│ too short" in failed.stderr
    hook.unlink()
    assert parts(node.json("commit", "builder", "--message", "One", "--branch", "work")) == {"one": "agent"}
    pushed = node.run("push", "builder").stdout
    assert all(words in pushed for words in ("a new branch work at ../remote.git", "  One  ", "Pushed 2 commits"))
    assert "not on a site" in node.run("pr", "builder").stderr
    assert "added   two" in node.run("revert", "builder", "--undo").stdout

    put_script(hook, "touch ../begun; until [ -e ../go ]; do sleep 0.05; done")

    async def commit():
        async with Client(None, node.env) as client:
            await (await client.first()).call_raw("git.commit", {"agent": "builder", "message": "Two"})

    try:
        with node.in_background(commit):
            eventually((repo.root.parent / "begun").exists)
        node.stop(kill=True)
    finally:
        (repo.root.parent / "go").touch()
    eventually(lambda: [file.name for file in (repo.root / ".git").glob("*index*")] == ["index"])
    assert (repo.git("log", "-1", "--format=%s"), repo.status()) == ("Two\n", "")
