"""A device's part in a fork onto another computer: it carries parcels between two nodes, and understands none."""

import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import anyio
import msgspec

from relay_node import wording
from relay_node.client import uploading
from relay_node.client.attaching import Attaching
from relay_node.client.node import Node
from relay_node.errors import first_in
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol import messages as m
from relay_protocol.methods import Method

if TYPE_CHECKING:
    from relay_node.client.client import Client

P = TypeVar("P", bound=m.Params)
R = TypeVar("R")
OnProgress = Callable[[m.Progress], None]
Confirm = Callable[[m.Held], Awaitable[bool]]
_POLL_SECONDS = 1
_HOME_SECONDS = 20


async def source_among(nodes: AsyncIterator[Node], far: Node, source: str) -> tuple[Node, m.Project]:
    misses = []
    async for node in nodes:
        try:
            return node, await _ask(node, methods.TRAVEL_DESCRIBE, m.ProjectParams(source))
        except RelayError as error:
            if error.code != ErrorCode.SPAWN_FORK_NOT_FOUND:
                raise
            misses.append(error)
    try:
        await _ask(far, methods.TRAVEL_DESCRIBE, m.ProjectParams(source))
    except RelayError as error:
        raise (misses[0] if misses else error) from None
    raise RelayError(ErrorCode.SPAWN_INVALID_INPUT, f"{source} is on {far.name} already. Fork it with --worktree.")


async def fork(
    home: Node,
    far: Node,
    project: m.Project,
    params: m.SpawnParams,
    files: Attaching,
    ignored: Sequence[str],
    fanout: str | None,
    number: int | None,
    on_progress: OnProgress | None,
    confirm: Confirm | None,
) -> m.Spawned:
    tell = on_progress or (lambda progress: None)
    fields = msgspec.to_builtins(params) | {"request_id": params.request_id or str(uuid.uuid4())} | files.fields()
    tell(m.Progress("finding", f"Looking for the project on {far.name}."))
    where = m.LocateParams(params.fork_into or project.cli, project.commits, params.cwd)
    clone = await _ask(far, methods.TRAVEL_LOCATE, where)
    tell(m.Progress("copying", "Packing." if clone.folder else f"{far.name} has no clone, so the repository goes too."))
    asked = {"fork": fields, "has": clone.has, "filters": clone.filters, "ignored": list(ignored)}
    asked |= {"fanout": fanout, "number": number}
    packing = methods.TRAVEL_PACK.decode_params(asked | {"without_files": project.commits is None})
    upload = await carry(home, far, await home.call(methods.TRAVEL_PACK, packing), on_progress)
    fields |= {"upload": upload, "folder": clone.folder, "fanout": fanout}
    try:
        await files.upload(far)
        while True:
            try:
                return await _land(far, methods.TRAVEL_LAND.decode_params(fields), on_progress)
            except RelayError as error:
                if error.code != ErrorCode.NEEDS_CONFIRMATION or not confirm:
                    raise
                if not await confirm(held := msgspec.convert(error.data, m.Held)):
                    raise
                fields["confirm"] = held.confirmation
    except BaseException:
        await uploading.cancel(far, upload)
        raise
    finally:
        await files.cancel(far)  # A request that was answered before spends none.


async def _land(far: Node, params: m.LandParams, on_progress: OnProgress | None) -> m.Spawned:
    async def follow(tell: OnProgress, shown: m.Progress | None = None) -> None:
        while True:
            await anyio.sleep(_POLL_SECONDS)
            with suppress(RelayError):
                if (now := await far.call(methods.SPAWN_PROGRESS, m.ProgressParams(params.request_id or ""))) != shown:
                    tell(shown := now)

    try:
        async with anyio.create_task_group() as beside:
            if on_progress:
                beside.start_soon(follow, on_progress)
            spawned = await far.call(methods.TRAVEL_LAND, params)
            beside.cancel_scope.cancel()
    except ExceptionGroup as errors:
        raise first_in(errors) from None
    return spawned


