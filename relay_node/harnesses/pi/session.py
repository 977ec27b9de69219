"""One `pi --mode rpc` process."""

import time
import uuid
from pathlib import Path
from typing import Self

import anyio
import msgspec
import psutil

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.kept import KeptSession
from relay_node.harnesses.pi import arguments, dialogs, messages, orders
from relay_node.harnesses.pi.entries import Said, Shown, text_of
from relay_node.harnesses.pi.models import option_for
from relay_node.harnesses.pi.opening import Opening, in_its_folder, prepare
from relay_node.harnesses.pi.program import PiProgram
from relay_node.harnesses.pi.turn import MAY_BE_THE_END, Turn
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Launch, Listener, Prompt, Resume
from relay_node.harnesses.wire import REPLY_SECONDS, START_SECONDS, Json, Wire
from relay_node.process.commands import environment_if_orphan
from relay_node.profiles.profile import Profile
from relay_node.storage.home import Home
from relay_protocol.messages import AgentOptions, AnswerParams, SlashCommand

# The ids of requests whose replies `_handle` deals with, and nobody waits for.
_PROMPT, _WORK, _STATE = "prompt", "work", "state"


class _State(msgspec.Struct):
    folder: str
    turn: Turn | None = None
    work: list[list[Json]] = []
    """One at a time: Pi loses a prompt that comes while it is taking another, or while it compacts."""
    states_awaited: int = 0


class _Memory(msgspec.Struct):
    state: _State
    dialogs: dialogs.Memory


