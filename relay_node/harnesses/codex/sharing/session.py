"""One terminal's thread, on a server that the terminal and the node are both clients of."""

import itertools
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio
import msgspec
import psutil

from relay_node.harnesses.codex import leftovers, sandbox
from relay_node.harnesses.codex.app_server import AppServer, RequestId
from relay_node.harnesses.codex.rollouts import Rollout
from relay_node.harnesses.codex.sharing.guest import GuestTurns
from relay_node.harnesses.codex.sharing.threads import UNLOAD_AT_ONCE, Thread
from relay_node.harnesses.codex.turns import PLAN
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.program import HarnessError, Unanswered
from relay_node.harnesses.session import Launch, Prompt
from relay_node.harnesses.sharing import SharedSession, TerminalListener, Terms
from relay_node.harnesses.wire import Json
from relay_node.process import processes
from relay_node.profiles.permissions import narrower
from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import AnswerParams

_RECORDS_SEARCHED = 2000
_PROMPTS_KEPT = 200


class ThreadSession(SharedSession):
    abilities = ("send", "images", "interrupt")

    def __init__(
        self, server: AppServer, user_home: str, launch: Launch, listener: TerminalListener, terms: Terms
    ) -> None:
        super().__init__(launch, listener)
        self._server, self._user_home, self._launch, self._terms = server, user_home, launch, terms
        self._history_replaced = listener.history_replaced
        self._settings: Json = {}
        self._taken: deque[str] = deque(maxlen=_PROMPTS_KEPT)
        self._subscription = anyio.Lock()
        self._turns = self._new_turns()
        self._aside = self._lost = False
        self._followed = anyio.Event()
        self.thread: Thread | None = None
        self.subagents: set[str] = set()
        self.checked_at = anyio.current_time()
        self.ended = anyio.Event()

    @property
    def pid(self) -> int:
        return self._server.wire.pid

    def may_have_run(self, process: psutil.Process) -> bool:
        """One server runs the commands of every terminal."""
        return process.environ().get("CODEX_THREAD_ID") in {self.session_id, *self.subagents}

    async def run(self) -> str:
        await self.ended.wait()
        return "The terminal has closed."

    async def close(self) -> None:
        self._lost = False
        self.ended.set()
        self._followed.set()

    def lose(self) -> None:
        """The line to its server has ended, as after a call that took too long. The server's turns go on."""
        self._lost = not self.ended.is_set()
        self.ended.set()
        self._followed.set()

    @property
    def may_return(self) -> bool:
        return self._lost and not processes.is_ending(self.pid)

    def go_on_from(self, earlier: SharedSession) -> None:
        assert isinstance(earlier, ThreadSession)
        super().go_on_from(earlier)
        self._taken = earlier._taken

    # What a device asks of it.

    async def send(self, prompt: Prompt) -> None:
        async with self._subscription:
            self._check_open()
            if prompt.id in self._taken or self._turns.has(prompt):
                return
            try:
                await self._turns.send(prompt)
            except Unanswered:
                self._taken.append(prompt.id)
                raise
            self._taken.append(prompt.id)

    async def has_saved(self, prompt: Prompt) -> bool:
        return await anyio.to_thread.run_sync(self._is_saved, prompt.id)

    async def answer(self, key: str, answer: AnswerParams) -> None:
        async with self._subscription:
            self._check_open()
            if key == PLAN and answer.decision != "deny":
                await self._leave_plan_mode()
            with suppress(KeyError):  # The desk was first.
                await self._turns.answer(key, answer)

    async def interrupt(self) -> None:
        self._check_open()
        await self._turns.interrupt()

    async def ping(self, seconds: float) -> None:
        await self._followed.wait()
        async with self._subscription:
            self._check_open()
            assert self.thread
            await self._subscribe(self.thread)

    async def notice_closing(self) -> bool:
        with suppress(HarnessError):
            if (thread := self.thread) and thread.terminal_has_ended and (thread.terminal_pid or await self.is_left()):
                await self.close()
        return self.ended.is_set()

    async def _leave_plan_mode(self) -> None:
        level, ceiling = sandbox.live_level(self._settings | {"collaborationMode": None})[0], self._terms.for_devices
        if narrower(level, ceiling) != level:
            why = f"This plan would run with `{level}` permissions, above the computer's ceiling, `{ceiling}`."
            raise RelayError(ErrorCode.REFUSED, f"{why} Approve it at the terminal.", reason="above_ceiling")
        mode = {"mode": "default", "settings": {"model": self.profile.model, "reasoning_effort": self.profile.effort}}
        await self._server.call("thread/settings/update", {"threadId": self.session_id, "collaborationMode": mode})

    def _check_open(self) -> None:
        if self.ended.is_set() or not self.thread:
            raise HarnessError("The terminal has just closed, or left this conversation. Try again.")

    def _is_saved(self, message_id: str) -> bool:
        with suppress(OSError):
            saved = Rollout(self._launch.home, self.thread.path) if self.thread and self.thread.path else ()
            return any(each and each.id == message_id for _, each in itertools.islice(saved, _RECORDS_SEARCHED))
        return False

    # What the server's watcher asks of it.

    @property
    def busy(self) -> bool:
        return self._turns.busy or bool(self._turns.background.turns)

    async def follow(self, thread: Thread, *, in_doubt: bool) -> bool:
        """Take this thread in place of any other. Return False if it turns out that no terminal has it."""
        async with self._subscription:
            if self.thread:
                self._turns.leave()
            self._followed.set()
            self.thread, self._turns, self._settings = thread, self._new_turns(), {}
            self._turns.thread = thread.id
            self.subagents.clear()
            if not await self._subscribe(thread, asking=in_doubt):
                return False
            if self._is_planning and thread.path:
                transcript = Transcript("codex", self._launch.home, thread.id, thread.path, False)
                with suppress(OSError):
                    plan = await anyio.to_thread.run_sync(leftovers.waiting_plan, transcript)
                    if plan and self._is_planning and not self._turns.busy:
                        self._turns.offer_plan(plan)
            return True

    async def follow_subagent(self, thread: Thread) -> None:
        await self._resume(thread, lambda reply: self._caught_up(thread, reply))

    async def is_left(self) -> bool:
        """Whether its terminal has left the thread, which the server has then let go of."""
        async with self._subscription:
            assert self.thread
            if self.thread.has_failed:
                await self._stand_aside(self.thread)
                return False
            return not self.busy and not await self._subscribe(self.thread, asking=True)

    async def stay_subscribed(self) -> None:
        if self._aside and self.thread and not self.thread.has_failed:
            async with self._subscription:
                await self._subscribe(self.thread)

    async def _stand_aside(self, thread: Thread) -> None:
        """The server cannot be asked about such a thread, but closes it a minute after its last client has gone."""
        if not self._aside and (thread.terminal_has_ended or thread.terminal == thread.id):
            self._aside = True
            await self._server.call("thread/unsubscribe", {"threadId": thread.id})

    def handle(self, method: str, params: Json, id: RequestId | None) -> None:
        if self.ended.is_set() or not self._settings:
            return
        own = params.get("threadId") == self.session_id
        if method == "thread/settings/updated" and own:
            self._settings = params["threadSettings"]
            if not self._is_planning:
                self._turns.withdraw_plan()
            self._report_settings()
        elif method == "thread/reverted" and own:
            self._history_replaced()
        else:
            self._turns.handle(method, params, id)
            self._report(background=self._turns.background.labels)

    async def _subscribe(self, thread: Thread, *, asking: bool = False) -> bool:
        """With `asking`, find out whether anyone else is subscribed."""

        def subscribed(reply: Json) -> None:
            if thread.loaded:
                self._aside = False
                self._settings = reply | {"sandboxPolicy": reply["sandbox"], "effort": reply.get("reasoningEffort")}
                del self._settings["thread"], self._settings["initialTurnsPage"]
                self._report_settings(thread.id)
                self._caught_up(thread, reply)

        own = {"threadId": thread.id}
        if asking:
            await self._server.call("thread/unsubscribe", own)
            self.checked_at = anyio.current_time()
        try:
            thread.asked_about = asking
            if thread.loaded:
                await self._resume(thread, subscribed, UNLOAD_AT_ONCE if asking else None)
        finally:
            thread.asked_about = False
        if not thread.loaded:
            await self._server.call("thread/unsubscribe", own)
        return thread.loaded

    async def _resume(self, thread: Thread, then: Callable[[Json], None], config: Json | None = None) -> None:
        is_news = thread.status == "active" and not (thread is self.thread and self._turns.busy)
        page = {"limit": 1, "itemsView": "full" if is_news else "notLoaded"}
        asked = {"threadId": thread.id, "excludeTurns": True, "initialTurnsPage": page, "config": config}
        await self._server.call("thread/resume", asked, then=then)

    def _caught_up(self, thread: Thread, reply: Json) -> None:
        if thread is not self.thread:
            self.subagents.add(thread.id)
        self._turns.catch_up(thread.id, next(iter(reply["initialTurnsPage"]["data"]), None))

    @property
    def _is_planning(self) -> bool:
        return (self._settings.get("collaborationMode") or {}).get("mode") == "plan"

    def _report_settings(self, conversation: str | None = None) -> None:
        now, held = self._settings, self.profile.permissions
        level, mode = sandbox.live_level(now)
        if self._turns.busy and narrower(level, held) == level and self.report.mode:
            level, mode = held, self.report.mode  # A turn keeps the sandbox that it began with.
        if level != held:
            self._turns.requests.grants.clear()
        profile = msgspec.structs.replace(
            self.profile.at(level), model=now["model"], effort=now.get("effort"), provider=now.get("modelProvider")
        )
        self._turns.requests.move_to(Path(now["cwd"]))
        self._report(conversation=conversation or self.session_id, folder=now["cwd"], profile=profile, mode=mode)

    def _new_turns(self) -> GuestTurns:
        return GuestTurns(self._server, self._launch, self._user_home, self._listener, self._turn_ending)

    def _turn_ending(self) -> None:
        self._report_settings()
        self._report(background=self._turns.background.labels)
        if self._turns.requests.answered_at_the_desk:
            self._turns.requests.answered_at_the_desk = False
            self._history_replaced()
