"""Random edits on both sides, then random merges, undos, removals, reverts and commits."""

import os
import random
import re
import shutil

import anyio
import pytest

from relay_protocol import RelayError

NAMES = (
    "a.txt",
    "b.txt",
    "d",
    "d/e.txt",
    "d/f/g.txt",
    "x.log",
    "d/y.log",
    "sp ace",
    "é.txt",
    ".gitignore",
    ".gitattributes",
)
BEHIND_OUR_BACK = ("stash", "stash -u", "clean -fd", "checkout .", "worktree prune", "gc --prune=now", "commit -am x")
UNIQUE = re.compile(rb"<\d+>")
RULES = {
    ".gitignore": ("", "*.log\n", "d/\n", "b.txt\n*.log\n"),
    ".gitattributes": ("* text=auto\n", "* text eol=crlf\n", "* merge=union\n"),
}


class Editor:
    """Each line that it writes is unique, so a line that is missing was lost."""

    def __init__(self, seed):
        self.choose, self._count = random.Random(seed), 0

    def edit(self, repo, times, *, git=True):
        for _ in range(times):
            name, what = (
                self.choose.choice(NAMES),
                self.choose.choice(["line"] * 6 + ["binary", "delete", "link", "mode"] + ["git"] * 2 * git),
            )
            path = repo.root / name
            if what == "git":
                repo.git(
                    *self.choose.choice(
                        [
                            ("add", "--all"),
                            ("commit", "-am", "x"),
                            ("add", "-f", name),
                            ("update-index", "--assume-unchanged", name),
                        ]
                    ),
                    check=False,
                )
            elif name in RULES:
                path.write_text(self.choose.choice(RULES[name]))
            elif what == "mode" and path.is_file() and not path.is_symlink():
                path.chmod(self.choose.choice([0o600, 0o644, 0o755]))
            else:
                self._replace(repo.root, path, what)

    def _replace(self, root, path, what):
        lines = path.read_bytes().splitlines(keepends=True) if path.is_file() and not path.is_symlink() else []
        for step in (root / part for part in (path.relative_to(root), *path.relative_to(root).parents[:-1])[::-1]):
            if step.is_symlink() or (step.is_file() and step != path):
                step.unlink()
        if path.is_dir():
            shutil.rmtree(path)
        if what in ("delete", "link"):
            path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        if what == "link":
            path.symlink_to(self._unique("to").decode())
        elif what != "delete":
            fresh = [
                self._unique("\0" if what == "binary" else "") + self.choose.choice([b"\n", b"\r\n"])
                for _ in range(1 if lines else 9)
            ]
            at = self.choose.randint(0, len(lines))
            path.write_bytes(b"".join([*lines[:at], *fresh, *lines[at:]]))

    def _unique(self, start):
        self._count += 1
        return f"{start}<{self._count}>".encode()


def lines_in(files):
    contents = (content for path, (_, content) in files.items() if path not in RULES)
    return {
        line
        for content in contents
        for line in ([content] if isinstance(content, str) else content.splitlines(keepends=True))
    }


def contents_of(files):
    return {path: (mode if mode == "link" else mode & 0o100, content) for path, (mode, content) in files.items()}


async def attempt(core, method, agent="scout", **params):
    try:
        return await core.call(method, agent=agent, **params)
    except RelayError as error:
        refused = error.data.get("reason") in ("in_the_way", "not_merged", "nothing_to_undo", "nothing_to_commit")
        if not refused and error.code not in ("merge_conflict", "needs_confirmation", "not_found"):
            raise
    return None


def visible_in(repo):
    shown = repo.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    return {path: file for path, file in repo.files().items() if path in shown}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.thorough_but("0", "1", "2", "3")
async def test_no_byte_is_lost_by_fork_merge_undo_or_remove(repo, fork, core, seed):
    editor = Editor(seed)
    editor.edit(repo.write({"a.txt": None}), 15)
    files, state = repo.files(), repo.git_state()

    copy = (await fork()).repo
    assert (repo.files(), repo.git_state(), copy.files()) == (files, state, visible_in(repo))

    shared, written_by_fork = lines_in(copy.files()), set()
    for _ in range(3):
        editor.edit(repo, editor.choose.randint(0, 3))
        editor.edit(copy, editor.choose.randint(0, 3))
        before, forks, state = repo.files(), copy.files(), repo.git_state()
        written_by_fork |= lines_in(forks) - lines_in(files)

        merged = await attempt(core, "worktree.merge")

        assert (copy.files(), repo.git_state()) == (forks, state)
        if not (merged and merged["files"]):
            assert repo.files() == before
            continue
        # Only what the fork itself has deleted may go, and all that it has written arrives.
        assert lines_in(before) - lines_in(repo.files()) <= shared - lines_in(forks)
        assert lines_in(visible_in(copy)) - shared <= lines_in(repo.files())
        if editor.choose.random() < 0.5:
            await core.call("worktree.undo", agent="scout")
            assert contents_of(repo.files()) == contents_of(before)
        else:
            shared |= lines_in(forks) & lines_in(repo.files())

    before, forks, visible = repo.files(), copy.files(), visible_in(copy)
    if await attempt(core, "agent.remove"):
        assert lines_in(visible) <= shared | lines_in(before)
    else:
        await core.call("agent.remove", agent="scout", discard=True)
    assert repo.files() == before
    if (await core.call("worktree.removed"))[0]["merged"]:
        await attempt(core, "worktree.undo")
    await core.call("worktree.recover", agent="scout")
    assert copy.files() == forks
    assert lines_in(before) - lines_in(repo.files()) <= written_by_fork


