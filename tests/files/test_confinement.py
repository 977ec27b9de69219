"""Files are read only inside an agent's folder. No node runs here."""

import os
import socket
from pathlib import Path

import pytest

from relay_node.files import browsing
from relay_node.files.confinement import Confinement
from relay_node.storage.home import Home
from relay_protocol import RelayError
from relay_protocol.messages import FileListParams, FileReadParams


def write(path, text="secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def home(tmp_path):
    home = Home((tmp_path := tmp_path.resolve()) / "user/.relay-node", tmp_path / "user")
    for name in ("node.key", "node.sqlite", "agents/a-2/attachments/theirs", "worktrees/other/a.txt"):
        write(home.path / name)
    return home


def outcome(inside, path, **more):
    try:
        return browsing.read(inside, FileReadParams("x", str(path), **more)).data.decode()
    except RelayError as error:
        return error.data["reason"]


def listed(inside, attachments=(), **params):
    found = browsing.listing(inside, FileListParams("x", **params), attachments)
    return {entry.path: entry.kind for entry in (*found.entries, *found.attachments)} | (
        {"…": ""} if found.more else {}
    )


def test_no_path_link_pipe_or_device_leads_out(home, monkeypatch):
    root, secret = home.user_home / "project", write(home.user_home / "project-secrets/key")
    write(root / "src/a.txt", "inside")
    links = {"near": "src/a.txt", "down": "src", "out": secret, "up": "..", "loop": "loop", "zero": "/dev/zero"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    os.link(home.path / "node.key", root / "key")
    monkeypatch.chdir(root)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    inside = Confinement(home, str(root), [])

    expected = {
        "inside": ["src/a.txt", "near", "down/a.txt", "src/../near", root / "near", "~/project/near"],
        "outside": [secret, "out", "../project-secrets/key", "up/project-secrets/key", "../none", "/none", "zero"],
        "special": ["pipe", "socket"],
        "protected": ["key"],
        "no_such_file": ["none", "near/x", "x" * 300],
        "unreadable": ["loop"],
        "folder": ["", "src"],
    }
    for what, paths in expected.items():
        assert {path: outcome(inside, path) for path in paths} == dict.fromkeys(paths, what)
    closed = dict.fromkeys(["key", "loop", "out", "pipe", "socket", "up", "zero"], "closed")
    assert listed(inside) == {"src": "folder", "down": "folder", "near": "file"} | closed
    assert listed(inside, search="KEY") == {"key": "closed"}
    assert outcome(Confinement(home, "/dev", []), "zero") == "special"


@pytest.mark.parametrize("swapped", ["project", "project/src", "project/src/a.txt"])
@pytest.mark.parametrize("moment", ["resolved", "looked at"])
def test_a_link_that_is_swapped_in_while_reading_is_not_followed(home, monkeypatch, swapped, moment):
    write(home.user_home / "project/src/a.txt", "inside")
    write(home.user_home / "elsewhere/project/src/a.txt")
    inside, place = Confinement(home, str(home.user_home / "project"), []), home.user_home / swapped
    name = "resolve" if moment == "resolved" else "_check_kind"
    step = getattr(inside, name)

    def then_swap(*arguments):
        result = step(*arguments)
        if not place.is_symlink():
            place.rename(place.with_name("aside"))
            place.symlink_to(home.user_home / "elsewhere" / swapped)
        return result

    monkeypatch.setattr(inside, name, then_swap)

    assert outcome(inside, "src/a.txt") in ("inside", "no_such_file", "unreadable")
    assert place.is_symlink()
    assert outcome(Confinement(home, str(home.user_home / "project"), []), "src/a.txt") == "outside"


def test_of_any_nodes_home_only_its_own_worktree_and_attachments_open(home):
    user, attached = home.user_home, write(home.agents_folder / "a-1/attachments/1234-log", "attached")
    settings = write(user / "dotfiles/relay.toml")
    home.settings_file.symlink_to(settings)
    others = ["second/node.key", "second/node.sqlite", "phone/device.key", "phone/pairings/a.json"]
    closed = [*(write(user / name) for name in others), settings, write(home.claims_folder / "a")]
    closed += [home.path / name for name in ("node.key", "agents/a-2/attachments/theirs", "worktrees/other/a.txt", "x")]
    (user / "door").symlink_to(home.path)
    write(user / "chain/node.key", "a project's")
    own = write(home.worktrees_folder / "own/a.txt", "its own").parent
    around, isolated = Confinement(home, str(user), [attached]), Confinement(home, str(own), [attached])

    assert {outcome(around, path) for path in [*closed, "door/node.key"]} == {"protected"}
    assert {outcome(isolated, path) for path in [*closed, "../other/a.txt"]} == {"outside"}
    assert [outcome(each, attached) for each in (around, isolated)] == ["attached"] * 2
    assert (outcome(isolated, "a.txt"), outcome(around, "chain/node.key")) == ("its own", "a project's")
    assert listed(around, search="node.key") == {"chain/node.key": "file"}
    assert listed(isolated, [attached]) == {"a.txt": "file", str(attached): "file"}
    for folder, path in (
        (home.path, "node.key"),
        (home.worktrees_folder, "other/a.txt"),
        (user / "phone/pairings", ""),
    ):
        assert outcome(Confinement(home, str(folder), []), path) == "protected"


def test_huge_files_and_folders_are_read_in_part_and_the_likeliest_is_found_first(home, monkeypatch):
    root = home.user_home / "project"
    for name in ("node_modules/app.py", ".git/app.py", "a/b/app.py", "a/my_app.py.bak", "app/Z.txt", "Ünï.md"):
        write(root / name)
    with (root / "huge").open("wb") as sparse:
        sparse.seek(2**32)
        sparse.write(b"end")
    inside = Confinement(home, str(root), [])

    first, last = (browsing.read(inside, FileReadParams("x", "huge", offset)) for offset in (0, 2**32))
    assert (len(first.data), first.next_offset, last.data, last.next_offset) == (2**18, 2**18, b"end", None)
    assert outcome(inside, "huge", offset=2**40) == ""
    assert list(listed(inside, limit=3)) == [".git", "a", "app", "…"]
    assert list(listed(inside, search="app.py")) == ["a/b/app.py", "node_modules/app.py", "a/my_app.py.bak"]
    assert list(listed(inside, search="app.py", limit=1)) == ["a/b/app.py", "…"]
    assert list(listed(inside, search="b/ap")) == list(listed(inside, search="app", path="a/b")) == ["a/b/app.py"]
    assert list(listed(inside, search="z app")) == ["app/Z.txt"]
    assert list(listed(inside, search="u\u0308n")) == ["Ünï.md"]
    monkeypatch.setattr(browsing, "LOOK_SECONDS", -1)
    assert list(listed(inside)) == list(listed(inside, search="app")) == ["…"]
    assert Path(browsing.listing(inside, FileListParams("x"), []).root) == root
