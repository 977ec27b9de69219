"""OpenCode, driven through `opencode acp` and a plugin of our own."""

import json
import secrets
import uuid
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from relay_node.harnesses.acp import protocol
from relay_node.harnesses.acp.harness import AcpHarness, Command, NpmProgram
from relay_node.harnesses.acp.history import behind_joiner
from relay_node.harnesses.acp.opencode import importing
from relay_node.harnesses.acp.opencode.database import Database
from relay_node.harnesses.acp.opencode.tools import OpenCodeTools
from relay_node.harnesses.display import timestamp
from relay_node.harnesses.flags import Grammar, names
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.importing import write_import
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Blank, Fork, Import, Launch, Resume
from relay_node.harnesses.start_files import StartFiles
from relay_node.harnesses.versions import NUMBER, Versions
from relay_node.harnesses.wire import Json, Wire
from relay_node.process.children import StartChild
from relay_node.storage.home import Home
from relay_node.storage.settings import HarnessSettings
from relay_protocol.messages import SlashCommand

if TYPE_CHECKING:
    from relay_node.harnesses.acp.choices import Choices
    from relay_node.harnesses.acp.link import Link
    from relay_node.harnesses.converter import Converter

VERSIONS = Versions(NUMBER, "1.19.5", "1.19.5", "1.2.0", "it does not keep its conversations in a database")
_PLUGIN = Path(__file__).with_name("plugin.mjs")
_SETTINGS_VARIABLE = "OPENCODE_CONFIG_CONTENT"
_IMPORT_SECONDS = 600
# With any plugin it waits for a package that it fetches by itself, which with no network would take minutes.
_IMPATIENT = {"npm_config_fetch_retries": "0", "npm_config_fetch_timeout": "15000"}


