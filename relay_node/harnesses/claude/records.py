"""Claude Code's records, which have one shape on disk and on stdout, and the messages that they hold."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, convert, field, structs

from relay_node.harnesses import display, retelling
from relay_node.harnesses.claude import tools, wrappers
from relay_protocol import messages
from relay_protocol.messages import Message, ToolCall

SYNTHETIC_MODEL = "<synthetic>"
CONVERTED = "converted-"
"""How the id begins of a reply that the node wrote for another harness's."""
# What the harness makes up as the reply when it loads a conversation that ends in a prompt. No field tells it apart.
_FILLER = "No response requested."


class Outcome(Struct, rename="camel"):
    """The little that is used of a tool's own account of a call. Each tool gives it a shape of its own."""

    answers: Any = None
    worktree_path: Any = None
    restored_cwd: Any = None
    original_cwd: Any = None


class Block(Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    tool_use_id: str = ""
    content: Any = None
    is_error: bool | None = None
    source: Any = None
    outcome: Outcome | None = None
    """Of a result. It is copied here from the record."""


Content = str | list[Block]


class Usage(Struct):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None

    @property
    def counted(self) -> messages.Usage:
        cached = self.cache_read_input_tokens or 0
        read = cached + (self.input_tokens or 0) + (self.cache_creation_input_tokens or 0)
        return messages.Usage(read, cached, self.output_tokens or 0)


class Body(Struct):
    content: Content = ""
    usage: Usage | None = None
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None


class Attachment(Struct, rename="camel"):
    type: str = ""
    prompt: Content = ""
    command_mode: str | None = None
    source_uuid: str | None = field(default=None, name="source_uuid")
    run_id: str | None = None
    hook_name: str | None = None
    content: Any = None
    message: Any = None
    stderr: Any = None
    blocking_error: Any = None


class Origin(Struct, rename="camel"):
    kind: str = "human"
    run_id: str | None = None
    as_user: bool | None = None
    """Of a plugin's prompt: it passes on the person's own words, as our mod does."""


class Record(Struct, rename="camel"):
    type: str
    uuid: str | None = None
    parent_uuid: str | None = None
    logical_parent_uuid: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    compact_metadata: Any = None
    timestamp: str | None = None
    cwd: str | None = None
    subtype: str | None = None
    content: Any = None
    message: Body | None = None
    attachment: Attachment | None = None
    permission_mode: str | None = None
    requested_model: str | None = None
    effort: str | int | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    merged_send_uuids: tuple[str, ...] | None = None
    relocated_cwd: str | None = None
    prompt_source: str | None = None
    origin: Origin | str | None = None
    no_command_ran: bool | None = None
    entrypoint: str | None = None
    hook_feedback: Any = None
    is_api_error_message: bool | None = None
    local_command_source: str | None = None
    tool_use_result: Outcome | str | list[Any] | float | bool | None = None

    @classmethod
    def on_stdout(cls, message: Mapping[str, Any]) -> "Record":
        """There, some fields are spelt otherwise."""
        fields = {re.sub(r"_(\w)", lambda letter: letter[1].upper(), key): value for key, value in message.items()}
        return convert({"isMeta": message.get("isSynthetic")} | fields, cls)

    @property
    def blocks(self) -> list[Block]:
        return _blocks(self.message.content) if self.message else []

    @property
    def model(self) -> str | None:
        """The model that wrote the record, under the name by which it was asked for."""
        written_by = self.message.model if self.message else None
        return None if written_by in (None, SYNTHETIC_MODEL) else self.requested_model or written_by

    @property
    def tool_results(self) -> dict[str, Block]:
        outcome = self.tool_use_result if isinstance(self.tool_use_result, Outcome) else None
        return {b.tool_use_id: structs.replace(b, outcome=outcome) for b in self.blocks if b.type == "tool_result"}


def messages_in(record: Record, results: Mapping[str, Block]) -> list[Message]:
    """Return what a person would see of a record. `results` holds the tool results known so far."""
    id, at = record.uuid or "", display.seconds(record.timestamp)
    if record.hook_feedback:
        return _notice(id, _text(record.blocks), at)
    if record.is_meta:
        return []
    if record.is_compact_summary:
        return [display.compacted(id, at)]
    if record.type == "user" and not record.tool_results:
        said = _user_messages(id, record, record.blocks, at, forkable=True)
        return [structs.replace(m, joined=record.merged_send_uuids) for m in said] if record.merged_send_uuids else said
    if record.type == "system" and isinstance(record.content, str) and record.subtype != "compact_boundary":
        if record.subtype == "local_command":
            return _user_messages(id, record, _blocks(record.content), at, forkable=False)
        return _notice(id, record.content, at)
    if attached := record.attachment:
        if attached.type == "queued_command":
            return _user_messages(attached.source_uuid or id, record, _blocks(attached.prompt), at, forkable=False)
        return _notice(id, _from_hook(attached), at)
    if record.type != "assistant" or not record.message:
        return []
    if (record.message.id or "").startswith(CONVERTED):
        return [retelling.shown(id, _text(record.blocks), at)]
    calls = [m for b in record.blocks if b.type == "tool_use" for m in tool_messages(b, results.get(b.id), at)]
    text, from_model = _text(record.blocks), record.message.model != SYNTHETIC_MODEL
    if not text.strip() or (text == _FILLER and not from_model):
        return calls
    if from_model:
        return [display.said(id, "assistant", text, at), *calls]
    if record.is_api_error_message:
        return [display.note(id, "failed", text, at)]
    return [display.note(id, "output" if record.local_command_source else "notice", text, at)]


def answers_a_control(record: Record) -> bool:
    """Whether this is the output of a change of model that nobody typed, which older versions mark in no other way.

    With no terminal, the output of a typed command is a `system` record.
    """
    headless = record.type == "user" and (record.entrypoint or "").startswith("sdk")
    return headless and _text(record.blocks).startswith("<local-command-stdout>Set model to")


def tool_messages(use: Block, result: Block | None, at: float | None) -> list[Message]:
    call = ToolCall(
        name=use.name,
        status="running" if result is None else "failed" if result.is_error else "done",
        input=tools.detail(use.name, use.input),
        output=_result_text(result.content) if result else "",
        diff=tools.diff(use.name, use.input),
    )
    used = display.tool_used(use.id, tools.title(use.name, use.input), call, at)
    if result and (answers := tools.answers(use.name, use.input, result.outcome and result.outcome.answers)):
        return [used, display.answered(f"{use.id}-answer", answers, at)]
    return [used]


def folder_after(use: Block, result: Block) -> str | None:
    """Where a call has moved the whole session to. A `cd` moves only its shell."""
    if result.is_error or not (outcome := result.outcome):
        return None
    moves = {"EnterWorktree": outcome.worktree_path, "ExitWorktree": outcome.restored_cwd or outcome.original_cwd}
    return folder if isinstance(folder := moves.get(use.name), str) else None


def _user_messages(id: str, record: Record, blocks: list[Block], at: float | None, *, forkable: bool) -> list[Message]:
    origin, queued = record.origin if isinstance(record.origin, Origin) else Origin(), record.attachment
    by_harness = (record.prompt_source == "system" or origin.kind != "human") and not origin.as_user
    by_harness |= bool(queued and queued.command_mode not in ("prompt", "bash"))
    typed = not by_harness and bool(record.prompt_source or queued)
    text = _text([block for block in blocks if not wrappers.is_context(block.text)]) or (_text(blocks) if typed else "")
    if brief := display.brief_in(id, text, at):
        return [brief]
    if command := wrappers.command_in(text):
        # A change of model from outside is saved as if the person had typed it.
        return [] if record.no_command_ran and command.startswith("/model") else [display.said(id, "user", command, at)]
    if not typed and (notes := wrappers.notes_in(id, text, at, queued.run_id if queued else origin.run_id)) is not None:
        return notes
    if by_harness:
        return _notice(id, wrappers.plain(text), at)
    images = sum(block.type == "image" for block in blocks)
    return [display.said(id, "user", text, at, forkable=forkable, images=images)] if text or images else []


def _from_hook(attached: Attachment) -> str:
    match attached.type, attached.blocking_error:
        case "hook_system_message", _:
            return f"{attached.hook_name} says: {attached.content}"
        case "hook_non_blocking_error", _:
            return f"A {attached.hook_name} hook failed. {attached.stderr or ''}"
        case "hook_stopped_continuation", _:
            return f"A {attached.hook_name} hook stopped the turn. {attached.message or ''}"
        case "hook_blocking_error", {"blockingError": str(reason)}:
            return f"A {attached.hook_name} hook objected. {reason}"
    return ""


def _notice(id: str, text: str, at: float | None) -> list[Message]:
    return [display.note(id, "notice", text.strip(), at)] if text.strip() else []


def _blocks(content: Content) -> list[Block]:
    return [Block("text", content)] if isinstance(content, str) else content


def _text(blocks: list[Block]) -> str:
    return "\n".join(block.text for block in blocks if block.type == "text")


def _result_text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""
