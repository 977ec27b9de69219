"""Its side of the protocol."""

import asyncio
import itertools
import json
from collections.abc import Collection
from pathlib import Path

from fakes import runtime
from fakes.acp.session import MODELS, Session
from fakes.faults import Faults
from fakes.wire import Json, new_id


class Refusal(Exception):
    """Its arguments are a code and a message."""


class Agent:
    def __init__(self, home: Path, url: str, abilities: Collection[str], faults: Faults) -> None:
        self._home = home
        self._url = url
        self._abilities = abilities
        self._faults = faults
        self._sessions: dict[str, Session] = {}
        self._ids = itertools.count()
        self._awaited: dict[int, asyncio.Future[Json]] = {}

    async def serve(self) -> None:
        async for line in runtime.input_lines():
            match message := json.loads(line):
                case {"method": "session/cancel", "params": {"sessionId": id}}:
                    self._sessions[id].cancel()
                case {"method": _, "id": _}:
                    runtime.spawn(self._respond(message))
                case {"id": id} if not (awaited := self._awaited.pop(id)).done():
                    awaited.set_result(message["result"])

    async def _respond(self, request: Json) -> None:
        try:
            answer: Json = {"result": await self._answer(request["method"], request["params"])}
        except Refusal as refusal:
            answer = {"error": dict(zip(("code", "message"), refusal.args, strict=True))}
        except runtime.ModelError as error:
            answer = {"error": {"code": -32603, "message": str(error)}}
        runtime.emit({"jsonrpc": "2.0", "id": request["id"], **answer})

    async def _answer(self, method: str, params: Json) -> Json:
        match method.removeprefix("session/"):
            case "initialize":
                return self._offer()
            case "new":
                return {"sessionId": (session := self._open(params, new_id("Acme"), None)).id, **self._options(session)}
            case "fork" if "fork" in self._abilities:
                session = self._open(params, new_id("Acme"), params["sessionId"])
                return {"sessionId": session.id, **self._options(session)}
            case "load" | "resume" as way if way in self._abilities:
                session = self._open(params, params["sessionId"], params["sessionId"])
                if way == "load":
                    session.replay()
                return self._options(session)
            case "set_config_option" if "models" in self._abilities:
                if params["configId"] == "model" and params["value"] not in MODELS:
                    raise Refusal(-32602, f"No model is called {params['value']}")
                (session := self._sessions[params["sessionId"]]).chosen[params["configId"]] = params["value"]
                return self._options(session)
            case "prompt":
                return {"stopReason": await self._sessions[params["sessionId"]].prompt(params["prompt"])}
        raise Refusal(-32601, "Method not found")

    def _offer(self) -> Json:
        capabilities = {
            "loadSession": "load" in self._abilities,
            "promptCapabilities": {"image": "images" in self._abilities},
            "sessionCapabilities": {name: {} for name in ("resume", "fork") if name in self._abilities},
        }
        about = {"name": "acme", "version": "1.0.0"}
        return {
            "protocolVersion": int(self._faults.version or 1),
            "agentCapabilities": capabilities,
            "agentInfo": about,
        }

    def _options(self, session: Session) -> Json:
        def option(id: str, category: str, values: Collection[str]) -> Json:
            choice = {"currentValue": session.chosen[id], "options": [{"value": each, "name": each} for each in values]}
            return {"id": id, "name": id, "category": category, "type": "select", **choice}

        options = [option("model", "model", MODELS), option("effort", "thought_level", ("low", "high"))]
        return {"configOptions": options} if "models" in self._abilities else {}

    def _open(self, params: Json, id: str, source: str | None) -> Session:
        if self._faults.logged_out:
            raise Refusal(-32000, "Authentication required")
        if source and not (self._home / source).exists():
            raise Refusal(-32002, "Resource not found")
        session = Session(
            id, Path(params["cwd"]), self._home, self._url, self._ask if "asking" in self._abilities else None
        )
        session.begin_from(source)
        self._sessions[id] = session
        return session

    async def _ask(self, params: Json) -> Json:
        self._awaited[id := next(self._ids)] = asyncio.get_running_loop().create_future()
        runtime.emit({"jsonrpc": "2.0", "id": id, "method": "session/request_permission", "params": params})
        return await self._awaited[id]
