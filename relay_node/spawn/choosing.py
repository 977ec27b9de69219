"""Deciding an agent's profile: what was asked for comes first, then a class, then what it starts from."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from relay_node.agents.equipment import Equipment
from relay_node.harnesses.interface import Harness
from relay_node.profiles.permissions import narrower
from relay_node.profiles.profile import Profile
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import AgentClass, Level, Notice, SpawnParams

_FOR_ONE_HARNESS = ("model", "effort", "arguments")
_CHOICES = (*_FOR_ONE_HARNESS, "permissions", "directories", "persistent")
_EFFORTS_OF_ALL = ("low", "medium", "high")
_KEPT_IN = Notice("permissions_capped", "To keep it in its worktree, it has `edit` permissions and not `full`.")
_UNCONFINED = Notice(
    "not_confined", "With `full` permissions, nothing stops the fork's commands from changing the source's files."
)


@dataclass(frozen=True)
class Choices:
    """`picked` is the class that the request names."""

    params: SpawnParams
    picked: AgentClass | None
    ceiling: Level

    def profile(
        self, start: Profile, harness: Harness, equipment: Equipment, *, isolating: bool
    ) -> tuple[Profile, list[Notice]]:
        """`isolating` says that the agent gets a worktree, while what it starts from has none. It blocks."""
        cli, code = harness.program.name, ErrorCode.SPAWN_INVALID_INPUT
        chosen = {key: value for key in _CHOICES if (value := getattr(self.params, key)) is not None}
        # A fork goes on as its source did, so a class gives it only instructions and skills.
        if (picked := self.picked) and not self.params.source and picked.name != start.agent_class:
            keys = [key for key in _CHOICES if picked.cli in (None, cli) or key not in _FOR_ONE_HARNESS]
            chosen = {key: value for key in keys if (value := getattr(picked, key)) is not None} | chosen
        if self.params.agent_class is not None:
            chosen["agent_class"] = picked.name if picked else None
        if "directories" in chosen:
            chosen["directories"] = equipment.directories(chosen["directories"], code)
        profile = msgspec.structs.replace(start, **chosen)
        level, warnings = self._level(profile.permissions, isolating=isolating)
        if (why := harness.why_only_full) and level != "full":
            level, warnings = "full", [self._only_full(why, profile.permissions, isolating=isolating)]
        # Arguments can allow things, so those that suited a wider level do not come along by themselves.
        narrowed = narrower(level, start.permissions) != start.permissions
        if outgrown := () if "arguments" in chosen or not narrowed else profile.arguments:
            message = f"With its narrower permissions, these arguments stay behind: {', '.join(outgrown)}."
            warnings.append(Notice("arguments_left", message))
        sets = {} if outgrown else equipment.arguments(cli, profile.arguments, code)
        warnings += [
            Notice("arguments_removed", f"The node chooses the conversation, so such flags in `{name}` are left out.")
            for name, words in sets.items()
            if harness.without_session_flags(words) != list(words)
        ]
        return msgspec.structs.replace(profile, permissions=level, arguments=tuple(sets)), warnings

    def _only_full(self, why: str, wanted: Level, *, isolating: bool) -> Notice:
        """Only a new agent for which no level was chosen is widened to it."""
        chosen = self.params.permissions or (self.picked and self.picked.permissions)
        if self.ceiling != "full":
            raise RelayError(ErrorCode.SPAWN_INVALID_INPUT, f"{why} As it is, it may have at most `{self.ceiling}`.")
        if wanted != "full" and (chosen or self.params.source or self.params.clone):
            raise RelayError(ErrorCode.SPAWN_INVALID_INPUT, f"{why} As it is, it cannot be held to `{wanted}`.")
        return _UNCONFINED if isolating else Notice("permissions_not_held", why)

    def _level(self, wanted: Level, *, isolating: bool) -> tuple[Level, list[Notice]]:
        level, warnings = narrower(wanted, self.ceiling), []
        if level != wanted:
            whose = "The source has" if self.params.source or self.params.clone else "The class has"
            warnings.append(
                Notice("permissions_capped", f"{whose} `{wanted}` permissions; the ceiling here is `{level}`.")
            )
        if isolating and level == "full":
            level = self.params.permissions or "edit"
            warnings.append(_UNCONFINED if self.params.permissions else _KEPT_IN)
        return level, warnings


def harness_called(cli: str, harnesses: Mapping[str, Harness], code: ErrorCode = ErrorCode.INVALID_INPUT) -> Harness:
    if cli not in harnesses:
        raise RelayError(code, f"`cli` is one of {', '.join(harnesses)}, not {cli}.")
    return harnesses[cli]


def carried_over(source: Profile, *, same_harness: bool, argument_sets: Collection[str]) -> dict[str, Any]:
    """What a clone gets: one decision for each field. `argument_sets` are those that its harness has."""
    offered = set(map(names.folded, argument_sets))
    return {
        "permissions": source.permissions,
        "model": source.model if same_harness else None,
        "provider": source.provider if same_harness else None,
        "effort": source.effort if same_harness or source.effort in _EFFORTS_OF_ALL else None,
        "agent_class": source.agent_class,
        "arguments": tuple(name for name in source.arguments if same_harness or names.folded(name) in offered),
        "directories": source.directories,
        "persistent": source.persistent,
    }


def about_what_stayed(source: Profile, carried: dict[str, Any], cli: str) -> list[Notice]:
    stayed = [field for field, value in carried.items() if value != getattr(source, field)]
    return [Notice("not_carried", f"These do not carry over to {cli}: {', '.join(stayed)}.")] if stayed else []
