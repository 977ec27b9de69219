"""Counts, sizes, lists and causes, put the same way in every sentence."""

import re
from collections.abc import Sequence


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def size(count: int) -> str:
    return f"{count / 10**6:,.0f} MB" if count >= 10**6 else f"{count / 1000:.0f} kB" if count >= 1000 else f"{count} B"


def first_few(things: Sequence[str], most: int, count: int | None = None) -> str:
    """`count` is how many there are, where `things` are not all of them."""
    more = (len(things) if count is None else count) - most
    return ", ".join(things[:most]) + f" and {more:,} more" * (more > 0)


def without_colours(printed: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", printed)


def cause_in(message: str) -> str:
    """An error's first sentence, without its full stop and the advice that follows."""
    return message.partition(". ")[0].rstrip(".")
