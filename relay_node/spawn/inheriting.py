"""What a conversation hands on at one point: to a fork, a clone, or its own agent after a rewind."""

import functools
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from relay_node.conversations.catalog import MIN_PREFIX_LENGTH
from relay_node.harnesses.history import History, Inheritance, Transcript
from relay_node.profiles.permissions import narrower
from relay_node.profiles.profile import Profile
from relay_node.spawn.sources import Source
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import Notice

PERMISSION_GUESSES = ("permissions_unknown", "restriction_not_carried")
"""These concern a transcript's guess at the permissions. For an agent, the roster knows."""


def inherited_profile(source: Source, reader: History) -> Profile | None:
    """What a fork starts from, before any choice and the ceiling. It blocks."""
    if source.agent or not source.transcript:
        return source.agent.profile if source.agent else None
    return bounded(reader.inheritance(source.transcript, None), source).profile


def bounded(inheritance: Inheritance, source: Source) -> Inheritance:
    """A transcript may record no level, or one that its agent has lost since its last turn."""
    if (level := narrower(inheritance.profile.permissions, source.widest)) == inheritance.profile.permissions:
        return inheritance
    return replace(
        inheritance,
        profile=inheritance.profile.at(level),
        warnings=tuple(warning for warning in inheritance.warnings if warning.code != "permissions_unknown"),
    )


def inheritance_before(
    reader: History, transcript: Transcript, before: str | None, name: str, code: ErrorCode
) -> Inheritance:
    """`before` is the id of a fork point of the source `name`, or enough of its start. It blocks."""
    wanted = before and names.folded(before)
    with suppress(LookupError):
        return reader.inheritance(transcript, wanted)
    with suppress(LookupError):
        points = (message.id for message in reader.messages(transcript) if message.forkable)
        ids = {id for id in points if wanted and id.casefold().startswith(wanted)}  # Some harnesses' have capitals.
        if len(ids) == 1 and len(wanted or "") >= MIN_PREFIX_LENGTH:
            return reader.inheritance(transcript, ids.pop())
    raise RelayError(code, f"{before or ''} is no fork point of {name}. `relay-node history` marks those that are.")


@functools.lru_cache(maxsize=4)
def read_once(
    reader: History, transcript: Transcript, before: str | None, name: str, size: int, _time: int
) -> tuple[Inheritance, Callable[[], tuple[Notice, ...]]]:
    """So that the spawn of a fork that was prepared does not read its whole source again."""
    inheritance = inheritance_before(reader, transcript, before, name, ErrorCode.SPAWN_INVALID_INPUT)
    cut_before = inheritance.cut_before.id if inheritance.cut_before else None
    cached, one_at_a_time = functools.cache(lambda: reader.check_whole(transcript, cut_before, size)), threading.Lock()

    def check() -> tuple[Notice, ...]:
        with one_at_a_time:  # The forks of a fan-out all ask at once.
            return cached()

    return inheritance, check
