"""What `opencode import` takes. That is the only way to put a conversation in another folder, or to begin one."""

import secrets
import time
from collections.abc import Iterable, Iterator

import msgspec

from relay_node.harnesses.acp.history import BY_NO_MODEL, Record
from relay_node.harnesses.program import HarnessError
from relay_node.harnesses.session import Blank
from relay_node.harnesses.wire import Json

_NO_TOKENS = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
_RANDOM_CHARS = 14


def new_session_id() -> str:
    return _id("ses", ~(int(time.time() * 1000) << 12))  # Its own sort from the newest to the oldest.


def document(messages: Iterable[bytes], blank: Blank, title: str) -> Iterator[bytes]:
    now = int(time.time() * 1000)
    info = {"id": blank.session_id, "slug": "relay-node", "version": "0", "time": {"created": now, "updated": now}}
    yield b'{"info": %s, "messages": [' % msgspec.json.encode(info | {"title": title})
    for count, message in enumerate(messages):
        yield b"," * bool(count) + message
    yield b"]}"


def copied(oldest_first: Iterable[tuple[Json, list[Json]]], mark: str | None, blank: Blank) -> Iterator[bytes]:
    """Every id is new, since an import passes over a row that exists. Each keeps the start by which it sorts."""
    tail = secrets.token_hex(_RANDOM_CHARS // 2)

    def renewed(fields: Json) -> Json:
        ids = {key: id for key in ("id", "parentID", "tail_start_id") if isinstance(id := fields.get(key), str)}
        return fields | {key: id[:16] + tail + id[16:][-4:] for key, id in ids.items()}

    for info, parts in oldest_first:
        yield _message(renewed(info), map(renewed, parts), blank)
        if info["id"] == mark:
            return
    if mark:
        raise HarnessError("The place to fork from is no longer in the conversation. Try again.")


def converted(records: Iterable[Record], blank: Blank) -> Iterator[bytes]:
    prompt, model = "", {"providerID": BY_NO_MODEL, "modelID": BY_NO_MODEL}
    for count, record in enumerate(records):
        at = int(record.at * 1000)
        info: Json = {"id": _id("msg", (at << 12) + count), "role": record.role, "time": {"created": at}}
        parts: list[Json] = [{"type": "text", "text": text} for text in record.texts]
        if record.role == "user":
            prompt, parts[0]["metadata"] = info["id"], {"relayNode": record.name}
            info |= {"agent": "build", "model": model}
            parts += [
                {"type": "file", "mime": each.media_type, "url": f"data:{each.media_type};base64,{each.data}"}
                for each in record.pictures
            ]
        else:
            info |= {"parentID": prompt, "agent": "build", "mode": "build", "cost": 0, "tokens": _NO_TOKENS, **model}
            info |= {"path": {"cwd": str(blank.cwd), "root": str(blank.cwd)}, "finish": "stop"}
            info["time"]["completed"] = at
        yield _message(info, (part | {"id": _id("prt", (at << 12) + n)} for n, part in enumerate(parts)), blank)


def _message(info: Json, parts: Iterable[Json], blank: Blank) -> bytes:
    place = {"sessionID": blank.session_id}
    parts = [part | place | {"messageID": info["id"]} for part in parts]
    return msgspec.json.encode({"info": info | place, "parts": parts})


def _id(kind: str, order: int) -> str:
    return f"{kind}_{order % 2**48:012x}{secrets.token_hex(_RANDOM_CHARS // 2)}"
