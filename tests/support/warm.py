"""A Python that has imported the product and the fakes once, and forks in place of starting another.

Imports are most of what a short-lived node or command costs. A fork has its own pid, environment, folder and streams,
and waits for its threads and exit handlers. It differs from a fresh process in that its objects are not taken apart at
exit, and that its parent, its hash seed, and the command line and environment that `ps` shows are the server's.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress

_PRELOADED = (
    "relay_node.cli",
    "relay_node.cli.serving",
    "relay_node.client.client",
    "relay_node.storage.backups",
    "relay_node.cli.node_loop",
    "relay_node.harnesses.claude",
    "relay_node.harnesses.codex",
    "relay_node.harnesses.pi",
    "fakes.claude.protocol",
    "fakes.codex.server",
    "fakes.pi.rpc",
    "anyio._backends._asyncio",
    "anyio._core._signals",
    "anyio._core._subprocesses",
    "concurrent.futures.thread",
    "cryptography.hazmat.backends.openssl.backend",
    "encodings.idna",
)
_ENVIRONMENT = {"LANG": "C.UTF-8"}
_READ_AT_START = ("LANG", "LC_", "TZ", "PYTHON", "LD_", "SSL_", "WEBSOCKETS_")
_NUMBER = struct.Struct("i")


class Forkable(list):
    """A command, `python -m MODULE` or `python -c CODE`, that does not mind the product being imported already."""


class WarmPython:
    """Owns the server, which starts when it is first needed."""

    def __init__(self):
        self._control = self._server = None
        self._lock = threading.Lock()

    def can_run(self, command, env):
        read_at_start = {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}
        return isinstance(command, Forkable) and read_at_start == _ENVIRONMENT

    def start(self, argv, *, env, cwd, stdin=None, stdout=None, stderr=None):
        """Like `subprocess.Popen`. A stream is a file, None for the caller's own, or PIPE."""
        channel, theirs = socket.socketpair()
        with theirs, ExitStack() as handed_over:
            descriptors, pipes = [], {}
            for number, stream in enumerate((stdin, stdout, stderr)):
                if stream == subprocess.PIPE:
                    reader, writer = os.pipe()
                    ours, its = (reader, writer) if number else (writer, reader)
                    pipes[number] = open(ours, "rb" if number else "wb")  # noqa: SIM115 - the caller closes it
                    handed_over.callback(os.close, its)
                    descriptors.append(its)
                else:
                    descriptors.append(number if stream is None else stream.fileno())
            with self._lock:
                socket.send_fds(self._connected(), [b"!"], [theirs.fileno(), *descriptors])
        request = [list(map(os.fsdecode, argv)), {k: os.fsdecode(v) for k, v in env.items()}, os.path.abspath(cwd)]
        channel.sendall(json.dumps(request).encode() + b"\n")
        return Forked(argv, channel, pipes.get(0), pipes.get(1), pipes.get(2))

    def run(self, argv, *, env, cwd, input):
        """Like `subprocess.run`, with the output captured as text."""
        reader, writer = os.pipe()
        with open(reader, "rb") as stdin:
            process = self.start(argv, env=env, cwd=cwd, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        threading.Thread(target=_feed, args=(writer, input.encode()), daemon=True).start()
        try:
            texts = [data.decode().replace("\r\n", "\n").replace("\r", "\n") for data in process.communicate()]
        finally:
            process.kill()
        return subprocess.CompletedProcess(argv, process.returncode, *texts)

    def close(self):
        if self._server:
            self._control.close()
            self._server.wait()

    def _connected(self):
        if self._server is None or self._server.poll() is not None:
            self._control, theirs = socket.socketpair()
            with theirs:
                argv = [sys.executable, "-P", __file__, str(theirs.fileno())]
                nothing = subprocess.DEVNULL
                self._server = subprocess.Popen(
                    argv, env=_ENVIRONMENT, cwd="/", stdin=nothing, stdout=nothing, pass_fds=[theirs.fileno()]
                )
        return self._control


class Forked:
    """Stands in for a `subprocess.Popen`. The server writes the pid to `channel`, and later the exit status."""

    def __init__(self, args, channel, stdin, stdout, stderr):
        self.args, self.stdin, self.stdout, self.stderr = args, stdin, stdout, stderr
        self.returncode = None
        self._channel = channel
        self._lock = threading.Lock()
        self.pid = self._next_number()

    def poll(self):
        with self._lock:
            if self.returncode is None and _readable([self._channel], 0):
                self.returncode = self._next_number()
        return self.returncode

    def wait(self, timeout=None):
        if self.poll() is None and not _readable([self._channel], timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def communicate(self, timeout=None):
        def time_left():
            return None if timeout is None else max(0, began + timeout - time.monotonic())

        began, outputs = time.monotonic(), {pipe: bytearray() for pipe in (self.stdout, self.stderr) if pipe}
        while unfinished := [pipe for pipe in outputs if not pipe.closed]:
            if not (ready := _readable(unfinished, time_left())):
                raise subprocess.TimeoutExpired(self.args, timeout)
            for pipe in ready:
                outputs[pipe] += (data := pipe.read1())
                if not data:
                    pipe.close()
        self.wait(time_left())
        return tuple(pipe and bytes(outputs[pipe]) for pipe in (self.stdout, self.stderr))

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __del__(self):
        self._channel.close()

    def _next_number(self):
        data = self._channel.recv(_NUMBER.size, socket.MSG_WAITALL)
        assert data, "The warm Python has ended. Its reason is on stderr."
        return _NUMBER.unpack(data)[0]


def _readable(files, timeout):
    poller = select.poll()
    for file in files:
        poller.register(file, select.POLLIN)
    ready = dict(poller.poll(None if timeout is None else timeout * 1000))
    return [file for file in files if file.fileno() in ready]


def _feed(descriptor, data):
    with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(data)


def _serve(control):
    """Return only in a fork, with its channel and its streams."""
    channels = {}

    def tell(pid, number):
        with suppress(OSError):
            channels[pid].send(_NUMBER.pack(number))

    def reap(*_):
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                tell(ended[0], os.waitstatus_to_exitcode(ended[1]))
                channels.pop(ended[0]).close()

    woken, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    signal.set_wakeup_fd(wakeup.fileno(), warn_on_full_buffer=False)
    before = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGCHLD, signal.SIGINT)}
    while True:
        if woken in _readable([control, woken], None):
            woken.recv(4096)
            reap()
            continue
        _, descriptors, _, _ = socket.recv_fds(control, 1, 4)
        if not descriptors:
            for pid in channels:
                os.kill(pid, signal.SIGKILL)
            os._exit(0)
        channel, streams = socket.socket(fileno=descriptors[0]), descriptors[1:]
        if (pid := os.fork()) == 0:
            signal.set_wakeup_fd(-1)
            for number, handler in before.items():
                signal.signal(number, handler)
            for inherited in (control, woken, wakeup, *channels.values()):
                inherited.close()
            return channel, streams
        channels[pid] = channel
        tell(pid, pid)
        for stream in streams:
            os.close(stream)


