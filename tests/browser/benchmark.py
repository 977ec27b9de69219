"""How smoothly a long conversation scrolls and streams, beside a short one: `python -m tests.browser.benchmark`."""

import itertools
import os
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest import mock

from fakes.computer import Computer
from fakes.models import ModelServer, anthropic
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


REPLY = r"A sentence with **bold** text, `code` and some more words.\n\n- one\n- two\n\n" * 100
PIECE_LENGTH, PIECES_A_SECOND = 10, 150


def paced(request, answer, events=anthropic.events):
    """The scripted model would send the whole reply at once."""
    answer.piece_count = len(answer.text) // PIECE_LENGTH
    for event in events(request, answer):
        time.sleep(1 / PIECES_A_SECOND)
        yield event


class Meter:
    """By activity and size: the gaps between frames, and the main thread's CPU time, which other load hardly moves."""

    def __init__(self, page):
        self.gaps, self.cpu_ms = defaultdict(list), defaultdict(float)
        self._page = page
        self._devtools = page.context.new_cdp_session(page)
        self._devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    @contextmanager
    def measuring(self, *key):
        before = self._cpu_seconds()
        self._page.evaluate(RECORD_FRAMES)
        yield
        self.gaps[key] += [later - earlier for earlier, later in itertools.pairwise(self._page.evaluate(TAKE_FRAMES))]
        self.cpu_ms[key] += (self._cpu_seconds() - before) * 1000

    def print_table(self):
        print(f"| activity | messages | frames | median | 99th percentile | longest | over {STALL_MS} | CPU a frame |")
        for key, gaps in sorted(self.gaps.items()):
            spread = statistics.median(gaps), statistics.quantiles(gaps, n=100, method="inclusive")[-1], max(gaps)
            stalls, cpu = sum(gap > STALL_MS for gap in gaps), round(self.cpu_ms[key] / len(gaps), 1)
            print("|", " | ".join(map(str, (*key, len(gaps), *map(round, spread), stalls, cpu))), "|")

    def _cpu_seconds(self):
        metrics = self._devtools.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")


def measure(app, node, meter, size):
    name = f"messages-{size}"
    app.open(name).page.locator(".block").last.wait_for()
    # Found once and by class: a search by role would walk every message, on the thread being measured.
    box = app.page.locator(".transcript .scroller").element_handle()
    with meter.measuring("loading older", size) if size == max(SIZES) else nullcontext():
        box.evaluate(SCROLL_TO_THE_START)
    assert app.page.locator("article").count() >= size

    box.evaluate(SCROLL_TO_THE_END)
    with meter.measuring("scrolling", size):
        box.evaluate(SCROLL)
    box.evaluate(SCROLL_TO_THE_END)
    with meter.measuring("streaming", size):
        node.ask(name, f"SAY: {REPLY}")
    app.back()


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
            name = f"messages-{size}"
            node.spawn(adopt=write_conversation(computer, name, numbered_exchanges(size // 2)), name=name)
        app = App(browser.new_context(**PHONE)).pair(node)
        meter = Meter(app.page)
        with mock.patch.object(anthropic, "events", paced):
            for size in SIZES * ROUNDS:
                measure(app, node, meter, size)
        print(f"Chromium {browser.version}, load average {os.getloadavg()[0]:.1f}; times in milliseconds")
    meter.print_table()


if __name__ == "__main__":
    main()
