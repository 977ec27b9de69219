"""Web Push.

A browser has one subscription, tied to one signing key. So the device makes that key and gives it to each of its nodes.
"""

from typing import Annotated, Literal

from msgspec import Meta

from relay_protocol.messages.base import Params, Reference, Result

Base64Url = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]+$(?!\n)", max_length=200)]


class PushSubscribeParams(Params, frozen=True):
    """The browser's subscription, and the 32-byte P-256 private key whose public half it was made with."""

    endpoint: Annotated[str, Meta(max_length=2000)]
    p256dh: Base64Url
    auth: Base64Url
    vapid_key: Base64Url


class PushMuteParams(Params, frozen=True):
    """`id` is an agent's or a conversation's."""

    id: Reference
    muted: bool


class PushStatus(Result, frozen=True):
    """The calling device's notifications."""

    subscribed: bool
    muted: list[str]


class PushNotice(Result, frozen=True):
    """The payload of a push message. `node_key` is the node's address; `id` is what to open."""

    kind: Literal["needs_you", "finished", "failed", "device_paired"]
    node_key: str
    id: str
    title: str
    body: str
