"""Agent Relay: one more transport into the method table."""

from relay_node.api.connection import Api


async def keep_in_workspace(api: Api) -> None:
    """Stay connected whenever the node is a member."""
