"""The OpenAI Chat Completions API, as Pi, OpenCode and the fake ACP agent use it."""

import json
from collections.abc import Iterator
from email.message import Message

from fakes.models.request import ModelRequest, Part
from fakes.models.script import Answer, Call, subagent
from fakes.wire import Json, new_id

REMINDERS = (
    "<system-reminder>",
    "The conversation history before this point was compacted",
    "The following is a summary of a branch",
)
TITLE = "A made-up title"
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


def read(body: Json, headers: Message) -> ModelRequest:
    return ModelRequest(
        body=body,
        model=body["model"],
        effort=body.get("reasoning_effort"),
        session_id=headers["x-session-affinity"],
        parts=tuple(part for message in body["messages"] for part in _parts(message)),
    )


def _parts(message: Json) -> Iterator[Part]:
    content, role = message.get("content") or [], message["role"]
    if role in ("system", "developer"):
        return
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if block["type"] == "image_url":
            yield Part("image")
        elif role == "tool":
            yield Part("result", block["text"])
        else:
            typed = role == "user" and not block["text"].startswith(REMINDERS)
            yield Part("prompt" if typed else "context", block["text"])


def asks_for_title(request: ModelRequest) -> bool:
    """OpenCode does, beside a conversation's first turn."""
    return bool(request.parts) and request.parts[0].text.startswith("Generate a title for this conversation")


def translate(word: str, argument: str, request: ModelRequest) -> list[Call] | str:
    tools = (tool["function"] for tool in request.body.get("tools") or ())
    is_opencode = any("filePath" in tool["parameters"].get("properties", ()) for tool in tools)
    match word:
        case "WRITE":
            path, _, text = argument.partition(" ")
            return [Call("write", {"filePath" if is_opencode else "path": path, "content": text})]
        case "DELEGATE" if is_opencode:
            task, prompt = subagent(argument)
            return [Call("task", {"description": task, "prompt": prompt, "subagent_type": "general"})]
        case "ASK" | "PLAN" | "DELEGATE":
            return argument  # Pi has no tool for these.
    return [Call("bash", {"command": argument})]


def failure(status: int) -> Json:
    return {"error": {"type": "invalid_request_error", "message": f"scripted failure {status}"}}


def events(request: ModelRequest, answer: Answer) -> Iterator[Json]:
    chunk = {"id": new_id("chatcmpl"), "object": "chat.completion.chunk", "model": request.model}
    deltas: list[Json] = [{"role": "assistant", "content": piece} for piece in answer.pieces()]
    if answer.call:
        function = {"name": answer.call.tool, "arguments": json.dumps(answer.call.arguments)}
        deltas.append({"tool_calls": [{"index": 0, "id": new_id("call"), "type": "function", "function": function}]})
    for delta in deltas:
        yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    reason = "tool_calls" if answer.call else "stop"
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": USAGE}
