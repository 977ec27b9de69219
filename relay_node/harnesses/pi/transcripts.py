"""Pi's conversations on disk."""

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from relay_node.harnesses import display, jsonl
from relay_node.harnesses.history import Birth, Branch, Context, History, Inheritance, Summary, Transcript
from relay_node.harnesses.pi import levels, messages, settings, tree
from relay_node.harnesses.pi.arguments import model_name
from relay_node.harnesses.pi.entries import Entry, read_entry, read_header
from relay_node.harnesses.pi.installed import Installed
from relay_node.harnesses.pi.presence import Presence, Present
from relay_node.harnesses.pi.tree import Chain
from relay_node.harnesses.spending import Meter, total
from relay_node.process import processes
from relay_node.profiles.profile import Profile
from relay_protocol.messages import ConversationState, Level, Message, Notice, Usage

START = "start"
"""The mark of the place before every entry. Any other mark is the id of the last entry to keep."""

_FILE_NAME = re.compile(r"[^_]+_(?P<id>.+)\.jsonl")
_END_BYTES = 2**20
_UNKNOWN_PERMISSIONS = Notice(
    "permissions_unknown", "Pi has no permissions of its own to inherit, so this agent asks before it changes anything."
)
_BROKEN = Notice(
    "history_incomplete",
    "The source's transcript has a damaged record, so this agent does not remember what was said before it.",
)


class PiTranscripts(History):
    # Nothing of Pi's own ties a process to a file: no lock, no open handle, nothing on its command line.

    def __init__(self, homes: list[Path], chosen_folder: Callable[[Path], Path | None], presence: Presence) -> None:
        self._presence = presence
        self._homes = homes
        self._chosen_folder = chosen_folder

    def scan(self) -> list[Transcript]:
        return [found for home in self._homes for found in self._ending_in(home, ".jsonl")]

    def find(self, home: Path, session_id: str) -> list[Transcript]:
        return [found for found in self._ending_in(home, f"_{session_id}.jsonl") if found.session_id == session_id]

    def summarize(self, transcript: Transcript, earlier: Summary | None = None) -> Summary:
        path = transcript.path
        read_to = jsonl.whole_lines_end(path)
        # Until its first prompt is written, a file is all head.
        known = earlier if earlier and earlier.first_prompt else _summarize_head(path)
        title, last_words = _summarize_tail(path, known.read_to)
        return Summary(
            known.cwd,
            known.title if title is None else title or None,
            known.first_prompt,
            last_words or known.last_words,
            read_to=read_to,
        )

    def messages(self, transcript: Transcript) -> Iterator[Message]:
        return messages.newest_first(Chain.of(transcript))

    def inheritance(self, transcript: Transcript, before: str | None) -> Inheritance:
        inherited = Chain.of(transcript)
        level = levels.recorded_in(transcript.path)
        profile = _profile_of(inherited, level or "ask")
        cut_before = mark = None
        if before:
            prompt = tree.prompt_entry(transcript.path, before)
            [cut_before], mark = messages.messages_in(prompt, {}), prompt.parent_id or START
            inherited = Chain(transcript.path, prompt.id)
        for _ in inherited.remembered():
            if inherited.broken:
                break
        warnings = () if level else (_UNKNOWN_PERMISSIONS,)
        return Inheritance(profile, (*warnings, _BROKEN) if inherited.broken else warnings, cut_before, mark)

    def tip(self, transcript: Transcript) -> str | None:
        return tree.leaf_of(transcript)

    def usage(self, transcript: Transcript, since: float) -> Usage:
        own = itertools.takewhile(
            lambda entry: (display.seconds(entry.timestamp) or since) >= since, Chain.of(transcript)
        )
        return total(entry.spent.counted for entry in own if entry.spent)

    def meter(self, transcript: Transcript) -> Meter:
        from relay_node.harnesses.pi.spending import meter_for

        return meter_for(transcript)

    def branches(self, transcript: Transcript) -> list[Branch]:
        return tree.branches_in(transcript.path)

    def context(self, transcript: Transcript) -> Context | None:
        for entry in Chain.of(transcript):
            if entry.type == "compaction":
                break
            if (said := entry.message) and said.role == "assistant" and said.usage and said.usage.tokens:
                window = said.relay_node.window if said.relay_node else None
                window = window or settings.declared_window(transcript.home, said.provider, said.model)
                return Context(said.usage.tokens, window)
        return None

    def birth(self, transcript: Transcript) -> Birth | None:
        header = read_header(transcript.path)
        parent = _FILE_NAME.fullmatch(Path(header.parent_session or "").name) if header else None
        return Birth(parent["id"], display.seconds(header.timestamp) or 0) if header and parent else None

    def is_held(self, transcript: Transcript, own_pid: int | None) -> bool:
        place = (str(transcript.home), transcript.session_id)
        holders = (each.pid for each in self._presence.all() if (each.home, each.conversation) == place)
        return any(own_pid is None or not processes.is_within(pid, own_pid) for pid in holders)

    def live(self) -> dict[Transcript, ConversationState]:
        return {transcript: present.state for transcript, present in self._open()}

    def holders(self) -> dict[Transcript, int | None]:
        return {transcript: present.pid for transcript, present in self._open()}

    def unreported_state(self, transcript: Transcript) -> ConversationState:
        return "unknown" if _watched_since(transcript.home) is None else "closed"

    def may_be_open_unseen(self, transcript: Transcript) -> bool:
        """A Pi that was started before the install has no extension, and can last until the computer restarts."""
        if (since := _watched_since(transcript.home)) is None:
            return True
        header = read_header(transcript.path)
        began = display.seconds(header.timestamp) if header else None
        return max(began or 0, psutil.boot_time()) < since

    def _open(self) -> Iterator[tuple[Transcript, Present]]:
        """Of two terminals on one conversation, one that is busy comes last."""
        for present in sorted(self._presence.all(), key=lambda present: present.state != "idle"):
            if (home := Path(present.home)) in self._homes:
                yield from ((transcript, present) for transcript in self.find(home, present.conversation))

    def _ending_in(self, home: Path, ending: str) -> Iterator[Transcript]:
        folders = [project.path for project in jsonl.files_in(str(home / "sessions"))]
        if (chosen := self._chosen_folder(home)) and str(chosen) not in folders:
            folders.append(str(chosen))
        for folder in folders:
            for file in jsonl.files_in(folder, ending):
                if (name := _FILE_NAME.fullmatch(file.name)) and file.is_file():
                    yield Transcript("pi", home, name["id"], jsonl.path_of(file))


