"""A keeper between two nodes: what it holds, whom it lets in, and when it gives up."""

import fcntl
import os
import random
import shutil
import socket
import sys
from contextlib import aclosing

import anyio
import psutil
import pytest

from relay_node.process import frames, keepers, node_line, spool
from relay_node.process.keepers import Keepers, end_survivors
from relay_node.process.survivors import records_in
from tests.support.processes import alive, eventually, tree_of

# Says what a keeper answers to a caller that shows it the file in argv[2].
CALLER = """
import os, socket, sys
os.chdir(os.path.dirname(sys.argv[1]))
line = socket.socket(socket.AF_UNIX)
line.connect(os.path.basename(sys.argv[1]))
socket.send_fds(line, [b"\\1"], [os.open(sys.argv[2], os.O_RDONLY)])
print(line.recv(1).decode() or "nothing", flush=True)
"""


class Home:
    def __init__(self, path):
        self.path, self.folder, self.lock = path, path / "processes", path / "node.lock"
        self.lock.touch()

    async def start(self, *argv, patience=600, label=b"label"):
        child = await Keepers(self.folder, patience).start(argv, self.path, {"PATH": "/usr/bin:/bin"})
        child.commit(label=label)
        await until(lambda: any(self.folder.glob("*.sock")))
        return child

    async def next_node(self):
        with self.lock.open() as lock:
            await (found := Keepers(self.folder, 600)).find(lock.fileno())
        return found.claim(lambda child: child)

    @property
    def socket(self):
        return next(self.folder.glob("*.sock"))

    async def answer_to(self, file):
        return (await anyio.run_process([sys.executable, "-c", CALLER, self.socket, file])).stdout.decode().strip()


@pytest.fixture
def home(tmp_path):
    (deep := tmp_path / ("deep" * 30)).mkdir()
    yield (home := Home(deep))
    end_survivors(home.folder)


async def until(condition):
    return await anyio.to_thread.run_sync(eventually, condition)


async def read(child, count):
    async with aclosing(child.lines()) as lines:
        return [await anext(lines) for _ in range(count)]


async def leave(child):
    child.let_go()
    await child.release()


async def test_the_next_node_gets_the_notes_and_all_that_came_after_them(home):
    child = await home.start("/bin/cat")
    child.commit([b"one", b"two", long := b"x" * 10 * spool.IN_MEMORY])
    assert await read(child, 1) == [b"one"]
    child.commit([b"three"], notes=(notes := b"n" * 3 * spool.IN_MEMORY))
    assert await read(child, 2) == [b"two", long]
    # It dies while it says more.
    child._line.say(frames.framed(frames.INPUT, b"never\n"), frames.framed(frames.NOTES, b"lost"), frames.COMMIT)
    await leave(child)

    (found,) = await home.next_node()
    found.commit([b"four"])

    assert (found.pid, found.label, found.take_notes()) == (child.pid, b"label", notes)
    assert await read(found, 4) == [b"two", long, b"three", b"four"]
    await found.release()
    assert not list(home.folder.iterdir())


async def test_past_the_bound_the_harness_waits_and_nothing_is_dropped(home):
    size = 2**20
    count = node_line.UNATTENDED_BYTES // size + 8
    script = (
        f"until [ -e go ]; do sleep 0.02; done; for n in $(seq {count}); do printf '%0{size}d\\n' $n; echo $n >n; done"
    )
    await leave(await home.start("/bin/bash", "-c", f"{script}; echo why >&2; exit 3"))

    def written():
        return int(((file := home.path / "n").exists() and file.read_text()) or 0)

    (home.path / "go").touch()
    await until(lambda: written() >= count - 9)
    await anyio.sleep(0.3)  # Time enough to write the rest, if it could.
    assert written() <= count - 8

    (found,) = await home.next_node()
    assert [int(line.lstrip(b"0")) async for line in found.lines()] == list(range(1, count + 1))
    await found.wait()
    assert (found.how_it_ended, found.last_error_lines) == ("ended with status 3", "why")
    await found.release()


