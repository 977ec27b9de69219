"""A session's model, effort and mode. An agent offers each as a config option, or in an older way of its own."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from relay_node.harnesses.acp.link import Link
from relay_node.harnesses.wire import Json
from relay_protocol.messages import Level, ModelOption

MODEL, EFFORT, MODE = "model", "thought_level", "mode"
_PLANNING = "plan"


class Choice(msgspec.Struct):
    """`option` is None for the older way. `values` gives each its name and its description."""

    option: str | None
    current: str
    values: dict[str, tuple[str, str]]


class Choices(msgspec.Struct):
    by_category: dict[str, Choice] = {}

    def current(self, category: str) -> str | None:
        return choice.current if (choice := self.by_category.get(category)) else None

    def values(self, category: str) -> dict[str, tuple[str, str]]:
        return choice.values if (choice := self.by_category.get(category)) else {}

    def follow(self, told: Json) -> None:
        """From the answer that opened the session, or an update. What is malformed is not offered."""
        with suppress(LookupError, TypeError, AttributeError):
            if models := told.get("models"):
                offered = _values(models["availableModels"], "modelId")
                self.by_category[MODEL] = Choice(None, str(models["currentModelId"]), dict(offered))
            if modes := told.get("modes"):
                offered = _values(modes["availableModes"], "id")
                self.by_category[MODE] = Choice(None, str(modes["currentModeId"]), dict(offered))
            if (mode := told.get("currentModeId")) and MODE in self.by_category:
                self.by_category[MODE].current = str(mode)
            if (options := told.get("configOptions")) is not None:
                self.by_category = {key: old for key, old in self.by_category.items() if not old.option} | {
                    each["category"]: Choice(each["id"], each["currentValue"], dict(_values(each["options"], "value")))
                    for each in reversed(options)
                    if each.get("category") in (MODEL, EFFORT, MODE) and each["type"] == "select"
                }

    def models(self) -> list[ModelOption]:
        """An agent names the efforts of its present model only."""
        return [
            ModelOption(id, name, description, list(self.values(EFFORT)) if id == self.current(MODEL) else [])
            for id, (name, description) in self.values(MODEL).items()
        ]

    def mode_for(self, level: Level) -> str | None:
        """No right rests on a mode. This one only tells the model not to try."""
        modes = self.values(MODE)
        if level == "read-only":
            return _PLANNING if _PLANNING in modes else None
        return next((mode for mode in modes if mode != _PLANNING), None) if self.current(MODE) == _PLANNING else None

    async def choose(self, link: Link, session: str, category: str, value: str | None) -> None:
        if value is None or (choice := self.by_category.get(category)) is None or choice.current == value:
            return
        told: Json = {}
        if choice.option:
            told = await link.call("session/set_config_option", sessionId=session, configId=choice.option, value=value)
        elif category == MODE:
            await link.call("session/set_mode", sessionId=session, modeId=value)
        else:
            await link.call("session/set_model", sessionId=session, modelId=value)
        choice.current = value
        self.follow(told)


def _values(offered: list[Json], key: str) -> Iterator[tuple[str, tuple[str, str]]]:
    for each in offered:
        if "group" in each:
            yield from _values(each["options"], key)
        else:
            yield str(each[key]), (str(each.get("name") or each[key]), str(each.get("description") or ""))
