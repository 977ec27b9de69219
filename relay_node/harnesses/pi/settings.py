"""What the node reads from the person's Pi settings. It never writes them."""

from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


class _Settings(msgspec.Struct, rename="camel"):
    session_dir: str | None = None


class _Model(msgspec.Struct, rename="camel"):
    id: str
    context_window: int | None = None


class _Provider(msgspec.Struct):
    models: list[_Model] = []


class _Models(msgspec.Struct):
    providers: dict[str, _Provider] = {}


def session_folder(home: Path) -> str | None:
    return _read(home / "settings.json", _Settings).session_dir


def declared_window(home: Path, provider: str, model: str) -> int | None:
    """The context window of a model that the person added. Those of Pi's built-in models are in its code."""
    models = _read(home / "models.json", _Models).providers.get(provider, _Provider()).models
    return next((declared.context_window for declared in models if declared.id == model), None)


def _read(file: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(file.read_bytes(), type=shape)
    except (OSError, msgspec.DecodeError):
        return shape()
