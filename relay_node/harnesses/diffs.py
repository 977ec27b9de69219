"""Unified diffs that hide nothing: a changed line end is a changed line."""

import difflib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

CONTEXT_LINES = 3
NO_LAST_NEWLINE = "\\ No newline at end of file"
_MAX_COMPARISONS = 2_000_000

_Step = tuple[str, str]
"""A line's sign in the diff, and the line."""


@dataclass(frozen=True)
class Diff:
    text: str
    added: int
    removed: int


def lines_of(text: str) -> list[str]:
    """Each with its newline. `splitlines` would also break at a form feed or a lone carriage return."""
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + [rest] * bool(rest)


def between(old: str, new: str, old_name: str, new_name: str) -> Diff:
    steps = list(steps_between(old, new))
    signs = Counter(sign for sign, _ in steps)
    # Where there was no text, there is no line end to compare with.
    lines = list(_hunks(steps, note_last_newline=bool(old)))
    names = (name.replace("\n", "\\n") for name in (f"--- {old_name}", f"+++ {new_name}"))
    return Diff("\n".join([*names, *lines]) if lines else "", signs["+"], signs["-"])


def of_excerpts(path: str, old: str, new: str) -> str:
    """For the texts of a tool call, which need not be whole lines, so that a missing last newline says nothing."""
    old, new = (text.removesuffix("\n") + "\n" if text else "" for text in (old, new))
    return between(old, new, path, path).text


def steps_between(old_text: str, new_text: str) -> Iterator[_Step]:
    old, new = lines_of(old_text), lines_of(new_text)
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    before, after = old[head : len(old) - tail], new[head : len(new) - tail]
    yield from ((" ", line) for line in old[:head])
    for tag, old_from, old_to, new_from, new_to in _opcodes(before, after):
        yield from ((" " if tag == "equal" else "-", line) for line in before[old_from:old_to])
        yield from (("+", line) for line in after[new_from:new_to] if tag != "equal")
    yield from ((" ", line) for line in old[len(old) - tail :])


def _shared_start(first: list[str], second: list[str]) -> int:
    differing = (index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differing, min(len(first), len(second)))


def _opcodes(old: list[str], new: list[str]) -> list[tuple[str, int, int, int, int]]:
    """Matching can take minutes on long texts. Past a budget, the rest counts as replaced, which is as true."""
    matcher, pending = difflib.SequenceMatcher(None, old, new), [(0, len(old), 0, len(new))]
    opcodes: list[tuple[str, int, int, int, int]] = []
    budget = _MAX_COMPARISONS
    # In a long text, the matcher passes over the lines that are commonest.
    compared = Counter({line: count for line, count in Counter(new).items() if count <= max(200, len(new) // 100 + 1)})
    while pending:
        old_from, old_to, new_from, new_to = span = pending.pop()
        if budget > 0:
            budget -= sum(1 + compared[line] for line in old[old_from:old_to])
        old_at, new_at, size = matcher.find_longest_match(*span) if budget > 0 else (0, 0, 0)
        if size:
            opcodes.append(("equal", old_at, old_at + size, new_at, new_at + size))
            pending += [(old_from, old_at, new_from, new_at), (old_at + size, old_to, new_at + size, new_to)]
        else:
            opcodes.append(("replace", *span))
    return sorted(opcodes, key=lambda opcode: opcode[1:])


def _hunks(steps: list[_Step], *, note_last_newline: bool) -> Iterator[str]:
    old_line = new_line = done = 0
    for start, end in _spans(steps):
        old_line, new_line, done = old_line + start - done, new_line + start - done, end
        hunk = steps[start:end]
        old_count, new_count = (sum(sign != other for sign, _ in hunk) for other in "+-")
        yield f"@@ -{_range(old_line, old_count)} +{_range(new_line, new_count)} @@"
        old_line, new_line = old_line + old_count, new_line + new_count
        for sign, line in hunk:
            yield sign + line.removesuffix("\n")
            if note_last_newline and sign != " " and not line.endswith("\n"):
                yield NO_LAST_NEWLINE


def _spans(steps: list[_Step]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for index, (sign, _) in enumerate(steps):
        if sign != " ":
            start = max(0, index - CONTEXT_LINES)
            if spans and start <= spans[-1][1]:
                start = spans.pop()[0]
            spans.append((start, index + CONTEXT_LINES + 1))
    return spans


def _range(lines_before: int, count: int) -> str:
    return str(lines_before + 1) if count == 1 else f"{lines_before + bool(count)},{count}"
