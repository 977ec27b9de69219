"""Classes, layers and the roster's export."""

import time
from collections.abc import Mapping

import anyio
import msgspec

from relay_node.access.audit import Audit
from relay_node.agents.equipment import Equipment
from relay_node.agents.roster import Roster
from relay_node.api.connection import Call, Table
from relay_node.conversations.catalog import reading
from relay_node.errors import invalid, unavailable
from relay_node.harnesses.interface import Harness
from relay_node.profiles.classes import Classes
from relay_node.profiles.layers import LayerFolder
from relay_node.profiles.permissions import check_ceiling
from relay_node.spawn.choosing import harness_called
from relay_node.storage.home import Home
from relay_node.storage.settings import Settings
from relay_protocol import ErrorCode, methods, names
from relay_protocol import messages as m


def add_handlers(
    table: Table,
    audit: Audit,
    classes: Classes,
    equipment: Equipment,
    harnesses: Mapping[str, Harness],
    home: Home,
    roster: Roster,
    settings: Settings,
) -> None:
    @table.handles(methods.CLASS_LIST)
    async def list_classes(call: Call, params: m.NoParams) -> list[m.AgentClass]:
        return classes.all()

    @table.handles(methods.CLASS_SAVE)
    async def save_class(call: Call, params: m.SaveClassParams) -> m.AgentClass:
        cli = names.folded(params.cli or "") or None
        check_ceiling(params.permissions, settings.permission_ceiling, ErrorCode.INVALID_INPUT)
        if cli:
            harness_called(cli, harnesses)
        if not cli and (params.model or params.arguments):
            raise invalid("A model and arguments belong to one harness. Give `cli` too.")
        name = known.name if (known := classes.named(params.name)) else names.bare(params.name)

        def checked() -> m.AgentClass:
            values = msgspec.structs.asdict(params) | {
                "name": name,
                "cli": cli,
                "cwd": params.cwd and str(equipment.folder(params.cwd)),
                "arguments": params.arguments and tuple(equipment.arguments(cli or "", params.arguments)),
                "directories": params.directories and equipment.directories(params.directories),
            }
            LayerFolder.of_class(home, name).make()
            return msgspec.convert(values, m.AgentClass)

        saved = classes.save(await reading(checked), params.mark)
        audit.record("class_saved", call.caller, name=name, permissions=saved.permissions)
        return saved

    @table.handles(methods.CLASS_REMOVE)
    async def remove_class(call: Call, params: m.ClassParams) -> m.AgentClass:
        found = classes.get(params.name)
        if members := [a.record.name for a in roster.all() if a.record.profile.agent_class == found.name]:
            raise unavailable(
                "in_use",
                f"The class {found.name} still has {', '.join(members)}. Give them another class first, or none.",
            )
        classes.delete(found.name)
        await anyio.to_thread.run_sync(LayerFolder.of_class(home, found.name).put_away, home)
        audit.record("class_removed", call.caller, name=found.name)
        return found

    @table.reads(methods.ARGUMENT_LIST)
    async def list_arguments(call: Call, params: m.NoParams) -> list[m.ArgumentSet]:
        sets_of = equipment.argument_sets
        return await reading(lambda: [m.ArgumentSet(cli, name) for cli in harnesses for name in sets_of(cli)])

    @table.reads(methods.LAYER_GET)
    async def get_layer(call: Call, params: m.LayerParams) -> m.Layer:
        return await reading(layer_of(params).read)

    @table.handles(methods.LAYER_WRITE)
    async def write_layer(call: Call, params: m.WriteLayerParams) -> m.Layer:
        layer = layer_of(params)
        await anyio.to_thread.run_sync(layer.write, params.instructions, params.mark)
        audit.record("instructions_changed", call.caller, layer=layer.kind, name=layer.name)
        return await reading(layer.read)

    @table.reads(methods.ROSTER_EXPORT)
    async def export(call: Call, params: m.NoParams) -> m.RosterExport:
        saved = classes.all()
        agents = [agent.describe() for agent in roster.all() if agent.record.ready]
        folders = [
            LayerFolder.common(home),
            *(LayerFolder.of_class(home, each.name) for each in saved),
            *(LayerFolder.of_agent(home, agent.id, agent.name) for agent in agents),
        ]
        layers = await reading(lambda: [folder.read() for folder in folders])
        return m.RosterExport(
            settings.name,
            time.time(),
            [msgspec.structs.replace(agent, last_words="", subagents=()) for agent in agents],
            saved,
            [layer for layer in layers if layer.instructions or layer.skills],
        )

    def layer_of(params: m.LayerParams) -> LayerFolder:
        if params.agent:
            record = roster.get(params.agent).record
            return LayerFolder.of_agent(home, record.id, record.name)
        if params.agent_class:
            return LayerFolder.of_class(home, classes.get(params.agent_class).name)
        return LayerFolder.common(home)
