"""Joins each declared method to its handler."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from relay_node.api.connection import Call, Handler
from relay_protocol import messages as m
from relay_protocol.methods import Method

P = TypeVar("P", bound=m.Params)
R = TypeVar("R")
HANDLERS: dict[str, Handler] = {}


def handles(method: Method[P, R]) -> Callable[[Callable[[Call, P], Awaitable[R]]], None]:
    return lambda handler: HANDLERS.update({method.name: handler})
