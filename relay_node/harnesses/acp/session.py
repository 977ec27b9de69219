"""One agent's process, on one conversation."""

import time
import uuid
from typing import TYPE_CHECKING

import anyio
import msgspec
import psutil

from relay_node.harnesses import display, places, slash
from relay_node.harnesses.acp import protocol, rights
from relay_node.harnesses.acp.choices import EFFORT, MODE, MODEL, Choices
from relay_node.harnesses.acp.link import Link
from relay_node.harnesses.acp.margins import UNSHOWN, unshown
from relay_node.harnesses.acp.protocol import Call, Offer, PermissionRequest
from relay_node.harnesses.acp.turn import Turn
from relay_node.harnesses.kept import KeptSession
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Import, Launch, Listener, Prompt, Resume
from relay_node.harnesses.wire import Json, Wire
from relay_node.process.commands import environment_if_orphan
from relay_node.profiles.profile import Profile
from relay_node.storage.home import Home
from relay_protocol.messages import AgentOptions, AnswerParams, Message, SlashCommand

if TYPE_CHECKING:
    from relay_node.harnesses.acp.harness import AcpHarness

_PROMPT = "prompt"
"""The id of the request whose answer ends a turn. Nobody waits for it, since a later node may be the one to hear it."""


class _State(msgspec.Struct):
    session: str = ""
    """The agent's own id for the conversation."""
    held: list[str] = []
    waiting: list[Prompt] = []
    """The protocol cannot add to a running prompt, so these follow it."""
    turn: Turn | None = None
    choices: Choices = msgspec.field(default_factory=Choices)
    commands: list[SlashCommand] = []


class _Memory(msgspec.Struct):
    state: _State
    rights: rights.Memory


