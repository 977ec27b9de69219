"""The I/O that every fake harness needs: standard streams, the model API and shell commands."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

from fakes.wire import Json, encode

MAX_COMMANDS = 256  # Each running command has a thread waiting for it.

remove_on_exit: list[Path] = []
_tasks: set[asyncio.Task[None]] = set()
_command_owners: dict[int, str] = {}  # By process group.


def run(main: Coroutine[Any, Any, None]) -> None:
    async def run_and_leave() -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(MAX_COMMANDS))
        await spawn(main)
        leave(0)

    signal.signal(signal.SIGTERM, lambda *_: leave(128 + signal.SIGTERM))
    asyncio.run(run_and_leave())


def leave(status: int) -> NoReturn:
    """Exit at once: an orderly shutdown would wait for the thread that is reading stdin."""
    kill_commands()
    for path in remove_on_exit:
        path.unlink(missing_ok=True)
    os._exit(status)


def spawn(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Start a task whose failure ends the process, so that a bug in a fake does not pass for a hang."""

    def finished(task: asyncio.Task[None]) -> None:
        _tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            traceback.print_exception(error)
            leave(1)

    task = asyncio.create_task(work)
    task.add_done_callback(finished)
    _tasks.add(task)
    return task


def emit(message: Json) -> None:
    sys.stdout.buffer.write(encode(message))
    sys.stdout.buffer.flush()


async def input_lines() -> AsyncIterator[bytes]:
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        for line in sys.stdin.buffer:
            loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        if line.strip():
            yield line


class ModelError(Exception):
    """A model call failed. `status` is None if no HTTP answer came."""

    def __init__(self, status: int | None, message: str) -> None:
        super().__init__(message)
        self.status = status


async def model_events(url: str, body: Json, headers: Mapping[str, str]) -> AsyncIterator[Json]:
    """Post to the model server and yield its events. Written by hand so that cancelling hangs up."""
    address, payload = urlsplit(url), encode(body)
    fields = "".join(f"{name}: {value}\r\n" for name, value in {**headers, "content-length": len(payload)}.items())
    try:
        reader, writer = await asyncio.open_connection(address.hostname, address.port, limit=2**30)
        with closing(writer):
            writer.write(f"POST {address.path} HTTP/1.0\r\n{fields}\r\n".encode() + payload)
            status = int((await reader.readuntil(b"\r\n\r\n")).split()[1])
            if status != 200:
                raise ModelError(status, json.loads(await reader.read())["error"].get("message", ""))
            async for line in reader:
                if line.startswith(b"data: "):
                    yield json.loads(line.removeprefix(b"data: "))
    except (OSError, EOFError) as error:
        raise ModelError(None, "Connection error.") from error


async def run_command(command: str, cwd: Path, env: Mapping[str, str], owner: str) -> tuple[int, str]:
    """Return a command's exit code and output. Cancelling leaves it running, until `kill_commands`."""
    import tempfile  # Slow to import, and most conversations run no command.

    # A file rather than a pipe, which a child left in the background would hold open.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(  # noqa: ASYNC220 - no await may come between starting and noting it
            ["/bin/bash", "-c", command],
            cwd=cwd,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        _command_owners[process.pid] = owner
        code = await asyncio.to_thread(process.wait)
        _command_owners.pop(process.pid, None)
        output.seek(0)
        return code, output.read().decode(errors="replace")


def write_file(path: Path, text: str) -> bool:
    """Return whether the file was there before."""
    existed = path.exists()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return existed


def kill_commands(owner: str | None = None) -> None:
    for group in [group for group in _command_owners if owner in (None, _command_owners[group])]:
        del _command_owners[group]
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
