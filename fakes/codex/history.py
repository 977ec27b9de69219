"""Translating between rollout records and what the client and the model see."""

import shlex
from pathlib import Path

from fakes.codex.rpc import Refused
from fakes.codex.settings import Settings
from fakes.wire import Json

TURN_ENDS = ("task_complete", "turn_aborted")
HANDOVER = "Another language model started to solve this problem and produced a summary of its thinking process."
NOT_TYPED = (HANDOVER, "<environment_context>", "<turn_aborted>")


def message(role: str, text: str) -> Json:
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


def last_settings(records: list[Json]) -> Settings | None:
    applied = [record["payload"]["thread_settings"] for record in records if "thread_settings" in record["payload"]]
    return Settings.from_record(applied[-1]) if applied else None


def model_input(records: list[Json]) -> list[Json]:
    """Return the conversation, in which a call that never finished has the output "aborted"."""
    items: list[Json] = []
    for record in records:
        if record["type"] == "compacted":
            items = list(record["payload"]["replacement_history"])
        elif record["type"] == "response_item":
            items.append(record["payload"])
    finished = {item["call_id"] for item in items if item["type"] == "function_call_output"}
    conversation = []
    for item in items:
        conversation.append(item)
        if item["type"] == "function_call" and item["call_id"] not in finished:
            conversation.append({"type": "function_call_output", "call_id": item["call_id"], "output": "aborted"})
    return conversation


def compacted(records: list[Json], summary: str) -> Json:
    """Return what replaces the history: the user's own messages, as they were, and then the summary."""
    text = f"{HANDOVER}\n{summary}"
    prompts = [item for item in model_input(records) if item.get("role") == "user"]
    typed = [item for item in prompts if not item["content"][0].get("text", "").startswith(NOT_TYPED)]
    return {"message": text, "replacement_history": [*typed, message("user", text)]}


def tokens_used(records: list[Json]) -> Json:
    counts = (record["payload"] for record in reversed(records) if record["payload"].get("type") == "token_count")
    return next((dict(count["info"]["total_token_usage"]) for count in counts), {})


def before_turn(records: list[Json], turn_id: str) -> list[Json]:
    start = _position(records, turn_id, "task_started")
    if start is None:
        raise Refused(f"turn not found: {turn_id}")
    return records[:start]


def through_turn(records: list[Json], turn_id: str) -> list[Json]:
    before_turn(records, turn_id)
    end = _position(records, turn_id, *TURN_ENDS)
    if end is None:
        raise Refused(f"lastTurnId '{turn_id}' identifies an in-progress turn")
    return records[: end + 1]


def _position(records: list[Json], turn_id: str, *events: str) -> int | None:
    payloads = enumerate(record["payload"] for record in records)
    return next((at for at, p in payloads if p.get("type") in events and p.get("turn_id") == turn_id), None)


def turns(records: list[Json]) -> list[Json]:
    """Summarise each turn by its prompt and last reply. One that has no end reads as interrupted."""
    found: list[Json] = []
    for record in records:
        match record["payload"]:
            case {"type": "task_started", "turn_id": turn_id} as start:
                times = {"startedAt": start.get("started_at"), "completedAt": None}
                found.append({"id": turn_id, "items": [], "itemsView": "summary", "status": "interrupted", **times})
            case {"type": "turn_aborted"} as end:
                found[-1]["completedAt"] = end.get("completed_at")
            case {"type": "task_complete"} as end:
                error = {"message": end["error"]["message"]} if "error" in end else None
                found[-1].update(
                    status="failed" if error else "completed", error=error, completedAt=end.get("completed_at", 0)
                )
            case {"item": {"type": "UserMessage", "id": item_id, "content": content} as item} if not found[-1]["items"]:
                prompt = {"type": "userMessage", "id": item_id, "clientId": item.get("client_id")}
                found[-1]["items"].append({**prompt, "content": [part for part in content if "text" in part]})
            case {"item": {"type": "AgentMessage", "id": item_id, "content": [{"text": text}]}}:
                found[-1]["items"][1:] = [{"type": "agentMessage", "id": item_id, "text": text}]
    return found


def stored_item(item: Json) -> Json:
    """Respell an item from the wire for the rollout."""
    stored = {"type": item["type"][0].upper() + item["type"][1:], "id": item["id"]}
    match item["type"]:
        case "userMessage":
            client = {"client_id": item["clientId"]} if item["clientId"] else {}
            return {**stored, **client, "content": [_stored_input(part) for part in item["content"]]}
        case "agentMessage":
            return {**stored, "content": [{"type": "Text", "text": item["text"]}]}
        case "contextCompaction":
            return stored
        case "fileChange":
            changes = {change["path"]: {"type": "add", "content": change["diff"]} for change in item["changes"]}
            return {**stored, "changes": changes, "status": item["status"]}
        case "commandExecution":
            ran = {"aggregated_output": item["aggregatedOutput"] or "", "exit_code": item["exitCode"]}
            return {
                **stored,
                "command": shlex.split(item["command"]),
                "cwd": Path(item["cwd"]).as_uri(),
                "parsed_cmd": [{"type": "unknown", "cmd": action["command"]} for action in item["commandActions"]],
                "status": item["status"],
                **({} if item["exitCode"] is None else ran),
            }
    return {**stored, "text": item["text"]}


def _stored_input(part: Json) -> Json:
    match part["type"]:
        case "image":
            return {"type": "image", "image_url": part["url"]}
        case "localImage":
            return {"type": "local_image", "path": part["path"]}
    return part
