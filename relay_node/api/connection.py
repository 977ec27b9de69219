"""One caller's JSON-RPC conversation. Every request passes the gate here, and nowhere else."""

import json
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar
from weakref import WeakValueDictionary

import anyio
import msgspec
import structlog
from anyio.abc import TaskGroup

from relay_node.access import gate, revoked_keys
from relay_node.access.audit import Audit
from relay_node.access.devices import Devices
from relay_node.access.gate import Caller
from relay_node.api.viewers import Viewers
from relay_node.errors import invalid
from relay_node.net.events import Events
from relay_node.storage.database import storage_problem
from relay_node.storage.home import Home
from relay_node.storage.logs import logged
from relay_node.storage.outcomes import Memo, Outcomes
from relay_protocol import ErrorCode, RelayError, jsonrpc
from relay_protocol.jsonrpc import Json, Malformed, Request
from relay_protocol.messages import EVENT_NOTIFICATION, NumberedEvent, Params, TerminalChanged, TerminalClosed
from relay_protocol.messages.devices import REVOKED_NOTIFICATION
from relay_protocol.methods import DEVICE_PAIR, METHODS, Method
from relay_protocol.routing import CloseCode

P = TypeVar("P", bound=Params)
R = TypeVar("R")
log = structlog.get_logger()
MAX_IN_FLIGHT = 256
READS_AT_ONCE = 8
_ROOM_FOR_ERRORS = 2**16
MAX_UNREAD_BYTES = 2 * jsonrpc.MAX_MESSAGE_BYTES


class Peer(Protocol):
    """The far end of a connection, as its transport knows it."""

    @property
    def key(self) -> bytes | None:
        """The key that the peer has proved it holds. A local caller has none."""

    @property
    def pid(self) -> int | None:
        """The calling process, if it is on this computer's socket."""

    def identify(self) -> Caller:
        """Asked for each request, so that a revoked device is a stranger at once."""

    async def send(self, message: bytes) -> None:
        """Does nothing once the peer has gone."""

    async def hang_up(self, code: CloseCode) -> None: ...


@dataclass(frozen=True)
class Call:
    caller: Caller
    connection: "Connection"
    memo: Memo[Any]
    """For a handler that can store its result in the transaction of its effect, so that no crash parts the two."""

    def check_local(self, to: str) -> None:
        if self.connection.peer.pid is None:
            raise invalid(f"Only a command on the node's own computer can {to}.")


Handler = Callable[[Call, Any], Awaitable[Any]]


class Table(dict[str, Handler]):
    """Joins each declared method to its handler."""

    def handles(self, method: Method[P, R]) -> Callable[[Callable[[Call, P], Awaitable[R]]], None]:
        return lambda handler: self.update({method.name: handler})

    def reads(self, method: Method[P, R]) -> Callable[[Callable[[Call, P], Awaitable[R]]], None]:
        """For one that changes nothing and may be costly. A caller's few run at once, and none after it has gone."""

        def register(handler: Callable[[Call, P], Awaitable[R]]) -> None:
            async def in_turn(call: Call, params: P) -> R | None:
                with call.connection.while_open():
                    async with call.connection.reading_turns(call.caller):
                        return await handler(call, params)
                return None

            self[method.name] = in_turn

        return register


@dataclass
class Api:
    """Requests run in `tasks`, so that one whose caller has gone still runs to its end."""

    handlers: Mapping[str, Handler]
    devices: Devices
    viewers: Viewers
    events: Events
    audit: Audit
    home: Home
    outcomes: Outcomes
    tasks: TaskGroup
    connections: set["Connection"] = field(default_factory=set)
    reading_turns: WeakValueDictionary[str, anyio.Semaphore] = field(default_factory=WeakValueDictionary)

    def connect(self, peer: Peer) -> "Connection":
        """The transport calls `receive` for each message, and `closed` at the end."""
        connection = Connection(self, peer)
        self.connections.add(connection)
        return connection


