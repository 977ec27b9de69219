"""Claude Code's command line, and the settings that are given on it for one process."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from relay_node.harnesses import places
from relay_node.harnesses.claude import modes
from relay_node.harnesses.claude.flags import GRAMMAR
from relay_node.harnesses.flags import Option, spelled
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Fork, Import, Launch, Resume
from relay_node.harnesses.wire import Json

_APPEND_TEXT, _APPEND_FILE = "--append-system-prompt", "--append-system-prompt-file"


def for_launch(launch: Launch, session_id: str | None, more_settings: Json | None = None) -> list[str]:
    """The custom arguments come first: of a flag that is given twice, the last counts."""
    custom = GRAMMAR.checked(launch.arguments)
    settings = _merged(_settings(launch), more_settings or {})
    return [
        *spelled(option for option in custom if option.name not in ("--settings", _APPEND_TEXT, _APPEND_FILE)),
        *("--settings", json.dumps(settings)),
        *_instructions(launch, custom),
        *([f"--plugin-dir={launch.skills}"] if places.skills_folder(launch) else []),
        *_conversation(launch, session_id),
    ]


def import_file(launch: Launch) -> Path:
    """Claude Code forks it, and so makes a transcript of its own where it wants that."""
    assert launch.scratch
    return launch.scratch / f"import-{launch.session_id}.jsonl"


def _settings(launch: Launch) -> Json:
    """Claude Code takes one `--settings`, so ours go on top of a custom one."""
    # Only `Edit` with two slashes denies anything. It covers the other tools that write, and `>` in a command.
    denied = [f"Edit({_pattern(folder)}/**)" for folder in launch.off_limits]
    allowed = [f"Read({_pattern(folder)}/**)" for folder in places.readable(launch)]
    # Not `--add-dir`, which would also load the skills and commands in a folder that other agents write to.
    folders = [str(place) for place in places.writable(launch)]
    permissions: Json = {"allow": allowed, "deny": denied, "additionalDirectories": folders}
    if launch.profile.permissions != "full":
        # A launcher's flag could let it bypass permissions, which it would then do in plan mode too.
        permissions["disableBypassPermissionsMode"] = "disable"
    # Otherwise a classifier, and not the owner, decides what a read-only agent may run.
    own = {"useAutoModeDuringPlan": False, "permissions": permissions}
    return _merged(_custom_settings(launch), own)


def _pattern(path: str | Path) -> str:
    return "/" + re.sub(r"[][*?\\]", r"\\\g<0>", str(path))


def _custom_settings(launch: Launch) -> Json:
    if not (given := _last(GRAMMAR.parse(launch.arguments), "--settings")):
        return {}
    try:
        text = given if given.lstrip().startswith("{") else places.text_in(launch.cwd / given)
        return msgspec.json.decode(text, type=Json)
    except msgspec.DecodeError:
        raise HarnessError("The custom argument `--settings` holds no JSON object. Mend it in config.toml.") from None


def _merged(under: Json, over: Json) -> Json:
    merged = under | over
    for key in under.keys() & over.keys():
        match under[key], over[key]:
            case dict(first), dict(second):
                merged[key] = _merged(first, second)
            case list(first), list(second):
                merged[key] = first + second
    return merged


def _instructions(launch: Launch, custom: list[Option]) -> list[str]:
    """Claude Code appends one text or one file, so several are joined here."""
    text, custom_file = _last(custom, _APPEND_TEXT), _last(custom, _APPEND_FILE)
    files = [file for file in (custom_file and launch.cwd / custom_file, places.instructions_file(launch)) if file]
    if not text and len(files) <= 1:
        return [f"{_APPEND_FILE}={file}" for file in files]
    return [f"{_APPEND_TEXT}=" + "\n\n".join(filter(None, (text, *map(places.text_in, files))))]


def _last(options: Iterable[Option], name: str) -> str | None:
    return {option.name: option.value for option in options}.get(name)


def _conversation(launch: Launch, session_id: str | None) -> list[str]:
    flags = {
        "permission-mode": modes.MODE_FOR[launch.profile.permissions],
        "model": launch.profile.model,
        "effort": launch.profile.effort,
    }
    # By path: by id, the harness finds nothing when two project folders hold the same one.
    if launch.origin:
        flags["resume"] = str(
            import_file(launch) if isinstance(launch.origin, Import) else launch.origin.transcript.path
        )
    if not isinstance(launch.origin, Resume):
        flags |= {"session-id": session_id, "name": launch.title}
    forking = ["--fork-session"] if isinstance(launch.origin, Fork | Import) else []
    if isinstance(launch.origin, Fork):
        flags["resume-session-at"] = launch.origin.mark
    given = [(f"--{flag}", value) for flag, value in flags.items() if value]
    if flag := next((flag for flag, value in given if value.startswith("-")), None):
        raise HarnessError(f"The value for Claude Code's {flag} starts with a dash, so it was not passed on.")
    return [*(word for pair in given for word in pair), *forking]
