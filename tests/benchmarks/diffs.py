"""A turn's diff among 20,000 files beside `git status`, and the frames of a long diff that scrolls.

`./run bench diffs --small` is a trial, with a tenth of the files and of the lines.
"""

import random
import sys
import time
from collections import defaultdict

import anyio
from structlog.testing import capture_logs

from tests.benchmarks.measuring import heading, laboratory, row
from tests.browser.app import PHONE, App, chromium
from tests.browser.benchmark import Meter
from tests.support.core import core_on
from tests.support.repositories import Repo
from tests.support.workers import Worker

SMALL = "--small" in sys.argv
FILES, LINES, TURNS = (2_000, 1_000, 5) if SMALL else (20_000, 10_000, 21)
FOLDERS, FILE_BYTES, LONGEST_FRAME_MS = FILES // 20, 2_000, 50
# From top to bottom, or for 20 seconds: at 120 px a frame that is a hard flick, and at 1,000 a dragged scroll bar.
SCROLL = """async (box, step) => {
    box.scrollTop = 0;
    for (let frame = 0; frame < 1200 && box.scrollTop + box.clientHeight < box.scrollHeight - 1; frame++) {
        box.scrollTop += step;
        await new Promise(requestAnimationFrame);
    }
}"""


def measure_turns(computer, model):
    text = random.Random(1)
    files = {f"d{n % FOLDERS}/f{n}.txt": text.randbytes(FILE_BYTES // 2).hex("\n", 20) for n in range(FILES)}
    repo = Repo(computer.project, computer.env).init()
    repo.git("config", "gc.auto", "0")
    repo.commit(files).git("gc", "--quiet")
    time.sleep(1)
    repo.git("update-index", "--really-refresh", "--force-write-index")  # As a person's own `git status` would.
    times = anyio.run(_times, computer, model, repo)
    heading()
    row("a turn's diff: its files and its patch", times["turn"], times["status"], times=2)
    row("the same while the turn runs, which takes a snapshot", times["running"], times["status"])
    row("the same, asked for the moment that the turn ends", times["ending"], times["status"])
    row(f"all of up to {TURNS} turns, with the person's edits between them", times["all"], times["status"])


async def _times(computer, model, repo):
    times = defaultdict(list)

    async def timed(what, work):
        began = time.perf_counter()
        await work
        times[what].append((time.perf_counter() - began) * 1000)

    async def status():
        repo.git("status", "--porcelain")

    async def diff(**which):
        changes = await core.call("changes.list", source="builder", **which)
        patch = await core.call("changes.diff", source="builder", mark=changes["mark"], **which)
        assert changes["file_count"] >= 3
        assert ("+by the agent" in patch["text"], "+by the person" in patch["text"]) == (True, False)

    async def after_the_turn():
        await core.until(lambda: not core.node.roster.get("builder").record.working)
        await timed("ending", diff(turn="last"))

    async with core_on(computer) as core:
        await core.call("spawn", cli="codex", cwd=str(repo.root), name="builder")
        builder = Worker(core, model, "builder", repo)
        for number in range(TURNS + 1):
            own = [f"d{folder}/f{folder + FOLDERS * (number % 20)}.txt" for folder in range(3)]
            async with anyio.create_task_group() as tasks, builder.turn():
                repo.write({path: f"by the agent {number}\n{repo.read(path)}" for path in own})
                await timed("running", diff(turn="last"))
                repo.write({f"new-{number}.txt": "by the agent\n"})
                tasks.start_soon(after_the_turn)
            await timed("status", status())
            await timed("turn", diff(turn="last"))
            await timed("all", diff())
            repo.write({own[0]: f"{repo.read(own[0])}\nby the person\n"})
    return {what: samples[1:] for what, samples in times.items()}


def measure_scrolling(world, computer):
    def code(word):
        line = '    total_{0} = sum(item.{1} * {0} for item in basket if item.kind != "gift")  # Step {0}.\n'
        return "".join(line.format(n, word if n % 4 else "price") for n in range(LINES * 4 // 7))

    repo = Repo(computer.home / "long", computer.env).init({"long.py": code("price")})
    (computer.home / "edited.py").write_text(code("cost"))
    node = world.installation(computer).up()
    node.spawn(cli="codex", cwd=repo.root, name="writer", permissions="edit")
    node.ask("writer", f"RUN: cp {computer.home}/edited.py long.py")
    assert node.json("diff", "writer")["text"].count("\n") >= LINES * 0.99
    with chromium() as browser:
        app = App(browser.new_context(**PHONE)).pair(node).open("writer")
        app.messages.locator(".turn-line").click()
        app.page.locator(".patch .is-keyword").first.wait_for()
        meter, box = Meter(app.page), app.page.locator(".scroller:has(.review)").element_handle()
        with meter.measuring("at rest"):
            box.evaluate("async () => { for (let n = 0; n < 120; n++) await new Promise(requestAnimationFrame); }")
        for step in (120, 1000):
            with meter.measuring(f"{step:,} px a frame"):
                box.evaluate(SCROLL, step)
    print(f"\n| {LINES:,} lines | frames | longest, ms | over {LONGEST_FRAME_MS} ms | CPU a frame, ms |")
    print("|---|---|---|---|---|")
    for key, gaps in meter.gaps.items():
        slow = sum(round(gap) > LONGEST_FRAME_MS for gap in gaps)
        print(f"| {key[0]} | {len(gaps)} | {max(gaps):.0f} | {slow} | {meter.cpu_ms[key] / len(gaps):.1f} |")


if __name__ == "__main__":
    with laboratory() as (world, computer, model):
        with capture_logs():
            measure_turns(computer, model)
        measure_scrolling(world, computer)
