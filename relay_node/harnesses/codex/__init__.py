"""Codex, driven through `codex app-server`."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from relay_node.harnesses import shells
from relay_node.harnesses.codex import additions, guard, quota, rollouts, sandbox, terminal
from relay_node.harnesses.codex.app_server import AppServer
from relay_node.harnesses.codex.flags import GRAMMAR
from relay_node.harnesses.codex.models import options_in
from relay_node.harnesses.codex.session import CodexSession
from relay_node.harnesses.codex.sharing import CodexSharing
from relay_node.harnesses.codex.transcripts import CodexTranscripts
from relay_node.harnesses.flags import spelled
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.kept import KeptSession
from relay_node.harnesses.program import QUICK_COMMAND_SECONDS, HarnessError, Program
from relay_node.harnesses.session import Launch, Listener, Report, Session
from relay_node.harnesses.start_files import StartFiles
from relay_node.harnesses.versions import NUMBER, Versions
from relay_node.harnesses.wire import Json, Wire
from relay_node.process.children import StartChild
from relay_node.storage.settings import HarnessSettings
from relay_protocol.messages import ModelOption, QuotaWindow

if TYPE_CHECKING:
    from relay_node.harnesses.carrier import Carrier
    from relay_node.harnesses.converter import Converter

VERSIONS = Versions(
    line=f"codex-cli {NUMBER}",
    oldest_tested="0.159.3",
    newest_tested="0.177.3",
    broken_before="0.145.0",
    why_broken="it cannot fork from before a turn, and would silently give a fork the whole conversation",
    lacks_before={"0.164.0": "A closed terminal's conversation may take no message for a minute."},
)
_OF_A_SANDBOX = ("--sandbox-policy-cwd", "/usr/bin/sandbox-exec")


class Codex(Harness):
    grammar = GRAMMAR
    fork = True
    start_files = StartFiles(
        in_home=("config.toml", "hooks.json", "AGENTS*.md", "rules/*.rules", "skills/*/SKILL.md"),
        instructions=("AGENTS.md", "AGENTS.override.md", ".codex/rules/*.rules", ".agents/skills/*/SKILL.md"),
        settings=(".codex/config.toml",),
        programs=(".codex/hooks.json",),
    )
    compacts = True
    reports_quota = True
    converts = True

    def __init__(self, environ: Mapping[str, str], settings: HarnessSettings, start: StartChild) -> None:
        self.program = Program(
            name="codex",
            label="Codex",
            package="@openai/codex",
            versions=VERSIONS,
            login_command="codex login",
            home_variable="CODEX_HOME",
            environ=environ,
            start_child=start,
            extra_homes=settings.homes,
            standard_home="~/.codex",
        )
        self.history = CodexTranscripts(self.program.homes)
        self.terminal = self
        self.sharing = CodexSharing(self.program)

    @cached_property
    def converter(self) -> "Converter":
        from relay_node.harnesses.codex.converting import CodexConverter

        return CodexConverter(self.program.homes[0])

    @property
    def carrier(self) -> "Carrier":
        from relay_node.harnesses.codex import carrying

        return carrying

    def command_in(self, argv: Sequence[str]) -> str:
        """It may be inside a sandbox's helper, and inside a shell that first sets up the person's environment."""
        helper = next((at for at, word in enumerate(argv) if word in _OF_A_SANDBOX), len(argv))
        script = shells.script_in(argv[argv.index("--", helper) + 1 :] if "--" in argv[helper:] else argv)
        inner = re.search(r"^exec '[^']*sh' -l?c ", script, re.MULTILINE)
        return (inner and shells.word_at(script, inner.end())) or script

    async def launch(self, launch: Launch, listener: Listener) -> Session:
        arguments = ["app-server", *spelled(GRAMMAR.checked(launch.arguments))]
        child = await self.program.start(arguments, launch.home, launch.cwd, launch.agent_id, launch.environment)
        return self.session_on(Wire(self.program.label, child), launch, listener)

    def session_on(self, wire: Wire, launch: Launch, listener: Listener) -> KeptSession:
        return CodexSession(self.program, wire, launch, listener)

    def new_conversation_id(self) -> str:
        return rollouts.new_id()

    async def delete(self, transcript: Transcript) -> None:
        if await anyio.to_thread.run_sync(rollouts.header, transcript.path):
            await self._briefly(transcript.home, {"thread/delete": {"threadId": transcript.session_id}})
        else:  # An import that was cut short before its first line, which Codex refuses to delete.
            await super().delete(transcript)

    async def models(self) -> list[ModelOption]:
        return options_in(*await self._briefly(self.program.homes[0], {"model/list": {}}))

    async def quota(self) -> list[QuotaWindow]:
        [answer] = await self._briefly(self.program.homes[0], {"account/rateLimits/read": {}})
        limits = (answer.get("rateLimitsByLimitId") or {"": answer.get("rateLimits")}).values()
        return [window for each in limits for window in quota.windows_in(each, time.time())]

    async def check_login(self) -> None:
        # `codex login status` says no to a person whose provider needs no login.
        await self._briefly(self.program.homes[0], {})

    async def _briefly(self, home: Path, calls: Mapping[str, Json]) -> list[Json]:
        child = await self.program.start(["app-server"], home, Path("/"))
        server = AppServer(self.program, Wire(self.program.label, child))
        problem, results = None, []
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(server.run, lambda method, params, id: None)
            try:
                await server.open(QUICK_COMMAND_SECONDS)
                results = [await server.call(method, params) for method, params in calls.items()]
            except HarnessError as error:
                problem = error  # Raised outside the group, which would wrap it.
            finally:
                await server.wire.close()
        if problem:
            raise problem
        return results

    def terminal_arguments(self, launch: Launch, notes: Path) -> list[str]:
        own, launch = launch, guard.for_terminal(launch)
        terminal.note_start(own, launch.profile.permissions, notes)
        profile, access = launch.profile, sandbox.ACCESS_FOR[launch.profile.permissions]
        chosen = {"model": profile.model, "model_reasoning_effort": profile.effort, "model_provider": profile.provider}
        return [
            *("resume", launch.session_id or ""),
            *additions.for_terminal(launch),
            *guard.closed_scratch(launch, self.program.environ.get("TMPDIR")),
            "--no-daemon",  # The shared server would keep the thread after the terminal has gone.
            *("--cd", str(launch.cwd), "--sandbox", access.sandbox, "--ask-for-approval", access.approval_policy),
            *(f"--config={key}={json.dumps(value)}" for key, value in chosen.items() if value),
        ]

    def terminal_report(self, launch: Launch, pid: int, notes: Path) -> Report | None:
        return terminal.report(self.history, launch, pid, notes)
