"""`ls --search`, and waiting for an index to be built."""

import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

import click
import msgspec

from relay_node.cli import output
from relay_node.cli.running import Run, params_for
from relay_node.client import Node
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol.messages import Agent, ConversationListParams, Hit, IndexProgress, Search, SearchParams

T = TypeVar("T")
_ROUND_SECONDS = 2
_ROUNDS_FOR_PEOPLE = 5


async def once_read(
    run: Run, node: Node, ask: Callable[[float], Awaitable[T]], progress_of: Callable[[T], IndexProgress | None]
) -> T:
    """Ask again while the node reads its transcripts. A script waits for all, and a person for a few seconds."""
    rounds, shows = 0, sys.stderr.isatty() and not run.as_json
    while progress := progress_of(answer := await ask(_ROUND_SECONDS)):
        rounds += 1
        if shows and rounds > 1:
            click.echo("\r\x1b[K", err=True, nl=False)
        so_far = f"{node.name} has read {progress.done:,} of {output.counted(progress.total, 'conversation')}"
        if progress.problem:
            output.warn(f"{node.name}: {progress.problem}")
        elif not progress.is_complete and rounds >= _ROUNDS_FOR_PEOPLE and not run.as_json:
            output.warn(f"{so_far} so far, the newest first. It goes on: ask again for the rest.")
        elif not progress.is_complete:
            click.echo(output.plain(f"{so_far}…") * shows, err=True, nl=False)
            continue
        break
    return answer


async def list_hits(run: Run, words: str, limit: int) -> None:
    params = params_for(methods.CONVERSATION_SEARCH, words=words, limit=limit)
    found: list[tuple[str, Hit, Agent | None]] = []
    on_rosters: set[tuple[str, str | None]] = set()
    async for node in run.client.nodes():
        machine, agents = (await node.describe()).machine_id, {a.id: a for a in await node.call(methods.AGENT_LIST)}
        on_rosters |= {(machine, agent.session_id) for agent in agents.values()}
        found += [(machine, hit, agents.get(hit.agent_id or "")) for hit in await _hits_on(run, node, params)]
    run.warn_of_unreachable_nodes()
    # Installations on one computer see the same files, and each other's agents among them.
    seen = {(machine, hit.conversation.id) for machine, hit, agent in found if agent and hit.conversation} | on_rosters
    hits: list[tuple[Hit, Agent | None]] = []
    for machine, hit, agent in found:
        if agent or (hit.conversation and (machine, hit.conversation.id) not in seen):
            seen.add((machine, hit.source))
            hits.append((hit, agent))
    hits.sort(key=lambda each: bool(each[0].match and each[0].match.inherited))
    if run.as_json:
        return output.print_json([_as_listed(hit, agent) for hit, agent in hits])
    with_node = len({each.node for hit, agent in hits if (each := agent or hit.conversation)}) > 1
    for hit, agent in hits:
        _print_hit(hit, agent, with_node)
    if not hits:
        output.say("Nothing found.")
    elif len(hits) >= limit:
        output.say("There may be more: add a word, or use --limit.", dim=True)
    return None


async def _hits_on(run: Run, node: Node, params: SearchParams) -> list[Hit]:
    async def ask(wait: float) -> Search:
        return await node.call(methods.CONVERSATION_SEARCH, msgspec.structs.replace(params, wait=wait))

    try:
        search = await once_read(run, node, ask, lambda search: search.index)
    except RelayError as error:
        if error.code == ErrorCode.METHOD_NOT_FOUND:
            output.warn(f"{node.name} is too old to search more than titles, first prompts and last words.")
            listed = await node.call(methods.CONVERSATION_LIST, ConversationListParams(params.limit, params.words))
            return [Hit(each.id, None, each.name or each.preview, None, each, None) for each in listed]
        if error.code != ErrorCode.REFUSED:
            raise
        output.warn(f"{node.name} shows this device its roster only, and does not search for it.")
        return []
    if search.index is None:
        output.remark(f"{node.name} has `search_index` off, so it searched only titles and first and last words.")
    return search.hits


def _as_listed(hit: Hit, agent: Agent | None) -> dict[str, object]:
    return {
        "forked_from": None,
        **msgspec.to_builtins(agent or hit.conversation),
        "branch": hit.branch,
        "match": hit.match,
    }


def _print_hit(hit: Hit, agent: Agent | None, with_node: bool) -> None:
    if not (shown := agent or hit.conversation):
        return
    match, name = hit.match, agent.name if agent else output.short_id(hit.source)
    is_gone = not agent and hit.conversation and hit.conversation.folder_missing
    facts = [output.state_words(shown.state), shown.cli, output.short_path(shown.cwd) + " (gone)" * bool(is_gone)]
    facts += [output.ago((match and match.at) or shown.updated_at), *[shown.node] * with_node]
    output.say(name, bold=True, end="  ")
    output.say(f"“{' '.join(hit.title.split())}”  " * (hit.title != name), end="")
    output.say(" · ".join(facts), dim=True)
    if match:
        where = ", inherited" if match.inherited else ", on a branch that was left" * bool(hit.branch)
        output.say(f"  │ {'agent' if match.role == 'assistant' else 'you'}{where}: ", dim=True, end="")
        for number, part in enumerate(match.parts):
            output.say(part, colour="yellow" if number % 2 else None, bold=bool(number % 2), end="")
        fork = ["relay-node fork", output.as_argument(name)]
        fork += ["--branch", output.as_argument(hit.branch)] if hit.branch else []
        fork += ["--before", output.as_argument(match.fork_before)] if match.fork_before else []
        output.say(f"\n  {' '.join(fork)}" * (not is_gone), dim=True)
    output.say()
