"""Agents' requests to be forked."""

from relay_node.access.audit import Audit
from relay_node.api.connection import Call, Table
from relay_node.fork_requests.requests import ForkRequests
from relay_protocol import messages as m
from relay_protocol import methods


def add_handlers(table: Table, audit: Audit, requests: ForkRequests) -> None:
    @table.reads(methods.FORK_REQUEST_LIST)
    async def list_requests(call: Call, params: m.NoParams) -> list[m.ForkRequest]:
        return await requests.all()

    @table.handles(methods.FORK_REQUEST_ANSWER)
    async def answer(call: Call, params: m.ForkAnswerParams) -> m.ForkRequest:
        request = await requests.answer(call.caller, params)
        audit.record("fork_request_answered", call.caller, agent=request.agent_id, decision=params.decision)
        return request

    @table.handles(methods.FORK_REQUEST_REPORT)
    async def report(call: Call, params: m.ForkReportParams) -> m.ForkRequest:
        return requests.report(params)
