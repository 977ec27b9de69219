"""What the benchmarks share: a throwaway computer with the real CLIs, interleaved runs, and one kind of table."""

import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from fakes.computer import Computer
from fakes.models import ModelServer
from tests.support.nodes import NPM_CLIS, World


@contextmanager
def laboratory(model_server=ModelServer):
    with tempfile.TemporaryDirectory() as folder, model_server() as model, World(Path(folder)) as world:
        yield world, Computer(Path(folder, "computer"), model.url, NPM_CLIS), model


def timed(act):
    """Return a measurement of how many milliseconds `act` takes."""

    def measure():
        began = time.perf_counter()
        act()
        return (time.perf_counter() - began) * 1000

    return measure


def peak_growth(pid):
    """Return a function that gives the most MiB by which a process has grown from now on."""

    def mebibytes(field):
        [line] = [line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field)]
        return int(line.split()[1]) / 1024

    Path(f"/proc/{pid}/clear_refs").write_text("5")  # The kernel's peak starts again from now.
    start = mebibytes("VmRSS")
    return lambda: mebibytes("VmHWM") - start


def interleaved(runs, *measurements):
    """Return each measurement's samples. They take turns, in an order that rotates, after one round to warm up."""
    samples = [[] for _ in measurements]
    for run in range(runs + 1):
        for step in range(len(measurements)):
            which = (run + step) % len(measurements)
            samples[which].append(measurements[which]())
    return [each[1:] for each in samples]


def heading():
    print("| what | median (quartiles) | baseline | ratio | target |\n|---|---|---|---|---|", flush=True)


def row(what, samples, baseline, *, times=None, under=None, unit="ms"):
    """The target is at most `times` the baseline, or `under` a figure."""
    median, base = statistics.median(samples), statistics.median(baseline)
    ratio = f"{median / base:.2f}" if base else ""
    target, held = (f"{times}", median <= times * base) if times else (f"{under} {unit}", under and median < under)
    verdict = f"{target}: {'held' if held else '**missed**'}" if times or under else ""
    print(f"| {what} | {_spread(samples, unit)} | {_spread(baseline, unit)} | {ratio} | {verdict} |", flush=True)


def _spread(samples, unit):
    median = statistics.median(samples)
    digits = 0 if median >= 100 else 1 if median >= 5 else 2
    if len(samples) < 3:
        return f"{median:,.{digits}f} {unit}"
    low, _, high = statistics.quantiles(samples, n=4, method="inclusive")
    return f"{median:,.{digits}f} {unit} ({low:,.{digits}f} to {high:,.{digits}f})"
