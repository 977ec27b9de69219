"""On the far computer: checking a parcel, and making of it a plan for the one spawn path."""

import os
import secrets
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import anyio
import msgspec

from relay_node.access.gate import Caller, check_is_person
from relay_node.conversations.catalog import reading
from relay_node.git import copies
from relay_node.git.commits import branch_prefix_in
from relay_node.git.modes import set_mode
from relay_node.git.repository import GitError, Repository, shown, steps_to
from relay_node.git.versions import format_of
from relay_node.harnesses.display import one_line
from relay_node.harnesses.neutral import Recollection
from relay_node.harnesses.session import Import
from relay_node.profiles.permissions import narrower
from relay_node.profiles.profile import Profile
from relay_node.spawn import converting
from relay_node.spawn.checking import Expected
from relay_node.spawn.isolating import Original
from relay_node.spawn.planning import Plan
from relay_node.travel import clones
from relay_node.travel.bench import Bench, Listing, shallow_commits
from relay_node.travel.guarding import held_back
from relay_node.travel.manifests import CarriedFork, Files
from relay_node.travel.parcels import REFUSED, Opened, refused, scratch_folder
from relay_node.travel.parts import Parts
from relay_node.wording import first_few
from relay_node.worktrees.records import Arrival
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol import messages as m
from relay_protocol.messages.fork_requests import REQUESTED_FORK

_INVALID = ErrorCode.SPAWN_INVALID_INPUT
_NO_COMMON_PAST = "its commits build on some that are not here. Run `git fetch --unshallow` in the shallow clone"


async def land(parts: Parts, caller: Caller, params: m.LandParams) -> m.Spawned:
    """The upload is spent, unless the same request may still succeed."""
    if params.confirm:
        check_is_person(caller, "approve a change to settings", ErrorCode.SPAWN_FORK_REFUSED)
    landing, may_go_on = _Landing(parts, caller, params), False
    try:
        requested = (params.request_id or "").startswith(REQUESTED_FORK)
        return await parts.spawner.spawn(caller, params.spawn(), landing.plan, requested=requested)
    except RelayError as error:
        may_go_on = error.code == ErrorCode.NEEDS_CONFIRMATION or error.data.get("reason") == "stopping"
        raise
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(landing.scratch.close)
            if not may_go_on:
                await parts.uploads.discard(caller.id, params.upload)


