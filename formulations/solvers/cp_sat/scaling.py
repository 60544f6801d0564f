"""Scaling a mixed-integer program to a pure integer program with integral data and the same optimum."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from formulations.core.program import BOUND_TOLERANCE, LinearProgram, Vector
from formulations.errors import UnsupportedError
from formulations.solvers.cp_sat.unimodularity import DATA_ERROR, find_unimodular_scales, reduce_rows

# Six decimal digits. With larger denominators, any number would be within DATA_ERROR of some fraction.
MAX_DENOMINATOR = 10**6
# Beside a large M, DATA_ERROR would allow more than this, which is the solvers' feasibility tolerance.
MAX_ABSOLUTE_ERROR = 1e-7
# Up to this magnitude DATA_ERROR is below 0.5, so that rounding recovers the intended integer.
MAX_COEFFICIENT = 1e13
# Costs that are not fractions are rounded by this relative error: a thousandth of the verification tolerance.
COST_ERROR = 1e-9


def scale_constraints(program: LinearProgram) -> tuple[LinearProgram, Vector]:
    """Return the pure integer program, and the factor by which each of its columns exceeds the original.

    With the integer columns fixed, the continuous ones solve a linear program. If its matrix is totally
    unimodular and its right-hand sides are multiples of 1 / resolution, so is one of its optima.
    """
    matrix, is_continuous = program.matrix.tocsr(), ~program.integer
    indptr, lengths = matrix.indptr, np.diff(matrix.indptr)
    divisors = find_unimodular_scales(matrix[:, is_continuous])
    if divisors is None:
        raise UnsupportedError(
            "cp-sat needs continuous variables that are provably integral at an optimum. Those of this "
            "model form neither difference constraints nor a network flow."
        )
    is_mixed, magnitudes = divisors > 0, np.abs(matrix.data)
    is_fractional = reduce_rows(np.logical_or, magnitudes % 1 != 0, indptr, False)
    smallest = np.where(is_fractional, reduce_rows(np.minimum, magnitudes, indptr, 1.0), 1.0)
    divisors = np.where(is_mixed, divisors, smallest)
    values = matrix.data / np.repeat(divisors, lengths)
    sides = np.array([program.row_lower, program.row_upper]) / divisors
    # A right-hand side such as M - duration carries the rounding error of the row's largest number.
    side_magnitudes = np.maximum(
        get_finite_magnitudes(sides), reduce_rows(np.maximum, np.abs(values), indptr, 0.0)
    )
    bounds = np.array(program.round_integer_bounds())

    denominators = find_denominators(values, np.abs(values))
    multipliers = reduce_rows(np.lcm, denominators, indptr, 1)
    continuous_bounds = bounds[:, is_continuous].ravel()
    resolution = find_common_multiple(
        np.r_[
            denominators[np.repeat(is_mixed, lengths)],
            find_denominators(sides[:, is_mixed].ravel(), side_magnitudes[:, is_mixed].ravel()),
            find_denominators(continuous_bounds, np.abs(continuous_bounds)),
        ]
    )
    multipliers[is_mixed] = resolution
    # The remainder exposes a least common multiple that overflowed.
    if (multipliers <= 0).any() or not resolution or (np.repeat(multipliers, lengths) % denominators).any():
        raise UnsupportedError(
            "cp-sat needs constraints that scale to integers. The numbers in this model have no common "
            f"denominator up to {MAX_DENOMINATOR:,}. Round the data to fewer digits."
        )
    side_magnitudes = side_magnitudes * multipliers
    if (largest := side_magnitudes.max(initial=0.0)) > MAX_COEFFICIENT:
        raise UnsupportedError(
            f"cp-sat needs constraints that scale to integers up to {MAX_COEFFICIENT:.0e}, and this model "
            f"needs {largest:.1e}. Round the data to fewer digits, or use a smaller M."
        )

    column_scales = np.where(is_continuous, float(resolution), 1.0)
    values = np.rint(values * np.repeat(multipliers, lengths) / column_scales[matrix.indices])
    common = reduce_rows(np.gcd, np.abs(values).astype(np.int64), indptr, 1)
    sides, tolerance = sides * multipliers, BOUND_TOLERANCE + DATA_ERROR * side_magnitudes
    values /= np.repeat(common, lengths)
    col_lower, col_upper = np.rint(bounds * column_scales)
    scaled = replace(
        program,
        cost=program.cost / column_scales,
        matrix=sparse.csr_array((values, matrix.indices, indptr), shape=matrix.shape).tocsc(),
        row_lower=np.ceil(np.ceil(sides[0] - tolerance[0]) / common),
        row_upper=np.floor(np.floor(sides[1] + tolerance[1]) / common),
        col_lower=col_lower,
        col_upper=col_upper,
        integer=np.ones_like(program.integer),
    )
    return scaled, column_scales


def find_cost_scale(cost: Vector) -> float:
    """Return a factor that makes each cost an integer, up to a relative error of COST_ERROR."""
    magnitudes = np.abs(cost[cost != 0])
    if not (magnitudes % 1).any():
        return 1.0
    ratios = magnitudes / magnitudes.min()
    return (find_common_multiple(find_denominators(ratios, ratios)) or 0.5 / COST_ERROR) / magnitudes.min()


def find_denominators(values: Vector, magnitudes: Vector) -> NDArray[np.int64]:
    """Return the denominator of each value's first convergent within the rounding error of `magnitudes`.

    It is 0 if there is none up to MAX_DENOMINATOR, and 1 for an infinite value.
    """
    values = get_finite_magnitudes(values)
    tolerance = np.minimum(DATA_ERROR * magnitudes, MAX_ABSOLUTE_ERROR)
    result = np.ones(len(values), np.int64)
    pending = np.flatnonzero(np.abs(values - np.rint(values)) > tolerance)
    remainder, previous, current = values[pending] % 1, np.zeros(len(pending)), np.ones(len(pending))
    while len(pending):  # one term of each continued fraction per iteration
        quotient, remainder = np.divmod(1 / np.maximum(remainder, 0.5 / MAX_DENOMINATOR), 1)
        previous, current = current, quotient * current + previous
        product, is_too_large = values[pending] * current, current > MAX_DENOMINATOR
        result[pending] = np.where(is_too_large, 0, current)
        is_open = ~is_too_large & (np.abs(product - np.rint(product)) > tolerance[pending] * current)
        pending, remainder, previous, current = (a[is_open] for a in (pending, remainder, previous, current))
    return result


def find_common_multiple(denominators: NDArray[np.int64]) -> int:
    """Return the least common multiple, or 0 if it exceeds MAX_DENOMINATOR."""
    multiple = 1
    for denominator in np.unique(denominators).tolist():
        if (multiple := math.lcm(multiple, denominator)) > MAX_DENOMINATOR:
            return 0
    return multiple


def get_finite_magnitudes(values: Vector) -> Vector:
    """Return the magnitudes of `values`, with 0 for an infinite one."""
    return np.where(np.isinf(values), 0.0, np.abs(values))
