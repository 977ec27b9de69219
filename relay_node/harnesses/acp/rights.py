"""The agent asks before it does anything but read. By its level, the node allows, refuses or asks the owner."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from relay_node.git.guarded import has_guarded_name
from relay_node.harnesses import display, places, protection
from relay_node.harnesses.acp import protocol
from relay_node.harnesses.acp.protocol import Call, PermissionRequest
from relay_node.harnesses.acp.tools import Tools
from relay_node.harnesses.edits import Proposal, paths_in
from relay_node.harnesses.grants import Grants
from relay_node.harnesses.session import Launch, Listener
from relay_node.harnesses.wire import Json
from relay_node.profiles.profile import Profile
from relay_protocol.messages import AnswerParams, Ask

_READING = ("read", "search", "think")
_READ_ONLY = "You are read-only: only reading tools may run."


class Verdict(NamedTuple):
    """Neither allowed nor refused, it is for the owner."""

    allowed: bool = False
    refusal: str | None = None


class Request(msgspec.Struct):
    id: Any
    asked: PermissionRequest


class Memory(msgspec.Struct):
    open: dict[str, Request] = {}
    allowed_calls: set[str] = set()
    """An agent may ask about one call for several reasons."""


class Rights:
    """Each method returns what to send to the agent."""

    def __init__(self, tools: Tools, launch: Launch, listener: Listener, grants: Grants, user_home: str) -> None:
        self.memory = Memory()
        self._tools = tools
        self._launch = launch
        self._listener = listener
        self._grants = grants
        self._user_home = user_home

    def recall(self, memory: Memory, profile: Profile) -> list[Json]:
        self._launch, self.memory = replace(self._launch, profile=profile), Memory({}, memory.allowed_calls)
        return [response for request in memory.open.values() for response in self.opened(request)]

    def opened(self, request: Request) -> list[Json]:
        ask = self._ask_for(call := request.asked.tool_call)
        if response := self._settled(request, ask):
            return [response]
        self.memory.open[key := f"{request.id} {call.tool_call_id}"] = request
        self._listener.asked(key, ask)
        return []

    def answer(self, key: str, answer: AnswerParams) -> list[Json]:
        request = self.memory.open.pop(key)
        if answer.decision == "deny":
            return [_refusal(request, f"The owner did not allow this. {answer.reason or ''}".strip())]
        if answer.decision == "allow_session":
            self._grants.add(self._ask_for(request.asked.tool_call), self._same(request.asked.tool_call))
        return [self._consent(request)]

    def follow(self, profile: Profile) -> list[Json]:
        """A new level takes back what was granted, and refuses what it could not be allowed."""
        if profile.permissions != self._launch.profile.permissions:
            self._grants.clear()
            self.memory.allowed_calls.clear()
        self._launch = replace(self._launch, profile=profile)
        refusals = {
            key: refusal
            for key, request in self.memory.open.items()
            if (refusal := judge(self._ask_for(call := request.asked.tool_call), call, self._launch).refusal)
        }
        return [_refusal(self._withdraw(key), refusal) for key, refusal in refusals.items()]

    def forget(self, call: str) -> None:
        self.memory.allowed_calls.discard(call)

    def cancel(self) -> list[Json]:
        self.memory.allowed_calls.clear()
        return [cancelled(self._withdraw(key).id) for key in list(self.memory.open)]

    def _withdraw(self, key: str) -> Request:
        request = self.memory.open.pop(key)
        self._listener.withdrawn(key)
        return request

    def _settled(self, request: Request, ask: Ask | Proposal) -> Json | None:
        call = request.asked.tool_call
        if self._tools.is_second_asking(call) and call.tool_call_id in self.memory.allowed_calls:
            return self._consent(request)
        verdict = judge(ask, call, self._launch)
        if verdict.refusal:
            return _refusal(request, verdict.refusal)
        return self._consent(request) if verdict.allowed or self._grants.cover(ask, self._same(call)) else None

    def _consent(self, request: Request) -> Json:
        """Never "always", which could outlast the level, or be written to the person's settings."""
        self.memory.allowed_calls.add(request.asked.tool_call.tool_call_id)
        return _selected(request, "allow_once")

    def _same(self, call: Call) -> str:
        if (command := self._tools.command(call)) is not None:
            return json.dumps([command, str(self._tools.folder(call, self._launch.cwd))])
        return json.dumps([call.kind, call.title, call.raw_input, call.text], sort_keys=True)

    def _ask_for(self, call: Call) -> Ask | Proposal:
        launch = self._launch
        if changes := tuple(self._tools.changes(call, launch.cwd)):
            protected = any(protection.covers(launch, path) for path in paths_in(changes))
            return Proposal(changes, str(launch.cwd), protected=protected)
        if (command := self._tools.command(call)) is not None:
            folder = self._tools.folder(call, launch.cwd)
            protected = protection.named_in(launch, command, folder, self._user_home)
            return Ask("command", display.one_line(f"Run: {command}"), command, cwd=str(folder), protected=protected)
        paths = _paths_of(call, launch)
        given = display.as_json(call.raw_input) if call.raw_input else call.text
        detail = "\n".join(filter(None, (call.title, given, *map(str, paths))))
        protected = call.kind not in _READING and any(protection.covers(launch, path) for path in paths)
        summary = display.one_line(f"Use {call.title or call.kind or 'a tool'}")
        return Ask("tool", summary, detail, cwd=str(launch.cwd), protected=protected)


