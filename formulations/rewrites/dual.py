"""`dual`: the dual linear program, whose duals are the original's values."""

from dataclasses import replace
from time import perf_counter

import numpy as np
from scipy import sparse

from formulations.core.program import INFINITE_BOUND, LinearProgram, Vector
from formulations.core.solution import Solution, Status
from formulations.errors import UnsupportedError
from formulations.rewrites.protocol import PrimalDualPair, Rewrite, RewrittenProgram, scatter_add
from formulations.rewrites.singletons import fold_singletons
from formulations.solvers.protocol import Settings, Solver


class Dual(Rewrite):
    name = "dual"
    summary = "solves the dual linear program"
    supported_features = frozenset()

    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        """Swap rows and columns. A slack column becomes a bound, so LAD's dual has a row per coefficient."""
        return fold_singletons(program).chain_rewrite(_build_dual).chain_rewrite(fold_singletons)

    def solve_program(self, program: LinearProgram, solver: Solver, settings: Settings) -> Solution:
        """The status is that of the primal: an unbounded dual proves it infeasible.

        An infeasible dual leaves two cases. The primal is infeasible too if the dual's recession cone holds
        an improving ray (Farkas), and is unbounded otherwise.
        """
        start = perf_counter()
        solution = super().solve_program(program, solver, settings)
        status = solution.status
        if status == Status.INFEASIBLE:
            cone = super().solve_program(program.build_recession_cone(), solver, settings.deduct_time(start))
            if (status := cone.status) == Status.OPTIMAL:
                return Solution(Status.UNBOUNDED)
        return replace(solution, status=Status.INFEASIBLE if status == Status.UNBOUNDED else status)


def _build_dual(program: LinearProgram) -> RewrittenProgram:
    """Measure each x from its anchor, the point of its bounds nearest to zero. For a minimisation:

    max  Σ (side - activity at the anchor) y + Σ (bound - anchor) z + objective at the anchor
    s.t. A'y + z = cost

    There is one y for each side of a row and one z for each bound: non-negative for a lower one, non-positive
    for an upper one, and free for an equation. A z whose bound is the anchor costs nothing, so it is left
    out and makes its row an inequality. A maximisation has all the signs reversed.
    """
    row_lower, row_upper, lower, upper = (
        np.where(np.abs(bounds) < INFINITE_BOUND, bounds, np.copysign(np.inf, bounds))
        for bounds in (program.row_lower, program.row_upper, program.col_lower, program.col_upper)
    )
    anchor = np.clip(0.0, lower, upper)
    unfixed = np.flatnonzero(lower != upper)
    below, above = (lower - anchor)[unfixed], (upper - anchor)[unfixed]

    is_equation = row_lower == row_upper
    rows, sides, y_signs = _list_multipliers(row_lower, row_upper, True, ~is_equation)
    y_signs[is_equation[rows]] = 0
    bounded, distances, z_signs = _list_multipliers(below, above, below != 0, above != 0)
    signs = np.concatenate([y_signs, z_signs]) * (-1 if program.maximize else 1)
    open_below, open_above = (above == 0, below == 0) if program.maximize else (below == 0, above == 0)

    matrix = program.matrix if len(unfixed) == len(anchor) else program.matrix[:, unfixed]
    identity = sparse.eye_array(len(unfixed), format="csc")
    transposed = LinearProgram(
        cost=np.concatenate([sides - (program.matrix @ anchor)[rows], distances]),
        matrix=sparse.hstack([matrix.tocsr()[rows].T, identity[:, bounded]], format="csc"),
        row_lower=np.where(open_below, -np.inf, program.cost[unfixed]),
        row_upper=np.where(open_above, np.inf, program.cost[unfixed]),
        col_lower=np.where(signs > 0, 0.0, -np.inf),
        col_upper=np.where(signs < 0, 0.0, np.inf),
        integer=np.zeros(len(signs), bool),
        offset=program.evaluate_objective(anchor),
        maximize=not program.maximize,
    )

    def restore_solution(y: Vector, duals: Vector | None) -> PrimalDualPair:
        if duals is None:
            raise UnsupportedError("This solver gives no duals, and the dual's duals are the model's values.")
        x = anchor + scatter_add(duals, unfixed, len(anchor))
        return x, scatter_add(y[: len(rows)], rows, len(row_lower))

    return RewrittenProgram(transposed, restore_solution)


def _list_multipliers(
    lower: Vector, upper: Vector, include_lower: np.ndarray | bool, include_upper: np.ndarray
) -> tuple[np.ndarray, Vector, Vector]:
    """For each included finite bound: its index, its value, and +1 if lower or -1 if upper."""
    is_included = np.column_stack([np.isfinite(lower) & include_lower, np.isfinite(upper) & include_upper])
    indices, is_upper = np.nonzero(is_included)
    return indices, np.where(is_upper, upper[indices], lower[indices]), np.where(is_upper, -1.0, 1.0)
