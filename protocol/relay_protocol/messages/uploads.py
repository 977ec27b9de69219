"""Sending a file to a node in pieces. Another method then names the upload, and takes it."""

from typing import Annotated

from msgspec import Meta

from relay_protocol.messages.base import Params, Result

MAX_UPLOAD_BYTES = 2**30
MAX_PIECE_BYTES = 2**20
MAX_ATTACHMENT_BYTES = 50_000_000
MAX_ATTACHMENTS = 20

UploadId = Annotated[str, Meta(min_length=1, max_length=200)]
"""Chosen by the caller, to whom it belongs."""
Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$(?!\n)")]
ByteCount = Annotated[int, Meta(ge=0)]


class BeginUploadParams(Params, frozen=True):
    """With an `id` that is known, it says where to go on. `sha256` is of the whole file, in hexadecimal."""

    id: UploadId
    size: ByteCount
    sha256: Sha256


class PieceParams(Params, frozen=True):
    """What the node has already is passed over. A piece that would leave a gap is dropped, as `received` then shows."""

    id: UploadId
    offset: ByteCount
    data: Annotated[bytes, Meta(max_length=MAX_PIECE_BYTES)]


class UploadParams(Params, frozen=True):
    id: UploadId


class Upload(Result, frozen=True):
    """The node has the first `received` bytes. It is `complete` once it has them all, and their digest was right."""

    received: int
    complete: bool


class Attachment(Params, frozen=True):
    """A complete upload of up to 50 MB, which the request spends. The agent gets it under a safe form of `name`."""

    upload: UploadId
    name: Annotated[str, Meta(max_length=1000)]


Attachments = Annotated[tuple[Attachment, ...], Meta(max_length=MAX_ATTACHMENTS)]
