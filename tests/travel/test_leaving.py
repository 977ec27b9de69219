"""What a fork takes to another computer, what waits for a confirmation there, and what a failure leaves."""

import pytest

from relay_node.harnesses.codex import carrying
from relay_node.travel import leaving, tidying
from relay_protocol import RelayError
from tests.support.repositories import Repo
from tests.support.travel import clone_of


async def refusal(work):
    with pytest.raises(RelayError) as raised:
        await work
    return raised.value


async def allow(held):
    return True


async def test_the_fork_has_the_sources_commits_and_files_and_the_clone_stays_as_it_is(two, computer, there, repo):
    repo.commit({"pkg/b.txt": "b", "gone.txt": "gone"})
    clone = clone_of(repo, there, "code/shop", "--depth=1").commit({"ahead.txt": "its own"}).write({"a.txt": "dirty"})
    repo.commit({"unpushed.txt": "new"}).write({"a.txt": "crlf\r\n", "gone.txt": None, "é\n.txt": "", "key": "k"})
    repo.write({"wanted.log": "ticked", "secret.log": "stays", ".git/info/attributes": ""})
    (repo.root / "key").chmod(0o600)
    (repo.root / "near").symlink_to("pkg/b.txt")
    source = computer.converse("claude", "first", "second", cwd=repo.root / "pkg")
    builder = await two.home.call("spawn", adopt=source, name="builder", directories=[str(computer.bin)])
    Repo(builder["home"], computer.env).write(
        {"attachments/3f9a01c2-orders.csv": "attached", ".agents/skills/deploy/SKILL.md": "how"}
    )
    await two.home.call("layer.write", agent="builder", instructions="always rhyme")
    second = (await two.home.call("conversation.history", source="builder"))["messages"][-2]
    before = clone.files(), clone.git_state(), repo.files(), repo.git_state()

    asked = {"ignored": ["wanted.log"], "fork_before": second["id"], "request_id": "once"}
    fork, again = await two.fork("builder", **asked), await two.fork("builder", **asked)

    assert again.made == fork.made
    assert (fork.made.cwd, fork.made.draft) == (f"{fork.repo.root}/pkg", "second")
    assert fork.repo.files() == {path: file for path, file in repo.files().items() if path != "secret.log"}
    assert (fork.repo.status(), fork.repo.git("rev-parse", "@")) == (repo.status(), repo.git("rev-parse", "@"))
    assert (clone.files(), clone.git_state(), repo.files(), repo.git_state()) == before
    assert {"ignored_left_behind", "not_carried"} <= set(fork.codes)
    assert "stayed behind: orders.csv." in fork.made.warnings[fork.codes.index("attachments_left_behind")].message
    assert "skills (deploy)" in fork.made.warnings[fork.codes.index("not_carried")].message
    told = there.transcript("claude", fork.made.session_id).read_text()
    assert ("messages did not come along" in told, "did not come along: deploy." in told) == (True, True)
    [agent] = await two.far.call("agent.list")
    assert agent["directories"] == []
    assert (await two.far.call("layer.get", agent=agent["id"]))["instructions"] == "always rhyme"
    assert "second" not in there.transcript("claude", fork.made.session_id).read_text()
    assert (await two.far.call("worktree.compare", agents=[agent["id"]]))[0]["files"] == []
    assert two.leftovers() == []


async def test_nothing_that_could_run_is_laid_out_before_it_is_confirmed(two, computer, there, repo, source):
    repo.commit(
        {"tools/hook": "old", ".mcp.json": '"node $ROOT/mcp.js"', "mcp.js": "old", ".gitignore": "*.local.json"}
    )
    (repo.write({"lint.sh": "old"}).root / ".husky").symlink_to("tools")
    clone = clone_of(repo.commit({"bare/HEAD": "ref: refs/heads/a", "bare/objects/a": "", "bare/refs/a": ""}), there)
    clone.write({".git/hooks/pre-commit": "sh lint.sh"})
    repo.write({"lint.sh": "new"})
    repo.commit({".pi/committed.ts": "run me"}).write({".pi/committed.ts": None, "tools/hook": "behind a link"})
    repo.write({".claude/settings.local.json": "ticked", "sub/.CODEX/config.toml": "untracked", "mcp.js": "new"})
    repo.write({"bare/config": "[core] fsmonitor = ./run", "plain/config": "", "plain/HEAD": ""})
    (repo.root / "CLAUDE.md").symlink_to("../../../.ssh/id")
    two.far.node.home.settings_file.write_text('projects."~/code/shop".setup = "touch ~/set-up"')
    objects, shown = clone.git("count-objects", "-v"), []

    async def change_it_meanwhile(held):
        shown.append(held)
        assert not (there.home / "set-up").exists()
        two.far.node.home.settings_file.write_text('projects."~/code/shop".setup = "touch ~/set-up ~/too"')
        return True

    error = await refusal(two.fork(source, ignored=[".claude"]))

    held = [".claude/settings.local.json", ".pi/committed.ts", "CLAUDE.md", "bare/config", "lint.sh", "mcp.js"]
    held += ["sub/.CODEX/config.toml", "tools/hook"]
    assert (error.code, error.data["files"], error.data["setup"]) == ("needs_confirmation", held, "touch ~/set-up")
    assert all(f"+{text}" in error.data["diff"] for text in ("run me", "behind a link", "ticked", "untracked"))
    assert (await two.far.call("agent.list"), two.leftovers(), clone.leftovers()) == ([], [], (0, []))
    assert (clone.git("count-objects", "-v"), there.transcripts()) == (objects, set())
    await two.fork(source, ignored=[".claude"], confirm=change_it_meanwhile)
    assert [each.setup for each in shown] == ["touch ~/set-up", "touch ~/set-up ~/too"]
    assert (there.home / "too").exists()


