"""Keeping the engine told, over one connection, what the node can do and which agents it has."""

import math
import socket
from collections.abc import Callable

import anyio
import structlog

from relay_node.access.gate import LOCAL_OWNER
from relay_node.access.shares import Share
from relay_node.agents.agent import Agent
from relay_node.net.backoff import backoff
from relay_node.transports.agent_relay.line import Line
from relay_node.transports.agent_relay.link import Link
from relay_node.transports.agent_relay.patience import patiently
from relay_node.transports.agent_relay.rest import VERSION
from relay_node.transports.agent_relay.wire import EngineError
from relay_protocol import methods
from relay_protocol.jsonrpc import Json
from relay_protocol.messages import Capability

log = structlog.get_logger()
HEARTBEAT_SECONDS = 12.0
INVENTORY_SECONDS = 60.0
BUSY_SECONDS = 10
_SESSION_KINDS = {"claude": "claude-terminal"}  # As the workspace's app spells them.


class Presence:
    def __init__(self, link: Link, line: Line) -> None:
        self._link = link
        self._line = line
        self._node = link.node
        self._membership = link.membership
        self._labelled: set[Share] = set()

    async def register(self) -> None:
        own = self._membership.joined()
        await self._line.request(
            "node.register",
            name=own.node_name,
            node_id=own.node_id,
            provider=self._line.provider,
            capabilities=await self._capabilities(),
            # No limit there: the engine would count sleeping agents, and the spawn path has its own rule.
            max_agents=0,
            tags=[],
            version=VERSION,
        )

    async def run(self, on_ready: Callable[[], None]) -> None:
        """Raises EngineError when the engine stops answering."""
        told = await self._beat()
        listed = await patiently(self._list_agents, BUSY_SECONDS, if_unreachable=False)
        on_ready()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_beating, told)
            tasks.start_soon(self._keep_listing, listed)
            tasks.start_soon(self._keep_labelling)

    def _shared(self) -> list[tuple[Share, Agent]]:
        found = ((share, self._node.roster.named(share.agent_id)) for share in self._membership.shares.all())
        return [(share, agent) for share, agent in found if agent]

    async def _capabilities(self) -> list[Capability]:
        description = await self._link.call(LOCAL_OWNER, methods.NODE_DESCRIBE)
        live = [{"name": share.name, "harness": agent.record.cli} for share, agent in self._shared()]
        return [
            *(Capability(f"spawn:{cli}", "capacity", {}) for cli in description.usable_harnesses),
            *description.capabilities,
            Capability("release", "capacity", {"live": {"agents": live}}),
            Capability("relay:live-agents:v1", "capacity", {"names": [agent["name"] for agent in live]}),
        ]

    def _awake(self) -> dict[str, bool]:
        return {share.name: agent.awake for share, agent in self._shared()}

    async def _beat(self) -> dict[str, bool]:
        awake = self._awake()
        await self._line.send(
            "node.heartbeat",
            provider=self._line.provider,
            load=sum(awake.values()) / self._node.max_agents,
            active_agents=len(awake),
            handlers_live=True,
            capabilities=await self._capabilities(),
        )
        return awake

    async def _keep_beating(self, told: dict[str, bool]) -> None:
        def differs() -> bool:
            return self._awake() != told

        while True:
            with anyio.move_on_after(HEARTBEAT_SECONDS):
                await self._membership.until(differs)
            told = await self._beat()

    def _inventory(self) -> list[Json]:
        # No `invocation_id`: the engine would complete that invocation itself, with an output that the app rejects.
        return [
            {"agent_id": share.remote_id, "name": share.name}
            | ({"session_ref": agent.record.session_id} if agent.record.session_id else {})
            for share, agent in self._shared()
        ]

    async def _list_agents(self) -> list[Json]:
        inventory, before = self._inventory(), self._link.online
        self._link.online = {entry["agent_id"]: entry["name"] for entry in inventory}
        if self._link.invoked:  # One of them may be an agent that is starting.
            self._link.online |= before
        for remote_id in before.keys() - self._link.online.keys():
            await self._line.send("agent.deregister", agent_id=remote_id, name=before[remote_id])
        try:
            await self._line.request("inventory.sync", agents=inventory)
        except EngineError as error:
            if error.may_pass:
                raise
            # One name that has gone to someone else makes the engine refuse the whole list.
            log.warning("workspace.inventory_refused", code=error.code)
            self._labelled.clear()
            self._membership.changed()
        return inventory

    async def _keep_listing(self, listed: list[Json]) -> None:
        def differs() -> bool:
            return self._inventory() != listed or len(self._link.online) != len(listed)

        async def list_when_quiet() -> list[Json]:
            # An inventory makes the engine place every open invocation anew.
            await self._membership.until(lambda: not self._link.invoked)
            return await self._list_agents()

        while True:
            with anyio.move_on_after(INVENTORY_SECONDS):
                await self._membership.until(differs)
            listed = await patiently(list_when_quiet, math.inf, if_unreachable=False)

    def _unlabelled(self) -> list[tuple[Share, Agent]]:
        return [(share, agent) for share, agent in self._shared() if share not in self._labelled]

    async def _keep_labelling(self) -> None:
        delays = backoff()
        while True:
            await self._membership.until(self._unlabelled)
            share, agent = self._unlabelled()[0]
            try:
                await self._label(share, agent)
                delays = backoff()
            except EngineError as error:
                if not error.may_pass:
                    log.warning("workspace.agent_not_labelled", agent=share.agent_id, problem=str(error))
                    self._labelled.add(share)
                await anyio.sleep(next(delays))

    async def _label(self, share: Share, agent: Agent) -> None:
        """Say which machine and harness an agent is on."""
        rest, cli = self._link.rest, agent.record.cli
        labels = {"host": socket.gethostname(), "session_kind": _SESSION_KINDS.get(cli, cli)}
        remote = await self._link.with_key(rest.agent, share.name)
        if remote is None or remote.id != share.remote_id:
            self._link.forget_deleted(share)
            return
        if (metadata := (remote.metadata or {}) | labels) != remote.metadata:
            await rest.set_metadata(self._link.key, share.name, metadata)
        self._labelled.add(share)
