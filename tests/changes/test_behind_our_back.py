"""People move, stash, clean and prune without telling the node, and do two things at once."""

import shutil

import anyio
import pytest

from relay_node.changes import tidying
from relay_node.storage import backups
from relay_node.storage.home import Home
from relay_protocol import RelayError
from tests.support.core import core_on


async def is_at_stake(core, name="scout"):
    [compared] = await core.call("worktree.compare", agents=[name])
    return compared["unmerged"]


async def remove_together(core, names, **params):
    """Return the codes of the refusals."""
    refusals = []

    async def remove(name):
        try:
            await core.call("agent.remove", agent=name, **params)
        except RelayError as error:
            refusals.append(error.code)

    async with anyio.create_task_group() as tasks:
        for name in names:
            tasks.start_soon(remove, name)
    return refusals


@pytest.mark.parametrize("order", [("scout", "helper"), ("helper", "scout")], ids="-".join)
async def test_a_fork_removed_together_with_its_plain_fork_gets_the_warning_and_both_come_back(repo, fork, core, order):
    files = (scout := await fork()).repo.write({"new": "n"}).files()
    await core.call("spawn", fork_from="scout", name="helper")

    assert await remove_together(core, order) == ["needs_confirmation"]
    await remove_together(core, order, discard=True)

    assert sorted(each["name"] for each in await core.call("worktree.removed")) == ["helper", "scout"]
    for name in order:
        await core.call("worktree.recover", agent=name)
        await core.call("agent.send", agent=name, text="who are you?")
        assert (await core.call("agent.wait", agent=name))["reply"] == f"I am @{name}."
    assert (scout.repo.files(), await core.call("worktree.removed")) == (files, [])


async def test_a_restore_that_drops_a_worktrees_heir_leaves_it_to_the_agent_that_is_back(repo, computer):
    home = Home.of(computer.env)
    async with core_on(computer) as core:
        made = await core.call("spawn", fork_from=computer.converse("claude", "hello"), worktree=True, name="scout")
        files = repo.at(made["cwd"]).write({"new": "n"}).files()
        backup = await core.call("node.backup")
        await core.call("spawn", fork_from="scout", name="helper")
        await core.call("agent.remove", agent="scout")
    backups.stage(home, home.path / backup["path"])
    backups.restore_staged(home)

    async with core_on(computer) as core:
        assert await core.call("worktree.removed") == []
        assert repo.at(made["cwd"]).files() == files
        assert (await core.error("agent.remove", agent="scout"))["files"] == ["new"]


async def test_a_fork_that_has_strayed_into_anothers_worktree_does_not_get_that_too(repo, fork, core):
    scout = await fork()
    scout.repo.write({"new": "n"})
    await fork(name="stray")
    core.node.roster.get("stray").amend(cwd=str(scout.repo.root))

    assert (await core.error("agent.remove", agent="scout"))["reason"] == "in_use"

    await core.call("agent.remove", agent="stray")
    assert (await core.error("agent.remove", agent="scout"))["files"] == ["new"]


@pytest.mark.parametrize("worktree", [False, True], ids=["plain", "isolated"])
async def test_no_fork_starts_in_a_worktree_that_is_being_removed(repo, fork, core, worktree):
    scout, outcomes = await fork(), {}

    async def attempt(method, **params):
        try:
            outcomes[method] = await core.call(method, **params) and "done"
        except RelayError as error:
            outcomes[method] = error.code

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: attempt("agent.remove", agent="scout", discard=True))
        tasks.start_soon(lambda: attempt("spawn", fork_from="scout", name="helper", worktree=worktree))

    assert list(outcomes.values()).count("done") == 1, outcomes
    assert scout.repo.root.exists() == (outcomes["spawn"] == "done")


