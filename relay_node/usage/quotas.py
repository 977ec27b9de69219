"""What is left of each harness's quota, by its own word: in its sessions, in its transcripts, or when it is asked."""

import heapq
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

import anyio

from relay_node.agents.agent import Agent
from relay_node.conversations.catalog import reading
from relay_node.conversations.index import files_of
from relay_node.harnesses.interface import Harness
from relay_node.harnesses.program import HarnessError
from relay_protocol.messages import Quota, QuotaWindow

_FRESH_SECONDS = 300
_SILENT_SECONDS = 3600
"""So long a harness that had nothing to say is not asked again."""
_ASKING_SECONDS = 10
_TRANSCRIPTS_LOOKED_AT = 3


class Quotas:
    def __init__(self, harnesses: Mapping[str, Harness]) -> None:
        self._harnesses = harnesses
        self._next_question: dict[str, float] = {}
        self._asking = defaultdict[str, anyio.Lock](anyio.Lock)

    async def all(self, *, ask: bool) -> list[Quota]:
        """Of the logins that new agents get."""
        able = {cli: harness for cli, harness in self._harnesses.items() if harness.reports_quota}
        async with anyio.create_task_group() as tasks:
            for cli in able:
                tasks.start_soon(self._update, cli, ask)
        return [Quota(cli, known) for cli, h in able.items() if (known := h.program.quota.of(h.program.homes[0]))]

    async def reset_for(self, agent: Agent) -> float | None:
        """When the limits that have stopped it are over. Its own transcript knows best which those are."""

        def recorded() -> list[QuotaWindow]:
            return agent.harness.history.quota(saved) if (saved := agent.transcript()) else []

        if not agent.harness.reports_quota:
            return None
        if reset := _reset_of(await reading(recorded)):
            return reset
        await self._update(agent.record.cli, ask=True)
        return _reset_of(agent.harness.program.quota.of(agent.record.home))

    async def _update(self, cli: str, ask: bool) -> None:
        harness = self._harnesses[cli]
        reports, home = harness.program.quota, harness.program.homes[0]
        reports.note(home, await reading(lambda: _last_recorded(harness)))
        if not ask:
            return
        async with self._asking[cli]:
            now, known = time.time(), reports.of(home)
            is_fresh = known and all(window.at > now - _FRESH_SECONDS for window in known)
            if is_fresh or now < self._next_question.get(cli, 0):
                return
            with suppress(HarnessError), anyio.move_on_after(_ASKING_SECONDS):
                await harness.program.version()
                reports.note(home, await harness.quota())
            self._next_question[cli] = now + (_FRESH_SECONDS if reports.of(home) else _SILENT_SECONDS)


def _last_recorded(harness: Harness) -> list[QuotaWindow]:
    files = files_of(each for each in harness.history.scan() if each.home == harness.program.homes[0])
    windows = []
    for file in heapq.nlargest(_TRANSCRIPTS_LOOKED_AT, files, key=lambda file: file.modified):
        with suppress(OSError):
            windows += harness.history.quota(file.transcript)
    return sorted(windows, key=lambda window: window.at)


def _reset_of(windows: list[QuotaWindow]) -> float | None:
    return max((each.resets_at or 0 for each in windows if (each.used_percent or 0) >= 100), default=None)
