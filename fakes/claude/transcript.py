"""A session's file under `projects/`, and the history that it gives the model."""

import re
import struct
from pathlib import Path
from typing import Self

from fakes.wire import Json, append_lines, new_uuid, parse_lines, timestamp

SYNTHETIC = "<synthetic>"  # The model named on replies that Claude Code makes up itself.
CONTINUED = "This session is being continued from a previous conversation that ran out of context."
FOLDER_NAME_LIMIT = 200


def project_folder(home: Path) -> Path:
    """Return the folder for the current directory, named as JavaScript would: by UTF-16 units."""
    units = [unit for (unit,) in struct.iter_unpack("<H", str(Path.cwd()).encode("utf-16-le"))]
    name = re.sub("[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(name) > FOLDER_NAME_LIMIT:
        digest, suffix = 0, ""
        for unit in units:
            digest = (digest * 31 + unit) % 2**32
        digest = min(digest, 2**32 - digest)
        while digest:
            digest, digit = divmod(digest, 36)
            suffix = "0123456789abcdefghijklmnopqrstuvwxyz"[digit] + suffix
        name = f"{name[:FOLDER_NAME_LIMIT]}-{suffix}"
    return home / "projects" / name


def find(home: Path, session_id: str) -> Path:
    """Look in this project, then in the others. An id that several others hold is not found."""
    here = project_folder(home) / f"{session_id}.jsonl"
    anywhere = list(home.glob(f"projects/*/{here.name}"))
    return anywhere[0] if len(anywhere) == 1 else here


def blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(content: str | list[Json]) -> str:
    return "\n".join(block["text"] for block in blocks(content) if block["type"] == "text")


def synthetic_reply(text: str) -> Json:
    message = {"id": new_uuid(), "type": "message", "role": "assistant", "model": SYNTHETIC}
    return {**message, "content": blocks(text), "stop_reason": "stop_sequence"}


class Transcript:
    """Nothing reaches the disk before `save`, so a session that is never prompted leaves no file."""

    def __init__(self, path: Path, session_id: str) -> None:
        self.path = path
        self.session_id = session_id
        self.title: str | None = None
        self.chain: list[Json] = []
        self._kept: list[Json] = []  # From before a compaction. The model sees them after its summary.
        self._unsaved: list[Json] = []

    @classmethod
    def new(cls, home: Path, session_id: str) -> Self:
        return cls(project_folder(home) / f"{session_id}.jsonl", session_id)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        records = parse_lines(path.read_bytes()) if path.is_file() else []
        linked = {r["uuid"]: r for r in records if "uuid" in r and "parentUuid" in r and not r.get("isSidechain")}
        if not linked:
            return None
        leaf = next(reversed(linked))
        transcript = cls(path, linked[leaf].get("sessionId", path.stem))
        while leaf in linked:  # A damaged record ends the walk early, and nobody is told.
            transcript.chain.append(linked.pop(leaf))
            leaf = transcript.chain[-1]["parentUuid"]
        transcript.chain.reverse()
        kept = transcript.chain[0].get("compactMetadata", {}).get("preservedMessages", {}).get("uuids", ())
        transcript._kept = [linked[uuid] for uuid in kept if uuid in linked]
        transcript.title = next((r["customTitle"] for r in reversed(records) if "customTitle" in r), None)
        return transcript

    def rewind(self, uuid: str) -> bool:
        """Drop what follows a record. Return whether the active branch has it."""
        for count, record in enumerate(self.chain, start=1):
            if record["uuid"] == uuid:
                del self.chain[count:]
                return True
        return False

    def inherit(self, source: Self) -> None:
        self.title = source.title
        own = {"sessionId": self.session_id, "cwd": str(Path.cwd())}
        self._kept, self.chain = ([record | own for record in records] for records in (source._kept, source.chain))
        self._unsaved = [*self._kept, *self.chain]

    def compact(self, summary: str) -> tuple[Json, Json]:
        """Begin a new chain that keeps only the last reply. Return its boundary and its summary."""
        self._kept = [record for record in self.chain if record["type"] == "assistant"][-1:]
        anchor, kept = new_uuid(), [record["uuid"] for record in self._kept]
        usage = self._kept[0]["message"].get("usage", {}) if kept else {}
        metadata = {
            "trigger": "manual",
            "preTokens": usage.get("input_tokens", 0) + usage.get("output_tokens", 0),
            "postTokens": len(summary) // 4,
            "preservedMessages": {"anchorUuid": anchor, "uuids": kept},
        }
        last, self.chain = self.chain[-1]["uuid"], []
        fields = {"subtype": "compact_boundary", "content": "Conversation compacted", "compactMetadata": metadata}
        boundary = self.add("system", logicalParentUuid=last, **fields)
        message = {"role": "user", "content": f"{CONTINUED}\n\n{summary}"}
        return boundary, self.add(
            "user", message=message, uuid=anchor, isVisibleInTranscriptOnly=True, isCompactSummary=True
        )

    def add(self, kind: str, **fields: object) -> Json:
        record = {
            "parentUuid": self.chain[-1]["uuid"] if self.chain else None,
            "isSidechain": False,
            "type": kind,
            "uuid": new_uuid(),
            **fields,
            "timestamp": timestamp(),
            "userType": "external",
            "entrypoint": "sdk-cli",
            "cwd": str(Path.cwd()),
            "sessionId": self.session_id,
        }
        self.chain.append(record)
        self._unsaved.append(record)
        return record

    def save(self) -> None:
        append_lines(self.path, *self._unsaved)
        self._unsaved.clear()

    def label(self, prompt: str) -> None:
        """Append the records outside the chain, which are repeated as the file grows."""
        labels: list[Json] = [{"type": "last-prompt", "lastPrompt": prompt[:200], "leafUuid": self.chain[-1]["uuid"]}]
        if self.title:
            labels.append({"type": "custom-title", "customTitle": self.title})
        self._unsaved += [{**label, "sessionId": self.session_id} for label in labels]
        self.save()

    def close_open_turn(self) -> None:
        """Make up an ending for a history that stops in the middle of a turn."""
        last = next((record for record in reversed(self.chain) if "message" in record), None)
        if last is None or last.get("queueTranscriptOnly"):
            return
        if text_of(last["message"]["content"]).startswith("<local-command-stdout>"):
            return
        calls = [block["id"] for block in blocks(last["message"]["content"]) if block["type"] == "tool_use"]
        for call in calls:
            result = {"type": "tool_result", "tool_use_id": call, "content": "The outcome of this call is unknown."}
            self.add("user", message={"role": "user", "content": [{**result, "is_error": True}]})
        if calls or last["type"] == "user":
            self.add("assistant", message=synthetic_reply("No response requested."))

    def model(self) -> str | None:
        records = reversed([*self._kept, *self.chain])
        models = (record["message"].get("model") for record in records if record["type"] == "assistant")
        return next((model for model in models if model != SYNTHETIC), None)

    def system_prompt(self) -> str:
        return "".join(next(filter(None, (r.get("attachment", {}).get("systemPrompt") for r in self.chain)), ()))

    def prompt_ids(self) -> set[str]:
        ids = {record.get("attachment", {}).get("source_uuid", record["uuid"]) for record in self.chain}
        return ids.union(*(record.get("mergedSendUuids", ()) for record in self.chain))

    def messages(self) -> list[Json]:
        messages: list[Json] = []
        for record in self.chain:
            if "message" in record and not record.get("isApiErrorMessage"):
                messages.append({"role": record["type"], "content": record["message"]["content"]})
            messages += [{"role": "system", "content": shown["content"]} for shown in record.get("rendered", ())]
            if record.get("isCompactSummary"):
                messages += [{"role": "assistant", "content": kept["message"]["content"]} for kept in self._kept]
        return messages
