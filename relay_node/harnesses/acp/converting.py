"""These agents' conversations, to and from the neutral form."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from relay_node.harnesses.acp.history import BY_NO_MODEL, AcpHistory, Record
from relay_node.harnesses.acp.margins import Margins
from relay_node.harnesses.converter import Converter, Room, Said, entries_in, with_replies_joined
from relay_node.harnesses.history import Transcript
from relay_node.harnesses.neutral import Entry
from relay_node.harnesses.session import Blank
from relay_node.profiles.profile import Profile


@dataclass
class AcpConverter(Converter):
    _history: AcpHistory
    _margins: Margins
    _lines: Callable[[Iterable[Record], Blank], Iterator[bytes]]
    instruction_files: tuple[str, ...] = ()
    _rules: Callable[[Path, Path], list[Path]] = lambda home, cwd: []
    _takes_pictures: bool = True

    def read(self, transcript: Transcript, mark: str | None) -> Iterator[Entry]:
        summaries: list[Record] = []
        remembered = _remembered(self._history.records_to(transcript, mark), summaries)
        shown = self._history.shown(remembered, self._margins.read(transcript.session_id))
        yield from entries_in((message, record.pictures if message.role == "user" else ()) for message, record in shown)
        yield from (Entry("summary", summary.words, at=summary.at) for summary in summaries)

    def write(self, messages: Sequence[Said], blank: Blank) -> Iterator[bytes]:
        return self._lines(_records(messages), blank)

    def own_rules(self, home: Path, cwd: Path) -> list[Path]:
        return self._rules(home, cwd)

    def room(self, profile: Profile) -> Room:
        return Room(pictures=self._takes_pictures)


def _remembered(newest_first: Iterable[Record], summaries: list[Record]) -> Iterator[Record]:
    """Back to what the newest summary stands for. That is put in `summaries`."""
    for record in newest_first:
        if record.role != "summary":
            yield record
        elif not summaries:
            summaries.append(record)
        if summaries and summaries[0].kept_from in (None, record.id):
            return


def _records(messages: Sequence[Said]) -> Iterator[Record]:
    for said, texts in with_replies_joined(messages):
        if said.role == "assistant":
            yield Record(said.id, said.role, said.at, texts, model=BY_NO_MODEL)
        else:
            yield Record(said.id, said.role, said.at, texts, pictures=list(said.pictures), name=said.id)
