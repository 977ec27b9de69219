"""How Pi's entries are shown, the same live and from disk."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

from msgspec.structs import replace

from relay_node.harnesses import display, retelling
from relay_node.harnesses.pi import tools
from relay_node.harnesses.pi.entries import CONVERTED, Block, Entry, Said, Shown, text_of
from relay_protocol.messages import Message, ToolCall

# What Pi tells the model about a call that the conversation went on without.
_NO_RESULT = Said("toolResult", "No result provided", is_error=True)
_SKILL = re.compile(r'<skill name="([^"]+)" location="[^"]+">\n.*?\n</skill>(?:\n\n|\Z)', re.DOTALL)
_FILE = re.compile(r'<file name="([^"]+)">(?:[^\n]*?|\n.*?\n)</file>\n', re.DOTALL)


def newest_first(entries: Iterable[Entry]) -> Iterator[Message]:
    """Show a branch, given its entries from the newest back."""
    results: dict[str, Said] = {}
    moved_on = False
    for entry in entries:
        if entry.message and entry.message.role == "toolResult":
            results[entry.message.tool_call_id] = entry.message
            continue
        calls = entry.message.blocks("toolCall") if entry.message else []
        answers = {call.id: results.pop(call.id, _NO_RESULT if moved_on else None) for call in calls}
        messages = messages_in(entry, answers)
        moved_on = moved_on or (not entry.shown and any(message.role != "note" for message in messages))
        yield from reversed(messages)


def messages_in(entry: Entry, results: Mapping[str, Said | None]) -> list[Message]:
    at = display.seconds(entry.timestamp)
    match entry.type:
        case "message" if entry.message:
            return shown(entry.message_id, entry.message, results, at)
        case "compaction":
            return [compacted(entry.first_kept_entry_id, entry.tokens_before, at)]
        case "custom_message" if entry.display:
            text = text_of(entry.content)
            return [display.brief_in(entry.id, text, at) or display.note(entry.id, "output", text, at)]
        case "custom" if saved := entry.shown:
            return [for_the_person(saved, at)]
        case "branch_summary":
            return [display.note(entry.id, "notice", "A summary of another branch was added here.", at)]
    return []


def for_the_person(saved: Shown, at: float | None) -> Message:
    if saved.kind == "typed":
        return display.said(saved.id, "user", saved.text, at)
    return display.note(saved.id, saved.kind, saved.text, at)


def words_of(said: Said) -> str:
    """Of a prompt, what the person typed, and not the skill, template or file that Pi made of it for the model."""
    text = text_of(said.content)
    if said.role != "user":
        return text
    if said.relay_node and said.relay_node.typed:
        return said.relay_node.typed
    if skill := _SKILL.match(text):
        return f"/skill:{skill[1]} {text[skill.end() :]}".rstrip()
    files, start = [], 0
    while file := _FILE.match(text, start):
        files.append(f"@{file[1]} ")
        start = file.end()
    return "".join(files) + text[start:]


def words_in(entry: Entry, role: Literal["user", "assistant"]) -> str:
    """One line of what `role` says in an entry, or nothing."""
    return display.one_line(words_of(entry.message)) if entry.message and entry.message.role == role else ""


def shown(id: str, said: Said, results: Mapping[str, Said | None], at: float | None) -> list[Message]:
    text = words_of(said)
    match said.role:
        case "user":
            prompt = display.said(id, "user", text, at, forkable=True, images=len(said.blocks("image")))
            return [
                replace(prompt, sender="a Pi extension") if said.relay_node and said.relay_node.injected else prompt
            ]
        case "bashExecution":
            call = ToolCall("bash", "done" if said.exit_code == 0 else "failed", said.command, said.output)
            return [display.tool_used(id, said.command, call, at)]
        case "assistant" if said.api == CONVERTED:
            return [retelling.shown(f"{id}-{place}", part.text, at) for place, part in enumerate(said.blocks("text"))]
        case "assistant":
            messages = [display.said(id, "assistant", text, at)] if text.strip() else []
            if said.stop_reason == "aborted":
                return [*messages, display.interrupted(f"{id}-end", at)]
            if said.stop_reason == "error":
                return [*messages, display.note(f"{id}-end", "failed", problem_in(said), at)]
            return messages + [tool_message(key, call, results.get(call.id), at) for key, call in calls_in(id, said)]
    return []


def calls_in(id: str, said: Said) -> list[tuple[str, Block]]:
    """Each tool call with its message's id. Its own will not do: some providers use the same one in every reply."""
    return [(f"{id}-{number}", call) for number, call in enumerate(said.blocks("toolCall"), start=1)]


def tool_message(id: str, call: Block, result: Said | None, at: float | None) -> Message:
    used = ToolCall(
        call.name,
        "running" if result is None else "failed" if result.is_error else "done",
        tools.detail(call.name, call.arguments),
        text_of(result.content) if result else "",
        tools.diff(call.name, call.arguments),
    )
    return display.tool_used(id, tools.title(call.name, call.arguments), used, at)


def compacted(first_kept: str | None, tokens_before: int, at: float | None) -> Message:
    # Named by what both the entry and the live event hold.
    return display.compacted(f"compacted-{first_kept}-{tokens_before}", at)


def problem_in(said: Said) -> str:
    return said.error_message or "The model's answer failed."
