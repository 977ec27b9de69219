"""A model call, in terms that do not depend on the API it came through."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fakes.wire import Json


class Part(NamedTuple):
    """One piece of a conversation. Context is any text that neither the user nor a tool produced."""

    kind: Literal["prompt", "result", "context", "image"]
    text: str = ""


@dataclass(frozen=True)
class ModelRequest:
    body: Json = field(repr=False)
    model: str
    effort: str | None
    session_id: str | None
    parts: tuple[Part, ...] = field(repr=False)

    @property
    def text(self) -> str:
        """Every message and tool result in order, without the system prompt."""
        return "\n".join(part.text for part in self.parts if part.kind != "image")

    @property
    def prompt(self) -> str:
        """The newest user text that is not a reminder from the harness."""
        return next((part.text for part in reversed(self.parts) if part.kind == "prompt"), "")

    @property
    def results(self) -> list[str]:
        """The tool results that follow the prompt."""
        results: list[str] = []
        for part in self.parts:
            if part.kind == "prompt":
                results.clear()
            elif part.kind == "result":
                results.append(part.text)
        return results

    @property
    def images(self) -> int:
        return sum(part.kind == "image" for part in self.parts)
