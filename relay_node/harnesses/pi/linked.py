"""A terminal of Pi's, with our extension inside it. The extension holds it to its level; this shows what it asks."""

from dataclasses import replace
from pathlib import Path

import msgspec

from relay_node.git.guarded import HARNESS_SETTINGS
from relay_node.harnesses.edits import Proposal
from relay_node.harnesses.history import History
from relay_node.harnesses.linked import Event, Is, LinkedSession, TurnEnded
from relay_node.harnesses.pi import dialogs
from relay_node.harnesses.pi.arguments import model_name
from relay_node.harnesses.pi.tools import Call
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Launch, Prompt
from relay_node.harnesses.sharing import TerminalListener, Terms
from relay_node.harnesses.spending import outcome_of
from relay_node.harnesses.wire import Json
from relay_node.profiles.permissions import LEVELS
from relay_protocol.messages import AnswerParams, Ask, Level

# Pi prints a message as it is, so a control character would command the terminal. Each becomes its picture.
_SHOWN = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"} | dict.fromkeys(
    range(127, 160), 0xFFFD
)


class _HeldCall(msgspec.Struct):
    """`exempt` are the folders that are an attached agent's own, though they lie in a node's home."""

    call: Call
    exempt: tuple[str, ...] = ()


class PiTerminal(LinkedSession):
    abilities = ("send", "images", "interrupt")
    holds_itself = True

    def __init__(
        self, launch: Launch, listener: TerminalListener, terms: Terms, history: History, pid: int, user_home: Path
    ) -> None:
        super().__init__(launch, listener, terms, history, pid)
        self._user_home = user_home

    def welcome(self) -> Json:
        # An extension that is put in Pi's own folder runs at the next start.
        protected = [*self._launch.protected, str(self._launch.home)]
        levels = {"forDevices": self._terms.for_devices, "forTheDesk": self._terms.for_the_desk}
        return {**levels, "protected": protected, "guarded": HARNESS_SETTINGS}

    async def send(self, prompt: Prompt) -> None:
        await super().send(replace(prompt, text=prompt.text.translate(_SHOWN)))

    async def _hear(self, event: Event) -> None:
        match event:
            case Is(provider=str(provider), model=str(model)):
                event = msgspec.structs.replace(event, model=model_name(provider, model))
            case TurnEnded("failed", _, str(problem)):
                event = TurnEnded(outcome_of(problem), problem=problem)
        await super()._hear(event)

    def _level_in(self, mode: str | None) -> Level:
        return next((level for level in LEVELS if level == mode), "full")

    def _ask_for(self, request: Json) -> Ask | Proposal:
        if "call" not in request:
            if request["method"] not in dialogs.METHODS:
                raise LookupError(request["method"])
            return dialogs.ask_for(request)
        held = msgspec.convert(request, _HeldCall)
        launch = replace(self._launch, cwd=Path(self.report.folder), profile=self.profile, writable=held.exempt)
        return held.call.ask(launch, str(self._user_home))

    def _verdict(self, request: Json, answer: AnswerParams) -> Json:
        """Words of a device's own reach the model as a message does, so they too narrow the turn."""
        allowed = answer.decision != "deny"
        if "call" in request:
            reason, lasts = None if allowed else answer.reason, answer.decision == "allow_session"
            return {"allow": allowed, "reason": reason, "forTheSession": lasts, "hasOwnWords": bool(reason)}
        if request["method"] == "confirm":
            return {"value": allowed}
        if not allowed:
            return {}
        value = dialogs.value_in(answer)
        if request["method"] == "select" and value not in request.get("options", ()):
            raise HarnessError("That dialog takes only one of its own choices.")
        return {"value": value, "hasOwnWords": request["method"] == "input"}