@pytest.mark.parametrize("done", ["move", "remove", "move and remove", "delete", "delete and prune"])
async def test_commits_outlast_a_worktree_that_git_was_told_to_move_or_remove(repo, fork, core, done):
    copy = (await fork()).repo.commit({"work": "w"})
    commit = copy.git("rev-parse", "HEAD")
    if done in ("move", "remove"):
        repo.git("worktree", done, copy.root, *[repo.root.parent / "elsewhere"] * (done == "move"))
    elif done == "move and remove":
        repo.git("worktree", "move", copy.root, "../elsewhere")
        await core.call("worktree.compare", agents=["scout"])
        repo.git("worktree", "remove", "../elsewhere")
    else:
        shutil.rmtree(copy.root)
        repo.git("worktree", "prune" if "prune" in done else "list")

    assert (await core.error("agent.remove", agent="scout"))["code"] == "needs_confirmation"
    await core.call("agent.remove", agent="scout", discard=True)
    repo.git("gc", "--quiet", "--prune=now")

    back = repo.at((await core.call("worktree.recover", agent="scout"))["cwd"])
    assert (back.git("rev-parse", "HEAD"), back.read("work"), back.status()) == (commit, "w", "")


async def test_a_worktree_that_the_person_moved_is_followed_and_never_deleted(repo, fork, core, merged, monkeypatch):
    copy, elsewhere = (await fork()).repo, repo.at(repo.root.parent / "elsewhere")
    repo.git("worktree", "move", copy.root, elsewhere.root)
    elsewhere.commit({"work": "w"})

    assert await merged() == ["work"]
    assert (await core.call("agent.remove", agent="scout"))["cwd"] == str(elsewhere.root)
    monkeypatch.setattr(tidying, "DAY", 0)
    await core.node.tidier.sweep()

    assert (await core.call("worktree.removed"), elsewhere.git("show", "HEAD:work")) == ([], "w")


async def test_a_worktree_that_was_pruned_while_it_was_away_works_again(repo, fork, merged):
    copy = (await fork()).repo.commit({"committed": "c"}).write({"loose": "l"})
    copy.root.rename(away := repo.root.parent / "away")
    repo.git("worktree", "prune")
    away.rename(copy.root)

    assert (await merged(), copy.status()) == (["committed", "loose"], "?? loose\n")


async def test_a_removed_forks_commits_outlast_a_rewritten_history_and_leave_the_repository(repo, fork, core):
    copy = (await fork()).repo.commit({"work": "w"}).write({"staged": "s", "later": "l"})
    copy.git("add", "staged"), copy.git("add", "--intent-to-add", "later")
    state = copy.git("log"), copy.status()
    await core.call("agent.remove", agent="scout", discard=True)
    assert repo.git("for-each-ref", "--format=%(refname)") == "refs/heads/main\n"
    repo.write({"a.txt": "rewritten"}).git("commit", "--all", "--amend", "--message=rewritten")
    repo.git("reflog", "expire", "--expire=now", "--all"), repo.git("gc", "--quiet", "--prune=now")

    await core.call("worktree.recover", agent="scout")

    assert (copy.git("log"), copy.status()) == state
    copy.git("fsck", "--strict")


@pytest.mark.parametrize("how", [("clean", "-fd"), ("stash", "-u")], ids=lambda how: how[0])
async def test_merged_work_that_the_source_has_lost_is_named_and_can_be_had_again(repo, fork, core, merged, how):
    (await fork()).repo.write({"new": "n"})
    await merged()
    assert not await is_at_stake(core)
    repo.git(*how)

    refusal = await core.error("agent.remove", agent="scout")
    again = await core.call("worktree.merge", agent="scout")

    assert "no longer has what was merged from scout: new." in refusal["message"]
    assert (again["again"], again["lacking"], repo.read("new")) == (True, ["new"], "n")
    await core.call("agent.remove", agent="scout")


async def test_a_later_merge_brings_only_what_is_new_and_names_the_rest(repo, fork, core, merged):
    copy = (await fork()).repo.write({"unwanted": "u", "wanted": "w\n"})
    await merged()
    repo.write({"unwanted": None})
    copy.write({"newer": "n"})

    later = await core.call("worktree.merge", agent="scout")

    assert ([file["path"] for file in later["files"]], later["lacking"]) == (["newer"], ["unwanted"])
    repo.write({"wanted": None})
    copy.write({"wanted": "w\nmore\n"})
    assert await merged() == ["unwanted", "wanted"]


