"""Makes a request that is sent again have one effect."""

import hashlib
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import anyio
import msgspec

from relay_node.storage.database import Database
from relay_protocol import RelayError
from relay_protocol.methods import Method

R = TypeVar("R")
KEPT_SECONDS = 7 * 24 * 3600
SECRETS_KEPT_SECONDS = 600


@dataclass(frozen=True)
class Memo(Generic[R]):
    """Call `remember` in the same transaction as a request's effect, and `forget` in the one that undoes it."""

    remember: Callable[[R], None] = lambda result: None
    forget: Callable[[], None] = lambda: None


class _Outcome(NamedTuple):
    digest: bytes
    result: bytes
    created_at: float


class Outcomes:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._running: WeakValueDictionary[tuple[str, str], anyio.Lock] = WeakValueDictionary()
        self._secrets: dict[tuple[str, str], _Outcome] = {}

    async def once(
        self,
        caller_id: str,
        request_id: str | None,
        method: Method[Any, R],
        params: object,
        act: Callable[[Memo[R]], Awaitable[R]],
    ) -> R:
        """Return the request's first result, calling `act` if there is none yet. A failure is not remembered.

        A result that `act` has not remembered itself is remembered when it returns.
        """
        if request_id is None:
            return await act(Memo())
        key = (caller_id, request_id)
        digest = hashlib.sha256(msgspec.json.encode([method.name, params], order="sorted")).digest()

        def remember(result: R) -> None:
            outcome = _Outcome(digest, msgspec.json.encode(result), time.time())
            if method.repeat == "secret":
                self._secrets[key] = outcome
            else:
                self._database.execute("INSERT INTO outcomes VALUES (?, ?, ?, ?, ?)", (*key, *outcome))

        def forget() -> None:
            self._database.execute("DELETE FROM outcomes WHERE caller = ? AND request_id = ?", key)

        async with self._running.setdefault(key, anyio.Lock()):
            self._expire()
            if (first := self._find(key)) is None:
                result = await act(Memo(remember, forget))
                # It has happened, so neither a full disk nor a file's odd name may make it a failure.
                with suppress(sqlite3.OperationalError, UnicodeEncodeError):
                    if self._find(key) is None:
                        remember(result)
                return result
        if first.digest != digest:
            raise RelayError(method.invalid, "This `request_id` was used with other parameters. Use a new one.")
        return msgspec.json.decode(first.result, type=method.result)

    def result_of(self, caller_id: str, request_id: str, method: Method[Any, R]) -> R | None:
        first = self._find((caller_id, request_id))
        return msgspec.json.decode(first.result, type=method.result) if first else None

    def _find(self, key: tuple[str, str]) -> _Outcome | None:
        query = "SELECT params_hash, result, created_at FROM outcomes WHERE caller = ? AND request_id = ?"
        row = self._database.execute(query, key).fetchone()
        return _Outcome(*row) if row else self._secrets.get(key)

    def _expire(self) -> None:
        now = time.time()
        self._secrets = {key: x for key, x in self._secrets.items() if x.created_at >= now - SECRETS_KEPT_SECONDS}
        with suppress(sqlite3.OperationalError):  # A full disk must not hide an earlier outcome.
            self._database.execute("DELETE FROM outcomes WHERE created_at < ?", (now - KEPT_SECONDS,))
