"""Pages of a conversation."""

from collections.abc import Iterator, Sequence

import msgspec

from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import HistoryParams, Message

MAX_PAGE_BYTES = 4 * 2**20


def page_of(newest_first: Iterator[Message], params: HistoryParams) -> tuple[list[Message], bool]:
    """Return a page, oldest first, and whether older messages exist."""
    if params.before and not any(message.id == params.before for message in newest_first):
        raise RelayError(ErrorCode.INVALID_INPUT, f"The conversation has no message {params.before}. Load it again.")
    page: list[Message] = []
    size = 0
    for message in newest_first:
        if not params.tools and message.role == "tool":
            continue
        if len(page) == params.limit or size > MAX_PAGE_BYTES:
            return page[::-1], True
        page.append(message)
        size += len(msgspec.json.encode(message))
    return page[::-1], False


def with_unsaved(page: Sequence[Message], recent: Sequence[Message]) -> list[Message]:
    """Bring the newest page up to date with what a live agent has reported, which the disk can lag behind."""
    tools = {message.id: message for message in recent if message.tool}
    saved_ids = {message.id for message in page}
    # Old Codex threads do not save ids, so the end of the page is also compared by its words.
    last_saved = next(((m.role, m.text) for m in reversed(page) if m.role != "tool"), None)
    saved = [index for index, m in enumerate(recent) if m.id in saved_ids or (m.role, m.text) == last_saved]
    return [*(tools.get(message.id, message) for message in page), *recent[max(saved, default=-1) + 1 :]]
