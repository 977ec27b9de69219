"""What a launch adds to the person's Codex configuration. An override replaces their value, so it repeats that."""

import json
import os
import tomllib
from contextlib import suppress
from pathlib import Path

from relay_node.harnesses import places
from relay_node.harnesses.codex import flags
from relay_node.harnesses.flags import Option, spelled
from relay_node.harnesses.session import Launch
from relay_node.harnesses.wire import Json

_INSTRUCTIONS = "developer_instructions"
_VARIABLES = "shell_environment_policy"


def for_thread(launch: Launch, configured: Json) -> Json:
    # The person's policy may keep inherited variables from commands. Its `include_only` has the last word.
    overrides: Json = {f"{_VARIABLES}.set.{name}": value for name, value in launch.environment.items()}
    if overrides and (only := (configured.get(_VARIABLES) or {}).get("include_only")):
        overrides[f"{_VARIABLES}.include_only"] = [*only, *launch.environment]
    if file := places.instructions_file(launch):
        overrides[_INSTRUCTIONS] = _joined(configured.get(_INSTRUCTIONS), places.text_in(file))
    return overrides


def writable_roots(launch: Launch) -> list[str]:
    """A root cannot have a hole in it, so one that holds an off-limits folder is left out."""
    folders = places.writable(launch)
    return [str(root) for root in folders if not any(Path(closed).is_relative_to(root) for closed in launch.off_limits)]


def for_terminal(launch: Launch) -> list[str]:
    custom = [option for option in flags.GRAMMAR.checked(launch.arguments) if option.name in flags.ALSO_IN_TERMINAL]
    configured = _configured(launch, custom)
    overrides = for_thread(launch, configured)
    # Only an app-server can be given more skill roots.
    if (folder := places.skills_folder(launch)) and (skills := sorted(folder.glob("*/SKILL.md"))):
        listed = "\n".join(f"- {file.parent.name}: {file}" for file in skills)
        so_far = overrides.get(_INSTRUCTIONS) or configured.get(_INSTRUCTIONS)
        overrides[_INSTRUCTIONS] = _joined(so_far, f"You also have these skills. To use one, read its file.\n{listed}")
    roots = writable_roots(launch) if launch.profile.permissions == "edit" else []
    return [
        *spelled(custom),
        *(f"--config={key}={_toml(value)}" for key, value in overrides.items()),
        *(f"--add-dir={root}" for root in roots),
    ]


def _configured(launch: Launch, custom: list[Option]) -> Json:
    """The values that `for_thread` repeats, where there is no server to ask."""
    layers = [settings_in(launch.home)]
    projects = layers[0].get("projects") or {}
    trusted = False
    for folder in reversed((launch.cwd, *launch.cwd.parents)):
        if str(folder) in projects or os.path.exists(folder / ".git"):
            trusted = projects.get(str(folder), {}).get("trust_level") == "trusted"
        layers += [settings_in(folder / ".codex")] if trusted else []
    layers += [_parsed_override(option.value or "") for option in custom if option.name in flags.CONFIG]
    configured: Json = {}
    for layer in layers:
        if isinstance(text := layer.get(_INSTRUCTIONS), str):
            configured[_INSTRUCTIONS] = text
        if isinstance(policy := layer.get(_VARIABLES), dict) and "include_only" in policy:
            configured[_VARIABLES] = policy
    return configured


def settings_in(folder: Path) -> Json:
    with suppress(OSError, ValueError):
        return tomllib.loads((folder / "config.toml").read_text(encoding="utf-8-sig"))
    return {}


def _parsed_override(setting: str) -> Json:
    with suppress(ValueError):
        return tomllib.loads(setting)
    key, _, text = setting.partition("=")
    return {key.strip(): text}


def _toml(value: object) -> str:
    # TOML has no surrogate pairs, and no bare DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _joined(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))
