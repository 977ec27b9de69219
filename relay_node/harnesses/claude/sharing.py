"""Sharing Claude Code's terminals, by a mod inside each, or else by a hook that carries its prompts alone."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import psutil

from relay_node.harnesses.claude import installing, policy, presence
from relay_node.harnesses.claude.flags import GRAMMAR, opens_terminal
from relay_node.harnesses.claude.hooked import Hello, HookedClaude
from relay_node.harnesses.claude.installing import Installation
from relay_node.harnesses.claude.shared import SharedClaude
from relay_node.harnesses.history import History, Transcript
from relay_node.harnesses.linked import key_of
from relay_node.harnesses.program import HarnessError, Program
from relay_node.harnesses.sharing import Command, Offer, Sharing
from relay_node.harnesses.versions import is_before
from relay_node.storage.home import SHARING_VARIABLE, Home, make_private_folder
from relay_protocol.messages import HarnessSharing

_PLUGINS_VARIABLE = "CLAUDE_CODE_PLUGIN_DIRS"
_HOOK_DEPTH = 5
"""A hook's program is started by a shell or two."""
_INSTALL = "Run `relay-node terminals install`."
_PICKING_UP = "New terminals are shared. In one that is running, type /reload-plugins."
_ONLY_PROMPTS = "Only approvals, questions and plans are shared."
MOD_SINCE = "2.1.337"
_NOT_ABLE = f"This version of Claude Code cannot run our mod, which is written for {MOD_SINCE} and later."


