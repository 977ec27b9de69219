"""Tokens by day, agent, harness and model."""

import datetime
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from anyio.abc import TaskGroup
from msgspec.structs import replace

from relay_node.agents.records import AgentRecord, by_conversation
from relay_node.agents.roster import Roster
from relay_node.conversations.backlog import Backlog, Survey
from relay_node.conversations.catalog import MIN_PREFIX_LENGTH, Catalog
from relay_node.harnesses.interface import Harness
from relay_node.usage.ledger import Ledger, Sum, sums_since
from relay_protocol.messages import Usage, UsageParams, UsageReport, UsageShare


class Reporter:
    def __init__(
        self, file: Path, catalog: Catalog, harnesses: Mapping[str, Harness], roster: Roster, tasks: TaskGroup
    ) -> None:
        self._catalog = catalog
        self._harnesses = harnesses
        self._roster = roster
        self._backlog = Backlog(
            Ledger(file), catalog, lambda: [each for h in harnesses.values() for each in h.history.metered()], tasks
        )
        self.read_ahead = self._backlog.read_ahead

    async def report(self, params: UsageParams) -> UsageReport:
        owners = by_conversation([agent.record for agent in self._roster.all()])
        return await self._backlog.ask(lambda *found: self._report(params, owners, *found), params.wait)

    def _report(
        self, params: UsageParams, owners: dict[str, AgentRecord], database: sqlite3.Connection | None, survey: Survey
    ) -> UsageReport:
        first_day = datetime.date.today() - datetime.timedelta(params.days - 1)
        since = datetime.datetime.combine(first_day, datetime.time()).timestamp()
        sums = list(sums_since(database, since)) if database else []

        def spender(each: Sum) -> tuple[str, str, str]:
            owner = owners.get(each.conversation)
            return (owner.id, owner.called, each.cli) if owner else (each.conversation, "", each.cli)

        spenders = _shares(sums, spender)
        rest = [each.tokens for each in spenders[params.limit :]]
        return UsageReport(
            total=_added(each.tokens for each in sums),
            days=sorted(_shares(sums, lambda s: (s.day, s.day, None)), key=lambda day: day.id, reverse=True),
            agents=self._named(spenders[: params.limit])
            + [UsageShare("", f"{len(rest):,} more", _added(rest))] * bool(rest),
            harnesses=_shares(sums, lambda s: (s.cli, self._label(s.cli), s.cli)),
            models=_shares(sums, lambda s: (s.model, s.model or "not recorded", None)),
            index=survey.progress,
        )

    def _label(self, cli: str) -> str:
        return self._harnesses[cli].program.label if cli in self._harnesses else cli

    def _named(self, shares: list[UsageShare]) -> list[UsageShare]:
        nameless = {share.id for share in shares if not share.name}
        found = self._catalog.summarized(each for each in self._catalog.scan() if each.session_id in nameless)
        titles = {each.transcript.session_id: each.title or each.name for each in found}
        return [
            replace(share, name=share.name or titles.get(share.id) or f"{share.id[:MIN_PREFIX_LENGTH]} (deleted)")
            for share in shares
        ]


def _shares(sums: list[Sum], named: Callable[[Sum], tuple[str, str, str | None]]) -> list[UsageShare]:
    groups: dict[tuple[str, str, str | None], list[Usage]] = {}
    for each in sums:
        groups.setdefault(named(each), []).append(each.tokens)
    shares = (UsageShare(id, name, _added(tokens), cli) for (id, name, cli), tokens in groups.items())
    return sorted(shares, key=lambda share: (-share.tokens.input - share.tokens.output, share.name))


def _added(counts: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*((each.input, each.cached, each.output) for each in counts), strict=True)))
