"""What `terminals install` adds to one of Claude Code's homes: the mod, and a hook for where mods may not load."""

import os
import shlex
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from relay_node.harnesses.claude import settings_file
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.wire import Json
from relay_node.storage.home import write_theirs

MOD = Path(__file__).with_name("mod")
_FILES = (".claude-plugin/plugin.json", "ask.*", "hooks/*")
_FOLDER = "relay-node-terminals"
_HOOKS = ("hooks", "PermissionRequest")
_HOOK_SECONDS = 7 * 24 * 3600
_NO_SETTINGS = "{\n}\n"


class _Receipt(msgspec.Struct):
    """How the home was, so that it can be left so again."""

    missing: list[str] = []
    """Of the home itself, its skills folder and its settings."""
    blank_settings: str | None = None
    hooks_depth: int = 0


def mod_files() -> dict[str, bytes]:
    return {str(file.relative_to(MOD)): file.read_bytes() for glob in _FILES for file in MOD.glob(glob)}


def hook_for(folder: Path) -> Json:
    """The Python is not this environment's own, so that it outlasts an upgrade."""
    command = shlex.join(["sh", str(folder / "ask.sh"), os.path.realpath(sys.executable)])
    return {"hooks": [{"type": "command", "command": f"{command} 2>/dev/null || true", "timeout": _HOOK_SECONDS}]}


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Claude Code takes a folder for a plugin once it has a manifest, and for a mod once it has `hooks.json`."""
    for name in sorted(files, key=lambda name: name.endswith(".json")):
        (folder / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _write(folder / name, files[name])


@dataclass(frozen=True)
class Installation:
    home: Path

    @property
    def folder(self) -> Path:
        return self.home / "skills" / _FOLDER

    @property
    def settings(self) -> Path:
        return self.home / "settings.json"

    @property
    def _receipt_file(self) -> Path:
        return self.folder / "installed.json"

    def has_mod(self) -> bool:
        return self._receipt_file.exists()

    def is_current(self) -> bool:
        return all(_read(self.folder / name) == content for name, content in mod_files().items())

    def has_hook(self) -> bool:
        with suppress(OSError, ValueError):
            return any(map(_is_our_hook, settings_file.elements(self._settings_text(), _HOOKS)))
        return False

    def add_mod(self) -> None:
        if not self.has_mod():
            if self.folder.exists() and any(self.folder.iterdir()):
                raise HarnessError(f"{self.folder} is not relay-node's. Move it away, and install again.")
            missing = [name for name in (".", "skills", self.settings.name) if not os.path.lexists(self.home / name)]
            self.folder.mkdir(parents=True, exist_ok=True)
            _write(self._receipt_file, msgspec.json.encode(_Receipt(missing)))
        write_files(self.folder, mod_files())

    def add_hook(self) -> None:
        """Raises ValueError for settings that cannot be understood, which are left alone."""
        text, hook, receipt = self._settings_text(), hook_for(self.folder), self._receipt()
        if hook in settings_file.elements(text, _HOOKS):
            return
        if not self.has_hook():
            saved = _read(self.settings)
            receipt.blank_settings = saved.decode() if saved is not None and saved.decode() != text else None
            receipt.hooks_depth = settings_file.depth_of(text, _HOOKS)
            _write(self._receipt_file, msgspec.json.encode(receipt))
        text = _without_our_hook(text, len(_HOOKS))
        _write(self.settings, settings_file.with_element(text, _HOOKS, hook).encode())

    def remove_hook(self) -> None:
        receipt = self._receipt()
        text = _without_our_hook(self._settings_text(), receipt.hooks_depth)
        is_bare = "".join(text.split()) == "{}"
        if is_bare and self.settings.name in receipt.missing and not self.settings.is_symlink():
            self.settings.unlink()
        else:
            blank = receipt.blank_settings
            _write(self.settings, (blank if is_bare and blank is not None else text).encode())

    def remove_mod(self) -> None:
        missing = self._receipt().missing
        shutil.rmtree(self.folder)
        for name in ("skills", "."):
            with suppress(OSError):  # It has come to hold something of the person's.
                if name in missing:
                    (self.home / name).rmdir()

    def mentions_hook(self) -> bool:
        return f"{_FOLDER}/ask.sh".encode() in (_read(self.settings) or b"")

    def _settings_text(self) -> str:
        text = (_read(self.settings) or b"").decode()
        return text if text.strip("\ufeff \t\r\n") else _NO_SETTINGS

    def _receipt(self) -> _Receipt:
        try:
            return msgspec.json.decode(self._receipt_file.read_bytes(), type=_Receipt)
        except (OSError, msgspec.DecodeError):
            return _Receipt()


def _without_our_hook(text: str, keep_depth: int) -> str:
    """The person may have put a command of their own beside ours."""
    text = settings_file.without_inner_elements(text, _HOOKS, "hooks", _is_our_command)
    return settings_file.without_elements(text, _HOOKS, _is_our_hook, keep_depth)


def _is_our_hook(entry: object) -> bool:
    match entry:
        case {"hooks": list(commands)}:
            return any(map(_is_our_command, commands))
    return False


def _is_our_command(hook: object) -> bool:
    return isinstance(hook, dict) and f"{_FOLDER}/ask.sh" in str(hook.get("command"))


def _read(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _write(file: Path, content: bytes) -> None:
    """In one step, since running terminals watch these files. Links, the owner and the mode stay."""
    if _read(file := Path(os.path.realpath(file))) == content:
        return
    was = file.stat() if file.exists() else None
    if was and (was.st_nlink > 1 or was.st_uid != os.getuid() or not os.access(file, os.W_OK)):
        file.write_bytes(content)
    else:
        write_theirs(file, content)
