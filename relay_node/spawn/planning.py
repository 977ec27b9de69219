"""The first half of the spawn path: check a request, and decide the agent's profile, conversation and folder.

Nothing here changes anything. The checks run in the order that the protocol promises.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio
from msgspec import structs

from relay_node.access.bounds import UNBOUNDED, Bounds
from relay_node.agents.equipment import Equipment
from relay_node.agents.missing import loss_of, no_transcript
from relay_node.agents.records import FORGOTTEN, AgentRecord
from relay_node.agents.roster import MAX_STEM_LENGTH
from relay_node.conversations.catalog import reading
from relay_node.conversations.unfinished import Unfinished
from relay_node.git.repository import GitError
from relay_node.harnesses.display import title_from
from relay_node.harnesses.history import History, Inheritance, Transcript
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Beginning, Fork, Import, Resume
from relay_node.profiles.classes import Classes
from relay_node.profiles.permissions import check_ceiling, narrower
from relay_node.profiles.profile import Profile
from relay_node.spawn.checking import Expected
from relay_node.spawn.choosing import Choices, about_what_stayed, carried_over, harness_called
from relay_node.spawn.inheriting import PERMISSION_GUESSES, bounded, read_once
from relay_node.spawn.isolating import Original, original_for
from relay_node.spawn.sources import CHECK_SECONDS, FOR_SPAWN, Source, Sources, lookup_limit
from relay_node.storage.settings import Settings
from relay_node.worktrees.register import Worktrees
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol.messages import AgentClass, Message, Notice, Origin, SpawnParams

_INVALID = ErrorCode.SPAWN_INVALID_INPUT
_MAYBE_HELD = Notice(
    "maybe_held", "This harness does not say whether a terminal has the conversation open. If one has, close it."
)


@dataclass(frozen=True)
class Plan:
    cli: str
    home: Path
    cwd: Path
    profile: Profile
    name_stem: str
    origin: Beginning | None = None
    forked_from: Origin | None = None
    expected: Expected = field(default_factory=Expected)
    unfinished: Unfinished | None = None
    warnings: tuple[Notice, ...] = ()
    original: Original | None = None
    """For an isolated fork, the files of `cwd` that it gets a copy of."""
    group: str | None = None
    layers_from: AgentRecord | None = None
    """The agent whose own instructions and skills it gets a copy of."""
    instructions: str = ""
    """Its own, if its source is on another computer."""
    layers_told: str | None = None
    check_whole: Callable[[], tuple[Notice, ...]] | None = None
    widened: bool = False
    """Whether the request gives it more rights than its source has, or than a new agent gets."""
    title: str | None = None
    """As in its record, unless it is given a name."""
    last_words: str = ""
    told: tuple[str, ...] = ()
    """More lines for its brief."""

    async def late_warnings(self) -> tuple[Notice, ...]:
        """These can take as long as the harness's own start, so they are asked for during it."""
        if self.check_whole:
            # If the source has gone meanwhile, the harness will say so.
            with suppress(OSError), lookup_limit(FOR_SPAWN, CHECK_SECONDS):
                return await reading(self.check_whole)
        return ()


