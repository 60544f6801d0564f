"""From a point near the optimum of a BoxProgram to an optimal vertex.

The most interior variables form the first basis, which is usually optimal. Otherwise the dual simplex method
finishes, with the long-step ratio test: it passes breakpoints, flipping their variables to the other bound,
for as long as the dual objective falls. For LAD this is the method of I. Barrodale and F. Roberts, "An
improved algorithm for discrete l1 linear approximation", SIAM J. Numerical Analysis 10 (1973).

The vertex is one of the dual. A non-basic variable whose reduced cost is zero may stay between its bounds,
which spares all pivots on a program with many ties.
"""

from dataclasses import dataclass

import numpy as np

from formulations.core.program import Indices, Vector
from formulations.solvers.dense.basis import PIVOT_TOLERANCE, choose_initial_basis, invert_basis
from formulations.solvers.dense.box_program import BoxProgram, InfeasibleBoxError, Iterate, NumericalError
from formulations.solvers.dense.matrices import (
    EPSILON,
    clip,
    find_smallest,
    get_norm,
    get_row_norms,
    hash_indices,
    to_dense,
)

# The bound violation allowed, relative to a typical variable: a hundredth of the certified gap.
FEASIBILITY_TOLERANCE = 1e-11
# A reduced cost is a tie below this fraction of their mean, which costs a hundredth of the allowed gap...
TIE_TOLERANCE = 1e-11
# ...kept within these multiples of the rounding in its terms, so that one huge cost cannot make all a tie.
TIE_ROUNDING_RANGE = (2.0, 1e4)
COST_PERTURBATION = 1e-6  # Relative to the tie tolerance. Random costs of this size prevent cycling.
REFACTOR_INTERVAL = 50  # Pivots between fresh inverses of the basis.
MAX_PIVOTS_PER_ROW = 50  # A cold start needs about five.


@dataclass(frozen=True, eq=False)
class Vertex:
    """An optimal solution. The reduced costs of `basis` are zero, and any below `tie` count as zero."""

    x: Vector
    dual: Vector
    basis: Indices
    tie: float
    pivots: int


def run_crossover(program: BoxProgram, point: Iterate) -> Vertex:
    """Find the optimal vertex nearest to `point`."""
    return run_dual_simplex(program, choose_initial_basis(program.columns, point.basis_scores), point.x)


