"""The optional `config.toml` in a node's home."""

import difflib
import re
import socket
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from relay_protocol import ErrorCode, RelayError
from relay_protocol._wording import plainly
from relay_protocol.messages import Level
from relay_protocol.routing import relay_url

DEFAULT_PORT = 7717
MAX_UNATTENDED_MINUTES = 24 * 60
_AS_IN = 'as in command = ["acme", "--acp"]'
_REPLACED_BY = {
    "lan": ("relay", "tailscale"),
    "public_url": ("relay", "tailscale"),
    "relay": ("lan", "public_url", "tailscale"),
    "tailscale": ("lan", "public_url", "relay"),
}


class HarnessSettings(Struct, frozen=True):
    homes: tuple[Annotated[str, Meta(pattern="^[/~]")], ...] = ()
    arguments: dict[Annotated[str, Meta(pattern=r"\S", max_length=64)], tuple[str, ...]] = {}


class AgentSettings(Struct, frozen=True):
    """For a coding agent that speaks the Agent Client Protocol."""

    command: Annotated[tuple[Annotated[str, Meta(pattern=r"^[^\x00]*$")], ...], Meta(min_length=1)]
    env: dict[str, Annotated[str, Meta(pattern=r"^[^\x00]*$")]] = {}
    asks_first: bool = False
    arguments: dict[Annotated[str, Meta(pattern=r"\S", max_length=64)], tuple[str, ...]] = {}


class WorkspaceSettings(Struct, frozen=True):
    others: tuple[Annotated[str, Meta(pattern=r"\S")], ...] = ()


class PushSettings(Struct, frozen=True):
    contact: Annotated[str, Meta(pattern="^(mailto:|https://)")] = "mailto:relay-node@example.com"
    allow_loopback: bool = False


class CheckpointSettings(Struct, frozen=True):
    enabled: bool = True
    megabytes: Annotated[int, Meta(ge=1)] = 100
    days: Annotated[float, Meta(gt=0)] = 14
    count: Annotated[int, Meta(ge=1)] = 200
    total_megabytes: Annotated[int, Meta(ge=1)] = 2048


class TerminalSettings(Struct, frozen=True):
    above_ceiling: bool = False
    pi_permissions: Level = "full"
    notify_seconds: Annotated[float, Meta(ge=0, le=3600)] = 10


class Project(Struct, frozen=True):
    setup: str | None = None
    checks: dict[Annotated[str, Meta(pattern=r"\S")], str] = {}
    seconds: Annotated[float, Meta(gt=0, le=86400)] = 600


class Settings(Struct, frozen=True):
    name: Annotated[str, Meta(pattern=r"\S", max_length=64)] = field(
        default_factory=lambda: socket.gethostname().partition(".")[0]
    )
    port: Annotated[int, Meta(ge=0, le=65535)] = DEFAULT_PORT
    lan: bool = False
    tailscale: bool = False
    tailscale_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    public_url: str | None = None
    relay: str | None = None
    relay_token: Annotated[str, Meta(pattern=r"^[!-~]+$", max_length=500)] | None = None
    permission_ceiling: Level = "edit"
    default_permissions: Level = "ask"
    max_agents: Annotated[int, Meta(ge=1)] = 64
    pairing_minutes: Annotated[float, Meta(gt=0, le=24 * 60)] = 10
    drain_seconds: Annotated[float, Meta(ge=0, le=3600)] = 20
    unattended_minutes: Annotated[float, Meta(gt=0, le=MAX_UNATTENDED_MINUTES)] = 10
    sleep_minutes: Annotated[float, Meta(ge=0)] = 15
    prepare_forks: bool = True
    keep_awake: bool = True
    search_index: bool = True
    claude: HarnessSettings = HarnessSettings()
    codex: HarnessSettings = HarnessSettings()
    pi: HarnessSettings = HarnessSettings()
    opencode: HarnessSettings = HarnessSettings()
    gemini: HarnessSettings = HarnessSettings()
    acp: dict[str, AgentSettings] = {}
    push: PushSettings = PushSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    workspace: WorkspaceSettings = WorkspaceSettings()
    terminals: TerminalSettings = TerminalSettings()
    mail_limit: Annotated[int, Meta(ge=0)] = 12
    fork_requests: Annotated[int, Meta(ge=0)] = 6
    attribute_commits: bool = True
    recover_days: Annotated[float, Meta(gt=0)] = 7
    projects: dict[str, Project] = {}

    def __post_init__(self) -> None:
        for key in ("public_url", "relay"):
            if (url := getattr(self, key)) is not None:
                try:
                    msgspec.structs.force_setattr(self, key, relay_url(url))
                except ValueError as error:
                    raise ValueError(f"`{key}` is not a web address: {error}") from None
        if relative := [folder for folder in self.projects if not folder.startswith(("/", "~"))]:
            raise ValueError(f'a project is named by its whole path, as in [projects."~/{relative[0]}"]')
        for name, agent in self.acp.items():
            if not re.fullmatch(r"[a-z][a-z0-9-]{0,31}", name):
                raise ValueError(f"the name in [acp.{name}] takes up to 32 small letters, digits and hyphens")
            if isinstance(getattr(self, name, None), HarnessSettings):
                raise ValueError(f"{name} is built in, so [acp.{name}] needs another name")
            if not re.fullmatch(r"[/~].*|[^/\s]+", agent.command[0]):
                raise ValueError(f"`command` under [acp.{name}] begins with a program's name or whole path, {_AS_IN}")
            if not all(re.fullmatch(r"[^=\x00]+", variable) for variable in agent.env):
                raise ValueError(f"`env` under [acp.{name}] has a name that no variable can have")
        if self.relay and (self.lan or self.public_url):
            raise ValueError("`lan` and `public_url` are for the built-in relay, so neither goes with `relay`")
        if self.tailscale and (self.relay or self.public_url):
            raise ValueError("`tailscale` gives the node its address, so it goes with neither `relay` nor `public_url`")

    def arguments_for(self, cli: str) -> dict[str, tuple[str, ...]]:
        chosen = self.acp.get(cli) or getattr(self, cli, None)
        return chosen.arguments if isinstance(chosen, HarnessSettings | AgentSettings) else {}


