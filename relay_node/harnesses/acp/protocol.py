"""The parts of the Agent Client Protocol, version 1, that the node reads. Unknown fields are passed over."""

from typing import Any

import msgspec

from relay_node.harnesses.wire import Json

VERSION = 1
AUTH_REQUIRED, METHOD_NOT_FOUND = -32000, -32601


class Camel(msgspec.Struct, rename="camel", omit_defaults=True):
    pass


class _PromptCapabilities(Camel):
    image: bool = False


class _Capabilities(Camel):
    load_session: bool = False
    prompt_capabilities: _PromptCapabilities = msgspec.field(default_factory=_PromptCapabilities)
    session_capabilities: Json = {}


class _About(Camel):
    version: str | None = None


class Offer(Camel):
    """What an agent says of itself in answer to `initialize`."""

    protocol_version: int
    agent_capabilities: _Capabilities = msgspec.field(default_factory=_Capabilities)
    agent_info: _About | None = None

    @property
    def takes_images(self) -> bool:
        return self.agent_capabilities.prompt_capabilities.image

    @property
    def resumes(self) -> bool:
        return self.agent_capabilities.load_session or self.has("resume")

    def has(self, capability: str) -> bool:
        return self.agent_capabilities.session_capabilities.get(capability) is not None


class Content(Camel):
    """Of a tool call: a block of `content`, or a diff, whose texts may be whole files or only the parts that differ."""

    type: str
    content: Json = {}
    path: str = ""
    old_text: str | None = None
    new_text: str = ""


class Location(Camel):
    path: str


class Call(Camel):
    """A tool call, or what has changed about it."""

    tool_call_id: str
    title: str | None = None
    name: str | None = None
    kind: str | None = None
    status: str | None = None
    content: list[Content] | None = None
    locations: list[Location] | None = None
    raw_input: Any = None
    raw_output: Any = None

    def updated(self, news: "Call") -> "Call":
        changed = {key: value for key, value in msgspec.structs.asdict(news).items() if value is not None}
        return msgspec.structs.replace(self, **changed)

    @property
    def arguments(self) -> Json:
        return self.raw_input if isinstance(self.raw_input, dict) else {}

    @property
    def text(self) -> str:
        return "\n".join(str(each.content["text"]) for each in self.content or () if "text" in each.content)

    @property
    def diffs(self) -> list[Content]:
        return [each for each in self.content or () if each.type == "diff"]


class _Option(Camel):
    option_id: str
    kind: str


class PermissionRequest(Camel):
    tool_call: Call
    options: list[_Option]

    def option(self, kind: str) -> str | None:
        return next((option.option_id for option in self.options if option.kind == kind), None)


def request(id: str, method: str, **params: object) -> Json:
    return notification(method, **params) | {"id": id}


def notification(method: str, **params: object) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def result(id: object, value: Json) -> Json:
    return {"jsonrpc": "2.0", "id": id, "result": value}


def not_offered(id: object) -> Json:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
