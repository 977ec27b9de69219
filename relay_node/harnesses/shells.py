"""What a model asked to run, from the command line of the shell that runs it."""

import itertools
import re
import shlex
from collections.abc import Sequence

_SCRIPT_FLAG = re.compile(r"-l?cl?")


def script_in(argv: Sequence[str]) -> str:
    """The script of `sh -c`, or else the words themselves."""
    flags = list(itertools.takewhile(lambda word: word.startswith("-"), argv[1:-1]))
    if flags and argv[0].endswith("sh") and any(map(_SCRIPT_FLAG.fullmatch, flags)):
        return argv[1 + len(flags)]
    words = list(filter(None, argv))
    return words[0] if len(words) == 1 else shlex.join(words)  # A process may have written a title over its words.


def word_at(script: str, start: int) -> str | None:
    """Without its quotes."""
    lexer = shlex.shlex(script[start:], posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return lexer.get_token()
    except ValueError:
        return None
