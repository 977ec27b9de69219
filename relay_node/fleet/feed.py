"""The fleet's feed. Posts are only ever added, and the oldest plain ones make room."""

import time
from typing import Literal

import msgspec

from relay_node.errors import invalid
from relay_node.net.events import Events
from relay_node.net.rates import Budget
from relay_node.storage.database import Database
from relay_protocol import ErrorCode, RelayError, identities, names
from relay_protocol.messages import FeedParams, FeedPosted, Post

OWNER, NODE = "owner", "relay-node"
POSTS_KEPT = 20_000
POSTS_PER_MINUTE = 60


class Feed:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events
        self._budgets: dict[str, Budget] = {}

    def post(self, writer: str, text: str, *, task: str | None = None, claimed: str | None = None) -> Post:
        if not self._budgets.setdefault(writer, Budget.per_minute(POSTS_PER_MINUTE)).take():
            raise RelayError(ErrorCode.LIMIT_EXCEEDED, f"One writer may post {POSTS_PER_MINUTE} times a minute. Wait.")
        author = writer
        if claimed:
            if not identities.is_identity(name := names.bare(claimed)):
                raise invalid(f"{name} is no identity. `relay-node whoami` gives yours.")
            author, task = identities.top_level(name), task or name.partition("/")[2]
        return self.add("post", identities.for_task(author, task), writer, text.strip())

    def add(
        self,
        kind: Literal["post", "notice", "fold", "accept"],
        author: str,
        writer: str,
        text: str,
        subject: str | None = None,
    ) -> Post:
        row = (time.time(), kind, author, writer, text, subject)
        id = self._database.execute("INSERT INTO feed VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0
        self._database.execute("DELETE FROM feed WHERE id = ? AND kind IN ('post', 'notice')", (id - POSTS_KEPT,))
        self._events.publish(FeedPosted(post := Post(id, *row)))
        return post

    def page(self, params: FeedParams) -> list[Post]:
        before = 2**62 if params.before is None else params.before
        return self._select("id < ? ORDER BY id DESC LIMIT ?", before, params.limit)[::-1]

    def since(self, moment: float) -> list[Post]:
        return self._select("kind = 'post' AND at >= ?", moment)

    def settled(self) -> dict[str, float]:
        """By identity, until when its writes have been settled."""
        return {post.subject or "": post.at for post in self._select("kind IN ('fold', 'accept') ORDER BY id")}

    def _select(self, condition: str, *values: float) -> list[Post]:
        rows = self._database.execute(f"SELECT * FROM feed WHERE {condition}", values)
        return [msgspec.convert(dict(row), Post) for row in rows]
