"""Runs HiGHS in a thread of its own.

Python handles a signal only between the main thread's bytecodes, so a solve there would ignore Ctrl-C. And
HiGHS keeps a worker pool for each calling thread, whose size our run would fix for the caller's own solves.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from time import perf_counter
from typing import Any

# After Ctrl-C. Presolve and factorisations check for no interrupt, and are left to end in the background.
CANCEL_TIMEOUT_S = 1.0
# An untimed wait ignores signals on Windows, and after a solver's library has reinstalled the handler.
POLL_INTERVAL_S = 0.1


def run_highs(highs: Any, method: Callable[[], Any] | None = None) -> float:
    """Call `method` of the `highspy.Highs` object, by default `run`, and return the seconds that it took."""
    seconds: Future[float] = Future()

    def run_method() -> None:
        try:
            start = perf_counter()
            (method or highs.run)()
            elapsed = perf_counter() - start
            highs.resetGlobalScheduler(True)
            seconds.set_result(elapsed)
        except BaseException as error:
            seconds.set_exception(error)

    threading.Thread(target=run_method, daemon=True).start()
    try:
        while not wait([seconds], POLL_INTERVAL_S).done:
            pass
        return seconds.result()
    finally:
        if not seconds.done():
            # The simplex and the MIP search reread the time limit. IPX needs the interrupt callback, which
            # would slow every iteration if it were on from the start.
            highs.setOptionValue("time_limit", 0.0)
            highs.cancelSolve()
            highs.HandleUserInterrupt = True
            wait([seconds], CANCEL_TIMEOUT_S)
