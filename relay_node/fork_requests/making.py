"""Making those forks of an allowed request that belong on this computer. Each is an ordinary spawn of the owner's."""

from relay_node.access.gate import Caller
from relay_node.changes.fanout import fan_out
from relay_node.spawn.spawning import Spawner
from relay_protocol import RelayError
from relay_protocol import messages as m
from relay_protocol.messages.fork_requests import REQUESTED_FORK


async def make_forks(spawner: Spawner, caller: Caller, request: m.ForkRequest) -> dict[int, m.Spawned | str]:
    """By its number, each fork or why it failed. Done again, it makes only those that are missing."""
    here, missing = _here(request), _missing(request)
    if not request.fanout or not missing:
        return {number: await _make_one(spawner, caller, request, number, id) for number, id in missing.items()}
    params = m.FanoutParams(
        request.agent_id,
        tuple(
            m.Attempt(each.task, model=each.model, effort=each.effort, fork_into=each.harness, number=number + 1)
            for number, each in here.items()
        ),
        permissions=request.permissions,
        request_id=REQUESTED_FORK + request.id,
        fanout=request.fanout,
    )
    try:
        results = await fan_out(spawner, caller, params, requested=True)
    except RelayError as error:
        return dict.fromkeys(here, error.message)
    made = (result.agent or (result.error.message if result.error else "") for result in results)
    return dict(zip(here, made, strict=True))


def made_unnoticed(spawner: Spawner, request: m.ForkRequest) -> dict[int, m.Spawned | str]:
    """Those that were made just before a crash, or before the disk filled up."""
    return {number: made for number, id in _missing(request).items() if (made := spawner.requested_fork(id))}


def _here(request: m.ForkRequest) -> dict[int, m.RequestedFork]:
    return {number: fork for number, fork in enumerate(request.forks) if not fork.computer}


def _missing(request: m.ForkRequest) -> dict[int, str]:
    """With the request id that a fan-out of all that belong here gives each."""
    places = enumerate(_here(request).items(), start=1)
    return {number: f"{REQUESTED_FORK}{request.id}/{place}" for place, (number, fork) in places if fork.waits}


async def _make_one(spawner: Spawner, caller: Caller, request: m.ForkRequest, number: int, id: str) -> m.Spawned | str:
    fork = request.forks[number]
    params = m.SpawnParams(
        fork_from=request.agent_id,
        fork_into=fork.harness,
        task=fork.task,
        model=fork.model,
        effort=fork.effort,
        permissions=request.permissions,
        worktree=request.isolated,
        request_id=id,
    )
    try:
        return await spawner.spawn(caller, params, requested=True)
    except RelayError as error:
        return error.message
