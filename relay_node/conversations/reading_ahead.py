"""When a digest is brought up to date with nobody asking. Until then, its code need not be loaded."""

from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio

from relay_node.conversations.catalog import Catalog, reading
from relay_node.conversations.index import files_of
from relay_node.storage.logs import logged

_FIRST_LOOK_SECONDS = 60
_LOOK_SECONDS = 3600
_SMALL_HISTORY_BYTES = 64 * 2**20


async def keep_reading_ahead(catalog: Catalog, file: Path, catch_up: Callable[[], Awaitable[None]]) -> None:
    """A small history is left for the first question, which hardly has to wait for it."""

    def is_worth_it() -> bool:
        return file.exists() or sum(each.size for each in files_of(catalog.scan())) > _SMALL_HISTORY_BYTES

    await anyio.sleep(_FIRST_LOOK_SECONDS)
    while True:
        with logged("index.not_read_ahead"):
            if await reading(is_worth_it):
                await catch_up()
        await anyio.sleep(_LOOK_SECONDS)
