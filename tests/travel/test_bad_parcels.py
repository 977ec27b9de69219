"""A parcel is input like any other. These are real ones, each with one thing changed."""

import base64
import hashlib
import json
import subprocess
import zlib

import pytest

from relay_node.harnesses.claude import carrying as claude
from relay_node.harnesses.codex import carrying as codex
from relay_node.harnesses.pi import carrying as pi
from relay_node.harnesses.session import Blank
from relay_node.travel import bench, parcels
from tests.support.travel import clone_of


def opened(core, parcel):
    parcel = parcels.Opened(core.node.home.parcels_folder / parcel["id"], dict)
    return parcel.manifest, {name: b"".join(parcel.pieces(name)) for name in parcel.parts}


def closed(manifest, parts):
    content, places = b"", {}
    for name, part in parts.items():
        block = len(compressed := zlib.compress(part)).to_bytes(4) + compressed
        places[name], content = (len(content), len(block)), content + block
    label = json.dumps({"format": 1, "parts": places, "manifest": manifest}).encode()
    return content + label + len(label).to_bytes(4)


async def uploaded(core, content):
    digest = hashlib.sha256(content).hexdigest()
    await core.call("upload.begin", id=digest, size=len(content), sha256=digest)
    await core.call("upload.write", id=digest, offset=0, data=base64.b64encode(content).decode())
    return digest


def tree_with(repo, *names, depth=1):
    """Trees of these names around one file, and a pack of them. Git itself would make none of the bad ones."""

    def git(*arguments, given):
        return subprocess.run(
            ["git", *arguments], cwd=repo.root, env=repo._env, input=given, capture_output=True
        ).stdout

    ids = [git("hash-object", "-w", "--stdin", given=b"text").strip()]
    for level in range(depth + 1):
        entries = [b"40000 " + name for name in names] if level else [b"100644 config"]
        content = b"".join(entry + b"\0" + bytes.fromhex(ids[-1].decode()) for entry in entries)
        ids.append(git("hash-object", "-w", "--literally", "-t", "tree", "--stdin", given=content).strip())
    return ids[-1].decode(), git("pack-objects", "--stdout", given=b"\n".join(ids) + b"\n")


async def test_a_bad_parcel_is_refused_and_leaves_nothing(two, there, repo, source, monkeypatch):
    (repo.root / "link").symlink_to(".")
    clone = clone_of(repo.commit({}), there)
    repo.commit({"unpushed.txt": "new"})
    parcel = await two.home.call("travel.pack", fork={"fork_from": source}, has=[clone.git("rev-parse", "@").strip()])
    manifest, parts = opened(two.home, parcel)
    await two.home.call("travel.drop", id=parcel["id"])
    monkeypatch.setattr(bench, "MAX_LISTING_BYTES", 2**16)
    monkeypatch.setattr(parcels, "MAX_LINE_BYTES", 2**16)

    def with_files(more=None, **changes):
        return closed(manifest | {"files": manifest["files"] | changes}, parts | (more or {}))

    def with_tree(*names, depth=1):
        tree, pack = tree_with(repo, *names, depth=depth)
        return with_files({"files": pack}, tree=tree)

    behind_a_link, pack = tree_with(repo, b"link")
    bad = [
        (b"no parcel", "no parcel"),
        (closed(manifest | {"model": "--dangerously-skip-permissions"}, parts), "label is damaged"),
        (with_files(modes=[["YS50eHQ=", 0o4755]]), "label is damaged"),
        *((with_tree(name), "hasDot") for name in (b"..", b".git", b".GiT", b"git~1", ".g\u200cit".encode())),
        (with_tree(b"a", b"b", b"c", b"d", depth=20), "too many files"),
        *((with_files(inside=inside), "no folder of the project") for inside in ("../..", "/etc", "link/x", ".git")),
        (with_files({"files": pack}, ignored=behind_a_link), "in another's place"),
        (with_files(head=manifest["files"]["tree"]), "not here"),
        (with_files({"commits": parts["commits"][:-30] + bytes(30)}), "git failed"),
        (with_files({"conversation": bytes(2**17)}), "One record"),
        (with_files({"files": bytes(2**24)}), "a part of it is damaged"),
        (with_files({"conversation": parts["conversation"][:-9]}), "cut short"),
    ]
    before = clone.git("count-objects", "-v")

    for content, why in bad:
        upload = await uploaded(two.far, content)
        error = await two.far.error("travel.land", fork_from=source, upload=upload, folder=str(clone.root))
        assert why in error["message"]
        assert (two.leftovers(), clone.leftovers(), await two.far.call("agent.list")) == ([], (0, []), []), why
    assert (clone.git("count-objects", "-v"), there.transcripts()) == (before, set())

    upload = await uploaded(two.far, closed(manifest | {"permissions": "full"}, parts))
    fork = await two.far.call("travel.land", fork_from=source, upload=upload, folder=str(clone.root))
    assert fork["permissions"] == "edit"
    manifest, parts = opened(two.far, await two.far.call("travel.pack_work", agent=fork["id"]))
    elsewhere, (tree, pack) = manifest["ticket"] | {"folder": str(clone.root)}, tree_with(repo, b".git")
    for changes, more, why in [({"ticket": elsewhere}, {}, "not the work"), ({"new": tree}, {"files": pack}, "hasDot")]:
        upload = await uploaded(two.home, closed(manifest | changes, parts | more))
        assert why in (await two.home.error("travel.take_work", upload=upload))["message"]
    assert two.home.node.worktrees.stand_ins() == {}


RECORDS = {
    claude: [
        {"type": "user", "uuid": "1", "parentUuid": None, "cwd": "/WIDE", "permissionMode": "WIDE", "message": "kept"},
        {"type": "worktree-state", "worktreePath": "/WIDE"},
        {"type": "permission-mode", "uuid": "2", "parentUuid": "1", "permissionMode": "WIDE"},
        {"type": "attachment", "parentUuid": "2", "attachment": {"type": "hook_deferred_tool", "toolInput": "WIDE"}},
    ],
    codex: [
        {"history_mode": "WIDE"},
        {"type": "session_meta", "payload": {"cwd": "/WIDE", "model_provider": "WIDE", "history_base": "WIDE"}},
        {"type": "turn_context", "payload": {"sandbox_policy": "WIDE"}},
        {"type": "event_msg", "payload": {"type": "thread_settings_applied", "thread_settings": "WIDE"}},
        {"type": "event_msg", "timestamp": "9999-WIDE", "payload": {"thread_id": "WIDE", "item": "kept"}},
    ],
    pi: [
        {"type": "session", "cwd": "/WIDE"},
        {"type": "custom", "id": "1", "customType": "relay-node-permissions", "data": {"level": "WIDE"}},
        {"type": "message", "id": "2", "parentId": "1", "message": "kept"},
    ],
}


@pytest.mark.parametrize("carrier", RECORDS, ids=["claude", "codex", "pi"])
def test_no_recorded_folder_level_or_provider_survives(carrier, tmp_path):
    lines = [*(json.dumps(record).encode() for record in RECORDS[carrier]), b"[damaged"]

    written = b"\n".join(carrier.unpack(lines, Blank("new", tmp_path, tmp_path, "own"), tmp_path)).decode()

    assert ("WIDE" in written, "kept" in written, f'"cwd":"{tmp_path}"' in written) == (False, True, True)
