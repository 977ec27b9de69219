"""Claude Code's own list of models."""

from relay_node.harnesses.claude import stream
from relay_node.harnesses.program import Program
from relay_node.harnesses.wire import Json
from relay_protocol.messages import ModelOption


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


async def ask_briefly(program: Program, request: Json, purpose: str, *arguments: str) -> Json:
    """Of a process that loads no hooks, saves nothing and calls no model."""
    brief = ("-p", "--safe-mode", "--no-session-persistence", "--verbose", *arguments, *stream.FORMATS)
    return await program.reply(brief, stream.control_request("1", request), purpose, _response_in)


def _response_in(message: Json) -> object:
    match message:
        case {"type": "control_response", "response": {"response": response}}:
            return response
    return None
