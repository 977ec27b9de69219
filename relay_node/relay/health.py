"""What a load balancer or a supervisor asks."""

from http import HTTPStatus

from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response

from relay_node.relay.router import Router
from relay_node.relay.switchboard import Switchboard


class Health:
    def __init__(self, switchboard: Switchboard, router: Router) -> None:
        self._switchboard = switchboard
        self._router = router

    @property
    def problem(self) -> str | None:
        """Why new connections should go to another relay."""
        return "draining" if self._switchboard.draining else self._router.problem

    def answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """`/healthz` fails only if the process is stuck, since a restart mends nothing else."""
        path = request.path.partition("?")[0]
        if path not in ("/healthz", "/readyz"):
            return None
        problem = self.problem if path == "/readyz" else None
        status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
        response = connection.respond(status, f"{problem or 'ok'}\n")
        response.headers["Cache-Control"] = "no-store"
        return response
