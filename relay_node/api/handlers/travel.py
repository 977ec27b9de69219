"""Forks onto another computer. What does the work is imported when it is first needed."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from relay_node.access.audit import Audit
from relay_node.access.gate import check_is_person
from relay_node.api.connection import Call, Table
from relay_node.conversations.catalog import reading
from relay_node.travel.parts import Parts
from relay_protocol import ErrorCode, methods, names
from relay_protocol import messages as m


def add_handlers(table: Table, audit: Audit, parts: Parts) -> None:
    @table.reads(methods.TRAVEL_DESCRIBE)
    async def describe(call: Call, params: m.ProjectParams) -> m.Project:
        from relay_node.travel import leaving

        return await leaving.describe(parts, params.source)

    @table.reads(methods.TRAVEL_LOCATE)
    async def locate(call: Call, params: m.LocateParams) -> m.Clone:
        from relay_node.travel import clones

        await parts.spawner.planner.check_can_fork(names.folded(params.cli))
        return await reading(lambda: clones.locate(parts, params))

    @table.handles(methods.TRAVEL_PACK)
    async def pack(call: Call, params: m.PackParams) -> m.Parcel:
        from relay_node.travel import leaving

        if params.ignored:
            check_is_person(call.caller, "send ignored files to another computer", ErrorCode.SPAWN_FORK_REFUSED)
        parcel = await leaving.pack(parts, params)
        audit.record("fork_packed", call.caller, bytes=str(parcel.size), ignored=", ".join(params.ignored))
        return parcel

    @table.reads(methods.TRAVEL_READ)
    async def read(call: Call, params: m.ReadParcelParams) -> m.ParcelPiece:
        from relay_node.travel import parcels

        return await reading(lambda: parcels.piece_of(parts.home, params))

    @table.handles(methods.TRAVEL_DROP)
    async def drop(call: Call, params: m.ParcelParams) -> m.ParcelPiece:
        from relay_node.travel import parcels

        await reading(lambda: parcels.drop(parts.home, params.id))
        return m.ParcelPiece(b"")

    @table.handles(methods.TRAVEL_LAND)
    async def land(call: Call, params: m.LandParams) -> m.Spawned:
        from relay_node.travel import landing

        spawned = await landing.land(parts, call.caller, params)
        node = spawned.forked_from.node if spawned.forked_from else None
        audit.record("fork_landed", call.caller, agent=spawned.id, source_node=node, settings=params.confirm)
        return spawned

    @table.handles(methods.TRAVEL_PACK_WORK)
    async def pack_work(call: Call, params: m.PackWorkParams) -> m.Parcel:
        from relay_node.travel import homecoming

        return await homecoming.pack_work(parts, params)

    @table.handles(methods.TRAVEL_TAKE_WORK)
    async def take_work(call: Call, params: m.TakeWorkParams) -> m.TakenWork:
        from relay_node.travel import homecoming

        async with spending(call, params.upload):
            return await homecoming.take_work(parts, call.caller.id, params)

    @table.handles(methods.TRAVEL_NOTE_MERGE)
    async def note_merge(call: Call, params: m.NoteMergeParams) -> m.Agent:
        from relay_node.travel import homecoming

        return await homecoming.note_merge(parts, params)

    @table.handles(methods.TRAVEL_PACK_CONFLICTS)
    async def pack_conflicts(call: Call, params: m.AgentParams) -> m.Parcel:
        from relay_node.travel import homecoming

        return await homecoming.pack_conflicts(parts, params.agent)

    @table.handles(methods.TRAVEL_TAKE_CONFLICTS)
    async def take_conflicts(call: Call, params: m.TakeConflictsParams) -> m.Merged:
        from relay_node.travel import homecoming

        async with spending(call, params.upload):
            return await homecoming.take_conflicts(parts, call.caller.id, params)

    @asynccontextmanager
    async def spending(call: Call, upload: str) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await parts.uploads.discard(call.caller.id, upload)
