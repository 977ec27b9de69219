"""What a Claude Code terminal that the node has opened is now.

Hooks add a line to a file of notes for each conversation and model. The rest is in what its transcript has gained.
"""

import shlex
from pathlib import Path

import msgspec
from msgspec.structs import replace

from relay_node.harnesses import jsonl
from relay_node.harnesses.claude import arguments, guard, modes
from relay_node.harnesses.claude.records import Record, messages_in
from relay_node.harnesses.claude.summary import is_filed_under, tail
from relay_node.harnesses.history import History
from relay_node.harnesses.session import Launch, Report, Resume
from relay_protocol.messages import Level

_EFFORTS = {f"/effort {effort}": effort for effort in ("low", "medium", "high", "xhigh", "max")} | {"/effort auto": ""}


class _Note(msgspec.Struct, omit_defaults=True):
    session_id: str
    source: str | None = None
    to_model: str | None = None
    # The rest are the node's own.
    size: int | None = None
    """Of the transcript, before this terminal wrote to it."""
    stands_for: dict[Level, Level] = {}
    """The level that the terminal began at, where that is not the agent's own."""


_NOTE = msgspec.json.Decoder(_Note)


class ClaudeTerminal:
    def __init__(self, history: History) -> None:
        self._history = history

    def terminal_arguments(self, launch: Launch, notes: Path) -> list[str]:
        guarded = guard.for_terminal(launch)
        if isinstance(launch.origin, Resume):
            transcript, levels = launch.origin.transcript, {guarded.profile.permissions: launch.profile.permissions}
            _add(notes, _Note(transcript.session_id, size=transcript.path.stat().st_size, stands_for=levels))
        # These join the person's own hooks, for this process alone.
        hooks = [{"hooks": [{"type": "command", "command": f"{{ cat; echo; }} >> {shlex.quote(str(notes))}"}]}]
        return arguments.for_launch(guarded, None, {"hooks": {"SessionStart": hooks, "PostModelSwitch": hooks}})

    def terminal_report(self, launch: Launch, pid: int, notes: Path) -> Report | None:
        try:
            noted = [note for line in notes.read_bytes().splitlines() if (note := jsonl.decode(line, _NOTE))]
            if not noted:
                return None
            paths = [transcript.path for transcript in self._history.find(launch.home, noted[-1].session_id)]
            path = max(paths, key=lambda path: path.stat().st_mtime, default=None)
            records = _gained(path, noted, notes) if path else []
        except OSError:
            return None  # A transcript moves when the terminal enters a worktree.
        profile = launch.profile
        if model := next((note.to_model for note in reversed(noted) if note.to_model), None):
            profile = replace(profile, model=model)
        if (effort := next((found for found in map(_effort, records) if found is not None), None)) is not None:
            profile = replace(profile, effort=effort or None)
        if mode := next((record.permission_mode for record in records if record.permission_mode), None):
            level, _ = modes.inherited_level(mode)
            profile = profile.at(noted[0].stands_for.get(level, level) if modes.level_of(mode) else level)
        # A real move takes the transcript along.
        moves = (record.relocated_cwd for record in records if record.relocated_cwd)
        folder = next((move for move in moves if path and is_filed_under(path, move)), str(launch.cwd))
        return Report(noted[-1].session_id, folder, profile)


def _gained(path: Path, noted: list[_Note], notes: Path) -> list[Record]:
    """Newest first. What a conversation held before tells of other processes."""
    own = [note for note in noted if note.session_id == noted[-1].session_id]
    size = next((note.size for note in own if note.size is not None), None)
    if size is None and own[0].source != "clear":
        _add(notes, _Note(own[0].session_id, size=(size := path.stat().st_size)))
    return list(tail(path, size or 0))


def _add(notes: Path, note: _Note) -> None:
    with notes.open("ab") as file:
        file.write(b"\n" + msgspec.json.encode(note) + b"\n")


def _effort(record: Record) -> str | None:
    """Empty for the model's own."""
    if record.model:
        return record.effort if isinstance(record.effort, str) else None
    typed = (message.text for message in messages_in(record, {}) if message.role == "user" and not message.forkable)
    return _EFFORTS.get(next(typed, ""))