class Connection:
    def __init__(self, api: Api, peer: Peer) -> None:
        self.peer = peer
        self.in_terminal = False
        """By its own word, which can only take rights away."""
        self._api = api
        self._in_flight = 0
        self._unread_bytes = 0
        self._waits: set[anyio.CancelScope] = set()
        self._subscription = anyio.CancelScope()
        self._wants_terminals = False
        self._open = True

    def receive(self, message: bytes) -> None:
        if not self._open:
            return
        parsed = jsonrpc.parse(message)
        self._in_flight += len(parsed) if isinstance(parsed, list) else 1
        if self._in_flight > MAX_IN_FLIGHT:
            self.hang_up(CloseCode.OVERLOADED)
        else:
            self._api.tasks.start_soon(self._serve, parsed)

    def caller(self) -> Caller:
        caller = self.peer.identify()
        return msgspec.structs.replace(caller, in_terminal=True) if self.in_terminal else caller

    def reading_turns(self, caller: Caller) -> anyio.Semaphore:
        """Shared by all of a caller's connections."""
        return self._api.reading_turns.setdefault(caller.id, anyio.Semaphore(READS_AT_ONCE))

    def closed(self) -> None:
        self._open = False
        self._api.connections.discard(self)
        for scope in (self._subscription, *self._waits):
            scope.cancel()

    def hang_up_on(self, key: bytes) -> None:
        """Close a revoked key's connections. If this is one of them, it closes as soon as it has its answer."""
        for other in self._api.connections - {self}:
            if other.peer.key == key:
                other.hang_up(CloseCode.NOT_PAIRED, revoked=True)
        revoked_keys.note(self._api.home, key)

    def hang_up(self, code: CloseCode, *, revoked: bool = False) -> None:
        """A relay can forge a close code, so a device that was `revoked` is first told so inside its channel."""

        async def tell_and_hang_up() -> None:
            if revoked:
                await self.peer.send(msgspec.json.encode(jsonrpc.notification(REVOKED_NOTIFICATION, {})))
            await self.peer.hang_up(code)

        self.closed()
        self._api.tasks.start_soon(tell_and_hang_up)

    @contextmanager
    def while_open(self) -> Iterator[anyio.CancelScope]:
        """For a wait that is of no use once the caller has gone."""
        with anyio.CancelScope() as scope:
            self._waits.add(scope)
            if not self._open:
                scope.cancel()
            try:
                yield scope
            finally:
                self._waits.discard(scope)

    def subscribe(self, after: int, *, terminals: bool) -> None:
        """Send the events after a cursor, in place of any earlier subscription."""
        self._wants_terminals = terminals
        self._subscription.cancel()
        self._subscription = anyio.CancelScope()
        if self._open:
            self._api.tasks.start_soon(self._forward_events, after, self._subscription)

    async def _forward_events(self, after: int, scope: anyio.CancelScope) -> None:
        with scope, logged("events.not_forwarded"):
            async for numbered in self._api.events.follow(after):
                if shown := self._as_shown(numbered):
                    await self.peer.send(msgspec.json.encode(jsonrpc.notification(EVENT_NOTIFICATION, shown)))

    def _as_shown(self, numbered: NumberedEvent) -> NumberedEvent | None:
        role = self.peer.identify().role
        if isinstance(numbered.event, TerminalChanged | TerminalClosed) and not self._wants_terminals:
            return None
        if role == "viewer" and (event := self._api.viewers.event(numbered)):
            return NumberedEvent(numbered.cursor, event)
        return numbered if role == "owner" else None

    async def _serve(self, parsed: Request | Malformed | list[Request | Malformed]) -> None:
        pairing = isinstance(parsed, Request) and parsed.method == DEVICE_PAIR.name
        with logged("request.not_answered"):
            if self._is_stranger() and not pairing:
                self._audit_refusal(gate.STRANGER, parsed, ErrorCode.NOT_PAIRED)
            elif isinstance(parsed, list):
                if (responses := await self._answer_batch(parsed)) and self._open:
                    await self._reply(b"[" + b",".join(responses) + b"]")
            elif (response := await self._answer(parsed)) and self._open:
                await self._reply(_encoded(response, jsonrpc.MAX_MESSAGE_BYTES))
        self._in_flight -= len(parsed) if isinstance(parsed, list) else 1
        if self._open and self._is_stranger():
            key = self.peer.key
            self.hang_up(CloseCode.NOT_PAIRED, revoked=key is not None and revoked_keys.include(self._api.home, key))

    async def _reply(self, response: bytes) -> None:
        self._unread_bytes += len(response)
        if self._unread_bytes > MAX_UNREAD_BYTES:
            self.hang_up(CloseCode.OVERLOADED)
        else:
            await self.peer.send(response)
        self._unread_bytes -= len(response)

    def _is_stranger(self) -> bool:
        return self.peer.identify().role == "stranger"

    async def _answer_batch(self, batch: list[Request | Malformed]) -> list[bytes]:
        responses = [b""] * len(batch)

        async def answer(position: int) -> None:
            if response := await self._answer(batch[position]):
                room = jsonrpc.MAX_MESSAGE_BYTES - _ROOM_FOR_ERRORS - sum(map(len, responses))
                responses[position] = _encoded(response, room)

        async with anyio.create_task_group() as tasks:
            for position in range(len(batch)):
                tasks.start_soon(answer, position)
        return [response for response in responses if response]

    async def _answer(self, request: Request | Malformed) -> Json | None:
        if isinstance(request, Malformed):
            return jsonrpc.failure(request.id, request.error)
        id = None if request.id is msgspec.UNSET else request.id
        try:
            response = jsonrpc.success(id, await self._dispatch(request))
        except Exception as error:
            response = jsonrpc.failure(id, _for_the_caller(error, request.method, self.peer.identify().role))
        return None if request.id is msgspec.UNSET else response

    async def _dispatch(self, request: Request) -> object:
        method: Method[Any, Any] | None = METHODS.get(request.method)
        if method is None:
            raise RelayError(ErrorCode.METHOD_NOT_FOUND, f"This node has no method `{request.method[:100]}`.")
        caller = self.caller()
        try:
            params = method.decode_params(request.params)
            request_id = method.decode_request_id(request.params)
            gate.admit(caller, method)
            return await self._once(caller, method, params, request_id)
        except RelayError as error:
            if error.code in (method.refused, ErrorCode.PAIRING_FAILED) or caller.role not in method.callers:
                self._audit_refusal(caller, request, error.code)
            raise

    async def _once(self, caller: Caller, method: Method[Any, Any], params: object, request_id: str | None) -> object:
        def act(memo: Memo[Any]) -> Awaitable[Any]:
            return self._api.handlers[method.name](Call(caller, self, memo), params)

        if method.repeat == "per_agent" or getattr(params, "preview", False):
            return await act(Memo())
        return await self._api.outcomes.once(caller.id, request_id, method, params, act)

    def _audit_refusal(self, caller: Caller, request: object, code: str) -> None:
        # Only a method's own name: whatever else a caller wrote could be a prompt.
        method = request.method if isinstance(request, Request) and request.method in METHODS else None
        self._api.audit.record("refused", caller, method=method, code=code)


def _for_the_caller(error: Exception, method: str, role: str) -> RelayError:
    if isinstance(error, RelayError):
        return error
    if problem := storage_problem(error):
        return RelayError(ErrorCode.STORAGE_FAILED, problem)
    log.exception("request.failed", method=method)
    if isinstance(error, OSError) and error.filename and role == "owner":
        return RelayError(ErrorCode.INTERNAL_ERROR, f"The node could not use {error.filename}: {error.strerror}.")
    return RelayError(ErrorCode.INTERNAL_ERROR, "The node failed. Its log says why.")


def _encoded(response: Json, room: int) -> bytes:
    try:
        encoded = msgspec.json.encode(response)
    except UnicodeEncodeError:  # From a file's name that is not UTF-8.
        encoded = json.dumps(msgspec.to_builtins(response), ensure_ascii=False).encode(errors="replace")
    if len(encoded) <= room:
        return encoded
    error = RelayError(ErrorCode.LIMIT_EXCEEDED, "The answer is too large to send. Ask for less at a time.")
    return msgspec.json.encode(jsonrpc.failure(response["id"], error))
