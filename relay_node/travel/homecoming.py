"""A far fork's changes on their way home, where a record stands in for it in the usual merge; and conflicts going back.

Such a parcel holds only the files that changed, before and after, so it needs nothing of the other side's history.
"""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
import msgspec

from relay_node.agents.agent import Agent
from relay_node.changes.holdups import holdup_in
from relay_node.changes.merging import check_has_conflicts, described_plan, settled_work
from relay_node.changes.unmerged import offer_of
from relay_node.conversations.catalog import reading
from relay_node.errors import invalid, unavailable
from relay_node.git import merges
from relay_node.git.guarded import guarded_among
from relay_node.git.modes import unusual_modes
from relay_node.git.repository import GitError, Place, Repository, some_of
from relay_node.git.setups import places_of_setup
from relay_node.git.snapshots import Snapshots
from relay_node.git.versions import LINK, Version, versions_in
from relay_node.harnesses.display import one_line
from relay_node.travel.bench import Bench
from relay_node.travel.guarding import Links, named_in_settings_of
from relay_node.travel.manifests import CarriedChanges, Ticket
from relay_node.travel.parcels import Opened, packing, refused, scratch_folder
from relay_node.travel.parts import Parts
from relay_node.worktrees.records import Arrival, FarWork, WorktreeRecord
from relay_node.worktrees.register import Work
from relay_protocol import messages as m

_Versions = list[tuple[bytes, Version]]


# On the far computer.


async def pack_work(parts: Parts, params: m.PackWorkParams) -> m.Parcel:
    _, own, arrival = await _far_fork(parts, params.agent)
    if not params.unfinished and (
        holdup := await holdup_in(parts.roster, parts.catalog, [own.place], despite_prompts=False)
    ):
        raise holdup.refusal(None)

    def pack() -> m.Parcel:
        with parts.locator.copy_of(own).held() as copy:
            work = settled_work(copy, own)
            parts.worktrees.keep(own, work.tree)
            paths = sorted({*(change.path for change in copy.changes(work.origin, work.tree)), *arrival.resolved})
            ticket = Ticket(arrival.came_from.trip, arrival.came_from.folder, arrival.agent_id, arrival.seal)
            parcel = _pack_changes(parts, copy, ticket, own.name, paths, (work.origin, work.tree))
        return msgspec.structs.replace(parcel, state=work.tree)

    async with parts.worktrees.locked(own):
        return await anyio.to_thread.run_sync(pack)


async def note_merge(parts: Parts, params: m.NoteMergeParams) -> m.Agent:
    agent, own, _ = await _far_fork(parts, params.agent)
    async with parts.worktrees.locked(own):
        kept = await reading(lambda: parts.worktrees.vaults.for_id(own.origin).kept(own.refs))
        if params.state and params.state not in kept.values():
            raise invalid(f"That `state` is of no parcel of {own.name}.")
        parts.worktrees.change(own, base=params.state or own.origin, conflicts=[], overrides=[])
    agent.announce()
    return agent.describe()


async def take_conflicts(parts: Parts, caller_id: str, params: m.TakeConflictsParams) -> m.Merged:
    agent, own, arrival = await _far_fork(parts, params.agent)
    path = await parts.uploads.whole(caller_id, params.upload)

    def bring_in() -> m.Merged:
        parcel = Opened(path, CarriedChanges)
        if parcel.manifest.ticket.trip != arrival.came_from.trip:
            raise refused(f"it is not meant for {own.name}")
        with parts.locator.copy_of(own).held() as copy, _unpacked(parts, parcel, copy) as changes:
            links = [path for path, version in changes.new if version.mode == LINK]
            named = sorted(named_in_settings_of(copy.root, changes.files))
            of_git = places_of_setup(copy.repository)
            if guarded := guarded_among(copy.repository, parcel.manifest.paths, of_git) or links or named:
                why = f"The conflict is in settings, hooks or links, which go to no agent unasked: {some_of(guarded)}."
                raise unavailable("guarded", f"{why} Make one side like the other by hand, then merge again.")
            base = copy.edited(settled_work(copy, own).tree, changes.old)
            plan = merges.plan_merge(copy, base, copy.edited(base, changes.new), ("fork", "source"))
            check_has_conflicts(own, plan)
            origin, base = copy.edited(own.origin, changes.new), copy.edited(own.base, changes.new)
            parts.worktrees.keep(own, plan.before, origin, base)
            merges.apply_merge(copy, plan, changes.modes)
        own.origin, own.base, own.conflicts = origin, base, plan.conflicts
        own.arrival = msgspec.structs.replace(arrival, resolved=(*{*arrival.resolved, *parcel.manifest.paths},))
        return described_plan(own, own.place, plan)

    return await parts.merger.resolve(agent, own, bring_in)


async def _far_fork(parts: Parts, reference: str) -> tuple[Agent, WorktreeRecord, Arrival]:
    agent = parts.roster.get(reference)
    own = parts.worktrees.required(agent.record.id, agent.record.name)
    if not own.arrival:
        raise invalid(f"{own.name} did not come from another computer. Merge it here.")
    await parts.locator.follow(own)
    return agent, own, own.arrival


# At home.


