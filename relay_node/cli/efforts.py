"""A harness takes any word for an effort, and silently goes on with another."""

from contextlib import suppress

from relay_node.cli import output
from relay_node.cli.running import Run
from relay_protocol import RelayError, methods
from relay_protocol.messages import HarnessParams

_USUAL = ("low", "medium", "high")


async def warn_if_unknown(run: Run, agent_id: str, effort: object) -> None:
    """Listing the models starts the harness, so the usual words are taken on trust."""
    if not effort or effort in _USUAL or run.as_json:
        return
    with suppress(RelayError):
        node, agent = await run.find(methods.AGENT_GET, agent=agent_id)
        models = await node.call(methods.MODEL_LIST, HarnessParams(agent.cli))
        offered = dict.fromkeys(each for model in models for each in model.efforts)
        if offered and effort not in offered:
            output.warn(
                f"Warning: {agent.cli} has no effort called {effort}, only {', '.join(offered)}. "
                f"Choose one with `relay-node configure {agent.name} --effort`."
            )
