"""Pi's own list of models."""

from relay_node.harnesses.pi.arguments import model_name
from relay_node.harnesses.program import Program
from relay_node.harnesses.wire import Json
from relay_protocol.messages import ModelOption

_THINKING_LEVELS = ("off", "minimal", "low", "medium", "high")


def option_for(model: Json, own_provider: str | None = None) -> ModelOption:
    """Only a model of the session's own provider goes without that provider's name."""
    provider = model["provider"]
    name = model_name(provider, model["id"]) if provider == own_provider else f"{provider}/{model['id']}"
    # A model's map takes a level away with null, and adds those beyond the usual ones.
    levels = dict.fromkeys(_THINKING_LEVELS, "") | (model.get("thinkingLevelMap") or {})
    efforts = [level for level, sent in levels.items() if sent is not None] if model.get("reasoning") else []
    return ModelOption(name, model.get("name") or model["id"], provider, efforts)


async def ask_models(program: Program) -> list[ModelOption]:
    return list(map(option_for, (await ask_briefly(program, "get_available_models", "list its models"))["models"]))


async def ask_briefly(program: Program, command: str, purpose: str, *arguments: str) -> Json:
    """Of a process that saves nothing. It has the person's extensions, since those can add providers."""
    return await program.reply(
        ("--mode", "rpc", "--no-session", *arguments),
        {"type": command},
        purpose,
        lambda message: message.get("command") == command and message.get("data"),
    )
