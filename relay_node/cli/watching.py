"""`watch`."""

from collections.abc import Iterable
from contextlib import aclosing
from dataclasses import dataclass

import anyio
import click
from msgspec.structs import replace

from relay_node.cli import output
from relay_node.cli.catching_up import Present, Told, is_in_turn
from relay_node.cli.running import Run, agent_argument, is_terminal, terminals_of, with_client
from relay_node.cli.transcript import LiveView
from relay_node.client import Node
from relay_node.client.absence import FOR_A_TURN, FOR_EVER, Patience
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol import messages as m

# A terminal that joins again is let go first. After a restart it also has to notice that the node is back.
_REJOIN_SECONDS, _AFTER_RESTART_SECONDS = 1, 8
_POLL_SECONDS = 0.2
_FIRST_PAGE, _PAGE = 10, 50
_LAST_TURN_SECONDS = 2


@click.command()
@agent_argument(or_terminal=True)
@with_client
async def watch(run: Run, name: str) -> None:
    """Follow an agent or a shared terminal live, until Ctrl-C.

    It carries on across a restart or a crash of the node, and ends by itself when the agent is removed or the terminal
    closes. With --json, it prints one event a line.
    """
    node, agent = await run.find(methods.AGENT_GET, agent=name)
    # A terminal outlives a node that is stopped, and an agent does not.
    what, patience = ("terminal", FOR_EVER) if is_terminal(agent) else ("agent", FOR_A_TURN)
    view = LiveView(agent.id, agent)
    watcher = _Watcher(run, node, patience, view, Told(agent))
    recent = await watcher.page(_FIRST_PAGE)  # Before the heading, so that nothing after that is missed.
    approvals = await watcher.approvals()
    watcher.begin(recent, approvals)
    if not run.as_json:
        heading = f"Watching {output.called(agent.name)} ({output.state_of(agent)})."
        output.say(f"{heading} Ctrl-C stops watching, not the {what}.\n", dim=True)
        view.show_history(recent)
        view.show_approvals(approvals)
        view.show_fork_requests(agent)
    await (watcher.follow_terminal() if is_terminal(agent) else watcher.follow_agent())


@dataclass
class _Watcher:
    _run: Run
    _node: Node
    _patience: Patience
    _view: LiveView
    _told: Told
    _cursor: int = 0
    """Of the last event that was printed."""

    @property
    def _id(self) -> str:
        return self._told.agent.id

    def begin(self, recent: m.History, approvals: list[m.Approval]) -> None:
        self._told.begin(recent, approvals)
        self._cursor = recent.cursor

    async def follow_agent(self) -> None:
        async with aclosing(self._node._events(self._cursor, False, self._patience)) as events:
            async for numbered in events:
                if isinstance(numbered.event, m.EventsLost) and not await self._catch_up(numbered.cursor):
                    return self._print([m.AgentRemoved(self._id)], numbered.cursor)
                self._show(numbered)
                if numbered.event == m.AgentRemoved(self._id):
                    break
        return None

    async def follow_terminal(self) -> None:
        """It outlives its node, and may come back to another installation."""
        cursor = self._cursor
        while True:
            patience = _REJOIN_SECONDS
            if await self._is_there():  # Otherwise it may have left before the cursor.
                async with aclosing(self._node.events(cursor, terminals=True)) as events:
                    async for numbered in events:
                        cursor, event = numbered.cursor, numbered.event
                        if isinstance(event, m.TerminalClosed) and event.terminal_id == self._id:
                            break
                        self._show(numbered)
                        if isinstance(event, m.EventsLost):
                            patience = _AFTER_RESTART_SECONDS
                            break
            if not (next_node := await _where_it_returns(self._run, self._id, patience)):
                return self._print([m.TerminalClosed(self._id, self._told.agent.session_id or "")], cursor)
            self._node = next_node
            cursor = (await self.page(1)).cursor
            await self._catch_up(cursor)

    async def page(self, limit: int, before: str | None = None) -> m.History:
        params = m.HistoryParams(self._id, limit, before, tools=True)
        return await self._node._ask(methods.CONVERSATION_HISTORY, params, self._patience)

    async def approvals(self) -> list[m.Approval]:
        waiting = await self._node._ask(methods.APPROVAL_LIST, None, self._patience)
        return [approval for approval in waiting if approval.agent_id == self._id]

    async def _is_there(self) -> bool:
        return any(each.id == self._id for each in await self._node._ask(methods.TERMINAL_LIST, None, self._patience))

    async def _catch_up(self, cursor: int) -> bool:
        """Return whether it is still there. The node's own events go on after `cursor`."""
        try:
            while not (present := await self._present()):
                pass
        except RelayError as error:
            if error.code != ErrorCode.NOT_FOUND:
                raise
            return False
        self._print(self._told.missed(present), cursor)
        return True

    async def _present(self) -> Present | None:
        """None if a turn began or ended meanwhile, so that the parts may not fit."""
        agent, approvals, history = await self._agent(), await self.approvals(), await self.page(_PAGE)
        older = history
        while older.more and not self._told.reaches(older.messages):
            try:
                older = await self.page(_PAGE, older.messages[0].id)
            except RelayError as error:
                if error.code != ErrorCode.INVALID_INPUT:  # That message is not saved yet, or has just been rewound.
                    raise
                break
            history = replace(history, messages=older.messages + history.messages)
        last_turn = None
        if not is_in_turn(agent):
            with anyio.move_on_after(_LAST_TURN_SECONDS):
                last_turn = await self._node.call(methods.AGENT_WAIT, m.WaitParams(self._id))
        if is_in_turn(await self._agent()) != is_in_turn(agent) or not (last_turn or is_in_turn(agent)):
            return None
        return Present(agent, history, approvals, last_turn)

    async def _agent(self) -> m.Agent:
        return await self._node._ask(methods.AGENT_GET, m.AgentParams(self._id), self._patience)

    def _show(self, numbered: m.NumberedEvent) -> None:
        if self._view.concerns(numbered.event):
            self._cursor = max(self._cursor, numbered.cursor - 1)
            self._print(self._told.news_in(numbered), numbered.cursor)

    def _print(self, events: Iterable[m.Event], latest: int) -> None:
        """Those that stand for missed events take the cursors that those had."""
        for event in events:
            self._cursor = min(self._cursor + 1, max(latest, self._cursor))
            self._run.show(m.NumberedEvent(self._cursor, event), lambda numbered: self._view.show(numbered.event))


async def _where_it_returns(run: Run, terminal_id: str, seconds: float) -> Node | None:
    until = anyio.current_time() + seconds
    while True:
        try:
            async for node in run.client.nodes():
                if await _has(node, terminal_id):
                    return node
            if anyio.current_time() > until:
                return None
        except RelayError as error:
            if error.code != ErrorCode.UNREACHABLE:
                raise
            until = anyio.current_time() + _AFTER_RESTART_SECONDS  # With no node, nothing is known of the terminal.
        await anyio.sleep(_POLL_SECONDS)


async def _has(node: Node, terminal_id: str) -> bool:
    return any(each.id == terminal_id for each in await terminals_of(node))
