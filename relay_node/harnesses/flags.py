"""Custom command-line words, read as a harness would read them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from relay_node.harnesses.program import HarnessError

END_OF_FLAGS = "--"


class Option(NamedTuple):
    """A flag with its values, or a bare word, which has no `name`. `joined` is a short flag inside a cluster."""

    name: str
    words: tuple[str, ...]
    value: str | None = None
    joined: bool = False


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


@dataclass(frozen=True)
class Grammar:
    """A flag that is not listed takes the next word unless that is a flag, as those with an optional value do."""

    switches: frozenset[str]
    valued: frozenset[str]
    """These take the next word, whatever it looks like."""
    session: frozenset[str]
    """These choose the conversation, move it, or stop it being saved."""
    lists: frozenset[str] = frozenset()
    """Like `valued`, and they go on until the next flag."""
    session_commands: frozenset[str] = frozenset()
    clusters: bool = True
    """Whether `-ab` is `-a -b`."""

    def without_session_flags(self, arguments: Sequence[str]) -> list[str]:
        kept: list[Option] = []
        in_command = cluster_kept = False
        for option in self.parse(arguments):
            in_command = in_command or (not option.name and option.words[0] in self.session_commands)
            cluster_kept = cluster_kept and option.joined
            if option.name not in self.session and (option.name or not in_command):
                kept.append(option._replace(joined=cluster_kept))
                cluster_kept = True
        return spelled(kept)

    def checked(self, arguments: Sequence[str]) -> list[Option]:
        """Refuse what would take the node's own arguments for its values, or be taken for a prompt or a command."""
        options = list(self.parse(arguments))
        for option in options:
            if option.name in ("", END_OF_FLAGS):
                raise HarnessError(f"The custom argument `{option.words[0]}` is no flag. Mend it in config.toml.")
            if option.value is None and option.name in self.valued | self.lists:
                raise HarnessError(f"The custom argument `{option.name}` has no value. Mend it in config.toml.")
        return [option._replace(joined=False) for option in options]

    def parse(self, arguments: Sequence[str]) -> Iterator[Option]:
        rest = list(arguments)
        while rest:
            word = rest.pop(0)
            if word == END_OF_FLAGS:
                yield Option(word, (word, *rest))
                return
            if not _is_flag(word):
                yield Option("", (word,))
            elif word.startswith("--") or not self.clusters:
                name, equals, value = word.partition("=")
                yield Option(name, (word,), value) if equals else self._with_values(name, rest)
            else:
                yield from self._cluster(word, rest)

    def _cluster(self, word: str, rest: list[str]) -> Iterator[Option]:
        for place, letter in enumerate(word[1:], start=1):
            name, attached, joined = f"-{letter}", word[place + 1 :], place > 1
            if attached and name not in self.switches:
                yield Option(name, (name + attached,), attached.removeprefix("="), joined)
                return
            yield self._with_values(name, rest)._replace(joined=joined)

    def _with_values(self, name: str, rest: list[str]) -> Option:
        values = []
        if rest and name not in self.switches and (name in self.valued | self.lists or not _is_flag(rest[0])):
            values.append(rest.pop(0))
        while rest and name in self.lists and not _is_flag(rest[0]):
            values.append(rest.pop(0))
        return Option(name, (name, *values), values[0] if values else None)


def spelled(options: Iterable[Option]) -> list[str]:
    words: list[str] = []
    for option in options:
        first = words.pop() + option.words[0][1:] if option.joined else option.words[0]
        words += [first, *option.words[1:]]
    return words


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-"
