"""Farkas certificates: combinations of members that read  0 >= gap  with a positive gap.

They come from an LP that minimises a single elastic column. Its duals are a dual ray of the original program
and, unlike the simplex method's own ray, survive presolve. They are also one row of a basis inverse, so their
members are linearly dependent and any fewer are not, which makes those an irreducible infeasible subsystem
(Gleeson and Ryan, "Identifying minimally infeasible subsystems of inequalities", 1990).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from formulations.analysis.diagnosis.system import NO_MEMBERS, ConstraintSystem
from formulations.analysis.reference_solver import TimeBudget
from formulations.analysis.violations import append_elastic_columns
from formulations.core.program import BOUND_TOLERANCE, Indices, LinearProgram, Vector
from formulations.core.propagation import FEASIBILITY_TOLERANCE, propagate_bounds
from formulations.core.solution import Solution, Status
from formulations.rewrites.auto.linear import MIN_NONZEROS

# A multiplier below this fraction of the largest one is the rounding error of a factorisation.
ZERO_MULTIPLIER = 1e-12
# A sum below this fraction of its terms has cancelled. A multiplier below this fraction of the largest one
# might still be a rounding error, so the ray then proves no irreducibility.
CANCELLATION_TOLERANCE = 1e-9
# A reduced cost of the wrong sign invalidates a certificate, so their tolerance is that of a cancelled sum.
RECIPE = f"highs:dual_feasibility_tolerance={CANCELLATION_TOLERANCE}"
# A global row has this many terms and this multiple of the mean, and no other has this multiple of its terms.
# Each side that is tried costs one solve.
MIN_GLOBAL_TERMS, MIN_GLOBAL_RATIO, MAX_GLOBAL_SOLVES = 100, 10.0, 2
# Stands for an infinite bound in a product with a matrix that stores zeros, where infinity would give NaN.
FINITE_INFINITY = 1e150


@dataclass(frozen=True, eq=False)
class Certificate:
    """A positive multiplier applies to the lower side of its member, and a negative one to the upper side."""

    members: Indices
    multipliers: Vector
    sides: Vector
    gap: float
    """Includes the terms of the domains, which are not among `members`."""
    is_valid: bool
    """Whether every column cancels in our own arithmetic."""
    is_minimal: bool
    """Whether it is valid and no multiplier is small enough to be a rounding error."""
    ray_rows: Indices
    """The rows with any multiplier, including those that were discarded as rounding errors."""
    point: Vector | None = None
    """If this is the certificate of a global row, the x that violates that row least."""

    def compute_limit(self, member: int) -> float | None:
        """The limit that the other members impose on the activity of `member`, if this proves one."""
        (positions,) = np.nonzero((self.members == member) & (self.multipliers != 0))
        if not (self.is_valid and len(positions)):
            return None
        side = float(self.sides[positions[0]])
        limit = side - self.gap / float(self.multipliers[positions[0]])
        return 0.0 if abs(limit) <= CANCELLATION_TOLERANCE * abs(side) else limit

    def extend_members(self, system: ConstraintSystem) -> Certificate:
        """Add all of `ray_rows` and the bounds of their columns, with multipliers of zero."""
        members = system.add_bounds(self.ray_rows)
        multipliers, sides = np.zeros(len(members)), system.get_sides(members)
        positions = np.searchsorted(members, self.members)
        multipliers[positions], sides[positions] = self.multipliers, self.sides
        return replace(self, members=members, multipliers=multipliers, sides=sides, is_minimal=False)


def find_direct_certificate(system: ConstraintSystem) -> Certificate | None:
    """The certificate of crossed bounds, or else of the shortest row that its columns' bounds cannot satisfy.

    It needs no solve.
    """
    program, matrix = system.program, system.by_row
    for column in np.flatnonzero(program.col_lower > program.col_upper)[:1]:
        members = system.row_count + column + np.array([0, program.size.columns])
        sides = system.get_sides(members)
        return Certificate(members, np.array([1.0, -1.0]), sides, sides[0] - sides[1], True, True, NO_MEMBERS)
    positive, negative = (
        sparse.csr_array((part, matrix.indices, matrix.indptr), matrix.shape)
        for part in (matrix.data.clip(min=0), matrix.data.clip(max=0))
    )
    lower, upper = program.col_lower.clip(min=-FINITE_INFINITY), program.col_upper.clip(max=FINITE_INFINITY)
    is_short = positive @ upper + negative @ lower + FEASIBILITY_TOLERANCE < program.row_lower
    is_excessive = positive @ lower + negative @ upper - FEASIBILITY_TOLERANCE > program.row_upper
    if not len(rows := np.flatnonzero(is_short | is_excessive)):
        return None
    rows = rows[[np.diff(matrix.indptr)[rows].argmin()]]
    return _build_certificate(system, rows, np.where(is_short[rows], 1.0, -1.0))


def find_global_rows(system: ConstraintSystem, members: Indices) -> Indices:
    """The rows among `members` that are far longer than the others and have a nonzero side, longest first."""
    rows = system.get_rows(members)
    lengths = np.diff(system.by_row.indptr)[rows]
    is_global = lengths >= max(MIN_GLOBAL_TERMS, MIN_GLOBAL_RATIO * lengths.sum() / max(len(rows), 1))
    is_global &= system.get_sides(rows) != 0
    is_global &= lengths * MIN_GLOBAL_RATIO >= lengths[is_global].max(initial=0)
    order = np.argsort(-lengths[is_global], kind="stable")
    return rows[is_global][order[:MAX_GLOBAL_SOLVES]]


def find_global_certificate(
    system: ConstraintSystem, members: Indices, budget: TimeBudget
) -> Certificate | None:
    """A certificate that uses one of the longest rows, such as an annual cap, without the other such rows.

    Such a row becomes the objective, which costs an ordinary solve. As a constraint it slows every iteration.
    """
    global_rows = find_global_rows(system, members)
    sides = ((1.0, system.lower), (-1.0, system.upper))
    attempts = [(row, sign) for row in global_rows for sign, side in sides if np.isfinite(side[row])]
    for row, sign in attempts[:MAX_GLOBAL_SOLVES]:
        kept = np.setdiff1d(members, global_rows[global_rows != row], assume_unique=True)
        solution = _solve_for_duals(build_violation_program(system, kept, row, sign), budget)
        if solution.status == Status.UNBOUNDED:
            continue
        if solution.duals is None:
            break
        rows = system.get_rows(kept)
        ray = np.insert(solution.duals, np.searchsorted(rows, row), sign)
        if certificate := _build_certificate(system, rows, ray):
            point = np.zeros(system.program.size.columns)
            point[system.find_columns(kept)] = solution.x
            return replace(certificate, point=point)
    return None


def find_certificate(system: ConstraintSystem, members: Indices, budget: TimeBudget) -> Certificate | None:
    """A certificate among `members`, if their LP relaxation is infeasible.

    The elastic column is the violation of an arbitrary point, so the LP is feasible with that column at 1.
    """
    program = system.extract_program(members).relax_integrality()
    # Within the propagated bounds, rows of one term hold, and presolve can still turn them into bounds.
    point = np.clip(np.clip(0.0, *propagate_bounds(program)), program.col_lower, program.col_upper)
    activity = program.matrix @ point
    violation = np.clip(activity, program.row_lower, program.row_upper) - activity
    violation[np.abs(violation) <= BOUND_TOLERANCE] = 0.0
    if not violation.any():
        return None
    # This cost keeps the duals of order 1 or larger, and so clear of the solver's tolerance.
    cost = np.abs(violation).sum(keepdims=True)
    elastic = append_elastic_columns(program, sparse.csc_array(violation[:, None]), cost, np.zeros(1, bool))
    return _build_certificate(system, system.get_rows(members), _solve_for_duals(elastic, budget).duals)


def build_violation_program(
    system: ConstraintSystem, members: Indices, row: int, sign: float
) -> LinearProgram:
    """The LP that minimises the violation of one side of `row`, subject to the other `members`.

    The side is the lower one if `sign` is 1, and the upper one if it is -1. A slack counts as negative.
    """
    program, is_row = system.extract_program(members).relax_integrality(), system.get_rows(members) == row
    return replace(
        program,
        cost=(-sign * is_row) @ program.matrix,
        offset=float(system.lower[row] if sign > 0 else -system.upper[row]),
        matrix=program.matrix[~is_row],
        row_lower=program.row_lower[~is_row],
        row_upper=program.row_upper[~is_row],
    )


def _solve_for_duals(program: LinearProgram, budget: TimeBudget) -> Solution:
    """`auto` takes no tolerance, so it runs only on a program that is large enough for its choice to pay."""
    return budget.solve_program(program, "auto" if program.size.nonzeros >= MIN_NONZEROS else RECIPE)


def _build_certificate(system: ConstraintSystem, rows: Indices, ray: Vector | None) -> Certificate | None:
    """Complete the multipliers `ray` of `rows` with those of the bounds. None if they leave no gap."""
    if ray is None:
        return None
    rows, ray = rows[ray != 0], ray[ray != 0]
    matrix = system.by_row[rows]
    owners, sizes = np.repeat(np.arange(len(rows)), np.diff(matrix.indptr)), np.abs(matrix.data)
    row_sizes = np.zeros(len(rows))
    np.maximum.at(row_sizes, owners, sizes)
    weights = np.abs(ray) * np.where(row_sizes > 0, row_sizes, 1.0)
    is_significant = weights > ZERO_MULTIPLIER * weights.max(initial=0.0)
    is_significant &= np.isfinite(np.where(ray > 0, system.lower[rows], system.upper[rows]))
    columns, positions = np.unique(matrix.indices, return_inverse=True)
    products = (ray * is_significant)[owners] * matrix.data
    residual, magnitude = (np.bincount(positions, each) for each in (products, np.abs(products)))
    residual[np.abs(residual) <= CANCELLATION_TOLERANCE * magnitude] = 0.0
    bounds = system.row_count + columns
    members = np.concatenate([rows, bounds, bounds + system.program.size.columns])
    multipliers = np.concatenate([ray * is_significant, -residual.clip(max=0), -residual.clip(min=0)])
    sides = np.where(multipliers > 0, system.lower[members], system.upper[members])
    is_used = (multipliers != 0) & np.isfinite(sides)
    terms = multipliers[is_used] * sides[is_used]
    if not terms.sum() > CANCELLATION_TOLERANCE * np.abs(terms).sum():
        return None
    is_valid = len(terms) == int(np.count_nonzero(multipliers))
    is_minimal = is_valid and bool(weights[is_significant].min() > CANCELLATION_TOLERANCE * weights.max())
    is_used &= ~system.is_domain[members]
    return Certificate(
        members[is_used], multipliers[is_used], sides[is_used], float(terms.sum()), is_valid, is_minimal, rows
    )