async def take_work(parts: Parts, caller_id: str, params: m.TakeWorkParams) -> m.TakenWork:
    path = await parts.uploads.whole(caller_id, params.upload)
    manifest = (parcel := await reading(lambda: Opened(path, CarriedChanges))).manifest
    repository = await reading(lambda: _source_named_by(parts, manifest.ticket))
    source, fresh = parts.worktrees.snapshots(repository.place), _stand_in(parts, manifest, repository)

    def take(own: WorktreeRecord) -> dict[str, object]:
        """A file that comes for the first time joins every earlier state, as it was before the fork changed it."""
        with source.held(), _unpacked(parts, parcel, source) as changes:
            known = own.origin if own.far else source.git("mktree").decode().strip()
            origin = source.edited(known, changes.old)
            joining = [(change.path, change.new) for change in source.changes(known, origin)]
            base, tree = source.edited(own.base if own.far else known, joining), source.edited(origin, changes.new)
            done = [msgspec.structs.replace(each, base=source.edited(each.base, joining)) for each in own.merges]
            parts.worktrees.keep(own, origin, base, tree, *(each.base for each in done))
            guarded = {*changes.links.leading_out(), *changes.links.leading_out_of(source.root)}
            guarded |= named_in_settings_of(source.root, changes.files)
        far = FarWork(tree, time.time(), list(changes.modes.items()), sorted(guarded))
        return {"origin": origin, "base": base, "merges": done, "far": far}

    async with parts.worktrees.locked(fresh):
        own = parts.worktrees.stand_ins().get(fresh.id, fresh)
        taken = await anyio.to_thread.run_sync(take, own)
        for field, value in (taken | {"name": fresh.name, "source": fresh.source, "place": fresh.place}).items():
            setattr(own, field, value)
        parts.worktrees.save(own)
    return m.TakenWork(own.id)


async def pack_conflicts(parts: Parts, trip: str) -> m.Parcel:
    if not (own := parts.worktrees.stand_ins().get(trip)) or not (far := own.far):
        raise invalid("No work has come home under that `trip`.")

    def pack() -> m.Parcel:
        with parts.locator.source_of(own).held() as source:
            plan = offer_of(source, Work(far.tree, own.origin, own.base)).plan
            check_has_conflicts(own, plan)
            ticket = Ticket(trip, "/", None, "none")
            return _pack_changes(parts, source, ticket, own.name, plan.conflicts, (own.base, plan.before))

    async with parts.worktrees.locked(own):
        return await anyio.to_thread.run_sync(pack)


def _source_named_by(parts: Parts, ticket: Ticket) -> Repository:
    """If its folder has moved, the agent that was forked may know where to."""
    if not ticket.is_of(parts.home):
        raise refused(f"it is not the work of a fork from {parts.settings.name}")
    with suppress(GitError, OSError):
        if (found := parts.worktrees.repository_around(Path(ticket.folder))).root == Path(ticket.folder):
            return found
    with suppress(GitError, OSError):
        if not Path(ticket.folder).exists() and (agent := parts.roster.named(ticket.agent_id or "")):
            return parts.worktrees.repository_around(Path(agent.record.cwd))
    where = f"{ticket.folder} on {parts.settings.name}"
    raise unavailable("source_missing", f"The source's repository, {where}, no longer exists. Put it back first.")


def _stand_in(parts: Parts, manifest: CarriedChanges, source: Repository) -> WorktreeRecord:
    nowhere = str(parts.home.worktrees_folder / manifest.ticket.trip)
    return WorktreeRecord(
        id=manifest.ticket.trip,
        agent_id=manifest.ticket.trip,
        name=one_line(manifest.name, 64),
        task="",
        place=Place(nowhere, nowhere, source.place.common_dir),
        branch="",
        port=0,
        source=source.place,
        ancestors=[source.place.root],
        origin=manifest.old,
        base=manifest.old,
        in_vault=True,
        ready=True,
    )


# On both. These block.


@dataclass(frozen=True)
class _Changes:
    old: _Versions
    new: _Versions
    files: Mapping[bytes, Version]
    modes: Mapping[bytes, int]
    links: Links


def _pack_changes(
    parts: Parts, folder: Snapshots, ticket: Ticket, name: str, paths: Sequence[bytes], trees: Iterable[str]
) -> m.Parcel:
    old, new = trees
    with scratch_folder(parts.home) as scratch, packing(parts.home) as packer:
        bench, wanted = Bench(scratch, folder.repository.environ, old, [folder.vault.objects]), set(paths)

        def only_paths(tree: str) -> str:
            files = versions_in(bench.git("ls-tree", "-r", "-z", tree)).items()
            return bench.tree_with("--empty", (file for file in files if file[0] in wanted))

        old, new = only_paths(old), only_paths(new)
        packer.add("files", bench.pack([old, new]))
        modes = [(path, mode & 0o777) for path, mode in unusual_modes(folder.root, paths).items()]
        return packer.close(CarriedChanges(ticket, name, list(paths), old, new, modes))


@contextmanager
def _unpacked(parts: Parts, parcel: Opened[CarriedChanges], folder: Snapshots) -> Iterator[_Changes]:
    """`folder` is held. Its vault gets the contents."""
    manifest = parcel.manifest
    with scratch_folder(parts.home) as scratch:
        bench = Bench(scratch, folder.repository.environ, manifest.old, [])
        if bench.format != folder.vault.folder.name:
            raise refused(f"its repository and {folder.root} have different kinds of object ids")
        bench.admit("files", parcel.pieces("files"))
        bench.check_kinds({manifest.old: "tree", manifest.new: "tree"})
        old, new = bench.listing(manifest.old), bench.listing(manifest.new)
        if any(b"\0" in path for path in manifest.paths) or not {*old.files, *new.files}.issubset(manifest.paths):
            raise refused("it holds other files than it lists")
        links = Links(bench, new.files)
        bench.put_into(folder.vault, old.objects | new.objects)

        def versions(files: Mapping[bytes, Version]) -> _Versions:
            """What is gone comes first, since a file may take a folder's place."""
            return [(path, bench.nothing) for path in manifest.paths if path not in files] + list(files.items())

        modes = {path: mode for path, mode in manifest.modes if path in new.files}
        yield _Changes(versions(old.files), versions(new.files), new.files, modes, links)
