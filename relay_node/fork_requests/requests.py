"""The requests that are open: from an agent's file, through the owner's answer, to the last fork's result."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

import anyio
import msgspec
from anyio.abc import TaskGroup
from msgspec.structs import replace

from relay_node.access.gate import Caller
from relay_node.agents.agent import Agent
from relay_node.agents.delivery import Delivery
from relay_node.agents.records import failure
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import reading
from relay_node.errors import invalid
from relay_node.fleet.mail import Mail, PostOffice
from relay_node.fork_requests import letters
from relay_node.fork_requests.making import made_unnoticed, make_forks
from relay_node.harnesses.display import one_line
from relay_node.harnesses.interface import Harness
from relay_node.net.events import Events
from relay_node.profiles.dropped import Dropped
from relay_node.profiles.permissions import narrower
from relay_node.spawn.spawning import Spawner
from relay_node.storage.database import Database
from relay_node.storage.logs import logged
from relay_node.storage.outcomes import KEPT_SECONDS
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol import messages as m

ADDRESS = "#fork"
MAX_WAITING_EACH = 2
MAX_WAITING = 20


class _Stored(msgspec.Struct):
    request: m.ForkRequest
    session_id: str | None
    allowed: bool = False


@dataclass
class ForkRequests:
    _each_hour: int
    _harnesses: Mapping[str, Harness]
    _roster: Roster
    _spawner: Spawner
    _delivery: Delivery
    _post: PostOffice
    _database: Database
    _events: Events
    _on_asked: Callable[[m.ForkRequest], None]
    _tasks: TaskGroup
    _open: dict[str, _Stored] = field(default_factory=dict)
    _lately: deque[tuple[float, str]] = field(default_factory=deque)
    _answering: dict[str, anyio.Lock] = field(default_factory=dict)

    def start(self) -> None:
        self._post.boxes[ADDRESS] = self._take
        for (row,) in self._database.execute("SELECT request FROM fork_requests ORDER BY asked_at").fetchall():
            self._begin(stored := msgspec.json.decode(row, type=_Stored))
            with logged("fork_request.not_recovered"):
                if self._still_stands(stored):
                    self._note(stored, made_unnoticed(self._spawner, stored.request))

    async def all(self) -> list[m.ForkRequest]:
        return [await self._described(stored.request) for stored in list(self._open.values())]

    async def answer(self, caller: Caller, params: m.ForkAnswerParams) -> m.ForkRequest:
        async with self._answering[self._find(params.id).request.id]:
            if not (stored := self._find(params.id)).request.waits:
                raise _settled(params.id)
            self._note(stored, made_unnoticed(self._spawner, stored.request))
            if params.decision == "deny":
                declined = {n: replace(f, settled=True) for n, f in enumerate(stored.request.forks) if f.waits}
                self._change(stored, declined, params.reason)
            else:
                await self._allow(caller, stored)
            return stored.request

    def report(self, params: m.ForkReportParams) -> m.ForkRequest:
        """Nodes do not talk to each other, so an owner's device tells of a fork that it has carried."""
        if params.made and names.folded(params.id) not in self._open:
            raise _too_late(params.made)
        stored, number = self._find(params.id), params.fork
        forks = stored.request.forks
        if not stored.allowed or number >= len(forks) or not forks[number].computer:
            raise invalid(f"Fork {number} of that request has not been allowed onto another computer.")
        if params.made and forks[number].waits:
            self._change(stored, {number: replace(forks[number], made=params.made)})
        elif params.made and not forks[number].made:
            raise _too_late(params.made)
        if params.result is not None:
            self._tell_result(stored, number, params.result)
        return stored.request

    def _take(self, asker: Agent, dropped: Dropped) -> None:
        from relay_node.fork_requests.asking import request_in

        self._check_room(asker.record.id)
        forking = [name for name, harness in self._harnesses.items() if harness.fork]
        request = request_in(dropped.text, dropped.id[:12], asker.describe(), asker.profile.permissions, forking)
        self._save(stored := _Stored(request, asker.record.session_id))
        self._lately.append((request.asked_at, request.agent_id))
        self._database.once_stored(lambda: self._begin(stored))
        self._database.once_stored(lambda: self._on_asked(request))

    def _check_room(self, agent_id: str) -> None:
        while self._lately and self._lately[0][0] < time.time() - 3600:
            self._lately.popleft()
        waiting = [each.request.agent_id for each in self._open.values() if each.request.waits]
        if not self._each_hour:
            raise invalid("the owner has turned requests for forks off.")
        if waiting.count(agent_id) >= MAX_WAITING_EACH or len(waiting) >= MAX_WAITING:
            raise invalid("too many requests for forks wait for the owner. Ask again once you have an answer.")
        if sum(asker == agent_id for _, asker in self._lately) >= self._each_hour:
            raise invalid(f"you may ask for forks {self._each_hour} times in an hour.")

    def _begin(self, stored: _Stored) -> None:
        request = stored.request
        self._open[request.id], self._answering[request.id] = stored, anyio.Lock()
        self._show(request.agent_id)
        self._tasks.start_soon(self._withdraw_if_left, stored)
        for number, fork in enumerate(request.forks):
            if fork.made and not fork.computer and not fork.settled:
                self._tasks.start_soon(self._await_result, stored, number, fork.made)

    async def _withdraw_if_left(self, stored: _Stored) -> None:
        id = stored.request.id
        async with aclosing(self._events.follow(self._events.cursor)) as changes:
            while self._still_stands(stored):
                if id not in self._open:
                    return
                await anext(changes)
        with logged("fork_request.not_withdrawn"):
            self._database.execute("DELETE FROM fork_requests WHERE id = ?", (id,))
        self._forget(stored.request)

    def _still_stands(self, stored: _Stored) -> bool:
        """Its tasks mean nothing to a fork of another conversation, and nobody there waits for their results."""
        asker, age = self._roster.named(stored.request.agent_id), time.time() - stored.request.asked_at
        return asker is not None and asker.record.session_id == stored.session_id and age < KEPT_SECONDS

    async def _allow(self, caller: Caller, stored: _Stored) -> None:
        stored.allowed, stored.request = True, self._as_of_now(stored.request)
        self._save(stored)
        self._note(stored, await make_forks(self._spawner, caller, stored.request))

    def _note(self, stored: _Stored, made: Mapping[int, m.Spawned | str]) -> None:
        if not made:
            return
        changed = {
            number: _with_outcome(fork, made[number])
            for number, fork in enumerate(stored.request.forks)
            if fork.waits and number in made
        }
        self._change(stored, changed)
        for number, fork in changed.items():
            if fork.made:
                self._tasks.start_soon(self._await_result, stored, number, fork.made)

    async def _await_result(self, stored: _Stored, number: int, made: m.MadeFork) -> None:
        result = failure("It was removed, or its task was dropped.")
        with logged("fork_request.result_not_told"):
            with suppress(RelayError):
                result = await self._delivery.turn_of(self._roster.get(made.id), made.message_id)
            self._tell_result(stored, number, result)

    def _tell_result(self, stored: _Stored, number: int, result: m.TurnResult) -> None:
        """As the fork's own mail, so that it waits for the owner whenever that would."""
        request, fork = stored.request, stored.request.forks[number]
        if not fork.made or fork.settled or request.id not in self._open:
            return
        here = None if fork.computer else self._roster.named(fork.made.id)
        mail = Mail(
            f"{request.id[:8]}{number:02}-result",
            here.record.id if here else "",
            here.record.name if here else names.agent_name_from(fork.made.name),
            (here and here.record.identity) or names.agent_name_from(fork.made.node),
            here.profile.permissions if here else narrower(fork.made.permissions or "full", request.permissions),
            request.agent_id,
            letters.result_of(fork, result),
            time.time(),
        )
        with self._database.transaction():
            self._post.post(mail)
            self._change(stored, {number: replace(fork, settled=True)})

    def _change(self, stored: _Stored, forks: Mapping[int, m.RequestedFork], reason: str | None = None) -> None:
        before = stored.request
        request = replace(before, forks=tuple(forks.get(n, fork) for n, fork in enumerate(before.forks)))
        if not (asker := self._roster.named(request.agent_id)) or request.id not in self._open:
            stored.request = request
            return
        with self._database.transaction():
            if before.waits and not request.waits:
                asker.amend(mail_count=0)
                self._post.post(Mail.from_node(f"{request.id}-answer", asker, letters.answer_to(request, reason)))
            self._save(replace(stored, request=request))
        stored.request = request
        if all(fork.settled for fork in request.forks):
            self._forget(request)
        self._show(request.agent_id)

    def _save(self, stored: _Stored) -> None:
        request = stored.request
        if all(fork.settled for fork in request.forks):
            self._database.execute("DELETE FROM fork_requests WHERE id = ?", (request.id,))
        else:
            row = (request.id, request.asked_at, msgspec.json.encode(stored))
            self._database.execute("REPLACE INTO fork_requests VALUES (?, ?, ?)", row)

    def _forget(self, request: m.ForkRequest) -> None:
        self._open.pop(request.id, None)
        self._answering.pop(request.id, None)
        self._show(request.agent_id)

    def _show(self, agent_id: str) -> None:
        if asker := self._roster.named(agent_id):
            own = (each.request for each in self._open.values() if each.request.agent_id == agent_id)
            shown = (each for each in own if each.waits or any(f.computer and not f.settled for f in each.forks))
            self._roster.show(asker, fork_requests=tuple(m.OpenForkRequest(each.id, each.waits) for each in shown))

    def _find(self, id: str) -> _Stored:
        if (stored := self._open.get(names.folded(id))) and self._still_stands(stored):
            return stored
        raise _settled(id)

    def _as_of_now(self, request: m.ForkRequest) -> m.ForkRequest:
        """The level can only narrow, so a fork never gets more than its card has shown."""
        if not (asker := self._roster.named(request.agent_id)):
            return request
        level = narrower(request.permissions, asker.profile.permissions)
        return replace(request, agent=asker.record.name, permissions=level)

    async def _described(self, request: m.ForkRequest) -> m.ForkRequest:
        context = None
        if request.waits and (asker := self._roster.named(request.agent_id)):
            with suppress(OSError):
                context = await reading(lambda: (saved := asker.transcript()) and asker.harness.history.context(saved))
        return replace(self._as_of_now(request), context_tokens=context.tokens if context else None)


def _with_outcome(fork: m.RequestedFork, outcome: m.Spawned | str) -> m.RequestedFork:
    if isinstance(outcome, str):
        return replace(fork, problem=outcome)
    return replace(fork, made=m.MadeFork.of(outcome), problem=None)


def _too_late(made: m.MadeFork) -> RelayError:
    started = f"{one_line(made.name, 64)} has started on {one_line(made.node, 64)}"
    message = f"{started}, but its request was closed meanwhile. Remove it if you do not want it."
    return RelayError(ErrorCode.NOT_FOUND, message, reason="closed")


def _settled(id: str) -> RelayError:
    message = f"No request {one_line(id, 40)} is waiting; it may be settled. `relay-node requests` lists them."
    return RelayError(ErrorCode.NOT_FOUND, message)
