"""Keeps a long-running node's memory from creeping up."""

import ctypes

import anyio

_TRIM_SECONDS = 30


async def keep_trimmed() -> None:
    """glibc keeps what was freed between blocks that are still in use, some kilobytes a turn, unless it is asked."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while trim:
        await anyio.sleep(_TRIM_SECONDS)
        trim(0)
