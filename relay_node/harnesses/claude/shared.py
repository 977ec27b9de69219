"""A Claude Code terminal that has our mod inside it."""

import os
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import anyio
import psutil

from relay_node.harnesses.claude import asking, modes, presence, tools
from relay_node.harnesses.claude.background import is_helper
from relay_node.harnesses.claude.flags import GRAMMAR
from relay_node.harnesses.claude.guard import Guard
from relay_node.harnesses.edits import Proposal
from relay_node.harnesses.grants import Grants
from relay_node.harnesses.history import History
from relay_node.harnesses.linked import Asked, Event, Is, LinkedSession, TurnEnded
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Launch, Prompt
from relay_node.harnesses.sharing import TerminalListener, Terms
from relay_node.harnesses.wire import Json
from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import AnswerParams, Ask, Level, Message

_FILE_SECONDS = 2
"""How far Claude Code's file about the process may lag behind a change of conversation."""
_BEHIND_SECONDS = 5
"""How far the news that a turn has ended may lag behind the transcript."""
_BYPASS_FLAGS = ("--dangerously-skip-permissions", "--allow-dangerously-skip-permissions")


class SharedClaude(LinkedSession):
    def __init__(
        self,
        launch: Launch,
        listener: TerminalListener,
        terms: Terms,
        *,
        history: History,
        pid: int,
        user_home: Path,
        granted: Iterable[str] = (),
    ) -> None:
        super().__init__(launch, listener, terms, history, pid)
        self._user_home = user_home
        self._grants = Grants(granted)
        self._final_reply: str | None = None
        """Of a turn that is ending."""
        self._of_next_turn: list[Message] = []
        self._held_until = 0.0
        self._may_bypass = any(
            option.name in _BYPASS_FLAGS or (option.name, option.value) == ("--permission-mode", modes.MODE_FOR["full"])
            for option in GRAMMAR.parse(self._process.cmdline()[1:])
        )

    async def send(self, prompt: Prompt) -> None:
        if prompt.text.lstrip().startswith("/"):
            raise RelayError(
                ErrorCode.INVALID_INPUT,
                "Claude Code's terminal takes no message from here that begins with `/`. "
                "Type a command at the terminal, or put a word before the slash.",
            )
        await super().send(prompt)

    async def answer(self, key: str, answer: AnswerParams) -> None:
        """An answer that the desk was ahead of allows nothing for later either."""
        before = set(self._grants.granted)
        try:
            await super().answer(key, answer)
        except HarnessError:
            self._grants.granted &= before
            raise

    def may_have_run(self, process: psutil.Process) -> bool:
        return not is_helper(process)

    def unsaved_title(self) -> str | None:
        found = presence.of(self._launch.home, self.pid)
        return found.given_name if found and found.session_id == self.session_id else None

    async def _hear(self, event: Event) -> None:
        match event:
            case Is(conversation, mode=mode):
                if conversation != self.session_id:
                    await self._check_is_on(conversation)
                if self.session_id and mode != self.report.mode:
                    self._grants.clear()
            case Asked(key, request) if self._is_granted(request):
                verdict = self._verdict(request, AnswerParams(id=key, decision="allow"))
                self._orders.append({"type": "answer", "id": str(uuid.uuid4()), "key": key, "verdict": verdict})
                return self._wake()
            case TurnEnded():
                return await self._end_turn(event)
        return await super()._hear(event)

    async def _end_turn(self, event: TurnEnded) -> None:
        """A message that was queued begins the next turn at once, and may be saved along with the end of this one."""
        self._final_reply = event.reply.strip()
        try:
            await super()._hear(event)
        finally:
            self._final_reply = None
        self._post_what_was_held()

    async def close(self) -> None:
        await super().close()
        self._post_what_was_held()

    async def _catch_up(self) -> None:
        await super()._catch_up()
        if self._final_reply is None and anyio.current_time() > self._held_until:
            self._post_what_was_held()

    def _post(self, message: Message) -> None:
        if not self._of_next_turn:
            if not (message.forkable and self._is_past_the_end()):
                return super()._post(message)
            self._held_until = anyio.current_time() + _BEHIND_SECONDS
        return self._of_next_turn.append(message)

    def _is_past_the_end(self) -> bool:
        """Whether a prompt that is read now begins the next turn. The transcript can be ahead of what the mod tells."""
        if self._final_reply is not None:
            return bool(self._final_reply) and self._last_reply.endswith(self._final_reply[-20:])
        return bool(self.abilities and self._in_turn and self._last_reply) and not self.ended

    def _post_what_was_held(self) -> None:
        held, self._of_next_turn = self._of_next_turn, []
        for message in held:
            super()._post(message)

    async def _check_is_on(self, conversation: str) -> None:
        with anyio.move_on_after(_FILE_SECONDS):
            while True:
                found = await anyio.to_thread.run_sync(presence.of, self._launch.home, self.pid)
                if found and found.session_id == conversation:
                    return
                await anyio.sleep(0.02)
        await self.close()
        raise HarnessError("Claude Code's own file names another conversation for that process.")

    def _level_in(self, mode: str | None) -> Level:
        self._may_bypass |= mode == modes.MODE_FOR["full"]
        return modes.level_in_terminal(mode, may_bypass=self._may_bypass)

    def _ask_for(self, request: Json) -> Ask | Proposal:
        tool, arguments, cwd = request["tool_name"], request["tool_input"], request["cwd"]
        # What asks at all is marked, whatever the terminal's level.
        guard = Guard(replace(self._launch, profile=self.profile.at("ask")), str(self._user_home), Path(cwd))
        return tools.ask_for(tool, arguments, cwd, protected=guard.holds(tool, arguments))

    def _is_granted(self, request: Json) -> bool:
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            if request["tool_name"] == "Read" and self._is_attachment(request["tool_input"]["file_path"]):
                return True
            return bool(self._grants.granted) and self._grants.cover(self._ask_for(request), _identity(request))
        return False

    def _is_attachment(self, path: str) -> bool:
        folder = self._terms.attachments_of(self.session_id) if self._terms.attachments_of else None
        return Path(path).parent == folder and os.path.isfile(path) and not os.path.islink(path)

    def _verdict(self, request: Json, answer: AnswerParams) -> Json:
        tool = request["tool_name"]
        decision = asking.decision_for(tool, request["tool_input"], answer)
        if tool == "ExitPlanMode" and answer.decision != "deny":
            decision |= asking.going_on_at("ask")
        if asking.is_lasting(tool, answer):
            self._grants.add(self._ask_for(request), _identity(request))
        return {"decision": decision, "granted": sorted(self._grants.granted)}


def _identity(request: Json) -> str:
    return tools.identity(request["tool_name"], request["tool_input"])
