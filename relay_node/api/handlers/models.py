"""Which models a harness has, for an agent that is not there yet."""

from collections import defaultdict
from collections.abc import Mapping

import anyio

from relay_node.api.connection import Call, Table
from relay_node.harnesses.interface import Harness
from relay_node.spawn.choosing import harness_called
from relay_protocol import messages as m
from relay_protocol import methods, names


def add_handlers(table: Table, harnesses: Mapping[str, Harness]) -> None:
    one_at_a_time = defaultdict[str, anyio.Lock](anyio.Lock)
    latest: dict[str, list[m.ModelOption]] = {}

    @table.reads(methods.MODEL_LIST)
    async def list_models(call: Call, params: m.HarnessParams) -> list[m.ModelOption]:
        """Asked afresh, since a login or a setting changes the list. Those who ask at once share the answer."""
        harness = harness_called(cli := names.folded(params.cli), harnesses)
        earlier = latest.get(cli)
        async with one_at_a_time[cli]:
            if latest.get(cli) is earlier:
                await harness.program.version()
                latest[cli] = list(await harness.models())
            return latest[cli]
