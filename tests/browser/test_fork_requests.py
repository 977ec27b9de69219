import json
import os

from playwright.sync_api import expect

from relay_protocol.messages import SpawnParams
from tests.support.travel import clone_of, second_computer


def test_an_agent_asks_for_forks_here_and_far_and_gets_both_results(tmp_path, world, computer, repo, node, app, model):
    def ask_for(*forks):
        asked = json.dumps({"reason": "Two ways <b>look</b> good.", "forks": forks})
        node.ask("builder", f"WRITE: {asker['home']}/outbox/forks.md To: #fork\\n{asked}")

    def was_mailed(words):
        return any(words in each.prompt for each in model.requests if each.prompt.startswith("[relay-node] Mail"))

    repo.commit({".worktreeinclude": "secret.log\n"})
    (repo.root / "secret.log").write_text("a key")
    clone_of(repo, there := second_computer(tmp_path, model))
    repo.write({".mcp.json": "{}"})
    server = world.installation(there).up(name="server")
    app.add(server)
    asker = node.spawn(cli="claude", cwd=computer.project, name="builder", permissions="edit")
    ask_for({"task": "SAY: near way", "harness": "codex"}, {"task": "SAY: far way", "computer": "Server"})

    app.page.get_by_role("region", name="Needs you").get_by_role("button", name="Asks to be forked").click()
    expect(app.sheet.get_by_role("listitem")).to_have_text(
        ["Codex on deskSAY: near way", "Claude Code on ServerSAY: far way"]
    )
    for words in ("Two ways <b>look</b> good.", "PermissionsEdit", "tokens of history", "secret.log"):
        expect(app.sheet).to_contain_text(words)
    assert app.accessibility_findings() == []
    app.press("Start 2 forks")
    expect(held := app.sheet.get_by_role("region", name="Confirm for server")).to_contain_text(".mcp.json")
    held.get_by_role("switch").check()
    app.press("Allow on server")
    expect(app.sheet).to_have_count(0)

    node.until(lambda: was_mailed("> near way") and was_mailed("> far way"))
    [_, near], [far] = node.call("agent.list"), server.call("agent.list")
    assert near["worktree"]["fanout"] == far["worktree"]["fanout"] is not None
    assert ["secret.log" in os.listdir(fork["cwd"]) for fork in (near, far)] == [True, False]

    app.page.goto("about:blank")
    repo.write({".mcp.json": None})
    node.pair_with(server)
    same = f"fork-request/{near['worktree']['fanout'].removeprefix('fanout-')}/far-2"
    again = SpawnParams(fork_from="builder", permissions="ask", request_id=same)
    assert node.with_client(lambda client: client.fork_to("server", again)).id == far["id"], "two devices make one"
    node.call("agent.wait", agent="builder")
    ask_for({"task": "SAY: by command", "computer": "server"}, {"task": "SAY: beside it"})
    [request] = node.until(lambda: node.json("requests"))
    card = node.run("requests").stdout
    assert "1. claude, on server, with no ignored files" in card
    assert "ignored files  secret.log" in card
    assert "builder asks to be forked" in node.run("approvals").stderr
    assert "is at work on server" in node.run("requests", "allow", request["id"], "--wait").stdout
    node.until(lambda: was_mailed("> by command"))
