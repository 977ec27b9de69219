"""Every conversation on disk, across harnesses. Each method blocks: call it through `reading`."""

import functools
import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

import anyio
import msgspec

from relay_node.conversations.claims import Claims
from relay_node.conversations.index import File, Index, files_of
from relay_node.harnesses.display import title_from
from relay_node.harnesses.history import History, Summary, Transcript
from relay_node.harnesses.interface import Harness
from relay_protocol import names
from relay_protocol.messages import Conversation, ConversationState

T = TypeVar("T")
MIN_PREFIX_LENGTH = 8
_OPEN: ConversationState = "open"


async def reading(read: Callable[[], T]) -> T:
    """Run `read` in a thread. If cancelled, return at once; the thread stops at its next block or line."""
    # A limiter of its own, so that reads stuck on a dead disk cannot use up everyone else's threads.
    return await anyio.to_thread.run_sync(read, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))


class Found(msgspec.Struct, frozen=True, gc=False):
    transcript: Transcript
    summary: Summary
    modified: float

    @property
    def name(self) -> str:
        """What to type for it: its title, or else enough of its id to find it by."""
        return self.summary.title or self.transcript.session_id[:MIN_PREFIX_LENGTH]

    @property
    def title(self) -> str:
        """What people know it by. It is empty if nothing has been said."""
        return title_from(self.summary.title or self.summary.first_prompt)

    @property
    def worth_listing(self) -> bool:
        return bool(self.summary.first_prompt or self.summary.last_words) and not self.summary.helper


class Catalog:
    def __init__(self, harnesses: Mapping[str, Harness], index: Index, claims: Claims, node_name: str) -> None:
        self._harnesses = harnesses
        self._index = index
        self._claims = claims
        self._node_name = node_name

    def reader(self, cli: str) -> History:
        return self._harnesses[cli].history

    def matching(self, reference: str) -> list[Found]:
        """Try `reference` as an id, a title, then an id prefix; return the matches of the first way that has any."""
        wanted = names.folded(reference)
        with self._scanned() as everything:
            if exact := list(self.summarized(t for t in everything if t.session_id.casefold() == wanted)):
                return exact
            if titled := [f for f in self.summarized(everything) if names.folded(f.summary.title or "") == wanted]:
                # An archived namesake does not make a title ambiguous.
                return [found for found in titled if not found.transcript.archived] or titled
            if len(wanted) < MIN_PREFIX_LENGTH:
                return []
            return list(self.summarized(t for t in everything if t.session_id.casefold().startswith(wanted)))

    def summarized(self, transcripts: Iterable[Transcript]) -> Iterator[Found]:
        return self.summaries(files_of(transcripts))

    def listing(self, limit: int, pinned: Collection[str], copies: str) -> list[Conversation]:
        """List what is not on the roster: live conversations first, then by when they were last written.

        One whose folder has gone from `copies` was a fork's that has been removed, and only a search finds it.
        """
        exists, states = functools.cache(os.path.isdir), self.states()
        with self._scanned() as everything:
            files = list(files_of(t for t in everything if not t.archived and t.session_id not in pinned))
            files.sort(key=lambda file: (file.transcript.session_id in states, file.modified), reverse=True)
            described = (self.describe(found, states, exists) for found in self.summaries(files) if found.worth_listing)
            kept = (each for each in described if not (each.folder_missing and each.cwd.startswith(copies)))
            return list(itertools.islice(kept, limit))

    def scan(self) -> list[Transcript]:
        return [transcript for cli in self._harnesses for transcript in self.reader(cli).scan()]

    def states(self) -> dict[str, ConversationState]:
        """By id, those of the conversations that are open."""
        return dict.fromkeys(self._claims.taken(), _OPEN) | {t.session_id: s for t, s in self.live().items()}

    def has_summary(self, file: File) -> bool:
        return self._index.knows(file)

    def titles_kept_apart(self, transcripts: Iterable[Transcript]) -> dict[str, str]:
        """By id, the titles that their harnesses' homes keep outside the transcripts."""
        titles: dict[str, str] = {}
        for (cli, home), _ in itertools.groupby(transcripts, lambda transcript: (transcript.cli, transcript.home)):
            with suppress(OSError):
                titles |= self.reader(cli).titles(home)
        return titles

    def live(self) -> dict[Transcript, ConversationState]:
        return {transcript: state for cli in self._harnesses for transcript, state in self.reader(cli).live().items()}

    def is_claimed(self, session_id: str) -> bool:
        """Whether an agent of any installation is writing to a conversation."""
        return self._claims.is_taken(session_id)

    def holders(self) -> dict[Transcript, int | None]:
        return {transcript: pid for cli in self._harnesses for transcript, pid in self.reader(cli).holders().items()}

    @contextmanager
    def _scanned(self) -> Iterator[list[Transcript]]:
        everything = self.scan()
        try:
            yield everything
        finally:
            self._index.save(everything)  # Also when cut off, so that the next try gets further.

    def summaries(self, files: Iterable[File]) -> Iterator[Found]:
        titles = functools.cache(lambda cli, home: self.reader(cli).titles(home))
        for file in files:
            transcript = file.transcript
            try:
                summary = self._index.summary(file, self.reader(transcript.cli))
                title = titles(transcript.cli, transcript.home).get(transcript.session_id)
            except OSError:  # Deleted since the scan, or not ours to read.
                continue
            yield Found(transcript, replace(summary, title=title) if title else summary, file.modified / 1e9)

    def describe(
        self, found: Found, states: Mapping[str, ConversationState], exists: Callable[[str], bool]
    ) -> Conversation:
        id, cli = found.transcript.session_id, found.transcript.cli
        return Conversation(
            id=id,
            name=found.summary.title,
            node=self._node_name,
            cli=cli,
            session_id=id,
            cwd=found.summary.cwd,
            state=states.get(id) or self.reader(cli).unreported_state(found.transcript),
            preview=found.summary.first_prompt,
            last_words=found.summary.last_words,
            updated_at=found.modified,
            folder_missing=not exists(found.summary.cwd),
        )
