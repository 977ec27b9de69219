"""What decides which programs git runs in a repository: its settings, its hooks, and the scripts that those call.

It is read around every turn, so git is asked only when a file that its answer depends on has changed. It blocks.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from relay_node.git.repository import Repository, split, top_around
from relay_node.git.secrets import without_secrets

T = TypeVar("T")
SETTING = "git setting "
_AT_THE_TOP = re.compile(
    r"\.(githooks|husky|pre-commit-config\.ya?ml|gitmodules|lfsconfig)|\.?lefthook(-local)?(\.\w+)?", re.IGNORECASE
)
_NAMES_A_PROGRAM = re.compile(
    r".*(command|cmd|program|helper|askpass|fsmonitor|proxy|receivepack|uploadpack)|filter\..*|lfs\..*\.(path|args)"
)
_UPSTREAM = re.compile(r"branch\..*\.(remote|merge|\w+-merge-base)")
"""A switch, a first push and editors write these. They name no program, and a push shows where it goes."""
_INCLUDES = re.compile(r"include(if\..*)?\.path")
_COMMENT_OR_QUOTE = re.compile(r"^[ \t]*#.*|[\"']", re.MULTILINE)
_SOME_FOLDER = re.compile(r"(\$\([^()\n]{0,200}\)|\$\{[^}\n]{0,200}\}|\$\w+|`[^`\n]{0,200}`)(?=/)")
_WORD = re.compile(
    r"(?P<interpreter>(?<![\w.-])(?:(?:ba|da|z)?sh|source|\.|python[\d.]*|node|ruby|perl|php|tsx|bun|deno)"
    r"(?:[ \t]+(?:-\S+|run\b)){0,5}[ \t]+)?(?P<path>[\w~.@+-][\w.@+-]*(?:/[\w./@+-]*)?|/[\w./@+-]+)"
)
_SUBMODULE = re.compile(r"^[ \t]*path[ \t]*=[ \t]*\"?(.*[^\s\"])", re.MULTILINE | re.IGNORECASE)
_FILES_READ = 500
_BYTES_READ = 2**20
_REMEMBERED = 100


class Setup(NamedTuple):
    digests: dict[str, str]
    """Of each setting and each file, by name."""
    places: list[Path]
    """Where such files are, or would be."""


class _Settings(NamedTuple):
    entries: list[tuple[str, str]]
    sources: frozenset[Path]
    """The files that they come from, or would if those existed."""
    conditional: list[Path]
    """Those that an `includeIf` names."""


class Setups:
    def __init__(self, repository_around: Callable[[Path], Repository]) -> None:
        self._repository_around = repository_around
        self._repositories: dict[Path, tuple[object, Repository]] = {}
        self._settings: dict[Path, tuple[object, _Settings]] = {}

    def repository_around(self, folder: Path) -> Repository:
        top = top_around(folder) or folder
        git_dir = _git_dir_of(top)
        state = top, os.path.realpath(git_dir), _text_of(git_dir / "commondir")
        if (known := self._repositories.get(folder)) and known[0] == state:
            return known[1]
        if (repository := self._repository_around(folder)).root == top:
            _remember(self._repositories, folder, (state, repository))
        return repository

    def of(self, repository: Repository) -> Setup:
        return _setup_of(repository, self._settings_of(repository))

    def _settings_of(self, repository: Repository) -> _Settings:
        seen, known = self._settings.get(repository.common_dir, (None, _Settings([], _usual_sources(repository), [])))
        # Noted before git reads them, so that a change meanwhile shows next time.
        if (state := _state_of(repository, known)) == seen:
            return known
        settings = _read_settings(repository)
        _remember(self._settings, repository.common_dir, (state, settings))
        return settings


def places_of_setup(repository: Repository) -> set[str]:
    """The real paths of all the files and folders that it comes from."""
    settings = _read_settings(repository)
    return set(map(os.path.realpath, (*settings.sources, *_setup_of(repository, settings).places)))


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def _setup_of(repository: Repository, settings: _Settings) -> Setup:
    values: dict[str, list[tuple[str, str]]] = {}
    for key, value in settings.entries:
        if not _UPSTREAM.fullmatch(key):
            values.setdefault(SETTING + without_secrets(_shown(key)), []).append((key, value))
    digests = {name: digest(ascii(entries).encode()) for name, entries in values.items()}
    root, common_dir = repository.root, repository.common_dir
    hooks = [_path_in(repository, root, v) for k, v in settings.entries if k == "core.hookspath" and v != os.devnull]
    places = [
        common_dir / "hooks",
        *hooks,
        *(root / name for name in filter(_AT_THE_TOP.fullmatch, os.listdir(root))),
    ]
    commands = "\n".join(value for key, value in settings.entries if _NAMES_A_PROGRAM.fullmatch(key))
    files = [file for place in places for file in _files_in(place)]
    others = [common_dir / "info/attributes", *settings.conditional, *_settings_of_submodules(root)]
    others += _scripts_called(repository, files, commands)
    digests |= {_shown(file): found for file in (*files, *others) if (found := _digest_of(file))}
    return Setup(digests, [Path(_shown(place)) for place in (*places, *others)])


def _remember(known: dict[Path, T], key: Path, value: T) -> None:
    if len(known) > _REMEMBERED:
        known.clear()
    known[key] = value


def _read_settings(repository: Repository) -> _Settings:
    fields = list(map(os.fsdecode, split(repository.git("config", "-z", "--list", "--show-origin"))))
    entries, sources, conditional = [], set(_usual_sources(repository)), []
    for origin, entry in zip(fields[::2], fields[1::2], strict=True):
        key, _, value = entry.partition("\n")
        entries.append((key, value))
        if origin.startswith("file:"):
            sources.add(source := repository.root / origin.removeprefix("file:"))
            if found := _INCLUDES.fullmatch(key):
                sources.add(included := _path_in(repository, source.parent, value))
                conditional += [included] * bool(found[1])
    return _Settings(entries, frozenset(sources), conditional)


def _usual_sources(repository: Repository) -> frozenset[Path]:
    environ, home = repository.environ, Path(repository.environ.get("HOME", "/"))
    named = (Path(environ[name]) for name in ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM") if environ.get(name))
    own = home / ".gitconfig", Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "git/config")
    return frozenset([repository.common_dir / "config", Path("/etc/gitconfig"), *own, *named])


def _state_of(repository: Repository, settings: _Settings) -> object:
    """A repository's worktrees have the same settings, unless one has its own, or an include has a condition."""
    git_dir = repository.git_dir
    own = _digest_of(git_dir / "config.worktree")
    where = (git_dir, own, _text_of(git_dir / "HEAD")) if own or settings.conditional else None
    return {source: _digest_of(source) for source in settings.sources}, where