async def carry(origin: Node, target: Node, parcel: m.Parcel, on_progress: OnProgress | None) -> str:
    """Return the id of the upload."""

    async def read(offset: int, length: int) -> bytes:
        return (await origin.call(methods.TRAVEL_READ, m.ReadParcelParams(parcel.id, offset, length))).data

    def tell(sent: int, size: int) -> None:
        if on_progress:
            on_progress(m.Progress("copying", f"Sending {wording.size(size)} to {target.name}: {100 * sent // size}%."))

    try:
        return await uploading.upload(target, parcel.size, parcel.sha256, read, tell)
    finally:
        with anyio.move_on_after(1, shield=True), suppress(RelayError):  # Or else the node sweeps it up.
            await origin.call_raw(methods.TRAVEL_DROP.name, m.ParcelParams(parcel.id))


async def _ask(node: Node, method: Method[P, R], params: P) -> R:
    try:
        return await node.call(method, params)
    except RelayError as error:
        if error.code != ErrorCode.METHOD_NOT_FOUND:
            raise
    message = f"{node.name}'s relay-node is too old for forks between computers. Update it."
    raise RelayError(ErrorCode.SPAWN_FORK_UNSUPPORTED, message)


@dataclass
class FarFork:
    """One that is on `far`, and whose source is on `home`."""

    far: Node
    home: Node
    id: str
    trip: str
    on_progress: OnProgress | None = None
    _state: str | None = None

    @classmethod
    def of(
        cls, client: "Client", node: Node, agent: m.Agent, on_progress: OnProgress | None = None
    ) -> "FarFork | None":
        if not (origin := agent.worktree and agent.worktree.came_from):
            return None
        try:
            return cls(node, client.at(origin.address), agent.id, origin.trip, on_progress)
        except RelayError:
            why = f"{agent.name}'s source is on {origin.node}, which is not running or not paired with this device."
            raise RelayError(ErrorCode.UNREACHABLE, f"{why} Start it, or pair with `relay-node connect`.") from None

    async def bring_home(self, *, unfinished: bool) -> None:
        parcel = await self.far.call(methods.TRAVEL_PACK_WORK, m.PackWorkParams(self.id, unfinished))
        upload = await carry(self.far, self.home, parcel, self.on_progress)
        await self.home.call(methods.TRAVEL_TAKE_WORK, m.TakeWorkParams(upload))
        self._state = parcel.state

    async def merge(self, params: m.MergeParams) -> m.Merged:
        """What it has brought home once, it merges, so that a preview and its confirmation are of the same work."""
        while not self._state:
            if params.wait:
                await self.far.call(methods.AGENT_WAIT, m.WaitParams(self.id))
            try:
                await self.bring_home(unfinished=params.preview and not params.wait)
            except RelayError as error:
                if not params.wait or error.data.get("reason") != "working":
                    raise
                await anyio.sleep(_POLL_SECONDS)
        merged = await self.home.call(methods.WORKTREE_MERGE, msgspec.structs.replace(params, agent=self.trip))
        if not params.preview:
            with suppress(RelayError):  # It then counts as unmerged there, which loses nothing.
                await self.far.call(methods.TRAVEL_NOTE_MERGE, m.NoteMergeParams(self.id, self._state))
        return merged

    async def undo(self, params: m.UndoParams) -> m.Merged:
        undone = await self.home.call(methods.WORKTREE_UNDO, msgspec.structs.replace(params, agent=self.trip))
        if not params.preview:
            await self.far.call(methods.TRAVEL_NOTE_MERGE, m.NoteMergeParams(self.id))
        return undone

    async def check_merged(self) -> None:
        """Before a removal: if its source no longer has the work that was merged, the fork's node is told."""
        left = None
        with anyio.move_on_after(_HOME_SECONDS), suppress(RelayError):
            left = await self.home.call(methods.WORKTREE_MERGE, m.MergeParams(self.trip, preview=True))
        if left and (left.file_count or left.conflicts or left.lacking):
            await self.far.call(methods.TRAVEL_NOTE_MERGE, m.NoteMergeParams(self.id))

    async def resolve(self) -> m.Merged:
        await self.bring_home(unfinished=False)
        parcel = await self.home.call(methods.TRAVEL_PACK_CONFLICTS, m.AgentParams(self.trip))
        upload = await carry(self.home, self.far, parcel, self.on_progress)
        return await self.far.call(methods.TRAVEL_TAKE_CONFLICTS, m.TakeConflictsParams(self.id, upload))
