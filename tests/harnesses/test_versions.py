"""Which version is on the PATH, and what follows from it."""

import json
import os
from pathlib import Path

import anyio
import psutil
import pytest

from fakes.computer import SAYING_VERSION
from relay_node.harnesses import program as program_module
from relay_node.harnesses.program import HarnessError
from tests.harnesses.driving import harness_for
from tests.support.nodes import HARNESS_CLIS
from tests.support.processes import alive, eventually
from tests.support.programs import PACKAGES, checks_of, put_script

BEFORE_THE_RANGE = {"claude": "2.1.250", "codex": "0.150.0", "pi": "0.74.1"}


async def forkable(core):
    return [cli for each in (await core.call("node.describe"))["capabilities"] for cli in each["metadata"]["harnesses"]]


def test_the_range_is_the_one_that_is_pinned_and_documented(cli):
    versions = harness_for(cli, {"HOME": "/nowhere"}).program.versions
    pins = (json.loads((HARNESS_CLIS / folder / "package.json").read_text()) for folder in ("oldest", ""))
    documented = (Path(__file__).parents[2] / "docs/harnesses.md").read_text()

    assert [pin["dependencies"][PACKAGES[cli]] for pin in pins] == [versions.oldest_tested, versions.newest_tested]
    assert f"| {versions.oldest_tested} to {versions.newest_tested} |" in documented
    assert all(f"before {first}" in documented for first in (versions.broken_before, *versions.lacks_before))


@pytest.mark.parametrize(
    ("cli", "printed", "version"),
    [
        ("claude", "wrapper 1.0.0 for Claude Code 0.0.1\r\n\x1b[1m2.1.300 (Claude Code)\x1b[0m\r\n0.1.0", "2.1.300"),
        ("claude", "Claude Code, of 2027", None),
        ("codex", "mise 2026.1.1 is out\ncodex-cli 0.178.0-alpha.3\n", "0.178.0"),
        ("pi", "Now using node v22.19.0 (npm v10.9.3)\n1.4.0", "1.4.0"),
        ("pi", "0.0.1\n1.4.0", None),
        ("pi", "9" * 5000 + ".0.0", None),
    ],
    ids=range(6),
)
def test_only_the_harnesss_own_line_counts(cli, printed, version):
    assert harness_for(cli, {"HOME": "/nowhere"}).program.versions.named_in(printed) == version


@pytest.mark.thorough_but("pi")
async def test_an_unknown_version_runs_with_a_line_in_doctor(cli, computer, core):
    for version, status, words in [
        ("99.0.0", "ok", "99.0.0 is newer than those known"),
        (BEFORE_THE_RANGE[cli], "warning", "is old. It runs, but"),
        ("nightly", "warning", "does not say which it is"),
    ]:
        computer.misbehave(cli, version=version)

        harness, remark = checks_of(await core.call("node.doctor"), cli)

        assert (harness["status"], remark["status"], words in remark["detail"]) == ("ok", status, True), remark
        assert (await core.call("spawn", cli=cli, cwd=str(computer.project)))["ready"]


async def test_a_shim_is_asked_in_the_agents_folder_and_again_after_a_refusal(computer, core):
    source, chosen = computer.converse("codex", "hello"), computer.project / ".tool-versions"
    fake = (computer.bin / "codex").rename(computer.home / "codex")
    say_version = SAYING_VERSION["codex"].replace("'", '"').format("$(cat .tool-versions)")
    put_script(
        shim := computer.home / "shims/codex",
        f"""[ -e .tool-versions ] || {{ echo 'No version is set for codex.' >&2; exit 126; }}
        [ "$*" != --version ] || {{ {say_version}; exit; }}
        exec {fake} "$@" """,
    )
    (computer.bin / "codex").symlink_to(shim)

    [check] = checks_of(await core.call("node.doctor"), "codex")
    assert (check["status"], "No version is set for codex. It is a version" in check["detail"]) == ("warning", True)
    assert "codex" in await forkable(core)
    assert "No version is set" in (await core.error("spawn", fork_from=source))["message"]
    chosen.write_text("0.144.6")
    assert "0.144.6 is too old" in (await core.error("spawn", fork_from=source, cli="codex"))["message"]
    chosen.write_text("0.177.3")
    assert (await core.call("spawn", fork_from=source, cli="codex"))["ready"]

    (computer.codex_home / "fake.json").write_text('{"version": "0.144.6"}')  # Only the process itself can tell.
    assert "0.144.6 is too old" in (await core.error("spawn", fork_from=source))["message"]


async def test_a_launcher_may_leave_an_updater_running_and_one_that_hangs_is_ended_whole(computer, monkeypatch):
    program, pid = harness_for("pi", computer.env).program, computer.home / "pid"
    put_script(computer.bin / "pi", f"sleep 600 & echo $! > {pid}; echo 1.2.3")

    version = await program.version()
    psutil.Process(int(pid.read_text())).kill()
    assert version == "1.2.3"

    os.mkfifo(pid := computer.home / "fifo")
    put_script(computer.bin / "pi", f"sleep 600 & echo $! > {pid}; wait")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(program.version)
        started = psutil.Process(int(await anyio.Path(pid).read_text()))
        tasks.cancel_scope.cancel()
    await anyio.to_thread.run_sync(eventually, lambda: not alive([started]))

    monkeypatch.setattr(program_module, "QUICK_COMMAND_SECONDS", 0.01)
    with pytest.raises(HarnessError, match="`pi --version` failed: it did not answer"):
        await program.version()
