"""The lines of stream-json that the node writes, and how it reads the one that ends a turn."""

from relay_node.harnesses.claude import modes
from relay_node.harnesses.session import Prompt
from relay_node.harnesses.wire import Json
from relay_protocol.messages import Level, TurnResult

FORMATS = ("--input-format", "stream-json", "--output-format", "stream-json")
_OUT_OF_QUOTA_STATUSES = (402, 429)


def content_of(prompt: Prompt) -> str | list[Json]:
    if not prompt.images:
        return prompt.text
    sources = ({"type": "base64", "media_type": image.media_type, "data": image.data} for image in prompt.images)
    text: list[Json] = [{"type": "text", "text": prompt.text}] if prompt.text.strip() else []
    return [*({"type": "image", "source": source} for source in sources), *text]


def turn_result(result: Json) -> TurnResult:
    text = str(result.get("result") or "")
    if str(result.get("terminal_reason")).startswith("aborted"):
        return TurnResult("interrupted", "")
    if not result.get("is_error"):
        return TurnResult("completed", text)
    problem = text or " ".join(map(str, result.get("errors") or [result.get("subtype")]))
    return TurnResult(
        "out_of_quota" if result.get("api_error_status") in _OUT_OF_QUOTA_STATUSES else "failed", "", problem
    )


def user_message(id: str, content: str | list[Json]) -> Json:
    return {"type": "user", "uuid": id, "message": {"role": "user", "content": content}}


def setting_mode(level: Level) -> Json:
    return {"subtype": "set_permission_mode", "mode": modes.MODE_FOR[level]}


def control_request(id: str, request: Json) -> Json:
    return {"type": "control_request", "request_id": id, "request": request}


def control_response(key: str, verdict: Json) -> Json:
    return {"type": "control_response", "response": {"subtype": "success", "request_id": key, "response": verdict}}
