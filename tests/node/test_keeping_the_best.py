"""Fan out, compare and merge, at the command line."""

from tests.support.repositories import Repo


def test_from_three_tasks_to_one_merged_and_the_rest_discarded(computer, node):
    repo = Repo(computer.project, computer.env).init({"a.txt": "a"})
    node.settings('projects."~/project".checks.tests = "grep right answer"')
    computer.converse("codex", "hello", title="builder")
    tasks = ["WRITE: answer wrong", "WRITE: answer right", "WRITE: .codex/config.toml x"]

    made = node.json("fanout", "builder", *tasks, "--permissions", "edit", *(f"--name={name}" for name in "abb"))

    assert [each["spawned"] for each in made] == [True, True, False]
    assert made[2]["error"]["code"] == "spawn_agent_name_in_use"
    node.until(lambda: all(agent["state"] == "idle" for agent in node.call("agent.list")))
    assert node.run("ls").stdout.count(" copy of ~/project ") == 2
    assert made[0]["cwd"].rpartition("/")[2] in node.run("ls", "--long").stdout
    rows = node.run("compare", "builder", "--check").stdout.splitlines()[1:3]
    assert [row.split()[:3] for row in rows] == [["a", "idle", "failed"], ["b", "idle", "passed"]]
    assert "+right" in node.run("diff", "B").stdout
    repo.at(made[1]["cwd"]).write({".mcp.json": "{}"})
    assert node.json("merge", "b", status=1)["error"]["files"] == [".mcp.json"]
    assert node.json("merge", "b", "--allow-settings")["file_count"] == 2
    assert "--discard" in node.run("rm", "a").stderr
    assert "recover a" in node.run("rm", "a", "--discard").stdout
    assert ([each["name"] for each in node.json("recover")], repo.read("answer").strip()) == (["a"], "right")