def _files_in(place: Path, depth: int = 2) -> Iterator[Path]:
    with suppress(OSError):
        if place.suffix != ".sample" and place.is_file():
            yield place
        elif depth and place.suffix != ".sample":
            # Git's own names first, so that no number of other files hides a hook.
            for each in sorted(place.iterdir(), key=lambda each: not _is_hook(each.name))[:_FILES_READ]:
                yield from _files_in(each, depth - 1)


def _is_hook(name: str) -> bool:
    starts = ("pre-commit", "pre-push", "prepare-commit-msg", "commit-msg", "reference-transaction")
    return name in (*starts, "post-commit", "post-checkout", "post-index-change")


def _scripts_called(repository: Repository, hooks: Iterable[Path], commands: str) -> list[Path]:
    """Those that the hooks or the commands call by their paths, and those that these call in turn."""
    found = dict.fromkeys(_called_in(repository, commands, [repository.root]))
    for number, file in enumerate(waiting := [*hooks, *found]):
        folders = {repository.root, file.parent, Path(os.path.realpath(file)).parent}
        for script in _called_in(repository, _text_of(file), folders) if number < _FILES_READ else ():
            waiting += [script] * (script not in found)
            found[script] = None
    return list(found)


def _called_in(repository: Repository, text: str, folders: Iterable[Path]) -> Iterator[Path]:
    """A file that is neither a program nor given to an interpreter is only something that is checked or written."""
    words = _WORD.findall(_SOME_FOLDER.sub(".", _COMMENT_OR_QUOTE.sub("", text).replace("$HOME/", "~/")))
    for interpreter, word in dict.fromkeys(words):
        for file in {_path_in(repository, folder, word) for folder in folders} if interpreter or "/" in word else ():
            if os.path.isfile(file) and (interpreter or os.access(file, os.X_OK)):
                yield file


def _settings_of_submodules(root: Path, depth: int = 3) -> Iterator[Path]:
    """Git runs in each submodule to check a push, and for a hook's `git status`."""
    for path in _SUBMODULE.findall(_text_of(root / ".gitmodules"))[:_FILES_READ] if depth else ():
        git_dir = _git_dir_of(root / path)
        yield from (root / path / ".git", git_dir / "config", git_dir / "config.worktree", git_dir / "commondir")
        yield from _settings_of_submodules(root / path, depth - 1) if os.path.realpath(root / path) != str(root) else ()


def _git_dir_of(top: Path) -> Path:
    return Path(os.path.normpath(top / (_text_of(top / ".git").removeprefix("gitdir:").strip() or ".git")))


def _path_in(repository: Repository, folder: Path, path: str) -> Path:
    home = repository.environ.get("HOME", "~")
    return Path(os.path.normpath(folder / re.sub(r"^~(?=/)", lambda _: home, path)))


def _start_of(file: Path) -> bytes | None:
    """None for anything but a file: a pipe would never end."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                return content.read(_BYTES_READ)
    return None


def _text_of(file: Path) -> str:
    return "" if b"\0" in (content := _start_of(file) or b"") else os.fsdecode(content)


def _digest_of(file: Path) -> str:
    """Empty if there is no such file. Of a large one, the time of its last change stands for the rest."""
    with suppress(OSError):
        if (content := _start_of(file)) is not None:
            rest = b"%d" % file.stat().st_ctime_ns if len(content) == _BYTES_READ else b""
            return digest(content + rest) + "x" * os.access(file, os.X_OK)
    return ""


def _shown(name: str | Path) -> str:
    return os.fsencode(name).decode(errors="replace")
