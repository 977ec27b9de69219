"""The node itself, its caller and its events."""

import socket
from collections.abc import Mapping
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from relay_node import __version__
from relay_node.access.audit import Audit
from relay_node.api.connection import Call, Table
from relay_node.api.doctor import Doctor
from relay_node.api.restarting import Restarter
from relay_node.harnesses.interface import Harness
from relay_node.net.events import Events
from relay_node.profiles.permissions import narrower
from relay_node.storage import backups, logs
from relay_node.storage.home import Home
from relay_node.storage.settings import Settings
from relay_node.terminals.sharing import Terminals
from relay_protocol import messages as m
from relay_protocol import methods


def add_handlers(
    table: Table,
    audit: Audit,
    doctor: Doctor,
    events: Events,
    harnesses: Mapping[str, Harness],
    home: Home,
    machine_id: str,
    restart_wanted: anyio.Event,
    restarter: Restarter,
    settings: Settings,
    tasks: TaskGroup,
    terminals: Terminals,
) -> None:
    @table.handles(methods.NODE_DESCRIBE)
    async def describe_node(call: Call, params: m.NoParams) -> m.NodeDescription:
        usable = {cli: harness for cli, harness in harnesses.items() if await harness.program.seems_usable(tasks)}
        forking = [cli for cli, harness in usable.items() if "fork" not in harness.lacks]
        fork = m.Capability(m.FORK_CAPABILITY, "capacity", {"harnesses": forking, "machine": socket.gethostname()})
        return m.NodeDescription(
            settings.name,
            __version__,
            machine_id,
            [fork] if forking else [],
            settings.permission_ceiling,
            narrower(settings.default_permissions, settings.permission_ceiling),
            str(home.user_home.resolve()),
            {cli: harness.abilities for cli, harness in harnesses.items()},
            terminals.installed,
            restarter.started_at,
            {cli: harness.lacks for cli, harness in usable.items()},
            {cli: harness.program.label for cli, harness in harnesses.items()},
        )

    @table.reads(methods.NODE_DOCTOR)
    async def check_node(call: Call, params: m.NoParams) -> list[m.Check]:
        return await restarter.check() + await doctor.check()

    @table.reads(methods.NODE_STATUS)
    async def report_status(call: Call, params: m.NoParams) -> m.NodeStatus:
        return await restarter.status()

    @table.handles(methods.NODE_RESTART)
    async def restart(call: Call, params: m.NoParams) -> m.Restarting:
        agreed = await restarter.agree(from_afar=call.connection.peer.pid is None)
        audit.record("restarted", call.caller, version=agreed.version)
        return agreed

    @table.reads(methods.NODE_LOGS)
    async def read_log(call: Call, params: m.LogParams) -> m.LogLines:
        return await anyio.to_thread.run_sync(logs.read_lines, home.log_file, params)

    @table.handles(methods.NODE_BACKUP)
    async def back_up(call: Call, params: m.BackupParams) -> m.Backup:
        if params.path:
            call.check_local("choose the file")
        backup = await anyio.to_thread.run_sync(backups.back_up, home, Path(params.path) if params.path else None)
        audit.record("backed_up", call.caller, path=backup.path)
        return backup

    @table.handles(methods.NODE_RESTORE)
    async def restore(call: Call, params: m.RestoreParams) -> m.Backup:
        call.check_local("restore a backup, which also holds the settings")
        backup = await anyio.to_thread.run_sync(backups.stage, home, Path(params.path))
        audit.record("restored", call.caller, path=backup.path)
        restart_wanted.set()
        return backup

    @table.handles(methods.CALLER_DESCRIBE)
    async def describe_caller(call: Call, params: m.NoParams) -> m.CallerDescription:
        return call.caller

    @table.handles(methods.CALLER_NARROW)
    async def narrow_caller(call: Call, params: m.NoParams) -> m.CallerDescription:
        call.connection.in_terminal = True
        return call.connection.caller()

    @table.handles(methods.EVENTS_SUBSCRIBE)
    async def subscribe(call: Call, params: m.SubscribeParams) -> m.Subscribed:
        cursor = events.cursor
        call.connection.subscribe(cursor if params.after is None else params.after, terminals=params.terminals)
        return m.Subscribed(cursor)