async def test_only_the_homes_own_node_is_let_in_and_only_one(home):
    child = await home.start("/bin/cat")
    assert await home.answer_to(home.lock) == "nothing"
    await leave(child)

    (other := home.path / "other.lock").touch()
    assert await home.answer_to(other) == "nothing"
    with home.lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert await home.answer_to(home.lock) == "nothing"
    (elsewhere := home.path / "elsewhere").mkdir()
    agent = await Home(elsewhere).start(
        "/bin/sh", "-c", '(setsid "$0" -c "$1" "$2" "$3" &); cat', sys.executable, CALLER, home.socket, home.lock
    )
    assert await read(agent, 1) == [frames.UNDER_A_KEEPER]
    await agent.release()

    assert await home.answer_to(home.lock) == frames.LABEL.decode()


async def test_a_socket_that_is_not_the_recorded_keepers_is_told_nothing(home, monkeypatch):
    child = await home.start("/bin/cat")
    family = [psutil.Process(child.pid), *tree_of(child.pid)]
    await leave(child)
    monkeypatch.chdir(home.folder)
    os.unlink(name := home.socket.name)

    with socket.socket(socket.AF_UNIX) as other:
        other.bind(name)
        other.listen()
        assert await home.next_node() == []
        with other.accept()[0] as told:
            assert told.recv(1) == b""

    assert not alive(family)


async def test_a_keeper_of_a_later_version_is_ended(home, monkeypatch):
    await leave(child := await home.start("/bin/cat"))
    family = [psutil.Process(child.pid), *tree_of(child.pid)]
    monkeypatch.setattr(keepers.frames, "KNOWN_VERSIONS", range(0))

    assert (await home.next_node(), alive(family)) == ([], [])


@pytest.mark.parametrize("how", [{"patience": 0.2}, {"label": None}], ids=["no node returns", "it has no label"])
async def test_a_keeper_that_is_left_alone_ends_all_below_it(home, how):
    child = await home.start("/bin/sh", "-c", "(setsid sleep 300 &); echo; exec sleep 300", **how)
    await read(child, 1)
    family = [psutil.Process(child.pid), *tree_of(child.pid)]

    child._line.transport.close()

    await until(lambda: not alive(family))
    assert (len(family), records_in(home.folder)) == (3, [])


def test_a_spool_gives_back_what_it_was_given(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY", 7)
    monkeypatch.setattr(spool, "_RING", 101)
    chance, held, stream = random.Random(1), spool.Spool(str(tmp_path / "scratch")), b""

    for _ in range(2000):
        held.add(chunk := chance.randbytes(chance.randrange(min(30, 101 - held.size))))
        stream, back = stream + chunk, b""
        while len(back) < held.size:
            back += held.read(held.start + len(back), chance.randrange(1, 40))
        assert back == stream[held.start :]
        held.drop_before(chance.choice([held.start, chance.randint(held.start, held.end)]))

    held.clear()
    assert not list(tmp_path.iterdir())


async def test_a_copy_of_the_home_leaves_the_originals_keepers_alone(home):
    child = await home.start("/bin/cat")
    shutil.copytree(home.path, copy := home.path.with_name("copy"), ignore=shutil.ignore_patterns("*.sock"))

    assert await Home(copy).next_node() == []

    child.commit([b"still here"])
    assert (await read(child, 1), records_in(copy / "processes")) == ([b"still here"], [])
    await child.release()


async def test_a_keeper_makes_sure_that_it_can_be_found_or_ends(home):
    await read(child := await home.start("/bin/sh", "-c", "echo; exec cat"), 1)
    family, (record,) = [psutil.Process(child.pid), *tree_of(child.pid)], records_in(home.folder)
    record.write_text("")  # As a full disk leaves it.
    await leave(child)
    await until(record.read_text)

    (found,) = await home.next_node()
    shutil.rmtree(home.folder)
    await leave(found)

    await until(lambda: not alive(family))


async def test_a_keeper_has_its_own_session_on_a_python_whose_spawn_cannot_give_one(home, monkeypatch):
    spawn = os.posix_spawn
    monkeypatch.setattr(os, "posix_spawn", lambda *job, file_actions: spawn(*job, file_actions=file_actions))

    child = await home.start("/bin/cat")

    assert os.getsid(child.pid) == child.pid
    await child.release()


async def test_nodes_that_fail_as_they_start_do_not_keep_it_waiting(home):
    await leave(await home.start("/bin/cat", patience=1))

    with anyio.fail_after(30):
        while found := await home.next_node():
            await leave(*found)

    await until(lambda: not records_in(home.folder))
