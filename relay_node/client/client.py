"""All the nodes that a user can reach, and the order in which to ask them."""

import functools
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from relay_node.client.absence import fate_of
from relay_node.client.connection import Connection
from relay_node.client.node import Node
from relay_node.client.pairings import Pairing, delete_pairing, load_pairings, save_pairing
from relay_node.client.turns import OnApproval, turn_of
from relay_node.errors import invalid
from relay_node.storage.home import (
    AGENT_HEADER,
    AGENT_VARIABLE,
    SESSION_HEADER,
    SHARING_VARIABLE,
    TERMINAL_HEADER,
    Home,
    session_around,
)
from relay_protocol import ErrorCode, RelayError, methods, names
from relay_protocol import messages as m
from relay_protocol.keys import key_from_text, key_to_text
from relay_protocol.links import PairingLink
from relay_protocol.messages.approvals import Decision
from relay_protocol.methods import Method

P = TypeVar("P", bound=m.Params)
R = TypeVar("R")
Files = Sequence[str | Path]
OnUpload = Callable[[Path, int, int], None]
"""It is given a file that is being attached, how many of its bytes have arrived, and its size."""


class Client:
    """Asks this home's node, then the user's other running installations, then the nodes that it has paired with.

    `node` names the one to ask first. `environ` gives HOME and RELAY_NODE_HOME, and defaults to this process's.
    `on_absence` gets the name of a node that has kept a call waiting for a few seconds, once for each time it is away.
    """

    def __init__(
        self,
        node: str | None = None,
        environ: Mapping[str, str] | None = None,
        *,
        on_absence: Callable[[str], None] | None = None,
    ) -> None:
        environ = os.environ if environ is None else environ
        self.unreachable: dict[str, RelayError] = {}
        """By name, the paired nodes that were passed over because they did not answer."""
        self._environ, self._home = environ, Home.of(environ)
        self._as_agent = AGENT_VARIABLE in environ
        inside = {
            AGENT_HEADER: self._as_agent,
            SESSION_HEADER: session_around(environ),
            TERMINAL_HEADER: SHARING_VARIABLE in environ,
        }
        self._headers = {header: "yes" for header, applies in inside.items() if applies}
        self._preferred, self._on_absence = node, on_absence
        self._nodes: dict[str, Node] = {}
        self._paired: set[Node] = set()
        self._node_of: dict[str, Node] = {}
        """By agent id, for a wait that begins when that node is away and cannot be asked."""
        for running in self._home.running_nodes():
            home = Home(Path(running.home), self._home.user_home)
            connect = functools.partial(Connection.local, running.name, home, self._headers)
            fate = functools.partial(fate_of, home)
            self._nodes[running.address] = Node(running.name, connect, local=True, fate=fate, on_absence=on_absence)
        # An agent has its owner's files within reach, but not its owner's say.
        for pairing in [] if self._as_agent else load_pairings(self._home):
            self._add(pairing)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        for node in self._nodes.values():
            await node.close()

    async def pair(
        self, link: str, device_name: str | None = None, *, keep_owner: bool = False
    ) -> tuple[Node, m.Device]:
        """Spend a pairing link, and remember its node.

        With `keep_owner`, a link that would make this owner a viewer is `needs_confirmation`, and stays unspent.
        """
        parsed = PairingLink.parse(link)
        address = key_to_text(parsed.node_key)
        if (own := self._home.running_node()) and own.address == address:
            raise invalid(
                "That link is for this installation's own node, which needs no pairing. Use it on the other device."
            )
        node = self._node_for(Pairing("the node", parsed.relay, address), parsed.token)
        try:
            params = m.PairParams(parsed.token, device_name or socket.gethostname(), keep_owner)
            device = await self._spend(node, address, params)
            pairing = Pairing((await node.describe()).name, parsed.relay, address)
        except RelayError as error:
            if error.data.get("reason") != "unknown_key":
                raise
            cause = f"{parsed.relay} answers, but has no computer with this link's key."
            advice = "Check that the link was copied exactly. If it was, start `relay-node up` on that computer."
            raise RelayError(error.code, f"{cause} {advice}", **error.data) from None
        finally:
            await node.close()
        save_pairing(self._home, pairing)
        if earlier := self._nodes.get(address):
            await earlier.close()
        return self._add(pairing), device

    async def _spend(self, node: Node, address: str, params: m.PairParams) -> m.Device:
        try:
            return await node.call(methods.DEVICE_PAIR, params)
        except RelayError as error:
            if not params.keep_owner or error.code != ErrorCode.INVALID_INPUT or "keep_owner" not in error.message:
                raise
        # An older node, which cannot say what a link gives without spending it.
        await node.close()
        if (known := self._nodes.get(address)) and known in self._paired and await _is_owner_of(known):
            raise RelayError(
                ErrorCode.NEEDS_CONFIRMATION,
                "This device is an owner, and the link may make it a viewer. The link has not been used.",
                reason="demotion",
            )
        return await node.call(methods.DEVICE_PAIR, m.PairParams(params.token, params.name))

    def forget(self, name: str) -> None:
        """Stop asking a paired node. It still lists this device until that is revoked."""
        pairings = [p for p in load_pairings(self._home) if names.folded(p.name) == names.folded(name)]
        if not pairings:
            raise RelayError(ErrorCode.NOT_FOUND, f"This installation is not paired with a node called {name}.")
        for pairing in pairings:
            delete_pairing(self._home, pairing)

    async def nodes(self) -> AsyncIterator[Node]:
        """Yield each node that answers, in order. Raises if none does, or if the one asked for does not."""
        preferred = self._called(self._preferred) if self._preferred else []
        answered, in_the_way = False, None
        for node in dict.fromkeys([*preferred, *self._nodes.values()]):
            try:
                await node.describe()
            except RelayError as error:
                if node in preferred[-1:] and not answered:
                    raise
                if node in self._paired:
                    self.unreachable[node.name] = error
                elif error.data.get("reason") in ("blocked", "busy", "silent", "restarting"):
                    in_the_way = in_the_way or error  # It may well be running.
                continue
            answered = True
            yield node
        if not answered:
            nothing_runs = RelayError(ErrorCode.UNREACHABLE, "No node is running. Start one with `relay-node up`.")
            raise in_the_way or next(iter(self.unreachable.values()), nothing_runs)

    async def first(self) -> Node:
        return await anext(self.nodes())

    def at(self, address: str) -> Node:
        """One node and no other, whether or not it answers."""
        if address not in self._nodes:
            raise RelayError(ErrorCode.UNREACHABLE, "That node has only just started, or is not known here. Try again.")
        return self._nodes[address]

    async def spawn(self, params: m.SpawnParams, *, attach: Files = (), on_upload: OnUpload | None = None) -> m.Spawned:
        """Spawn on the first node. If it has no such source, try the other installations on the same machine."""
        return await self._where_the_source_is(methods.SPAWN, params, attach, on_upload)

    async def prepare(self, params: m.SpawnParams | m.PrepareFanoutParams) -> m.Prepared:
        """Start a fork or a fan-out early. It falls through like `spawn`."""
        if isinstance(params, m.PrepareFanoutParams):
            return await self._where_the_source_is(methods.FANOUT_PREPARE, params)
        return await self._where_the_source_is(methods.SPAWN_PREPARE, params)

    async def fanout(
        self, params: m.FanoutParams, *, attach: Files = (), on_upload: OnUpload | None = None
    ) -> list[m.AttemptResult]:
        """It falls through like `spawn`."""
        return await self._where_the_source_is(methods.FANOUT, params, attach, on_upload)

    async def fork_to(
        self,
        node: str,
        params: m.SpawnParams,
        *,
        ignored: Sequence[str] = (),
        fanout: str | None = None,
        number: int | None = None,
        on_progress: Callable[[m.Progress], None] | None = None,
        confirm: Callable[[m.Held], Awaitable[bool]] | None = None,
        attach: Files = (),
        on_upload: OnUpload | None = None,
    ) -> m.Spawned:
        """Carry a fork to the node of that name, where `params.cwd` is the project's clone.

        `ignored` files and folders go too. Unless `confirm` allows them, hooks, harness settings and a set-up command
        are `needs_confirmation`. `fanout` and `number` make it an attempt of a fan-out, as in `FanoutParams`.
        """
        from relay_node.client import attaching, travelling

        files = attaching.Attaching(attach, params.request_id, on_upload)
        if len(named := self._called(node)) > 1:
            raise RelayError(ErrorCode.SPAWN_INVALID_INPUT, f"{len(named)} nodes are called {node}. Rename one.")
        source = methods.TRAVEL_PACK.decode_params({"fork": msgspec.to_builtins(params)}).fork.fork_from or ""
        home, project = await travelling.source_among(self._on_one_machine(besides=named[0]), named[0], source)
        made = await travelling.fork(
            home, named[0], project, params, files, ignored, fanout, number, on_progress, confirm
        )
        self._node_of[made.id] = named[0]
        return made

    async def send(self, agent: str, text: str, *, attach: Files = (), on_upload: OnUpload | None = None) -> m.Sent:
        """Message an agent or a shared terminal, on whichever node has it."""
        params = methods.AGENT_SEND.decode_params({"agent": agent, "text": text, **files_to_come(attach)})
        node, sent = await _first_with(self.nodes(), methods.AGENT_SEND, params, ErrorCode.NOT_FOUND, attach, on_upload)
        self._node_of[sent.agent_id] = node
        return sent

    async def wait(self, turn: str | m.Sent | m.Spawned, *, on_approval: OnApproval | None = None) -> m.TurnResult:
        """Wait for the turn that deals with a message or a spawn's task; given a name, for the running one or the last.

        A turn that failed is a result, not an error. `on_approval` is awaited once for each thing that the agent asks
        meanwhile. Without it, someone else has to answer.
        """
        agent = turn if isinstance(turn, str) else turn.agent_id if isinstance(turn, m.Sent) else turn.id
        if not (node := None if isinstance(turn, str) else self._node_of.get(agent)):
            node, found = await self.find(methods.AGENT_GET, m.AgentParams(agent))
            agent = found.id
        return await turn_of(node, agent, None if isinstance(turn, str) else turn.message_id, on_approval)

    async def answer(
        self,
        approval: m.Approval | str,
        decision: Decision,
        *,
        reason: str | None = None,
        answers: Mapping[str, Sequence[str]] | None = None,
    ) -> m.Approval:
        """Settle an approval. Given itself and not its id, an edit is allowed only if it still does what it showed.

        `answers` maps each question's id to labels or free text, or to one of them.
        """
        id, mark = (approval, None) if isinstance(approval, str) else (approval.id, approval.mark)
        given = answers and {key: [each] if isinstance(each, str) else list(each) for key, each in answers.items()}
        fields = {"id": id, "decision": decision, "reason": reason, "answers": given, "mark": mark}
        return (await self.find(methods.APPROVAL_ANSWER, methods.APPROVAL_ANSWER.decode_params(fields)))[1]

    async def _where_the_source_is(
        self, method: Method[P, R], params: P, attach: Files = (), on_upload: OnUpload | None = None
    ) -> R:
        nodes, miss = self._on_one_machine(), ErrorCode.SPAWN_FORK_NOT_FOUND
        node, result = await _first_with(nodes, method, params, miss, attach, on_upload)
        for made in [each.agent for each in result] if isinstance(result, list) else [result]:
            if isinstance(made, m.Spawned):
                self._node_of[made.id] = node
        return result

    def _called(self, name: str) -> list[Node]:
        if found := [node for node in self._nodes.values() if names.folded(node.name) == names.folded(name)]:
            return found
        known = ", ".join(node.name for node in self._nodes.values()) or "none"
        message = f"No node is called {name}. Those known here: {known}. `relay-node connect` adds another."
        raise RelayError(ErrorCode.UNREACHABLE, message)

    async def _on_one_machine(self, besides: Node | None = None) -> AsyncIterator[Node]:
        """The first node, then the others on its machine that can fork."""
        nodes = (node async for node in self.nodes() if node is not besides)
        if not (first := await anext(nodes, None)):
            return
        yield first
        machine_id = (await first.describe()).machine_id
        async for node in nodes:
            description = await node.describe()
            if description.machine_id == machine_id and description.usable_harnesses:
                yield node

    async def progress(self, request_id: str) -> m.Progress | None:
        """Say how far a spawn is, on whichever node has it. Only nodes that this client has talked to are asked."""
        for node in [node for node in self._nodes.values() if node.connected]:
            with suppress(RelayError):
                return await node.call(methods.SPAWN_PROGRESS, m.ProgressParams(request_id))
        return None

    async def find(self, method: Method[P, R], params: P) -> tuple[Node, R]:
        """Call a method on the first node that has the agent, conversation or approval that it names."""
        return await _first_with(self.nodes(), method, params, ErrorCode.NOT_FOUND)

    def _add(self, pairing: Pairing) -> Node:
        # In place of the local socket, if it is the same node: a role given by pairing holds, and so does revoking it.
        node = self._nodes[pairing.address] = self._node_for(pairing)
        self._paired.add(node)
        return node

    def _node_for(self, pairing: Pairing, token: str | None = None) -> Node:
        key, own = key_from_text(pairing.address), self._home.key_pair("device")

        async def connect() -> Connection:
            from relay_node.terminals.descent import runs_in_terminal  # Only a paired client pays for the import.

            narrows = not token and runs_in_terminal(self._environ)
            connection = await Connection.through(pairing.name, pairing.relay, key, own, token)
            if narrows:
                await _narrow(connection)
            return connection

        return Node(pairing.name, connect, on_absence=self._on_absence)


