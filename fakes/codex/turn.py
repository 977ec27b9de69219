"""One turn: from its input, through model and tool calls, to `turn/completed`."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator

from fakes import faults, runtime
from fakes.codex import history, rpc, tools
from fakes.codex.items import CONTEXT_WINDOW, Items
from fakes.codex.thread import Thread
from fakes.wire import Json, new_uuid7

SUMMARY_REQUEST = "You are performing a CONTEXT CHECKPOINT COMPACTION. Create a handoff summary."
PLAN = re.compile(r"<proposed_plan>\n(.*)</proposed_plan>", re.DOTALL)


class Turn:
    """Starts running when it is made. One with no `params` is a compaction."""

    def __init__(self, thread: Thread, params: Json | None, *, logged_in: bool) -> None:
        self.id = new_uuid7()
        self._thread = thread
        self._logged_in = logged_in
        self._items = Items(thread, self.id)
        self._inputs = [params] if params else []
        self._compacts = params is None
        self._started_at = int(time.time())
        self._last_reply: Json | None = None
        self._sampling: asyncio.Task[Json | None] | None = None
        self.running = True
        self._task = runtime.spawn(self._run())

    def describe(self, status: str = "inProgress", **fields: object) -> Json:
        times = {"startedAt": self._started_at, "completedAt": None}
        return {
            "id": self.id,
            "items": [],
            "itemsView": "notLoaded",
            "status": status,
            "error": None,
            **times,
            **fields,
        }

    def steer(self, params: Json) -> None:
        """Add input. A reply that is being streamed is dropped and asked for again."""
        self._inputs.append(params)
        if self._sampling:
            self._sampling.cancel()

    def interrupt(self) -> None:
        self._task.cancel()

    def abandon(self) -> None:
        """Stop without another word to the client or the rollout, because the thread is being unloaded."""
        self.running = False
        self._task.cancel()

    async def _run(self) -> None:
        thread = self._thread
        self._begin()
        status, error = "completed", None
        try:
            if self._compacts:
                await self._compact()
            await self._converse()
        except asyncio.CancelledError:
            if not self.running:
                return
            status = "interrupted"
        except runtime.ModelError as failure:
            status, error = "failed", _explain(failure)

        self.running = False
        now = int(time.time())
        times = {"started_at": self._started_at, "completed_at": now}
        reply = self._last_reply if status == "completed" else None
        if status == "interrupted":
            thread.record_abort(self.id, **times)
        else:
            end = {"last_agent_message": reply and reply["text"], **({"error": _stored(error)} if error else {})}
            thread.record_event("task_complete", turn_id=self.id, **end, **times)
        thread.set_status("systemError" if error else "idle")
        if error:
            self._items.notify("error", error=error, willRetry=False)
        summary = {"items": [reply], "itemsView": "summary"} if reply else {}
        turn = self.describe(status, error=error, completedAt=now, **summary)
        rpc.notify("turn/completed", threadId=thread.id, turn=turn)

    def _begin(self) -> None:
        thread, settings = self._thread, self._thread.settings
        is_first = history.last_settings(thread.records) is None
        facts = {"model_context_window": CONTEXT_WINDOW, "collaboration_mode_kind": settings.mode}
        thread.record_event("task_started", turn_id=self.id, started_at=self._started_at, **facts)
        if is_first:
            context = f"<environment_context>\n  <cwd>{settings.cwd}</cwd>\n</environment_context>"
            thread.record("response_item", history.message("user", context))
        thread.record("turn_context", {"turn_id": self.id, **settings.for_turn_context()})
        if is_first:
            thread.record_settings()
        thread.set_status("active")
        rpc.notify("turn/started", threadId=thread.id, turn=self.describe())

    async def _converse(self) -> None:
        call = None
        while call or self._inputs:
            while self._inputs:
                self._accept(self._inputs.pop(0))
            self._sampling = asyncio.create_task(self._call_model())
            try:
                call = await self._sampling
            except asyncio.CancelledError:
                if self._task.cancelling():
                    raise
                call = None  # Steered.
            if call:
                output = {"call_id": call["call_id"], "output": await tools.use(self._items, call)}
                self._thread.record("response_item", {"type": "function_call_output", **output})

    def _accept(self, params: Json) -> None:
        parts = [{"text_elements": [], **part} if part["type"] == "text" else part for part in params["input"]]
        content = [
            {"type": "input_text", "text": part["text"]}
            if part["type"] == "text"
            else {"type": "input_image", "image_url": part.get("url") or part["path"]}
            for part in parts
        ]
        self._thread.record_context()
        self._thread.record("response_item", {"type": "message", "role": "user", "content": content})
        item = {
            "type": "userMessage",
            "id": new_uuid7(),
            "clientId": params.get("clientUserMessageId"),
            "content": parts,
        }
        self._items.start(item)
        self._items.complete(item)
        faults.spoil_turn("\n".join(part.get("text", "") for part in parts))

    async def _compact(self) -> None:
        thread, item, summary = self._thread, {"type": "contextCompaction", "id": new_uuid7()}, ""
        self._items.start(item)
        async for event in self._request(history.message("user", SUMMARY_REQUEST)):
            match event:
                case {"type": "response.output_item.done", "item": {"content": [{"text": summary}]} as answer}:
                    thread.record("response_item", answer)
                case {"type": "response.completed", "response": {"usage": usage}}:
                    self._items.count_tokens(usage)
        compacted = history.compacted(thread.records, summary)
        thread.record("compacted", compacted)
        thread.record("turn_context", {"turn_id": self.id, **thread.settings.for_turn_context()})
        thread.record_settings()
        self._items.count_tokens({"total_tokens": len(json.dumps(compacted["replacement_history"])) // 4})  # A guess.
        self._items.complete(item)

    def _request(self, *more: Json) -> AsyncIterator[Json]:
        if not self._logged_in:
            raise runtime.ModelError(401, "Missing bearer or basic authentication in header")
        thread, settings = self._thread, self._thread.settings
        url = thread.config["model_providers"][settings.provider]["base_url"] + "/responses"
        body = {"model": settings.model, "reasoning": {"effort": settings.effort}, "prompt_cache_key": thread.id}
        conversation = [*history.model_input(thread.records), *more]
        return runtime.model_events(url, {**body, "input": conversation, "stream": True}, {})

    async def _call_model(self) -> Json | None:
        """Stream one response, and return the tool call that it ends in, if any."""
        thread, settings = self._thread, self._thread.settings
        call, streaming = None, None
        async for event in self._request():
            match event:
                case {"type": "response.output_text.delta", "item_id": item_id, "delta": delta}:
                    if streaming is None:  # What may turn out to be a plan is held back until it is whole.
                        streaming = not (settings.mode == "plan" and delta.startswith("<"))
                        if streaming:
                            self._items.start({"type": "agentMessage", "id": item_id, "text": ""})
                    if streaming:
                        self._items.notify("item/agentMessage/delta", itemId=item_id, delta=delta)
                case {"type": "response.output_item.done", "item": item}:
                    if item["type"] == "message":
                        self._finish_message(item["id"], item["content"][0]["text"], started=bool(streaming))
                    else:
                        call = item
                    thread.record("response_item", item)
                case {"type": "response.completed", "response": {"usage": usage}}:
                    self._items.count_tokens(usage)
        return call

    def _finish_message(self, item_id: str, text: str, *, started: bool) -> None:
        if not started and (plan := PLAN.fullmatch(text)):
            item = {"type": "plan", "id": f"{self.id}-plan", "text": plan[1]}
            self._items.start({**item, "text": ""})
            self._items.notify("item/plan/delta", itemId=item["id"], delta=item["text"])
        else:
            item = self._last_reply = {"type": "agentMessage", "id": item_id, "text": text, "phase": None}
            if not started:
                self._items.start({**item, "text": ""})
        self._items.complete(item)


def _explain(failure: runtime.ModelError) -> Json:
    info: Json | str
    match failure.status:
        case 429:
            message, info = "You\u2019ve hit your usage limit. Try again later.", "usageLimitExceeded"
        case 500:
            message, info = "We\u2019re currently experiencing high demand.", "internalServerError"
        case 400:
            message, info = str(failure), "other"
        case status:
            message, info = (
                f"unexpected status {status}: {failure}",
                {"httpConnectionFailed": {"httpStatusCode": status}},
            )
    return {"message": message, "codexErrorInfo": info, "additionalDetails": None}


def _stored(error: Json) -> Json:
    """Respell an error for the rollout, which uses snake case."""
    info = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", json.dumps(error["codexErrorInfo"]))
    return {"message": error["message"], "codex_error_info": json.loads(info)}
