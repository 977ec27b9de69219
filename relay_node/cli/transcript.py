"""A conversation on the terminal, stored or live."""

from collections import deque

from msgspec.structs import replace

from relay_node.cli import output
from relay_node.cli.approvals import print_approval
from relay_node.cli.running import is_terminal
from relay_protocol import messages as m

_TOOL_MARKS = {"running": "…", "done": "✓", "failed": "✗"}


def print_message(message: m.Message, *, with_id: bool = False, with_output: bool = False) -> None:
    if tool := message.tool:
        output.say(f"  {_TOOL_MARKS[tool.status]} {message.text}", dim=True)
        for part in (tool.input != message.text and tool.input, tool.diff, tool.output) if with_output else ():
            if part:
                output.say(output.quoted(part))
    elif message.sender:
        output.say(f"From {message.sender}, not from you:", colour="magenta", end="")
        output.say(f"  {message.id}" if with_id and message.forkable else "", dim=True)
        output.say(output.quoted(message.text))
    elif message.role == "user":
        pictures = f" [{message.images} image{'s' * (message.images > 1)}]" if message.images else ""
        output.say(f"> {message.text}{pictures}".replace("\n", "\n> "), bold=True, end="")
        output.say(f"  {message.id}" if with_id and message.forkable else "", dim=True)
    elif message.role == "brief":
        output.say(f"── {message.text.splitlines()[0]} ──\n", colour="magenta")
    else:
        output.say(f"{message.text.rstrip()}\n", dim=message.role == "note")


class LiveView:
    """Prints the events of one agent or terminal as they come."""

    def __init__(self, agent_id: str, agent: m.Agent | None = None) -> None:
        self._agent_id = agent_id
        self._attached = bool(agent and agent.state == "attached")
        self._is_terminal = bool(agent and is_terminal(agent))
        self._streamed = ""
        self._mid_line = self._has_moved = False
        self._shown_approvals: set[str] = set()
        self._hinted_at: set[str] = set()
        self.printed: deque[str] = deque(maxlen=10)
        """The latest replies and plans. Codex's plan is both."""

    def concerns(self, event: m.Event) -> bool:
        match event:
            case m.AgentChanged(agent) | m.TerminalChanged(agent):
                return agent.id == self._agent_id
            case m.TerminalClosed(terminal_id):
                return terminal_id == self._agent_id
            case m.ApprovalOpened(approval):
                return approval.agent_id == self._agent_id
        return getattr(event, "agent_id", None) == self._agent_id

    def show_history(self, history: m.History) -> None:
        for message in history.messages:
            print_message(message)
        self.printed.extend(message.text for message in history.messages if message.role == "assistant")
        self.show(m.ReplyGrew(self._agent_id, history.streaming))

    def show_approvals(self, approvals: list[m.Approval]) -> None:
        for approval in approvals:
            self.show(m.ApprovalOpened(approval))

    def show_fork_requests(self, agent: m.Agent) -> None:
        if new := {request.id for request in agent.fork_requests if request.waits} - self._hinted_at:
            self._hinted_at |= new
            self._end_line()
            output.hint_at_fork_requests(agent)

    def show(self, event: m.Event) -> None:
        if not self.concerns(event):
            return
        if isinstance(event, m.MessagePosted):
            self._has_moved = False
        elif isinstance(event, m.AgentChanged):
            self.show_fork_requests(event.agent)
        match event:
            case m.ReplyGrew(_, text) if text:
                output.say(text, end="")
                self._streamed += text
                self._mid_line = True
            case m.MessagePosted(_, message) if message.role == "assistant":
                output.say(f"{message.text.removeprefix(self._streamed).rstrip()}\n")
                self._streamed, self._mid_line = "", False
                self.printed.append(message.text)
            case m.MessagePosted(_, message):
                self._end_line()
                print_message(message)
            case m.ApprovalOpened(approval) if approval.id not in self._shown_approvals:
                self._shown_approvals.add(approval.id)
                self._end_line()
                is_repeat = approval.kind == "plan" and approval.detail in self.printed
                print_approval(replace(approval, detail="") if is_repeat else approval)
                if approval.kind == "plan":
                    self.printed.append(approval.detail)
            case m.TurnEnded(_, result):
                self._streamed = ""
                self._remark(f"{output.state_words(result.outcome)}{f': {result.problem}' if result.problem else ''}")
            case m.ApprovalClosed(_, id) if id in self._shown_approvals and (self._is_terminal or self._attached):
                self._remark(f"{id} no longer waits")  # It may have been answered at the desk.
            case m.AgentChanged(agent) if self._attached != (agent.state == "attached"):
                self._attached = not self._attached
                self._remark("a terminal has it now" if self._attached else "its terminal has closed")
            case m.TerminalClosed():
                carry_on = f"`relay-node send {self._agent_id} TEXT` carries its conversation on"
                self._remark(f"the terminal has closed, or is no longer shared; {carry_on}")
            case m.HistoryReplaced() if self._has_moved:
                pass  # An attached agent and its terminal both tell of one /clear.
            case m.HistoryReplaced() if self._is_terminal or self._attached:
                self._has_moved = True
                self._streamed = ""
                self._remark("the terminal has moved to another conversation, or back in this one")
            case m.HistoryReplaced():
                self._remark("its history has changed; `relay-node history` shows it")
            case m.AgentRemoved():
                self._remark("removed")

    def _remark(self, text: str) -> None:
        self._end_line()
        output.say(f"({text})\n", dim=True)

    def _end_line(self) -> None:
        if self._mid_line:
            output.say()
        self._mid_line = False
