"""The only code that knows any one harness. The rest of the node sees `interface`."""

import os
from collections.abc import Iterator, Mapping

from relay_node.harnesses.interface import Harness
from relay_node.process.children import StartChild
from relay_node.process.keepers import Keepers
from relay_node.storage.home import Home
from relay_node.storage.settings import Settings

NAMES = ("claude", "codex", "pi")
"""Those that every node lists, installed or not. Their terminals can be shared."""
_ONCE_INSTALLED = ("opencode", "gemini")


class Harnesses(Mapping[str, Harness]):
    """By the name that `cli` takes. An adapter is imported when it is first used.

    Some are listed only once their program is on the PATH, so that a node without them pays nothing.
    """

    def __init__(
        self,
        environ: Mapping[str, str],
        settings: Settings,
        start: StartChild | None = None,
        more: Mapping[str, Harness] | None = None,
    ) -> None:
        self._environ = environ
        self._settings = settings
        self._start = start or Keepers(Home.of(environ).processes_folder).start
        self._made = dict(more or {})
        folders = os.get_exec_path(environ)
        self._places = {name: [os.path.join(folder, name) for folder in folders] for name in _ONCE_INSTALLED}

    def __iter__(self) -> Iterator[str]:
        found = (name for name, places in self._places.items() if any(os.access(each, os.X_OK) for each in places))
        return iter(dict.fromkeys((*NAMES, *found, *self._settings.acp, *self._made)))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Harness:
        if name not in (*NAMES, *_ONCE_INSTALLED, *self._settings.acp, *self._made):
            raise KeyError(name)
        return self.of_agent(name)

    def of_agent(self, name: str) -> Harness:
        """Also for one that has gone from the settings, whose agents can then still be read and removed."""
        return self._made.get(name) or self._made.setdefault(name, self._make(name))

    def _make(self, name: str) -> Harness:
        environ, settings, start = self._environ, self._settings, self._start
        match name:
            case "claude":
                from relay_node.harnesses.claude import ClaudeCode

                return ClaudeCode(environ, settings.claude, start)
            case "codex":
                from relay_node.harnesses.codex import Codex

                return Codex(environ, settings.codex, start)
            case "pi":
                from relay_node.harnesses.pi import Pi

                return Pi(environ, settings.pi, start)
            case "opencode":
                from relay_node.harnesses.acp.opencode import OpenCode

                return OpenCode(environ, settings.opencode, start)
            case "gemini":
                from relay_node.harnesses.acp.gemini import Gemini

                return Gemini(environ, settings.gemini, start)
        from relay_node.harnesses.acp.configured import Configured

        return Configured(name, environ, settings.acp.get(name), start)
