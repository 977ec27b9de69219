"""What the node tells an agent about itself. Without a brief, a fork goes on believing that it is its source."""

from relay_node.conversations.unfinished import Unfinished
from relay_node.harnesses.display import BRIEF_CLOSE, BRIEF_OPEN, NOTE_CLOSE, NOTE_OPEN, one_line
from relay_protocol.messages import Worktree

_QUOTE_LENGTH = 2000
REWOUND = f"{NOTE_OPEN}The conversation goes on from here. Files were not put back, so check them.{NOTE_CLOSE}"


def own_name(name: str) -> str:
    return f"Your name is @{name}."


def brief_for(name: str, source: str, unfinished: Unfinished | None = None, own: Worktree | None = None) -> str:
    source, where = one_line(source, 80), "" if own else ", in this same folder"
    lines = [
        f"You are a fork of @{source}. {own_name(name)}",
        f"What you remember up to here is @{source}'s conversation; from here on you are a separate agent.",
        f"- @{source} still runs and keeps its own work{where}. Do not take over its unfinished tasks.",
        f"- If you catch yourself speaking as @{source}, stop: you are @{name}.",
        f"- Shells and background jobs that you remember are @{source}'s, so start your own.",
    ]
    lines += _about_worktree(own) if own else []
    if unfinished:
        quote = one_line(unfinished.request, _QUOTE_LENGTH)
        lines.append(f'- When you were forked, @{source} was working on this request, which stays with it: "{quote}"')
        lines += [
            f"- This call was @{source}'s and goes on there, whatever your history says. Do not run it again: {call}"
            for call in unfinished.calls
        ]
    return "\n".join([BRIEF_OPEN, *lines, "The next message, when there is one, is meant for you.", BRIEF_CLOSE])


def _about_worktree(own: Worktree) -> list[str]:
    return [
        f"- You now work in {own.path}, a copy of {own.source} in a git worktree on the branch {own.branch}.",
        f"- Paths under {own.source} that you remember are not yours. Never change anything there: use the same place "
        f"under {own.path}. The owner merges your changes, committed or not.",
        f"- Files that git ignores may be missing. For a server, use the port {own.port}, which is in $PORT.",
    ]


def note(text: str) -> str:
    return f"{NOTE_OPEN}{text}{NOTE_CLOSE}"


def reminder_for(name: str, source: str, own: Worktree | None) -> str:
    """For after a compaction, whose summary may leave the brief out."""
    source = one_line(source, 80)
    text = f"{own_name(name)} You are a fork of @{source}, a separate agent that keeps its own work, shells and jobs."
    return note("\n".join([text, *(_about_worktree(own) if own else ())]))
