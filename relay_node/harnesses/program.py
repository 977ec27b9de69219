"""A harness's program: where it is, which version it is, and the environment that it gets."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import anyio
import msgspec
from anyio.abc import TaskGroup

from relay_node.harnesses import jsonl
from relay_node.harnesses.spending import QuotaReports
from relay_node.harnesses.versions import Versions, is_before
from relay_node.process.children import Child, StartChild
from relay_node.storage.home import AGENT_VARIABLE, SERVICE_VARIABLE, Home, expand
from relay_protocol import ErrorCode, RelayError
from relay_protocol.jsonrpc import Json

QUICK_COMMAND_SECONDS = 20
_PATIENCE_SECONDS = 3
_MAX_OUTPUT_BYTES = 4 * 2**20
_VERSION_MANAGERS = ("mise", "volta-shim")

# Set when the node was itself started from inside a conversation. An agent must not take that one for its own.
_SURROUNDINGS = (
    "CLAUDECODE",
    "CLAUDE_PROJECT_DIR",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_EFFORT",
    "CLAUDE_PID",
    "CODEX_THREAD_ID",
    "OLDPWD",
    "PI_CODING_AGENT",
    "PI_SESSION_ID",
    SERVICE_VARIABLE,
    "TMUX",
    "TMUX_PANE",
)


class HarnessError(RelayError):
    """A harness cannot do what was asked."""

    def __init__(self, message: str) -> None:
        super().__init__(ErrorCode.HARNESS_FAILED, message)


class Unanswered(HarnessError):
    """The harness ended or fell silent, so it is not known whether it did what was asked."""


@dataclass
class Program:
    name: str
    label: str
    package: str
    versions: Versions
    login_command: str
    home_variable: str
    environ: Mapping[str, str]
    start_child: StartChild
    extra_homes: Sequence[str]
    standard_home: str
    quota: QuotaReports = field(default_factory=QuotaReports, init=False)
    _accepted: dict[object, str | None] = field(default_factory=dict, init=False)
    _asking: anyio.Lock = field(default_factory=anyio.Lock, init=False)
    _look: anyio.Event | None = field(default=None, init=False)
    _was_usable: bool = field(default=True, init=False)
    _patience: float = field(default=_PATIENCE_SECONDS, init=False)

    @cached_property
    def _user_home(self) -> Path:
        return Home.of(self.environ).user_home

    @cached_property
    def _standard_home(self) -> Path:
        return expand(self.standard_home, self._user_home)

    @cached_property
    def homes(self) -> list[Path]:
        """The folders whose conversations the node may use. New conversations go in the first."""
        named = [self.environ.get(self.home_variable) or str(self._standard_home), *self.extra_homes]
        return list(dict.fromkeys(expand(home, self._user_home).resolve() for home in named))

    @property
    def homes_in_use(self) -> list[Path]:
        """Those that exist, or else the one that its first start will make."""
        return [home for home in self.homes if home.is_dir()] or self.homes[:1]

    @property
    def installed(self) -> bool:
        return shutil.which(self.name, path=self.environ.get("PATH")) is not None

    def path(self) -> Path:
        if found := shutil.which(self.name, path=self.environ.get("PATH")):
            return Path(found).absolute()
        raise HarnessError(
            f"{self.label} is not installed: `{self.name}` is not on the node's PATH. "
            f"Install it with `npm install -g {self.package}`."
        )

    @property
    def is_shim(self) -> bool:
        """A version manager's stand-in, which chooses a version by the folder that it is run in."""
        path = self.path()
        real = path.resolve()
        return "shims" in (path.parent.name, real.parent.name) or real.name in _VERSION_MANAGERS

    @property
    def how_to_update(self) -> str:
        return f"Update it as you installed it, such as with `npm install -g {self.package}`."

    async def version(self, folder: Path | None = None) -> str | None:
        """None if it does not say. Raises HarnessError if the program is missing, fails or is known to be broken.

        An answer that was accepted stands until the file changes. A refusal never does, since the program behind a
        shim or a launcher can be updated while that file stays the same.
        """
        async with self._asking:
            with suppress(KeyError):
                return self._accepted[self.build()]
            try:
                return await self.ask_version(folder)
            except HarnessError:
                if folder or not self.is_shim:
                    raise
                return None  # It may have a good one for the folder that an agent works in.

    async def ask_version(self, folder: Path | None = None) -> str | None:
        """As `version`, but always afresh."""
        build, self._accepted = self.build(), {}
        done = await self.output("--version", folder=folder)
        version = self.version_in(done)
        if done.returncode and not version:
            said = " ".join((done.stderr or done.stdout).decode(errors="replace").split())[-300:].rstrip(".")
            advice = "Choose a version in your version manager." if self.is_shim else f"Install {self.label} again."
            raise HarnessError(f"`{self.name} --version` failed: {said or 'it printed no version'}. {advice}")
        self.refuse_if_broken(version)
        self._accepted = {build: version}
        return version

    def packaged_version(self) -> str | None:
        """For a program that takes seconds to print it. npm keeps it in a folder above."""
        for folder in self.path().resolve().parents[:3]:
            with suppress(OSError):
                if (package := jsonl.object_in((folder / "package.json").read_bytes())).get("name") == self.package:
                    return self.versions.named_in(str(package.get("version")))
        return None

    def version_in(self, done: subprocess.CompletedProcess[bytes]) -> str | None:
        return self.versions.named_in((done.stdout + b"\n" + done.stderr).decode(errors="replace"))

    def refuse_if_broken(self, version: str | None) -> None:
        if version and is_before(version, self.versions.broken_before):
            raise HarnessError(f"{self.label} {version} is too old: {self.versions.why_broken}. {self.how_to_update}")

    def build(self) -> object:
        """Differs once the file on the PATH has been replaced."""
        path = self.path()
        with suppress(OSError):  # An update may be replacing it just now.
            file = path.stat()
            return (file.st_ino, file.st_size, file.st_ctime_ns)
        return object()

    async def title(self) -> str:
        return f"{self.label} {await self.version() or ''}".strip()

    async def seems_usable(self, tasks: TaskGroup) -> bool:
        """For `node.describe`, which precedes every command. A program that hangs is waited for only once."""

        async def look(done: anyio.Event) -> None:
            began = anyio.current_time()
            self._was_usable = await self.usable()
            if anyio.current_time() - began < _PATIENCE_SECONDS or self._was_usable:
                self._patience = _PATIENCE_SECONDS
            done.set()

        if self._look is None or self._look.is_set():
            self._look = anyio.Event()
            tasks.start_soon(look, self._look)
        with anyio.move_on_after(self._patience) as waiting:
            await self._look.wait()
        if waiting.cancelled_caught and not self._look.is_set():
            self._patience = 0
        return self._was_usable

    async def usable(self) -> bool:
        try:
            await self.version()
        except (HarnessError, OSError):
            return False
        return True

    def logged_out(self) -> HarnessError:
        return HarnessError(f"{self.label} is not logged in. Run `{self.login_command}` on the computer.")

    async def output(
        self, *arguments: str, given: bytes = b"", folder: Path | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        """Run the program to its end, with `given` as its input."""
        with self._quick_command(arguments, given, folder, {}) as (process, done):
            await anyio.to_thread.run_sync(process.wait, QUICK_COMMAND_SECONDS, abandon_on_cancel=True)
        return done

    async def reply(
        self, arguments: Sequence[str], request: object, purpose: str, answer_in: Callable[[Json], object]
    ) -> Json:
        """Put one request to a process that speaks JSON lines, and return the object that is the `answer_in` one."""
        done = await self.output(*arguments, given=msgspec.json.encode(request) + b"\n")
        for line in done.stdout.splitlines():
            if isinstance(answer := answer_in(jsonl.object_in(line)), dict):
                return answer
        reason = done.stderr.decode(errors="replace").strip()[-300:].rstrip(".") or "it gave no reason"
        raise HarnessError(f"{self.label} did not {purpose}: {reason}. `relay-node doctor` checks it.")

    def blocking_output(self, *arguments: str, environment: Mapping[str, str]) -> subprocess.CompletedProcess[bytes]:
        with self._quick_command(arguments, b"", None, environment) as (process, done):
            process.wait(QUICK_COMMAND_SECONDS)
        return done

    @contextmanager
    def _quick_command(
        self, arguments: Sequence[str], given: bytes, folder: Path | None, environment: Mapping[str, str]
    ) -> Iterator[tuple[subprocess.Popen[bytes], subprocess.CompletedProcess[bytes]]]:
        """Its streams are files: a launcher may leave an updater running, which would hold a pipe open."""
        argv, cwd = [str(self.path()), *arguments], str(folder) if folder and os.path.isdir(folder) else "/"
        environ = self._environ_for(self.homes[0]) | {**environment, "PWD": cwd}
        done = subprocess.CompletedProcess(argv, 0, b"", b"")
        try:
            with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err, tempfile.TemporaryFile() as input:
                os.pwrite(input.fileno(), given, 0)
                process = subprocess.Popen(
                    argv, stdin=input, stdout=out, stderr=err, env=environ, cwd=cwd, start_new_session=True
                )
                try:
                    yield process, done
                finally:
                    if process.poll() is None:
                        with suppress(OSError):
                            os.killpg(process.pid, signal.SIGKILL)  # With what a launcher has started.
                    done.returncode = process.wait()
                done.stdout, done.stderr = (os.pread(file.fileno(), _MAX_OUTPUT_BYTES, 0) for file in (out, err))
        except (OSError, subprocess.TimeoutExpired) as error:
            reason = error.strerror if isinstance(error, OSError) else "it did not answer"
            raise HarnessError(f"`{self.name} {' '.join(arguments)}` failed: {reason}.") from error

    async def start(
        self,
        arguments: Sequence[str],
        home: Path,
        cwd: Path,
        agent_id: str = "",
        environment: Mapping[str, str] | None = None,
    ) -> Child:
        environ = self._environ_for(home) | {**(environment or {}), "PWD": str(cwd), AGENT_VARIABLE: agent_id}
        try:
            return await self.start_child([str(self.path()), *arguments], cwd, environ)
        except OSError as error:
            raise HarnessError(f"{self.label} could not be started in {cwd}: {error.strerror}.") from error

    def terminal_environment(self, home: Path) -> dict[str, str | None]:
        """What to change in a terminal's environment, so that the harness there finds `home`. None unsets."""
        inside_another = {name: None for name in _SURROUNDINGS if name.startswith(("CLAUDE", "CODEX", "PI"))}
        return {**inside_another, self.home_variable: self._environ_for(home).get(self.home_variable)}

    def _environ_for(self, home: Path) -> dict[str, str]:
        environ = {key: value for key, value in self.environ.items() if key not in _SURROUNDINGS}
        # Naming a home changes where Claude Code looks for its login, so leave the variable as the person has it.
        if home == self.homes[0]:
            return environ
        if home == self._standard_home.resolve():
            environ.pop(self.home_variable, None)
            return environ
        return environ | {self.home_variable: str(home)}
