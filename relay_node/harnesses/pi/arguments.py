"""Pi's command line. Model and thinking level are only ever set here: Pi's RPC setters rewrite its settings."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from relay_node.git.guarded import HARNESS_SETTINGS
from relay_node.harnesses import places, protection
from relay_node.harnesses.flags import spelled
from relay_node.harnesses.pi import settings, trust
from relay_node.harnesses.pi.entries import check_header
from relay_node.harnesses.pi.flags import GRAMMAR
from relay_node.harnesses.session import Launch
from relay_node.profiles.profile import Profile

EXTENSION = Path(__file__).with_name("extension.mjs")
_MAX_NAME_BYTES = 255


def for_launch(launch: Launch) -> list[str]:
    """The custom arguments come first: of a flag that is given twice, the last counts."""
    profile, custom = launch.profile, GRAMMAR.checked(launch.arguments)
    arguments = [*spelled(custom), "--extension", str(EXTENSION), f"--relay-node-permissions={profile.permissions}"]
    arguments.append(f"--relay-node-places={json.dumps(_places(launch), default=str)}")
    if instructions := places.instructions_file(launch):
        arguments.append(f"--relay-node-instructions={instructions}")
    if skills := places.skills_folder(launch):
        # Its system prompt names each path, and a fork's must be the same as its source's.
        arguments += [word for link in sorted(skills.iterdir()) for word in ("--skill", str(link.resolve()))]
    if (trusted := trust.carried_over(launch)) is not None:
        arguments.append(f"--relay-node-trust={'yes' if trusted else 'no'}")
    if profile.model:
        # Pi refuses a bare name that two providers have.
        provider = (
            None if "/" in profile.model else profile.provider or settings.provider_of(launch.home, profile.model)
        )
        arguments += ["--model", f"{provider}/{profile.model}" if provider else profile.model]
    if profile.effort:
        arguments += ["--thinking", profile.effort]
    return arguments


def _places(launch: Launch) -> dict[str, Sequence[str | Path]]:
    return {
        "writable": places.writable(launch),
        "offLimits": launch.off_limits,
        # An extension that is put in Pi's own folder runs at the next start.
        "protected": (*launch.protected, launch.home),
        "guarded": HARNESS_SETTINGS,
        "exempt": [folder for folder in protection.exempt(launch) if folder.is_dir()],
    }


def model_name(provider: str, model_id: str) -> str:
    """A profile's name for a model. One with a slash in it always starts with its provider."""
    return f"{provider}/{model_id}" if "/" in model_id else model_id


def with_model(profile: Profile, provider: str | None, model_id: str | None, effort: str | None) -> Profile:
    """With what Pi says that it uses."""
    if not provider or not model_id:
        return profile
    return replace(profile, model=model_name(provider, model_id), provider=provider, effort=effort)


def to_open(file: Path) -> list[str]:
    check_header(file)  # Pi would overwrite any other file with an empty conversation.
    return ["--session", str(file)]


def to_fork(file: Path) -> list[str]:
    return ["--fork", str(file), "--session-dir", str(file.parent)]


def to_begin(home: Path, cwd: Path, chosen_folder: Path | None) -> list[str]:
    return ["--session-dir", str(folder_for(home, cwd, chosen_folder))]


def folder_for(home: Path, cwd: Path, chosen_folder: Path | None) -> Path:
    """The folder that Pi would use, cut to a length that exists. A project's own choice could not be found again."""
    name = f"--{re.sub(r'[/:]', '-', str(cwd).removeprefix('/'))}--".replace("\\", "-")
    usual = home / "sessions" / name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    return chosen_folder or usual
