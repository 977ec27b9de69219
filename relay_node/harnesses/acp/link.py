"""Requests to one agent's process, and the sentences for the ways in which it can fail to be an agent."""

import uuid
from pathlib import Path

import anyio
import msgspec

from relay_node import __version__
from relay_node.harnesses import display, jsonl
from relay_node.harnesses.acp import protocol
from relay_node.harnesses.acp.protocol import Offer
from relay_node.harnesses.program import HarnessError, Program, Unanswered
from relay_node.harnesses.wire import REPLY_SECONDS, START_SECONDS, Json, Wire

SECONDS_AFTER_RUBBISH = 45
"""A launcher may print a banner before the agent begins."""
_MOST_RUBBISH_LINES = 100


class Refused(HarnessError):
    """The agent answered with an error, and one that a login would not mend."""


class Link:
    def __init__(self, program: Program, wire: Wire) -> None:
        self.offer: Offer | None = None
        self.announced: set[str] = set()
        """The names of its notifications that are extensions of the protocol."""
        self._program = program
        self._wire = wire

    def take(self, message: Json) -> None:
        """For a message that nothing else wants. No request is granted: the node offers no files and no terminal."""
        match message:
            case {"method": str(), "id": id}:
                self._wire.send_next(protocol.not_offered(id))
            case {"method": str(name)} if name.startswith("_relay-node/"):
                self.announced.add(name)
            case {"id": str(id)}:
                self._wire.replies.deliver(id, message)

    async def greet(self) -> Offer:
        if self.offer is None:
            answer, label = await self._initialize(), self._program.label
            if (version := answer.get("protocolVersion")) != protocol.VERSION:
                raise HarnessError(
                    f"{label} speaks version {display.one_line(str(version), 20)} of the Agent Client Protocol, and "
                    f"relay-node speaks version {protocol.VERSION}. Update whichever is older."
                )
            try:
                self.offer = msgspec.convert(answer, Offer)
            except msgspec.ValidationError as error:
                raise self._no_agent(f"described itself wrongly ({error})") from None
        return self.offer

    async def new(self, cwd: Path) -> Json:
        return await self._begin("session/new", cwd)

    async def fork(self, session: str, cwd: Path) -> Json:
        return await self._begin("session/fork", cwd, sessionId=session)

    async def resume(self, session: str, cwd: Path) -> Json:
        method = "session/resume" if (await self.greet()).has("resume") else "session/load"  # That replays it all.
        answer = await self.call(method, START_SECONDS, sessionId=session, cwd=str(cwd), mcpServers=[])
        return answer | {"sessionId": session}

    async def call(self, method: str, seconds: float = REPLY_SECONDS, /, **params: object) -> Json:
        id = str(uuid.uuid4())
        reply = await self._wire.request(id, protocol.request(id, method, **params), seconds)
        if error := reply.get("error"):
            raise self.error_for(error)
        return reply["result"] if isinstance(reply.get("result"), dict) else {}

    def error_for(self, error: object) -> HarnessError:
        if isinstance(error, dict) and error.get("code") == protocol.AUTH_REQUIRED:
            return self._program.logged_out()
        return Refused(f"{self._program.label} says: {_reason_in(error)}")

    async def _begin(self, method: str, cwd: Path, **params: object) -> Json:
        await self.greet()
        answer = await self.call(method, START_SECONDS, cwd=str(cwd), mcpServers=[], **params)
        if not (isinstance(answer.get("sessionId"), str) and answer["sessionId"]):
            raise self._no_agent(f"answered `{method}` with no conversation")
        return answer

    async def _initialize(self) -> Json:
        rubbish: list[str] = []
        about = {"name": "relay-node", "version": __version__}

        def note(line: bytes) -> None:
            if line.strip() and len(rubbish) < _MOST_RUBBISH_LINES:
                rubbish.append(display.one_line(line[:400].decode(errors="replace"), 80))
                patience = SECONDS_AFTER_RUBBISH if len(rubbish) < _MOST_RUBBISH_LINES else 0
                waiting.deadline = min(waiting.deadline, anyio.current_time() + patience)

        with anyio.CancelScope() as waiting:
            self._wire.hear_rubbish(note)
            try:
                return await self.call(
                    "initialize",
                    START_SECONDS,
                    protocolVersion=protocol.VERSION,
                    clientCapabilities={},
                    clientInfo=about,
                )
            except Refused as error:
                raise self._no_agent("refused to begin", f"{str(error).rstrip('.')}. ") from None
            except Unanswered as error:
                if not rubbish:
                    raise
                raise self._no_agent(f"printed {rubbish[0]!r}", f"{str(error).rstrip('.')}. ") from None
        raise self._no_agent(f"printed {rubbish[0]!r}")

    def _no_agent(self, did: str, more: str = "") -> HarnessError:
        return HarnessError(
            f"{self._program.label} {did}, which is not the Agent Client Protocol. {more}"
            "Check that its command starts it in that mode."
        )


def _reason_in(error: object) -> str:
    """A provider's own error may be quoted whole, as JSON."""
    if not isinstance(error, dict):
        return display.one_line(str(error), 1000)
    message, data = str(error.get("message") or "no reason"), error.get("data")
    if quoted := jsonl.object_in(message.encode()).get("error"):
        return _reason_in(quoted)
    details = data.get("details") if isinstance(data, dict) else data
    return display.one_line(f"{message}: {details}" if isinstance(details, str) else message, 1000)
