"""Which constraints a point breaks, and the point that breaks them least."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from formulations.analysis.context import TimeBudget
from formulations.core.program import LinearProgram, Mask, Vector
from formulations.core.scales import ROUNDOFF_TOLERANCE
from formulations.core.solution import Status
from formulations.core.verification import round_solution
from formulations.results.findings import Violation

# An equality mostly defines a variable, and the mistake lies in an inequality that uses it.
EQUALITY_WEIGHT = 10.0


def compute_slacks(program: LinearProgram, x: Vector, tolerance: float) -> Vector:
    """How far each row is from its nearer side: negative where it is broken, zero within the tolerance.

    Whole numbers are exact, so their terms do not widen the tolerance, however large a big-M is.
    """
    activity = program.matrix @ x
    slack = np.minimum(activity - program.row_lower, program.row_upper - activity)
    scale = abs(program.matrix) @ (np.abs(x) * np.where(program.integer, ROUNDOFF_TOLERANCE, tolerance))
    return np.where(np.abs(slack) <= scale + tolerance, 0.0, slack)


def list_violations(amounts: Vector, names: Sequence[str], label: str = "{}") -> list[Violation]:
    """The positive amounts, largest first."""
    broken = np.flatnonzero(amounts > 0)
    order = broken[np.argsort(-amounts[broken], kind="stable")]
    return [Violation(label.format(names[i]), float(amounts[i])) for i in order]


def fix_columns(program: LinearProgram, columns: NDArray[np.intp], values: Vector) -> LinearProgram:
    """The program with these columns held at these values, whatever their own bounds and domains."""
    lower, upper, integer = program.col_lower.copy(), program.col_upper.copy(), program.integer.copy()
    lower[columns] = upper[columns] = values
    integer[columns] = False
    return replace(program, col_lower=lower, col_upper=upper, integer=integer)


def append_elastic_columns(
    program: LinearProgram, entries: sparse.sparray, weights: Vector, integer: Mask
) -> LinearProgram:
    """`program` with the nonnegative columns `entries`, whose weighted sum replaces its objective."""
    return LinearProgram(
        cost=np.concatenate([np.zeros(program.size.columns), weights]),
        matrix=sparse.hstack([program.matrix, entries], format="csc"),
        row_lower=program.row_lower,
        row_upper=program.row_upper,
        col_lower=np.concatenate([program.col_lower, np.zeros(len(weights))]),
        col_upper=np.concatenate([program.col_upper, np.full(len(weights), np.inf)]),
        integer=np.concatenate([program.integer, integer]),
        sos=program.sos,
    )


def minimize_violation(program: LinearProgram, budget: TimeBudget) -> Vector | None:
    """A point within the columns' bounds that breaks the rows least, in sum.

    None unless the search also proved that every such point breaks some row, or found one that breaks none.
    """
    rows, columns, _ = program.size
    below, above = (np.flatnonzero(np.isfinite(side)) for side in (program.row_lower, program.row_upper))
    identity, extra = sparse.eye_array(rows, format="csc"), len(below) + len(above)
    weights = np.where(program.row_lower == program.row_upper, EQUALITY_WEIGHT, 1.0)
    elastic = append_elastic_columns(
        program,
        sparse.hstack([identity[:, below], -identity[:, above]]),
        np.concatenate([weights[below], weights[above]]),
        np.zeros(extra, bool),
    )
    solution = budget.solve_program(elastic)
    proved = solution.status == Status.OPTIMAL or (solution.bound or 0.0) > budget.config.tolerance
    return round_solution(program, solution.x[:columns])[0] if proved and solution.x is not None else None
