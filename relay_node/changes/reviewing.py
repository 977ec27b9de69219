"""What any agent, terminal or conversation has changed: the files, and the patch of each."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import anyio

from relay_node.changes.locating import Locator
from relay_node.changes.subjects import Subject, subject_named
from relay_node.errors import invalid, unavailable
from relay_node.git.differences import Difference, differences, patch
from relay_node.git.repository import shown, some_of
from relay_node.git.uncommitted import as_committed
from relay_node.git.vault import Hold, Vault
from relay_node.spawn.sources import Sources
from relay_node.turns.recording import Turns
from relay_node.turns.records import Doubt, Turn
from relay_node.turns.work import WorkOfTurns, work_of
from relay_node.wording import first_few
from relay_node.worktrees.checkpoints import Checkpoints
from relay_node.worktrees.records import WorktreeRecord
from relay_node.worktrees.register import Worktrees, work_in
from relay_protocol import messages as m

FILES_LISTED = 2000
PAGE_BYTES = 2**20
PATCH_BYTES = 32 * 2**20
_MARKS_KEPT = 16
_STATUSES = {"A": "added", "D": "deleted", "R": "renamed"}
_DOUBTS: dict[Doubt, str] = {
    "late_before": "files were changing before the checkpoint, so some changes may be missing or someone else's",
    "late_after": "files changed between the end and the checkpoint, so some changes may be someone else's",
    "unwatched": "the node was out of touch for a while, so some changes may be someone else's",
}
_OPTIONS = {"fork": ("--no-renames",), "uncommitted": ("--ignore-cr-at-eol",)}
"""A fork's diff is as `worktree.diff` gives it. A commit may have other line endings than its checkout."""


@dataclass(frozen=True)
class _Span:
    of: str
    label: str
    root: str
    vault: Vault
    old: Hold
    new: Hold
    warnings: Sequence[m.Notice] = ()
    turn: Turn | None = None

    @property
    def mark(self) -> str:
        return f"{self.of}:{self.old.tree}:{self.new.tree}"


@dataclass(frozen=True)
class _Listed:
    """Enough to give its patches later. It holds no tree, or a look at a diff would keep that from being evicted."""

    vault: Vault
    generation: bytes
    renamed: dict[bytes, bytes]
    oddly_named: dict[str, list[bytes]]
    """By how it is shown, since a name that is not UTF-8 cannot be sent back as it is."""


@dataclass
class Reviewer:
    _sources: Sources
    _turns: Turns
    _checkpoints: Checkpoints
    _worktrees: Worktrees
    _locator: Locator
    _listed: dict[str, _Listed] = field(default_factory=dict)

    async def _subject(self, reference: str) -> Subject:
        return await subject_named(reference, self._sources, self._turns)

    async def turns(self, params: m.TurnListParams) -> list[m.TurnChanges]:
        return [_described(turn) for turn in (await self._subject(params.source)).turns[-params.limit :]]

    async def changes(self, params: m.ChangesParams) -> m.Changes:
        span = await self._span(params)
        found, listed = await anyio.to_thread.run_sync(_listing, span)
        self._listed.pop(span.mark, None)
        self._listed[span.mark] = listed
        for old in list(self._listed)[:-_MARKS_KEPT]:
            del self._listed[old]
        return m.Changes(
            of=span.of,
            label=span.label,
            root=span.root,
            files=[_file(each) for each in found[:FILES_LISTED]],
            file_count=len(found),
            added=sum(each.added or 0 for each in found),
            removed=sum(each.removed or 0 for each in found),
            warnings=list(span.warnings),
            mark=span.mark,
            turn=_described(span.turn) if span.turn else None,
        )

    async def patch(self, params: m.PatchParams) -> m.Patch:
        mark = params.mark or ""
        if (text := await self._patch(mark, params.path)) is None:
            mark = (await self.changes(params)).mark
            text = await self._patch(mark, params.path) if params.mark in (None, mark) else None
        if text is None:
            raise unavailable("changed", "The files have changed since they were listed. List them again.")
        whole, end = text[:PATCH_BYTES], params.offset + PAGE_BYTES
        if end < len(whole):
            end = whole.rfind(b"\n", params.offset, end) + 1 or end
        page = whole[params.offset : end].decode(errors="replace")
        return m.Patch(page, end if end < len(whole) else None, len(text) > PATCH_BYTES)

    async def _patch(self, mark: str, path: str | None) -> bytes | None:
        """None if the trees of that mark may be gone."""

        def read(listed: _Listed) -> bytes | None:
            of, old, new = mark.split(":")
            paths = listed.oddly_named.get(path) or [os.fsencode(path)] if path else []
            paths = [*paths, *(listed.renamed[each] for each in paths if each in listed.renamed)]
            with listed.vault.in_use():
                if listed.vault.generation() != listed.generation:
                    return None
                return patch(listed.vault, old, new, paths, *_OPTIONS.get(of, ()))

        if path and (path.startswith("/") or ".." in path.split("/")):
            raise invalid(f"{path} is not a path from the top of the repository. Give it as the list of files does.")
        return await anyio.to_thread.run_sync(read, listed) if (listed := self._listed.get(mark)) else None

    async def _span(self, params: m.ChangesParams) -> _Span:
        subject = await self._subject(params.source)
        own = self._worktrees.owned_by(subject.agent.record.id) if subject.agent else None
        if params.of == "fork" or (own and not params.of and not params.turn):
            own = self._worktrees.required(own.agent_id if own else "", subject.name)
            await self._locator.follow(own)
            return await anyio.to_thread.run_sync(self._since_fork_point, own)
        if params.of == "uncommitted" or not (subject.is_followed or params.turn not in (None, "last")):
            return await anyio.to_thread.run_sync(self._uncommitted, subject, params.of == "uncommitted")
        if not subject.turns and params.turn in (None, "last"):
            return await anyio.to_thread.run_sync(self._nothing_yet, subject)
        turn = subject.chosen(params.turn) if params.turn else None
        turns = [turn] if turn else subject.turns
        work = await anyio.to_thread.run_sync(work_of, turns, self._worktrees, self._checkpoints)
        label = f"Turn {turn.number}" + f": {turn.prompt}" * bool(turn.prompt) if turn else _label_of(work.turns)
        warnings = list(_warnings_about(work))
        return _Span(
            "turn" if turn else "turns", label, work.place.root, work.vault, work.old, work.new, warnings, turn
        )

    # These block.

    def _since_fork_point(self, own: WorktreeRecord) -> _Span:
        with self._locator.copy_of(own).held() as copy:
            work, vault = work_in(copy, own), copy.vault
            trees = vault.hold(work.origin), vault.hold(work.tree)
        return _Span("fork", "Since the fork point", own.place.root, vault, *trees)

    def _uncommitted(self, subject: Subject, was_asked_for: bool) -> _Span:
        now = self._checkpoints.now(self._checkpoints.place_of(subject.cwd))
        with now.vault.in_use():
            old = now.vault.hold(as_committed(self._worktrees.snapshots(now.place).repository, now))
        why = "The node has not followed these turns, so this is all that is uncommitted in the folder, by anyone."
        warnings = [] if was_asked_for else [m.Notice("not_followed", why)]
        return _Span("uncommitted", "Uncommitted changes", now.place.root, now.vault, old, now.files, warnings)

    def _nothing_yet(self, subject: Subject) -> _Span:
        place = self._checkpoints.place_of(subject.cwd)
        vault = self._worktrees.snapshots(place).vault
        with vault.in_use():
            empty = vault.hold(vault.git("mktree").decode().strip())
        return _Span("turns", "No turn yet", place.root, vault, empty, empty)


