"""What relay-node's extension does to tool calls and messages. Its own tests run it in the real Pi."""

import asyncio
import json
import os
from pathlib import Path

from fakes import runtime
from fakes.wire import Json, new_uuid


class Extension:
    def __init__(self, level: str, writable: list[str], off_limits: list[str]) -> None:
        self._writable = writable
        self._off_limits = off_limits
        self.level = level
        self.announced_id: str | None = None
        self.dialogs: dict[str, asyncio.Future[Json]] = {}

    async def objection_to(self, tool: str, arguments: Json) -> str | None:
        if tool == "write" and any(map(_real_path(arguments["path"]).is_relative_to, self._off_limits)):
            return f"That is your source's folder. Make the change in your own, {Path.cwd()}."
        if self.level == "full" or tool == "read":
            return None
        if self.level == "read-only":
            return "You are read-only: only reading tools may run."
        call = {"tool": tool, "input": arguments, "builtIn": True}
        if tool == "write":
            target = _real_path(arguments["path"])
            if self.level == "edit" and any(map(target.is_relative_to, (os.getcwd(), *self._writable))):
                return None
            call["target"] = str(target)
        verdict = json.loads((await self._ask(json.dumps(call))).get("value", "{}"))
        return None if verdict.get("allow") else str(verdict.get("reason") or "The owner did not allow this.")

    async def _ask(self, text: str) -> Json:
        id = new_uuid()
        self.dialogs[id] = asyncio.get_running_loop().create_future()
        dialog = {"method": "input", "title": "relay-node", "placeholder": text}
        runtime.emit({"type": "extension_ui_request", "id": id, **dialog})
        try:
            return await self.dialogs[id]
        finally:
            del self.dialogs[id]


def _real_path(path: str) -> Path:
    return Path(path).resolve()
