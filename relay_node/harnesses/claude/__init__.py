"""Claude Code, driven through `claude -p` with stream-json."""

from collections.abc import Mapping

import msgspec

from relay_node.harnesses.claude.session import ClaudeSession
from relay_node.harnesses.claude.transcripts import ClaudeTranscripts
from relay_node.harnesses.interface import Launch, Listener, Session
from relay_node.harnesses.program import HarnessError, Program
from relay_node.settings import HarnessSettings


class _AuthStatus(msgspec.Struct, rename="camel"):
    logged_in: bool


class ClaudeCode:
    def __init__(self, environ: Mapping[str, str], settings: HarnessSettings) -> None:
        self.program = Program(
            name="claude",
            label="Claude Code",
            package="@anthropic-ai/claude-code",
            minimum_version=(2, 1, 358),
            login_command="claude auth login",
            home_variable="CLAUDE_CONFIG_DIR",
            environ=environ,
            extra_homes=settings.homes,
            standard_home="~/.claude",
        )
        self.transcripts = ClaudeTranscripts(self.program.homes)

    async def launch(self, launch: Launch, listener: Listener) -> Session:
        return await ClaudeSession.start(self.program, launch, listener)

    async def check_login(self) -> None:
        output = await self.program.output("auth", "status")
        try:
            status = msgspec.json.decode(output.stdout, type=_AuthStatus)
        except msgspec.DecodeError:
            raise HarnessError("`claude auth status` gave no status. Run it on the computer to see why.") from None
        if not status.logged_in:
            raise self.program.logged_out()
