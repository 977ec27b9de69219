"""A throwaway user account with every harness installed, real or fake, and pointed at the scripted model."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypedDict, Unpack

from fakes.conversations import (
    AppServerPeer,
    ClaudeConversation,
    CodexConversation,
    Conversation,
    Launch,
    Options,
    PiConversation,
)
from fakes.versions import VERSIONS
from fakes.wire import Json

_CHECKOUT = str(Path(__file__).resolve().parents[1])
HOME_VARIABLES = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME", "pi": "PI_CODING_AGENT_DIR"}
CONVERSATIONS: dict[str, Callable[[Path, Mapping[str, str], Options], Conversation]] = {
    "claude": ClaudeConversation,
    "codex": CodexConversation,
    "pi": PiConversation,
}
TRANSCRIPTS = {
    "claude": "projects/*/{}.jsonl",
    "codex": "*sessions/**/rollout-*{}.jsonl",
    "pi": "sessions/*/*_{}.jsonl",
}
SAYING_VERSION = {"claude": "echo '{} (Claude Code)'", "codex": "echo 'codex-cli {}'", "pi": "echo '{}' >&2"}
CODEX_CONFIG = """\
model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false

[model_providers.mock]
name = "Scripted model"
base_url = "{url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""
# Not resolving the links of its modules, and collecting later, shortens each start of Pi.
NODE_OPTIONS = ("--preserve-symlinks", "--min-semi-space-size=64")
# A process that lives for a second never earns back what optimising its code costs.
SHORT_LIVED = ("--no-opt", "--no-maglev", "--liftoff-only", "--single-threaded-gc")
PI_MODELS = ("mock-model", "mock-other", "claude-sonnet-4-6", "claude-opus-4-6")
PI_SETTINGS = {
    "defaultProvider": "mock",
    "defaultModel": "mock-model",
    "retry": {"enabled": False},
    # Pi keeps the last 20,000 tokens as they are, which would be the whole of a test's conversation.
    "compaction": {"keepRecentTokens": 1},
}


def _pi_providers(url: str) -> Json:
    model = {"reasoning": True, "input": ["text", "image"], "contextWindow": 200_000}
    mock = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "unused"}
    mock_models = [{"id": id, **model, "compat": {"sendSessionAffinityHeaders": True}} for id in PI_MODELS]
    # Pi finds Claude Code's key in the environment, and must not take it anywhere else.
    return {"mock": {**mock, "models": mock_models}, "anthropic": {"baseUrl": url}}


class Choices(TypedDict, total=False):
    """How a person starts a conversation."""

    cwd: Path | None
    title: str | None
    model: str | None
    effort: str | None
    mode: str | None  # In the harness's own words: a Claude permission mode or a Codex sandbox mode.
    resume: str | None  # The id of a session to continue.
    harness_home: Path | None  # A second home for the harness, set up on first use.


