"""Repositories as people set them up. In each, a fork's `git status` is its source's, and git works in it."""

import os
import stat

import pytest

from tests.worktrees.test_checkpoints import turns

SECRET = "the plain text of a secret\n"
FROM_FILES = ("-c", "protocol.file.allow=always")


def all_objects(repo):
    return repo.git("cat-file", "--batch-all-objects", "--batch")


def long_ago(repo, *names):
    """So that git trusts its index about them."""
    for name in names:
        os.utime(repo.root / name, (1, 1))
    return repo


def with_config(*settings):
    def set_up(repo):
        for key, value in zip(settings[::2], settings[1::2], strict=True):
            repo.git("config", key, value)
        repo.git("update-index", "--force-write-index")

    return set_up


def sparse(*options):
    return lambda repo: repo.git("sparse-checkout", "set", *options)


def cloned(*options):
    def set_up(repo):
        repo.git("config", "uploadpack.allowFilter", "true")
        origin = repo.at(repo.root.rename(repo.root.with_name("origin")))
        origin.git(
            "clone", "--quiet", *options, origin.root if "--shared" in options else origin.root.as_uri(), repo.root
        )

    return set_up


def with_bare_repository(repo):
    origin = repo.at(repo.root.rename(repo.root.with_name("origin")))
    origin.git("clone", "--quiet", "--bare", ".", "../bare.git")
    origin.git("-C", "../bare.git", "worktree", "add", repo.root, "main")


def with_sha256(repo):
    (repo.root / ".git").rename(repo.root.with_name("old.git"))
    repo.git("init", "--object-format=sha256")
    repo.commit({})


def with_crlf_committed_before_the_rule(repo):
    long_ago(repo.write({"dos.txt": "crlf\r\n"}), "dos.txt").commit({}).write({".gitattributes": "*.txt text\n"})


def with_a_filter_that_never_repeats(repo):
    repo.git("config", "filter.salt.clean", "cat; date +%N")
    long_ago(repo.write({".gitattributes": "salted filter=salt\n", "salted": "s"}), "salted").commit({})


def with_flags(repo):
    repo.git("update-index", "--assume-unchanged", "in/a")
    repo.git("update-index", "--skip-worktree", "out/b", "out/deep/c")
    repo.write({"in/a": "overlooked", "out/b": "overlooked", "out/deep/c": None, "later": "l"})
    repo.git("add", "--intent-to-add", "later")


def without_links_or_modes(repo):
    (repo.root / "link").symlink_to("a.txt")
    repo.commit({}).git("config", "core.symlinks", "false"), repo.git("config", "core.fileMode", "false")
    repo.write({"link": None}).git("checkout", "link")
    (repo.root / "in/a").chmod(0o755)


def with_conversions(repo):
    repo.commit({".gitattributes": "id.c ident\nwide.txt working-tree-encoding=UTF-16\n*.bat eol=crlf\n"})
    (repo.root / "wide.txt").write_text("wide\n", "utf-16")
    repo.commit({"id.c": "$Id$\n", "run.bat": "echo\n"}).write({"id.c": None, "run.bat": None}).git("checkout", ".")


def with_repositories_inside(repo):
    repo.at(repo.root / "nested").init({"n": "n"}).write({"n": "edited"})
    repo.at(repo.root / "empty").init()
    repo.git("worktree", "add", "--quiet", "tools/feature")


SET_UPS = {
    "sparse": sparse("in"),
    "sparse index": sparse("--sparse-index", "in"),
    "sparse by pattern": sparse("--no-cone", "/*", "!/out/b"),
    "partial clone": cloned("--filter=blob:none", "--sparse"),
    "shallow clone": cloned("--depth=1"),
    "borrowed objects": cloned("--shared"),
    "separate git folder": cloned("--separate-git-dir=../apart.git"),
    "worktree of a bare repository": with_bare_repository,
    "sha256": with_sha256,
    "detached": lambda repo: repo.git("switch", "--detach"),
    "index flags": with_flags,
    "many files": lambda repo: repo.git("update-index", "--index-version=4", "--untracked-cache"),
    "split index": with_config("core.splitIndex", "true", "core.untrackedCache", "true"),
    "ignoring stat": with_config("core.ignoreStat", "true"),
    "autocrlf": with_config("core.autocrlf", "true"),
    "no links or modes": without_links_or_modes,
    "conversions": with_conversions,
    "crlf from before": with_crlf_committed_before_the_rule,
    "salted filter": with_a_filter_that_never_repeats,
    "repositories inside": with_repositories_inside,
}


