"""Pi, driven through `pi --mode rpc` and an extension of our own."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from relay_node.harnesses import jsonl
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.kept import KeptSession
from relay_node.harnesses.pi import arguments
from relay_node.harnesses.pi.flags import GRAMMAR
from relay_node.harnesses.pi.models import ask_models
from relay_node.harnesses.pi.opening import Opening
from relay_node.harnesses.pi.presence import Presence
from relay_node.harnesses.pi.program import VERSIONS, PiProgram
from relay_node.harnesses.pi.providers import with_provider
from relay_node.harnesses.pi.session import PiSession
from relay_node.harnesses.pi.sharing import PiSharing
from relay_node.harnesses.pi.transcripts import PiTranscripts
from relay_node.harnesses.session import Launch, Listener, Report, Resume, Session
from relay_node.harnesses.start_files import StartFiles
from relay_node.harnesses.wire import Wire
from relay_node.process.children import StartChild
from relay_node.storage.home import Home
from relay_node.storage.settings import HarnessSettings
from relay_protocol.messages import ModelOption

if TYPE_CHECKING:
    from relay_node.harnesses.carrier import Carrier
    from relay_node.harnesses.converter import Converter


class _InTerminal(msgspec.Struct):
    """As our extension writes it."""

    conversation: str
    folder: str = ""
    provider: str | None = None
    model: str | None = None
    effort: str | None = None


_IN_TERMINAL = msgspec.json.Decoder(_InTerminal)


class Pi(Harness):
    grammar = GRAMMAR
    fork = True
    start_files = StartFiles(
        in_home=("settings.json", "models.json", "trust.json", "mcp.json", "*.md", "extensions/*", "skills/*/SKILL.md"),
        instructions=("AGENTS.md", "CLAUDE.md", ".pi/*.md", ".pi/skills/*/SKILL.md", ".agents/skills/*/SKILL.md"),
        settings=(".pi/settings.json",),
        programs=(".pi/extensions/*", ".pi/mcp.json"),
    )
    branches = True
    compacts = True
    converts = True
    detaches_servers = True
    program: PiProgram

    def __init__(self, environ: Mapping[str, str], settings: HarnessSettings, start: StartChild) -> None:
        self.program = PiProgram(
            name="pi",
            label="Pi",
            package="@earendil-works/pi-coding-agent",
            versions=VERSIONS,
            login_command="pi",
            home_variable="PI_CODING_AGENT_DIR",
            environ=environ,
            start_child=start,
            extra_homes=settings.homes,
            standard_home="~/.pi/agent",
        )
        presence = Presence(Home.of(environ).sharing_file.with_name("pi-terminals"))
        self.history = PiTranscripts(self.program.homes, self.program.chosen_session_folder, presence)
        self.sharing = PiSharing(self.program, self.history, presence)
        self.terminal = self

    @cached_property
    def converter(self) -> "Converter":
        from relay_node.harnesses.pi.converting import PiConverter

        return PiConverter(self.program)

    @property
    def carrier(self) -> "Carrier":
        from relay_node.harnesses.pi import carrying

        return carrying

    async def launch(self, launch: Launch, listener: Listener) -> Session:
        return await PiSession.start(self.program, await with_provider(self.program, launch), listener)

    def session_on(self, wire: Wire, launch: Launch, listener: Listener) -> KeptSession:
        return PiSession(self.program, wire, launch, listener, Opening([]))

    async def models(self) -> list[ModelOption]:
        return await ask_models(self.program)

    async def check_login(self) -> None:
        if b"No models available" in (await self.program.output("--list-models")).stdout:
            raise self.program.logged_out()

    def terminal_arguments(self, launch: Launch, notes: Path) -> list[str]:
        assert isinstance(launch.origin, Resume)
        opening = arguments.to_open(launch.origin.transcript.path)
        return [*opening, *arguments.for_launch(launch), f"--relay-node-report={notes}"]

    def terminal_report(self, launch: Launch, pid: int, notes: Path) -> Report | None:
        try:
            written = notes.read_bytes().strip()
        except FileNotFoundError:
            return None
        # A terminal that an earlier release opened writes only the id.
        now = jsonl.decode(written, _IN_TERMINAL) or _InTerminal(written.decode(errors="replace"))
        profile = arguments.with_model(launch.profile, now.provider, now.model, now.effort)
        return Report(now.conversation, now.folder or str(launch.cwd), profile) if now.conversation else None