@dataclass
class Planner:
    _settings: Settings
    _harnesses: Mapping[str, Harness]
    _sources: Sources
    _classes: Classes
    _equipment: Equipment
    _worktrees: Worktrees

    def choices(self, params: SpawnParams, bounds: Bounds = UNBOUNDED) -> Choices:
        check_ceiling(params.permissions, self._settings.permission_ceiling, _INVALID)
        check_ceiling(params.permissions, bounds.ceiling, _INVALID)
        picked = self._classes.get(name, _INVALID) if (name := names.bare(params.agent_class or "")) else None
        return Choices(params, picked, narrower(self._settings.permission_ceiling, bounds.ceiling))

    async def plan(self, params: SpawnParams, bounds: Bounds = UNBOUNDED) -> Plan:
        choices = self.choices(params, bounds)
        cli = params.cli and names.folded(params.cli)
        if params.source:
            plan = await self._plan_with_memory(params.source, choices, cli, bounds)
        else:
            plan = await self._plan_blank(choices, cli, bounds)
        if params.role and plan.profile.permissions == "read-only":
            raise _invalid("A specialist has to write to its home, so it needs `ask` permissions or wider.")
        return plan if params.group is None else replace(plan, group=params.group)

    async def _find(self, reference: str, cli: str | None, bounds: Bounds, *, adopting: bool = False) -> Source:
        if bounds.find_source is None:
            return await self._sources.find(reference, FOR_SPAWN, cli, adopting=adopting)
        if (id := bounds.find_source(reference)) and self._sources.on_roster(id):
            return await self._sources.find(id, FOR_SPAWN, cli)
        raise RelayError(ErrorCode.SPAWN_FORK_NOT_FOUND, f"No agent here is called {names.bare(reference)}.")

    async def _plan_with_memory(self, reference: str, choices: Choices, cli: str | None, bounds: Bounds) -> Plan:
        params = choices.params
        into = params.fork_into and names.folded(params.fork_into)
        if cli and not into:
            await self.check_can_fork(cli)
        if into:
            await self.check_can_fork(into)
        with lookup_limit(FOR_SPAWN):
            source = await self._find(reference, cli, bounds, adopting=bool(params.adopt))
            if converting := into not in (None, source.cli):  # The source's own program is not run, so it may be gone.
                self._check_converts(source.cli, into)
                choices = replace(choices, params=structs.replace(params, model=None, effort=None, arguments=None))
            await self.check_can_fork(into or source.cli, Path(source.cwd))
            branch = await self._sources.branch_of(source, params.fork_branch, FOR_SPAWN)
            transcript = await reading(lambda: self._check_source(branch, params, cli))
        # Not part of the lookup: this may read the whole history, which takes long for a large one on a slow disk.
        with lookup_limit(FOR_SPAWN, CHECK_SECONDS):
            plan = await reading(lambda: self._plan_from(branch, transcript, choices))
        plan = await self.into(plan, params) if converting else plan
        plan = plan if converting else await reading(lambda: self.labelled(plan, elsewhere=bool(params.worktree)))
        return await self._with_files(plan, left_branch=branch.left) if params.worktree else plan

    async def into(self, native: Plan, params: SpawnParams) -> Plan:
        """The same fork in the harness `fork_into`, with the model, effort and arguments of `params`."""
        from relay_node.spawn import converting

        await self.check_can_fork(cli := names.folded(params.fork_into or ""), native.cwd)
        self._check_converts(native.cli, cli)
        source, target = self._harnesses[native.cli], self._harnesses[cli]
        with lookup_limit(FOR_SPAWN, CHECK_SECONDS):
            return self.labelled(await converting.plan_into(native, params, source, target, self._equipment))

    def labelled(self, plan: Plan, *, elsewhere: bool = False) -> Plan:
        """Say so if a fork gets its history only as one message. For a `Fork`, it blocks."""
        harness, origin = self._harnesses[plan.cli], plan.origin
        if not (
            plan.forked_from and isinstance(origin, Fork | Import) and harness.retells(origin, elsewhere=elsewhere)
        ):
            return plan
        told = Notice(
            "retold", f"{harness.program.label} cannot make this fork, so it gets the history as one message."
        )
        return replace(
            plan, forked_from=structs.replace(plan.forked_from, retold=True), warnings=(*plan.warnings, told)
        )

    def _check_converts(self, *clis: str | None) -> None:
        for harness in (self._harnesses[cli] for cli in clis if cli):
            if not harness.converts:
                message = f"{harness.program.label}'s conversations cannot be converted. Leave `fork_into` out."
                raise RelayError(ErrorCode.SPAWN_FORK_UNSUPPORTED, message)

    async def _plan_blank(self, choices: Choices, cli: str | None, bounds: Bounds) -> Plan:
        source = None
        if choices.params.clone:
            with lookup_limit(FOR_SPAWN):
                source = await self._find(choices.params.clone, None, bounds)
        with lookup_limit(FOR_SPAWN, CHECK_SECONDS):
            plan, worktree = await reading(lambda: self._plan_new(choices, cli, source))
        return await self._with_files(plan, left_branch=False) if worktree else plan

    async def _with_files(self, plan: Plan, *, left_branch: bool) -> Plan:
        before = plan.expected.cut_before.id if plan.expected.cut_before else None
        try:
            original = await anyio.to_thread.run_sync(
                lambda: original_for(self._worktrees, plan.cwd, before, earlier=left_branch or bool(before))
            )
        except GitError as error:
            raise _unavailable(error.reason, f"There can be no isolated fork. {error}") from None
        return replace(plan, original=original, warnings=(*plan.warnings, *original.warnings))

    def _plan_new(self, choices: Choices, cli: str | None, source: Source | None) -> tuple[Plan, bool]:
        """For a new agent, or a clone of `source`. The second value says whether it gets a worktree."""
        params, agent = choices.params, source.agent.record if source and source.agent else None
        kept = agent and choices.picked and choices.picked.name == agent.profile.agent_class
        picked = choices.picked if choices.picked and not kept else AgentClass("")
        own = self._worktrees.owned_by(agent.id) if agent else None
        cli, folder = cli or picked.cli, params.cwd or picked.cwd
        if source:
            # What an isolated source has done in its worktree is no part of its set-up.
            if not folder and own and own.holds(source.cwd):
                folder = str(own.source.root / Path(source.cwd).relative_to(own.place.root))
            cli, folder = cli or source.cli, folder or source.cwd
        if not cli or not folder:
            what, parameter = ("folder", "cwd") if cli else ("harness", "cli")
            raise _invalid(f"Nothing says which {what} to use. Give `{parameter}`.")
        harness, cwd = harness_called(cli, self._harnesses, _INVALID), self._equipment.folder(folder, _INVALID)
        worktree = next(choice for choice in (params.worktree, picked.worktree, own is not None) if choice is not None)
        start, warnings = Profile(narrower(self._settings.default_permissions, choices.ceiling)), list[Notice]()
        home, stem = harness.program.homes[0], names.agent_name_from(picked.name or cwd.name) or cli
        if source:
            start, warnings = self._cloned_profile(source, cli)
            stem = _stem(source, "-copy")
            if cli == source.cli:
                home = agent.home if agent else source.transcript.home if source.transcript else home
        profile, more = choices.profile(start, harness, self._equipment, isolating=worktree and not own)
        group, layers_from = agent.group_name if agent else None, agent if params.clone_mode == "profile" else None
        plan = Plan(cli, home, cwd, profile, stem, warnings=(*warnings, *more), group=group, layers_from=layers_from)
        title = None if source or picked.name else ""
        return replace(plan, widened=profile.is_wider_than(start), title=title), worktree

    def _cloned_profile(self, source: Source, cli: str) -> tuple[Profile, list[Notice]]:
        if source.agent:
            profile, warnings = source.agent.profile, []
        elif not source.transcript:
            raise _unavailable("no_history", f"Nothing has been said in {source.name} yet. Spawn a new agent.")
        else:
            inheritance = bounded(self._harnesses[source.cli].history.inheritance(source.transcript, None), source)
            profile, warnings = inheritance.profile, [w for w in inheritance.warnings if w.code in PERMISSION_GUESSES]
            warnings += _about_other_installation(source)
        sets = self._equipment.argument_sets(cli) if profile.arguments else {}
        carried = carried_over(profile, same_harness=cli == source.cli, argument_sets=sets)
        return Profile(**carried), [*warnings, *about_what_stayed(profile, carried, cli)]

    async def check_can_fork(self, cli: str, folder: Path | None = None) -> None:
        if not (harness := self._harnesses.get(cli)):
            known = ", ".join(self._harnesses)
            raise RelayError(ErrorCode.SPAWN_FORK_UNSUPPORTED, f"This node cannot fork {cli}. It knows {known}.")
        if not harness.fork:
            raise RelayError(ErrorCode.SPAWN_FORK_UNSUPPORTED, f"{harness.program.label} cannot fork.")
        try:
            await harness.program.version(folder)
        except HarnessError as error:
            raise RelayError(ErrorCode.SPAWN_FORK_UNSUPPORTED, str(error)) from None

    def _check_source(self, source: Source, params: SpawnParams, cli: str | None) -> Transcript:
        transcript = _usable_transcript(source, self._harnesses[source.cli].history, cli)
        cwd = Path(source.cwd).resolve()
        if params.cwd and self._equipment.folder(params.cwd, _INVALID, existing=False) != cwd:
            raise _invalid(f"{source.name} works in {cwd}, and so must this agent. Leave `cwd` out.")
        return transcript

    def _plan_from(self, source: Source, transcript: Transcript, choices: Choices) -> Plan:
        params, reader, cwd = choices.params, self._harnesses[source.cli].history, Path(source.cwd).resolve()
        status, before = transcript.status(), params.fork_before
        inheritance, check = read_once(reader, transcript, before, source.name, status.size, status.modified)
        profile, warnings, widened = self._profile(source, inheritance, choices)
        if params.adopt:
            if source.agent:
                raise _invalid(f"That conversation is on the roster already, as {source.name}. Send to it, or fork it.")
            if reader.may_be_open_unseen(transcript) and transcript not in reader.live():
                warnings.append(_MAYBE_HELD)
            plan = Plan(source.cli, transcript.home, cwd, profile, _stem(source), Resume(transcript))
            plan = replace(plan, title=source.title, last_words=source.last_words)
            return replace(plan, warnings=tuple(warnings), check_whole=check, widened=widened)
        nothing_before = inheritance.cut_before and not inheritance.mark
        expected = Expected.of(reader, transcript, inheritance.cut_before)
        # Copying and setting up take time, and the conversation must not run ahead of the files.
        mark = reader.tip(transcript) if params.worktree and not inheritance.cut_before else inheritance.mark
        agent = source.agent.record if source.agent else None
        told = agent.layers_told if agent else None
        title = None if source.title in ("", source.name) else source.title
        return Plan(
            source.cli,
            transcript.home,
            cwd,
            profile,
            names.agent_name_from(params.role or "") or _stem(source, "-fork", inheritance.cut_before),
            None if nothing_before else Fork(transcript, mark),
            Origin(agent.id if agent else None, source.name, transcript.session_id, title),
            expected,
            None if params.fork_before else source.unfinished(reader),
            tuple(warnings),
            group=agent.group_name if agent else None,
            layers_from=agent,
            layers_told=FORGOTTEN if told and (inheritance.cut_before or source.left) else told,
            check_whole=check,
            widened=widened,
        )

    def _profile(
        self, source: Source, inheritance: Inheritance, choices: Choices
    ) -> tuple[Profile, list[Notice], bool]:
        inheritance = bounded(inheritance, source)
        inherited = source.agent.profile if source.agent else inheritance.profile
        known = source.agent or choices.params.permissions
        warnings = [warning for warning in inheritance.warnings if not known or warning.code not in PERMISSION_GUESSES]
        harness, isolating = self._harnesses[source.cli], bool(choices.params.worktree)
        profile, more = choices.profile(inherited, harness, self._equipment, isolating=isolating)
        return profile, warnings + _about_other_installation(source) + more, profile.is_wider_than(inherited)


