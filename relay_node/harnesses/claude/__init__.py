"""Claude Code, driven through `claude -p` with stream-json."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import anyio

from relay_node.harnesses.claude import background, quota
from relay_node.harnesses.claude.flags import GRAMMAR
from relay_node.harnesses.claude.models import ask_briefly, ask_models
from relay_node.harnesses.claude.session import ClaudeSession
from relay_node.harnesses.claude.sharing import MOD_SINCE, ClaudeSharing
from relay_node.harnesses.claude.terminal import ClaudeTerminal
from relay_node.harnesses.claude.transcripts import ClaudeTranscripts
from relay_node.harnesses.history import Context
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.kept import KeptSession
from relay_node.harnesses.program import HarnessError, Program
from relay_node.harnesses.session import Launch, Listener, Session
from relay_node.harnesses.start_files import StartFiles
from relay_node.harnesses.versions import NUMBER, Versions
from relay_node.harnesses.wire import Wire
from relay_node.process.children import StartChild
from relay_node.storage.settings import HarnessSettings
from relay_protocol.messages import ModelOption, QuotaWindow

if TYPE_CHECKING:
    from relay_node.harnesses.carrier import Carrier
    from relay_node.harnesses.converter import Converter

VERSIONS = Versions(
    line=rf"{NUMBER} \(Claude Code\)",
    oldest_tested="2.1.286",
    newest_tested="2.1.358",
    broken_before="2.1.204",
    why_broken="it does not say which permission mode it has started in",
    lacks_before={
        MOD_SINCE: "It cannot run our mod. Only approvals, questions and plans of its terminals are shared.",
    },
)


class ClaudeCode(Harness):
    grammar = GRAMMAR
    fork = True
    start_files = StartFiles(
        in_home=("settings.json", "CLAUDE.md", "rules/**/*.md", "agents/*.md", "skills/*/SKILL.md"),
        instructions=(
            *("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/CLAUDE.md"),
            *(".claude/rules/**/*.md", ".claude/agents/*.md", ".claude/skills/*/SKILL.md"),
        ),
        settings=(".claude/settings.json", ".claude/settings.local.json"),
        programs=(".mcp.json",),
    )
    compacts = True
    reports_quota = True
    converts = True

    def __init__(self, environ: Mapping[str, str], settings: HarnessSettings, start: StartChild) -> None:
        self.program = Program(
            name="claude",
            label="Claude Code",
            package="@anthropic-ai/claude-code",
            versions=VERSIONS,
            login_command="claude auth login",
            home_variable="CLAUDE_CONFIG_DIR",
            environ=environ,
            start_child=start,
            extra_homes=settings.homes,
            standard_home="~/.claude",
        )
        self.history = ClaudeTranscripts(self.program.homes)
        self.terminal = ClaudeTerminal(self.history)
        self.sharing = ClaudeSharing(self.program, self.history)
        self._windows: dict[str, int] = {}
        self._asking = anyio.Lock()

    @cached_property
    def converter(self) -> "Converter":
        from relay_node.harnesses.claude.converting import ClaudeConverter

        return ClaudeConverter(self._window_of)

    @property
    def carrier(self) -> "Carrier":
        from relay_node.harnesses.claude import carrying

        return carrying

    def command_in(self, argv: Sequence[str]) -> str:
        return background.command_in(argv)

    async def launch(self, launch: Launch, listener: Listener) -> Session:
        return await ClaudeSession.start(self.program, launch, listener)

    def session_on(self, wire: Wire, launch: Launch, listener: Listener) -> KeptSession:
        return ClaudeSession(self.program, wire, launch, listener)

    async def models(self) -> list[ModelOption]:
        return await ask_models(self.program)

    async def quota(self) -> list[QuotaWindow]:
        return await quota.ask(self.program)

    async def check_login(self) -> None:
        output = await self.program.output("auth", "status")
        # A launcher may print more around the JSON.
        if not (status := re.search(rb'"loggedIn": ?(true|false)', output.stdout)):
            raise HarnessError("`claude auth status` gave no status. Run it on the computer to see why.")
        if status[1] == b"false":
            raise self.program.logged_out()

    async def context_window(self, context: Context) -> int | None:
        return await self._window_of(context.model) if context.model else None

    async def _window_of(self, model: str) -> int | None:
        """No transcript records it. With no name, it is the default model's."""
        question, chosen = {"subtype": "get_context_usage", "detail": "summary"}, [f"--model={model}"] * bool(model)
        async with self._asking:
            if model not in self._windows:
                with suppress(HarnessError):
                    answer = await ask_briefly(self.program, question, "tell its window", *chosen)
                    if isinstance(window := answer.get("maxTokens"), int):
                        self._windows[model] = window
        return self._windows.get(model)
