"""The progress of a MIP search: its incumbent and bound over time, and its bound at the root."""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from formulations.core.solution import Progress, Solution, Status

ProgressSample = tuple[float, bool, float, float]
"""Seconds, whether the search is still at the root, the incumbent and the bound (infinite if not known)."""

# About as many as a plot can resolve.
MAX_POINTS = 200
# A log may round a value by this much.
LOG_PRECISION = 5e-7
# Past the root, HiGHS is asked for its bound this often, or at each hundredth of the time so far.
SAMPLE_INTERVAL_S = 0.02


def attach_progress(
    solution: Solution, samples: Sequence[ProgressSample], objective: float | None
) -> Solution:
    """Return `solution` with `samples` as its progress, which ends at `objective` and its bound."""
    points: list[Progress] = []
    for seconds, _, incumbent, bound in samples:
        if objective is not None and math.isclose(incumbent, objective, rel_tol=LOG_PRECISION):
            incumbent = objective
        point = Progress(seconds, _drop_infinite(incumbent), _drop_infinite(bound))
        if point[1:] != (points[-1][1:] if points else (None, None)):
            points.append(point)
    if points:
        end = max(solution.seconds or 0.0, points[-1].seconds)
        points.append(Progress(end, objective, _drop_infinite(solution.bound)))
    root_bound = solution.bound if solution.status == Status.OPTIMAL else None
    if (solution.nodes or 0) > 1:
        at_root = [bound for *_, bound in takewhile(lambda sample: sample[1], samples)]
        root_bound = at_root[-1] if at_root else None
    return replace(solution, progress=_downsample_points(points), root_bound=_drop_infinite(root_bound))


@contextmanager
def record_progress(highs: Any) -> Iterator[list[ProgressSample]]:
    """Collect every incumbent, every bound at the root, and a sample of the later bounds, while HiGHS runs.

    A call into Python at each node would slow a small model by 5%. So past the root that callback turns
    itself off, and a thread turns it on again periodically.
    """
    import highspy

    callback_types = highspy.cb.HighsCallbackType
    samples: list[ProgressSample] = []
    done = threading.Event()

    def record_sample(_kind: int, _message: str, state: Any, _reply: Any, _data: Any) -> None:
        if not samples:  # not sooner, since presolve may solve a model in less time than a few calls take
            highs.startCallback(callback_types.kCallbackMipImprovingSolution)
        at_root = not state.mip_node_count
        samples.append((state.running_time, at_root, state.mip_primal_bound, state.mip_dual_bound))
        if not at_root:
            highs.stopCallback(callback_types.kCallbackMipInterrupt)
            if sampler.ident is None:
                sampler.start()

    def enable_sampling() -> None:
        while not done.wait(max(SAMPLE_INTERVAL_S, samples[-1][0] / 100)):
            highs.startCallback(callback_types.kCallbackMipInterrupt)

    sampler = threading.Thread(target=enable_sampling, daemon=True)
    highs.setCallback(record_sample, None)
    highs.startCallback(callback_types.kCallbackMipInterrupt)
    try:
        yield samples
    finally:
        done.set()
        if sampler.ident is not None:
            sampler.join()
        highs.setCallback(None, None)  # it refers to the object, which would then never be freed


def _drop_infinite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _downsample_points(points: list[Progress]) -> tuple[Progress, ...]:
    """Evenly spaced, but keeping the points at which the first and the best incumbent were found."""
    if len(points) <= MAX_POINTS:
        return tuple(points)
    kept = set(np.linspace(0, len(points) - 1, MAX_POINTS - 2).round().astype(int).tolist())
    improvements = [k for k in range(1, len(points)) if points[k].incumbent != points[k - 1].incumbent]
    kept.update(improvements[:1], improvements[-1:])
    return tuple(points[k] for k in sorted(kept))
