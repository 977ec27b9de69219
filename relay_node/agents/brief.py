"""The first thing that a fork is told. Without it, a fork goes on believing that it is its source."""

from relay_node.harnesses.display import BRIEF_CLOSE, BRIEF_OPEN, one_line

_QUOTE_LENGTH = 2000


def brief_for(name: str, source: str, unfinished: str | None) -> str:
    """`unfinished` is the request that the source was still working on, if the fork's history stops short of it."""
    source = one_line(source, 80)
    lines = [
        f"You are a fork of @{source}. Your name is @{name}.",
        f"What you remember up to here is @{source}'s conversation; from here on you are a separate agent.",
        f"- @{source} still runs and keeps its own work, in this same folder. Do not take over its unfinished tasks.",
        f"- If you catch yourself speaking as @{source}, stop: you are @{name}.",
        f"- Shells and background jobs that you remember are @{source}'s, so start your own.",
    ]
    if unfinished:
        quote = one_line(unfinished, _QUOTE_LENGTH)
        lines.append(f'- When you were forked, @{source} was working on this request, which stays with it: "{quote}"')
    return "\n".join([BRIEF_OPEN, *lines, "The next message, when there is one, is meant for you.", BRIEF_CLOSE])
