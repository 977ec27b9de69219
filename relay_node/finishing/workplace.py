"""The folder that a name stands for, and what reverting, committing and pushing all need of it."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio

from relay_node.agents.roster import Roster
from relay_node.changes.holdups import kept_quiet
from relay_node.changes.locating import Locator
from relay_node.changes.subjects import Subject, subject_named
from relay_node.conversations.catalog import Catalog
from relay_node.finishing.edits import Step
from relay_node.git.checkpoints import kept_for_turns
from relay_node.git.repository import Repository
from relay_node.git.snapshots import Snapshots
from relay_node.git.traces import Traces
from relay_node.marks import mark_of
from relay_node.spawn.sources import Sources
from relay_node.turns.recording import Turns
from relay_node.turns.records import Turn
from relay_node.worktrees.register import Worktrees
from relay_protocol import ErrorCode, RelayError


@dataclass(frozen=True)
class Workplace:
    """Its methods block."""

    subject: Subject
    folder: Snapshots
    traces: Traces

    @property
    def repository(self) -> Repository:
        return self.folder.repository

    @property
    def owner(self) -> str:
        """Under whom the vault keeps what is done here."""
        agent, turns = self.subject.agent, self.subject.turns
        return agent.record.id if agent else turns[0].conversation if turns else "none"

    @contextmanager
    def steps(self) -> Iterator[tuple[list[Step], list[Turn]]]:
        """Hold the folder. Yield the turns that have ended in it, and apart those whose snapshots are not there."""
        with self.folder.held() as folder:
            place = self.repository.place
            # One that is nowhere any more has been moved here.
            ended = [turn for turn in self.subject.turns if turn.ended and turn.place]
            here = [t for t in ended if t.place and (t.place == place or not Path(t.place.root).exists())]
            kept = kept_for_turns(folder.vault, {turn.owner for turn in here}) if here else {}
            whole = [turn for turn in here if ("before", turn.id) in kept and ("after", turn.id) in kept]
            steps = [
                Step(
                    t.id, t.began, kept["before", t.id], kept["after", t.id], t.commit, bool(t.inexact), bool(t.others)
                )
                for t in whole
            ]
            yield steps, [turn for turn in here if turn not in whole and (turn.files or not turn.after)]

    def guard(self, files: Iterable[tuple[str, bytes]] = ()) -> "Guard":
        """`files` are guarded ones that the agent has changed, each with its id."""
        return Guard(self, self.traces.changed(self.repository), dict(files))


@dataclass(frozen=True)
class Guard:
    """What agents have changed that decides which programs git runs."""

    _workplace: Workplace
    _setup: dict[str, str]
    _files: dict[str, bytes]

    @property
    def names(self) -> tuple[str, ...]:
        root = f"{self._workplace.folder.root}/"
        return tuple(sorted({*(name.removeprefix(root) for name in self._setup), *self._files}))

    @property
    def confirmation(self) -> str | None:
        facts = sorted(self._setup.items()), sorted(self._files.items())
        return mark_of(facts) if self.names else None

    def check(self, confirm: str | None, done: str, command: str) -> None:
        if self.names and confirm != self.confirmation:
            raise RelayError(
                ErrorCode.NEEDS_CONFIRMATION,
                f"An agent has changed hooks or settings, which can run commands unasked. Nothing was {done}. "
                f"Look at them, then go ahead with `{command} --allow-settings`.",
                reason="guarded",
                files=self.names,
                confirmation=self.confirmation,
            )

    def accept(self) -> None:
        if self._setup:
            self._workplace.traces.accept(self._workplace.repository, self._setup)


@dataclass
class Workplaces:
    roster: Roster
    worktrees: Worktrees
    _catalog: Catalog
    _sources: Sources
    _turns: Turns
    _locator: Locator

    async def of(self, reference: str) -> Workplace:
        subject = await subject_named(reference, self._sources, self._turns)
        if subject.agent and (own := self.worktrees.owned_by(subject.agent.record.id)):
            await self._locator.follow(own)
            folder = await anyio.to_thread.run_sync(self._locator.copy_of, own)
        else:
            repository = await anyio.to_thread.run_sync(self.worktrees.repository_around, Path(subject.cwd))
            folder = self.worktrees.snapshots(repository.place)
        await self._turns.tracer.catch_up()
        return Workplace(subject, folder, self._turns.tracer.traces)

    @asynccontextmanager
    async def undisturbed(self, reference: str, despite_prompts: bool, command: str) -> AsyncIterator[Workplace]:
        place = (await self.of(reference)).repository.place
        go_ahead = f"relay-node {command} NAME"
        async with (
            self.worktrees.locked(self.worktrees.containing(place.root)),
            kept_quiet(self.roster, self._catalog, [place], despite_prompts=despite_prompts, go_ahead=go_ahead),
        ):
            yield await self.of(reference)  # A turn may have ended meanwhile.
