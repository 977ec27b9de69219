"""Opening a window in the person's tmux."""

import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import anyio

from relay_node.errors import unavailable
from relay_protocol import RelayError

SESSION = "relay-node"
_ANSWER_SECONDS = 10


class Window(NamedTuple):
    pid: int
    target: str


class Tmux:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = {key: value for key, value in environ.items() if key not in ("TMUX", "TMUX_PANE")}
        self._opening = anyio.Lock()

    async def open_window(
        self, name: str, cwd: str, argv: Sequence[str], environment: Mapping[str, str | None], client: str | None
    ) -> Window:
        """Run `argv` in the session of a `client`'s $TMUX, or else in one of our own."""
        unset = [word for key, value in environment.items() if value is None for word in ("-u", key)]
        assigned = [f"{key}={value}" for key, value in environment.items() if value is not None]
        # The server may be older than the PATH that finds the harness.
        command = ["env", *unset, *assigned, f"PATH={self._environ.get('PATH', '')}", *argv]
        # tmux expands # in names and folders, and can run commands that way.
        window = ["-n", name.replace("#", "##"), "-c", cwd.replace("#", "##")]
        window += ["-P", "-F", "#{pane_pid} #{session_name}:#{window_index}", "--", *command]
        async with self._opening:
            if client:
                socket, _, session = client.rsplit(",", 2)
                where = ["-S", socket, "new-window", "-t", f"${session}:"]
            elif (await self._run("has-session", "-t", f"={SESSION}")).returncode == 0:
                where = ["new-window", "-t", f"={SESSION}:"]
            else:
                where = ["new-session", "-d", "-s", SESSION]
            done = await self._run(*where, *window)
        pid, _, target = done.stdout.decode(errors="replace").strip().partition(" ")
        if done.returncode or not pid.isdigit():
            raise _failed(f"tmux did not open a window: {done.stderr.decode(errors='replace').strip()}.")
        return Window(int(pid), target)

    async def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        # To tmux, a semicolon at the end of an argument starts another command.
        argv = ["tmux", *(word[:-1] + "\\;" if word.endswith(";") else word for word in arguments)]
        try:
            with anyio.fail_after(_ANSWER_SECONDS):
                return await anyio.run_process(argv, env=self._environ, cwd="/", stdin=subprocess.DEVNULL, check=False)
        except FileNotFoundError:
            raise _failed("tmux is not on the node's PATH. Install it, or attach without --tmux.") from None
        except TimeoutError:
            raise _failed("tmux did not answer. Try `tmux ls` on the computer.") from None


def _failed(message: str) -> RelayError:
    return unavailable("tmux", message)
