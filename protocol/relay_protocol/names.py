"""Names as people type them."""

import re
import unicodedata

MAX_NAME_LENGTH = 64


def bare(name: str) -> str:
    """Drop what is not part of a name: the space around it and a leading @."""
    return unicodedata.normalize("NFC", name.strip().removeprefix("@").strip())


def folded(name: str) -> str:
    """Return the form in which two spellings of one name are equal."""
    return " ".join(bare(name).casefold().split())


def is_agent_name(name: str) -> bool:
    """Letters and digits of any script, and `-`, `_` or `.` after the first: never a flag or a path."""
    return 0 < len(name) <= MAX_NAME_LENGTH and name[0].isalnum() and all(map(_may_be_in_name, name))


def check(name: str) -> None:
    """Raise ValueError unless this, as typed, can name an agent or a class."""
    if not is_agent_name(bare(name)):
        raise ValueError(
            f"A name has up to {MAX_NAME_LENGTH} letters, digits, dots, dashes and underscores, "
            "and starts with a letter or digit"
        )


def agent_name_from(text: str) -> str:
    """Turn a title into a short name, or into nothing if it has no letter or digit."""
    words = "".join(char if _may_be_in_name(char) else " " for char in folded(text))
    name = re.sub(r"^[\W_]+", "", "-".join(words.split()[:4]))
    return name[:40].rstrip("-_.")


def _may_be_in_name(char: str) -> bool:
    return char in "-_." or unicodedata.category(char)[0] in "LMN"
