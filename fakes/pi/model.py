"""Pi's messages, to and from the Chat Completions API."""

import json
from collections.abc import Callable, Iterator

from fakes import runtime
from fakes.pi.tree import text_of
from fakes.wire import Json


async def stream(
    model: Json, level: str, session_id: str, history: list[Json], reply: Json, grew: Callable[[str], None]
) -> None:
    """Fill in `reply` as it arrives, so that it holds what there is if this is cancelled."""
    body = {"model": model["id"], "messages": list(_for_api(history)), "stream": True}
    body |= {} if level == "off" else {"reasoning_effort": level}
    url, content = f"{model['baseUrl']}/chat/completions", reply["content"]
    async for chunk in runtime.model_events(url, body, {"x-session-affinity": session_id}):
        match chunk:
            case {"usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": total}}:
                reply["usage"] |= {"input": read, "output": written, "totalTokens": total}
            case {"choices": [{"delta": {"content": piece}}]}:
                content[:] = [{"type": "text", "text": text_of(content) + piece}]
                grew(piece)
            case {"choices": [{"delta": {"tool_calls": [{"id": id, "function": function}]}}]}:
                arguments = json.loads(function["arguments"])
                content.append({"type": "toolCall", "id": id, "name": function["name"], "arguments": arguments})
                reply["stopReason"] = "toolUse"


def _for_api(history: list[Json]) -> Iterator[Json]:
    """A reply that was cut short is left out, and a call that has no result is given one."""
    answered = {message.get("toolCallId") for message in history}
    for message in history:
        content = message["content"]
        if message["role"] == "system":
            yield message
        elif message["role"] == "user":
            yield {"role": "user", "content": [_part(block) for block in content]}
        elif message["role"] == "toolResult":
            yield {"role": "tool", "tool_call_id": message["toolCallId"], "content": text_of(content)}
        elif message.get("stopReason") not in ("error", "aborted"):
            calls = [block for block in content if block["type"] == "toolCall"]
            yield {"role": "assistant", "content": text_of(content), "tool_calls": [_call(call) for call in calls]}
            for call in calls:
                if call["id"] not in answered:
                    yield {"role": "tool", "tool_call_id": call["id"], "content": "No result provided"}


def _part(block: Json) -> Json:
    if block["type"] == "image":
        return {"type": "image_url", "image_url": {"url": f"data:{block['mimeType']};base64,{block['data']}"}}
    return block


def _call(call: Json) -> Json:
    function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
    return {"id": call["id"], "type": "function", "function": function}
