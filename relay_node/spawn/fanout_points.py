"""Gives a fan-out's forks one starting point, although those for other computers are asked for one by one."""

from dataclasses import dataclass, field, replace

import anyio
from anyio.abc import TaskGroup

from relay_node.spawn.planning import Plan

KEPT_SECONDS = 300
_MOST = 16


@dataclass
class FanoutPoints:
    _tasks: TaskGroup
    _first: dict[object, Plan] = field(default_factory=dict)

    def shared(self, fanout: str | None, plan: Plan) -> Plan:
        """A native plan, with the conversation and the files of the first one for that fan-out and that source."""
        if not fanout or not plan.forked_from:
            return plan
        cut_before = plan.expected.cut_before
        key = (fanout, plan.forked_from.session_id, plan.cwd, cut_before and cut_before.id)
        if key not in self._first and len(self._first) < _MOST:
            self._first[key] = plan
            self._tasks.start_soon(self._forget, key)
        first = self._first.get(key, plan)
        point = {name: getattr(first, name) for name in ("origin", "expected", "unfinished", "original", "check_whole")}
        return replace(plan, **point)

    async def _forget(self, key: object) -> None:
        await anyio.sleep(KEPT_SECONDS)
        del self._first[key]


def stem_of_attempt(plan: Plan, number: int) -> str:
    return f"{plan.name_stem.removesuffix('-fork')}-try-{number}"
