"""Checks of a solver's claim that use only the program, never the solver's own figures.

Each test is relative to the terms that it sums, so the verdict does not change with the units of the data.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from formulations.core.program import LinearProgram, Names, Vector
from formulations.core.scales import NEGLIGIBLE_RATIO, ROUNDOFF_TOLERANCE, MatrixEntries, Scales
from formulations.core.solution import Solution, Status
from formulations.errors import VerificationError

# Every MIP solver's default tolerance for integrality, and for a zero in an SOS, is at most this.
INTEGRALITY_TOLERANCE = 1e-5
# Ten times the loosest default primal or dual feasibility tolerance of any solver.
SOLVER_TOLERANCE = 1e-5


class MarginalViolationError(VerificationError):
    """A violation that is within a solver's absolute tolerances. Solving again may repair it."""


@dataclass(frozen=True)
class VerifiedSolution:
    """A verified objective. Another value within `margin` of it is the same value."""

    value: float
    margin: float
    x: Vector = field(compare=False, repr=False)
    """The point that was verified: its integer columns are rounded, and it is within its bounds."""
    duals: Vector | None = field(default=None, compare=False, repr=False)
    is_repaired: bool = field(default=False, compare=False, repr=False)

    def require_objective(self, other: float, description: str) -> None:
        if not abs(other - self.value) <= self.margin:
            raise VerificationError(f"The objective is {self.value:.10g}, but {description} is {other:.10g}.")


def verify_solution(
    program: LinearProgram, solution: Solution, tolerance: float, mip_gap: float, names: Names | None = None
) -> VerifiedSolution:
    """Check feasibility and, for a claim of optimality, the duals or the bound that prove it.

    Raises VerificationError, which calls rows and columns by `names`, or else by their numbers.
    """
    raw_x = _require_vector(solution.x, len(program.cost), "solution")
    checker = _OptimalityChecker(program, MatrixEntries(program.matrix), tolerance, names)
    x, scales = checker.check_primal(raw_x)
    duals, margin = solution.duals, _compute_margin(program, x, scales, tolerance)
    optimum = VerifiedSolution(program.evaluate_objective(x), margin, x, duals)
    if program.is_mip:
        _check_bound(program, solution, optimum, mip_gap)
    elif duals is not None:
        checker.check_dual(optimum, _require_vector(duals, len(program.row_lower), "duals"))
    return optimum


def round_solution(program: LinearProgram, x: Vector) -> tuple[Vector, NDArray[np.bool_]]:
    """Return the point nearest `x` that satisfies integrality and each SOS, and the columns this fixes."""
    point, fixed = np.where(program.integer, np.round(x) + 0.0, x), program.integer.copy()
    for sos in program.sos:
        columns = list(sos.columns)
        first = int(np.convolve(np.abs(x[columns]), np.ones(sos.level), "valid").argmax())
        others = columns[:first] + columns[first + sos.level :]
        point[others], fixed[others] = 0.0, True
    return point, fixed


