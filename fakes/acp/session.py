"""One conversation: the model, two tools, and a file that keeps what was said."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path

from fakes import faults, runtime
from fakes.wire import Json, append_lines, parse_lines

MODELS = ("mock-model", "claude-sonnet-4-6", "claude-opus-4-6")
_OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]


class Session:
    def __init__(self, id: str, cwd: Path, home: Path, url: str, ask: Callable[[Json], Awaitable[Json]] | None) -> None:
        self.id = id
        self.chosen = {"model": MODELS[0], "effort": "low"}
        self._cwd = cwd
        self._file = home / id
        self._url = url
        self._ask = ask
        self._messages: list[Json] = []
        self._turn: asyncio.Task[None] | None = None

    def begin_from(self, source: str | None) -> None:
        self._messages = parse_lines(self._file.with_name(source).read_bytes()) if source else []
        if source not in (None, self.id):
            append_lines(self._file, *self._messages)

    def replay(self) -> None:
        for message in self._messages:
            if message["role"] == "assistant":
                self._update("agent_message_chunk", content=_text(message["content"]))

    async def prompt(self, blocks: list[Json]) -> str:
        faults.spoil_turn("\n".join(block.get("text", "") for block in blocks))
        content = [block if block["type"] == "text" else {"type": "image_url"} for block in blocks]
        self._save({"role": "user", "content": content})
        self._turn = asyncio.create_task(self._work())
        try:
            await self._turn
        except asyncio.CancelledError:
            runtime.kill_commands(self.id)
            return "cancelled"
        return "end_turn"

    def cancel(self) -> None:
        if self._turn:
            self._turn.cancel()

    async def _work(self) -> None:
        while call := await self._reply():
            self._save({"role": "tool", "content": await self._use(call)})

    async def _reply(self) -> Json | None:
        body = {"stream": True, "model": self.chosen["model"], "reasoning_effort": self.chosen["effort"]}
        text, call = "", None
        url, headers = f"{self._url}/v1/chat/completions", {"x-session-affinity": self.id}
        async for event in runtime.model_events(url, body | {"messages": self._messages}, headers):
            delta = event["choices"][0]["delta"]
            if piece := delta.get("content"):
                text += piece
                self._update("agent_message_chunk", content=_text(piece))
            call = next(iter(delta.get("tool_calls", ())), call)
        self._save({"role": "assistant", "content": text})
        return call

    async def _use(self, asked: Json) -> str:
        given = json.loads(asked["function"]["arguments"])
        call = {"toolCallId": asked["id"], "title": asked["function"]["name"], "kind": "execute", "rawInput": given}
        if "path" in given:
            file = self._cwd / given["path"]
            old = file.read_text() if file.exists() else None
            diff = {"type": "diff", "path": str(file), "oldText": old, "newText": given["content"]}
            call |= {"kind": "edit", "content": [diff]}
        self._update("tool_call", **call)
        # As the protocol allows, the request names only the call.
        request = {"sessionId": self.id, "toolCall": {"toolCallId": asked["id"]}, "options": _OPTIONS}
        if self._ask and (await self._ask(request))["outcome"].get("optionId") != "allow_once":
            self._update("tool_call_update", toolCallId=asked["id"], status="failed")
            return "Not allowed."
        if "path" in given:
            runtime.write_file(file, given["content"])
            self._update("tool_call_update", toolCallId=asked["id"], status="completed")
            return "Written."
        _, output = await runtime.run_command(given["command"], self._cwd, {}, self.id)
        content = [{"type": "content", "content": _text(output)}]
        self._update("tool_call_update", toolCallId=asked["id"], status="completed", content=content)
        return output or "No output."

    def _save(self, message: Json) -> None:
        self._messages.append(message)
        append_lines(self._file, message)

    def _update(self, name: str, /, **fields: object) -> None:
        params = {"sessionId": self.id, "update": {"sessionUpdate": name, **fields}}
        runtime.emit({"jsonrpc": "2.0", "method": "session/update", "params": params})


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
