"""How a turn reports its items and asks about them."""

from fakes.codex import history, rpc
from fakes.codex.thread import Thread
from fakes.wire import Json, now_ms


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

    async def ask(self, method: str, waiting_flag: str, **params: object) -> Json:
        self.thread.set_status("active", waiting_flag)
        result = await rpc.ask(method, {"threadId": self.thread.id, "turnId": self._turn_id, **params})
        self.thread.set_status("active")
        return result
