"""The Gemini API, as Gemini CLI uses it."""

import re
from collections.abc import Iterator
from email.message import Message

from fakes.models.request import ModelRequest, Part
from fakes.models.script import Answer, Call
from fakes.wire import Json

PATH = re.compile(r"/v1beta/models/(?P<model>[^:/]+):(?P<method>\w+)")
REMINDERS = ("<session_context>",)
USAGE = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}


def read(body: Json, headers: Message) -> ModelRequest:
    """The model is named in the path, which the server has put into the body."""
    parts = tuple(part for content in body["contents"] for part in _parts(content))
    return ModelRequest(body=body, model=body["model"], effort=None, session_id=None, parts=parts)


def _parts(content: Json) -> Iterator[Part]:
    for part in content["parts"]:
        if "inlineData" in part:
            yield Part("image")
        elif response := part.get("functionResponse"):
            yield Part("result", "\n".join(map(str, response["response"].values())))
        elif text := part.get("text"):
            yield Part("prompt" if content["role"] == "user" and not text.startswith(REMINDERS) else "context", text)


def translate(word: str, argument: str, request: ModelRequest) -> list[Call] | str:
    match word:
        case "WRITE":
            path, _, text = argument.partition(" ")
            return [Call("write_file", {"file_path": path, "content": text})]
        case "ASK" | "PLAN" | "DELEGATE":
            return argument
    return [Call("run_shell_command", {"command": argument})]


def failure(status: int) -> Json:
    details = [{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "PerDay"}]}]
    return {"error": {"code": status, "message": f"scripted failure {status}", "details": details * (status == 429)}}


def events(request: ModelRequest, answer: Answer) -> Iterator[Json]:
    for piece in answer.pieces():
        yield _saying([{"text": piece}])
    calls = [{"functionCall": {"name": answer.call.tool, "args": answer.call.arguments}}] if answer.call else []
    yield _saying(calls, finishReason="STOP") | {"usageMetadata": USAGE}


def side_reply() -> Json:
    """For what is not streamed: choosing a model for the request, and counting tokens."""
    verdict = '{"complexity_reasoning": "scripted", "complexity_score": 1}'
    return _saying([{"text": verdict}], finishReason="STOP") | {"totalTokens": 100}


def _saying(parts: list[Json], **more: str) -> Json:
    return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}
