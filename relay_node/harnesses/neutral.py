"""A conversation in the form that no harness owns. Each adapter reads and writes it, so no code knows a pair."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta
from msgspec.structs import replace

BYTES_PER_TOKEN = 3
"""Fewer than prose has, since code and other scripts have fewer."""
MAX_TEXT_BYTES = 2_000_000
MAX_PICTURES = 20
MAX_PICTURE_BYTES = 6_000_000
"""Of all pictures together, in base64."""
MAX_ONE_PICTURE_BYTES = 5_000_000
_PICTURE_WEIGHT = 1600 * BYTES_PER_TOKEN
_ENTRY_WEIGHT = 100
_SHORT_BYTES = 400
_Count = Annotated[int, Meta(ge=0)]
_Short = Annotated[str, Meta(max_length=200)]


class Picture(msgspec.Struct, frozen=True, gc=False):
    media_type: Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
    data: Annotated[str, Meta(pattern=r"^[A-Za-z0-9+/]+=*\Z")]


class Entry(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Something that the model remembers. A `tool` has its input in `text`, and a `note` is a remark by the harness.

    A `summary` stands for all that was compacted. With no text, it marks a compaction whose summary cannot be read.
    """

    role: Literal["user", "assistant", "tool", "note", "summary"]
    text: str
    id: _Short = ""
    at: float | None = None
    tool: _Short = ""
    status: Literal["running", "done", "failed"] = "done"
    output: str = ""
    pictures: tuple[Picture, ...] = ()
    shortened: bool = False

    @property
    def weight(self) -> int:
        """About how much of a window it takes, in bytes of text."""
        text = sum(len(part.encode()) for part in (self.text, self.output, self.tool))
        return text + len(self.pictures) * _PICTURE_WEIGHT + _ENTRY_WEIGHT


class Losses(msgspec.Struct, omit_defaults=True):
    """What has been dropped on the way. `steps` are replies and tool calls of a turn that is kept in part."""

    turns: _Count = 0
    steps: _Count = 0
    pictures: _Count = 0
    unreadable_summary: bool = False


class Recollection(msgspec.Struct, frozen=True):
    """What a model of the harness `cli` remembers, oldest first. It is never larger than the limits above.

    `gap` is the place among the entries where older ones were dropped.
    """

    cli: _Short
    label: _Short
    entries: tuple[Entry, ...] = ()
    losses: Losses = msgspec.field(default_factory=Losses)
    gap: _Count | None = None

    @property
    def weight(self) -> int:
        return sum(entry.weight for entry in self.entries)

    def fitted(self, newest_first: Iterable[Entry], budget: int = MAX_TEXT_BYTES, *, pictures: bool = True) -> Self:
        """With these entries, in at most `budget` bytes. However many come, it holds little more than that."""
        fitting = _Fitting(min(budget, MAX_TEXT_BYTES), MAX_PICTURES if pictures else 0, replace(self.losses))
        for entry in newest_first:
            fitting.add(entry)
        entries, gap = fitting.result()
        return replace(self, entries=entries, losses=fitting.losses, gap=self.gap if gap is None else gap)

    def lines(self) -> Iterator[bytes]:
        """To send it elsewhere: a header, then the entries from the newest back."""
        for value in (replace(self, entries=()), *reversed(self.entries)):
            yield msgspec.json.encode(value) + b"\n"

    @classmethod
    def from_lines(cls, lines: Iterable[bytes]) -> Self:
        """It trusts nothing in them. Raises ValueError if they are not what `lines` gives."""
        rest, decoder = iter(lines), msgspec.json.Decoder(Entry)
        try:
            return msgspec.json.decode(next(rest, b""), type=cls).fitted(map(decoder.decode, rest))
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"The converted conversation is damaged: {error}") from None


def picture(media_type: object, data: object) -> Picture | None:
    """None for one that a provider would refuse, and with it every later request."""
    try:
        return msgspec.convert({"media_type": media_type, "data": data}, Picture)
    except msgspec.ValidationError:
        return None