@pytest.mark.parametrize(
    ("then", "at_stake"),
    [
        (lambda repo: repo.write({"new": "one\ntwo\nmore\n"}), False),
        (lambda repo: repo.write({"new": None, "renamed": "one\ntwo\n"}), False),
        (lambda repo: repo.commit({}).commit({"new": None}), False),
        (lambda repo: repo.commit({}).write({"new": "rewritten\n"}), False),
        (lambda repo: repo.write({"new": "rewritten\n"}), True),
        (lambda repo: shutil.rmtree(repo.root / ".git"), True),
    ],
    ids=["added to", "renamed", "committed and deleted", "committed and rewritten", "rewritten", "no repository"],
)
async def test_merged_work_is_safe_while_the_source_or_its_history_has_it(repo, fork, core, merged, then, at_stake):
    (await fork()).repo.write({"new": "one\ntwo\n"})
    await merged()

    then(repo)

    assert await is_at_stake(core) == at_stake


async def test_work_that_the_person_took_by_hand_is_safe(repo, fork, core):
    scout = await fork()
    scout.repo.commit({"new": "n"})
    assert "new" in (await core.error("agent.remove", agent="scout"))["files"]

    repo.git("merge", scout.worktree["branch"])

    await core.call("agent.remove", agent="scout")
    assert (await core.call("agent.list"), repo.read("new")) == ([], "n")


@pytest.mark.parametrize("hidden", ["deleted since", "only staged", "on the branch that it left", "in a nested one"])
async def test_work_that_only_the_forks_git_has_is_unmerged_even_after_a_merge(repo, fork, core, merged, hidden):
    copy = (await fork()).repo
    if hidden == "in a nested one":
        copy.at(copy.root / "nested").init({"work": "w"})
    elif hidden == "only staged":
        copy.write({"work": "w"}).git("add", "work")
    else:
        copy.commit({"work": "w"})
    if hidden == "on the branch that it left":
        copy.git("switch", "--detach", "HEAD~")
    (copy.root / "work").unlink(missing_ok=True)
    copy.write({"other": "o"})

    await merged()

    assert (await core.error("agent.remove", agent="scout"))["code"] == "needs_confirmation"


@pytest.mark.parametrize("also", [{}, {"new": "n"}], ids=["whole", "in part"])
async def test_an_undo_of_a_merge_that_is_stashed_stays(repo, fork, core, merged, also):
    before = repo.files()
    (await fork()).repo.write({"a.txt": "fork", **also})
    await merged()
    repo.git("stash")
    if also:
        await core.call("worktree.undo", agent="scout")

    refusal = await core.error("worktree.undo", agent="scout")

    assert (refusal["reason"], "stashed" in refusal["message"]) == ("nothing_to_undo", True)
    repo.git("stash", "pop")
    await core.call("worktree.undo", agent="scout")
    assert (repo.files(), (await core.error("worktree.undo", agent="scout"))["reason"]) == (before, "not_merged")