class OpenCode(AcpHarness):
    grammar = Grammar(
        names("--print-logs --pure --mdns"), names("--log-level"), names("--cwd --port --hostname --mdns")
    )
    history: Database
    tools = OpenCodeTools()
    hears_reasons = True
    command_variable = "RELAY_NODE_COMMAND"
    unlisted_commands = (SlashCommand("compact", "Summarize the conversation so far"),)

    def __init__(self, environ: Mapping[str, str], settings: HarnessSettings, start: StartChild) -> None:
        program = NpmProgram(
            name="opencode",
            label="OpenCode",
            package="opencode-ai",
            versions=VERSIONS,
            login_command="opencode auth login",
            home_variable="XDG_DATA_HOME",
            environ=environ,
            start_child=start,
            extra_homes=settings.homes,
            standard_home="~/.local/share",
        )
        super().__init__(program)
        self.history = Database(program.homes, environ.get("OPENCODE_DB") or "opencode.db", self.margins)
        self._own_settings = Path(environ.get("XDG_CONFIG_HOME") or Home.of(environ).user_home / ".config", "opencode")
        self.start_files = StartFiles(
            in_home=(
                "opencode.json*",
                "config.json",
                "AGENTS.md",
                "*/*.md",
                "skill*/*/SKILL.md",
                "plugin*/*",
                "tool*/*",
            ),
            instructions=("AGENTS.md", "CLAUDE.md", ".opencode/*/*.md", ".opencode/skill*/*/SKILL.md"),
            programs=("opencode.json*", ".opencode/opencode.json*", ".opencode/plugin*/*", ".opencode/tool*/*"),
            home=self._own_settings,
        )

    @cached_property
    def converter(self) -> "Converter":
        from relay_node.harnesses.acp.converting import AcpConverter

        return AcpConverter(self.history, self.margins, importing.converted, ("AGENTS.md", "CLAUDE.md"), self._rules)

    def new_conversation_id(self) -> str:
        return importing.new_session_id()

    def command(self, launch: Launch | None) -> Command:
        environ = self.program.environ
        own = {name: value for name, value in _IMPATIENT.items() if name not in environ}
        environment = own | {"RELAY_NODE_HIDDEN": " ".join(own), "OPENCODE_SERVER_PASSWORD": secrets.token_urlsafe(32)}
        if launch:
            environment[_SETTINGS_VARIABLE] = _with_plugin(environ.get(_SETTINGS_VARIABLE) or "{}")
        else:
            environment["OPENCODE_DB"] = ":memory:"
        custom = launch.arguments if launch else ()
        return Command(["acp", *custom, "--hostname", "127.0.0.1", "--port", "0", "--mdns=false"], environment)

    async def open(self, link: "Link", launch: Launch, named: Callable[[str], None]) -> Json:
        launch = await self.beginning(launch)
        match origin := launch.origin:
            case None:
                opened = await link.new(launch.cwd)
            case Resume(transcript):
                opened = await link.resume(transcript.session_id, launch.cwd)
            case Fork(transcript, mark) if await self._forks_itself(transcript, mark, launch.cwd):
                opened = await link.fork(transcript.session_id, launch.cwd)
            case _:
                id = launch.session_id if isinstance(origin, Import) else None
                named(id := id or self.new_conversation_id())
                if not await anyio.Path(self.history.file_in(launch.home)).exists():
                    await link.greet()  # Two processes must not both be the one to make the database.
                await self._import(launch, origin, Blank(id, launch.cwd, launch.home))
                opened = await link.resume(id, launch.cwd)
        named(opened["sessionId"])
        if "_relay-node/asking" not in link.announced:
            raise HarnessError(
                "OpenCode did not load relay-node's plugin, so it would have run without permissions. "
                "Start it without `--pure` and OPENCODE_PURE."
            )
        if isinstance(origin, Fork):
            await anyio.to_thread.run_sync(self.margins.inherit, origin.transcript.session_id, opened["sessionId"])
        return opened

    def entitle(self, home: Path, conversation: str, title: str) -> list[Json]:
        return [protocol.notification("_relay-node/title", sessionId=conversation, title=title)]

    def check_model(self, choices: "Choices") -> None:
        """It lists only the models of providers that it can use, and a turn on another fails with no reason."""
        provider = (choices.current("model") or "").partition("/")[0]
        if not any(model.id.startswith(f"{provider}/") for model in choices.models()):
            which = f" to {provider}" if provider not in ("", "unknown") else ""
            raise HarnessError(f"OpenCode is not logged in{which}. Run `{self.program.login_command}` on the computer.")

    def as_words(self, text: str) -> str:
        return behind_joiner(text, "/")

    async def delete(self, transcript: Transcript) -> None:
        await self._run(["session", "delete", transcript.session_id], transcript.home, Path("/"))
        self.margins.delete(transcript.session_id)

    async def _forks_itself(self, transcript: Transcript, mark: str | None, cwd: Path) -> bool:
        """Its own fork has all of a conversation, even what was undone, and runs commands in the source's folder."""
        if mark or not await self.is_in(transcript, cwd):
            return False
        return not await anyio.to_thread.run_sync(self.history.has_undone, transcript)

    async def _import(self, launch: Launch, origin: Fork | Import, blank: Blank) -> None:
        """While the agent's own process starts."""

        def messages(blank: Blank) -> Iterable[bytes]:
            if isinstance(origin, Import):
                return origin.lines(blank)
            return importing.copied(self.history.saved(origin.transcript, oldest_first=True), origin.mark, blank)

        title = launch.title or f"New session - {timestamp()}"
        whole = Import(lambda blank: importing.document(messages(blank), blank, title))
        file = (launch.scratch or self.margins.folder) / f"{uuid.uuid4()}.json"
        try:
            await anyio.to_thread.run_sync(write_import, whole, blank, file)
            await self._run(["import", str(file)], launch.home, launch.cwd)
        finally:
            file.unlink(missing_ok=True)

    async def _run(self, arguments: list[str], home: Path, cwd: Path) -> None:
        """Under a keeper, so that it cannot go on writing after a failed spawn has been undone."""
        child = await self.program.start(
            [*arguments, "--pure"], home, cwd, "", {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
        )
        reason = "it took too long."
        with anyio.move_on_after(_IMPORT_SECONDS):
            reason = await Wire(self.program.label, child).run(lambda message: None)
        if child.ending.status:
            raise HarnessError(f"`opencode {arguments[0]}` failed: {reason}")

    def _rules(self, home: Path, cwd: Path) -> list[Path]:
        folders = (self._own_settings, cwd, cwd / ".opencode")
        files = (file for folder in folders for file in sorted(folder.glob("opencode.json*")))
        return [file for file in files if file.is_file() and b'"permission"' in file.read_bytes()]


def _with_plugin(settings: str) -> str:
    try:
        given = json.loads(settings)
        return json.dumps(given | {"plugin": [*given.get("plugin", []), _PLUGIN.as_uri()]})
    except (ValueError, TypeError, AttributeError):
        raise HarnessError(f"{_SETTINGS_VARIABLE} is not a plain JSON object. Mend it, and restart the node.") from None