class ClaudeSharing(Sharing):
    def __init__(self, program: Program, history: History) -> None:
        self._program = program
        self._history = history
        self._able_build: object = None

    def install(self, home: Home) -> HarnessSharing:
        problems = []
        for each in self._installations():
            each.add_mod()
            try:
                each.add_hook()
            except (OSError, ValueError) as error:
                problems.append(
                    f"{each.settings} was left alone ({_cause(error)}), so it lacks the hook that carries approvals "
                    "where mods may not load. Mend it, and install again."
                )
        status = self.status(home)
        return msgspec.structs.replace(status, detail=" ".join([status.detail, *problems]))

    def uninstall(self, home: Home) -> HarnessSharing:
        removed, problems = [], []
        for each in map(Installation, self._program.homes):
            try:
                if each.mentions_hook():
                    each.remove_hook()
                    removed.append(str(each.settings))
            except (OSError, ValueError) as error:
                problems.append(f"{each.settings} was left alone ({_cause(error)}). Our hook in it does nothing now.")
            if each.has_mod():
                each.remove_mod()
                removed.append(str(each.folder))
        detail = " ".join(["Our mod and our hook are removed." if removed else "Nothing was installed.", *problems])
        return HarnessSharing("claude", False, detail, tuple(removed), failed=bool(problems))

    def status(self, home: Home) -> HarnessSharing:
        every = self._installations()
        mods = [str(each.folder) for each in every if each.has_mod()]
        files = (*mods, *(str(each.settings) for each in every if each.has_hook()))
        for each in every:
            if not each.has_mod():
                return HarnessSharing("claude", False, f"Our mod is not in {each.home}. {_INSTALL}", files)
            if not each.is_current():
                return HarnessSharing("claude", False, f"{each.folder} is of another version. {_INSTALL}", files)
            if why := policy.why_no_hooks(each.home):
                return HarnessSharing("claude", False, why, files)
        for each in every:
            if why := policy.why_no_mod(each.home) or self._why_not_able():
                hooked = each.has_hook()
                return HarnessSharing("claude", hooked, f"{why} {_ONLY_PROMPTS if hooked else _INSTALL}", files)
        return HarnessSharing("claude", True, _PICKING_UP, files)

    def is_terminal(self, transcript: Transcript, pid: int | None) -> bool:
        found = presence.of(transcript.home, pid) if pid else None
        return not found or found.is_terminal

    def why_not_shared(self, transcript: Transcript, pid: int | None) -> str:
        with suppress(psutil.Error):
            for option in GRAMMAR.parse(psutil.Process(pid).cmdline()[1:] if pid else ()):
                if option.name in ("--bare", "--safe-mode"):
                    return f"It was started with `{option.name}`, which loads no mods. Start it again without that."
        if why := policy.why_no_mod(transcript.home) or self._why_not_able():
            return f"{why} {_ONLY_PROMPTS} It is listed from its first prompt on."
        return (
            "Our mod is not loaded in it. Type /reload-plugins there, and see /plugin if that does not help. "
            "Without the mod, only its approvals, questions and plans are shared."
        )

    def command(self, home: Home, arguments: Sequence[str]) -> Command:
        """The plugin is named in the environment, where it cannot change what any argument means."""
        argv = [str(self._program.path()), *arguments]
        if not opens_terminal(arguments):
            return Command(argv)
        environment = {SHARING_VARIABLE: str(home.terminals_socket)}
        if policy.forbids_own_plugins():
            return Command(argv, environment)
        make_private_folder(home.path)
        make_private_folder(home.terminals_folder)
        folder, files = home.terminals_folder / "claude-mod", installing.mod_files()
        hooks = json.loads(files["hooks/hooks.json"]) | {"hooks": {"PermissionRequest": [installing.hook_for(folder)]}}
        installing.write_files(folder, files | {"hooks/hooks.json": json.dumps(hooks).encode()})
        if os.pathsep in str(folder):
            return Command([argv[0], f"--plugin-dir={folder}", *arguments], environment)
        plugins = [*self._program.environ.get(_PLUGINS_VARIABLE, "").split(os.pathsep), str(folder)]
        return Command(argv, environment | {_PLUGINS_VARIABLE: os.pathsep.join(filter(None, dict.fromkeys(plugins)))})

    def offer_from(self, lineage: Sequence[int], hello: Mapping[str, Any]) -> Offer:
        said = msgspec.convert(hello, Hello)
        kind, callers = (HookedClaude, lineage[1:_HOOK_DEPTH]) if said.request else (SharedClaude, lineage[:1])
        known = ((found, home) for pid in callers for home in self._program.homes if (found := presence.of(home, pid)))
        found, home = next(known, (None, None))
        if not (found and home and found.is_terminal):
            raise HarnessError("The caller is no Claude Code terminal in any home that this node knows.")
        if said.request and said.request.session_id != found.session_id:
            raise HarnessError("Claude Code's own file names another conversation for that process.")
        user_home, granted = Home.of(self._program.environ).user_home, () if said.request else said.granted
        session = partial(kind, history=self._history, pid=found.pid, user_home=user_home, granted=granted)
        return Offer("claude", key_of(found.pid), found.pid, home, said.invited, session, by_hook=bool(said.request))

    def _why_not_able(self) -> str | None:
        """Claude Code can say whether it has the events that the mod uses. Only its number tells of the calls."""
        program = self._program
        with suppress(HarnessError, OSError):
            if self._able_build != (build := program.build()):
                version = program.version_in(program.blocking_output("--version", environment={}))
                if (version and is_before(version, MOD_SINCE)) or self._rejects_mod():
                    return _NOT_ABLE
                self._able_build = build
        return None

    def _rejects_mod(self) -> bool:
        with tempfile.TemporaryDirectory() as scratch:  # Or it would write to the person's own folder.
            quiet = {self._program.home_variable: scratch, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
            said = self._program.blocking_output("plugin", "validate", str(installing.MOD), environment=quiet)
        return bool(said.returncode) and b"Validation failed" in said.stdout + said.stderr

    def _installations(self) -> list[Installation]:
        return list(map(Installation, self._program.homes_in_use))


def _cause(error: Exception) -> str:
    return error.strerror or "" if isinstance(error, OSError) else f"it cannot be read as settings: {error}"
