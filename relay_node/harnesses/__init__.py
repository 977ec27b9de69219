"""The only code that knows any one harness. The rest of the node sees `interface`."""

import os
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module

from relay_node.harnesses.interface import Harness
from relay_node.process.children import StartChild
from relay_node.process.keepers import Keepers
from relay_node.storage.home import Home
from relay_node.storage.settings import HarnessSettings, Settings

_BUILT_IN = {
    "claude": "claude:ClaudeCode",
    "codex": "codex:Codex",
    "pi": "pi:Pi",
    "opencode": "acp.opencode:OpenCode",
    "gemini": "acp.gemini:Gemini",
}
"""By the name of its program and of its table in the settings, the module and the class of each adapter."""
NAMES = ("claude", "codex", "pi")
"""Those that every node lists, installed or not. Their terminals can be shared."""
_Adapter = Callable[[Mapping[str, str], HarnessSettings, StartChild], Harness]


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
        self._in_use = dict.fromkeys(self._made)
        folders = os.get_exec_path(environ)
        others = (name for name in _BUILT_IN if name not in NAMES)
        self._places = {name: [os.path.join(folder, name) for folder in folders] for name in others}

    def __iter__(self) -> Iterator[str]:
        found = (name for name, places in self._places.items() if any(os.access(each, os.X_OK) for each in places))
        return iter(dict.fromkeys((*NAMES, *found, *self._settings.acp, *self._in_use)))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, name: str) -> Harness:
        if name not in (*_BUILT_IN, *self._settings.acp, *self._made):
            raise KeyError(name)
        return self._adapter(name)

    def of_agent(self, name: str) -> Harness:
        """Also for one that has gone from the settings, whose agents can then still be read and removed."""
        self._in_use[name] = None
        return self._adapter(name)

    def _adapter(self, name: str) -> Harness:
        return self._made.get(name) or self._made.setdefault(name, self._make(name))

    def _make(self, name: str) -> Harness:
        if name not in _BUILT_IN:
            from relay_node.harnesses.acp.configured import Configured

            return Configured(name, self._environ, self._settings.acp.get(name), self._start)
        module, _, adapter = _BUILT_IN[name].partition(":")
        make: _Adapter = getattr(import_module(f"{__name__}.{module}"), adapter)
        return make(self._environ, getattr(self._settings, name), self._start)
