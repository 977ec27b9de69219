"""`usage` and `go-on`."""

import datetime
import functools
import time
from collections.abc import Sequence

import click
import msgspec

from relay_node.cli import output
from relay_node.cli.running import Run, agent_argument, params_for, with_client
from relay_node.cli.searching import once_read
from relay_node.client import Node
from relay_protocol import ErrorCode, RelayError, methods
from relay_protocol import messages as m

_VIEWS = {"day": "days", "agent": "agents", "harness": "harnesses", "model": "models"}
_FOR_PEOPLE, _FOR_SCRIPTS = 10, 10_000


@click.command()
@click.option("--days", type=int, default=7, show_default=True, help="Today, and the days before it.")
@click.option("--by", type=click.Choice(list(_VIEWS), case_sensitive=False), help="Print only this table.")
@click.option("--limit", type=int, help=f"At most this many agents by name. Default: {_FOR_PEOPLE}; all with --json.")
@with_client
async def usage(run: Run, days: int, by: str | None, limit: int | None) -> None:
    """Show the tokens spent, and what is left of each quota."""
    params = params_for(methods.USAGE_GET, days=days, limit=limit or (_FOR_SCRIPTS if run.as_json else _FOR_PEOPLE))
    found: dict[str, tuple[str, m.UsageReport, list[m.Quota]]] = {}
    async for node in run.client.nodes():
        if (machine := (await node.describe()).machine_id) in found:
            continue  # Installations on one computer see the same files.
        try:
            report = await once_read(run, node, functools.partial(_ask, node, params), lambda report: report.index)
            found[machine] = node.name, report, await node.call(methods.QUOTA_LIST, m.QuotaParams())
        except RelayError as error:
            if error.code not in (ErrorCode.REFUSED, ErrorCode.METHOD_NOT_FOUND):
                raise
            why = "shows this device its roster only" if error.code == ErrorCode.REFUSED else "is too old to count"
            output.warn(f"{node.name} {why}, and is left out.")
    run.warn_of_unreachable_nodes()
    if run.as_json:
        return output.print_json(_together(list(found.values())))
    for number, (name, report, quotas) in enumerate(found.values()):
        output.say(end="\n" * bool(number))
        _print_report(name, days, report, quotas, by)
    return None


async def _ask(node: Node, params: m.UsageParams, wait: float) -> m.UsageReport:
    return await node.call(methods.USAGE_GET, msgspec.structs.replace(params, wait=wait))


def _together(found: Sequence[tuple[str, m.UsageReport, list[m.Quota]]]) -> dict[str, object]:
    total = {kind: sum(getattr(report.total, kind) for _, report, _ in found) for kind in m.Usage.__struct_fields__}
    lists = {
        view: [(name, each) for name, report, _ in found for each in getattr(report, view)] for view in _VIEWS.values()
    }
    lists["quotas"] = [(name, each) for name, _, quotas in found for each in quotas]
    return {"total": total} | {
        view: [msgspec.to_builtins(each) | {"node": name} for name, each in entries] for view, entries in lists.items()
    }


def _print_report(node: str, days: int, report: m.UsageReport, quotas: list[m.Quota], by: str | None) -> None:
    total, period = report.total, "today" if days == 1 else f"in {days} days"
    output.say(
        f"{node}: {total.input:,} tokens in, {total.cached:,} of them cached, and {total.output:,} out {period}",
        bold=True,
    )
    width = max(len(f"{max(total.input, total.output):,}"), len("CACHED"))
    for view in [by] if by else _VIEWS:
        if shares := getattr(report, _VIEWS[view]):
            output.say()
            rows = ([*(f"{n:>{width},}" for n in msgspec.structs.astuple(s.tokens)), s.name] for s in shares)
            headings = [*(heading.rjust(width) for heading in ("IN", "CACHED", "OUT")), view.upper()]
            output.print_table(headings, rows, squeeze=headings[-1:])
    if quotas and not by:
        output.say()
        output.print_table(
            ("QUOTA", "LIMIT", "LEFT", "RESETS", "AS OF"),
            ((quota.cli, *_cells(window)) for quota in quotas for window in quota.windows),
        )


def _cells(window: m.QuotaWindow) -> tuple[str, str, str, str]:
    left = "" if window.used_percent is None else f"{max(100 - window.used_percent, 0):.0f}%"
    return window.name, left, output.date_and_time(window.resets_at) if window.resets_at else "", output.ago(window.at)


@click.command("go-on")
@agent_argument()
@click.option(
    "--at",
    type=click.DateTime(["%H:%M", "%Y-%m-%d %H:%M"]),
    metavar="TIME",
    help="As in 18:30 or '2026-01-31 18:30', for a harness that does not say when its quota resets.",
)
@click.option("--cancel", is_flag=True, help="Call it off.")
@with_client
async def go_on(run: Run, name: str, at: datetime.datetime | None, cancel: bool) -> None:
    """Have an agent that ran out of quota go on at the reset."""
    if at and at.year == 1900:  # No day was given, so it is the next time that the clock shows this.
        at = datetime.datetime.combine(datetime.date.today(), at.time())
        at += datetime.timedelta(days=at.timestamp() < time.time() - 60)
    agent = await run.ask(methods.AGENT_GO_ON, agent=name, at=at and at.timestamp(), cancel=cancel or None)
    if agent.goes_on_at:
        undo = f"`relay-node go-on {output.as_argument(agent.name)} --cancel` calls that off"
        return run.show(agent, f"{agent.name} goes on at {output.date_and_time(agent.goes_on_at)}. {undo}.")
    return run.show(agent, f"{agent.name} does not go on by itself.")
