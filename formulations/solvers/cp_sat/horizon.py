"""Finite bounds that keep an optimum of a pure integer program. CP-SAT takes no unbounded variable."""

import numpy as np

from formulations.core.program import LinearProgram, Mask, Vector
from formulations.core.propagation import Bounds, Inequalities
from formulations.errors import UnsupportedError
from formulations.solvers.cp_sat.scaling import get_finite_magnitudes
from formulations.solvers.cp_sat.unimodularity import find_unimodular_scales


def bound_columns(program: LinearProgram, inequalities: Inequalities, bounds: Bounds) -> Bounds:
    """Replace each infinite entry of `bounds`, so that the status and the optimum stay the same."""
    is_unbounded = np.isinf(bounds.lower) | np.isinf(bounds.upper)
    if not is_unbounded.any():
        return bounds
    cost = -program.cost if program.maximize else program.cost
    if np.isinf(bounds.lower[cost > 0]).any() or np.isinf(bounds.upper[cost < 0]).any():
        raise UnsupportedError(
            "cp-sat needs a provably bounded objective, and a variable has no bound in the direction that "
            "improves it. Give the variables of the objective bounds."
        )
    if (horizon := _compute_horizon(inequalities, bounds)) is not None:
        return Bounds(bounds.lower, horizon)
    if (radius := _compute_vertex_radius(program, bounds, is_unbounded)) is not None:
        return Bounds(*(np.nan_to_num(side, posinf=radius, neginf=-radius) for side in bounds))
    raise UnsupportedError(
        f"cp-sat needs a bound on each variable. None could be proved for the {is_unbounded.sum()} "
        "unbounded variables of this model. Give them bounds."
    )


def _compute_horizon(inequalities: Inequalities, bounds: Bounds) -> Vector | None:
    """Return upper bounds that hold for the earliest schedule, or None if the rows are of another form.

    Take an optimum that minimises the sum of the columns that are unbounded above, none of which has a
    negative cost. Each is then at a release value, or tight against a predecessor in x[k] >= x[j] + delay:
    otherwise all those that no tight path reaches could decrease by 1. So it is at most the largest release
    value plus the sum over the columns of their largest delays.
    """
    if np.isinf(bounds.lower).any():
        return None
    matrix, rows, row_count = inequalities.matrix, inequalities.entry_row, len(inequalities.limit)
    columns, values = matrix.indices, matrix.data
    is_unbounded = np.isinf(bounds.upper)
    is_tail, is_head = is_unbounded[columns] & (values > 0), is_unbounded[columns] & (values < 0)
    tail_count, head_count = (np.bincount(rows[mask], minlength=row_count) for mask in (is_tail, is_head))
    is_arc = (tail_count > 0) & (head_count > 0)
    imbalance = np.bincount(rows, values * is_unbounded[columns], row_count)
    if (is_arc & ((tail_count + head_count > 2) | (imbalance != 0))).any():
        return None

    # The excess of each row with its bounded columns at their worst and the others at their lower bounds.
    worst = np.where((values > 0) & ~is_tail, bounds.upper[columns], bounds.lower[columns])
    worst[is_arc[rows] & is_unbounded[columns]] = 0.0
    excess = np.bincount(rows, values * worst, row_count) - inequalities.limit
    steps = np.ceil(excess[rows] / np.abs(values))
    release, delay = bounds.lower.copy(), np.zeros(len(bounds.lower))
    is_released, is_delayed = is_head & ~is_arc[rows], is_tail & is_arc[rows]
    np.maximum.at(release, columns[is_released], (worst + steps)[is_released])
    np.maximum.at(delay, columns[is_delayed], steps[is_delayed])
    has_predecessor = np.zeros(len(release), bool)
    has_predecessor[columns[is_head & is_arc[rows]]] = True
    horizon = release[is_unbounded].max() + delay.sum()
    return np.where(is_unbounded, np.where(has_predecessor, horizon, release), bounds.upper)


def _compute_vertex_radius(program: LinearProgram, bounds: Bounds, is_unbounded: Mask) -> float | None:
    """Return a bound on the unbounded columns at a vertex, or None unless they are totally unimodular.

    The inverse of a basis then has entries of magnitude at most 1, so a coordinate is at most the sum of
    the basis's right-hand sides.
    """
    scales = find_unimodular_scales(program.matrix[:, is_unbounded].tocsr())
    if scales is None:
        return None
    magnitudes = get_finite_magnitudes(np.array(bounds)).max(axis=0)
    sides = get_finite_magnitudes(np.array([program.row_lower, program.row_upper])).max(axis=0)
    sides += abs(program.matrix) @ (magnitudes * ~is_unbounded)
    candidates = np.r_[np.ceil(sides[scales > 0] / scales[scales > 0]), magnitudes[is_unbounded]]
    return float(np.sort(candidates)[-is_unbounded.sum() :].sum())
