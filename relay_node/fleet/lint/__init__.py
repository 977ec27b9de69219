"""Finding the authors that were never a session, and the processes that sign with two names."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from relay_node.agents.equipment import Equipment
from relay_node.agents.roster import Roster
from relay_node.conversations.catalog import reading
from relay_node.errors import invalid
from relay_node.fleet.feed import OWNER, Feed
from relay_node.fleet.lint import writes
from relay_node.fleet.lint.findings import LOOK_BACK_SECONDS, findings_in
from relay_node.fleet.lint.presence import presence_of
from relay_node.fleet.sessions import Sessions
from relay_node.harnesses.interface import Harness
from relay_node.profiles.identities import Identities
from relay_node.worktrees.register import Worktrees
from relay_protocol import ErrorCode, RelayError, identities
from relay_protocol import messages as m


@dataclass
class Linter:
    _harnesses: Mapping[str, Harness]
    _roster: Roster
    _sessions: Sessions
    _feed: Feed
    _identities: Identities
    _equipment: Equipment
    _worktrees: Worktrees
    _settling: anyio.Lock = field(default_factory=anyio.Lock)

    async def lint(self, params: m.LintParams) -> m.Lint:
        await self._sessions.look()
        since = time.time() - params.days * 86400
        registered = {entry.identity: entry for entry in self._identities.all() if entry.holder}
        if folder := params.folder:
            folders = {await reading(lambda: self._equipment.folder(folder))}
        else:
            folders = {Path(entry.folder) for entry in registered.values()}
        found, warnings = await reading(lambda: writes.in_folders(folders, self._worktrees, since))
        found += writes.in_feed(self._feed.since(since))
        settled = self._feed.settled()
        anothers = {author for author in {write.author for write in found} if self._identities.is_anothers(author)}
        if anothers:
            message = f"Another installation here gave out {', '.join(sorted(anothers))}. Run the lint on that one too."
            warnings.append(m.Notice("other_installation", message))
        unsettled = [w for w in found if w.author not in anothers and w.earliest > settled.get(w.author, -1)]
        if not unsettled:
            return m.Lint([], len(found), warnings)
        start = max(since, min(write.earliest for write in unsettled)) - LOOK_BACK_SECONDS
        working = {agent.record.identity for agent in self._roster.all() if agent.record.working}

        def judge() -> list[m.Finding]:
            present = {i: presence_of(entry, self._harnesses, start, i in working) for i, entry in registered.items()}
            return findings_in(unsettled, present)

        return m.Lint(await reading(judge), len(found), warnings)

    async def settle(self, params: m.SettleParams) -> m.Post:
        async with self._settling:
            identity, register = identities.top_level(params.identity), self._identities
            findings = [finding for finding in (await self.lint(params)).findings if finding.identity == identity]
            if not findings:
                raise RelayError(
                    ErrorCode.NOT_FOUND, f"Nothing is wrong with {identity}. `relay-node lint` says what is."
                )
            if params.remedy == "accept":
                if holder := next((a.record.name for a in self._roster.all() if a.record.identity == identity), None):
                    raise invalid(f"{identity} is {holder}'s, so it cannot be retired. Fold the work back instead.")
                text = f"The work signed {identity} keeps that name, which is now retired."
            else:
                parent = self._parent(params.parent or findings[0].likely_parent, identity)
                text = f"The work that was wrongly signed {identity} is {parent}'s."
            register.retire(identity)
            return self._feed.add(params.remedy, OWNER, OWNER, text, subject=identity)

    def _parent(self, named: str | None, of: str) -> str:
        if named is None:
            raise invalid(f"No session was at work when {of} wrote. Name its parent, or accept it.")
        agent = self._roster.named(named)
        entry = self._identities.get((agent and agent.record.identity) or identities.top_level(named))
        if entry is None or entry.holder is None or entry.identity == of:
            raise invalid(f"{named} is no other session's name or identity. `relay-node ls --long` lists them.")
        return entry.identity
