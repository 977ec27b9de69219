"""The node's own record of such an agent's conversations, since it knows nothing of the agent's files."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from relay_node.harnesses import jsonl
from relay_node.harnesses.acp.history import AcpHistory, Heading, Record
from relay_node.harnesses.acp.margins import Margins, append
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.session import Blank
from relay_node.profiles.profile import Profile


class Line(msgspec.Struct, omit_defaults=True):
    """The newest word on each field counts, and so does the newest record with each id.

    `session` is the agent's own id for a conversation that has all of this one.
    """

    cwd: str | None = None
    born: float | None = None
    title: str | None = None
    session: str | None = None
    record: Record | None = None


_LINE = msgspec.json.Decoder(Line)


class Journals(AcpHistory):
    when_unreported = "closed"

    def __init__(self, name: str, margins: Margins) -> None:
        super().__init__(name, margins)
        self._name = name
        self._folder = margins.folder

    def file_of(self, conversation: str) -> Path:
        return self._folder / f"{conversation}.jsonl"

    def add(self, conversation: str, line: Line) -> None:
        append(self.file_of(conversation), [line])

    def scan(self) -> list[Transcript]:
        paths = map(jsonl.path_of, jsonl.files_in(str(self._folder), ".jsonl"))
        return [Transcript(self._name, self._folder, path.stem, path) for path in paths]

    def find(self, home: Path, session_id: str) -> list[Transcript]:
        path = self.file_of(session_id)
        return (
            [Transcript(self._name, self._folder, session_id, path)]
            if path.stem == session_id and path.exists()
            else []
        )

    def about(self, transcript: Transcript) -> Line:
        return _about(transcript.path)

    def heading(self, transcript: Transcript) -> Heading:
        about = self.about(transcript)
        return Heading(about.cwd or "", about.title, about.born or 0)

    def records(self, transcript: Transcript, *, oldest_first: bool = False) -> Iterator[Record]:
        places = _places(transcript.path)
        for offset in places if oldest_first else reversed(places):
            _, text = next(jsonl.lines_forward(transcript.path, offset))
            if (line := jsonl.decode(text, _LINE)) and line.record:
                yield line.record

    def profile(self, transcript: Transcript) -> Profile:
        return Profile("ask")


def lines(records: Iterable[Record], blank: Blank) -> Iterator[bytes]:
    yield msgspec.json.encode(Line(str(blank.cwd), time.time()))
    yield from (msgspec.json.encode(Line(record=record)) for record in records)


@jsonl.cached_until_changed
def _about(path: Path) -> Line:
    known: dict[str, object] = {}
    for _, text in jsonl.lines_forward(path):
        if not text.startswith(b'{"record"') and (line := jsonl.decode(text, _LINE)):
            known |= msgspec.to_builtins(line)
    return msgspec.convert(known, Line)


@jsonl.cached_until_changed
def _places(path: Path) -> list[int]:
    lines = ((offset, jsonl.decode(text, _LINE)) for offset, text in jsonl.lines_forward(path))
    return list({line.record.id: offset for offset, line in lines if line and line.record}.values())
