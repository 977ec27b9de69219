"""Two real nodes and a third installation that carries between them, over a line that breaks and a node that dies."""

import os
from concurrent.futures import ThreadPoolExecutor

from tests.browser.network import Network
from tests.faults import dying
from tests.support.processes import eventually
from tests.support.travel import clone_of, leftovers


def test_a_fork_goes_there_and_its_work_comes_home(world, there, repo, source, node, phone):
    clone, server = clone_of(repo, there), world.installation(there)
    server.command = dying.COMMAND
    server.up(name="server")
    repo.commit({".envrc": "export A=1"}).write({"large.bin": os.urandom(1_500_000)})
    fork = ("fork", "builder", "WRITE: far.txt from afar", "--to", "server", "--name", "scout", "--permissions", "edit")
    with Network(server.url) as network, ThreadPoolExecutor() as beside:
        phone.json("connect", server.link().replace(server.url, network.url))

        refused = phone.run(*fork)
        assert (refused.returncode, "+export A=1" in refused.stderr) == (1, True)
        fork += ("--confirm", refused.stderr.partition("--confirm ")[2].split()[0])

        (server.home / "die-at").write_text("copied")
        cut_short = beside.submit(phone.run, *fork)
        server.process.wait()
        server.restart(kill=True)
        assert cut_short.result().returncode == 0, "the same request is sent again, and the parcel is still there"
        assert (clone.leftovers()[0], len(server.call("agent.list"))) == (1, 1)
        assert len(list((clone.root / ".git/objects/pack").glob("pack-relay-node-*.pack"))) == 1
        phone.json("wait", "scout")
        phone.json("rm", "scout", "--discard")

        network.allowance = 1_000_000
        carried = beside.submit(phone.json, *fork, "--wait")
        eventually(lambda: network.down)
        assert server.call("agent.list") == []
        network.mend()
        assert repo.at(carried.result()["cwd"]).read("large.bin") == repo.read("large.bin")

        phone.json("fork", "builder", "--worktree", "--name", "near")
        compared = phone.json("compare", "builder")
        assert [(each["agent"]["node"], each["file_count"]) for each in compared] == [("desk", 0), ("server", 1)]
        assert all("+from afar" in phone.run("diff", "scout", *flag).stdout for flag in ([], ["--merge"]))
        mark = phone.json("merge", "scout", "--preview")["mark"]
        assert phone.json("merge", "scout", "--mark", mark)["into"] == str(repo.root)
        assert "from afar" in repo.read("far.txt")
        repo.write({"far.txt": None})
        assert phone.json("rm", "scout", status=1)["error"]["reason"] == "unmerged", "the source has lost it"
        phone.json("merge", "scout")
        phone.json("merge", "scout", "--undo")
        assert phone.json("rm", "scout", status=1)["error"]["reason"] == "unmerged"
    assert (clone.status(), leftovers(node.home, server.home)) == ("", [])
