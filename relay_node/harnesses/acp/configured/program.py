"""A program that the settings name. All that is known of it is what it says when it is started."""

import os
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import msgspec

from relay_node.harnesses import jsonl
from relay_node.harnesses.acp.protocol import Offer
from relay_node.harnesses.program import QUICK_COMMAND_SECONDS, HarnessError, Program
from relay_node.harnesses.versions import Versions
from relay_node.process.children import Child, StartChild
from relay_node.storage.home import Home, expand, make_private_folder, write_private
from relay_node.storage.settings import AgentSettings


class _Remembered(msgspec.Struct):
    build: str
    offer: Offer
    has_models: bool = True


_REMEMBERED = msgspec.json.Decoder(_Remembered)


class ConfiguredProgram(Program):
    """With no settings, it stands for one whose agents are on the roster still."""

    def __init__(
        self,
        name: str,
        environ: Mapping[str, str],
        settings: AgentSettings | None,
        start: StartChild,
        ask: Callable[[], Awaitable[Offer]],
    ) -> None:
        self._home = Home.of(environ)
        folder = self._home.conversations_folder / name
        super().__init__(name, name, "", Versions("", "", "", "", ""), "", "", environ, start, (), str(folder))
        self._settings = settings
        self._ask = ask
        self._file = folder / "offer.json"
        self._asked_build: str | None = None
        self._known: _Remembered | None = None
        with suppress(OSError):
            self._known = jsonl.decode(self._file.read_bytes(), _REMEMBERED)

    @property
    def offer(self) -> Offer | None:
        """As it last described itself."""
        return self._known.offer if self._known else None

    @property
    def has_models(self) -> bool:
        return self._known is None or self._known.has_models

    def remember(self, offer: Offer, has_models: bool | None = None) -> None:
        """Only a session tells whether it has models."""
        known = _Remembered(self._build(), offer, self.has_models if has_models is None else has_models)
        if known != self._known:
            self._known = known
            with suppress(OSError):
                make_private_folder(self._file.parent)
                write_private(self._file, msgspec.json.encode(known))

    @property
    def installed(self) -> bool:
        return self._found() is not None

    def path(self) -> Path:
        if found := self._found():
            return Path(found).absolute()
        if self._settings is None:
            raise HarnessError(f"The settings no longer have [acp.{self.name}]. Put it back, and restart the node.")
        program = self._settings.command[0]
        lack = "is no program that can be run" if os.sep in program else "is not on the node's PATH"
        missing = f"{self.name} is not installed: `{program}` {lack}."
        raise HarnessError(f"{missing} Install it, or mend `command` under [acp.{self.name}].")

    async def version(self, folder: Path | None = None) -> str | None:
        self.path()
        return self.offer.agent_info.version if self.offer and self.offer.agent_info else None

    async def ask_version(self, folder: Path | None = None) -> str | None:
        self.remember(await self._ask())
        return await self.version()

    async def usable(self) -> bool:
        """It is started once for each build, to learn what it can do. If that fails, a spawn will say why."""
        with suppress(HarnessError), anyio.move_on_after(QUICK_COMMAND_SECONDS):
            if (build := self._build()) not in (self._asked_build, self._known and self._known.build):
                self._asked_build = build
                await self.ask_version()
        return self.installed

    def logged_out(self) -> HarnessError:
        return HarnessError(f"{self.name} is not logged in. Log in to it in a terminal on the computer.")

    async def start(
        self,
        arguments: Sequence[str],
        home: Path,
        cwd: Path,
        agent_id: str = "",
        environment: Mapping[str, str] | None = None,
    ) -> Child:
        words, own = (self._settings.command[1:], self._settings.env) if self._settings else ((), {})
        return await super().start([*words, *arguments], home, cwd, agent_id, {**own, **(environment or {})})

    def _found(self) -> str | None:
        if self._settings is None:
            return None
        program = self._settings.command[0]
        program = str(expand(program, self._home.user_home)) if os.sep in program else program
        return shutil.which(program, path=self._settings.env.get("PATH") or self.environ.get("PATH"))

    def _build(self) -> str:
        return repr((self.build(), self._settings and self._settings.command))
