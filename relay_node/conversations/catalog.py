"""Every conversation on disk, across harnesses. Each method blocks: call it through `reading`."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import anyio

from relay_node.harnesses.interface import Harness, Summary, Transcript, Transcripts
from relay_protocol import names
from relay_protocol.messages import Conversation, ConversationListParams, ConversationState

T = TypeVar("T")
MIN_PREFIX_LENGTH = 8


async def reading(read: Callable[[], T]) -> T:
    """Run `read` in a thread. If cancelled, return at once; the thread stops at its next block or line."""
    # A limiter of its own, so that reads stuck on a dead disk cannot use up everyone else's threads.
    return await anyio.to_thread.run_sync(read, abandon_on_cancel=True, limiter=anyio.CapacityLimiter(1))


@dataclass(frozen=True)
class Found:
    transcript: Transcript
    summary: Summary

    @property
    def name(self) -> str:
        """What to call it: its title, or else enough of its id to find it by."""
        return self.summary.title or self.transcript.session_id[:MIN_PREFIX_LENGTH]


class Catalog:
    def __init__(self, harnesses: Mapping[str, Harness], node_name: str) -> None:
        self._harnesses = harnesses
        self._node_name = node_name

    def reader(self, cli: str) -> Transcripts:
        return self._harnesses[cli].transcripts

    def matching(self, reference: str) -> list[Found]:
        """Try `reference` as an id, a title, then an id prefix; return the matches of the first way that has any."""
        wanted = names.folded(reference)
        everything = self._scan()
        if exact := self.summarized(t for t in everything if t.session_id == wanted):
            return exact
        if titled := [
            found for found in self.summarized(everything) if names.folded(found.summary.title or "") == wanted
        ]:
            # An archived namesake does not make a title ambiguous.
            return [found for found in titled if not found.transcript.archived] or titled
        if len(wanted) < MIN_PREFIX_LENGTH:
            return []
        return self.summarized(t for t in everything if t.session_id.startswith(wanted))

    def summarized(self, transcripts: Iterable[Transcript]) -> list[Found]:
        found = []
        for transcript in transcripts:
            with suppress(OSError):  # Deleted since the scan, or not ours to read.
                found.append(Found(transcript, self.reader(transcript.cli).summarize(transcript)))
        return found

    def listing(self, params: ConversationListParams, pinned: Collection[str]) -> list[Conversation]:
        """List what is not on the roster: live conversations first, then by when they were last written."""
        modified = {}
        for transcript in self._scan():
            if not transcript.archived and transcript.session_id not in pinned:
                with suppress(OSError):
                    modified[transcript] = transcript.path.stat().st_mtime
        states = self.live()
        words = names.folded(params.search).split()
        listed: list[Conversation] = []
        for transcript in sorted(modified, key=lambda t: (t in states, modified[t]), reverse=True):
            for found in self.summarized([transcript]):
                if _worth_listing(found) and all(word in _searched_text(found) for word in words):
                    listed.append(self._describe(found, states.get(transcript, "closed"), modified[transcript]))
            if len(listed) == params.limit:
                break
        return listed

    def live(self) -> dict[Transcript, ConversationState]:
        return {transcript: state for cli in self._harnesses for transcript, state in self.reader(cli).live().items()}

    def _scan(self) -> list[Transcript]:
        return [transcript for cli in self._harnesses for transcript in self.reader(cli).scan()]

    def _describe(self, found: Found, state: ConversationState, modified: float) -> Conversation:
        return Conversation(
            id=found.transcript.session_id,
            name=found.summary.title,
            node=self._node_name,
            cli=found.transcript.cli,
            session_id=found.transcript.session_id,
            cwd=found.summary.cwd,
            state=state,
            preview=found.summary.first_prompt,
            last_words=found.summary.last_words,
            updated_at=modified,
        )


def _worth_listing(found: Found) -> bool:
    return bool(found.summary.first_prompt or found.summary.last_words) and not found.summary.helper


def _searched_text(found: Found) -> str:
    summary = found.summary
    parts = (summary.title or "", summary.first_prompt, summary.last_words, summary.cwd, found.transcript.session_id)
    return names.folded(" ".join(parts))
