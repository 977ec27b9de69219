"""Long work in a thread that leaves the rest of the node as quick as it was, although they share one interpreter."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Pause = Callable[[], None]

# Python's 5 ms is how long a request would wait for this thread after each of its system calls.
_SWITCH_SECONDS = 0.00005
_NOTICED_SECONDS = 0.00002
_NAP_SECONDS = 0.004
_MOST_NAPS = 6
_LEAST_WORK_SECONDS = 0.002


def never() -> None:
    """The pause of work that someone waits for."""


@contextmanager
def giving_way() -> Iterator[Pause]:
    """Yield a function to call between small steps. It sleeps while other threads work, but never for long."""
    seen, entitled_until = _time_of_others(), 0.0

    def pause() -> None:
        nonlocal seen, entitled_until
        if time.monotonic() < entitled_until:
            return
        for _ in range(_MOST_NAPS):
            before, seen = seen, _time_of_others()
            if seen - before < _NOTICED_SECONDS:
                return
            time.sleep(_NAP_SECONDS)
        entitled_until = time.monotonic() + _LEAST_WORK_SECONDS

    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield pause
    finally:
        if usual > 2 * _SWITCH_SECONDS:  # Otherwise it was other such work's, which puts it back.
            sys.setswitchinterval(usual)


def _time_of_others() -> float:
    return time.process_time() - time.thread_time()
