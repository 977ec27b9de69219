"""What the commands share: their common options, and a client to run with."""

import functools
import os
import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import anyio
import click
import msgspec
from click.shell_completion import CompletionItem

from relay_node.cli import output
from relay_node.client import Client, Node
from relay_node.profiles.permissions import LEVELS
from relay_node.storage.home import AGENT_VARIABLE, Home
from relay_protocol import ErrorCode, RelayError, methods, names
from relay_protocol.messages import Agent, AgentParams, Params
from relay_protocol.methods import Method

P = TypeVar("P", bound=Params)
T = TypeVar("T")
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_COMPLETION_SECONDS = 2


def whole_path(typed: str) -> str:
    """A leading ~ is left for the node, whose home it means."""
    return typed if not typed or typed.startswith("~") else os.path.abspath(typed)


def together(*options: Decorator) -> Decorator:
    """Several options or arguments as one, in the order that the help shows them."""

    def add_to(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return add_to


def _all_or_nothing(context: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> list[str] | None:
    return list(filter(None, typed)) if typed else None


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value, for scripts.")
node_option = click.option("--node", metavar="NAME", help="The node to ask first.")
permissions_option = click.option(
    "--permissions", type=click.Choice(LEVELS, case_sensitive=False), help="What the agent may do without asking."
)
model_option = click.option("--model", help="A model, in the harness's own words.")
class_option = click.option("--class", "agent_class", metavar="NAME", help="A class, from `class ls`. '' is none.")
arguments_option = click.option(
    "--arguments",
    multiple=True,
    metavar="NAME",
    callback=_all_or_nothing,
    help="A set of custom arguments from config.toml. Repeat it for more; '' is none.",
)
directories_option = click.option(
    "--add-dir",
    "directories",
    multiple=True,
    metavar="FOLDER",
    callback=lambda context, option, typed: _all_or_nothing(context, option, tuple(map(whole_path, typed))),
    help="Another folder that it may work in. Repeat it for more; '' is none.",
)
persistent_option = click.option(
    "--persistent/--no-persistent", default=None, help="Whether its conversation outlasts a pause or a restart."
)
wait_option = click.option("--wait", is_flag=True, help="Wait for the reply, and print it.")
effort_option = click.option(
    "--effort", type=str.lower, metavar="TEXT", help="A reasoning effort, such as low or high."
)
tuning_options = together(permissions_option, model_option, effort_option)
profile_options = together(tuning_options, arguments_option, directories_option, persistent_option)


@dataclass(frozen=True)
class Run:
    client: Client
    as_json: bool
    asked_for: str | None
    """The node that was named with --node."""

    def show(self, value: T, for_people: Callable[[T], None] | str) -> None:
        if self.as_json:
            output.print_json(value)
        elif isinstance(for_people, str):
            output.say(for_people)
        else:
            for_people(value)

    async def find(self, method: Method[Any, T], /, **values: object) -> tuple[Node, T]:
        """Call a method on the node that has what `values` name."""
        return await self.client.find(method, params_for(method, **values))

    async def ask(self, method: Method[Any, T], /, **values: object) -> T:
        """As `find`, where it does not matter which node that was."""
        return (await self.find(method, **values))[1]

    async def ask_first(self, method: Method[Any, T], /, **values: object) -> T:
        return await (await self.client.first()).call(method, params_for(method, **values))

    async def own_node(self) -> Node | None:
        """This home's if it runs, or the one that was asked for: for what must never fall to another by itself."""
        if self.asked_for or AGENT_VARIABLE in os.environ:
            return await self.client.first()
        home = Home.of(os.environ)
        if not (running := home.running_node()):
            return None
        try:
            await (node := self.client.at(running.address)).describe()
        except RelayError as error:
            if error.data.get("reason") == "blocked" or home.is_held():
                raise
            return None
        return node

    async def from_every_node(self, method: Method[P, list[T]], params: P | None = None) -> list[T]:
        gathered = [item async for node in self.client.nodes() for item in await node.call(method, params)]
        self.warn_of_unreachable_nodes()
        return gathered

    def warn_of_unreachable_nodes(self) -> None:
        for error in self.client.unreachable.values():
            output.warn(error.message)


def with_client(command: Callable[..., Awaitable[int | None]]) -> Callable[..., int | None]:
    """Make an async function, whose first argument is a Run, into a command's body. It may return an exit status."""

    @node_option
    @json_option
    @functools.wraps(command)
    def body(node: str | None, as_json: bool, **arguments: Any) -> int | None:
        return run_with_client(functools.partial(command, **arguments), node, as_json)

    return body


def run_with_client(work: Callable[[Run], Awaitable[T]], node: str | None = None, as_json: bool = False) -> T:
    async def run() -> T:
        async with Client(node, on_absence=None if as_json else _say_it_is_away) as client:
            return await work(Run(client, as_json, node))

    return anyio.run(run)


def _say_it_is_away(node: str) -> None:
    output.remark(f"The node {node} is away. Waiting for it to come back; Ctrl-C gives up.")


def params_for(method: Method[P, Any], **values: object) -> P:
    """Check arguments as the node would, so that a mistake gets the same error from either."""
    given = {key: value for key, value in values.items() if value is not None}
    try:
        msgspec.json.encode(given)
    except UnicodeEncodeError:
        raise RelayError(method.invalid, "An argument is not valid UTF-8.") from None
    return method.decode_params(given)


def admit_without_a_node(method: Method[Any, Any]) -> None:
    """The gate, for a command that does a method's work itself."""
    from relay_node.access import gate
    from relay_node.terminals.descent import runs_in_terminal

    refuse_own_agent("do that")
    gate.admit(gate.IN_TERMINAL if runs_in_terminal(os.environ) else gate.LOCAL_OWNER, method)


def refuse_own_agent(may_not: str) -> None:
    """It needs no node. Only one of this home's is refused: an agent may run a node of its own, to test it."""
    from relay_node.process.lineage import keeper_folders

    if str(Home.of(os.environ).processes_folder) in keeper_folders([os.getpid()]):
        raise RelayError(
            ErrorCode.REFUSED, f"This command comes from an agent, which may not {may_not}. Ask the owner."
        )


def text_or_stdin(text: str) -> str:
    return sys.stdin.read() if text == "-" else text


def branch_option(name: str = "branch") -> Decorator:
    return click.option("--branch", name, metavar="ID", help="A branch that was left, from `tree`.")


async def agent_or_none(node: Node, reference: str) -> Agent | None:
    """An agent or a shared terminal, for wording alone."""
    with suppress(RelayError):
        return await node.call(methods.AGENT_GET, AgentParams(reference))
    return None


async def shows_terminals(node: Node) -> bool:
    """An older node does not, and a viewer would be refused and audited for asking."""
    if (await node.describe()).shares_terminals is None:
        return False
    return (await node.call(methods.CALLER_DESCRIBE)).role == "owner"


async def terminals_of(node: Node) -> list[Agent]:
    return await node.call(methods.TERMINAL_LIST) if await shows_terminals(node) else []


def agent_argument(name: str = "name", *, or_terminal: bool = False) -> Decorator:
    return click.argument(name, shell_complete=complete_agent_or_terminal if or_terminal else complete_agent)


def complete_agent(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    agents = _for_completion(lambda node: node.call(methods.AGENT_LIST))
    return [agent.name for agent in agents if agent.name.casefold().startswith(typed.casefold())]


def complete_agent_or_terminal(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """A shell would put a title on the command line unquoted, so all but the plainest complete to an id."""

    async def both(node: Node) -> list[Agent]:
        return await node.call(methods.AGENT_LIST) + await terminals_of(node)

    found, items = _for_completion(both), []
    namesakes = Counter(names.folded(each.name) for each in found)
    for each in found:
        by_name = each.name.casefold().startswith(typed.casefold())
        if not is_terminal(each):
            items += [CompletionItem(each.name)] * by_name
        elif by_name and names.is_agent_name(each.name) and namesakes[names.folded(each.name)] == 1:
            items.append(CompletionItem(each.name))
        elif by_name or each.id.casefold().startswith(typed.casefold()):
            items.append(CompletionItem(each.id, help=output.plain(" ".join(each.name.split()))))
    return items


def _for_completion(ask: Callable[[Node], Awaitable[list[Agent]]]) -> list[Agent]:
    found: list[Agent] = []

    async def ask_each_node(run: Run) -> None:
        with anyio.move_on_after(_COMPLETION_SECONDS):
            async for node in run.client.nodes():
                found.extend(await ask(node))

    with suppress(RelayError):
        run_with_client(ask_each_node)
    return found


def is_terminal(agent: Agent) -> bool:
    """Whether it is an entry of `terminal.list`, and not of the roster."""
    return agent.terminal is not None and agent.state != "attached"
