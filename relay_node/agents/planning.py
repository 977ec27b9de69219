"""The first half of the spawn path: check a request, and decide the agent's profile, conversation and folder.

Nothing here changes anything. The checks run in the order that the protocol promises.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from relay_node.agents.sources import FOR_SPAWN, Source, Sources, lookup_limit
from relay_node.conversations.catalog import reading
from relay_node.harnesses import display
from relay_node.harnesses.interface import Fork, Harness, Inheritance, Profile, Resume, Transcript, Transcripts
from relay_node.harnesses.program import HarnessError
from relay_node.home import expand
from relay_node.permissions import check_ceiling, narrower
from relay_node.settings import Settings
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import Message, Notice, Origin, SpawnParams

# These concern a transcript's guess at the permissions. For an agent, the roster knows.
_PERMISSION_GUESSES = ("permissions_unknown", "restriction_not_carried")


@dataclass(frozen=True)
class Plan:
    cli: str
    home: Path
    cwd: Path
    profile: Profile
    name_stem: str
    origin: Resume | Fork | None = None
    forked_from: Origin | None = None
    newest_inherited: Message | None = None
    cut_before: Message | None = None
    warnings: tuple[Notice, ...] = ()


class Planner:
    def __init__(self, settings: Settings, harnesses: Mapping[str, Harness], sources: Sources, user_home: Path) -> None:
        self._settings = settings
        self._harnesses = harnesses
        self._sources = sources
        self._user_home = user_home

    async def plan(self, params: SpawnParams) -> Plan:
        if params.worktree:
            raise _invalid("This node cannot give a fork a worktree of its own. Leave `worktree` out.")
        check_ceiling(params.permissions, self._settings.permission_ceiling, ErrorCode.SPAWN_INVALID_INPUT)
        cli = params.cli and names.folded(params.cli)
        if params.source is None:
            return await self._plan_new(params, cli or "")
        if cli:
            await self._check_can_fork(cli)
        with lookup_limit(FOR_SPAWN):
            source = await self._sources.find(params.source, FOR_SPAWN, cli)
            await self._check_can_fork(source.cli)
            return await reading(lambda: self._plan_from(source, params, cli))

    async def _plan_new(self, params: SpawnParams, cli: str) -> Plan:
        if cli not in self._harnesses:
            raise _invalid(f"`cli` is one of {', '.join(self._harnesses)}, not {cli}.")
        cwd = await reading(lambda: self._folder(params.cwd or ""))
        if not await reading(cwd.is_dir):
            raise _invalid(f"{cwd} is not a folder on this computer.")
        level = params.permissions or narrower(self._settings.default_permissions, self._settings.permission_ceiling)
        home = self._harnesses[cli].program.homes[0]
        return Plan(cli, home, cwd, Profile(level, params.model, params.effort), names.agent_name_from(cwd.name) or cli)

    async def _check_can_fork(self, cli: str) -> None:
        if cli not in self._harnesses:
            known = " and ".join(self._harnesses)
            raise RelayError(ErrorCode.SPAWN_FORK_UNSUPPORTED, f"This node cannot fork {cli}. It knows {known}.")
        try:
            await self._harnesses[cli].program.version()
        except HarnessError as error:
            raise RelayError(ErrorCode.SPAWN_FORK_UNSUPPORTED, str(error)) from None

    def _plan_from(self, source: Source, params: SpawnParams, cli: str | None) -> Plan:
        reader = self._harnesses[source.cli].transcripts
        transcript = _usable_transcript(source, reader, cli)
        cwd = Path(source.cwd).resolve()
        if params.cwd and self._folder(params.cwd) != cwd:
            raise _invalid(f"{source.name} works in {cwd}, and so must this agent. Leave `cwd` out.")
        try:
            inheritance = reader.inheritance(transcript, params.fork_before and names.folded(params.fork_before))
        except LookupError:
            raise _invalid(
                f"{params.fork_before} is no fork point of {source.name}. `relay-node history` marks those that are."
            ) from None
        profile, warnings = self._profile(source, inheritance, params)
        stem = source.name if source.agent else names.agent_name_from(source.name if source.titled else cwd.name)
        stem = stem or source.cli
        if params.adopt:
            _check_adoptable(source, transcript, reader)
            return Plan(source.cli, transcript.home, cwd, profile, stem, Resume(transcript), warnings=tuple(warnings))
        if inheritance.mark and not params.fork_before:
            warnings.append(
                Notice("source_busy", f"{source.name} is in the middle of a turn, so the fork starts from before it.")
            )
        nothing_before = inheritance.cut_before and not inheritance.mark
        return Plan(
            source.cli,
            transcript.home,
            cwd,
            profile,
            f"{stem}-fork",
            None if nothing_before else Fork(transcript, inheritance.mark),
            Origin(source.agent.record.id if source.agent else None, source.name, transcript.session_id),
            _newest_inherited(reader, transcript, inheritance.cut_before),
            inheritance.cut_before,
            tuple(warnings),
        )

    def _profile(self, source: Source, inheritance: Inheritance, params: SpawnParams) -> tuple[Profile, list[Notice]]:
        inherited = source.agent.profile if source.agent else inheritance.profile
        warnings = list(inheritance.warnings)
        if source.agent or params.permissions:
            warnings = [warning for warning in warnings if warning.code not in _PERMISSION_GUESSES]
        level = params.permissions or narrower(inherited.permissions, self._settings.permission_ceiling)
        if not params.permissions and level != inherited.permissions:
            message = f"The source has `{inherited.permissions}` permissions; this computer's ceiling is `{level}`."
            warnings.append(Notice("permissions_capped", message))
        chosen = {"model": params.model or inherited.model, "effort": params.effort or inherited.effort}
        return msgspec.structs.replace(inherited, permissions=level, **chosen), warnings

    def _folder(self, cwd: str) -> Path:
        try:
            return expand(cwd, self._user_home).resolve()
        except (OSError, RuntimeError) as error:
            raise _invalid(f"{cwd} cannot be used as a folder: {error}.") from None


def _usable_transcript(source: Source, reader: Transcripts, cli: str | None) -> Transcript:
    name, transcript = source.name, source.transcript
    if transcript and transcript.archived:
        raise _unavailable("archived", f"{name} is archived. Run `codex unarchive {transcript.session_id}` first.")
    if cli and cli != source.cli:
        raise _unavailable("unowned", f"{name} is a {source.cli} conversation, not a {cli} one. Leave `cli` out.")
    if source.cwd and not Path(source.cwd).is_dir():
        raise _unavailable("folder_missing", f"{name}'s folder, {source.cwd}, no longer exists. Put it back first.")
    if not transcript or not source.cwd or not any(reader.messages(transcript)):
        raise _unavailable(
            "no_history", f"Nothing has been said in {name} yet. Send it a message, or spawn a new agent."
        )
    return transcript


def _check_adoptable(source: Source, transcript: Transcript, reader: Transcripts) -> None:
    if source.agent:
        raise _invalid(f"That conversation is on the roster already, as {source.name}. Send to it, or fork it.")
    if transcript in reader.live():
        raise _unavailable("held", f"{source.name} is open in another process. Close it there, or fork it instead.")


def _newest_inherited(reader: Transcripts, transcript: Transcript, cut_before: Message | None) -> Message | None:
    """Pick the message that proves a fork has its history: the last prompt, unless a compaction came after it."""
    messages = reader.messages(transcript)
    if cut_before:
        next((message for message in messages if message.id == cut_before.id), None)
    return next((m for m in messages if m.forkable or (m.role, m.text) == ("note", display.COMPACTED)), None)


def _invalid(message: str) -> RelayError:
    return RelayError(ErrorCode.SPAWN_INVALID_INPUT, message)


def _unavailable(reason: str, message: str) -> RelayError:
    return RelayError(ErrorCode.SPAWN_FORK_UNAVAILABLE, message, reason=reason)