class _Fitting:
    """Takes entries newest first. Old tool output gives way first, and then the oldest turns.

    The newest tenth is never shortened for room. The summary, or else the first request, is kept to the last.
    """

    def __init__(self, budget: int, pictures: int, losses: Losses) -> None:
        self.losses = losses
        self._budget = budget
        self._pictures, self._picture_bytes = pictures, MAX_PICTURE_BYTES
        self._kept: list[Entry] = []
        self._weight = 0
        self._long_calls: list[int] = []
        self._is_full = False
        self._summary: Entry | None = None
        self._first_request: Entry | None = None
        self._cut_request: Entry | None = None
        """Of the turn that did not fit whole."""
        self._dropped = 0

    def add(self, entry: Entry) -> None:
        if entry.role == "summary" and not entry.text:
            self.losses.unreadable_summary = True
        elif entry.role == "summary":
            self._summary = self._summary or entry
            if not self._is_full:
                self._keep(entry)
        elif self._is_full:
            self._drop(entry)
        else:
            self._keep(entry)

    def result(self) -> tuple[tuple[Entry, ...], int | None]:
        """Oldest first, and the place of the gap."""
        if not self._is_full:
            return tuple(reversed(self._kept)), None
        # Room for the two entries that open it, and then on to where a turn begins, if any whole one is left.
        while self._kept and self._weight > self._budget - 2 * (self._budget // 8 + 2 * _ENTRY_WEIGHT):
            self._drop_oldest()
        if any(entry.role == "user" for entry in self._kept):
            while self._kept[-1].role != "user":
                self._drop_oldest()
            self._cut_request = None
        elif self._cut_request:
            self.losses.steps += self._dropped
        opening = self._summary or self._first_request
        wanted = (None if opening is self._cut_request or opening in self._kept else opening, self._cut_request)
        heads = [_cut(replace(entry, pictures=()), self._budget // 8) for entry in wanted if entry]
        self.losses.turns -= sum(head.role == "user" for head in heads)
        return (*heads, *reversed(self._kept)), len(heads)

    def _keep(self, entry: Entry) -> None:
        entry = _cut(self._with_pictures_that_fit(entry), self._budget // (8 if entry.role == "tool" else 2))
        if entry.role == "tool" and self._weight > self._budget // 10:
            self._long_calls.append(len(self._kept))
        self._kept.append(entry)
        self._weight += entry.weight
        while self._weight > self._budget and self._long_calls:
            long = self._kept[place := self._long_calls.pop()]
            short = self._kept[place] = _cut(replace(long, pictures=()), 2 * _SHORT_BYTES)
            self.losses.pictures += len(long.pictures)
            self._weight -= long.weight - short.weight
        self._is_full = self._weight > self._budget

    def _with_pictures_that_fit(self, entry: Entry) -> Entry:
        kept: list[Picture] = []
        for each in entry.pictures:
            has_room = len(kept) < self._pictures and (len(kept) + 1) * _PICTURE_WEIGHT <= self._budget // 4
            if has_room and len(each.data) <= min(self._picture_bytes, MAX_ONE_PICTURE_BYTES):
                kept.append(each)
                self._picture_bytes -= len(each.data)
        self._pictures -= len(kept)
        self.losses.pictures += len(entry.pictures) - len(kept)
        return entry if len(kept) == len(entry.pictures) else replace(entry, pictures=tuple(kept))

    def _drop(self, entry: Entry) -> None:
        """It is older than all that were dropped so far."""
        self.losses.pictures += len(entry.pictures)
        if entry.role == "user":
            self.losses.turns += 1
            self._first_request, self._cut_request = entry, self._cut_request or entry
        elif self._cut_request is None:
            self._dropped += 1

    def _drop_oldest(self) -> None:
        """Of those that were kept, so it is newer than all that were dropped so far."""
        self._weight -= (entry := self._kept.pop()).weight
        self.losses.pictures += len(entry.pictures)
        if entry.role == "user":
            self.losses.turns += 1
            self._first_request, self._cut_request, self._dropped = self._first_request or entry, entry, 0
        elif entry.role != "summary":
            self._dropped += 1


def _cut(entry: Entry, limit: int) -> Entry:
    """A call's input and its output each get at least half of `limit`."""
    output = _both_ends(entry.output, max(limit // 2, limit - len(entry.text.encode())))
    text = _both_ends(entry.text, limit - len(output.encode()))
    is_whole = text is entry.text and output is entry.output
    return entry if is_whole else replace(entry, text=text, output=output, shortened=True)


def _both_ends(text: str, limit: int) -> str:
    """The start says what it is, and the end how it went."""
    if len(text) <= limit and len(text.encode()) <= limit:
        return text
    half = max(1, limit // 2 - 20)
    start = text[:half].encode()[:half].decode(errors="ignore")
    end = text[-half:].encode()[-half:].decode(errors="ignore")
    return f"{start}\n[… the middle is left out …]\n{end}"
