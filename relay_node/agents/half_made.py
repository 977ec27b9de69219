"""Deleting the conversation that a failed or cut-off spawn was making. No other transcript is ever deleted."""

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

import structlog

from relay_node.agents.records import AgentRecord, HalfMade
from relay_node.conversations.catalog import reading
from relay_node.harnesses import slash
from relay_node.harnesses.history import History, Transcript
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Fork, Import
from relay_node.harnesses.wire import START_SECONDS

log = structlog.get_logger()
_CLOCK_SLACK_SECONDS = 0.05  # Files get their times from a coarser clock.


def about_to_make(harness: Harness, origin: Fork | Import | None) -> HalfMade:
    """To be stored before the session starts. An import is given its id here, so that a crash cannot lose it."""
    if isinstance(origin, Import):
        return HalfMade(time.time(), None, harness.new_conversation_id(), the_only_one=True)
    return HalfMade(time.time(), origin.transcript.session_id if origin else None)


async def delete_half_made(harness: Harness, record: AgentRecord, in_use: Callable[[], Awaitable[set[str]]]) -> None:
    """Its process has ended. `in_use` lists the conversations of all agents, once each has said which it is on."""
    if (half_made := record.half_made) is None:
        return
    reader = harness.history

    def find() -> set[Transcript]:
        found = set(reader.find(record.home, half_made.session_id) if half_made.session_id else ())
        found.update(_untouched_forks(reader, half_made) if half_made.source and not half_made.the_only_one else ())
        return {transcript for transcript in found if not _taken_up(reader, transcript, half_made)}

    with _kept_on_failure(record):
        for transcript in await reading(find):
            with _kept_on_failure(record):
                if transcript.session_id not in await in_use():
                    await harness.delete(transcript)


@contextmanager
def _kept_on_failure(record: AgentRecord) -> Iterator[None]:
    try:
        yield
    except (OSError, HarnessError) as error:
        log.warning("agent.half_made_kept", agent=record.id, error=str(error))


def _taken_up(reader: History, transcript: Transcript, half_made: HalfMade) -> bool:
    """The person may have come upon it in the harness while the node was down."""
    said = set(_said_since(reader, transcript, half_made.began))
    if said and half_made.source:
        # The source may have been spoken to while the harness started, and then the fork has those words too.
        for source in reader.find(transcript.home, half_made.source):
            said.difference_update(_said_since(reader, source, half_made.began))
    return bool(said) or reader.is_held(transcript, None)


def _said_since(reader: History, transcript: Transcript, began: float) -> Iterator[tuple[float, str]]:
    for message in reader.messages(transcript):
        if message.role == "brief" or (at := message.at or 0) < began:
            break
        if slash.is_words(message):
            yield at, message.text


def _untouched_forks(reader: History, half_made: HalfMade) -> Iterator[Transcript]:
    """A harness may have written a fork and not said its id. Such a one holds nothing that its source does not."""
    began = half_made.began - _CLOCK_SLACK_SECONDS
    for transcript in reader.scan():
        with suppress(OSError):
            birth = reader.birth(transcript) if transcript.status().modified / 1e9 >= began else None
            if birth and birth.parent == half_made.source and began <= birth.at <= began + START_SECONDS:
                newest = next(reader.messages(transcript), None)
                if newest is None or (newest.at or 0) <= birth.at:
                    yield transcript
