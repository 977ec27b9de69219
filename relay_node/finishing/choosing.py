"""What goes into a commit, and what becomes of the person's index. It changes nothing, and wants its folder `held`."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from relay_node.errors import invalid
from relay_node.finishing.authorship import Author
from relay_node.finishing.contents import Contents
from relay_node.finishing.edits import Edit, Step, edits_in, is_meant
from relay_node.git import inner
from relay_node.git.indexes import unchanged_files
from relay_node.git.repository import GITLINK, GitError, Repository, shown, split, steps_to
from relay_node.git.snapshots import Snapshots
from relay_node.git.versions import Change, Version, exists, is_plain_file, nothing_like, versions_in
from relay_node.marks import mark_of
from relay_protocol.messages.finishing import Part, WhyLeft


@dataclass(frozen=True)
class Chosen:
    """`staged` is what the person's index is to have, and None if their entry stays as it is."""

    change: Change
    part: Part
    staged: Version | None
    filtered: bool


@dataclass
class Choice:
    """`tree` has the folder's files, and `index` lists the person's entries, as they were when it was made."""

    head: str | None
    tree: str
    index: bytes
    files: list[Chosen] = field(default_factory=list)
    left: list[tuple[Change, WhyLeft]] = field(default_factory=list)
    touched: list[bytes] = field(default_factory=list)
    """The uncommitted files that the agent has changed, whether or not they go in."""
    doubtful: list[bytes] = field(default_factory=list)
    """Those of the `files` that changed in a turn which is inexact, or had another writer."""
    now: dict[bytes, Version] = field(default_factory=dict)

    def mark(self, branch: str | None, hooks: Sequence[str]) -> str:
        facts = self.head, branch, hooks, [(file.change.path, *file.change.new) for file in self.files]
        return mark_of(facts)


def choose(
    folder: Snapshots, steps: Sequence[Step], names: Collection[str], *, whole: bool, agent_staged: Collection[str]
) -> Choice:
    """With no `names`, the agent's part of each file. `agent_staged` are the ids of what agents put in the index."""
    folder.repository.check_settled()
    chooser = _Chooser(folder, steps, agent_staged)
    choice = Choice(folder.repository.head(), chooser.tree, chooser.index_listing)
    changes = chooser.uncommitted(choice.head)
    if unknown := set(names).difference(shown(step) for change in changes for step in steps_to(change.path)):
        message = f"{min(unknown)} has no uncommitted change. A path is from the top of the repository, {folder.root}."
        raise invalid(message)
    for change in changes:
        path, is_named = change.path, shown(change.path) in names
        choice.now[path] = change.new
        if chooser.is_nested(path):
            choice.left.append((change, "nested"))
            continue
        own = chooser.agents_version(change)
        choice.touched += [path] * (own != change.old)
        why: WhyLeft = "entangled" if own is None else "yours" if own == change.old else "not_chosen"
        if names and not is_meant(path, names):
            choice.left.append((change, why))
        elif own is not None and own != change.old and not (whole and own != change.new):
            choice.files.append(chooser.chosen(change, own, "agent" if own == change.new else "agent_lines"))
        elif is_named or (whole and why != "yours"):
            choice.files.append(chooser.chosen(change, change.new, "yours" if why == "yours" else "both"))
        else:
            choice.left.append((change, why))
    _make_room(choice, chooser)
    choice.doubtful = [
        file.change.path
        for file in choice.files
        if any(edit.step.inexact or edit.step.shared for edit in chooser.edits.get(file.change.path, ()))
    ]
    return choice


def staged_in(repository: Repository) -> bytes:
    return repository.git("ls-files", "-z", "--stage")


def _make_room(choice: Choice, chooser: "_Chooser") -> None:
    """Where a file has become a folder, or a folder a file, the old cannot stay beside the new."""
    added = {file.change.path for file in choice.files if exists(file.change.new)}
    folders = {step for path in added for step in steps_to(path)[:-1]}
    left, choice.left = choice.left, []
    for change, why in left:
        if why != "nested" and (change.path in folders or not added.isdisjoint(steps_to(change.path))):
            choice.files.append(chooser.chosen(change, change.new, "agent" if why == "not_chosen" else "yours"))
        else:
            choice.left.append((change, why))
    choice.files.sort(key=lambda file: file.change.path)


