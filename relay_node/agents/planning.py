"""The first half of the spawn path: check a request, and decide the agent's profile, conversation and folder.

Nothing here changes anything. The checks run in the order that the protocol promises.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
import msgspec

from relay_node.access.bounds import UNBOUNDED, Bounds
from relay_node.agents.isolating import Original, original_for
from relay_node.agents.memory import Expected
from relay_node.agents.sources import CHECK_SECONDS, FOR_SPAWN, Source, Sources, lookup_limit
from relay_node.agents.worktrees import Worktrees
from relay_node.conversations.catalog import MIN_PREFIX_LENGTH, reading
from relay_node.conversations.unfinished import Unfinished
from relay_node.harnesses.interface import Fork, Harness, Inheritance, Profile, Resume, Transcript, Transcripts
from relay_node.harnesses.program import HarnessError
from relay_node.home import expand
from relay_node.permissions import check_ceiling, narrower
from relay_node.settings import Settings
from relay_node.workspaces.git import WorkspaceError
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import Notice, Origin, SpawnParams

# These concern a transcript's guess at the permissions. For an agent, the roster knows.
PERMISSION_GUESSES = ("permissions_unknown", "restriction_not_carried")
_MAYBE_HELD = Notice(
    "maybe_held", "This harness does not say whether a terminal has the conversation open. If one has, close it."
)
_KEPT_IN = Notice(
    "permissions_capped", "The source has `full` permissions. To keep it in its worktree, the fork has `edit`."
)
_UNCONFINED = Notice(
    "not_confined", "With `full` permissions, nothing stops the fork's commands from changing the source's files."
)


@dataclass(frozen=True)
class Plan:
    cli: str
    home: Path
    cwd: Path
    profile: Profile
    name_stem: str
    origin: Resume | Fork | None = None
    forked_from: Origin | None = None
    expected: Expected = field(default_factory=Expected)
    unfinished: Unfinished | None = None
    warnings: tuple[Notice, ...] = ()
    original: Original | None = None
    """For an isolated fork, the files of `cwd` that it gets a copy of."""


class Planner:
    def __init__(
        self, settings: Settings, harnesses: Mapping[str, Harness], sources: Sources, worktrees: Worktrees
    ) -> None:
        self._settings = settings
        self._harnesses = harnesses
        self._sources = sources
        self._worktrees = worktrees
        self._user_home = worktrees.home.user_home

    async def plan(self, params: SpawnParams, bounds: Bounds = UNBOUNDED) -> Plan:
        check_ceiling(params.permissions, self._settings.permission_ceiling, ErrorCode.SPAWN_INVALID_INPUT)
        cli = params.cli and names.folded(params.cli)
        if params.source is None:
            return await self._plan_new(params, cli or "")
        if cli:
            await self._check_can_fork(cli)
        with lookup_limit(FOR_SPAWN):
            source = await self._sources.find(params.source, FOR_SPAWN, cli)
            await self._check_can_fork(source.cli)
            branch = await self._sources.branch_of(source, params.fork_branch, FOR_SPAWN)
            transcript = await reading(lambda: self._check_source(branch, params, cli))
        # Not part of the lookup: this reads the whole history, which takes long for a large one on a slow disk.
        with lookup_limit(FOR_SPAWN, CHECK_SECONDS):
            plan = await reading(lambda: self._plan_from(branch, transcript, params))
        return await self._with_files(plan, left_branch=branch.left) if params.worktree else plan

    async def _with_files(self, plan: Plan, *, left_branch: bool) -> Plan:
        before = plan.expected.cut_before.id if plan.expected.cut_before else None
        try:
            original = await anyio.to_thread.run_sync(
                lambda: original_for(self._worktrees, plan.cwd, before, earlier=left_branch or bool(before))
            )
        except WorkspaceError as error:
            raise _unavailable(error.reason, f"There can be no isolated fork. {error}") from None
        return replace(plan, original=original, warnings=(*plan.warnings, *original.warnings))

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
            known = ", ".join(self._harnesses)
            raise RelayError(ErrorCode.SPAWN_FORK_UNSUPPORTED, f"This node cannot fork {cli}. It knows {known}.")
        try:
            await self._harnesses[cli].program.version()
        except HarnessError as error:
            raise RelayError(ErrorCode.SPAWN_FORK_UNSUPPORTED, str(error)) from None

    def _check_source(self, source: Source, params: SpawnParams, cli: str | None) -> Transcript:
        transcript = _usable_transcript(source, self._harnesses[source.cli].transcripts, cli)
        cwd = Path(source.cwd).resolve()
        if params.cwd and self._folder(params.cwd) != cwd:
            raise _invalid(f"{source.name} works in {cwd}, and so must this agent. Leave `cwd` out.")
        return transcript

    def _plan_from(self, source: Source, transcript: Transcript, params: SpawnParams) -> Plan:
        reader, cwd = self._harnesses[source.cli].transcripts, Path(source.cwd).resolve()
        try:
            inheritance = inheritance_before(reader, transcript, params.fork_before)
        except LookupError:
            raise no_fork_point(ErrorCode.SPAWN_INVALID_INPUT, params.fork_before or "", source.name) from None
        profile, warnings = self._profile(source, inheritance, params)
        stem = source.name if source.agent else names.agent_name_from(source.name if source.titled else cwd.name)
        stem = stem or source.cli
        if params.adopt:
            if source.agent:
                raise _invalid(f"That conversation is on the roster already, as {source.name}. Send to it, or fork it.")
            if reader.when_unreported == "unknown":
                warnings.append(_MAYBE_HELD)
            return Plan(source.cli, transcript.home, cwd, profile, stem, Resume(transcript), warnings=tuple(warnings))
        nothing_before = inheritance.cut_before and not inheritance.mark
        expected = Expected.of(reader, transcript, inheritance.cut_before)
        # Copying and setting up take time, and the conversation must not run ahead of the files.
        mark = reader.tip(transcript) if params.worktree and not inheritance.cut_before else inheritance.mark
        return Plan(
            source.cli,
            transcript.home,
            cwd,
            profile,
            f"{stem}-fork",
            None if nothing_before else Fork(transcript, mark),
            Origin(source.agent.record.id if source.agent else None, source.name, transcript.session_id),
            expected,
            None if params.fork_before else source.unfinished(reader),
            tuple(warnings),
        )

    def _profile(self, source: Source, inheritance: Inheritance, params: SpawnParams) -> tuple[Profile, list[Notice]]:
        inherited = source.agent.profile if source.agent else inheritance.profile
        warnings = list(inheritance.warnings)
        if source.agent or params.permissions:
            warnings = [warning for warning in warnings if warning.code not in PERMISSION_GUESSES]
        level = params.permissions or narrower(inherited.permissions, self._settings.permission_ceiling)
        if not params.permissions and level != inherited.permissions:
            message = f"The source has `{inherited.permissions}` permissions; this computer's ceiling is `{level}`."
            warnings.append(Notice("permissions_capped", message))
        if params.worktree and level == "full":
            level = params.permissions or "edit"
            warnings.append(_UNCONFINED if params.permissions else _KEPT_IN)
        chosen = {"model": params.model or inherited.model, "effort": params.effort or inherited.effort}
        return msgspec.structs.replace(inherited, permissions=level, **chosen), warnings

    def _folder(self, cwd: str) -> Path:
        try:
            return Path(bytes(expand(cwd, self._user_home).resolve()).decode())
        except UnicodeError:
            raise _invalid(f"{cwd} leads to a folder whose name is not UTF-8. Rename that.") from None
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


def inheritance_before(reader: Transcripts, transcript: Transcript, before: str | None) -> Inheritance:
    """`before` is a message's id, or enough of its start. Raises LookupError if it is no fork point. It blocks."""
    wanted = before and names.folded(before)
    try:
        return reader.inheritance(transcript, wanted)
    except LookupError:
        ids = {m.id for m in reader.messages(transcript) if m.forkable and wanted and m.id.startswith(wanted)}
        if len(ids) != 1 or len(wanted or "") < MIN_PREFIX_LENGTH:
            raise
    return reader.inheritance(transcript, ids.pop())


def no_fork_point(code: ErrorCode, id: str, name: str) -> RelayError:
    return RelayError(code, f"{id} is no fork point of {name}. `relay-node history` marks those that are.")


def _invalid(message: str) -> RelayError:
    return RelayError(ErrorCode.SPAWN_INVALID_INPUT, message)


def _unavailable(reason: str, message: str) -> RelayError:
    return RelayError(ErrorCode.SPAWN_FORK_UNAVAILABLE, message, reason=reason)
