"""From an invocation's input to a method's parameters, and from a failure to the form that the workspace reads."""

from relay_node.transports.agent_relay.wire import NAME_RULE, Answer, Invoke, is_name
from relay_protocol import ErrorCode, RelayError
from relay_protocol.jsonrpc import Json

MAX_TASK_BYTES = 8192


def spawn_request(invoke: Invoke) -> tuple[Json, str]:
    """The spawn's parameters, and its task. These checks are the wire's own. Keys not read here reach nothing."""
    given = _input_of(invoke)
    cli = invoke.action.partition(":")[2]
    if given.get("cli") not in (None, cli):
        raise _invalid(f"`cli` must be {cli}, the harness in the action.")
    name = _name_in(given)
    task = _text(given, "task").strip()
    if len(task.encode()) > MAX_TASK_BYTES or "\0" in task:
        raise _invalid(f"`task` is text of at most {MAX_TASK_BYTES} bytes. Send the rest as a message.")
    cwd = _text(given, "worker_cwd") or _text(given, "cwd")
    if cwd and not cwd.startswith("/"):
        raise _invalid("`worker_cwd` must be a whole path, starting with /.")
    source = given["fork_from"] if isinstance(given.get("fork_from"), str) else ""
    if source and (not is_name(source) or source == name):
        raise _invalid("`fork_from` must be the name of another agent.")
    params = {"cli": cli, "name": name, "cwd": cwd or ("" if source else "~"), "fork_from": source}
    params |= {key: _text(given, key) for key in ("model", "fork_into")}
    return {key: value for key, value in params.items() if value}, task


def release_request(invoke: Invoke) -> tuple[str, object]:
    """The agent's name, and the id that it is expected to have, if any."""
    given = _input_of(invoke)
    return _name_in(given), given.get("expected_agent_id")


def failure(invoke: Invoke, error: RelayError) -> Answer:
    """`code: reason`, with one of the codes that the workspace's app knows for the action."""
    code = error.code if invoke.kind == "spawn" and error.code.startswith("spawn_") else None
    fallback = f"{invoke.kind}_failed" if invoke.kind in ("spawn", "release") else "unsupported_action"
    reason = error.message
    if code == ErrorCode.SPAWN_FORK_NOT_FOUND:
        # The code can be scrubbed on its way. The app then tries the next node only if it finds these very words.
        reason = f"@{_input_of(invoke).get('fork_from')} is not an agent on this computer. {reason}"
    return {"error": f"{code or fallback}: {reason}"}


def _input_of(invoke: Invoke) -> Json:
    if not isinstance(invoke.input, dict):
        raise _invalid("The input must be an object.")
    return invoke.input


def _name_in(given: Json) -> str:
    if not is_name(name := given.get("name")):
        raise _invalid(f"`name` is missing or malformed: {NAME_RULE}.")
    return name


def _text(given: Json, key: str) -> str:
    if not isinstance(value := given.get(key), str | None):
        raise _invalid(f"`{key}` must be text.")
    return value or ""


def _invalid(message: str) -> RelayError:
    return RelayError(ErrorCode.SPAWN_INVALID_INPUT, message)
