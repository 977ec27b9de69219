"""The `pi` program, where it differs from the other harnesses."""

import subprocess
from pathlib import Path

from relay_node.harnesses.pi import settings
from relay_node.harnesses.program import HarnessError, Program
from relay_node.harnesses.versions import NUMBER, Versions
from relay_node.storage.home import expand

VERSIONS = Versions(
    line=NUMBER,
    oldest_tested="0.74.2",
    newest_tested="1.11.0",
    broken_before="0.74.0",
    why_broken="it is of a package with another name, in which relay-node's extension cannot load",
    lacks_before={
        "0.75.4": "In a shared terminal, Stop also stops a message that was waiting for the turn.",
        "0.79.0": "It loads a project's own extensions and settings without asking whether you trust it.",
        "0.80.4": "It does not tell when an extension has swallowed a message.",
    },
)


class PiProgram(Program):
    async def output(
        self, *arguments: str, given: bytes = b"", folder: Path | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        if arguments == ("--version",) and (version := self.packaged_version()):
            return subprocess.CompletedProcess(arguments, 0, version.encode(), b"")
        output = await super().output(*arguments, given=given, folder=folder)
        if output.returncode == 0:
            output.stdout += output.stderr  # Away from a terminal, Pi prints everything to stderr.
        return output

    def logged_out(self, provider: str | None = None) -> HarnessError:
        where = f" to {provider}" if provider else ""
        return HarnessError(f"Pi is not logged in{where}. Run `pi` on the computer, and type /login.")

    def chosen_session_folder(self, home: Path) -> Path | None:
        """The one folder in which the person has told Pi to keep every conversation, if they have."""
        from_environment = self.environ.get("PI_CODING_AGENT_SESSION_DIR") if home == self.homes[0] else None
        chosen = from_environment or settings.session_folder(home)
        return expand(chosen, self._user_home) if chosen and chosen.startswith(("/", "~")) else None
