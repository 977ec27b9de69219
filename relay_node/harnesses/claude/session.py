"""One `claude -p` process."""

import time
import uuid
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Self

import anyio
import msgspec
import psutil

from relay_node.harnesses import display, slash
from relay_node.harnesses.claude import launchers, modes, quota, stream
from relay_node.harnesses.claude.arguments import for_launch, import_file
from relay_node.harnesses.claude.asking import Asking, going_on_at
from relay_node.harnesses.claude.background import SCHEDULING_TOOLS, Background, is_helper, outputs_of
from relay_node.harnesses.claude.guard import Guard
from relay_node.harnesses.claude.models import options_in
from relay_node.harnesses.claude.records import Block, Record, folder_after, messages_in, tool_messages
from relay_node.harnesses.importing import write_import
from relay_node.harnesses.kept import KeptSession
from relay_node.harnesses.program import HarnessError, Program
from relay_node.harnesses.session import Import, Launch, Listener, Prompt, Report, Resume
from relay_node.harnesses.wire import REPLY_SECONDS, START_SECONDS, Json, Wire
from relay_node.profiles.profile import Profile
from relay_protocol.messages import AgentOptions, AnswerParams, Level, Message, SlashCommand, TurnResult

_HEADLESS = ("-p", *stream.FORMATS, "--permission-prompt-tool", "stdio", "--verbose", "--include-partial-messages")
_BRIEF = "brief"
_AFTER_COMMAND = "after-command"


class _State(msgspec.Struct):
    level_to_act: Level
    """The level at which a plan is carried out: the one that it left, if it took to planning by itself."""
    in_turn: bool = False
    briefing: bool = False
    queued: set[str] = set()
    running_tools: dict[str, Block] = {}
    background: Background = msgspec.field(default_factory=Background)
    before_command: Json | None = None
    """The model and effort that held when a command was sent. Only asking again tells what it has changed."""
    ending: TurnResult | None = None
    """Of a turn with a command, while that is asked."""


class _Memory(msgspec.Struct):
    state: _State
    command_folder: str
    requests: dict[str, Json]