def lines_held_by(repo):
    """In its files, or in a commit or a stash."""
    committed = os.fsencode(
        repo.git("log", "main", "--glob=refs/stash*", "--patch", "--text", "--diff-merges=first-parent", "--format=")
    )
    in_files = b"".join(os.fsencode(line) for line in lines_in(repo.files()))
    return set(UNIQUE.findall(committed + in_files))


async def remove_all_at_once(core, names, **params):
    async with anyio.create_task_group() as tasks:
        for name in names:
            tasks.start_soon(lambda name=name: attempt(core, "agent.remove", name, **params))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.thorough_but("0", "1", "2", "3")
async def test_no_byte_is_lost_when_people_move_remove_stash_clean_and_race(repo, fork, core, seed):
    editor = Editor(seed)
    choose = editor.choose
    editor.edit(repo, 8)
    copy, names = (await fork()).repo, ["scout"]
    given = lines_in(copy.files())
    if choose.random() < 0.5:
        names.append((await core.call("spawn", fork_from="scout", name="helper"))["name"])
    for number in range(3):
        editor.edit(copy, choose.randint(0, 3))
        if choose.random() < 0.75:
            await attempt(core, "worktree.merge")
        if command := choose.choice([*BEHIND_OUR_BACK, None]):
            repo.git(*command.split(), check=False)
        else:
            repo.git("worktree", "move", copy.root, moved := repo.root.parent / f"moved-{number}")
            copy = copy.at(moved)
        if choose.random() < 0.25:
            await attempt(core, "worktree.undo")
    if choose.random() < 0.3:
        copy.commit({})
    files, head = visible_in(copy), copy.git("rev-parse", "HEAD")
    if folder_is_gone := not copy.status() and choose.random() < 0.7:
        repo.git("worktree", "remove", "--force", copy.root)
    work = set(UNIQUE.findall(b"".join(map(os.fsencode, lines_in(files) - given))))
    before, choice = repo.files(), choose.sample(names, len(names))

    await remove_all_at_once(core, choice)

    if await core.call("agent.list"):
        await remove_all_at_once(core, choice, discard=True)
    else:
        assert not folder_is_gone
        assert work <= lines_held_by(repo)
    assert (repo.files(), await core.call("agent.list")) == (before, [])
    repo.git("gc", "--quiet", "--prune=now")
    for name in choose.sample(names, len(names)):
        back = repo.at((await core.call("worktree.recover", agent=name))["cwd"])
    assert back.git("rev-parse", "HEAD") == head
    assert folder_is_gone or visible_in(back) == files


def ids_in(files):
    return set(UNIQUE.findall(b"".join(map(os.fsencode, lines_in(files)))))


def ids_held(repo, where):
    """In the index, or in a commit."""
    empty = repo.git("hash-object", "-t", "tree", os.devnull).strip()
    patch = repo.git("diff", "--text", "--no-renames", *(["--cached", empty] if where == "index" else [empty, where]))
    return set(UNIQUE.findall(os.fsencode(patch)))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.thorough_but("0", "1")
async def test_no_byte_is_lost_by_revert_its_undo_or_commit(repo, builder, core, seed):
    editor, by_agent = Editor(seed), set()
    choose = editor.choose
    editor.edit(repo.write({"a.txt": None}), 12)
    for number in range(1, 5):
        async with builder.turn():
            before = ids_in(repo.files())
            editor.edit(repo, choose.randint(1, 4), git=False)
            by_agent |= ids_in(repo.files()) - before
        editor.edit(repo, choose.randint(0, 3))
        files, state = repo.files(), repo.git_state()

        which = {"turn": str(choose.randint(1, number))}
        if (shown := await builder.call("agent.revert", preview=True, **which))["files"] and choose.random() < 0.6:
            which["paths"] = [choose.choice(shown["files"])["path"]]
        reverted = await attempt(core, "agent.revert", "builder", **which)

        assert repo.git_state() == state
        assert ids_in(files) - ids_in(repo.files()) <= by_agent
        if reverted and reverted["files"] and choose.random() < 0.7:
            await builder.call("agent.unrevert")
            assert contents_of(repo.files()) == contents_of(files)
        elif not reverted:
            assert repo.files() == files

        if choose.random() < 0.3:
            continue
        files, committed, staged = repo.files(), ids_held(repo, "HEAD"), ids_held(repo, "index")
        made = await attempt(core, "git.commit", "builder", message="Work")

        now_committed, now_staged = ids_held(repo, "HEAD"), ids_held(repo, "index")
        assert repo.files() == files
        # Only the agent's lines go in, and only those that are in the files. What the person staged stays staged.
        assert now_committed - committed <= by_agent & ids_in(files)
        assert (committed - now_committed).isdisjoint(ids_in(visible_in(repo)))
        assert staged - committed - by_agent <= now_staged <= staged | now_committed | by_agent
        for file in made["files"] if made else ():
            if file["part"] == "agent":
                assert ids_in({"": files[file["path"]]} if file["path"] in files else {}) <= now_committed