def load_settings(file: Path, **flags: object) -> Settings:
    """Read the file, if there is one. A flag that is not None overrides it."""
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}
        _refuse_unknown_keys(values, Settings)
        _convert(values)
    except (OSError, ValueError) as error:
        raise RelayError(ErrorCode.CANNOT_START, f"Cannot use {file}: {error}.") from None
    given = {key: value for key, value in flags.items() if value is not None}
    # A flag that chooses a way in replaces the file's choice.
    for flag in given:
        for key in _REPLACED_BY.get(flag, ()):
            values.pop(key, None)
    try:
        return _convert(values | given)
    except ValueError as error:
        raise RelayError(ErrorCode.CANNOT_START, f"Cannot use these options: {error}.") from None


def _convert(values: dict[str, Any]) -> Settings:
    levels = {
        key: level.lower()
        for key in ("permission_ceiling", "default_permissions")
        if isinstance(level := values.get(key), str)
    }
    if isinstance(table := values.get("terminals"), dict) and isinstance(level := table.get("pi_permissions"), str):
        values = values | {"terminals": table | {"pi_permissions": level.lower()}}
    for name, agent in agents.items() if isinstance(agents := values.get("acp"), dict) else ():
        _check_agent(name, agent)
    try:
        return msgspec.convert(values | levels, Settings)
    except msgspec.ValidationError as error:
        hint = "; use read-only, ask, edit or full" if "Invalid enum" in str(error) else ""
        raise ValueError(plainly(str(error)) + hint) from None


def _check_agent(name: str, table: object) -> None:
    """An error about the whole file would not say which agent it means."""
    if not isinstance(table, dict):
        raise ValueError(f"each agent has a table with its name, such as [acp.acme], so `acp.{name}` belongs in one")
    if not (isinstance(table.get("command"), list) and table["command"]):
        raise ValueError(f"[acp.{name}] needs its `command` as a list of words, {_AS_IN}")
    try:
        msgspec.convert(table, AgentSettings)
    except msgspec.ValidationError as error:
        raise ValueError(f"under [acp.{name}], {plainly(str(error))}") from None


def _refuse_unknown_keys(values: dict[str, Any], table: type[Struct], prefix: str = "") -> None:
    known = {entry.name: entry.default for entry in msgspec.structs.fields(table)}
    for key, value in values.items():
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1)
            advice = f"use `{close[0]}` if that is what you meant" if close else f"the keys are {', '.join(known)}"
            raise ValueError(f"unknown key `{prefix}{key}`; {advice}")
        if isinstance(value, dict) and isinstance(known[key], Struct):
            _refuse_unknown_keys(value, type(known[key]), f"{key}.")
        for folder, project in value.items() if key == "projects" and isinstance(value, dict) else ():
            _refuse_unknown_keys(project if isinstance(project, dict) else {}, Project, f'projects."{folder}".')
        for name, agent in value.items() if key == "acp" and isinstance(value, dict) else ():
            _refuse_unknown_keys(agent if isinstance(agent, dict) else {}, AgentSettings, f"acp.{name}.")
