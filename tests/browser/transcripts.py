"""Claude Code conversations written straight to disk, for those too long or too particular to script."""

import json
import uuid


def write_conversation(computer, title, exchanges, cwd=None):
    """`exchanges` are (prompt, reply) pairs. The harness itself writes the first, so the rest can copy its records."""
    (prompt, reply), *rest = exchanges
    session_id = computer.converse("claude", "prompt", title=title, cwd=cwd)
    path = computer.transcript("claude", session_id)
    records = [json.loads(line) for line in path.read_text().splitlines()]
    user, assistant = (next(r for r in records if r["type"] == role) for role in ("user", "assistant"))
    user["message"]["content"], assistant["message"]["content"] = prompt, _blocks(reply)
    parent = assistant["uuid"]
    for prompt, reply in rest:
        for model, content in ((user, prompt), (assistant, _blocks(reply))):
            own = str(uuid.uuid4())
            message = model["message"] | {"content": content} | ({"id": f"msg_{own}"} if model is assistant else {})
            records.append(model | {"uuid": own, "parentUuid": parent, "message": message})
            parent = own
    chain = [record for record in records if record["type"] != "last-prompt"]
    path.write_text("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in chain))
    return session_id


def numbered_exchanges(count):
    reply = "Answer {0} has **bold** text and `code`.\n\n- one\n- two\n\n```python\nprint({0})\n```"
    return [(f"Question {number}", reply.format(number)) for number in range(count)]


def _blocks(text):
    return [{"type": "text", "text": text}]
