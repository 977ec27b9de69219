"""Worktrees that are made while the sheet is open: never stale, and never left behind."""

import anyio
import pytest

from tests.support.core import PHONE
from tests.support.nodes import REAL_CLIS
from tests.support.processes import harnesses_of


def nothing_but(home, repo):
    """What prepared forks could leave."""
    return repo.leftovers(), sorted(path for folder in ("worktrees", "agents") for path in (home / folder).glob("*"))


async def test_whatever_happens_before_confirming_the_fork_gets_the_files_of_that_moment(core, repo, source):
    """With a set-up command, only the worktree is prepared, which keeps this cheap."""
    log = repo.root.parent / "set-up.log"
    core.node.home.settings_file.write_text(f'projects."~".setup = "echo ran >> {log}"')
    repo.write({"secret.log": "old", "gone.log": "", "private": "", "old.txt": ""})
    (repo.root / "private").chmod(0o600)
    await core.call("ignored.choose", source=source, copy=["secret.log", "gone.log"])

    def as_it_is(folder):
        return folder.files(), folder.status(), folder.git("rev-parse", "HEAD")

    async def prepare():
        assert (await core.call("spawn.prepare", fork_from=source, worktree=True))["prepared"]
        [fork] = core.node.prepared.waiting
        copy = repo.at(fork.copy.own.place.root)
        assert as_it_is(copy) == as_it_is(repo)
        return copy

    copy = await prepare()
    untouched = (copy.root / ".gitignore").stat().st_ino
    for change in (
        lambda: repo.write({"secret.log": "new", "gone.log": None}),
        lambda: (repo.root / "private").chmod(0o644),
        lambda: repo.commit({"a.txt": "committed", "old.txt": None, "old.txt/now-a-folder": ""}),
        lambda: copy.write({"a.txt": "tampered", "stray": ""}),
    ):
        change()
        assert (await prepare()).root == copy.root
    assert (copy.root / ".gitignore").stat().st_ino == untouched
    repo.git("worktree", "remove", "--force", copy.root)
    await prepare()
    inner = repo.at(repo.root / "inner").init({"b.txt": "b"})
    await prepare()
    inner.commit({})
    repo.write({"last.txt": "just before confirming"})
    assert not log.exists()

    made = await core.call("spawn", fork_from=source, worktree=True, name="renamed", task="SAY: hello")

    assert (made["cwd"], as_it_is(copy), log.read_text()) == (str(copy.root), as_it_is(repo), "ran\n")
    assert copy.at(copy.root / "inner").git("rev-parse", "HEAD") == inner.git("rev-parse", "HEAD")
    branch = made["worktree"]["branch"]
    assert repo.leftovers() == (1, [branch])
    assert (branch.startswith("relay-node/renamed-"), branch.endswith(made["identity"])) == (True, True)
    [compared] = await core.call("worktree.compare", agents=["renamed"])
    assert (compared["files"], compared["task"]) == ([], "SAY: hello")

    await core.call("agent.wait", agent="renamed")
    await core.call("spawn.prepare", fork_from="renamed", worktree=True)
    await core.call("agent.remove", agent="renamed", discard=False)


async def test_its_harness_is_kept_only_while_the_files_and_the_conversation_are_the_same(core, repo):
    async def say(agent, text):
        await core.call("agent.send", agent=agent, text=text)
        return (await core.call("agent.wait", agent=agent))["reply"]

    await core.call("spawn", cli="pi", cwd=str(repo.root), name="builder")
    await say("builder", "the code word is heron")
    repo.write({"new.txt": ""})
    for change, word in (("index", "heron"), ("file", "heron"), ("conversation", "egret")):
        await core.call("spawn.prepare", fork_from="builder", worktree=True)
        [early] = core.node.prepared.waiting
        copy = repo.at(early.draft.cwd)
        if change == "index":
            repo.git("add", "new.txt")
        elif change == "file":
            repo.write({"new.txt": "edited"})
        else:
            copy.write({"by-a-hook.log": ""})
            await say("builder", f"the code word is {word}")

        made = await core.call("spawn", fork_from="builder", worktree=True, name=change)

        assert (made["cwd"], made["id"] == early.draft.id) == (str(copy.root), change == "index")
        assert (copy.files(), copy.status()) == (repo.files(), repo.status())
        assert copy.git("branch", "--show-current").startswith(f"relay-node/{change}-")
        assert await say(change, "what is the code word?") == f"The code word is {word}."
    assert len(repo.leftovers()[1]) == 3


async def test_no_harness_starts_early_in_a_copy_with_hooks_or_is_kept_for_another_branch(core, repo, source):
    repo.write({".claude/settings.json": '{"hooks": {}}'})
    for name, choices, starts in (("hooked", {}, False), ("converted", {"fork_into": "codex"}, True)):
        assert (await core.call("spawn.prepare", fork_from=source, worktree=True, **choices))["prepared"]
        [early] = core.node.prepared.waiting
        assert early.has_harness is starts

        made = await core.call("spawn", fork_from=source, worktree=True, name=name, **choices)

        assert (made["cwd"], made["id"] == early.draft.id) == (early.draft.cwd, False)


async def test_a_sheet_that_closes_at_any_moment_leaves_nothing(core, computer, repo, source):
    prepared = core.node.prepared
    for is_due in (
        lambda: prepared._asking or prepared.waiting,
        lambda: prepared.waiting,
        lambda: any(fork.running.session for fork in prepared.waiting),
    ):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: core.call("fanout.prepare", PHONE, fork_from=source, attempts=[{}, {}]))
            while not is_due():  # noqa: ASYNC110
                await anyio.sleep(0.005)
            await core.call("spawn.discard", PHONE, fork_from=source)

        assert (nothing_but(core.node.home.path, repo), len(computer.transcripts())) == (((0, []), []), 1)


@pytest.mark.real
@pytest.mark.parametrize("programs", [REAL_CLIS], ids=["real"])
def test_a_mixed_fan_out_takes_what_was_prepared_and_a_crash_leaves_none(computer, repo, node, model):
    source = computer.converse("codex", "the code word is heron")
    mixed = ("--into", "", "--into", "claude", "--into", "pi", "--effort", "high", "--effort", "", "--effort", "")
    assert node.json("fanout", source, *mixed, "--prepare")["prepared"]
    early = harnesses_of(node)
    assert (len(early), len(computer.transcripts()), repo.leftovers()[0]) == (3, 4, 3)
    assert (node.call("agent.list"), len(node.call("conversation.list")), len(model.requests)) == ([], 1, 1)

    forks = node.json("fanout", source, "what is the code word?", *mixed, "--wait")

    assert {fork["id"]: harnesses_of(node)[fork["id"]] for fork in forks} == early
    assert [(fork["cli"], fork["effort"] == "high", fork["reply"]) for fork in forks] == [
        (cli, cli == "codex", "The code word is heron.") for cli in ("codex", "claude", "pi")
    ]
    for fork in forks:
        assert any(f"You now work in {fork['cwd']}," in request.text for request in model.requests)
    assert "codex · mock-model · high" in node.run("compare", source).stdout

    kept = nothing_but(node.home, repo), computer.transcripts()
    node.call("fanout.prepare", fork_from=source, attempts=[{}, {}])
    assert len(computer.transcripts()) == len(kept[1]) + 2
    node.restart(kill=True)
    assert (nothing_but(node.home, repo), computer.transcripts()) == kept
