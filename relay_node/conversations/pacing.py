"""Long work in a thread that leaves the rest of the node as quick as it was, although they share one interpreter."""

import sys
import threading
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
# Two at once would each sleep for the other.
_ONE_AT_A_TIME = threading.Lock()


class Overdue(BaseException):
    """Like a cancellation, it is no fault of the work that it cuts off."""


def for_at_most(seconds: float) -> Pause:
    """The pause of work that someone waits for. It raises Overdue once this thread has computed for so long."""
    end = time.thread_time() + seconds

    def pause() -> None:
        if time.thread_time() > end:
            raise Overdue

    return pause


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

    with _ONE_AT_A_TIME:
        usual = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            yield pause
        finally:
            sys.setswitchinterval(usual)


def _time_of_others() -> float:
    return time.process_time() - time.thread_time()
