"""What the node reads from the person's Pi settings. It never writes them."""

import codecs
from pathlib import Path
from typing import TypeVar

import msgspec

T = TypeVar("T")


class _Settings(msgspec.Struct, rename="camel"):
    session_dir: str | None = None
    default_provider: str | None = None
    default_model: str | None = None
    default_project_trust: str | None = None


class _Resources(msgspec.Struct):
    extensions: list[str] = []


class Model(msgspec.Struct, rename="camel"):
    id: str
    context_window: int | None = None
    input: tuple[str, ...] = ("text",)


class _Provider(msgspec.Struct):
    models: list[Model] = []


class _Models(msgspec.Struct):
    providers: dict[str, _Provider] = {}


def session_folder(home: Path) -> str | None:
    return _read(home / "settings.json", _Settings).session_dir


def extension_rules(home: Path) -> list[str]:
    """Paths and patterns. One that begins with `-` or `!` turns an extension off."""
    return _read(home / "settings.json", _Resources).extensions


def trust_decisions(home: Path) -> dict[Path, bool]:
    saved = _read(home / "trust.json", dict[str, bool | None])
    return {Path(folder): trusted for folder, trusted in saved.items() if trusted is not None}


def trusts_by_default(home: Path) -> bool:
    return _read(home / "settings.json", _Settings).default_project_trust == "always"


def default_provider(home: Path) -> str | None:
    return _read(home / "settings.json", _Settings).default_provider


def declares(home: Path, provider: str, model: str) -> bool:
    return _declared(home, provider, model) is not None


def provider_of(home: Path, model: str) -> str | None:
    """The person's default provider, if they added this model to it."""
    provider = default_provider(home)
    return provider if provider and declares(home, provider, model) else None


def declared_window(home: Path, provider: str, model: str) -> int | None:
    """The context window of a model that the person added. Those of Pi's built-in models are in its code."""
    declared = _declared(home, provider, model)
    return declared.context_window if declared else None


def default_model(home: Path) -> str | None:
    return _read(home / "settings.json", _Settings).default_model


def declared_choice(home: Path, model: str | None) -> Model | None:
    """What a profile's name for a model, or none, stands for, if the person added that model."""
    name = model or default_model(home) or ""
    provider, _, rest = name.partition("/")
    return _declared(home, default_provider(home) or "", name) or _declared(home, provider, rest)


def _declared(home: Path, provider: str, model: str) -> Model | None:
    models = _read(home / "models.json", _Models).providers.get(provider, _Provider()).models
    return next((declared for declared in models if declared.id == model), None)


def _read(file: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(file.read_bytes().removeprefix(codecs.BOM_UTF8), type=shape)
    except (OSError, msgspec.DecodeError):
        return shape()
