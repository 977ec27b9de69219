"""A sub-agent: a conversation of its own with the model, kept beside its parent's transcript."""

import json
import os
from collections.abc import Awaitable, Callable

from fakes.claude.session import Session
from fakes.claude.transcript import Transcript
from fakes.wire import Json

# Gives a tool's output, and whether the call failed.
Use = Callable[[Json], Awaitable[tuple[str, bool]]]


async def run(session: Session, arguments: Json, use: Use) -> tuple[str, Json]:
    id, parent = f"a{os.urandom(8).hex()}", session.transcript
    transcript = Transcript(parent.path.with_suffix("") / f"subagents/agent-{id}.jsonl", parent.session_id)
    meta_file = transcript.path.with_suffix(".meta.json")
    meta = {"agentType": "general-purpose", "description": arguments["description"]}

    def record(role: str, content: str | list[Json], **fields: object) -> None:
        transcript.add(role, message={"role": role, "content": content, **fields}, isSidechain=True, agentId=id)
        transcript.save()

    meta_file.parent.mkdir(parents=True, exist_ok=True)
    meta_file.write_text(json.dumps(meta))
    record("user", arguments["prompt"])
    try:
        while (block := await _last_block(session, transcript))["type"] == "tool_use":
            record("assistant", [block], model=session.model, stop_reason="tool_use")
            text, failed = await use(block)
            record("user", [{"type": "tool_result", "tool_use_id": block["id"], "content": text, "is_error": failed}])
        record("assistant", [block], model=session.model, stop_reason="end_turn")
    finally:
        meta_file.write_text(json.dumps(meta | {"finished": True}))
    return block["text"], {"status": "completed", "agentId": id}


async def _last_block(session: Session, transcript: Transcript) -> Json:
    block: Json = {}
    whole = ""
    async for event in session.request(transcript.messages()):
        if event["type"] == "content_block_start":
            block, whole = event["content_block"], ""
        elif event["type"] == "content_block_delta":
            whole += event["delta"].get("text") or event["delta"].get("partial_json", "")
    return block | ({"text": whole} if block["type"] == "text" else {"input": json.loads(whole)})