@pytest.mark.parametrize("set_up", SET_UPS)
@pytest.mark.thorough_but(
    "sparse", "partial clone", "sha256", "worktree of a bare repository", "conversions", "repositories inside"
)
async def test_a_fork_a_checkpoint_a_merge_and_a_recovery_are_right(repo, fork, core, merged, set_up):
    repo.commit({"in/a": "a", "out/b": "b", "out/deep/c": "c"}).commit({"top": "t"})
    SET_UPS[set_up](repo)
    repo.write({"staged": "s"}).git("add", "staged")
    [before] = await turns(core, repo, ["edited"])
    files, status, state = repo.files(), repo.status(), repo.git_state()

    copy, earlier = (await fork("builder")).repo, (await fork("builder", name="earlier", fork_before=before)).repo

    assert (copy.files(), copy.status(), earlier.files()) == (files, status, files)
    assert " D " not in earlier.status()
    assert (repo.files(), repo.git_state()) == (files, state)
    await core.call("agent.remove", agent="earlier")
    copy.write({"new": "n", "a.txt": "by the fork"}).git("add", "new")
    copy.git("commit", "--message=work", "new")
    assert (await merged(), repo.files()) == (["a.txt", "new"], copy.files())
    status = copy.status()
    await core.call("agent.remove", agent="scout")
    await core.call("worktree.recover", agent="scout")
    assert (copy.status(), repo.files()) == (status, copy.files())


async def test_git_crypts_plain_text_never_enters_the_repository_and_git_works_in_the_fork(repo, fork, core, merged):
    repo.git("crypt", "init")
    repo.commit({".gitattributes": "*.key filter=git-crypt diff=git-crypt\n"}).commit({"a.key": SECRET})
    repo.write({"b.key": SECRET * 2})
    await turns(core, repo, ["edited"])

    copy = (await fork("builder")).repo

    assert (copy.read("a.key"), copy.status()) == (SECRET, repo.status())
    assert f"+{SECRET}" in copy.commit({"a.key": SECRET * 3}).git("show", "--", "a.key")
    assert (await merged(), repo.read("a.key")) == (["a.key"], SECRET * 3)
    await core.call("agent.remove", agent="scout")
    await core.call("worktree.recover", agent="scout")
    assert (copy.write({"a.key": SECRET * 3}).status(), SECRET in all_objects(repo)) == ("", False)


async def test_large_files_stay_out_of_the_repository_and_lfs_works_in_the_fork(repo, fork, core, merged):
    repo.git("lfs", "install", "--local"), repo.git("lfs", "track", "*.bin")
    long_ago(repo.write({"a.bin": SECRET}), "a.bin").commit({}).write({"b.bin": SECRET * 2})
    await turns(core, repo, ["edited"])

    copy = (await fork("builder")).repo

    assert (copy.read("a.bin"), copy.status()) == (SECRET, repo.status())
    assert copy.commit({"a.bin": SECRET * 3}).git("show", "HEAD:a.bin").startswith("version https://git-lfs")
    assert (await merged(), repo.read("a.bin"), SECRET in all_objects(repo)) == (["a.bin"], SECRET * 3, False)
    await core.call("agent.remove", agent="scout")


async def test_a_private_file_is_copied_nowhere_but_into_the_nodes_private_home(repo, fork, core):
    (repo.write({".env": SECRET}).root / ".env").chmod(0o600)
    objects = all_objects(repo)

    await turns(core, repo, ["edited"])
    await fork("builder")

    assert all_objects(repo) == objects
    assert stat.S_IMODE(core.node.home.path.stat().st_mode) == 0o700


@pytest.mark.parametrize(("sharing", "granted", "withheld"), [("group", 0o060, 0), ("0640", 0o040, 0o027)])
async def test_what_the_node_writes_in_a_shared_repository_is_shared(
    repo, fork, core, merged, sharing, granted, withheld
):
    repo.git("config", "core.sharedRepository", sharing)
    before = set((repo.root / ".git").rglob("*"))

    def wrongly_shared():
        modes = {path: path.stat().st_mode for path in set((repo.root / ".git").rglob("*")) - before}
        assert modes, "the node wrote nothing there"
        wanted = {path: granted & (0o060 if mode & 0o200 else 0o040) for path, mode in modes.items()}
        return [path for path, mode in modes.items() if mode & wanted[path] != wanted[path] or mode & withheld]

    await turns(core, repo, ["edited"])
    (await fork("builder")).repo.write({"new": "n"})
    await merged()
    assert wrongly_shared() == []
    await core.call("agent.remove", agent="scout")
    await core.call("worktree.recover", agent="scout")
    assert wrongly_shared() == []


async def test_widening_or_narrowing_a_sparse_checkout_is_not_the_forks_work(repo, fork, core, merged):
    repo.commit({"in/a": "a", "out/b": "one\ntwo\nthree\n", "out/c": "c"}).git("sparse-checkout", "set", "in")
    copy = (await fork()).repo

    copy.git("sparse-checkout", "set", "out")

    assert (await merged(), (await core.call("worktree.diff", agent="scout"))["text"]) == ([], "")
    copy.write({"out/b": "FORK\ntwo\nthree\n"})
    refusal = await core.error("worktree.merge", agent="scout")
    assert (refusal["files"], "git sparse-checkout add" in refusal["message"]) == (["out/b"], True)
    repo.git("sparse-checkout", "add", "out")
    repo.write({"out/b": "one\ntwo\nSOURCE\n"})
    assert (await merged(), repo.read("out/b"), repo.read("in/a")) == (["out/b"], "FORK\ntwo\nSOURCE\n", "a")


