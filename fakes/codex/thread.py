"""A thread that this process has loaded, and so is the only one to write to."""

import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from fakes.codex import history, rpc
from fakes.codex.settings import Settings
from fakes.wire import Json, append_lines, timestamp

ABORT_NOTE = "<turn_aborted>\nThe user interrupted the previous turn on purpose.\n</turn_aborted>"


@dataclass
class Thread:
    meta: Json
    path: Path
    lock: BinaryIO
    settings: Settings
    config: Json  # config.toml with this thread's overrides, which are never saved.
    records: list[Json]  # Inherited ones included.
    approved: set[str] = field(default_factory=set)  # Commands and paths accepted for the session.
    skill_roots: list[Path] = field(default_factory=list)

    @property
    def id(self) -> str:
        return str(self.meta["id"])

    def save(self) -> None:
        """Give the thread a rollout. It has none until it is used."""
        if not self.path.exists():
            self._append("session_meta", self.meta)

    def record(self, kind: str, payload: Json) -> None:
        self.save()
        self._append(kind, payload)

    def record_event(self, kind: str, **fields: object) -> None:
        self.record("event_msg", {"type": kind, **fields})

    def record_settings(self) -> None:
        self.record_event("thread_settings_applied", thread_id=self.id, thread_settings=self.settings.for_record())

    def record_context(self) -> None:
        """Instructions are given only at the start. Skills are listed again when they have changed."""
        said = history.model_input(self.records)
        begun = any(record["payload"].get("type") == "token_count" for record in self.records)
        files = [file for root in self.skill_roots for file in sorted(root.glob("*/SKILL.md"))]
        skills = "\n".join(f"- {file.parent.name}: (file: {file.resolve()})" for file in files)
        for text in (None if begun else self.config.get("developer_instructions"), skills):
            if text and (message := history.message("developer", text)) not in said:
                self.record("response_item", message)

    def record_abort(self, turn_id: str, **times: int) -> None:
        self.record("response_item", history.message("user", ABORT_NOTE))
        self.record_event("turn_aborted", turn_id=turn_id, reason="interrupted", **times)

    def change_settings(self, params: Json) -> None:
        settings = self.settings.for_turn(params)
        if settings != self.settings:
            self.settings = settings
            if self.path.exists():
                self.record_settings()
            rpc.notify_soon("thread/settings/updated", threadId=self.id, threadSettings=settings.for_notification())

    def set_status(self, kind: str, *flags: str) -> None:
        status = {"type": kind, "activeFlags": flags} if kind == "active" else {"type": kind}
        rpc.notify("thread/status/changed", threadId=self.id, status=status)

    def describe(self, name: str | None, *, with_turns: bool) -> Json:
        turns, now = history.turns(self.records), int(time.time())
        prompts = (part["text"] for turn in turns for item in turn["items"] for part in item.get("content", ()))
        return {
            "id": self.id,
            "sessionId": self.id,
            "forkedFromId": self.meta.get("forked_from_id"),
            "projectId": None,
            "name": name,
            "preview": next(prompts, ""),
            "ephemeral": False,
            "historyMode": "paginated",
            "model": self.settings.model,
            "modelProvider": self.settings.provider,
            "reasoningEffort": self.settings.effort,
            "createdAt": int(datetime.fromisoformat(self.meta["timestamp"]).timestamp()),
            "updatedAt": now,
            "status": {"type": "idle"},
            "path": str(self.path),
            "cwd": self.settings.cwd,
            "cliVersion": self.meta["cli_version"],
            "originator": self.meta["originator"],
            "source": self.meta["source"],
            "turns": turns if with_turns else [],
        }

    def _append(self, kind: str, payload: Json) -> None:
        ordinal = self.records[-1]["ordinal"] + 1 if self.records else 0
        self.records.append({"timestamp": timestamp(), "ordinal": ordinal, "type": kind, "payload": payload})
        append_lines(self.path, self.records[-1])