def _about_other_installation(source: Source) -> list[Notice]:
    if (owner := source.elsewhere) is None:
        return []
    message = (
        f"The source is a conversation of {owner.name}, an agent of the installation in {owner.home.path}. "
        "That agent's class, instructions and skills do not come along."
    )
    return [Notice("other_installation", message)]


def _stem(source: Source, ending: str = "", cut_before: Message | None = None) -> str:
    """A fork is told its name, so that must not quote a message which it is to start before."""
    title = "" if cut_before and source.title == title_from(cut_before.text) else source.title
    made_up = (names.agent_name_from(words) for words in (title, Path(source.cwd).name))
    name = source.name if source.agent and source.title == source.name else next(filter(None, made_up), "")
    return (name or source.cli)[: MAX_STEM_LENGTH - len(ending)] + ending


def _usable_transcript(source: Source, reader: History, cli: str | None) -> Transcript:
    name, transcript = source.name, source.transcript
    if transcript and transcript.archived:
        raise _unavailable("archived", f"{name} is archived. Run `codex unarchive {transcript.session_id}` first.")
    if cli and cli != source.cli:
        raise _unavailable("unowned", f"{name} is a {source.cli} conversation, not a {cli} one. Leave `cli` out.")
    if source.cwd and not Path(source.cwd).is_dir():
        raise _unavailable("folder_missing", f"{name}'s folder, {source.cwd}, no longer exists. Put it back first.")
    if not transcript and source.agent and loss_of(source.agent):
        raise no_transcript(source.agent, ErrorCode.SPAWN_FORK_UNAVAILABLE)
    if not transcript or not source.cwd or not any(reader.messages(transcript)):
        raise _unavailable(
            "no_history", f"Nothing has been said in {name} yet. Send it a message, or spawn a new agent."
        )
    return transcript


def _invalid(message: str) -> RelayError:
    return RelayError(_INVALID, message)


def _unavailable(reason: str, message: str) -> RelayError:
    return RelayError(ErrorCode.SPAWN_FORK_UNAVAILABLE, message, reason=reason)