async def test_a_renamed_project_is_named_and_can_be_pointed_to(repo, computer, fork, core, merged):
    library = repo.at(repo.root.parent / "library").init({"lib.txt": "lib"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "vendor")
    repo.commit({})
    await core.call("spawn", cli="claude", cwd=str(repo.root), name="builder")
    scout, gone = await fork(), await fork(name="gone")
    scout.repo.write({"new": "n"}), gone.repo.commit({"kept": "k"})
    await core.call("agent.remove", agent="gone", discard=True)
    renamed = repo.at(repo.root.rename(repo.root.with_name("renamed")))

    for method, name in (("diff", "scout"), ("merge", "scout"), ("recover", "gone")):
        refusal = await core.error(f"worktree.{method}", agent=name)
        assert refusal["message"].startswith(f"The project's folder, {repo.root}, no longer exists.")
    [compared] = await core.call("worktree.compare", agents=["scout"])
    assert compared["missing"] == {"folder": str(repo.root), "moved_to": str(renamed.root)}
    assert "another repository" in (await core.error("worktree.relocate", agent="gone", folder="~/library"))["message"]

    moved = await core.call("worktree.relocate", agent="gone", folder="~/renamed")

    assert moved == {"old": str(repo.root), "new": str(renamed.root)}
    assert (await merged(), renamed.read("new"), scout.repo.status()) == (["new"], "n", "?? new\n")
    await core.call("worktree.recover", agent="gone")
    assert (gone.repo.git("show", "HEAD:kept"), gone.repo.status()) == ("k", "")
    assert (await core.call("agent.get", agent="builder"))["cwd"] == str(renamed.root)


async def test_a_fork_removed_while_its_project_was_away_comes_back(repo, fork, core):
    copy = (await fork()).repo.commit({"work": "w"}).write({"loose": "l"})
    renamed = repo.at(repo.root.rename(repo.root.with_name("renamed")))
    assert (await core.error("agent.remove", agent="scout"))["code"] == "needs_confirmation"
    await core.call("agent.remove", agent="scout", discard=True)
    renamed.git("worktree", "prune")

    await core.call("worktree.relocate", agent="scout", folder=str(renamed.root))
    await core.call("worktree.recover", agent="scout")

    assert (copy.git("show", "HEAD:work"), copy.status()) == ("w", "?? loose\n")


async def test_a_forks_folder_that_was_moved_by_hand_can_be_pointed_to(repo, fork, core, merged):
    copy = (await fork()).repo.write({"work": "w"})
    elsewhere = repo.at(copy.root.rename(repo.root.parent / "elsewhere"))
    assert f"{copy.root}, no longer exists" in (await core.error("worktree.merge", agent="scout"))["message"]

    await core.call("worktree.relocate", agent="scout", folder=str(elsewhere.root))

    assert (await merged(), str(elsewhere.root) in repo.git("worktree", "list")) == (["work"], True)


async def test_an_empty_git_folder_above_makes_no_repository(computer, core):
    (computer.home / ".git").mkdir()

    refusal = await core.error("spawn", fork_from=computer.converse("claude", "hello"), worktree=True)

    assert refusal["reason"] == "not_a_repository"


@pytest.mark.parametrize("cleaned", ["before", "after"])
async def test_resolving_a_conflict_neither_deletes_nor_forgets_what_was_merged_before(
    repo, fork, core, merged, cleaned
):
    copy = (await fork()).repo.write({"first": "f"})
    await merged()
    repo.write({"a.txt": "source\n", **({"first": None} if cleaned == "before" else {})})
    copy.write({"a.txt": "fork\n"})

    await core.call("worktree.resolve", agent="scout")

    assert copy.write({"a.txt": "both\n"}).read("first") == "f"
    assert await merged(wait=True) == ["a.txt"]
    repo.git("clean", "--force")
    repo.write({"empty": ""})
    assert (await is_at_stake(core), await merged()) == (True, ["first"])


async def test_a_recovered_fork_leaves_a_branch_that_the_person_is_on_now(repo, fork, core):
    copy = (await fork()).repo
    copy.git("switch", "--create", "feature")
    await core.call("agent.remove", agent="scout")
    repo.git("switch", "feature")

    await core.call("worktree.recover", agent="scout")

    assert (copy.commit({"new": "n"}).git("branch", "--show-current"), repo.status()) == ("", "")


async def test_no_fork_is_recovered_into_another_project_that_took_its_projects_place(repo, fork, core):
    copy = (await fork()).repo.commit({"work": "w"})
    await core.call("agent.remove", agent="scout", discard=True)
    old = repo.root.rename(repo.root.with_name("old"))
    objects = repo.init({"other": "o"}).git("count-objects")

    assert (await core.error("worktree.recover", agent="scout"))["reason"] == "folder_missing"

    await core.call("worktree.relocate", agent="scout", folder=str(old))
    await core.call("worktree.recover", agent="scout")
    assert (copy.git("show", "HEAD:work"), repo.git("count-objects")) == ("w", objects)


async def test_a_fork_whose_source_was_a_worktree_that_is_gone_can_be_given_another(repo, fork, core, merged):
    repo.git("worktree", "add", "--quiet", "../feature")
    (await fork(cwd=repo.root.with_name("feature"))).repo.write({"new": "n"})
    repo.git("worktree", "remove", "../feature")

    moved = await core.call("worktree.relocate", agent="scout", folder=str(repo.root))

    assert (moved["new"], await merged(), repo.read("new")) == (str(repo.root), ["new"], "n")