class _Landing:
    def __init__(self, parts: Parts, caller: Caller, params: m.LandParams) -> None:
        self._parts, self._caller, self._params = parts, caller, params
        self.scratch = ExitStack()

    async def plan(self, asked: m.SpawnParams) -> Plan:
        try:
            return await self._plan(asked)
        except GitError as error:
            code = _INVALID if error.reason == REFUSED else ErrorCode.SPAWN_FORK_UNAVAILABLE
            raise RelayError(code, error.message, **error.data) from None

    async def _plan(self, asked: m.SpawnParams) -> Plan:
        parts, choices = self._parts, self._parts.spawner.planner.choices(asked)
        path = await parts.uploads.whole(self._caller.id, self._params.upload)
        fork = (parcel := await reading(lambda: Opened(path, CarriedFork))).manifest
        await parts.spawner.planner.check_can_fork(fork.cli)
        harness, start = parts.harnesses[fork.cli], Profile(fork.permissions, fork.model, fork.effort)
        if not (harness.converts if fork.converted else harness.carrier):
            raise RelayError(ErrorCode.SPAWN_FORK_UNSUPPORTED, f"{harness.program.label} takes no carried fork.")
        isolating = fork.files is not None
        profile, warnings = await reading(lambda: choices.profile(start, harness, parts.equipment, isolating=isolating))
        original, cwd = await anyio.to_thread.run_sync(self._folder_for, parcel)
        project = Path(original.repository.place.project) if original else cwd
        lines = None
        if carrier := harness.carrier:
            lines = Import(lambda blank: carrier.unpack(parcel.lines("conversation"), blank, project), True)
        title, node = fork.title and one_line(fork.title), one_line(fork.node, 80)
        plan = Plan(
            fork.cli,
            harness.program.homes[0],
            cwd,
            profile,
            _stem_for(fork, parts.settings.name),
            lines if "conversation" in parcel.parts else None,
            m.Origin(fork.agent_id, one_line(fork.name), fork.session_id, title, node=node),
            Expected(fork.newest, fork.cut_before),
            fork.unfinished,
            (*fork.warnings, *warnings),
            original,
            # The source's level is only the other computer's word.
            widened=profile.is_wider_than(Profile(narrower(fork.permissions, parts.settings.default_permissions))),
            group=asked.group,
            instructions=fork.instructions,
            told=tuple(one_line(line, 500) for line in fork.told),
        )
        return parts.spawner.planner.labelled(await self._converted(plan, parcel)) if fork.converted else plan

    async def _converted(self, plan: Plan, parcel: Opened[CarriedFork]) -> Plan:
        try:
            whole = await reading(lambda: Recollection.from_lines(parcel.lines("conversation")))
        except ValueError as error:
            raise refused(one_line(str(error))) from None
        made = await converting.convert(whole, self._parts.harnesses[plan.cli], plan.profile)
        assert plan.forked_from
        return replace(
            plan,
            origin=made.origin,
            forked_from=msgspec.structs.replace(plan.forked_from, converted_from=one_line(whole.cli, 50)),
            expected=replace(made.expected, cut_before=plan.expected.cut_before),
            warnings=(*made.warnings, *plan.warnings),
            told=(*made.told, *plan.told),
        )

    # These block.

    def _folder_for(self, parcel: Opened[CarriedFork]) -> tuple[Original | None, Path]:
        parts, files, named = self._parts, parcel.manifest.files, self._params.folder or self._params.cwd
        folder = parts.equipment.folder(named, _INVALID) if named else None
        if not files:
            if not folder:
                raise RelayError(_INVALID, "A fork whose files do not travel needs a `cwd`.")
            return None, folder
        scratch = self.scratch.enter_context(scratch_folder(parts.home))
        clone = clones.clone_in(parts, folder) if folder else self._new_clone(files)
        reads, shallow = [clone.common_dir / "objects"], shallow_commits(clone)
        bench = Bench(scratch / "git", clone.environ, files.tree, reads, shallow)
        if bench.format != clone.object_format():
            raise refused(f"its repository and {clone.root} have different kinds of object ids")
        # The commits go into the clone, so they are checked before the files could stand in for what they lack.
        commits = (
            bench.admit("commits", parcel.pieces("commits"), _NO_COMMON_PAST) if "commits" in parcel.parts else None
        )
        bench.check_kinds({files.head: "commit"})
        bench.admit("files", parcel.pieces("files"))
        bench.check_kinds({files.tree: "tree", files.ignored: "tree"})
        listing, extra = (
            bench.listing(files.tree),
            bench.listing(files.ignored) if files.ignored else Listing({}, set()),
        )
        _check_places(files.inside, listing, extra)
        cwd = clone.root / files.inside
        setup = parts.worktrees.project_for(clone.place.root, cwd)[0].setup
        held = held_back(bench, clone, files, listing.files | extra.files, parts.settings.name, setup)
        if held and held.confirmation != self._params.confirm:
            raise _unconfirmed(held, changed=self._params.confirm is not None)

        (ignored := scratch / "ignored").mkdir()
        if files.ignored:
            bench.check_out(files.ignored, ignored)
        for path, mode in files.modes:
            if path in extra.files:
                set_mode(os.path.join(bytes(ignored), path), mode)
        with (vault := parts.worktrees.vaults.for_id(files.tree)).in_use():
            bench.put_into(vault, listing.objects)
            kept = vault.hold(files.tree)
        modes = {path: mode for path, mode in files.modes if path in listing.files}
        point = copies.Point(kept, files.head, None, modes, list(extra.files), [], [], copies.Carried(commits, ignored))
        prefix, arrival = branch_prefix_in(clone), _arrival(parcel.manifest, files)
        return Original(clone, point, (), prefix, self._params.fanout, arrival), cwd

    def _new_clone(self, files: Files) -> Repository:
        def delete_unless_used() -> None:
            if not any(own.place.common_dir == clone.place.common_dir for own in self._parts.worktrees.all()):
                copies.delete_folder(clone.root.parent)

        clone = clones.new_clone(self._parts, files.ticket.folder, format_of(files.tree), files.shallow)
        self.scratch.callback(delete_unless_used)
        return clone


def _stem_for(fork: CarriedFork, node: str) -> str:
    """The source's computer may have a fork of the usual name, and a command would find that one first."""
    stem = names.agent_name_from(fork.name_stem) or fork.cli
    return f"{stem.removesuffix('-fork')}-on-{names.agent_name_from(node) or 'far'}" if stem.endswith("-fork") else stem


def _arrival(fork: CarriedFork, files: Files) -> Arrival:
    ticket = files.ticket
    trip = f"{ticket.trip.partition('.')[0][:50]}.{secrets.token_hex(3)}"
    return Arrival(m.Homeland(one_line(fork.node, 80), fork.address, ticket.folder, trip), ticket.agent_id, ticket.seal)


def _check_places(inside: str, listing: Listing, extra: Listing) -> None:
    """Neither the fork's folder nor an ignored file lies behind a link, even on a disk that ignores case."""
    taken = {path.lower() for path in (*listing.files, *extra.files)}
    steps = [] if inside == "." else steps_to(inside.encode().lower())
    odd = {b"", b".", b"..", b".git"}.intersection(map(os.path.basename, steps))
    if odd or "\0" in inside or taken.intersection(steps):
        raise refused(f"{one_line(inside)} is no folder of the project")
    for path in extra.files:
        if path in listing.files or taken.intersection(steps_to(path.lower())[:-1]):
            raise refused(f"the ignored file {shown(path)} is in another's place. Leave it out")


def _unconfirmed(held: m.Held, *, changed: bool) -> RelayError:
    files = first_few(held.files, 5, held.file_count)
    what = [f"harness settings, hooks or links that differ from its clone's ({files})"] * bool(held.files)
    what += [f"its set-up command, `{held.setup}`, which runs the carried files"] * bool(held.setup)
    message = f"Nothing was started on {held.node}. First confirm {' and '.join(what)}."
    reason = "changed" if changed else "held"
    return RelayError(ErrorCode.NEEDS_CONFIRMATION, message, reason=reason, **msgspec.to_builtins(held))
