"""One node, connected to when needed and again when the connection is lost."""

import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import anyio
import msgspec

from relay_node.client.absence import (
    AFTER_A_DRAIN,
    FOR_A_PIECE,
    FOR_A_TURN,
    FOR_AN_ANSWER,
    FOR_EVER,
    ONLY_A_RESTART,
    Absence,
    Fate,
    Patience,
)
from relay_node.client.connection import Connection
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol import messages as m
from relay_protocol.methods import Method

P = TypeVar("P", bound=m.Params)
R = TypeVar("R")
_DRAIN_POLL_SECONDS = 0.5
_BACK_SECONDS = 2
"""A connection that lasts this long ends an absence. One turn may outlast any number of nodes and relays."""
_WORTH_A_WORD_SECONDS = 3


class Node:
    def __init__(
        self,
        name: str,
        connect: Callable[[], Awaitable[Connection]],
        *,
        local: bool = False,
        fate: Callable[[], Fate] | None = None,
        on_absence: Callable[[str], None] | None = None,
    ) -> None:
        self.name = name
        self.local = local
        """Whether it is reached by its socket on this computer, and not through a relay."""
        self._connect = connect
        self._fate = fate
        self._on_absence = on_absence
        self._has_told_of_absence = False
        self._connection: Connection | None = None
        self._connecting = anyio.Lock(fast_acquire=True)

    @property
    def connected(self) -> bool:
        return self._connection is not None

    async def describe(self) -> m.NodeDescription:
        description = await self.call(methods.NODE_DESCRIBE)
        self.name = description.name
        return description

    async def call(self, method: Method[P, R], params: P | None = None, *, request_id: str | None = None) -> R:
        """Call a method on this node alone.

        A change gets a `request_id` if it has none. It is sent again if the connection is lost before the answer, and
        waits for a node that is restarting. A read through a relay is also sent again, since relays come and go under
        a node that keeps running. `agent.wait` outlasts a node that is away for up to ten minutes, unless that is known
        to have been stopped.
        """
        if isinstance(params, m.LandParams) and params.request_id:  # A whole parcel has been sent for it.
            return msgspec.convert(await self._insist(method.name, params, FOR_A_PIECE), method.result)
        if isinstance(params, m.SpawnParams) and params.source:
            await self._check_can_fork()
        if method.changes:
            return msgspec.convert(await self._change(method, params, request_id), method.result)
        if method.name == methods.AGENT_WAIT.name:
            return await self._ask(method, params, FOR_A_TURN)
        if method.name in (methods.UPLOAD_WRITE.name, methods.TRAVEL_READ.name):
            return await self._ask(method, params, FOR_A_PIECE)
        await self._reach()
        return await self._ask(method, params, ONLY_A_RESTART if self.local else FOR_AN_ANSWER)

    async def call_with_files(
        self,
        method: Method[P, R],
        params: P,
        files: Sequence[str | Path],
        on_progress: Callable[[Path, int, int], None] | None = None,
    ) -> R:
        """For a message or a task. `on_progress` gets a file, how many of its bytes have arrived, and its size."""
        if not files:
            return await self.call(method, params)
        from relay_node.client.attaching import Attaching

        return await Attaching(files, getattr(params, "request_id", None), on_progress).call(self, method, params)

    async def call_raw(self, method: str, params: object = None) -> Any:
        """Send one request as given, and return its result as plain JSON values."""
        connection = await self._connected()
        try:
            return await connection.call(method, {} if params is None else params)
        except RelayError as error:
            if error.code in (ErrorCode.UNREACHABLE, ErrorCode.NOT_PAIRED) and self._connection is connection:
                self._connection = None
            raise

    def events(self, after: int | None = None, *, terminals: bool = False) -> AsyncGenerator[m.NumberedEvent, None]:
        """Yield every event after a cursor, or from now, for ever: a lost connection is resumed where it stopped.

        `terminals` adds the `terminal.` events, on a node that has them.
        """
        return self._events(after, terminals, FOR_EVER)

    async def whole(self, message: m.Message, of: m.SourceParams, *, tools: bool = True) -> m.Message:
        """Return a message with the rest of what was shortened; without `tools`, only of its text."""

        async def read(part: Literal["text", "input", "output", "diff"]) -> str:
            pieces: list[str] = []
            offset: int | None = 0
            while offset is not None:
                params = m.ReadParams(of.source, of.branch, id=message.id, part=part, offset=offset)
                excerpt = await self.call(methods.CONVERSATION_READ, params)
                pieces.append(excerpt.text)
                offset = excerpt.next_offset
            return "".join(pieces)

        if not message.shortened or (message.tool and not tools):
            return message
        if message.tool is None:
            return msgspec.structs.replace(message, text=await read("text"), shortened=False)
        diff = message.tool.diff and await read("diff")
        tool = msgspec.structs.replace(message.tool, input=await read("input"), output=await read("output"), diff=diff)
        return msgspec.structs.replace(message, tool=tool, shortened=False)

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def _events(
        self, after: int | None, terminals: bool, patience: Patience
    ) -> AsyncGenerator[m.NumberedEvent, None]:
        absence = None
        while True:
            connection = None
            try:
                connection = await self._connect()
                subscribed = await connection.call(methods.EVENTS_SUBSCRIBE.name, m.SubscribeParams(after, terminals))
                after = subscribed["cursor"] if after is None else after
                absence, self._has_told_of_absence = None, False
                while True:
                    numbered = await connection.next_event()
                    after = numbered.cursor
                    yield numbered
            except RelayError as error:
                absence = await self._pause(absence, error, patience)
            finally:
                if connection:
                    await connection.close()

    async def _ask(self, method: Method[P, R], params: P | None, patience: Patience) -> R:
        """For a method that changes nothing."""
        return msgspec.convert(await self._insist(method.name, params, patience), method.result)

    async def _change(self, method: Method[P, R], params: P | None, request_id: str | None) -> Any:
        fields = {} if params is None else msgspec.to_builtins(params)
        chosen = request_id or fields.get("request_id")
        await self._reach()
        try:
            return await self._insist(method.name, fields | {"request_id": chosen or str(uuid.uuid4())}, FOR_AN_ANSWER)
        except RelayError as error:
            if chosen or error.code != method.invalid or "unknown field `request_id`" not in error.message:
                raise
        # An older node, which has done nothing yet. It could not tell a repeat, so it is asked only once.
        return await self.call_raw(method.name, params)

    async def _reach(self) -> None:
        """A node that cannot be reached in the first place is reported at once, unless it is restarting."""
        absence = None
        while not self._connection:
            try:
                await self._connected()
            except RelayError as error:
                absence = await self._pause(absence, error, ONLY_A_RESTART)

    async def _insist(self, method: str, params: object, patience: Patience) -> Any:
        absence = None
        while True:
            connected_at = None
            try:
                await self._connected()
                connected_at = anyio.current_time()
                result = await self.call_raw(method, params)
                self._has_told_of_absence = False
                return result
            except RelayError as error:
                if error.code == ErrorCode.UNAVAILABLE and error.data.get("reason") == "stopping":
                    absence, patience = None, AFTER_A_DRAIN
                    await anyio.sleep(_DRAIN_POLL_SECONDS)
                    continue
                if connected_at and anyio.current_time() - connected_at > _BACK_SECONDS:
                    absence, self._has_told_of_absence = None, False
                absence = await self._pause(absence, error, patience)

    async def _pause(self, absence: Absence | None, error: RelayError, patience: Patience) -> Absence:
        if error.code != ErrorCode.UNREACHABLE:
            raise error
        absence = absence or Absence(self.name, self._fate)
        delay = absence.delay_after(error, patience)
        if self._on_absence and absence.seconds > _WORTH_A_WORD_SECONDS and not self._has_told_of_absence:
            self._has_told_of_absence = True
            self._on_absence(self.name)
        await anyio.sleep(delay)
        return absence

    async def _connected(self) -> Connection:
        async with self._connecting:
            if self._connection is None:
                self._connection = await self._connect()
            return self._connection

    async def _check_can_fork(self) -> None:
        # A node from before forks would ignore `fork_from` and start an empty agent.
        if not (await self.describe()).usable_harnesses:
            raise RelayError(
                ErrorCode.SPAWN_FORK_UNSUPPORTED,
                f"{self.name} cannot fork: it has no usable coding agent, or its relay-node is too old. "
                "Run `relay-node doctor` there.",
            )