class AcpSession(KeptSession):
    def __init__(self, harness: "AcpHarness", wire: Wire, launch: Launch, listener: Listener) -> None:
        super().__init__(wire, launch, listener)
        self._harness = harness
        self._launch = launch
        self._link = Link(harness.program, wire)
        user_home = str(Home.of(harness.program.environ).user_home)
        self._rights = rights.Rights(harness.tools, launch, listener, self.grants, user_home)
        self._state = _State()
        self._is_warm = False

    def memory(self) -> msgspec.Struct:
        return _Memory(self._state, self._rights.memory)

    def recall(self, memory: msgspec.Raw) -> None:
        known = msgspec.json.decode(memory, type=_Memory)
        self._state, self._link.offer = known.state, msgspec.convert(self.offered, Offer)
        self.wire.send_next(*self._rights.recall(known.rights, self.profile))

    async def run(self) -> str:
        return await self.wire.run(self._handle)

    async def open(self) -> None:
        if not self._is_warm:
            await self.warm_up()

    async def warm_up(self) -> None:
        launch, harness, self._is_warm = self._launch, self._harness, True
        opened = await harness.open(self._link, launch, lambda id: self._report(conversation=id))
        self._state.session = opened["sessionId"]
        self.offered = msgspec.to_builtins(await self._link.greet())
        self._state.choices.follow(opened)
        self._state.held = await anyio.to_thread.run_sync(self._words_to_hold)
        await self._choose(launch.profile)
        harness.check_model(self._state.choices)
        if launch.title and not isinstance(launch.origin, Resume):
            await self.set_title(launch.title)

    async def set_title(self, title: str) -> None:
        await self.wire.send(
            *await anyio.to_thread.run_sync(self._harness.entitle, self._launch.home, self.session_id, title)
        )
        if (await self._link.greet()).has("title"):
            await self._link.call("session/set_title", sessionId=self._state.session, title=title)

    async def brief(self, text: str) -> None:
        self._harness.margins.hold(self.session_id, text)
        self._state.held.append(text)
        self.note_soon()

    async def send(self, prompt: Prompt) -> None:
        if prompt.images and not (await self._link.greet()).takes_images:
            raise HarnessError(f"{self._harness.program.label} takes no pictures. Attach the file instead.")
        if slash.is_command(prompt.text, self._barred_commands):
            raise HarnessError(
                f"{self._harness.program.label} does not ask before {prompt.text.split()[0]} changes things, so that "
                "takes `full` permissions. Run it in a terminal, or say in words what you want."
            )
        if self._state.turn:
            self._state.waiting.append(prompt)
            self.taken.add(prompt.id)
            return await self.wire.send()
        request = self._begin(prompt)
        self.taken.add(prompt.id)
        self._listener.turn_started()
        return await self.wire.send(request)

    async def answer(self, key: str, answer: AnswerParams) -> None:
        responses = self._rights.answer(key, answer)
        if answer.decision == "deny" and answer.reason and self._state.turn and not self._harness.hears_reasons:
            why = Prompt(str(uuid.uuid4()), f"{display.FROM_NODE}The owner did not allow that: {answer.reason}")
            self._state.waiting.insert(0, why)
            responses += self._cancel()
        await self.wire.send(*responses)

    async def interrupt(self) -> None:
        await self.wire.send(*self._cancel())

    async def configure(self, profile: Profile) -> bool:
        self._harness.check_level(profile.permissions)
        efforts = self._state.choices.values(EFFORT)
        if profile.effort not in (self.profile.effort, *efforts) and profile.model == self.profile.model:
            raise HarnessError(f"This model's efforts are: {', '.join(efforts) or 'none'}.")
        # The level first: it holds though the agent may refuse the rest.
        self._report(profile=self.profile.at(profile.permissions))
        await self.wire.send(*self._rights.follow(profile))
        await self._choose(profile)
        return True

    def may_have_run(self, process: psutil.Process) -> bool:
        variable, environment = self._harness.command_variable, environment_if_orphan(process, self.pid)
        return variable is None or environment is None or variable in environment

    async def options(self) -> AgentOptions:
        return AgentOptions(self._state.choices.models(), self._commands)

    async def ping(self, seconds: float) -> None:
        if self._harness.answers_anything:
            await self._link.call("_relay-node/ping", seconds)

    @property
    def _commands(self) -> list[SlashCommand]:
        offered = (*self._state.commands, *self._harness.unlisted_commands)
        return [command for command in offered if command.name.partition(" ")[0] not in self._barred_commands]

    @property
    def _barred_commands(self) -> tuple[str, ...]:
        return () if self.profile.permissions == "full" else self._harness.unasking_commands

    def _words_to_hold(self) -> list[str]:
        """The protocol has no system prompt, so a new conversation's instructions go with its first message."""
        launch, margins = self._launch, self._harness.margins
        if (launch.origin is None or isinstance(launch.origin, Import)) and (text := instructions_for(launch)):
            margins.hold(self.session_id, text)
        margin, history = margins.read(self.session_id), self._harness.history
        saved = history.find(launch.home, self.session_id) if margin.held else []
        return [held.text for held in (history.waiting(saved[0], margin) if saved else margin.held)]

    async def _choose(self, profile: Profile) -> None:
        choices, link, session = self._state.choices, self._link, self._state.session
        if profile.model and not choices.values(MODEL):
            raise HarnessError(f"{self._harness.program.label} offers no choice of model. Leave the model out.")
        await choices.choose(link, session, MODEL, profile.model)
        await choices.choose(
            link, session, EFFORT, profile.effort if profile.effort in choices.values(EFFORT) else None
        )
        await choices.choose(link, session, MODE, choices.mode_for(profile.permissions))
        self._report(profile=self._as_chosen(profile))

    def _as_chosen(self, profile: Profile) -> Profile:
        choices = self._state.choices
        return msgspec.structs.replace(profile, model=choices.current(MODEL), effort=choices.current(EFFORT))

    def _begin(self, prompt: Prompt) -> Json:
        state = self._state
        is_command = slash.is_command(prompt.text, {command.name for command in self._commands})
        carried = [] if is_command else sorted(state.held, key=lambda text: not text.startswith(UNSHOWN))
        self._harness.note_prompt(self.session_id, state.session, prompt, carried)
        texts = [*carried, prompt.text if is_command else self._harness.as_words(prompt.text)]
        blocks: list[Json] = [{"type": "text", "text": text} for text in texts if text]
        blocks += [{"type": "image", "mimeType": image.media_type, "data": image.data} for image in prompt.images]
        state.turn = Turn(prompt.id, carried)
        return protocol.request(_PROMPT, "session/prompt", sessionId=state.session, prompt=blocks)

    def _cancel(self) -> list[Json]:
        """The cancel goes first, or the model would be asked what to do about a call that was not allowed."""
        if not (turn := self._state.turn) or turn.is_cancelled:
            return self._rights.cancel()
        turn.is_cancelled = True
        return [protocol.notification("session/cancel", sessionId=self._state.session), *self._rights.cancel()]

    def _handle(self, message: Json) -> None:
        match message:
            case {"method": "session/update", "params": {"sessionId": session, "update": dict(update)}}:
                if session == self._state.session or not self._state.session:
                    self._follow(update)
            case {"method": "session/request_permission", "id": id}:
                self._asked(id, message.get("params"))
            case {"method": "_relay-node/failing", "params": {"reason": str(reason)}} if self._state.turn:
                self._state.turn.problem = display.one_line(reason, 1000)
            case {"id": id} if id == _PROMPT and "method" not in message:
                self._end_turn(message)
            case _:
                self._link.take(message)

    def _follow(self, update: Json) -> None:
        """With no turn, an agent is replaying its history."""
        turn = self._state.turn
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}} if turn:
                if (update.get("_meta") or {}).get("reset"):  # Gemini CLI begins a broken reply again.
                    turn.text = ""
                if not self._harness.is_aside(text):
                    turn.grow(text, update.get("messageId"), self._post)
                    self._listener.reply_grew(text)
            case {"sessionUpdate": "tool_call" | "tool_call_update"} if turn:
                turn.use(call := msgspec.convert(update, Call), self._harness.tools, self._post)
                if call.tool_call_id not in turn.calls:
                    self._rights.forget(call.tool_call_id)
            case {"sessionUpdate": "available_commands_update", "availableCommands": list(commands)}:
                self._state.commands = [
                    SlashCommand(str(each["name"]), display.one_line(each.get("description") or ""))
                    for each in commands
                ]
            case {"sessionUpdate": "config_option_update" | "current_mode_update"}:
                self._state.choices.follow(update)
                if turn:
                    self._report(profile=self._as_chosen(self.profile))

    def _asked(self, id: object, params: object) -> None:
        turn = self._state.turn
        try:
            asked = msgspec.convert(params, PermissionRequest)
        except msgspec.ValidationError:
            asked = None
        if asked is None or (turn and turn.is_cancelled):
            return self.wire.send_next(rights.cancelled(id))
        if known := turn and turn.calls.get(asked.tool_call.tool_call_id):
            asked.tool_call = self._harness.tools.asked_about(known, asked.tool_call)
        return self.wire.send_next(*self._rights.opened(rights.Request(id, asked)))

    def _end_turn(self, answer: Json) -> None:
        state = self._state
        if (turn := state.turn) is None:
            return
        error, told = answer.get("error"), answer.get("result")
        problem = str(self._link.error_for(error)) if error else None
        if problem and self._harness.means_logged_out(problem):
            problem = str(self._harness.program.logged_out())
        stop_reason = told.get("stopReason") if isinstance(told, dict) else None
        result = turn.end(stop_reason, problem, self._harness.tools, self._post)
        self.wire.send_next(*self._rights.cancel())
        state.turn = None
        if turn.was_heard or result.outcome == "completed":  # An agent may forget a prompt that failed at once.
            state.held = [text for text in state.held if text not in turn.carried]
            self._harness.margins.note_delivered(self.session_id, turn.carried)
        if not state.waiting:
            self._listener.turn_ended(result)
            return
        if (prompt := state.waiting.pop(0)).id not in self.taken:
            self._listener.message_posted(display.said(prompt.id, "user", prompt.text, time.time()))
        self.wire.send_next(self._begin(prompt))

    def _post(self, message: Message) -> None:
        self._harness.note_message(self.session_id, message)
        self._listener.message_posted(message)


def instructions_for(launch: Launch) -> str | None:
    file, folder = places.instructions_file(launch), places.skills_folder(launch)
    skills = [
        f"- {skill.parent.name}: {skill.resolve()}" for skill in sorted(folder.glob("*/SKILL.md") if folder else ())
    ]
    parts = [places.text_in(file)] if file else []
    parts += ["\n".join(["# Skills", "To use one, read its file.", *skills])] if skills else []
    return unshown("\n\n".join(["The owner's standing instructions and skills for you:", *parts])) if parts else None
