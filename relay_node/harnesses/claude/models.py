"""Claude Code's own list of models."""

import msgspec

from relay_node.harnesses import jsonl
from relay_node.harnesses.program import HarnessError, Program
from relay_node.harnesses.wire import Json
from relay_protocol.messages import ModelOption

_OBJECT = msgspec.json.Decoder(Json)


def options_in(offered: Json) -> list[ModelOption]:
    """`offered` is the answer to `initialize`."""
    return [
        ModelOption(
            model["value"],
            model["displayName"],
            model.get("description", ""),
            model.get("supportedEffortLevels", []),
            model.get("resolvedModel"),
        )
        for model in offered.get("models", [])
    ]


async def ask_models(program: Program) -> list[ModelOption]:
    return options_in(await ask_briefly(program, {"subtype": "initialize"}, "list its models"))


async def ask_briefly(program: Program, request: Json, purpose: str) -> Json:
    """Of a process that loads no hooks and saves nothing."""
    question = {"type": "control_request", "request_id": "1", "request": request}
    answer = await program.output(
        *("-p", "--safe-mode", "--no-session-persistence", "--verbose"),
        *("--input-format", "stream-json", "--output-format", "stream-json"),
        given=msgspec.json.encode(question) + b"\n",
    )
    for line in answer.stdout.splitlines():
        match jsonl.decode(line, _OBJECT):
            case {"type": "control_response", "response": {"response": dict(response)}}:
                return response
    reason = answer.stderr.decode(errors="replace").strip()[-300:].rstrip(".") or "it gave no reason"
    raise HarnessError(f"{program.label} did not {purpose}: {reason}. `relay-node doctor` checks it.")
