"""Whether the numbers of a program can mislead a solver that works with absolute tolerances."""

import numpy as np

from formulations.core.program import LinearProgram, Mask
from formulations.core.scales import ROUNDOFF_TOLERANCE

# Solvers accept an integer that is off by 1e-6. From this ratio within a row, that is a unit of another term.
MAX_ROW_RANGE = 1e6
# Beyond this ratio within the matrix, no scaling keeps every entry above a solver's pivot tolerance.
MAX_MATRIX_RANGE = 1e9
# If the largest cost is below this, a dual tolerance of 1e-7 hides differences of the default gap of 1e-4.
MIN_LARGEST_COST = 1e-3


def find_noise_entries(program: LinearProgram) -> Mask:
    """The entries that are rounding errors of zero, such as sin(pi), beside others in their row or column."""
    matrix, sizes = program.matrix, np.abs(program.matrix.data)
    if not (sizes <= ROUNDOFF_TOLERANCE).any():
        return np.zeros(len(sizes), bool)
    row_largest = abs(matrix).max(axis=1).toarray()[matrix.indices]
    column_largest = np.repeat(abs(matrix).max(axis=0).toarray(), np.diff(matrix.indptr))
    return sizes <= ROUNDOFF_TOLERANCE * np.maximum(row_largest, column_largest).clip(max=1.0)


def is_well_scaled(program: LinearProgram) -> bool:
    """False for a big-M, a wide range of coefficients or tiny costs, which can each cause a false optimum."""
    if 0 < np.abs(program.cost).max(initial=0.0) < MIN_LARGEST_COST:
        return False
    significant = ~find_noise_entries(program)
    sizes, rows = np.abs(program.matrix.data[significant]), program.matrix.indices[significant]
    matrix_range = sizes.max(initial=0.0) / sizes.min(initial=np.inf)
    if not MAX_ROW_RANGE <= matrix_range < MAX_MATRIX_RANGE:
        return bool(matrix_range < MAX_ROW_RANGE)
    smallest = np.full(program.size.rows, np.inf)
    np.minimum.at(smallest, rows, sizes)
    return bool((sizes < MAX_ROW_RANGE * smallest[rows]).all())
