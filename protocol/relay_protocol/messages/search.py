"""Searching all that was said."""

from typing import Annotated

from msgspec import Meta

from relay_protocol.messages.base import Params, Result
from relay_protocol.messages.conversations import Conversation

Patience = Annotated[float, Meta(ge=0, le=60)]


class SearchParams(Params, frozen=True):
    """A conversation is found if it has all the `words`, as parts of words too, in any case and with any accents.

    Its messages, title, folder and id count, and an agent's name. If much is not yet indexed, the node waits up to
    `wait` seconds for that.
    """

    words: Annotated[str, Meta(max_length=1000)]
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 30
    wait: Patience = 5


class IndexProgress(Result, frozen=True):
    """How many of the transcripts have been read. With a `problem`, it is not going on."""

    done: int
    total: int
    problem: str | None = None

    @property
    def is_complete(self) -> bool:
        return self.done == self.total


class Match(Result, frozen=True):
    """The message `id` has the words. `parts` make up its `sentence`, and every second one is a match.

    A fork keeps a reply, and gives a prompt back as its draft, with this `fork_before`; null is the tip. A fork's
    `inherited` message is also its source's.
    """

    id: str
    role: str
    at: float | None
    sentence: str
    parts: list[str]
    fork_before: str | None
    inherited: bool


class Hit(Result, frozen=True):
    """`source` and `branch` are for `conversation.history` and for a fork. `branch` is null unless it was left.

    With no `match`, the words are not in its messages. An agent that has said nothing has no `conversation`.
    """

    source: str
    branch: str | None
    title: str
    agent_id: str | None
    conversation: Conversation | None
    match: Match | None


class Search(Result, frozen=True):
    """One hit for each source: live ones first, then the newest. `index` is null if the settings turn that off."""

    hits: list[Hit]
    index: IndexProgress | None
