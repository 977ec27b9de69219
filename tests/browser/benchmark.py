"""How smoothly a long conversation scrolls and streams, beside a short one: `python -m tests.browser.benchmark`."""

import itertools
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect

from fakes.computer import Computer
from fakes.models import ModelServer
from tests.browser.app import PHONE, App, chromium
from tests.browser.transcripts import numbered_exchanges, write_conversation
from tests.support.nodes import World

SIZES = (50, 5000)
ROUNDS = 3
STALL_MS = 100

RECORD_FRAMES = """() => {
    const frames = (window.frameTimes = []);
    const note = time => window.frameTimes === frames && (frames.push(time), requestAnimationFrame(note));
    requestAnimationFrame(note);
}"""
TAKE_FRAMES = "() => { const frames = frameTimes; frameTimes = undefined; return frames; }"
# A hard flick that never slows: 120 px a frame, turning round at either end.
SCROLL = """async box => {
    for (let frame = 0, step = -120; frame < 300; frame++) {
        const before = box.scrollTop;
        box.scrollTop += step;
        if (box.scrollTop === before) step = -step;
        await new Promise(requestAnimationFrame);
    }
}"""
SCROLL_TO_THE_START = """async box => {
    while (box.querySelector(".messages > button")) {
        box.scrollTop = box.scrollTop ? 0 : 10;
        await new Promise(requestAnimationFrame);
    }
}"""
SCROLL_TO_THE_END = "box => box.scrollTop = box.scrollHeight"


def frame_gaps(app, act):
    app.page.evaluate(RECORD_FRAMES)
    act()
    frames = app.page.evaluate(TAKE_FRAMES)
    return [later - earlier for earlier, later in itertools.pairwise(frames)]


def measure(app, node, name):
    """Return the gaps between frames for each activity."""
    started = time.perf_counter()
    app.open(name).messages.locator(".block").last.wait_for()
    opened = time.perf_counter()
    paging = frame_gaps(app, lambda: app.messages.evaluate(SCROLL_TO_THE_START))
    loaded = app.messages.locator("article").count()
    print(f"{name}: opens in {opened - started:.2f} s; all {loaded} messages in {time.perf_counter() - opened:.1f} s")

    app.messages.evaluate(SCROLL_TO_THE_END)
    scrolling = frame_gaps(app, lambda: app.messages.evaluate(SCROLL))
    app.messages.evaluate(SCROLL_TO_THE_END)

    def stream():
        node.ask(name, "FLOOD: 5000")
        expect(app.status).to_have_text("Idle")

    streaming = frame_gaps(app, stream)
    app.back()
    return {"loading older": paging, "scrolling": scrolling, "streaming": streaming}


def main():
    with (
        tempfile.TemporaryDirectory() as root,
        ModelServer() as model,
        World(Path(root)) as world,
        chromium() as browser,
    ):
        computer = Computer(Path(root), model.url)
        node = world.installation(computer).up()
        for size in SIZES:
            node.spawn(adopt=write_conversation(computer, f"messages-{size}", numbered_exchanges(size // 2)))
        app = App(browser.new_context(**PHONE)).pair(node)
        gaps = {}
        for size in SIZES * ROUNDS:
            for activity, measured in measure(app, node, f"messages-{size}").items():
                gaps.setdefault((activity, size), []).extend(measured)
        print(f"\nChromium {browser.version}, milliseconds between frames")

    print(f"| activity | messages | frames | median | 99th percentile | longest | over {STALL_MS} |")
    for (activity, size), values in sorted(gaps.items()):
        if activity != "loading older" or size == max(SIZES):
            figures = (
                statistics.median(values),
                statistics.quantiles(values, n=100, method="inclusive")[-1],
                max(values),
            )
            row = (activity, size, len(values), *map(round, figures), sum(gap > STALL_MS for gap in values))
            print("|", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    main()
