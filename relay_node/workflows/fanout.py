"""Several isolated forks from the very same point. Each is an ordinary spawn, with one plan between them."""

import functools
from dataclasses import replace

import anyio
import msgspec

from relay_node.access.gate import Caller
from relay_node.agents.planning import Plan
from relay_node.agents.spawning import Spawner
from relay_node.logs import logged
from relay_node.store import storage_explained
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m

_UNEXPECTED = m.AttemptError(ErrorCode.INTERNAL_ERROR, "The node failed. Its log says why.", {})


class _SharedPlan:
    """Made when the first fork needs it, which is never if the whole request has been answered before."""

    def __init__(self, spawner: Spawner) -> None:
        self.failure: RelayError | None = None
        self._spawner = spawner
        self._plan: Plan | None = None
        self._planning = anyio.Lock()

    async def for_attempt(self, number: int, params: m.SpawnParams) -> Plan:
        async with self._planning:
            if self.failure:
                raise self.failure
            try:
                common = msgspec.structs.replace(params, model=None, effort=None)
                plan = self._plan = self._plan or await self._spawner.planner.plan(common)
            except RelayError as error:
                self.failure = error
                raise
        chosen = {"model": params.model or plan.profile.model, "effort": params.effort or plan.profile.effort}
        stem = f"{plan.name_stem.removesuffix('-fork')}-try-{number}"
        return replace(plan, profile=msgspec.structs.replace(plan.profile, **chosen), name_stem=stem)


async def fan_out(spawner: Spawner, caller: Caller, params: m.FanoutParams) -> list[m.AttemptResult]:
    """Raises only if the source itself cannot be forked."""
    shared, spawns = _SharedPlan(spawner), params.spawns()
    results = [m.AttemptResult(None, _UNEXPECTED)] * len(spawns)

    async def attempt(index: int) -> None:
        with logged("fanout.attempt_failed"):
            try:
                with storage_explained():
                    made = await spawner.spawn(caller, spawns[index], functools.partial(shared.for_attempt, index + 1))
                results[index] = m.AttemptResult(made, None)
            except RelayError as error:
                results[index] = m.AttemptResult(None, m.AttemptError(error.code, error.message, error.data))

    async with anyio.create_task_group() as tasks:
        for index in range(len(spawns)):
            tasks.start_soon(attempt, index)
    if shared.failure and not any(result.agent for result in results):
        raise shared.failure
    return results
