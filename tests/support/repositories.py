"""A person's git repository, and all that must not change in it."""

import os
import stat
import subprocess
from pathlib import Path

_PERSON = {f"GIT_{role}_{part}": "owner@example.com" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


class Repo:
    def __init__(self, root, env):
        self.root, self._env = Path(root), env | _PERSON | {"GIT_OPTIONAL_LOCKS": "0"}

    def at(self, root):
        return Repo(root, self._env)

    def git(self, *arguments, check=True):
        done = subprocess.run(["git", *arguments], cwd=self.root, env=self._env, capture_output=True)
        assert not (check and done.returncode), done.stderr
        return os.fsdecode(done.stdout)

    def init(self, files=None):
        self.root.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--initial-branch=main")
        return self.commit(files) if files else self

    def write(self, files):
        """None deletes."""
        for name, content in files.items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if content is None else path.write_bytes(os.fsencode(content))
        return self

    def commit(self, files):
        self.write(files).git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=work")
        return self

    def read(self, name):
        return os.fsdecode((self.root / name).read_bytes())

    def files(self):
        """By path, each file's mode and bytes, and each link's target."""
        found = {}
        for folder, folders, files in os.walk(self.root):
            folders[:] = [name for name in folders if name != ".git"]
            for path in (Path(folder, name) for name in (*files, *folders) if name != ".git"):
                if path.is_symlink():
                    found[str(path.relative_to(self.root))] = ("link", os.readlink(path))
                elif path.is_file():
                    found[str(path.relative_to(self.root))] = (stat.S_IMODE(path.stat().st_mode), path.read_bytes())
        return found

    def status(self):
        return self.git("status", "--porcelain", "--untracked-files=all")

    def git_state(self):
        index = self.root / self.git("rev-parse", "--git-path", "index").strip()
        head = self.git("rev-parse", "HEAD", check=False), self.git("symbolic-ref", "HEAD", check=False)
        return head, index.exists() and (index.read_bytes(), index.stat().st_mtime_ns), self.git("stash", "list")

    def leftovers(self):
        """The worktrees and branches that the node has in it."""
        worktrees = self.git("worktree", "list", "--porcelain").count("worktree ") - 1
        return worktrees, self.git("branch", "--list", "relay-node/*", "--format=%(refname:short)").split()
