"""The Python client.

async with Client() as client:
    fork = await client.spawn(SpawnParams(fork_from="builder", task="try it with SQLite"))
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from relay_node.client.client import Client
    from relay_node.client.node import Node

__all__ = ["Client", "Node"]


def __getattr__(name: str) -> object:
    """These are imported on first use, so that `glance` can do without asyncio."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from relay_node.client import client

    return getattr(client, name)