class ClaudeSession(KeptSession):
    def __init__(self, program: Program, wire: Wire, launch: Launch, listener: Listener) -> None:
        super().__init__(wire, launch, listener)
        self._program = program
        self._launch = launch
        self._state = _State(launch.profile.able_to_act().permissions)
        self._guard = Guard(launch, program.environ.get("HOME", "/"), launch.cwd)
        self._asking = Asking(listener, self._guard, self.grants)

    @classmethod
    async def start(cls, program: Program, launch: Launch, listener: Listener) -> Self:
        if isinstance(launch.origin, Resume):
            session_id = launch.origin.transcript.session_id
        else:
            session_id = launch.session_id or str(uuid.uuid4())
            listener.reported(Report(session_id, str(launch.cwd), launch.profile))  # Before a file can exist.
        if isinstance(launch.origin, Import):
            await anyio.to_thread.run_sync(write_import, launch.origin, launch.blank(), import_file(launch))
        arguments = [*_HEADLESS, *await anyio.to_thread.run_sync(for_launch, launch, session_id)]
        child = await program.start(arguments, launch.home, launch.cwd, launch.agent_id, launch.environment)
        session = cls(program, Wire(program.label, child), launch, listener)
        session.report = replace(session.report, conversation=session_id)
        return session

    def memory(self) -> msgspec.Struct:
        return _Memory(self._state, str(self._guard.cwd), self._asking.requests)

    def recall(self, memory: msgspec.Raw) -> None:
        known = msgspec.json.decode(memory, type=_Memory)
        self._state, self._guard.cwd = known.state, Path(known.command_folder)
        for key, request in known.requests.items():
            self._handle_request(key, request)

    async def catch_up(self) -> None:
        await super().catch_up()
        if self._state.briefing:  # Its result would be taken for that of the next brief, or of a turn.
            await self.wire.reply_to(_BRIEF, START_SECONDS)

    async def run(self) -> str:
        reason = await self.wire.run(self._handle)
        self._post(self._state.background.cut_off())
        return reason

    async def open(self) -> None:
        if not self.offered:
            await self._initialize()

    async def warm_up(self) -> None:
        await self._initialize()
        # The first message makes it copy the source's transcript. An empty one reaches neither the model nor the eye.
        await self._add_without_reply([])

    async def _initialize(self) -> None:
        self._guard.check_level(self.profile.permissions)
        # Unless it is told that tasks can be stopped one by one, an interrupt ends every background sub-agent.
        request = {"subtype": "initialize", "perTaskStopAffordance": True, **self._guard.registration}
        self.offered = await self._control(request, START_SECONDS)
        launchers.check_ours_hold(settings := await self._control({"subtype": "get_settings"}, START_SECONDS))
        launchers.check_theirs_hold(self._launch, self.offered.get("pid"), self.pid)
        account = self.offered.get("account") or {}
        own_login = account.get("apiProvider", "firstParty") == "firstParty"
        if own_login and account.get("tokenSource") == "none" and not account.get("apiKeySource"):
            raise self._program.logged_out()
        if not (mode := self.offered.get("current_permission_mode")):
            raise HarnessError(f"Claude Code is too old to say which mode it started in. {self._program.how_to_update}")
        if modes.level_of(mode) != self.profile.permissions:
            raise HarnessError(
                f"Claude Code started in `{mode}` mode, not with `{self.profile.permissions}` permissions. "
                "Its settings may forbid them; choose others."
            )
        if self.profile.model is None:
            self._report_profile(model=(settings.get("applied") or {}).get("model"))

    async def _applied(self) -> Json:
        return (await self._control({"subtype": "get_settings"})).get("applied") or {}

    async def set_title(self, title: str) -> None:
        await self._control({"subtype": "rename_session", "title": title})

    async def brief(self, text: str) -> None:
        await self._add_without_reply(text)
        if isinstance(self._launch.origin, Import):  # It has its own copy by now.
            await anyio.Path(import_file(self._launch)).unlink(missing_ok=True)

    async def _add_without_reply(self, content: str | list[Json]) -> None:
        self._state.briefing = True
        # Without `client_composed`, an agent's `@name` would attach any file of that name.
        message = stream.user_message(str(uuid.uuid4()), content) | {"shouldQuery": False, "client_composed": True}
        await self.wire.request(_BRIEF, message, START_SECONDS)

    async def send(self, prompt: Prompt) -> None:
        if slash.is_command(prompt.text) and self._state.before_command is None:
            self._state.before_command = await self._applied()
        self.taken.add(prompt.id)
        self._state.queued.add(prompt.id)
        self._state.in_turn, self._state.ending = True, None
        self._listener.turn_started()
        await self.wire.send(stream.user_message(prompt.id, stream.content_of(prompt)))

    async def answer(self, key: str, answer: AnswerParams) -> None:
        carries_out_plan = self._asking.is_plan(key) and answer.decision != "deny"
        verdict = self._asking.settle(key, answer)
        if carries_out_plan:
            level = self._state.level_to_act
            self._report_profile(permissions=level)
            verdict |= going_on_at(level)
        await self.wire.send(stream.control_response(key, verdict))

    async def compact(self) -> None:
        await self.send(Prompt(str(uuid.uuid4()), "/compact"))

    async def interrupt(self) -> None:
        """With no turn to stop, it is the sub-agents in the background that are meant."""
        subagents = [] if self._state.in_turn else self._state.background.subagents
        await self._control({"subtype": "interrupt"})
        for task in subagents:
            await self._request({"subtype": "stop_task", "task_id": task})  # Refused if it has just ended.

    def may_have_run(self, process: psutil.Process) -> bool:
        return not is_helper(process)

    async def stop_command(self, pid: int) -> None:
        """One that ends by a signal would begin a turn, in which the model hears that it has failed."""
        outputs = await anyio.to_thread.run_sync(outputs_of, pid)
        for task in outputs.intersection(task["task_id"] for task in self._state.background.running):
            await self._request({"subtype": "stop_task", "task_id": task})

    async def configure(self, profile: Profile) -> bool:
        if profile.permissions != self.profile.permissions:
            # A process that may bypass permissions does so in plan mode too, so it is never launched just in case.
            if "full" in (profile.permissions, self.profile.permissions, self._launch.profile.permissions):
                return False
            self._guard.check_level(profile.permissions)
            await self._control(stream.setting_mode(profile.permissions))
            self.grants.clear()
            self._state.level_to_act = profile.able_to_act().permissions
            self._report_profile(permissions=profile.permissions)
        if profile.model != self.profile.model:
            await self._control({"subtype": "set_model", "model": profile.model})
            self._report_profile(model=profile.model)
        if profile.effort != self.profile.effort:
            await self._control({"subtype": "apply_flag_settings", "settings": {"effortLevel": profile.effort}})
            self._report_profile(effort=profile.effort)
        return True

    async def options(self) -> AgentOptions:
        commands = [SlashCommand(c["name"], c.get("description", "")) for c in self.offered.get("commands", [])]
        return AgentOptions(options_in(self.offered), commands)

    async def ping(self, seconds: float) -> None:
        await self._control({"subtype": "get_settings"}, seconds)

    def _post(self, messages: Iterable[Message]) -> None:
        for message in messages:
            if message.role not in ("user", "brief"):
                self._listener.message_posted(msgspec.structs.replace(message, at=time.time()))

    async def _request(self, request: Json, seconds: float = REPLY_SECONDS) -> Json:
        id = str(uuid.uuid4())
        return await self.wire.request(id, stream.control_request(id, request), seconds)

    async def _control(self, request: Json, seconds: float = REPLY_SECONDS) -> Json:
        reply = await self._request(request, seconds)
        if reply.get("subtype") != "success":
            raise HarnessError(f"Claude Code refused: {reply.get('error')}")
        return reply.get("response") or {}

    def _handle(self, message: Json) -> None:
        match message:
            case {"type": "control_response", "response": {"request_id": id} as response} if id == _AFTER_COMMAND:
                self._follow_command((response.get("response") or {}).get("applied") or {})
            case {"type": "control_response", "response": {"request_id": str(id)} as response}:
                self.wire.replies.deliver(id, response)
            case {"type": "control_request", "request_id": str(key), "request": request}:
                self._handle_request(key, request)
            case {"type": "control_cancel_request", "request_id": str(key)}:
                self._asking.withdraw(key)
            case {"type": "rate_limit_event", "rate_limit_info": dict(info)}:
                self._program.quota.note(self._launch.home, quota.windows_in(info, time.time()))
            case {"type": "result"}:
                self._handle_result(message)
            case {"type": "command_lifecycle", "command_uuid": str(id), "state": state} if state != "queued":
                self._state.queued.discard(id)
            case {"parent_tool_use_id": str()}:
                pass  # A sub-agent's own talk.
            case {"type": "system"}:
                self._handle_system(message)
            case {"type": "stream_event", "event": {"delta": {"type": "text_delta", "text": str(text)}}}:
                self._listener.reply_grew(text)
            case {"type": "assistant" | "user"}:
                self._handle_record(Record.on_stdout(message))

    def _handle_system(self, message: Json) -> None:
        match message:
            case {"subtype": "init", "session_id": str(session_id)}:
                self._report(conversation=session_id)
                if not self._state.briefing:
                    self._end_turn()
                    self._state.in_turn = True
                    self._listener.turn_started()
            case {"subtype": "status", "permissionMode": str(mode)}:
                self._follow_mode(mode)
            case {"subtype": "compact_boundary", "uuid": str(id)}:
                self._post([display.compacted(id, None)])
            case {"subtype": "background_tasks_changed", "tasks": list(tasks)}:
                self._state.background.changed(tasks)
                self._report(background=self._state.background.descriptions)
            case {"subtype": "task_notification"}:
                self._post(self._state.background.ended(message))
            # Those about a Stop hook repeat what the conversation says.
            case {"subtype": "notification", "uuid": id, "key": key, "text": text} if not key.startswith("stop-hook"):
                self._post([display.note(id, "notice", str(text), None)])
            case {"content": str()}:
                self._post(messages_in(Record.on_stdout(message), {}))

    def _follow_mode(self, mode: str) -> None:
        level = modes.level_of(mode)
        if level == "read-only" and self._launch.profile.permissions == "full":
            level = "full"  # A process that may bypass permissions does so in plan mode too.
        if level is None:
            # No ceiling could be held against it, and no new process could be given it.
            self.wire.send_next(
                stream.control_request(str(uuid.uuid4()), stream.setting_mode(self.profile.permissions))
            )
            told = f"`{mode}` mode has no place on the permission scale, so it stays at `{self.profile.permissions}`."
            self._post([display.note(str(uuid.uuid4()), "narrowed", told, None)])
        elif level != self.profile.permissions:
            self.grants.clear()
            self._state.level_to_act = self._state.level_to_act if level == "read-only" else level
            self._report_profile(permissions=level)

    def _follow_command(self, applied: Json) -> None:
        """Only what has changed is taken, so that an alias such as `sonnet` is kept."""
        before = self._state.before_command or {}
        new = {key: applied[key] for key in ("model", "effort") if key in applied and applied[key] != before.get(key)}
        self._report_profile(**{key: value if isinstance(value, str) else None for key, value in new.items()})
        self._state.before_command = applied if self._state.in_turn else None
        self._end_turn()

    def _handle_request(self, key: str, request: Json) -> None:
        if request.get("subtype") == "hook_callback":
            self.wire.send_next(stream.control_response(key, self._guard.verdict(request.get("input") or {})))
            return
        try:
            if reply := self._asking.ask(key, request):
                self.wire.send_next(stream.control_response(key, reply))
        except (LookupError, TypeError, AttributeError):
            refusal = {"subtype": "error", "request_id": key, "error": "relay-node cannot put this to the owner."}
            self.wire.send_next({"type": "control_response", "response": refusal})
            told = f"Claude Code asked something that cannot be shown here ({request.get('subtype')}), and was refused."
            self._post([display.note(key, "notice", told, None)])

    def _handle_record(self, record: Record) -> None:
        for id, result in record.tool_results.items():
            if use := self._state.running_tools.pop(id, None):
                self._post(tool_messages(use, result, None))
                if folder := folder_after(use, result):
                    self._guard.cwd = Path(folder)
                    self._report(folder=folder)
                if use.name in SCHEDULING_TOOLS and not result.is_error:
                    self._state.background.has_scheduled = True
                    self._report(background=self._state.background.descriptions)
        self._state.running_tools |= {block.id: block for block in record.blocks if block.type == "tool_use"}
        self._post(messages_in(record, {}))

    def _handle_result(self, result: Json) -> None:
        if errors := result.get("errors"):
            self.wire.complaint = "" if self.offered else " ".join(map(str, errors))
        if self._state.briefing:
            self._state.briefing = False
            self.wire.replies.deliver(_BRIEF, result)
        elif self.offered and not self._state.queued:
            self._state.in_turn, self._state.ending = False, stream.turn_result(result)
            if self._state.before_command is None:
                self._end_turn()
            else:
                self.wire.send_next(stream.control_request(_AFTER_COMMAND, {"subtype": "get_settings"}))

    def _end_turn(self) -> None:
        if ending := self._state.ending:
            self._state.ending = None
            self._listener.turn_ended(ending)