class PiSession(KeptSession):
    def __init__(self, program: PiProgram, wire: Wire, launch: Launch, listener: Listener, opening: Opening) -> None:
        super().__init__(wire, launch, listener)
        self._program = program
        self._launch = launch
        self._opening = opening
        self._dialogs = dialogs.Dialogs(listener, launch, str(Home.of(program.environ).user_home), self.grants.granted)
        self._state = _State(self.report.folder)
        self._pending: dict[str, str] = {}
        self._order_error: str | None = None
        self._warm = False

    @classmethod
    async def start(cls, program: PiProgram, launch: Launch, listener: Listener) -> Self:
        def prepared(launch: Launch) -> tuple[Launch, Opening, list[str]]:
            launch = in_its_folder(launch)
            opening = prepare(launch, program.chosen_session_folder(launch.home))
            return launch, opening, [*arguments.for_launch(launch), "--mode", "rpc", *opening.arguments]

        launch, opening, argv = await anyio.to_thread.run_sync(prepared, launch)
        child = await program.start(argv, launch.home, launch.cwd, launch.agent_id, launch.environment)
        return cls(program, Wire(program.label, child), launch, listener, opening)

    def memory(self) -> msgspec.Struct:
        return _Memory(self._state, self._dialogs.memory())

    def recall(self, memory: msgspec.Raw) -> None:
        known = msgspec.json.decode(memory, type=_Memory)
        self._state = known.state
        # The last node may have died between giving it a level and noting that.
        permit = orders.request("permit", level=self.profile.permissions)
        self.wire.send_next(permit, *self._dialogs.recall(known.dialogs, self.profile))

    async def run(self) -> str:
        return await self.wire.run(self._handle)

    async def open(self) -> None:
        if not self._warm:
            await self.warm_up()

    async def warm_up(self) -> None:
        origin, self._warm = self._launch.origin, True
        state = await self._call({"type": "get_state"}, START_SECONDS)
        self._report(conversation=state["sessionId"])
        if isinstance(origin, Resume) and self.session_id != origin.transcript.session_id:
            raise HarnessError(f"Pi opened the conversation {self.session_id}, not {origin.transcript.session_id}.")
        model, usable = state.get("model") or {}, {model["provider"] for model in await self._models()}
        if model.get("provider") not in usable:
            raise self._program.logged_out(model.get("provider") if usable else None)
        # Without it nothing would be put to the owner, and our orders would go to the model.
        if orders.COMMAND not in [command["name"] for command in await self._commands()]:
            raise HarnessError("Pi did not load relay-node's extension, so it would have run without permissions.")
        await self._order("open", START_SECONDS, **self._opening.place)
        if self._launch.title and not isinstance(origin, Resume):
            await self.set_title(self._launch.title)
        self._follow(await self._call({"type": "get_state"}))

    async def set_title(self, title: str) -> None:
        await self._call({"type": "set_session_name", "name": title})

    async def brief(self, text: str) -> None:
        await self._order("brief", text=text)

    async def send(self, prompt: Prompt) -> None:
        if prompt.text.partition(" ")[0] == f"/{orders.COMMAND}":
            raise HarnessError(f"/{orders.COMMAND} is the node's own command, and cannot be sent as a message.")
        request: Json = {"id": _PROMPT, "type": "prompt", "message": prompt.text, "streamingBehavior": "steer"}
        if prompt.images:
            request["images"] = [{"type": "image", "mimeType": i.media_type, "data": i.data} for i in prompt.images]
        self.taken.add(prompt.id)
        self._running_turn().unheard.add(prompt.id)
        await self._begin([orders.request("announce", id=prompt.id, text=prompt.text), request])

    async def compact(self) -> None:
        await self._begin([{"id": _WORK, "type": "compact"}])

    async def answer(self, key: str, answer: AnswerParams) -> None:
        await self.wire.send(*self._dialogs.answer(key, answer))

    async def interrupt(self) -> None:
        # The abort goes first, or the model would be asked what to do about a call that was not allowed.
        await self.wire.send({"type": "abort"}, *self._dialogs.cancel())
        await self.ping(REPLY_SECONDS)

    def may_have_run(self, process: psutil.Process) -> bool:
        """Pi puts its own programs on its commands' PATH, and since 0.82 names the session. Servers get neither."""
        if (environment := environment_if_orphan(process, self.pid)) is None:
            return True
        return "PI_SESSION_ID" in environment or str(self._launch.home / "bin") in environment["PATH"].split(":")

    async def configure(self, profile: Profile) -> bool:
        if any(getattr(profile, chosen) != getattr(self.profile, chosen) for chosen in ("model", "effort", "provider")):
            return False
        await self._order("permit", level=profile.permissions)
        self._report(profile=profile)
        await self.wire.send(*self._dialogs.follow(profile))
        return True

    async def options(self) -> AgentOptions:
        models = [option_for(model, self.profile.provider) for model in await self._models()]
        commands = [SlashCommand(c["name"], c.get("description") or "") for c in await self._commands()]
        return AgentOptions(models, [command for command in commands if command.name != orders.COMMAND])

    async def ping(self, seconds: float) -> None:
        await self._call({"type": "get_state"}, seconds)

    async def _models(self) -> list[Json]:
        return list((await self._call({"type": "get_available_models"}))["models"])

    async def _commands(self) -> list[Json]:
        return list((await self._call({"type": "get_commands"}))["commands"])

    async def _call(self, request: Json, seconds: float = REPLY_SECONDS) -> Json:
        id = str(uuid.uuid4())
        self._pending[id] = request["type"]
        try:
            reply = await self.wire.request(id, request | {"id": id}, seconds)
        finally:
            del self._pending[id]
        if not reply.get("success"):
            raise HarnessError(f"Pi refused: {reply.get('error')}")
        return reply.get("data") or {}

    async def _order(self, order: str, seconds: float = REPLY_SECONDS, **details: object) -> None:
        """Have our extension do something. Pi reports its failure as an event, and then replies with success."""
        self._order_error = None
        await self._call(orders.request(order, **details), seconds)
        if self._order_error:
            raise HarnessError(f"Pi refused: {self._order_error}.")

    async def _begin(self, work: list[Json]) -> None:
        """Pi's reply is not waited for: it may come only after a compaction, or after the owner answers a dialog."""
        self._running_turn()
        self._state.work.append(work)
        await self.wire.send(*work if len(self._state.work) == 1 else ())

    def _running_turn(self) -> Turn:
        if self._state.turn is None:
            self._state.turn = Turn()
            self._listener.turn_started()
        return self._state.turn

    def _handle(self, message: Json) -> None:
        match message:
            case {"type": "response"}:
                self._handle_reply(message)
            case {"type": "extension_ui_request", "id": str(key), "method": method} if method in dialogs.METHODS:
                if response := self._dialogs.opened(key, message):
                    self.wire.send_next(response)
            case {"type": "extension_ui_request", "statusKey": orders.COMMAND, "statusText": str(news)}:
                self._handle_news(jsonl.object_in(news.encode()))
            case {"type": "message_end", "message": {"role": "custom"} as custom}:
                said = msgspec.convert(custom, Said)
                if said.display and said.custom_type != orders.COMMAND:
                    note = display.note(str(uuid.uuid4()), "output", text_of(said.content), time.time())
                    self._listener.message_posted(note)
            case {"type": "extension_error", "extensionPath": str(source), "error": str(error)}:
                if source == f"command:{orders.COMMAND}":
                    self._order_error = error
                    return
                if source.startswith("command:") and self._state.turn:
                    self._state.turn.fail(error)
                self.wire.send_next(orders.note("failed", f"An extension failed ({Path(source).name}): {error}"))
            case {"type": str(kind)}:
                if kind in ("agent_start", "compaction_start"):
                    self._running_turn()
                if self._state.turn:
                    self._state.turn.follow(message, self._listener)
                if kind == "compaction_end" and (problem := message.get("errorMessage")):
                    self.wire.send_next(orders.note("failed", problem))
                if kind in MAY_BE_THE_END:
                    self._ask_for_state()

    def _handle_news(self, news: Json) -> None:
        """From our extension."""
        match news:
            case {"note": note}:
                self._listener.message_posted(messages.for_the_person(msgspec.convert(note, Shown), time.time()))
            case {"opening": int(number)}:
                self._dialogs.opening = number
            case {"closed": int(number)}:
                self.wire.send_next(*self._dialogs.closed(number))
            case {"changed": {"folder": str(folder)}}:
                self._state.folder = folder
                self._ask_for_state()

    def _follow(self, state: Json) -> None:
        """An extension can choose another model or thinking level, and start or switch conversations."""
        model = state.get("model") or {}
        profile = arguments.with_model(self.profile, model.get("provider"), model.get("id"), state["thinkingLevel"])
        self._report(conversation=state["sessionId"], profile=profile, folder=self._state.folder)

    def _handle_reply(self, reply: Json) -> None:
        id = reply.get("id")
        if id == _PROMPT:
            disposition = (reply.get("data") or {}).get("disposition") if reply["success"] else "refused"
            self.wire.send_next(orders.request("taken", disposition=disposition))
        if id in (_PROMPT, _WORK):
            self._state.work.pop(0)
            if self._state.turn and not reply["success"]:
                self._state.turn.fail(reply["error"])
            if self._state.work:
                self.wire.send_next(*self._state.work[0])
            self._ask_for_state()
        elif id == _STATE:
            self._handle_state(reply["data"])
        elif id:
            self.wire.replies.deliver(id, reply)
        elif not reply["success"]:  # The refusal of a command that Pi does not know has no id.
            for waiting in [id for id, command in self._pending.items() if command == reply["command"]]:
                self.wire.replies.deliver(waiting, reply)

    def _ask_for_state(self) -> None:
        self._state.states_awaited += 1
        self.wire.send_next({"id": _STATE, "type": "get_state"})

    def _handle_state(self, state: Json) -> None:
        self._state.states_awaited -= 1
        self._follow(state)
        turn = self._state.turn
        if turn is None or not turn.is_over(state) or self._state.work or self._state.states_awaited:
            return
        if turn.unheard and state["pendingMessageCount"]:
            # Left alone, they would reach the model after the owner's next message.
            turn.unheard.clear()
            self._state.work.append([orders.request("deliver") | {"id": _WORK}])
            self.wire.send_next(self._state.work[0][0])
            return
        self._state.turn = None
        self.wire.send_next(*self._dialogs.cancel(only_calls=True))
        self._listener.turn_ended(turn.result)