def judge(ask: Ask | Proposal, call: Call, launch: Launch) -> Verdict:
    level = launch.profile.permissions
    edited = [_real(path) for path in paths_in(ask.changes)] if isinstance(ask, Proposal) else []
    if any(path.is_relative_to(folder) for path in edited for folder in launch.off_limits):
        return Verdict(refusal=f"That is your source's folder. Make the change in your own, {launch.cwd}.")
    if level == "full":
        return Verdict(allowed=True)
    if call.kind in _READING:  # The agent has a reason of its own to ask, such as that a file may hold secrets.
        given, paths = [*places.readable(launch), *places.writable(launch)], map(_real, _paths_of(call, launch))
        is_given = [any(map(path.is_relative_to, given)) and not path.is_relative_to(launch.cwd) for path in paths]
        return Verdict(allowed=bool(is_given) and all(is_given))
    if level == "read-only":
        return Verdict(refusal=_READ_ONLY)
    if level == "edit" and edited and not ask.protected:
        folders = [launch.cwd, *places.writable(launch)]
        return Verdict(allowed=all(any(_is_ordinary(path, folder) for folder in folders) for path in edited))
    return Verdict()


def cancelled(id: object) -> Json:
    return protocol.result(id, {"outcome": {"outcome": "cancelled"}})


def _is_ordinary(file: Path, folder: Path) -> bool:
    """A hard link would change the file under its other names too."""
    if not file.is_relative_to(folder) or (os.path.isfile(file) and file.stat().st_nlink > 1):
        return False
    inside = file.relative_to(folder)
    return not has_guarded_name(bytes(inside)) and ".git" not in map(str.casefold, inside.parts)


def _paths_of(call: Call, launch: Launch) -> list[Path]:
    return [launch.cwd / each.path for each in call.locations or ()]


def _real(path: Path) -> Path:
    return Path("/") if "\0" in str(path) else Path(os.path.realpath(path))


def _refusal(request: Request, reason: str) -> Json:
    """The protocol has no place for the reason, so only the node's own plugin reads it."""
    response = _selected(request, "reject_once")
    response["result"]["_meta"] = {"relay-node": {"reason": reason}}
    return response


def _selected(request: Request, kind: str) -> Json:
    if (option := request.asked.option(kind)) is None:
        return cancelled(request.id)
    return protocol.result(request.id, {"outcome": {"outcome": "selected", "optionId": option}})