class Computer:
    """`programs` maps the name of each harness to the real CLI to install. Without it, the fakes are installed.

    `launch_fake` starts the Python command of a fake that `converse` runs, for a test that has a cheaper way.
    """

    def __init__(
        self,
        root: Path,
        model_url: str,
        programs: Mapping[str, Path] | None = None,
        *,
        node_options: Sequence[str] = (),
        launch_fake: Launch | None = None,
    ) -> None:
        self._launch_fake = launch_fake
        self._fakes: dict[Path, bytes] = {}
        root = root.resolve()
        self._model_url = model_url
        self.home = root / "home"
        self.project = self.home / "project"
        self.bin = root / "bin"
        self.project.mkdir(parents=True)
        self.bin.mkdir()
        self.claude_home = self._set_up("claude", self.home / ".claude")
        self.codex_home = self._set_up("codex", self.home / ".codex")
        self.pi_home = self._set_up("pi", self.home / ".pi/agent")

        if programs is None:
            for cli in HOME_VARIABLES:
                self._install_fake(cli)
        else:
            for cli, program in programs.items():
                (self.bin / cli).symlink_to(program.absolute())
            self._install("lsb_release", "exit 1")  # The real one slows each start of Codex.
            if node := shutil.which("node"):  # Pi needs it, and so does npm's launcher for Codex.
                self._install("node", f'exec {shlex.join([node, *NODE_OPTIONS, *node_options])} "$@"')

        # Not under `root`, which may be too long for the path of a Unix socket.
        scratch = tempfile.mkdtemp(prefix="pc-")
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.bin}{os.pathsep}{os.defpath}",
            "TMPDIR": scratch,
            "LANG": "C.UTF-8",
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "PI_OFFLINE": "1",
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={scratch}/no-bus",  # No node may ask the real one to stay awake.
        }
        if programs and "pi" in programs:  # Pi would compile itself afresh in each test's own TMPDIR.
            cache = programs["pi"].absolute().parents[1] / ".cache"
            self.env["NODE_COMPILE_CACHE"] = str(cache / "compiled")
            (cache / "jiti").mkdir(parents=True, exist_ok=True)  # And its extensions too.
            Path(scratch, "jiti").symlink_to(cache / "jiti")

    def converse(self, cli: str, *prompts: str, **choices: Unpack[Choices]) -> str:
        """Hold a whole conversation, and return its session id once the harness has exited."""
        with self._open(cli, self._launch_unwatched, choices) as conversation:
            for prompt in prompts:
                conversation.say(prompt)
        return conversation.session_id

    def open(self, cli: str, **choices: Unpack[Choices]) -> AbstractContextManager[Conversation]:
        """Keep a conversation live for the length of the block. An unfinished turn is cut short at its end."""
        return self._open(cli, subprocess.Popen, choices)

    def _launch_unwatched(self, argv: Sequence[str | Path], **how: Any) -> "subprocess.Popen[bytes]":
        """For a process that nothing looks at while it runs. A test may have put its own program in a fake's place."""
        program = Path(argv[0])
        if self._launch_fake and program in self._fakes and program.read_bytes() == self._fakes[program]:
            code = f"import sys; sys.path[0] = {_CHECKOUT!r}; import fakes.{program.name}.__main__"
            return self._launch_fake([sys.executable, "-c", code, *argv[1:]], **how)
        return subprocess.Popen(argv, **how)

    @contextmanager
    def _open(self, cli: str, launch: Launch, choices: Choices) -> Iterator[Conversation]:
        env = dict(self.env)
        if harness_home := choices.get("harness_home"):
            env[HOME_VARIABLES[cli]] = str(self._set_up(cli, harness_home))
        options = Options(
            cwd=choices.get("cwd") or self.project,
            title=choices.get("title"),
            model=choices.get("model"),
            effort=choices.get("effort"),
            mode=choices.get("mode"),
            resume=choices.get("resume"),
            launch=launch,
        )
        conversation = CONVERSATIONS[cli](self.bin / cli, env, options)
        with conversation.peer as peer:
            try:
                conversation.start()
                yield conversation
            finally:
                if conversation.busy:
                    peer.process.terminate()

    def transcript(self, cli: str, session_id: str, harness_home: Path | None = None) -> Path:
        for path in (harness_home or self._home_of(cli)).glob(TRANSCRIPTS[cli].format(session_id)):
            return path
        raise FileNotFoundError(f"{cli} has no transcript of {session_id}")

    def transcripts(self) -> set[Path]:
        return {
            path
            for cli, files in TRANSCRIPTS.items()
            for path in self._home_of(cli).glob(files.format("*").replace("**.", "*."))
        }

    def archive(self, thread_id: str) -> None:
        with AppServerPeer(self.bin / "codex", self.project, self.env) as codex:
            codex.initialize()
            codex.call("thread/archive", threadId=thread_id)

    def misbehave(self, cli: str, **settings: object) -> None:
        """Set the faults of a fake from its next start on (see `faults.py`). No settings mend it."""
        (self._home_of(cli) / "fake.json").write_text(json.dumps(settings))
        if not (self.bin / cli).is_symlink():  # A link is to a real program.
            self._install_fake(cli, settings.get("version"))

    def _home_of(self, cli: str) -> Path:
        return {"claude": self.claude_home, "codex": self.codex_home, "pi": self.pi_home}[cli]

    def _set_up(self, cli: str, home: Path) -> Path:
        home.mkdir(parents=True, exist_ok=True)
        if cli == "codex" and not (config := home / "config.toml").exists():
            config.write_text(CODEX_CONFIG.format(url=self._model_url))
        if cli == "pi" and not (models := home / "models.json").exists():
            models.write_text(json.dumps({"providers": _pi_providers(self._model_url)}))
            (home / "settings.json").write_text(json.dumps(PI_SETTINGS))
        return home

    def _install_fake(self, cli: str, version: object = None) -> None:
        # -I and -S keep the working folder and site-packages off the path, which also makes the start quicker.
        # So do rarer collections, and keeping asyncio from loading OpenSSL.
        quicker = "gc.set_threshold(50_000); sys.modules['ssl'] = None"
        code = f"import gc, sys; {quicker}; sys.path.append({_CHECKOUT!r}); import fakes.{cli}.__main__"
        # Every node asks every harness for its version, which is not worth starting Python for.
        self._install(
            cli,
            f'[ "$*" != --version ] || {{ {SAYING_VERSION[cli].format(version or VERSIONS[cli])}; exit; }}',
            f'exec {shlex.join([sys.executable, "-ISc", code])} "$@"',
        )
        self._fakes[self.bin / cli] = (self.bin / cli).read_bytes()

    def _install(self, name: str, *lines: str) -> None:
        launcher = self.bin / f"{name}.new"
        launcher.write_text("\n".join(["#!/bin/sh", *lines, ""]))
        launcher.chmod(0o755)
        launcher.replace(self.bin / name)