def run_dual_simplex(program: BoxProgram, basis: Indices, x: Vector) -> Vertex:
    """Pivot from any basis to an optimal one. Only the tied variables keep their value in `x`."""
    simplex = _DualSimplex(program, basis, x)
    while simplex.pivots <= MAX_PIVOTS_PER_ROW * (len(basis) + REFACTOR_INTERVAL):
        program.check_deadline()
        simplex.refactor_basis()
        if not simplex.pivot_basis():
            x, ties = clip(simplex.x, program.lower, program.upper), simplex.ties
            ties.partition(len(ties) // 2)
            return Vertex(x, simplex.dual, simplex.basis, float(ties[len(ties) // 2]), simplex.pivots)
        while simplex.pivots % REFACTOR_INTERVAL and simplex.pivot_basis():
            program.check_deadline()
    raise NumericalError("the simplex method stalled")


class _DualSimplex:
    """The state of the dual simplex method: a basis, its inverse, and the values that go with it."""

    def __init__(self, program: BoxProgram, basis: Indices, x: Vector) -> None:
        self.program, self.basis, self.pivots = program, basis.copy(), 0
        self.x = clip(x, program.lower, program.upper)
        self.lengths = get_row_norms(program.columns)

    def refactor_basis(self) -> None:
        """Recompute all values from the basis, and set each non-basic variable by its reduced cost."""
        program, basis = self.program, self.basis
        self.inverse = invert_basis(program.columns, basis)
        self.dual = self.inverse.solve(program.cost[basis])
        self.reduced = program.price_columns(self.dual)
        self.reduced[basis] = 0
        rounding = EPSILON * (np.abs(program.cost) + self.lengths * get_norm(self.dual))
        sizes, widths = np.abs(self.reduced), program.upper - program.lower
        negligible = TIE_TOLERANCE * sizes.dot(widths) / widths.sum()
        min_factor, max_factor = TIE_ROUNDING_RANGE
        # If the costs are mostly rounding, each new basis redraws their signs: ties widen until that stops.
        min_factor *= 1 + (self.pivots / (len(basis) + REFACTOR_INTERVAL)) ** 2
        self.ties = clip(min_factor * rounding, negligible, max_factor * rounding)
        tied = sizes <= self.ties
        self.x = np.where(tied, self.x, np.where(self.reduced > 0, program.upper, program.lower))
        if np.count_nonzero(tied) > len(basis):
            self._perturb_costs(tied.nonzero()[0])
        for _ in range(2):
            self.x[basis] += self.inverse.express_column(program.rhs - self.x @ program.columns)
        sizes = np.abs(self.x)
        noise = EPSILON * sizes.dot(self.lengths) / len(sizes) ** 0.5
        self.slack = FEASIBILITY_TOLERANCE * sizes.sum() / len(sizes) + noise * self.inverse.get_edge_norms()

    def pivot_basis(self) -> bool:
        """Replace the basic variable that is furthest out of bounds, by steepest edge. False if none is."""
        program, basis, x = self.program, self.basis, self.x
        values = x[basis]
        violations = values - clip(values, program.lower[basis], program.upper[basis])
        violations[np.abs(violations) <= self.slack] = 0
        if not np.count_nonzero(violations):
            return False
        row = int((np.abs(violations) / self.inverse.get_edge_norms()).argmax())
        sign, leaving, edge = np.sign(violations[row]), basis[row], self.inverse.get_edge(row)
        slopes = sign * (program.columns @ edge)
        slopes[basis] = 0
        slopes[np.abs(slopes) <= PIVOT_TOLERANCE * get_norm(edge) * self.lengths] = 0
        flipped, entering = self._run_ratio_test(slopes, abs(violations[row]) - self.slack[row] / 2)

        moves = np.where(slopes[flipped] > 0, program.upper[flipped], program.lower[flipped])
        x[basis] -= self.inverse.express_column((moves - x[flipped]) @ program.columns[flipped])
        x[flipped] = moves
        entry = self.inverse.express_column(to_dense(program.columns[entering : entering + 1])[0])
        bound = (program.upper if sign > 0 else program.lower)[leaving]
        move = (x[leaving] - bound) / entry[row]
        x[basis] -= move * entry
        x[entering] += move
        x[leaving] = bound

        step = abs(self.reduced[entering] / slopes[entering])
        self.reduced += step * slopes
        self.reduced[leaving] = sign * step
        basis[row] = entering
        self.inverse.replace_column(basis, row, entry)
        if step == 0:
            self._perturb_costs(np.append(flipped, leaving))
        self.reduced[basis] = 0
        self.pivots += 1
        return True

    def _run_ratio_test(self, slopes: Vector, excess: float) -> tuple[Indices, int]:
        """The variables whose flips absorb less than `excess`, and the next one, which enters."""
        capacities = slopes * (np.where(slopes > 0, self.program.upper, self.program.lower) - self.x)
        movable = np.flatnonzero(capacities > 0)
        breakpoints = np.abs(self.reduced[movable] / slopes[movable])
        for count in (REFACTOR_INTERVAL, len(movable)):  # Most steps are short, and need no full sort.
            first = find_smallest(breakpoints, count)
            first = movable[first[np.lexsort((-capacities[movable[first]], breakpoints[first]))]]
            stop = int(np.searchsorted(np.cumsum(capacities[first]), excess))
            if stop < len(first):
                return first[:stop], int(first[stop])
        raise InfeasibleBoxError("no point within the bounds satisfies the rows")

    def _perturb_costs(self, tied: Indices) -> None:
        x, program = self.x[tied], self.program
        side = (x >= program.upper[tied]).astype(float) - (x <= program.lower[tied])
        tolerances = np.maximum(self.ties[tied], EPSILON**10)
        self.reduced[tied] = side * COST_PERTURBATION * (1 + hash_indices(tied)) * tolerances
        self.reduced[self.basis] = 0
