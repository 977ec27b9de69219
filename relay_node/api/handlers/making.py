"""Making agents, and taking one back to an earlier point."""

from pathlib import Path

from relay_node.access.audit import Audit
from relay_node.agents.roster import Roster
from relay_node.api.connection import Call, Table
from relay_node.api.workspace_callers import WorkspaceCallers
from relay_node.changes.fanout import fan_out, prepare_fan_out
from relay_node.conversations.catalog import reading
from relay_node.spawn import isolating, rewinding
from relay_node.spawn.sources import Sources
from relay_node.spawn.spawning import Spawner
from relay_node.worktrees.register import Worktrees
from relay_protocol import messages as m
from relay_protocol import methods, names


def add_handlers(
    table: Table,
    audit: Audit,
    roster: Roster,
    sources: Sources,
    spawner: Spawner,
    workspace_callers: WorkspaceCallers,
    worktrees: Worktrees,
) -> None:
    @table.handles(methods.SPAWN)
    async def spawn(call: Call, params: m.SpawnParams) -> m.Spawned:
        if call.caller.role == "workspace":
            return await workspace_callers.spawn(call, params)
        return await spawner.spawn(call.caller, params)

    @table.handles(methods.SPAWN_PREPARE)
    async def prepare(call: Call, params: m.SpawnParams) -> m.Prepared:
        return await spawner.prepare(call.caller, params)

    @table.handles(methods.SPAWN_DISCARD)
    async def discard(call: Call, params: m.DiscardParams) -> m.Prepared:
        for fork in spawner.discard(call.caller, params.fork_from):
            await fork.gone.wait()
        return m.Prepared(False)

    @table.reads(methods.SPAWN_PREVIEW)
    async def spawn_preview(call: Call, params: m.SpawnParams) -> m.SpawnPreview:
        plan = await spawner.planner.plan(params)
        return m.SpawnPreview(plan.cli, plan.profile.permissions, list(plan.warnings))

    @table.handles(methods.SPAWN_PROGRESS)
    async def spawn_progress(call: Call, params: m.ProgressParams) -> m.Progress:
        return spawner.progress(call.caller, params.request_id)

    @table.handles(methods.AGENT_REWIND)
    async def rewind(call: Call, params: m.RewindParams) -> m.Rewound:
        rewound = await rewinding.rewind(roster.get(params.agent), params, sources)
        audit.record("rewound", call.caller, agent=rewound.agent.id, session_id=rewound.agent.session_id)
        return rewound

    @table.handles(methods.FANOUT)
    async def fanout(call: Call, params: m.FanoutParams) -> list[m.AttemptResult]:
        return await fan_out(spawner, call.caller, params)

    @table.handles(methods.FANOUT_PREPARE)
    async def prepare_fanout(call: Call, params: m.PrepareFanoutParams) -> m.Prepared:
        return await prepare_fan_out(spawner, call.caller, params)

    @table.reads(methods.WORKTREE_PREVIEW)
    async def preview(call: Call, params: m.IsolationParams) -> m.Isolation:
        source = await sources.to_read(params.source)
        before = params.before and names.folded(params.before)
        return await reading(lambda: isolating.preview(worktrees, Path(source.cwd).resolve(), before))