def files_to_come(attach: Files) -> dict[str, object]:
    """A stand-in until `call_with_files` names them, so that a message of files alone does not count as empty."""
    return {"attachments": [{"upload": "to come", "name": ""}]} if attach else {}


async def _narrow(connection: Connection) -> None:
    """A model in a shared terminal has its owner's keys within reach, but not its owner's say."""
    try:
        await connection.call(methods.CALLER_NARROW.name, {})
    except RelayError as error:
        if error.code != ErrorCode.METHOD_NOT_FOUND:  # An older node knows of no terminals.
            await connection.close()
            raise


async def _first_with(
    nodes: AsyncIterator[Node],
    method: Method[P, R],
    params: P,
    miss: ErrorCode,
    attach: Files = (),
    on_upload: OnUpload | None = None,
) -> tuple[Node, R]:
    """Ask one after another for as long as they fail with `miss`."""
    misses = []
    async for node in nodes:
        try:
            return node, await node.call_with_files(method, params, attach, on_upload)
        except RelayError as error:
            if error.code != miss:
                raise
            misses.append(error)
    raise misses[0]


async def _is_owner_of(node: Node) -> bool:
    """In doubt, it is."""
    try:
        return (await node.call(methods.CALLER_DESCRIBE)).role == "owner"
    except RelayError as error:
        return error.code != ErrorCode.NOT_PAIRED