@dataclass(frozen=True, eq=False)
class _OptimalityChecker:
    """The primal and dual tests of one program, with what they share."""

    program: LinearProgram
    entries: MatrixEntries
    tolerance: float
    names: Names | None

    def check_primal(self, raw_x: Vector) -> tuple[Vector, Scales]:
        """Return `raw_x` rounded and clipped to its bounds, with its scales. Raises if that is infeasible."""
        program, sizes = self.program, self.entries.sizes
        rounded, fixed = self._check_integrality(raw_x)
        clipped = np.clip(rounded, program.col_lower, program.col_upper)
        x, excess = np.where(fixed, rounded, clipped), np.abs(rounded - clipped)
        # A column that is fixed or at a bound is exact. It moves to the right-hand side, where a big M
        # cancels and so does not widen the tolerance.
        is_exact = fixed | (x == program.col_lower) | (x == program.col_upper)
        activity, values = program.matrix @ x, np.abs(x)
        violation = np.maximum(program.row_lower - activity, activity - program.row_upper)
        side = np.where(violation == activity - program.row_upper, program.row_upper, program.row_lower)
        side = np.where(np.isfinite(side), side, 0.0)
        constant, noise = np.abs(side), ROUNDOFF_TOLERANCE * np.abs(side)
        if (exact_part := x * is_exact).any():
            constant = np.abs(side - program.matrix @ exact_part)
            noise = noise + ROUNDOFF_TOLERANCE * (sizes @ np.abs(exact_part))
        terms = sizes @ (values * ~is_exact) + constant
        scales = Scales(self.entries, values, terms, -violation, constant > noise / NEGLIGIBLE_RATIO, fixed)
        for units, typical in scales.propagate_scales((program.col_lower, program.col_upper), self.tolerance):
            allowed = np.where(fixed, INTEGRALITY_TOLERANCE, self.tolerance * (values + units))
            column = _find_worst_violation(excess, allowed)
            row = _find_worst_violation(violation, self.tolerance * (terms + typical) + noise)
            if column is None and row is None:
                return x, scales
        error = MarginalViolationError if self._is_nearly_feasible(raw_x, fixed) else VerificationError
        if column is not None:
            name = self._get_column_name(column)
            raise error(f"Variable {name} is outside its bounds by {excess[column]:.3g}.")
        assert row is not None
        cause = self._describe_big_m(row, violation[row], fixed) if error is MarginalViolationError else ""
        raise error(f"Constraint {self._get_row_name(row)} is violated by {violation[row]:.3g}{cause}.")

    def check_dual(self, optimum: VerifiedSolution, raw_duals: Vector) -> None:
        """A positive multiplier requires a finite lower bound, and a negative one a finite upper bound.

        The gap between the primal and dual objectives is then Σ multiplier * distance to that bound.
        """
        program, x = self.program, optimum.x
        sense = -1.0 if program.maximize else 1.0
        cost, raw_duals = sense * program.cost, sense * raw_duals
        row_distance = program.matrix @ x - np.where(raw_duals > 0, program.row_lower, program.row_upper)
        duals = np.where(np.isinf(row_distance), 0.0, raw_duals)
        reduced = cost - duals @ program.matrix
        distance = x - np.where(reduced > 0, program.col_lower, program.col_upper)
        terms = np.abs(cost) + np.abs(duals) @ self.entries.sizes

        def find_dual_violation(row_allowed: Vector, allowed: Vector) -> str | None:
            # A multiplier within the tolerance of zero counts as zero, however far away its bound is.
            gap = 0.0
            for description, name, multiplier, threshold, distances in (
                ("dual of constraint", self._get_row_name, raw_duals, row_allowed, row_distance),
                ("reduced cost of variable", self._get_column_name, reduced, allowed, distance),
            ):
                k = _find_worst_violation(np.abs(multiplier) * np.isinf(distances), threshold)
                if k is not None:
                    return f"The {description} {name(k)} has the wrong sign, by {abs(multiplier[k]):.3g}."
                is_nonzero = np.abs(multiplier) > threshold
                gap += float(multiplier[is_nonzero] @ distances[is_nonzero])
            if abs(gap) <= optimum.margin:
                return None
            proven = optimum.value - sense * gap
            return (
                f"The objective is {optimum.value:.10g}, but the bound that the duals prove is {proven:.10g}."
            )

        if find_dual_violation(np.zeros(len(duals)), self.tolerance * terms) is None:
            return
        slack, exact = np.abs(reduced) * (distance == 0), np.zeros(len(duals), bool)
        scales = Scales(MatrixEntries(program.matrix.T), np.abs(duals), terms, slack, cost != 0, exact)
        for units, typical in scales.propagate_scales((), self.tolerance):
            message = find_dual_violation(self.tolerance * units, self.tolerance * (terms + typical))
            if message is None:
                return
        loose_violation = find_dual_violation(SOLVER_TOLERANCE * (1 + units), SOLVER_TOLERANCE * (1 + terms))
        raise (VerificationError if loose_violation else MarginalViolationError)(message)

    def _check_integrality(self, x: Vector) -> tuple[Vector, NDArray[np.bool_]]:
        point, fixed = round_solution(self.program, x)
        if (j := _find_worst_violation(np.abs(x - point), np.full(len(x), INTEGRALITY_TOLERANCE))) is None:
            return point, fixed
        for sos in self.program.sos:
            used = [k for k in sos.columns if abs(x[k]) > INTEGRALITY_TOLERANCE]
            if j in used and sos.columns.index(used[-1]) - sos.columns.index(used[0]) >= sos.level:
                both = f"{self._get_column_name(used[0])} and {self._get_column_name(used[-1])}"
                raise VerificationError(f"The SOS{sos.level} {sos.name} forbids {both} to both be nonzero.")
        raise VerificationError(f"Variable {self._get_column_name(j)} is {x[j]:.10g}, not an integer.")

    def _is_nearly_feasible(self, x: Vector, fixed: NDArray[np.bool_]) -> bool:
        program, sizes = self.program, np.abs(x) + fixed  # GLPK reports its integers rounded
        return all(
            (np.maximum(lower - value, value - upper) <= SOLVER_TOLERANCE * (1 + size)).all()
            for value, lower, upper, size in (
                (x, program.col_lower, program.col_upper, sizes),
                (program.matrix @ x, program.row_lower, program.row_upper, self.entries.sizes @ sizes),
            )
        )

    def _describe_big_m(self, row: int, violation: float, fixed: NDArray[np.bool_]) -> str:
        """The end of the sentence, if a large coefficient let the solver's tolerance open this row."""
        sizes = self.entries.sizes[[row]].toarray()[0]
        j = int(np.argmax(sizes * fixed))
        if not fixed[j] or NEGLIGIBLE_RATIO * sizes[j] < max(violation, sizes[sizes > 0].min()):
            return ""
        return (
            f" once {self._get_column_name(j)} is rounded. Its M of {sizes[j]:.3g} is too large for the "
            "solver's tolerance: use the smallest M that is valid"
        )

    def _get_row_name(self, i: int) -> str:
        return self.names.rows[i] if self.names else f"number {i}"

    def _get_column_name(self, j: int) -> str:
        return self.names.columns[j] if self.names else f"number {j}"


