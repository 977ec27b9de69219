"""Files on this computer, attached to a message or a task."""

import functools
import os
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from relay_node.client import uploading
from relay_protocol import ErrorCode, RelayError
from relay_protocol import messages as m
from relay_protocol.methods import Method

if TYPE_CHECKING:
    from relay_node.client.node import Node

R = TypeVar("R")
OnProgress = Callable[[Path, int, int], None]
"""It is given a file, how many of its bytes the node has, and of how many."""


class Attaching:
    """It refuses at once what no node would take. With the same `request_id`, the request is the same again."""

    def __init__(
        self, files: Sequence[str | Path], request_id: str | None = None, on_progress: OnProgress | None = None
    ) -> None:
        if len(files) > m.MAX_ATTACHMENTS:
            raise RelayError(ErrorCode.LIMIT_EXCEEDED, f"A message holds at most {m.MAX_ATTACHMENTS} files.")
        seed = uuid.uuid5(uuid.NAMESPACE_OID, request_id) if request_id else uuid.uuid4()
        self._files = {f"{seed}/{number}": _checked(Path(file)) for number, file in enumerate(files)}
        self._on_progress = on_progress

    async def call(self, node: "Node", method: Method[Any, R], params: m.Params) -> R:
        """It asks first, so that nothing is uploaded to a node that would refuse the request or has answered it."""
        params = method.decode_params(msgspec.to_builtins(params) | self.fields())
        try:
            return await node.call(method, params)
        except RelayError as error:
            if "unknown field `attachments`" in error.message:
                raise RelayError(error.code, f"{node.name} takes no files yet. Upgrade relay-node there.") from None
            if error.data.get("reason") != "upload_missing":
                raise
        await self.upload(node)
        return await node.call(method, params)

    def fields(self) -> dict[str, object]:
        """What the request gains."""
        names = {id: os.fsencode(file.name).decode(errors="replace") for id, file in self._files.items()}
        return {"attachments": [{"upload": id, "name": name} for id, name in names.items()]} if names else {}

    async def upload(self, node: "Node") -> None:
        for id, file in self._files.items():
            show = functools.partial(self._on_progress, file) if self._on_progress else None
            try:
                await uploading.upload_file(node, file, show, id=id)
            except RelayError as error:
                if error.data.get("reason") != "upload_differs":
                    raise
                await uploading.cancel(node, id)  # An earlier try was cut short, and the file has grown since.
                await uploading.upload_file(node, file, show, id=id)

    async def cancel(self, node: "Node") -> None:
        for id in self._files:
            await uploading.cancel(node, id)


def _checked(file: Path) -> Path:
    with uploading.open_plain_file(file) as opened:
        size = os.fstat(opened.fileno()).st_size
    if size > m.MAX_ATTACHMENT_BYTES:
        message = f"{file} is over {m.MAX_ATTACHMENT_BYTES // 10**6} MB, the most that can be attached."
        raise RelayError(ErrorCode.LIMIT_EXCEEDED, f"{message} Nothing was sent. Compress it, or attach a part.")
    return file
