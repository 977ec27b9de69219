"""One Codex thread, in an app-server of its own."""

import functools
from dataclasses import replace
from pathlib import Path

import anyio
import msgspec
import psutil

from relay_node.harnesses import places
from relay_node.harnesses.codex import additions, guard, leftovers, rollouts, sandbox
from relay_node.harnesses.codex.app_server import AppServer, RequestId
from relay_node.harnesses.codex.joined import JOINED
from relay_node.harnesses.codex.models import options_in
from relay_node.harnesses.codex.open_turn import TIP, OpenTurn, next_turn_id, open_turn, tip_of
from relay_node.harnesses.codex.requests import Received
from relay_node.harnesses.codex.turns import PLAN, Turns
from relay_node.harnesses.codex.turns_state import TurnsState
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.importing import write_import
from relay_node.harnesses.kept import KeptSession
from relay_node.harnesses.program import HarnessError, Program
from relay_node.harnesses.session import Fork, Import, Launch, Listener, Prompt, Resume
from relay_node.harnesses.wire import START_SECONDS, Json, Wire
from relay_node.process.commands import environment_if_orphan
from relay_node.profiles.permissions import narrower
from relay_node.profiles.profile import Profile
from relay_protocol.messages import AgentOptions, AnswerParams, Level

_LAST_SAVE_SECONDS = 2


class _Access(msgspec.Struct):
    needs_profile: bool = False
    widened_to: Level | None = None
    is_changing: bool = False


class _Memory(msgspec.Struct):
    access: _Access
    turns: TurnsState
    requests: list[Received]