def _become(channel, streams):
    with channel, channel.makefile("rb") as lines:
        (_, flag, program, *arguments), env, cwd = json.loads(lines.readline())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    # The old objects have noted what kind of file they had.
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        mode, buffering, errors = "w" if number else "r", 1 if number == 2 else -1, getattr(sys, name).errors
        stream = open(number, mode, buffering, errors=errors, newline="\n", closefd=False)  # noqa: SIM115
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    sys.argv = [flag, *arguments]
    sys.path.insert(0, cwd)
    if flag == "-m":
        runpy.run_module(program, run_name="__main__", alter_sys=True)
    else:
        exec(program, {"__name__": "__main__"})


def _leave(statuses):
    """Taking the modules apart would copy every page that a fork shares, which costs more than most commands do."""
    if statuses and isinstance(statuses[0], int):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(statuses[0])


def _remember_the_build():
    """A fork runs the code that the server found, so it need not read every file again to name its build."""
    from relay_node.system import builds

    fingerprint, found = builds.fingerprint, builds.fingerprint()

    def at_launch(*packages):
        builds.fingerprint = fingerprint
        return fingerprint(*packages) if packages else found

    builds.fingerprint = at_launch


def main():
    statuses = []
    atexit.register(_leave, statuses)  # First, so that it runs last.
    gc.disable()
    sys.path.append(os.path.abspath(f"{__file__}/../../.."))
    for module in _PRELOADED:
        importlib.import_module(module)
    _remember_the_build()
    sys.path.pop()
    gc.freeze()
    gc.enable()
    try:
        _become(*_serve(socket.socket(fileno=int(sys.argv[1]))))
    except SystemExit as leaving:
        statuses.append(leaving.code or 0)
        raise


if __name__ == "__main__":
    main()
