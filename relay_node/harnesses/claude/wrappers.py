"""Claude Code files much besides prompts under the user's name, wrapped in tags for its model. This unwraps it."""

import re

from relay_node.harnesses import display
from relay_node.wording import without_colours
from relay_protocol.messages import Message

_TAG = re.compile(r"<([\w-]+)>(.*?)</\1>", re.DOTALL)
_CONTEXT = re.compile(r"\s*<(system-reminder|local-command-caveat|ide_\w+)>.*?</\1>\s*", re.DOTALL)
_OUTPUTS = ("local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr")
# Only the newest transcripts mark this record in any other way.
_INTERRUPTION = re.compile(r"\[Request interrupted by user[\w ]*\]")


def is_context(text: str) -> bool:
    return bool((tagged := _CONTEXT.match(text)) and tagged.end() == len(text))


def command_in(text: str) -> str | None:
    """A command as the person typed it."""
    tags = _tags(text) if text.startswith(("<command-", "<bash-input>")) else {}
    if "command-name" in tags:
        return f"{tags['command-name']} {tags.get('command-args', '')}".strip()
    return f"!{tags['bash-input']}" if "bash-input" in tags else None


def notes_in(id: str, text: str, at: float | None, run: str | None) -> list[Message] | None:
    """None if `text` is in no known wrapper. `run` names the background work that the record is about."""
    if _INTERRUPTION.fullmatch(text.strip()):
        return [display.interrupted(id, at)]
    if text.startswith("<task-notification>"):
        tags = _tags(text.removeprefix("<task-notification>"))
        summary = tags.get("summary", "Work in the background has reported.")
        if "status" in tags:
            return [display.note(ending_id(run) if run else id, "background", summary, at)]
        return [display.note(id, "notice", f"{summary}\n{tags.get('event', '')}".strip(), at)]
    if text.startswith(tuple(f"<{name}>" for name in _OUTPUTS)):
        printed = "\n".join(filter(None, map(_tags(text).get, _OUTPUTS)))
        return [display.note(id, "output", without_colours(printed), at)] if printed else []
    return None


def plain(text: str) -> str:
    """What is left for a person of something in an unknown wrapper."""
    return re.sub(r"</?[a-z]+[-_][\w-]+( [^<>]*)?>", "", _CONTEXT.sub("\n", text)).strip()


def ending_id(run: str) -> str:
    """The same live and on disk, where the two records have different ids."""
    return f"ended-{run}"


def _tags(text: str) -> dict[str, str]:
    # The first counts: a sub-agent's report comes last, and may hold any tag.
    return {name: content.strip() for name, content in reversed(_TAG.findall(text))}
