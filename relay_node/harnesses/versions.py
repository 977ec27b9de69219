"""What is known about a harness's versions.

A number never grants a right: what a guard needs is checked in the running process.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from relay_node.wording import without_colours

NUMBER = r"(\d{1,9}\.\d{1,9}\.\d{1,9})(?:[-+][\w.+-]*)?"


def is_before(version: str, other: str) -> bool:
    return [*map(int, version.split("."))] < [*map(int, other.split("."))]


@dataclass(frozen=True)
class Versions:
    line: str
    """A pattern for the whole line that answers `--version`."""
    oldest_tested: str
    newest_tested: str
    broken_before: str
    why_broken: str
    lacks_before: Mapping[str, str] = field(default_factory=dict)
    """By the first version that has something, a sentence about those that do not."""

    def named_in(self, output: str) -> str | None:
        """A launcher may print numbers of its own. If they cannot be told from the harness's, there is no answer."""
        lines = without_colours(output).splitlines()
        numbers = {found[1] for line in lines if (found := re.fullmatch(self.line, line.strip()))}
        return numbers.pop() if len(numbers) == 1 else None

    def lacked_by(self, version: str) -> list[str]:
        return [sentence for first, sentence in self.lacks_before.items() if is_before(version, first)]
