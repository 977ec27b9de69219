"""Several isolated forks from the very same point. Each is an ordinary spawn, with one plan between them."""

import functools
import hashlib
import secrets
from contextlib import suppress
from dataclasses import replace

import anyio
import msgspec

from relay_node.access.gate import Caller
from relay_node.agents.attaching import spend
from relay_node.spawn.fanout_points import stem_of_attempt
from relay_node.spawn.planning import Plan, Planner
from relay_node.spawn.spawning import Spawner
from relay_node.storage.database import storage_explained
from relay_node.storage.logs import logged
from relay_protocol import ErrorCode, RelayError, names
from relay_protocol import messages as m

_UNEXPECTED = m.AttemptError(ErrorCode.INTERNAL_ERROR, "The node failed. Its log says why.", {})


async def fan_out(
    spawner: Spawner, caller: Caller, params: m.FanoutParams, *, requested: bool = False
) -> list[m.AttemptResult]:
    """Raises only if the source itself cannot be forked, or an attachment has yet to be uploaded."""
    spawns = params.spawns()
    # An attempt that starts only when the request is sent again belongs to the same set.
    request = f"{caller.id} {params.request_id or secrets.token_hex()}"
    fanout = params.fanout or f"fanout-{hashlib.sha256(request.encode()).hexdigest()[:12]}"
    results = [m.AttemptResult(None, _UNEXPECTED)] * len(spawns)
    turns_over = [anyio.Event() for _ in spawns]
    # Made when the first fork needs it, which is never if the whole request has been answered before.
    shared: Plan | RelayError | None = None

    async def plan_for(index: int, own: m.SpawnParams) -> Plan:
        """Attempts get it in their order, so that they get their names and their places on the roster in that order."""
        nonlocal shared
        for earlier in turns_over[:index]:
            await earlier.wait()
        try:
            shared = shared or spawner.points.shared(params.fanout, await _plan_of_all(spawner.planner, own))
        except RelayError as error:
            shared = error
        if isinstance(shared, RelayError):
            raise shared
        return await _plan_of_one(spawner.planner, shared, params.number_of(index), own, fanout)

    async def attempt(index: int) -> None:
        with logged("fanout.attempt_failed"):
            try:
                with storage_explained():
                    planned, enrolled = functools.partial(plan_for, index), turns_over[index].set
                    made = await spawner.spawn(
                        caller, spawns[index], planned, enrolled=enrolled, shared=True, requested=requested
                    )
                results[index] = m.AttemptResult(made, None)
            except RelayError as error:
                results[index] = m.AttemptResult(None, m.AttemptError(error.code, error.message, error.data))
            finally:
                turns_over[index].set()

    async with anyio.create_task_group() as tasks:
        for index in range(len(spawns)):
            tasks.start_soon(attempt, index)
    errors = [result.error for result in results if result.error]
    if not errors:  # Otherwise the same request may be sent again, for the rest.
        await spend(spawner.uploads, caller.id, params.attachments or ())
    if any(result.agent for result in results):
        spawner.discard(caller, params.fork_from)
    elif isinstance(shared, RelayError):
        raise shared
    elif missing := next((error for error in errors if error.data.get("reason") == "upload_missing"), None):
        raise RelayError(ErrorCode.NOT_FOUND, missing.message, **missing.data)
    return results


async def prepare_fan_out(spawner: Spawner, caller: Caller, params: m.PrepareFanoutParams) -> m.Prepared:
    async def plans() -> list[tuple[m.SpawnParams, Plan]]:
        spawns, planned = params.spawns(), []
        shared = await _plan_of_all(spawner.planner, spawns[0])
        for index, own in enumerate(spawns):
            with suppress(RelayError):  # The fan-out says why that one cannot start.
                planned.append((own, await _plan_of_one(spawner.planner, shared, params.number_of(index), own, None)))
        return planned

    return await spawner.prepare_all(caller, params.fork_from, plans)


async def _plan_of_all(planner: Planner, params: m.SpawnParams) -> Plan:
    return await planner.plan(msgspec.structs.replace(params, model=None, effort=None, fork_into=None))


async def _plan_of_one(planner: Planner, plan: Plan, number: int, params: m.SpawnParams, fanout: str | None) -> Plan:
    if params.fork_into and names.folded(params.fork_into) != plan.cli:
        plan = await planner.into(plan, params)
    chosen = {"model": params.model or plan.profile.model, "effort": params.effort or plan.profile.effort}
    stem = stem_of_attempt(plan, number)
    original = plan.original and replace(plan.original, fanout=fanout, attempt=number)
    return replace(plan, profile=msgspec.structs.replace(plan.profile, **chosen), name_stem=stem, original=original)
