"""What the node tells an agent about itself. Without a brief, a fork goes on believing that it is its source."""

from relay_node.conversations.unfinished import Unfinished
from relay_node.harnesses.display import BRIEF_CLOSE, BRIEF_OPEN, NOTE_CLOSE, NOTE_OPEN, one_line

_QUOTE_LENGTH = 2000
REWOUND = f"{NOTE_OPEN}The conversation goes on from here. Files were not put back, so check them.{NOTE_CLOSE}"


def own_name(name: str) -> str:
    return f"Your name is @{name}."


def brief_for(name: str, source: str, unfinished: Unfinished | None = None) -> str:
    source = one_line(source, 80)
    lines = [
        f"You are a fork of @{source}. {own_name(name)}",
        f"What you remember up to here is @{source}'s conversation; from here on you are a separate agent.",
        f"- @{source} still runs and keeps its own work, in this same folder. Do not take over its unfinished tasks.",
        f"- If you catch yourself speaking as @{source}, stop: you are @{name}.",
        f"- Shells and background jobs that you remember are @{source}'s, so start your own.",
    ]
    if unfinished:
        quote = one_line(unfinished.request, _QUOTE_LENGTH)
        lines.append(f'- When you were forked, @{source} was working on this request, which stays with it: "{quote}"')
        lines += [
            f"- This call was @{source}'s and goes on there, whatever your history says. Do not run it again: {call}"
            for call in unfinished.calls
        ]
    return "\n".join([BRIEF_OPEN, *lines, "The next message, when there is one, is meant for you.", BRIEF_CLOSE])


def reminder_for(name: str, source: str) -> str:
    """For after a compaction, whose summary may leave the brief out."""
    source = one_line(source, 80)
    text = f"{own_name(name)} You are a fork of @{source}, a separate agent that keeps its own work, shells and jobs."
    return f"{NOTE_OPEN}{text}{NOTE_CLOSE}"
