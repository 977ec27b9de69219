"""How a turn reports its items and asks about them."""

from fakes.codex import history, rpc
from fakes.codex.thread import Thread
from fakes.wire import Json, now_ms

CONTEXT_WINDOW = 258_400
TOKEN_KINDS = {  # As the rollout spells each, and as the wire does.
    "input_tokens": "inputTokens",
    "cached_input_tokens": "cachedInputTokens",
    "cache_write_input_tokens": "cacheWriteInputTokens",
    "output_tokens": "outputTokens",
    "reasoning_output_tokens": "reasoningOutputTokens",
    "total_tokens": "totalTokens",
}


class Items:
    def __init__(self, thread: Thread, turn_id: str) -> None:
        self.thread = thread
        self._turn_id = turn_id
        self._started_ms: dict[str, int] = {}

    def notify(self, method: str, **params: object) -> None:
        rpc.notify(method, threadId=self.thread.id, turnId=self._turn_id, **params)

    def start(self, item: Json) -> None:
        self._started_ms[item["id"]] = now_ms()
        self.notify("item/started", item=item, startedAtMs=self._started_ms[item["id"]])

    def complete(self, item: Json) -> None:
        self.thread.record_event(
            "item_completed",
            thread_id=self.thread.id,
            turn_id=self._turn_id,
            item=history.stored_item(item),
            started_at_ms=self._started_ms.pop(item["id"]),
            completed_at_ms=now_ms(),
        )
        self.notify("item/completed", item=item, completedAtMs=now_ms())

    def count_tokens(self, usage: Json) -> None:
        last, earlier = {kind: usage.get(kind, 0) for kind in TOKEN_KINDS}, history.tokens_used(self.thread.records)
        total = {kind: earlier.get(kind, 0) + count for kind, count in last.items()}
        info = {"total_token_usage": total, "last_token_usage": last, "model_context_window": CONTEXT_WINDOW}
        self.thread.record_event("token_count", info=info)
        total, last = ({TOKEN_KINDS[kind]: count for kind, count in counts.items()} for counts in (total, last))
        self.notify(
            "thread/tokenUsage/updated", tokenUsage={"total": total, "last": last, "modelContextWindow": CONTEXT_WINDOW}
        )

    async def ask(self, method: str, waiting_flag: str, **params: object) -> Json:
        self.thread.set_status("active", waiting_flag)
        result = await rpc.ask(method, {"threadId": self.thread.id, "turnId": self._turn_id, **params})
        self.thread.set_status("active")
        return result
