"""The rules that make Gemini CLI ask. They are given as an administrator's, which no other setting overrides."""

import json
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.wire import Json
from relay_node.storage.home import make_private_folder, write_private

SYSTEM_FOLDER = Path("/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli")
_READING = [
    *(
        "glob",
        "grep_search",
        "list_directory",
        "read_file",
        "read_many_files",
        "get_internal_docs",
        "google_web_search",
    ),
    *("update_topic", "write_todos", "complete_task", "list_background_processes", "read_background_output"),
]
_NO_WAY_TO_ASK = "That is not available here. Go on without it."
_RULES: list[Json] = [
    {"toolName": "*", "decision": "ask_user", "priority": 100},
    # Without a pattern, it lets the commands pass that it takes for harmless.
    {"toolName": "*", "decision": "ask_user", "priority": 110, "argsPattern": "."},
    {"toolName": _READING, "decision": "allow", "priority": 200},
    # The protocol carries no question, and no request of a sub-agent's.
    {"toolName": ["ask_user", "invoke_agent"], "decision": "deny", "priority": 200, "denyMessage": _NO_WAY_TO_ASK},
    {"toolName": ["codebase_investigator", "cli_help"], "decision": "allow", "priority": 300},
]


def own_files(home: Path, cwd: Path) -> list[Path]:
    return [file for folder in dict.fromkeys((home, cwd)) for file in sorted(folder.glob(".gemini/policies/*.toml"))]


def write(folder: Path, home: Path, cwd: Path) -> None:
    """What the person denies is repeated, or ours would override that too. One bad rule voids its whole file."""
    make_private_folder(folder)
    for old in folder.glob("*.toml"):
        old.unlink()
    denials = ([rule | {"priority": 900}] for file in own_files(home, cwd) for rule in _denials(file))
    for number, rules in enumerate((_RULES, *denials)):
        text = "".join("[[rule]]\n" + "".join(f"{_pair(*each)}\n" for each in rule.items()) for rule in rules)
        write_private(folder / f"{number}.toml", text.encode())


def why_ignored() -> str | None:
    if any(SYSTEM_FOLDER.glob("policies/*.toml")):
        return f"Gemini CLI ignores the node's rules while {SYSTEM_FOLDER}/policies has any, so it counts as `full`."
    return None


def _denials(file: Path) -> Iterator[Json]:
    try:
        rules = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("rule", [])
        yield from (rule for rule in rules if rule.get("decision") == "deny")
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise HarnessError(f"The rules in {file} cannot be read: {error}. Mend the file.") from None


def _pair(key: str, value: object) -> str:
    if isinstance(value, dict):
        return f"{json.dumps(key)} = {{{', '.join(_pair(*each) for each in value.items())}}}"
    return f"{json.dumps(key)} = {json.dumps(value, ensure_ascii=False, default=str)}"
