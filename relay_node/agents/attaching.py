"""From uploads to files in an agent's home, and a message that names them."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio

from relay_node.harnesses.display import ATTACHED
from relay_node.harnesses.program import Unanswered
from relay_node.profiles import attachments
from relay_node.profiles.homes import AgentHome
from relay_node.storage.logs import logged
from relay_node.storage.uploads import Uploads
from relay_protocol import ErrorCode, RelayError
from relay_protocol.messages import MAX_ATTACHMENT_BYTES, Attachment


@dataclass(frozen=True)
class Arrived:
    """The files of one message, which have all been uploaded."""

    uploads: dict[str, Path]
    """By the names that they are to have."""
    shared: bool

    def named_in(self, text: str, home: AgentHome) -> str:
        lines = "\n".join(f"{ATTACHED}{home.attachments / name}" for name in self.uploads)
        return f"{text}\n\n{lines}".lstrip("\n") if lines else text

    async def place_in(self, home: AgentHome) -> list[Path]:
        """Return those that were not there yet."""
        new = []
        for name, upload in self.uploads.items():
            if await anyio.to_thread.run_sync(attachments.place, upload, home.attachments / name, self.shared):
                new.append(home.attachments / name)
                home.note_use()
        return new

    @asynccontextmanager
    async def placed_in(self, home: AgentHome) -> AsyncIterator[None]:
        """They are taken out again if the block is known not to have sent the message."""
        new = await self.place_in(home)
        try:
            yield
        except Exception as error:
            for file in [] if isinstance(error, Unanswered) else new:
                file.unlink(missing_ok=True)
            raise


@asynccontextmanager
async def arrived(
    uploads: Uploads, caller_id: str, given: Sequence[Attachment], *, shared: bool = False
) -> AsyncIterator[Arrived]:
    """The uploads are spent if the block succeeds, unless they are `shared` with other messages."""
    found = {}
    for each in given:
        path = await uploads.whole(caller_id, each.upload)
        if path.stat().st_size > MAX_ATTACHMENT_BYTES:
            message = f"{each.name} is over {MAX_ATTACHMENT_BYTES // 10**6} MB, the most that can be attached."
            raise RelayError(ErrorCode.LIMIT_EXCEEDED, f"{message} Compress it, or attach a part.")
        found[attachments.safe_name(each.name, f"{caller_id} {path.name}")] = path
    yield Arrived(found, shared)
    if not shared:
        await spend(uploads, caller_id, given)


async def spend(uploads: Uploads, caller_id: str, given: Sequence[Attachment]) -> None:
    for each in given:
        with logged("upload.not_discarded"):
            await uploads.discard(caller_id, each.upload)
