"""Gemini CLI, driven through `gemini --acp`. It has no fork, so the node copies a conversation's file."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import msgspec

from relay_node.harnesses import places
from relay_node.harnesses.acp.gemini import chats, policy
from relay_node.harnesses.acp.gemini.tools import GeminiTools
from relay_node.harnesses.acp.harness import AcpHarness, Command, NpmProgram
from relay_node.harnesses.flags import Grammar, names
from relay_node.harnesses.importing import write_import
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Blank, Fork, Import, Launch, Resume
from relay_node.harnesses.start_files import StartFiles
from relay_node.harnesses.versions import NUMBER, Versions
from relay_node.harnesses.wire import Json
from relay_node.process.children import StartChild
from relay_node.storage.settings import HarnessSettings

if TYPE_CHECKING:
    from relay_node.harnesses.acp.link import Link
    from relay_node.harnesses.converter import Converter

VERSIONS = Versions(NUMBER, "0.72.0", "0.72.0", "0.34.0", "it takes no rules that hold against a project's settings")
_LOGINS = {
    "GOOGLE_GENAI_USE_GCA": "oauth-personal",
    "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
    "GOOGLE_GEMINI_BASE_URL": None,
    "GEMINI_API_KEY": "gemini-api-key",
}
_WRAPPED = re.compile(r"shopt -u .*\n\(\n +trap .* EXIT\n((?s:.*))\n\)\n__code=\$\?\nexit \$__code")
_DROPPED = "-r --resume --session-id --session-file -w --worktree -p --prompt -i --prompt-interactive"


class Gemini(AcpHarness):
    grammar = Grammar(
        names("-d --debug -s --sandbox -y --yolo"),
        names("--approval-mode"),
        names(f"{_DROPPED} -y --yolo --approval-mode"),
    )
    start_files = StartFiles(
        in_home=(".gemini/settings.json", ".gemini/trustedFolders.json", ".gemini/*.md", ".gemini/policies/*"),
        instructions=("GEMINI.md", ".gemini/policies/*", ".gemini/skills/*/SKILL.md"),
        settings=(".gemini/settings.json",),
    )
    tools = GeminiTools()
    command_variable = "GEMINI_CLI_IN_SHELL"
    unasking_commands = ("init", "restore", "extensions")

    def __init__(self, environ: Mapping[str, str], settings: HarnessSettings, start: StartChild) -> None:
        program = NpmProgram(
            name="gemini",
            label="Gemini CLI",
            package="@google/gemini-cli",
            versions=VERSIONS,
            login_command="gemini",
            home_variable="GEMINI_CLI_HOME",
            environ=environ,
            start_child=start,
            extra_homes=settings.homes,
            standard_home="~",
        )
        super().__init__(program)
        self.history = chats.Chats(program.homes, self.margins)
        self._starting: dict[anyio.Event, Path] = {}

    @cached_property
    def converter(self) -> "Converter":
        from relay_node.harnesses.acp.converting import AcpConverter

        return AcpConverter(self.history, self.margins, chats.converted, ("GEMINI.md",), policy.own_files)

    @property
    def why_only_full(self) -> str | None:
        return policy.why_ignored()

    def command(self, launch: Launch | None) -> Command:
        environment = {"GEMINI_CLI_NO_RELAUNCH": "true"}  # Or it starts twice.
        environment |= _login_in(self.program.environ, launch.home if launch else self.program.homes[0])
        if launch is None:
            return Command(["--acp"], environment)
        rules = (launch.scratch or self.margins.folder) / "gemini-policy"
        if "," in str(rules):
            raise HarnessError(f"Gemini CLI cannot be given its rules, since there is a comma in {rules}.")
        try:
            policy.write(rules, launch.home, launch.cwd)
        except OSError as error:
            raise HarnessError(f"{rules} could not be written: {error.strerror}.") from error
        folders = dict.fromkeys(map(str, (*places.readable(launch), *places.writable(launch))))
        opened = [f"--include-directories={folder}" for folder in folders if "," not in folder]
        own = ["--acp", "--approval-mode=default", f"--admin-policy={rules}", *opened]
        return Command([*launch.arguments, *own], environment)

    async def open(self, link: "Link", launch: Launch, named: Callable[[str], None]) -> Json:
        """It would delete a new conversation of its own making, if it ended before anything was said."""
        origin = (await self.beginning(launch)).origin
        if isinstance(origin, Resume):
            named(id := origin.transcript.session_id)
        else:
            named(id := (isinstance(origin, Import) and launch.session_id) or self.new_conversation_id())
        await self._greet_with_the_others(link, launch.cwd)  # By then it has a place for the folder's conversations.
        if not isinstance(origin, Resume):
            await anyio.to_thread.run_sync(self._write, origin, Blank(id, launch.cwd, launch.home))
        return await link.resume(id, launch.cwd)

    def entitle(self, home: Path, conversation: str, title: str) -> list[Json]:
        for transcript in self.history.find(home, conversation):
            with suppress(OSError), transcript.path.open("ab") as file:
                file.write(msgspec.json.encode({"$set": {"summary": title}}) + b"\n")
        return []

    def as_words(self, text: str) -> str:
        return chats.as_words(text)

    def command_in(self, argv: Sequence[str]) -> str:
        script = super().command_in(argv)
        return wrapped[1] if (wrapped := _WRAPPED.fullmatch(script)) else script

    def is_aside(self, text: str) -> bool:
        return re.fullmatch(r"\[MODE_UPDATE\] \w+", text) is not None

    def means_logged_out(self, problem: str) -> bool:
        """It loads a conversation though its key is missing, and then looks for one of Google Cloud's."""
        return "Could not load the default credentials" in problem

    async def _greet_with_the_others(self, link: "Link", cwd: Path) -> None:
        """As it starts, it deletes each conversation of its folder that has a file in which nothing was said.

        While one is loaded it has such a file for a moment, so that must wait for all that are starting there.
        """
        self._starting[greeted := anyio.Event()] = cwd
        try:
            await link.greet()
        finally:
            del self._starting[greeted]
            greeted.set()
        while other := next((event for event, folder in self._starting.items() if folder == cwd), None):
            await other.wait()

    def _write(self, origin: Fork | Import | None, blank: Blank) -> None:
        if isinstance(origin, Fork):
            self.margins.inherit(origin.transcript.session_id, blank.session_id)
            origin = Import(partial(chats.copied, origin.transcript.path, origin.mark))
        name = f"session-{time.strftime('%Y-%m-%dT%H-%M', time.gmtime())}-{blank.session_id[:8]}.jsonl"
        write_import(origin or Import(chats.begun), blank, _project_for(blank) / "chats" / name)


def _login_in(environ: Mapping[str, str], home: Path) -> dict[str, str]:
    """It loads a conversation only with a chosen way to log in, though a terminal would go by the environment."""
    with suppress(OSError):
        if b"selectedType" in (home / ".gemini/settings.json").read_bytes():
            return {}
    way = next((way for variable, way in _LOGINS.items() if environ.get(variable) not in (None, "", "false")), None)
    return {"GEMINI_CLI_AUTH_OVERRIDE": way} if way else {}


def _project_for(blank: Blank) -> Path:
    projects = chats.projects_in(blank.home)
    for project in sorted(projects.glob("*")):
        if chats.folder_of(project) == str(blank.cwd):
            return project
    raise HarnessError(
        f"Gemini CLI has no place for {blank.cwd} in {projects}. `relay-node doctor` checks its version."
    )
