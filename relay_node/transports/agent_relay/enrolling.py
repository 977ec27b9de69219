"""Joining: pin the owner's id, and enrol the node once."""

import re
import secrets
from contextlib import aclosing

import msgspec

from relay_node.access.enrolment import Enrolment
from relay_node.access.membership import Membership
from relay_node.errors import invalid, unavailable
from relay_node.net.dialing import reach_of
from relay_node.profiles.permissions import narrower
from relay_node.transports.agent_relay.patience import patiently
from relay_node.transports.agent_relay.rest import Enrolled, Rest
from relay_node.transports.agent_relay.wire import NAME_RULE, EngineError, is_name
from relay_protocol import RelayError, names
from relay_protocol.messages import JoinParams
from relay_protocol.routing import relay_url

BUSY_SECONDS = 10
_NAMES_TRIED = 20
_LEAVE_FIRST = "Run `relay-node leave` first."


async def enrol(membership: Membership, params: JoinParams) -> Enrolment:
    url = checked_url(params.url)
    try:
        return await patiently(lambda: _enrol(membership, params, url), BUSY_SECONDS, if_unreachable=False)
    except EngineError as error:
        raise _explained(url, error) from None


async def _enrol(membership: Membership, params: JoinParams, url: str) -> Enrolment:
    key, owner = _checked_key(params.key), names.bare(params.owner)
    if not owner.strip("."):
        raise invalid("The owner's name is blank. Give your own name in the workspace.")
    if params.name and not is_name(params.name):
        raise invalid(f"The node cannot have that name: {NAME_RULE}.")
    if (own := membership.enrolment) and (own.url != url or params.name not in (None, own.node_name)):
        raise invalid(f"This node is in a workspace at {own.url} already, as {own.node_name}. {_LEAVE_FIRST}")
    async with aclosing(Rest(url)) as rest:
        if own and await rest.node_id(key, own.node_name) != own.node_id:
            raise invalid(f"That key's workspace is not the one that this node is in. {_LEAVE_FIRST}")
        if (found := await rest.agent(key, owner)) is None:
            raise invalid(f"Nobody in that workspace is called {owner}. Give the name that its app shows for you.")
        if own := membership.enrolment:  # Read again: it may have gained an agent's token meanwhile.
            level = params.permissions or own.permissions
            return msgspec.structs.replace(own, key=key, owner_id=found.id, owner_name=owner, permissions=level)
        name, node = await _enrol_under_a_free_name(rest, key, params.name, membership.settings.name)
    settings = membership.settings
    return Enrolment(
        url=url,
        node_id=node.id,
        node_name=name,
        owner_id=found.id,
        owner_name=owner,
        permissions=params.permissions or narrower(settings.default_permissions, settings.permission_ceiling),
        key=key,
        token=node.token,
    )


async def _enrol_under_a_free_name(rest: Rest, key: str, chosen: str | None, own_name: str) -> tuple[str, Enrolled]:
    """Two installations on a computer have one name by default, and a node that has left keeps its name taken."""
    stem = names.agent_name_from(own_name.encode("ascii", "ignore").decode()) or "node"
    candidates = [chosen] if chosen else [stem, *(f"{stem}-{number}" for number in range(2, _NAMES_TRIED))]
    for name in candidates:
        # Asked first, since some engines take an enrolment under a known name for a rotation of that node's token.
        if await rest.node_id(key, name) is None:
            try:
                return name, await rest.enrol(key, f"node_{secrets.token_hex(8)}", name)
            except EngineError as error:
                if error.code != "node_name_conflict":
                    raise
    raise invalid(f"The workspace has a node called {candidates[0]} already. Choose another name with --name.")


def checked_url(text: str) -> str:
    try:
        url = relay_url(text).removesuffix("/v1")
    except ValueError:
        # Not quoted: it may be the key, given in the wrong place.
        raise invalid("That is not an engine's address. It should look like https://engine.example.com.") from None
    if url.startswith("http:") and reach_of(url) == "anywhere":
        raise invalid("Over plain http, the workspace's key would cross the internet for all to read. Use https.")
    return url


def _checked_key(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", key := text.strip()):
        raise invalid("That is not a workspace key, which is one word such as rk_live_…. Copy it again.")
    return key


def _explained(url: str, error: EngineError) -> RelayError:
    if error.code and error.status in (401, 403):
        return invalid(f"{url} did not accept the key: {error}. It needs the workspace's own, such as rk_live_….")
    advice = "Try again later." if error.code else "Check the address, and that this computer can reach it."
    return unavailable("engine", f"Cannot join at {url}: {error}. {advice}")