class CodexSession(KeptSession):
    def __init__(self, program: Program, wire: Wire, launch: Launch, listener: Listener) -> None:
        super().__init__(wire, launch, listener)
        self._environ = program.environ
        self._server = AppServer(program, wire)
        # One process can go from `full` to a level at which the node's files are protected.
        self._launch = launch.at("edit")
        self._additions: Json = {}
        self._warm = False
        self._turns = Turns(self._server, self._launch, self._environ.get("HOME", "/"), listener, self._turn_ending)
        self._turns.requests.grants = self.grants
        self._access = _Access()

    def memory(self) -> msgspec.Struct:
        return _Memory(self._access, self._turns.state, self._turns.requests.memory())

    def recall(self, memory: msgspec.Raw) -> None:
        known = msgspec.json.decode(memory, type=_Memory)
        self._access = known.access
        self._server.follow_on()
        self._turns.recall(self.session_id, known.turns)
        for request in known.requests:
            self._turns.requests.received(*request)

    async def catch_up(self) -> None:
        await super().catch_up()
        if self._access.is_changing:  # Codex may have taken the change or not.
            await self.configure(self.profile)

    async def run(self) -> str:
        return await self._server.run(self._handle)

    async def _start_server(self) -> None:
        await self._server.open(START_SECONDS)
        launch = self._launch
        self._additions = await anyio.to_thread.run_sync(additions.for_thread, launch, await self._configuration())
        if own := await anyio.to_thread.run_sync(guard.profile_for, launch, await self._policy("edit")):
            self._additions[f"permissions.{guard.PROFILE}"], self._access.needs_profile = own, True
        if skills := await anyio.to_thread.run_sync(places.skills_folder, launch):
            await self._server.call("skills/extraRoots/set", {"extraRoots": [str(skills)]})

    async def open(self) -> None:
        if not self._warm:
            await self.warm_up()

    async def warm_up(self) -> None:
        self._warm = True
        await self._start_server()
        launch, turn = self._launch, None
        match launch.origin:
            case Fork(source, mark) if mark is None or mark.startswith(TIP):
                turn = await self._fork_at_tip(source, mark)
            case Fork(source, str(mark)) if mark.startswith(JOINED):
                from relay_node.harnesses.codex.carrying import cut_before

                self._launch = replace(launch, session_id=rollouts.new_id())
                self._report(conversation=self._launch.session_id)  # Before there is a file that a crash could leave.
                await self._import(Import(functools.partial(cut_before, source, mark)))
            case Fork(source, mark):
                await self._open_thread("thread/fork", threadId=source.session_id, beforeTurnId=mark)
            case Resume(transcript):
                await self._open_thread("thread/resume", threadId=transcript.session_id)
            case Import() as origin:
                await self._import(origin)
            case None:
                await self._open_thread("thread/start")
        await self.configure(self.profile)
        if launch.title and not isinstance(launch.origin, Resume):
            await self.set_title(launch.title)
        if turn and turn.items:
            await self._call("thread/inject_items", items=turn.items)
        if isinstance(launch.origin, Resume | Fork):
            await self._take_over(launch.origin)

    async def _import(self, origin: Import) -> None:
        """Codex opens only a file among its own, and refuses one that names a provider which it does not know."""
        configured = await self._configuration()
        blank = self._launch.blank(self.profile.provider or configured.get("model_provider") or "openai")
        await anyio.to_thread.run_sync(write_import, origin, blank, rollouts.new_path(blank.home, blank.session_id))
        await self._open_thread("thread/resume", threadId=blank.session_id)

    async def _take_over(self, origin: Resume | Fork) -> None:
        was_planning = isinstance(origin, Resume) and self.profile.permissions == "read-only"
        if was_planning and (plan := await anyio.to_thread.run_sync(leftovers.waiting_plan, origin.transcript)):
            self._turns.offer_plan(plan)
        self._turns.state.already_told |= await anyio.to_thread.run_sync(leftovers.recent_notices, origin.transcript)

    async def _fork_at_tip(self, source: Transcript, tip: str | None) -> OpenTurn | None:
        """Return the turn that the source was in the middle of, which the fork does not have yet."""
        end = int((tip or await anyio.to_thread.run_sync(tip_of, source)).removeprefix(TIP))
        turn = await anyio.to_thread.run_sync(open_turn, source, end)
        if turn and turn.compacted:
            await self._open_thread("thread/start")
            return turn
        before = turn.id if turn else await anyio.to_thread.run_sync(next_turn_id, source, end)
        if before is None:
            await self._open_thread("thread/fork", threadId=source.session_id)
            if not (before := await anyio.to_thread.run_sync(next_turn_id, source, end)):
                return None
            await self._call("thread/delete")  # A turn began just then, and the fork may hold it as interrupted.
        await self._open_thread("thread/fork", threadId=source.session_id, beforeTurnId=before)
        return turn

    async def _open_thread(self, method: str, **which: str | None) -> None:
        launch, profile = self._launch, self.profile
        # A thread that starts with write access marks its repository as trusted in the person's config.toml.
        access = sandbox.ACCESS_FOR[profile.permissions if which else "ask"]
        params: Json = {
            "cwd": str(launch.cwd),
            "model": profile.model,
            "modelProvider": profile.provider,
            "sandbox": access.sandbox,
            "approvalPolicy": access.approval_policy,
            "approvalsReviewer": "user",
            "config": self._additions | ({"model_reasoning_effort": profile.effort} if profile.effort else {}) or None,
            "excludeTurns": True if which else None,
        }
        reply = await self._server.call(method, params | which, START_SECONDS, then=self._turns.opened)
        self._report(conversation=reply["thread"]["id"])
        # Codex passes over a parameter that it does not know, so check what it made of them.
        got = (reply["sandbox"]["type"], reply["approvalPolicy"], Path(reply["cwd"]), reply["model"])
        asked = (access.sandbox_type, access.approval_policy, launch.cwd, profile.model or reply["model"])
        if got != asked:
            wrong = next(f"{has}, not {wanted}" for has, wanted in zip(got, asked, strict=True) if has != wanted)
            raise HarnessError(f"Codex opened the thread with {wrong}. Its settings may forbid what was asked.")
        self._report(
            profile=msgspec.structs.replace(profile, model=reply["model"], effort=reply.get("reasoningEffort"))
        )

    async def set_title(self, title: str) -> None:
        await self._call("thread/name/set", name=title)

    async def brief(self, text: str) -> None:
        await self._turns.tell(self.session_id, text)

    async def send(self, prompt: Prompt) -> None:
        self.taken.add(prompt.id)
        await self._turns.send(prompt)

    async def answer(self, key: str, answer: AnswerParams) -> None:
        if key == PLAN and answer.decision != "deny":
            await self.configure(self.profile.able_to_act())
        await self._turns.answer(key, answer)

    async def compact(self) -> None:
        await self._turns.compact()

    async def interrupt(self) -> None:
        await self._turns.interrupt()

    def may_have_run(self, process: psutil.Process) -> bool:
        """Codex names the thread to its commands, and not to its servers."""
        environment = environment_if_orphan(process, self.pid)
        return environment is None or "CODEX_THREAD_ID" in environment

    async def configure(self, profile: Profile) -> bool:
        turns = self._turns
        access, held = sandbox.ACCESS_FOR[profile.permissions], self.profile.permissions
        narrows = narrower(profile.permissions, held) != held
        if narrows and turns.background.had_subagents and not turns.busy:
            return False  # They keep the sandbox that they began with.
        guarded = profile.permissions == "edit" and self._access.needs_profile
        policy = await self._policy("ask" if guarded else profile.permissions)
        turns.state.overrides = {"permissions": guard.PROFILE} if guarded else {}
        self._access.is_changing = True
        await self._call(
            "thread/settings/update",
            model=profile.model,
            effort=profile.effort,
            approvalPolicy=access.approval_policy,
            sandboxPolicy=policy,
            collaborationMode={
                "mode": access.mode,
                "settings": {"model": profile.model, "reasoning_effort": profile.effort},
            },
        )
        if profile.permissions != held:
            self.grants.clear()
        # A turn keeps the sandbox that it began with, and so do the commands that it leaves running.
        self._access.widened_to = profile.permissions if turns.busy and not narrows else None
        if turns.busy or (narrows and turns.background.had_subagents):
            profile = profile.at(held)
        elif narrows:
            await self._call("thread/backgroundTerminals/clean")
        self._access.is_changing = False
        self._report(profile=profile)
        return True

    async def _policy(self, level: Level) -> Json:
        configured: Json = {}
        if level == "edit":
            configured = (await self._configuration()).get("sandbox_workspace_write") or {}
            more = await anyio.to_thread.run_sync(additions.writable_roots, self._launch)
            configured["writable_roots"] = [*(configured.get("writable_roots") or []), *more]
        return sandbox.sandbox_policy(level, configured, self._launch, self._environ.get("TMPDIR"))

    async def options(self) -> AgentOptions:
        return AgentOptions(options_in(await self._server.call("model/list", {})), commands=[])

    async def ping(self, seconds: float) -> None:
        await self._server.call("config/read", {}, seconds)

    async def close(self) -> None:
        try:
            with anyio.move_on_after(_LAST_SAVE_SECONDS, shield=True):
                self._turns.note_the_end()
                await self._turns.save()
                await self._server.catch_up()
        finally:
            await super().close()

    async def _configuration(self) -> Json:
        return dict((await self._server.call("config/read", {"cwd": str(self._launch.cwd)}))["config"])

    async def _call(self, method: str, **params: object) -> Json:
        return await self._server.call(method, {"threadId": self.session_id, **params})

    def _handle(self, method: str, params: Json, id: RequestId | None) -> None:
        if method == "thread/settings/updated" and params["threadId"] == self.session_id:
            # Not the sandbox: a running turn keeps its own, and a guarded thread rests at another.
            now = params["threadSettings"]
            self._report_profile(model=now["model"], effort=now.get("effort"))
        self._turns.handle(method, params, id)
        self._report(background=self._turns.background.labels)

    def _turn_ending(self) -> None:
        self._report(background=self._turns.background.labels)
        if level := self._access.widened_to:
            self._access.widened_to = None
            self._report(profile=self.profile.at(level))
        # No other Codex can open a thread that was saved with our profile, so between turns it is read-only.
        if self._turns.state.overrides and not self._turns.busy:
            resting = {"threadId": self.session_id, "sandboxPolicy": {"type": sandbox.ACCESS_FOR["ask"].sandbox_type}}
            self._server.call_next("thread/settings/update", resting, refused=lambda problem: None)
