"""A fork into another harness: what it takes along, how that is made to fit, and what is said about the rest."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from relay_node.agents.equipment import Equipment
from relay_node.conversations.catalog import reading
from relay_node.harnesses.converter import Converter, Said, messages_for
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.neutral import BYTES_PER_TOKEN, Recollection
from relay_node.harnesses.session import Blank, Fork, Import
from relay_node.profiles.profile import Profile
from relay_node.spawn.checking import Expected
from relay_node.spawn.choosing import Choices
from relay_node.storage.home import Home
from relay_node.wording import counted
from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import Notice, SpawnParams

if TYPE_CHECKING:
    from relay_node.spawn.planning import Plan

ASSUMED_WINDOW = 128_000
_SHARE_OF_WINDOW = 0.6
"""The rest is for the harness's own prompt and tools, and for the work to come."""


@dataclass(frozen=True)
class Conversion:
    """`told` is for the brief."""

    origin: Import | None
    expected: Expected
    told: tuple[str, ...]
    warnings: tuple[Notice, ...]


@dataclass(frozen=True)
class _Lines:
    """Two are equal if they would write the same conversation, which is how a prepared fork is known to be fresh."""

    converter: Converter
    recollection: Recollection
    messages: list[Said] = field(compare=False)

    def __call__(self, blank: Blank) -> Iterator[bytes]:
        return self.converter.write(self.messages, blank)


async def plan_into(
    native: "Plan", params: SpawnParams, source: Harness, target: Harness, equipment: Equipment
) -> "Plan":
    """The level, class and folders of `native` are settled. The model, effort and arguments come from `params`."""
    assert native.forked_from
    start, fork = converted_profile(native.profile), native.origin
    own = structs.replace(params, permissions=None, agent_class=None, directories=None, persistent=None)
    place = (fork.transcript, fork.mark) if isinstance(fork, Fork) else (None, None)

    def read() -> tuple[Profile, list[Notice], list[str], Recollection]:
        profile, warnings = Choices(own, None, start.permissions).profile(start, target, equipment, isolating=False)
        warnings += about_rules(source, target, native.home, native.cwd, native.profile)
        return profile, warnings, about_instructions(source, target, native.cwd), recollect(source, *place)

    profile, warnings, told, whole = await reading(read)
    if native.expected.newest and not whole.entries:
        message = f"None of {native.forked_from.name}'s history could be converted. Leave `fork_into` out."
        raise RelayError(ErrorCode.SPAWN_FORK_UNAVAILABLE, message, reason="no_history")
    made = await convert(whole, target, profile)
    return replace(
        native,
        cli=target.program.name,
        home=target.program.homes[0],
        profile=profile,
        origin=made.origin,
        forked_from=structs.replace(native.forked_from, converted_from=native.cli),
        expected=replace(made.expected, cut_before=native.expected.cut_before),
        warnings=(*made.warnings, *warnings, *native.warnings),
        widened=native.widened or profile.is_wider_than(start),
        told=(*made.told, *told),
    )


def recollect(harness: Harness, transcript: Transcript | None, mark: str | None) -> Recollection:
    """Up to an `Inheritance.mark`, or the tip. With no transcript it is empty. It blocks."""
    nothing = Recollection(harness.program.name, harness.program.label)
    return nothing.fitted(harness.converter.read(transcript, mark)) if transcript else nothing


def converted_profile(source: Profile) -> Profile:
    """A model and an effort mean nothing in another harness, and its arguments of the same name could allow more."""
    return Profile(
        source.permissions, agent_class=source.agent_class, directories=source.directories, persistent=source.persistent
    )


async def convert(whole: Recollection, target: Harness, profile: Profile) -> Conversion:
    converter = target.converter
    room = await reading(lambda: converter.room(profile))
    if room.window is None and await reading(lambda: whole.weight) > _budget(None):
        room = await converter.ask_room(profile)

    def fit() -> tuple[Recollection, list[Said]]:
        fitted = whole.fitted(reversed(whole.entries), _budget(room.window), pictures=room.pictures)
        return fitted, messages_for(fitted, time.time() - 1)

    fitted, messages = await reading(fit)
    left_out, label = _left_out(fitted), target.program.label
    cut = _cut(fitted)
    warnings = [Notice("converted", f"Converted from {whole.label} to {label}. {' '.join(left_out)}")]
    if cut:
        window = (
            f"a window of {room.window:,} tokens" if room.window else f"an assumed window of {ASSUMED_WINDOW:,} tokens"
        )
        warnings.append(Notice("history_shortened", f"To fit {window}, {_listed(cut)}."))
    told = [f"- {' '.join(left_out)}", *([f"- To fit your window, {_listed(cut)}."] if cut else [])]
    return Conversion(
        Import(_Lines(converter, fitted, messages)) if messages else None,
        Expected(oldest_id=messages[0].id if messages else None),
        tuple(told),
        tuple(warnings),
    )


def about_rules(source: Harness, target: Harness, home: Path, cwd: Path, profile: Profile) -> list[Notice]:
    """What held the source back besides its level. `profile` is the source's. It blocks."""
    user_home, files = Home.of(source.program.environ).user_home, source.converter.own_rules(home, cwd)
    shown = (f"~/{file.relative_to(user_home)}" if file.is_relative_to(user_home) else file for file in files)
    rules = [f"the rules in {file}" for file in shown]
    rules += [f"the arguments `{name}`" for name in profile.arguments]
    message = f"{target.program.label} is held to the permission level alone. These stay behind: {_listed(rules)}."
    return [Notice("restriction_not_carried", message)] if rules else []


def about_instructions(source: Harness, target: Harness, cwd: Path) -> list[str]:
    """For the brief. It blocks."""
    had, has = (
        next((name for name in each.instruction_files if (cwd / name).is_file()), None)
        for each in (source.converter, target.converter)
    )
    is_unread = had and not (has and (cwd / had).samefile(cwd / has))
    return (
        [f"- The project's instructions so far were in {had}, which you are not given. Read it."] if is_unread else []
    )


def _budget(window: int | None) -> int:
    return int((window or ASSUMED_WINDOW) * _SHARE_OF_WINDOW * BYTES_PER_TOKEN)


def _left_out(recollection: Recollection) -> list[str]:
    losses = recollection.losses
    pictures = f" and {counted(losses.pictures, 'picture')} are" if losses.pictures else " is"
    said = [f"Tool calls and their results became text, and thinking{pictures} left out."]
    if losses.unreadable_summary:
        said.append("A compaction's summary cannot be read, so the turns that it stood for come instead.")
    if any(entry.role == "summary" for entry in recollection.entries):
        said.append("What was compacted comes only as its summary.")
    return said


def _cut(recollection: Recollection) -> list[str]:
    short = [entry.role == "tool" for entry in recollection.entries if entry.shortened]
    counts = (
        (sum(short), "tool call", "shortened"),
        (len(short) - sum(short), "long message", "shortened"),
        (recollection.losses.turns, "old turn", "left out"),
        (recollection.losses.steps, "early step", "left out of the last turn"),
    )
    cut = [f"{counted(count, thing)} {'is' if count == 1 else 'are'} {how}" for count, thing, how in counts if count]
    return cut or (["the oldest replies are left out"] if recollection.gap is not None else [])


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))