def _require_vector(values: Vector | None, length: int, name: str) -> Vector:
    if values is None or np.shape(values) != (length,) or not np.isfinite(values).all():
        raise VerificationError(f"The solver did not return {length} finite numbers as its {name}.")
    return np.asarray(values, dtype=float)


def _find_worst_violation(excess: Vector, allowed: Vector) -> int | None:
    """Return the index of the largest `excess` above `allowed`, or None."""
    return int(np.argmax(np.where(over, excess, -np.inf))) if (over := excess > allowed).any() else None


def _compute_margin(program: LinearProgram, x: Vector, scales: Scales, tolerance: float) -> float:
    """Relative to the objective; near zero, as in an exact fit, relative to one typical term of it."""
    cost_sizes = np.abs(program.cost)
    terms = cost_sizes * np.where(scales.exact, 1.0, scales.units)
    terms = terms[terms > 0] if terms.any() else cost_sizes[cost_sizes > 0]
    typical = float(np.median(terms)) if terms.size else 1.0
    summed = cost_sizes @ np.abs(x) + typical * len(terms) + abs(program.offset)
    scale = max(abs(float(program.cost @ x)), min(typical, 1.0))
    return float(tolerance * scale + ROUNDOFF_TOLERANCE * summed)


def _check_bound(
    program: LinearProgram, solution: Solution, optimum: VerifiedSolution, mip_gap: float
) -> None:
    if solution.bound is None or not math.isfinite(solution.bound):
        return
    assert solution.x is not None
    shortfall = solution.bound - optimum.value if program.maximize else optimum.value - solution.bound
    allowed = mip_gap * abs(optimum.value) if solution.status == Status.OPTIMAL else np.inf
    rounding_change = abs(program.evaluate_objective(solution.x) - optimum.value)
    if not -optimum.margin - rounding_change <= shortfall <= allowed + optimum.margin:
        raise VerificationError(
            f"The objective is {optimum.value:.10g}, but the solver's bound of {solution.bound:.10g} "
            + ("lies on the wrong side of it." if shortfall < 0 else f"leaves a gap above {mip_gap:g}.")
        )
