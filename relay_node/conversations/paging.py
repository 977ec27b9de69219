"""Pages of a conversation."""

import itertools
from collections.abc import Iterator, Sequence

import msgspec

from relay_node.errors import invalid
from relay_node.harnesses import display, slash
from relay_node.harnesses.history import History, Transcript
from relay_protocol.messages import Excerpt, HistoryParams, Message, ReadParams

MAX_PAGE_BYTES = 4 * 2**20
EXCERPT_CHARS = 1_000_000
_BOOKMARKS = 4


class Pager:
    """It remembers where the last few pages ended, so that scrolling back reads each record once. Its methods block."""

    def __init__(self) -> None:
        self._bookmarks: dict[tuple[Transcript, int, str, bool], tuple[Message, Iterator[Message]]] = {}

    def page(
        self, reader: History, transcript: Transcript, params: HistoryParams, began: int = 0
    ) -> tuple[list[Message], bool]:
        """Return a page, oldest first, and whether older messages exist.

        `began` changes with each rewind, after which a bookmark in the same file may lie on the branch that was left.
        """
        if bookmark := self._bookmarks.pop((transcript, began, params.before or "", params.tools), None):
            ahead, rest = [bookmark[0]], bookmark[1]
        else:
            ahead, rest = [], reader.messages(transcript)
            if params.before:
                _find(rest, params.before)
        page: list[Message] = []
        size = 0
        for message in map(display.shortened, itertools.chain(ahead, rest)):
            if not params.tools and message.role == "tool":
                continue
            if len(page) == params.limit or size > MAX_PAGE_BYTES:
                if params.before:  # The newest page is asked for again and again, and seldom followed up.
                    self._bookmarks[transcript, began, page[-1].id, params.tools] = (message, rest)
                    for stale in list(self._bookmarks)[:-_BOOKMARKS]:
                        self._bookmarks.pop(stale, None)
                return page[::-1], True
            page.append(message)
            size += len(msgspec.json.encode(message))
        return page[::-1], False


def excerpt_of(newest_first: Iterator[Message], params: ReadParams) -> Excerpt:
    message = _find(newest_first, params.id)
    whole = message.text if params.part == "text" else getattr(message.tool, params.part, None) or ""
    end = params.offset + EXCERPT_CHARS
    return Excerpt(whole[params.offset : end], end if end < len(whole) else None)


def _find(messages: Iterator[Message], id: str) -> Message:
    for message in messages:
        if message.id == id:
            return message
    raise invalid(f"The conversation has no message {id}. Load it again.")


def with_unsaved(page: Sequence[Message], recent: Sequence[Message]) -> list[Message]:
    """Bring the newest page up to date with what a live agent has reported, which the disk can lag behind."""
    tools = {message.id: message for message in recent if message.tool}
    saved_ids = {message.id for message in page}
    # Old Codex threads do not save ids, so the end of the page is also compared by its words.
    last_saved = next(((m.role, m.text) for m in reversed(page) if m.role != "tool"), None)
    saved = [index for index, m in enumerate(recent) if m.id in saved_ids or (m.role, m.text) == last_saved]
    return [*(tools.get(message.id, message) for message in page), *recent[max(saved, default=-1) + 1 :]]


def with_unread(page: Sequence[Message], recent: Sequence[Message]) -> tuple[list[Message], int]:
    """`with_unsaved` in a running turn, with the number of steering messages at its end.

    A harness saves one when it reads it, which is after all that it was in the middle of saying and doing.
    """
    ids = {id for message in page for id in (message.id, *message.joined)}
    words = {message.text for message in page if message.role == "user"}
    # What came before the turn's own prompt, or before the page, cannot be judged.
    began = max((index for index, message in enumerate(recent) if message.forkable), default=0)
    since = max(began, next((index for index, message in enumerate(recent) if message.id in ids), 0))
    steering = (m for m in recent[since:] if m.role == "user" and not m.forkable and not slash.is_command(m.text))
    unread = [message for message in steering if message.id not in ids and message.text not in words]
    return [*with_unsaved(page, [message for message in recent if message not in unread]), *unread], len(unread)
