"""Files that arrive in pieces: the rules on a bare folder, then the client over a bad network."""

import hashlib
import os
import random
import time

import anyio
import pytest

from relay_node.client import Client, uploading
from relay_node.storage import uploads as limits
from relay_node.storage.uploads import Uploads
from relay_protocol import RelayError
from relay_protocol.messages import MAX_UPLOAD_BYTES, BeginUploadParams, PieceParams, Upload
from tests.support.proxy import proxy_to

SHA256 = hashlib.sha256(b"abcdef").hexdigest()


async def refusal(request):
    with pytest.raises(RelayError) as failure:
        await request
    return failure.value.data.get("reason", failure.value.code)


def age(folder, seconds):
    for path in folder.glob("*/*"):
        os.utime(path, (then := time.time() - seconds, then))


async def test_pieces_count_once_in_order_and_only_for_their_caller(tmp_path):
    uploads, announced = Uploads(tmp_path / "uploads"), BeginUploadParams("../id", 6, SHA256)

    def write(offset, data, caller="phone"):
        return uploads.write(caller, PieceParams("../id", offset, data))

    assert await uploads.begin("phone", announced) == Upload(0, False)
    pieces = [(0, b"ab"), (0, b"XX"), (4, b"ef"), (1, b"Xcd")]
    assert [(await write(*piece)).received for piece in pieces] == [2, 2, 2, 4]
    assert await refusal(write(4, b"efg")) == "invalid_input"
    assert await refusal(write(4, b"ef", "tablet")) == "upload_missing"
    assert await refusal(uploads.whole("phone", "../id")) == "upload_missing"
    assert await refusal(uploads.begin("phone", BeginUploadParams("../id", 7, SHA256))) == "upload_differs"

    uploads = Uploads(tmp_path / "uploads")
    assert await uploads.begin("phone", announced) == Upload(4, False)
    assert await write(4, b"ef") == await write(4, b"XX") == Upload(6, True)
    assert (await uploads.whole("phone", "../id")).read_bytes() == b"abcdef"
    assert await refusal(uploads.whole("tablet", "../id")) == "upload_missing"

    await uploads.begin("tablet", announced)
    assert await refusal(write(0, b"abcdeX", "tablet")) == "upload_damaged"
    assert await uploads.begin("tablet", announced) == Upload(0, False)
    assert (await uploads.begin("tablet", BeginUploadParams("empty", 0, hashlib.sha256().hexdigest()))).complete


async def test_uploads_are_bounded_in_size_number_and_age(tmp_path, monkeypatch):
    uploads = Uploads(folder := tmp_path / "uploads")
    monkeypatch.setattr(limits, "MAX_TOTAL_BYTES", 100)

    def begin(caller, id, size=1):
        return uploads.begin(caller, BeginUploadParams(str(id), size, SHA256))

    assert await refusal(begin("phone", "huge", MAX_UPLOAD_BYTES + 1)) == "limit_exceeded"
    for number in range(limits.MAX_FOR_A_CALLER):
        await begin("phone", number)
    assert await refusal(begin("phone", "one more")) == await refusal(begin("tablet", "large", 50)) == "limit_exceeded"

    age(folder, limits.SAFE_SECONDS + 1)
    await uploads.write("phone", PieceParams("0", 0, b""))
    await begin("tablet", "large", 99)
    assert len(list(folder.glob("*/*"))) == 2

    age(folder, limits.KEPT_SECONDS + 1)
    await uploads.write("phone", PieceParams("0", 0, b""))
    uploads._sweep()
    assert [path.name.split("-")[1] for path in folder.glob("*/*")] == ["1"]


async def test_the_client_goes_on_after_a_cut_and_a_crash_and_revoking_deletes_it_all(world, node):
    content, offsets = random.Random(0).randbytes(6 * 2**20), []
    link = await anyio.to_thread.run_sync(node.link)

    async with proxy_to(node.url) as proxy, Client(environ=world.elsewhere().env) as client:
        remote, device = await client.pair(proxy.in_front_of(link))

        async def read(offset, length):
            offsets.append(offset)
            if len(offsets) == 6:
                proxy.cut()
            elif len(offsets) == 12:
                await anyio.to_thread.run_sync(lambda: node.restart(kill=True))
            return content[offset : offset + min(length, 2**18)]

        id = await uploading.upload(remote, len(content), hashlib.sha256(content).hexdigest(), read)

    assert (await Uploads(node.home / "uploads").whole(device.id, id)).read_bytes() == content
    assert len(offsets) > 12
    assert offsets.count(0) == 1
    await anyio.to_thread.run_sync(lambda: node.call("device.revoke", device=device.id))
    assert list((node.home / "uploads").iterdir()) == []
