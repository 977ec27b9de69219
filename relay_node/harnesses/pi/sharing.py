"""Sharing Pi's terminals, by an extension that calls the node."""

import os
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import psutil

from relay_node.harnesses.flags import names
from relay_node.harnesses.history import History, Transcript
from relay_node.harnesses.linked import key_of
from relay_node.harnesses.pi.flags import GRAMMAR
from relay_node.harnesses.pi.installed import ENTRY, Installed
from relay_node.harnesses.pi.linked import PiTerminal
from relay_node.harnesses.pi.presence import Presence
from relay_node.harnesses.program import HarnessError, Program
from relay_node.harnesses.sharing import Command, Offer, Sharing
from relay_node.storage.home import AGENT_VARIABLE, SHARING_VARIABLE, Home
from relay_protocol.messages import HarnessSharing
from relay_protocol.messages.base import AbsolutePath

# Pi knows these only as its first word.
_SUBCOMMANDS = names("auth config install list mcp remove uninstall update")
_INSTALL = "Run `relay-node terminals install`."


class _Hello(msgspec.Struct):
    home: AbsolutePath
    invited: bool = False


class PiSharing(Sharing):
    def __init__(self, program: Program, history: History, presence: Presence) -> None:
        self._program = program
        self._history = history
        self._presence = presence

    def install(self, home: Home) -> HarnessSharing:
        for copy in self._copies():
            copy.write(time.time())
        status = self.status(home)
        detail = (
            "Added an extension to Pi. Type /reload in a Pi that is running: until then it is not shared, "
            "and its conversation looks closed."
        )
        return msgspec.structs.replace(status, detail=detail) if status.shared else status

    def uninstall(self, home: Home) -> HarnessSharing:
        removed = tuple(str(file) for pi_home in self._program.homes for file in Installed(pi_home).remove())
        self._presence.clear()
        detail = "Removed the extension. In a Pi that is running, it stays idle." if removed else "Nothing to remove."
        return HarnessSharing("pi", False, detail, removed)

    def status(self, home: Home) -> HarnessSharing:
        copies = self._copies()
        problem = next(filter(None, map(_problem_with, copies)), None)
        files = tuple(str(file) for copy in copies for file in copy.files())
        return HarnessSharing("pi", not problem, problem or "Pi's terminals are shared, by an extension.", files)

    def why_not_shared(self, transcript: Transcript, pid: int | None) -> str:
        """Only a terminal that has loaded the extension is known to be open."""
        return (
            "Its extension has not joined this node. It tries every two seconds, unless it is suspended, "
            "or was started by an agent or by another shared terminal."
        )

    def command(self, home: Home, arguments: Sequence[str]) -> Command:
        program = str(self._program.path())
        first = next((option for option in GRAMMAR.parse(arguments) if option.name != "--agent-dir"), None)
        if first and first.words[0] in _SUBCOMMANDS:
            return Command([program, *arguments])
        return Command([program, "--extension", str(ENTRY), *arguments], {SHARING_VARIABLE: str(home.terminals_socket)})

    def offer_from(self, lineage: Sequence[int], hello: Mapping[str, Any]) -> Offer:
        try:
            said, process = msgspec.convert(hello, _Hello), psutil.Process(lineage[0])
        except msgspec.ValidationError as error:
            raise HarnessError(f"That is not how Pi's extension joins: {error}.") from None
        # Pi gives its process that title, however it was installed.
        if os.path.basename(next(iter(process.cmdline()), "")).strip() != "pi":
            raise HarnessError("Only Pi's own process can share its terminal.")
        if (pi_home := Path(os.path.realpath(said.home))) not in self._program.homes:
            raise HarnessError(f"{pi_home} is not one of the homes of Pi that this node uses.")
        # On macOS, a process that has set its title shows no environment.
        environ = process.environ()
        if AGENT_VARIABLE in environ or (said.invited and environ and SHARING_VARIABLE not in environ):
            raise HarnessError("That Pi was not started to be shared.")
        user_home = Home.of(self._program.environ).user_home
        session = partial(PiTerminal, history=self._history, pid=process.pid, user_home=user_home)
        return Offer("pi", key_of(process.pid), process.pid, pi_home, said.invited, session)

    def _copies(self) -> list[Installed]:
        return list(map(Installed, self._program.homes_in_use))


def _problem_with(copy: Installed) -> str | None:
    if copy.since() is None:
        return f"The extension is not in {copy.folder.parent}. {_INSTALL}"
    if not copy.is_current():
        return f"The extension in {copy.folder} is another version's, or has been changed. {_INSTALL}"
    why = copy.why_not_loaded()
    return why and f"Pi does not load the extension in {copy.folder}. {why}"
