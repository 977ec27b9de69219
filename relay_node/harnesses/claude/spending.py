"""The tokens in Claude Code's transcripts."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.claude import records
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.spending import Meter, Spend


class _Reply(msgspec.Struct):
    id: str | None = None
    model: str | None = None
    usage: records.Usage | None = None


class _Record(msgspec.Struct, rename="camel"):
    type: str
    uuid: str | None = None
    timestamp: str | None = None
    session_id: str | None = None
    request_session_id: str | None = None
    """Newer versions add it to a reply when they copy that."""
    message: _Reply | None = None


_RECORD = msgspec.json.Decoder(_Record)


class ClaudeMeter(Meter):
    def take(self, line: bytes) -> Spend | None:
        if (self.has_begun and b'"usage"' not in line) or not (record := jsonl.decode(line, _RECORD)):
            return None
        at, reply = display.seconds(record.timestamp), record.message
        self.born = self.born or at  # A fork notes its first prompt before it copies anything.
        if not reply or self.is_inherited(at) or record.request_session_id not in (None, record.session_id):
            return None
        if not (record.type == "assistant" and at and (used := reply.usage)):
            return None
        return Spend(reply.id or record.uuid or str(at), at, reply.model or "", used.counted)


def subagents_in(home: Path) -> Iterator[Transcript]:
    """Each under the id of the conversation that started it."""
    for project in jsonl.files_in(f"{home}/projects"):
        for folder in (entry for entry in jsonl.files_in(project.path) if entry.is_dir()):
            for file in jsonl.files_below(f"{folder.path}/subagents"):
                if file.name.endswith(".jsonl"):
                    yield Transcript("claude", home, folder.name, jsonl.path_of(file))