def _watched_since(home: Path) -> float | None:
    """Since when a terminal that starts there says what it has open."""
    copy = Installed(home)
    return None if (since := copy.since()) is None or copy.why_not_loaded() else since


def _summarize_head(path: Path) -> Summary:
    header = read_header(path)
    title, first_prompt = None, ""
    for offset, line in jsonl.lines_forward(path):
        if entry := read_entry(line):
            title = entry.name if entry.type == "session_info" else title
            first_prompt = messages.words_in(entry, "user")
        if first_prompt or offset > _END_BYTES:
            break
    # The title at the head of a fork is its source's.
    own_title = None if header and header.parent_session else title
    return Summary(header.cwd if header else "", own_title, first_prompt, "")


def _summarize_tail(path: Path, start: int) -> tuple[str | None, str]:
    """Return the newest title, which is empty if it was cleared, and the last words on the active branch."""
    title, last_words = None, ""
    child: Entry | None = None
    size = path.stat().st_size
    for offset, line in jsonl.lines_backward(path, start=start):
        if entry := read_entry(line):
            if title is None and entry.type == "session_info":
                title = entry.name or ""
            if child is None or child.parent_id == entry.id:
                child, last_words = entry, last_words or messages.words_in(entry, "assistant")
        if (title is not None and last_words) or size - offset > _END_BYTES + len(line):
            break
    return title, last_words


def _profile_of(branch: Chain, level: Level) -> Profile:
    """The model is the one that answered last, since Pi does not record a `--model` on resuming.

    But replies never name a virtual model, and nothing marks one. So a selection that has never answered is taken for
    one, if the Pi was new enough to have them.
    """
    model = effort = None
    answered: set[tuple[str, str]] = set()
    may_be_routed = True
    for entry in branch:
        effort = effort or entry.thinking_level
        if may_be_routed and (named := entry.names_model):
            if entry.message:
                model, may_be_routed = model or named, entry.message.thinking_level is not None
                answered.add(named)
            else:
                model, may_be_routed = model if named in answered else named, False
        if effort and not may_be_routed:
            break
    return Profile(level, model_name(*model), effort, model[0]) if model else Profile(level, effort=effort)