class _Chooser:
    def __init__(self, folder: Snapshots, steps: Sequence[Step], agent_staged: Collection[str]) -> None:
        self._folder, self._repository, self._agent_staged = folder, folder.repository, agent_staged
        self.edits = edits_in(folder, steps)[0]
        tree = self.tree = folder.take()
        self._none, self._now = nothing_like(tree), versions_in(folder.git("ls-tree", "-r", "-z", tree))
        self.index_listing = staged_in(self._repository)
        self._index = versions_in(self.index_listing)
        self._index_folders = {step for path in self._index for step in steps_to(path)[:-1]}
        self._commits: dict[str | None, dict[bytes, Version]] = {None: {}}
        inside = inner.directly_inside(self._repository, untracked=True)
        self._nested = {bytes(each.root.relative_to(folder.root)) for each in inside}

    def uncommitted(self, head: str | None) -> list[Change]:
        committed = self._committed = self._files_at(head)
        self._nested.update(path for path, version in committed.items() if version.mode == GITLINK)
        tagged = split(self._repository.git("ls-files", "-z", "-v"))
        overlooked = {entry[2:] for entry in tagged if not entry.startswith(b"H")}
        differing = {path for path, _ in self._now.items() ^ committed.items()} - overlooked - self._nested
        differing = {path for path in differing if path in self.edits or not self.is_nested(path)}
        contents = self._contents = Contents(self._folder, differing)
        if opaque := differing & (contents.filtered | contents.converted):
            differing -= opaque.intersection(_taken_on_trust(self._folder, committed, opaque))
        old = {path: committed.get(path, self._none) for path in sorted(differing)}
        contents.fetch([*old.values(), *(self._index[path] for path in old if self._is_staged_file(path))])
        contents.convert((path, version, old[path]) for path in old for _, version in self._raw_history(path))
        changes = (_change(path, old[path], self._form(path, self._now.get(path, self._none))) for path in old)
        return [change for change in changes if change.old != change.new]

    def is_nested(self, path: bytes) -> bool:
        return not self._nested.isdisjoint(steps_to(path))

    def agents_version(self, change: Change) -> Version | None:
        """The committed version with the agent's changes alone, or None if they cannot be told from the person's."""
        path, version = change.path, self._now.get(change.path, self._none)
        for edit in reversed(self.edits.get(path, ())):
            if edit.new != version:
                break
            if self._was_clean(path, edit, change.old):
                return change.new
            version = edit.old
        else:
            if path not in self.edits:
                return change.old
            if path in self._contents.filtered and exists(change.old):  # Only its filter could tell.
                return change.new
        history = self._history(path)
        since = max((number + 1 for number, (_, each) in enumerate(history) if each == change.old), default=0)
        if all(author == "person" for author, _ in history[since:]):
            return change.old
        if path in self._contents.filtered:
            return None
        if exists(change.old) or history[since:][0][0] == "person":
            return self._contents.agents_part(change.old, history)
        empty = Version(change.new.mode, self._folder.git("hash-object", "-w", "--stdin").strip())
        own = self._contents.agents_part(empty, history[since:])
        return change.old if own == empty else own

    def chosen(self, change: Change, new: Version, part: Part) -> Chosen:
        path = change.path
        filtered = path in self._contents.filtered and is_plain_file(new)
        return Chosen(_change(path, change.old, new), part, self._to_stage(change, new, part), filtered)

    def _to_stage(self, change: Change, new: Version, part: Part) -> Version | None:
        path, staged = change.path, self._index.get(change.path, self._none)
        if exists(new) and self._would_displace_staged_work(path):
            return None
        by_agent = staged.id.decode() in self._agent_staged
        if staged in (change.old, new) or by_agent or (part == "agent" and self._was_once(path, staged)):
            return new
        if staged == change.new:
            return staged
        if not self._is_staged_file(path) or path in self._contents.filtered:
            return None
        if new == change.new and staged.mode in (change.old.mode, new.mode):
            lines = [set(self._contents.read(version).splitlines()) for version in (staged, change.old, new)]
            if lines[1] & lines[2] <= lines[0] <= lines[1] | lines[2]:
                return new
        return self._contents.agents_part(staged, self._history(path)) if part.startswith("agent") else None

    def _would_displace_staged_work(self, path: bytes) -> bool:
        """An index cannot have a file and a folder of one name."""
        below = [each for each in self._index if each.startswith(path + b"/")] if path in self._index_folders else []
        rivals = [each for each in (*steps_to(path)[:-1], *below) if each in self._index]
        return any(self._index[each] != self._committed.get(each) for each in rivals)

    def _is_staged_file(self, path: bytes) -> bool:
        staged = self._index.get(path, self._none)
        return is_plain_file(staged) and staged != self._committed.get(path)

    def _was_once(self, path: bytes, version: Version) -> bool:
        return ("agent", version) in self._history(path)

    def _was_clean(self, path: bytes, edit: Edit, committed: Version) -> bool:
        """As it is committed now, or as it was then: an agent may commit in the middle of its turn."""
        old = self._form(path, edit.old)
        with suppress(GitError):  # That commit may have gone.
            return old == committed or old == self._files_at(edit.step.head).get(path, self._none)
        return False

    def _files_at(self, commit: str | None) -> dict[bytes, Version]:
        if commit and commit not in self._commits:
            self._commits[commit] = versions_in(self._repository.git("ls-tree", "-r", "-z", commit))
        return self._commits[commit]

    def _history(self, path: bytes) -> list[tuple[Author, Version]]:
        history: list[tuple[Author, Version]] = []
        for author, raw in self._raw_history(path):
            if not history or history[-1][1] != self._form(path, raw):
                history.append((author, self._form(path, raw)))
        return history

    def _raw_history(self, path: bytes) -> Iterator[tuple[Author, Version]]:
        for edit in self.edits.get(path, ()):
            yield "person", edit.old
            yield "agent", edit.new
        yield "person", self._now.get(path, self._none)

    def _form(self, path: bytes, version: Version) -> Version:
        form, committed = self._contents.form_of(path, version), self._committed.get(path, self._none)
        if self._contents.has_modes or not is_plain_file(form):
            return form
        return Version(committed.mode if is_plain_file(committed) else b"100644", form.id)


def _change(path: bytes, old: Version, new: Version) -> Change:
    return Change(path, "A" if not exists(old) else "M" if exists(new) else "D", old, new)


def _taken_on_trust(folder: Snapshots, committed: dict[bytes, Version], paths: set[bytes]) -> Iterator[bytes]:
    """The files that git knows to be as they are committed, without reading them."""
    repository = folder.repository
    with suppress(FileNotFoundError):
        written = (repository.git_dir / "index").stat().st_mtime_ns
        for path, id in unchanged_files(repository, folder.cache):
            is_committed = path in paths and path in committed and committed[path].id == id
            if is_committed and os.lstat(repository.full(path)).st_mtime_ns <= written:
                yield path