async def test_a_clone_is_found_or_chosen_or_sent_and_a_failure_leaves_nothing(two, computer, there, repo, monkeypatch):
    origin = repo.commit({".envrc": "committed long ago"})
    origin.git("clone", "--quiet", "--depth=1", f"file://{repo.root}", computer.home / "shallow")
    source = computer.converse("codex", "hello", cwd=computer.home / "shallow", mode="danger-full-access")
    with monkeypatch.context() as smaller:
        smaller.setattr(leaving, "MAX_REPOSITORY_BYTES", 10)
        assert "Clone the project" in (await refusal(two.fork(source))).message
    assert (await refusal(two.fork(source))).data["files"] == [".envrc"]
    assert two.leftovers() == []
    sent = await two.fork(source, confirm=allow, name="sent")
    assert (sent.repo.files(), sent.repo.status(), sent.made.permissions) == (repo.files(), "", "edit")
    assert (await refusal(two.fork(source))).data["files"] == [".envrc"], "a sent repository is nobody's own"
    sent.repo.git("branch", "kept")
    clone = sent.repo.at(sent.made.worktree.source)
    await two.far.call("agent.remove", agent="sent")
    await two.far.node.tidier._expire(two.far.node.worktrees.all()[0], before=float("inf"))
    await tidying.sweep(two.far.node.worktrees, before=float("inf"))
    with monkeypatch.context() as without_git:
        without_git.setattr(two.far.node.worktrees, "environ", {"PATH": "/nowhere"})
        await tidying.sweep(two.far.node.worktrees, before=float("inf"))
    clone.git("branch", "--delete", "--force", "kept")
    await tidying.sweep(two.far.node.worktrees, before=float("inf"))
    assert two.leftovers() == []

    clones = [clone_of(repo, there, name) for name in ("one", "src/a/two")]
    other = Repo(there.project, there.env).init({"x": "x"})
    assert (await refusal(two.fork(source))).data["folders"] == [str(clone.root) for clone in clones]
    assert (await refusal(two.fork(source, cwd=str(other.root)))).data["reason"] == "another_project"
    assert (await refusal(two.fork(source, cwd="~/one", permissions="full"))).code == "spawn_invalid_input"
    repo.at(computer.home / "shallow").commit({"unpushed.txt": "new"})
    there.misbehave("codex", start="crash")
    before = clones[0].git("count-objects", "-v"), there.transcripts()
    assert (await refusal(two.fork(source, cwd="~/one"))).code == "spawn_failed"
    assert (clones[0].git("count-objects", "-v"), there.transcripts()) == before
    assert (clones[0].leftovers(), two.leftovers(), await two.far.call("agent.list")) == ((0, []), [], [])


async def test_a_secret_travels_in_the_clear_only_to_a_clone_that_has_its_filter(two, computer, there, repo, source):
    scramble = [("config", f"filter.crypt.{way}", "tr a-z n-za-m") for way in ("clean", "smudge")]
    for setting in scramble:
        repo.git(*setting)
    repo.commit({".gitattributes": "*.key filter=crypt", "a.key": "heron", "sparse/far.txt": "not checked out"})
    clone = clone_of(repo, there)
    repo.write({"new.key": "egret"}).git("sparse-checkout", "set", "elsewhere")

    locked = await two.fork(source)
    for setting in scramble:
        clone.git(*setting)
    unlocked = await two.fork(source)

    assert (locked.repo.read("a.key"), "new.key" in locked.repo.files()) == ("ureba", False)
    assert ("filter_missing" in locked.codes, "filter_missing" in unlocked.codes) == (True, False)
    assert (unlocked.repo.read("a.key"), unlocked.repo.status()) == ("heron", "?? new.key\n")


async def test_a_large_codex_thread_travels_from_its_last_compaction(two, computer, there, monkeypatch):
    with computer.open("codex") as conversation:
        conversation.say("SAY: forgotten")
        conversation.compact()
        conversation.say("SAY: remembered")
    monkeypatch.setattr(carrying, "MAX_WHOLE_BYTES", 0)

    fork = await two.fork(conversation.session_id, cwd="~/project")

    said = [each["text"] for each in (await two.far.call("conversation.history", source=fork.made.id))["messages"]]
    assert ("forgotten" in said, "remembered" in said) == (False, True)
    assert '"compacted"' in there.transcript("codex", fork.made.session_id).read_text()


async def test_a_source_in_no_repository_takes_only_its_conversation(two, there, source, monkeypatch):
    assert (await refusal(two.fork(source))).data["reason"] == "folder_needed"

    fork = await two.fork(source, cwd="~/project", fork_into="pi")

    assert (fork.made.cli, fork.made.cwd, fork.made.worktree) == ("pi", str(there.project), None)
    assert {"converted", "no_files"} <= set(fork.codes)
    assert "heron" in there.transcript("pi", fork.made.session_id).read_text()

    async def released(call, params):
        raise RelayError("method_not_found", "This node has no method `travel.locate`.")

    monkeypatch.setitem(two.far.node.api.handlers, "travel.locate", released)
    assert "server's relay-node is too old" in (await refusal(two.fork(source))).message
