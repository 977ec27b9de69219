"""One turn: from the prompts that start it, through model and tool calls, to its `result`."""

import asyncio
import json
from pathlib import Path

from fakes import faults, runtime
from fakes.claude import tools
from fakes.claude.session import Session
from fakes.claude.transcript import Transcript, blocks, synthetic_reply, text_of
from fakes.wire import Json, new_uuid, now_ms

SUMMARY_REQUEST = "CRITICAL: Respond with TEXT ONLY. Summarize the conversation so far."
API_ERRORS = {
    401: ("authentication_failed", "Failed to authenticate. API Error: 401 {}"),
    429: ("rate_limit", "API Error: Request rejected (429) · {}"),
}


def is_plain(prompt: Json) -> bool:
    """Whether a message is for the model to answer, and so may share a turn with others."""
    is_command = text_of(prompt["message"]["content"]).strip() in ("/clear", "/compact")
    return prompt.get("shouldQuery") is not False and not is_command


class Turn:
    """Takes its prompts from the session's queue. Cancelling `run` interrupts it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._prompts = self._take_plain() or [session.queue.pop(0)]
        self._started_ms = now_ms()
        self._model_calls = 0
        self._open_call: Json | None = None

    async def run(self) -> None:
        session, last = self._session, self._prompts[-1]
        text = text_of(last["message"]["content"])
        session.set_status("busy")
        session.report(self._prompts, "started")
        if is_plain(last):
            self._announce()
            self._record_prompts()
            session.attach_context()
            faults.spoil_turn(text)
            outcome = await self._answer()
        elif last.get("shouldQuery") is False:
            self._announce()
            self._record_prompts(queueTranscriptOnly=True)
            outcome = {}
        elif text.strip() == "/compact":
            outcome = await self._compact()
        else:
            self._clear()
            outcome = {"local_command": "clear"}
        session.transcript.label(text)

        result: Json = {"subtype": "success", "is_error": False, "total_cost_usd": 0, **outcome}
        if result["subtype"] == "success":
            result.setdefault("result", "")
        duration = now_ms() - self._started_ms
        session.emit("result", **result, num_turns=self._model_calls, duration_ms=duration, **self._attribution())
        session.report(self._prompts, "cancelled" if result["is_error"] else "completed")

    def _take_plain(self) -> list[Json]:
        queue, taken = self._session.queue, []
        while queue and is_plain(queue[0]):
            taken.append(queue.pop(0))
        return taken

    def _attribution(self) -> Json:
        ids = [prompt["uuid"] for prompt in self._prompts if "uuid" in prompt]
        return {"user_message_uuid": ids[-1], "user_message_uuids": ids} if ids else {}

    def _announce(self) -> None:
        session = self._session
        session.emit(
            "system",
            subtype="init",
            cwd=str(Path.cwd()),
            tools=list(tools.TOOLS),
            model=session.model,
            permissionMode=session.permissions.mode,
            claude_code_version=session.version,
        )

    def _clear(self) -> None:
        session = self._session
        session.emit("conversation_reset", new_conversation_id=new_uuid(), trigger="clear")  # Not the session's id.
        session.transcript = Transcript.new(session.home, new_uuid())
        session.note_command("clear", "", "")
        session.set_status("busy")
        self._announce()

    async def _compact(self) -> Json:
        session = self._session
        if not (history := session.transcript.messages()):
            self._announce()
            session.note_command("compact", "", "Error: No messages to compact", self._prompts[-1].get("uuid"))
            return {"local_command": "compact", "result": "Error: No messages to compact"}
        session.emit("system", subtype="status", status="compacting")
        try:
            events = session.request([*history, {"role": "user", "content": SUMMARY_REQUEST}])
            summary = "".join([event.get("delta", {}).get("text", "") async for event in events])
        except runtime.ModelError as error:
            session.emit("system", subtype="status", status=None, compact_result="failed", compact_error=str(error))
            return {"local_command": "compact", "result": f"Error during compaction: {error}"}
        except asyncio.CancelledError:
            return self._interrupted()
        session.emit("system", subtype="status", status=None, compact_result="success")
        self._announce()
        boundary, opening = session.transcript.compact(summary)
        counts = boundary["compactMetadata"]
        metadata = {"trigger": "manual", "pre_tokens": counts["preTokens"], "post_tokens": counts["postTokens"]}
        session.emit("system", subtype="compact_boundary", uuid=boundary["uuid"], compact_metadata=metadata)
        session.emit(
            "user", message=opening["message"], parent_tool_use_id=None, uuid=opening["uuid"], isSynthetic=True
        )
        session.note_command("compact", "", "Compacted ", self._prompts[-1].get("uuid"))
        return {"local_command": "compact"}

    def _record_prompts(self, **fields: object) -> None:
        """Prompts that waited together become one message, under the id of the last."""
        session = self._session
        *earlier, last = self._prompts
        contents = [prompt["message"]["content"] for prompt in self._prompts]
        all_text = all(isinstance(content, str) for content in contents)
        merged = "\n".join(contents) if all_text else [block for content in contents for block in blocks(content)]
        message, uuid = {"role": "user", "content": merged}, last.get("uuid") or new_uuid()
        if earlier:
            fields["mergedSendUuids"] = [prompt["uuid"] for prompt in earlier if "uuid" in prompt]
        mode = session.permissions.mode
        session.record("user", message=message, uuid=uuid, permissionMode=mode, promptSource="sdk", **fields)
        for prompt in earlier:
            session.replay(prompt["message"], prompt.get("uuid"))
        session.replay(message, uuid)
        if mode == "plan":
            path = session.permissions.plan_file
            reminder = f"Plan mode is active. Write your plan to {path} with the Write tool."
            self._attach({"type": "plan_mode", "planFilePath": str(path)}, reminder)

    def _attach(self, attachment: Json, text: str) -> None:
        rendered = [{"content": f"<system-reminder>\n{text}\n</system-reminder>"}]
        self._session.record("attachment", attachment=attachment, rendered=rendered, renderedRole="system")

    async def _answer(self) -> Json:
        if not self._session.logged_in:
            return self._failed("authentication_failed", "Not logged in · Please run /login", None)
        try:
            while (block := await self._call_model())["type"] == "tool_use":
                await self._call_tool(block)
                self._absorb_prompts()
        except runtime.ModelError as error:
            kind = "server_error" if (error.status or 500) >= 500 else "unknown"
            kind, text = API_ERRORS.get(error.status or 0, (kind, f"API Error: {error.status or ''} {{}}"))
            return self._failed(kind, text.format(error), error.status)
        except asyncio.CancelledError:
            return self._interrupted()
        return {"result": block["text"], "stop_reason": "end_turn", "terminal_reason": "completed"}

    async def _call_model(self) -> Json:
        """Stream one reply, and return its last block."""
        session = self._session
        self._model_calls += 1
        session.emit("system", subtype="status", status="requesting")
        message: Json = {}
        block: Json = {}
        pieces: list[str] = []
        try:
            async for event in session.request(session.transcript.messages()):
                match event["type"]:
                    case "message_start":
                        message = event["message"]
                    case "content_block_start":
                        block = event["content_block"]
                    case "content_block_delta":
                        pieces.append(event["delta"].get("text") or event["delta"].get("partial_json", ""))
                    case "content_block_stop":
                        whole, pieces = "".join(pieces), []
                        block = block | ({"text": whole} if block["type"] == "text" else {"input": json.loads(whole)})
                        self._reply(message, block, "end_turn" if block["type"] == "text" else "tool_use")
                if session.flags.include_partial_messages:
                    session.emit("stream_event", event=event, parent_tool_use_id=None)
        except asyncio.CancelledError:
            if pieces and block["type"] == "text":
                self._reply(message, {**block, "text": "".join(pieces)}, None)
            raise
        return block

    def _reply(self, message: Json, block: Json, stop_reason: str | None) -> None:
        session, message = self._session, {**message, "content": [block]}
        record = session.record("assistant", message={**message, "stop_reason": stop_reason}, effort=session.effort)
        session.emit("assistant", message=message, parent_tool_use_id=None, uuid=record["uuid"], **self._attribution())

    async def _call_tool(self, call: Json) -> None:
        self._open_call = call
        try:
            text, details = await tools.use(self._session, call)
        except tools.ToolError as error:
            self._close_call(str(error), f"Error: {error}", is_error=True)
        else:
            self._close_call(text, details, is_error=False)

    def _close_call(self, text: str, details: Json | str, *, is_error: bool) -> None:
        assert self._open_call
        block = {"type": "tool_result", "tool_use_id": self._open_call["id"], "content": text, "is_error": is_error}
        message, self._open_call = {"role": "user", "content": [block]}, None
        uuid = self._session.record("user", message=message, toolUseResult=details)["uuid"]
        self._session.emit("user", message=message, parent_tool_use_id=None, uuid=uuid, tool_use_result=details)

    def _absorb_prompts(self) -> None:
        """Prompts that arrived during a tool call join this turn, as attachments rather than user records."""
        for prompt in self._take_plain():
            self._prompts.append(prompt)
            content = prompt["message"]["content"]
            self._attach(
                {
                    "type": "queued_command",
                    "prompt": content,
                    "source_uuid": prompt.get("uuid"),
                    "commandMode": "prompt",
                },
                f"The user sent a new message while you were working:\n{text_of(content)}\n\nThis is how it arrives.",
            )
            self._session.replay(prompt["message"], prompt.get("uuid"))
            self._session.report([prompt], "started")

    def _failed(self, kind: str, text: str, status: int | None) -> Json:
        session, message = self._session, synthetic_reply(text)
        uuid = session.record("assistant", message=message, error=kind, isApiErrorMessage=True)["uuid"]
        session.emit(
            "assistant", message=message, parent_tool_use_id=None, uuid=uuid, error=kind, is_api_error_message=True
        )
        return {"is_error": True, "result": text, "terminal_reason": "api_error", "api_error_status": status}

    def _interrupted(self) -> Json:
        marker, reason = "[Request interrupted by user]", "aborted_streaming"
        if self._open_call:
            marker, reason = "[Request interrupted by user for tool use]", "aborted_tools"
            refusal = "The user doesn't want to proceed with this tool use."
            self._close_call(refusal, "User rejected tool use", is_error=True)
        message = {"role": "user", "content": blocks(marker)}
        uuid = self._session.record("user", message=message)["uuid"]
        self._session.emit("user", message=message, parent_tool_use_id=None, uuid=uuid)
        return {"subtype": "error_during_execution", "is_error": True, "terminal_reason": reason, "errors": [reason]}
