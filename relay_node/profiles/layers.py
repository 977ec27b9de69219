"""Instructions and skills, in three layers of folders: common, class and instance. Every function blocks."""

import hashlib
import re
import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import msgspec

from relay_node.errors import invalid
from relay_node.marks import mark_of
from relay_node.profiles.homes import AgentHome
from relay_node.storage.home import Home, make_private_folder, write_private
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol import messages as m

INSTRUCTIONS = "AGENTS.md"
SKILLS = ".agents/skills"
MAX_SKILLS = 500
_SKILL = "SKILL.md"
_DESCRIPTION = re.compile(r"^description:[ \t]*(?:[>|][+-]?\n)?(.*(?:\n[ \t].*)*)", re.MULTILINE)
_HEADINGS = {"common": "For all agents", "class": "For the class {}", "instance": "For you alone"}
_writing = threading.Lock()  # Or two saves with one mark could both pass the check.


@dataclass(frozen=True)
class LayerFolder:
    kind: Literal["common", "class", "instance"]
    name: str | None
    path: Path

    @classmethod
    def common(cls, home: Home) -> Self:
        return cls("common", None, home.common_folder)

    @classmethod
    def of_class(cls, home: Home, name: str) -> Self:
        return cls("class", name, home.classes_folder / names.folded(name))

    @classmethod
    def of_agent(cls, home: Home, agent_id: str, name: str) -> Self:
        return cls("instance", name, AgentHome.of(home, agent_id).path)

    @property
    def instructions_file(self) -> Path:
        return _in_any_case(self.path, INSTRUCTIONS)

    def read(self) -> m.Layer:
        file = self.instructions_file
        try:
            if file.is_file() and file.stat().st_size > m.MAX_INSTRUCTIONS_BYTES:
                raise _too_long(file)
            text = _text_of(file)
            return m.Layer(self.kind, self.name, str(self.path), text, self._skills(), mark_of(text))
        except OSError as error:
            raise RelayError(ErrorCode.UNAVAILABLE, f"Cannot read {error.filename}: {error.strerror}.") from None

    def write(self, instructions: str, mark: str | None = None) -> None:
        def check_unchanged() -> None:
            # The same text erases nothing, and is what a caller sends again after a lost answer.
            if mark is not None and (now := self.read()).mark != mark and now.instructions != instructions:
                raise RelayError(
                    ErrorCode.NEEDS_CONFIRMATION,
                    f"{file} has changed since you read it, so nothing was saved. Compare the two, then save again.",
                    reason="changed",
                    layer=now,
                )

        file, content = self.instructions_file, instructions.encode()
        if len(content) > m.MAX_INSTRUCTIONS_BYTES:
            raise _too_long(file)
        if file.is_symlink():  # It may lead into a project, where the node writes nothing.
            raise invalid(f"{file} is a link to {file.resolve()}. Edit that file.")
        with _writing:
            write_private(file, content, last_check=check_unchanged)

    def make(self) -> None:
        make_private_folder(self.path)
        (self.path / SKILLS).mkdir(parents=True, exist_ok=True)

    def put_away(self, home: Home) -> None:
        """Among the homes, where it is swept up like a removed agent's."""
        make_private_folder(home.agents_folder)
        with suppress(FileNotFoundError):
            self.path.rename(home.agents_folder / f"{self.kind}-{self.path.name}-{time.time_ns()}")

    def _skills(self) -> list[m.Skill]:
        folders = sorted(path for path in (self.path / SKILLS).glob("[!.]*") if path.is_dir())
        if len(folders) > MAX_SKILLS:
            raise RelayError(ErrorCode.LIMIT_EXCEEDED, f"{self.path / SKILLS} has over {MAX_SKILLS} skills. Drop some.")
        files = (_in_any_case(folder, _SKILL) for folder in folders)
        return [m.Skill(file.parent.name, _description_in(file), str(file)) for file in files if file.is_file()]


@dataclass(frozen=True)
class Stack:
    """All three layers as one agent gets them. Of two skills with one name, it gets the nearer."""

    instructions: str
    skills: list[m.Skill]
    digest: str

    @classmethod
    def of(cls, folders: Sequence[LayerFolder]) -> Self:
        layers = [folder.read() for folder in folders]
        instructions = "\n\n".join(
            f"# {_HEADINGS[layer.kind].format(layer.name)}\n\n{layer.instructions.strip()}"
            for layer in layers
            if layer.instructions.strip()
        )
        skills = list({names.folded(skill.name): skill for layer in layers for skill in layer.skills}.values())
        everything = [instructions, *((skill.path, _text_of(Path(skill.path))) for skill in skills)]
        return cls(instructions, skills, hashlib.sha256(msgspec.json.encode(everything)).hexdigest())

    def __bool__(self) -> bool:
        return bool(self.instructions or self.skills)

    def lay_out(self, generated: Path, built_in: Sequence[m.Skill] = ()) -> tuple[Path | None, Path | None]:
        """Write what a harness is started with: a file of instructions and a folder of skills, if there are any."""
        file, plugin = generated / "instructions.md", generated / "relay-node"
        if self.instructions:
            write_private(file, self.instructions.encode())
        shutil.rmtree(plugin, ignore_errors=True)
        skills = {names.folded(skill.name): skill for skill in (*built_in, *self.skills)}
        for skill in skills.values():
            link, original = plugin / "skills" / skill.name, Path(skill.path)
            link.parent.mkdir(parents=True, exist_ok=True)
            if original.name == _SKILL:
                link.symlink_to(original.parent)
                continue
            link.mkdir()
            for entry in original.parent.iterdir():
                (link / (_SKILL if entry == original else entry.name)).symlink_to(entry)
        return file if self.instructions else None, plugin if skills else None


def _in_any_case(folder: Path, name: str) -> Path:
    if (exact := folder / name).exists():
        return exact
    return min((path for path in folder.glob("*.[mM][dD]") if path.name.lower() == name.lower()), default=exact)


def _text_of(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(m.MAX_INSTRUCTIONS_BYTES)


def _description_in(file: Path) -> str:
    found = _DESCRIPTION.search(_text_of(file).lstrip().partition("\n---")[0])
    return " ".join(found[1].split()).strip("\"'")[:1024] if found else ""


def _too_long(file: Path) -> RelayError:
    return RelayError(
        ErrorCode.LIMIT_EXCEEDED,
        f"{file} may hold at most {m.MAX_INSTRUCTIONS_BYTES // 1024} KiB. Shorten it, or move a part into a skill.",
    )