def _listing(span: _Span) -> tuple[list[Difference], _Listed]:
    with span.vault.in_use():
        found = differences(span.vault, span.old.tree, span.new.tree, *_OPTIONS.get(span.of, ()))
        generation = span.vault.generation()
    if span.of == "uncommitted":
        found = [each for each in found if not _has_only_other_line_endings(each)]
    odd: dict[str, list[bytes]] = {}
    for each in found:
        if shown(each.path).encode() != each.path:
            odd.setdefault(shown(each.path), []).append(each.path)
    renamed = {each.path: each.old_path for each in found if each.old_path}
    return found, _Listed(span.vault, generation, renamed, odd)


def _has_only_other_line_endings(each: Difference) -> bool:
    return (each.status, each.added, each.removed) == ("M", 0, 0) and each.old.mode == each.new.mode


def _file(each: Difference) -> m.ChangedFile:
    status, old_path = _STATUSES.get(each.status, "changed"), shown(each.old_path) if each.old_path else None
    version = (each.old.id[:12] + each.new.id[:12] + each.new.mode).decode()
    return m.ChangedFile(shown(each.path), status, each.added, each.removed, old_path, version)


def _described(turn: Turn) -> m.TurnChanges:
    return m.TurnChanges(
        id=turn.id,
        number=turn.number,
        session_id=turn.conversation,
        message_id=turn.message_id,
        prompt=turn.prompt,
        began_at=turn.began,
        ended_at=turn.ended,
        known=bool(turn.after if turn.ended else turn.before),
        file_count=turn.files,
        added=turn.added,
        removed=turn.removed,
        inexact=turn.inexact is not None,
        others=turn.others,
    )


def _label_of(turns: Sequence[Turn]) -> str:
    first, last = turns[0].number, turns[-1].number
    return f"Turn {first}, the only one" if len(turns) == 1 == first else f"All turns, {first} to {last}"


def _warnings_about(work: WorkOfTurns) -> Iterator[m.Notice]:
    if work.turns[-1].ended is None:
        yield m.Notice("running", f"Turn {work.turns[-1].number} is still running.")
    for doubt, why in _DOUBTS.items():
        if turns := [turn for turn in work.turns if turn.inexact == doubt]:
            yield m.Notice("inexact", f"Inexact, and not to be reverted: in {_numbered(turns)}, {why}.")
    if turns := [turn for turn in work.turns if turn.others and (turn.files or not turn.ended)]:
        who = ", ".join(dict.fromkeys(name for turn in turns for name in turn.others))
        message = f"Another writer was at work in the same folder during {_numbered(turns)}: {who}."
        yield m.Notice("other_writer", f"{message} Some of these changes may be theirs.")
    if turns := [turn for turn in work.turns if turn.switched]:
        message = f"In {_numbered(turns)}, git switched, pulled, merged or reset. What that brought is shown too."
        yield m.Notice("switched", message)
    if turns := [turn for turn in work.missing if turn.files or not turn.after]:
        yield m.Notice("turns_missing", f"This leaves out {_numbered(turns)}, with no checkpoints of this folder.")
    if work.mixed:
        message = f"Between turns, someone else changed its work in {some_of(sorted(work.mixed))}."
        yield m.Notice("mixed", f"{message} Those lines are shown as unchanged.")


def _numbered(turns: Sequence[Turn]) -> str:
    return f"turn{'s' * (len(turns) > 1)} {first_few([str(turn.number) for turn in turns], 5)}"
