"""Cheap ways to rank and sample the rows of a long table, to find those that can decide a fit."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from formulations.core.program import Indices, Vector
from formulations.regression.spans import AnySpan
from formulations.solvers.dense.matrices import Matrix, find_smallest

PROBE_COUNT = 4  # Random directions that estimate a row's leverage. Only its order of magnitude is needed.
MIN_LEVERAGE_RATIO = 1e-6  # Of the mean leverage. Rows with less are as good as zero, and set no standard.
HASH_MULTIPLIER = 2654435761  # Knuth's multiplicative hash: cheaper than a random generator.
SAMPLE_SIZE = 4096  # Rows that estimate a quantile of a long vector.


class CandidateFit(NamedTuple):
    """An uncertified fit: the weights of a span's columns, and the dual multipliers."""

    weights: Vector
    multipliers: Vector


def estimate_row_scales(span: AnySpan) -> Vector:
    """How far each row's residual moves when the fit moves, relative to an ordinary row's.

    This is the square root of the leverage over twice its median, and at least 1, which hides the noise of
    the estimate. It singles out the far rows of a heavy-tailed X and the few rows in which a rare dummy
    is 1. Those decide the fit whatever their residuals are now.
    """
    directions = _get_probe_directions(span.rank)
    squares = span.get_squared_norms(span.whiten(directions))
    squares *= 1 / (2 * max(get_scale(squares), MIN_LEVERAGE_RATIO * squares.mean()))
    return np.sqrt(np.maximum(squares, 1.0, out=squares), out=squares)


@lru_cache(maxsize=8)  # Seeding a generator shows in the time of a small fit.
def _get_probe_directions(rank: int) -> Matrix:
    return np.random.default_rng(0).standard_normal((rank, PROBE_COUNT))


def sample_indices(count: int, size: int) -> Indices:
    """A stratified sample of about `size` indices below `count`, robust to sorted or periodic data."""
    if count < 2 * size:
        return np.arange(count)
    run = count // size
    starts = np.arange(0, count - run + 1, run)
    return starts + (np.arange(len(starts)) * HASH_MULTIPLIER >> 16) % run


def sample_values(values: Vector, size: int = SAMPLE_SIZE) -> Vector:
    return values if len(values) < 2 * size else values[sample_indices(len(values), size)]


def get_scale(values: Vector) -> float:
    """The median magnitude of the nonzero `values`, or 1."""
    sizes = np.abs(sample_values(values))
    sizes = sizes[sizes > 0]
    return get_quantile(sizes, 0.5) if len(sizes) else 1.0


def get_quantile(values: Vector, level: float) -> float:
    position = min(int(level * len(values)), len(values) - 1)
    values = values.copy()
    values.partition(position)
    return values.item(position)


def count_duplicates(values: Vector) -> int:
    """How many of the values repeat an earlier one."""
    ordered = np.sort(values)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def estimate_threshold(scores: Vector, count: int) -> float:
    """A value that about `count` of the scores do not exceed."""
    if count >= len(scores):
        return np.inf
    return get_quantile(sample_values(scores), count / len(scores))


def find_lowest_rows(scores: Vector, count: int) -> Indices:
    """The rows of the `count` lowest scores, in order. A sample narrows the search first."""
    if len(scores) < 2 * SAMPLE_SIZE:
        return np.sort(find_smallest(scores, count))
    threshold = get_quantile(sample_values(scores), 2 * count / len(scores) + 5 / SAMPLE_SIZE)
    if len(rows := np.flatnonzero(scores <= threshold)) < count:
        rows = np.arange(len(scores))
    return np.sort(rows[find_smallest(scores[rows], count)])