class TestSubmodules:
    @pytest.fixture
    def vendor(self, repo):
        deepest = repo.at(repo.root.parent / "deepest").init({"d.txt": "d"})
        library = repo.at(repo.root.parent / "library").init({"lib.txt": "lib", "tracked.log": "t"})
        for outer, inner, path in ((library, deepest, "deep"), (repo, library, "vendor")):
            outer.git(*FROM_FILES, "submodule", "add", inner.root, path)
            outer.commit({})
        repo.git(*FROM_FILES, "submodule", "update", "--init", "--recursive")
        return repo.at(repo.root / "vendor")

    async def test_come_as_they_are_and_git_works_in_them(self, repo, vendor, fork, core, merged):
        vendor.write({"lib.txt": "patched", "deep/loose": "l"})
        files, status, state = repo.files(), repo.status(), vendor.git_state()

        copy = (await fork()).repo
        inside = copy.at(copy.root / "vendor")

        assert (copy.files(), copy.status(), inside.status()) == (files, status, vendor.status())
        copy.git("submodule", "update", "--init", "--recursive")
        assert copy.git("submodule", "status", "--recursive") == repo.git("submodule", "status", "--recursive")
        commit = inside.commit({"lib.txt": "by the fork"}).git("rev-parse", "HEAD")
        assert (repo.files(), repo.status(), vendor.git_state()) == (files, status, state)
        assert await merged() == ["vendor/lib.txt"]
        assert "work in vendor" in (await core.error("agent.remove", agent="scout"))["message"]
        await core.call("agent.remove", agent="scout", discard=True)
        await core.call("worktree.recover", agent="scout")
        assert inside.git("rev-parse", "HEAD") == commit

    @pytest.mark.thorough
    async def test_can_be_checked_out_in_the_fork_alone(self, repo, vendor, fork, core, merged):
        repo.git("submodule", "deinit", "--force", "vendor")
        copy = (await fork()).repo
        assert copy.status() == repo.status() == ""

        copy.git(*FROM_FILES, "submodule", "update", "--init", "--recursive")

        assert (copy.read("vendor/deep/d.txt"), await merged()) == ("d", [])
        copy.write({"vendor/lib.txt": "by the fork"})
        assert "git submodule update --init" in (await core.error("worktree.merge", agent="scout"))["message"]
        repo.git(*FROM_FILES, "submodule", "update", "--init")
        assert (await merged(), vendor.status()) == (["vendor/lib.txt"], " M lib.txt\n")

    async def test_that_the_fork_puts_away_stay_in_the_source(self, repo, vendor, fork, merged):
        (await fork()).repo.git("submodule", "deinit", "--force", "vendor")

        assert (await merged(), vendor.read("lib.txt")) == ([], "lib")

    async def test_can_be_the_source_themselves(self, vendor, fork, merged):
        copy = (await fork(cwd=vendor.root)).repo.commit({"new": "n"})

        assert (await merged(), vendor.status(), copy.status()) == (["new"], "?? new\n", "")

    @pytest.mark.parametrize("hidden", ["staged", "tagged"])
    @pytest.mark.thorough_but("staged")
    async def test_with_work_that_their_files_lack_are_unmerged(self, vendor, fork, core, hidden):
        inside = vendor.at((await fork()).repo.root / "vendor").write({"work": "w"})
        inside.git("add", "work")
        if hidden == "tagged":
            inside.commit({}).git("tag", "kept"), inside.git("switch", "--detach", "HEAD~")
        (inside.root / "work").unlink(missing_ok=True)

        assert "work in vendor" in (await core.error("agent.remove", agent="scout"))["message"]


async def test_locking_git_crypt_in_a_fork_leaves_the_sources_key(repo, fork):
    repo.git("crypt", "init")

    (await fork()).repo.git("crypt", "lock")

    assert (repo.root / ".git/git-crypt/keys/default").is_file()


async def test_the_copy_of_a_private_nested_repository_is_private(repo, fork):
    repo.git("config", "core.sharedRepository", "all")
    repo.at(repo.root / "private").init({"secret": SECRET}).root.chmod(0o700)

    await fork()

    assert [stat.S_IMODE(folder.stat().st_mode) & 0o077 for folder in repo.root.glob(".git/worktrees/*/nested")] == [0]


@pytest.mark.parametrize("oddity", ["linked objects", "damaged index", "stray config"])
async def test_an_odd_nested_repository_is_no_reason_to_refuse(repo, fork, oddity):
    nested = repo.at(repo.root / "nested").init({"n": "n"})
    if oddity == "linked objects":
        (nested.root / ".git/objects").rename(repo.root.parent / "objects")
        (nested.root / ".git/objects").symlink_to("../../../objects")
    else:
        nested.write({".git/index" if oddity == "damaged index" else ".git/config.bak": "[rubbish"})

    assert (await fork()).repo.files() == repo.files()
