"""From a solver's claim about one model to what is established about it."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from formulations.analysis import reference_solver
from formulations.analysis.claims import ClaimCheck, check_infeasible, check_unbounded
from formulations.analysis.reference_solver import STRICT, TimeBudget, complete_solution
from formulations.core.model import CompiledModel
from formulations.core.program import LinearProgram, Vector
from formulations.core.solution import Solution, Status
from formulations.core.verification import MarginalViolationError, VerifiedSolution, verify_solution
from formulations.errors import FormulationsError, UnsupportedError, VerificationError
from formulations.results.metadata import RunConfig
from formulations.results.trial import NO_OPTIMUM_STATUSES, STOPPED_STATUSES, compute_relative_gap
from formulations.tracebacks import format_user_error

# The search for a better solution gets this long, plus as long as the claim took.
REFUTATION_TIMEOUT_S = 1.0


@dataclass(frozen=True)
class VerificationResult:
    """The outcome of checking a claim. All fields but `solution` are those of a Trial."""

    status: Status
    message: str = ""
    objective: float | None = None
    verified: bool = False
    margin: float | None = None
    bound: float | None = None
    gap: float | None = None
    solution: VerifiedSolution | None = None


@dataclass
class _ReferenceCache:
    """What the reference solver has established about a model, so that no solve is made twice."""

    incumbent: VerifiedSolution | None = None
    claims: dict[Status, ClaimCheck] = field(default_factory=dict)
    relaxations: dict[str, VerifiedSolution | None] = field(default_factory=dict)
    """The optimum without integrality, by the recipe that was tried."""


@dataclass(frozen=True, eq=False)
class SolutionVerifier:
    """Checks the solutions of one model. A claim without a proof is given to the reference solver."""

    model: CompiledModel
    check: Callable[[Any], Any] | None
    """The problem's check of the solved model, bound to the raw data."""
    tolerance: float
    mip_gap: float
    time_limit: float = math.inf
    """For all the reference solves that one claim needs."""
    refute: bool = True
    """Whether `verify_claim` searches for a solution that is better than a claimed integer optimum.
    After a repair it always does."""
    _cache: _ReferenceCache = field(default_factory=_ReferenceCache, repr=False, kw_only=True)
    """Shared with the copies that `dataclasses.replace` makes."""

    @property
    def relaxation(self) -> VerifiedSolution | None:
        """The optimum without integrality, if the reference solver can prove one."""
        return self._solve_relaxation("highs", None, self._create_budget())

    def verify_solution(self, solution: Solution) -> VerifiedSolution:
        """Check `solution` against the program, then against the raw data. Raises VerificationError."""
        return self._verify_point(solution, self._create_budget())

    def verify_claim(self, solution: Solution) -> VerificationResult:
        """Check a claim of any status. A failed check is a result too, never an exception."""
        program, status, budget = self._program, solution.status, self._create_budget()
        if status in NO_OPTIMUM_STATUSES:
            return self._verify_no_optimum(solution, budget)
        has_bound = program.is_mip and math.isfinite(solution.bound or 0.0)
        result = VerificationResult(status, solution.message, bound=solution.bound if has_bound else None)
        is_stopped = status in (*STOPPED_STATUSES, Status.ITERATION_LIMIT)
        if not (status == Status.OPTIMAL or (is_stopped and program.is_mip and solution.x is not None)):
            return result
        if solution.x is not None and solution.x.shape == program.cost.shape:
            result = replace(result, objective=program.evaluate_objective(solution.x))
        try:
            return self._verify_feasible_claim(result, solution, budget)
        except UnsupportedError as error:
            return replace(result, status=Status.UNSUPPORTED, message=str(error), objective=None)
        except FormulationsError as error:
            return replace(result, message=str(error))

    @property
    def _program(self) -> LinearProgram:
        return self.model.program

    def _create_budget(self) -> TimeBudget:
        return TimeBudget(RunConfig(tolerance=self.tolerance, mip_gap=self.mip_gap), self.time_limit)

    def _verify_no_optimum(self, solution: Solution, budget: TimeBudget) -> VerificationResult:
        status, claims = solution.status, self._cache.claims
        if status not in claims:
            check = check_infeasible if status == Status.INFEASIBLE else check_unbounded
            claims[status] = check(self._program, budget)
        evidence = claims[status].evidence
        message = f"The solver called it {status}, but {evidence}." if evidence else solution.message
        return VerificationResult(claims[status].status, message)

    def _verify_feasible_claim(
        self, result: VerificationResult, solution: Solution, budget: TimeBudget
    ) -> VerificationResult:
        point, is_mip = self._verify_point(solution, budget), self._program.is_mip
        result = replace(result, objective=point.value, verified=True, margin=point.margin, solution=point)
        if is_mip and (self.refute or point.is_repaired) and solution.status == Status.OPTIMAL:
            seconds = min(budget.remaining_s, REFUTATION_TIMEOUT_S + (solution.seconds or 0.0))
            self._refute_optimum(point, replace(budget, seconds=seconds))
        if result.bound is not None:
            return replace(result, gap=compute_relative_gap(point.value, result.bound))
        if solution.status != Status.OPTIMAL or (solution.duals is not None and not is_mip):
            return result
        if is_mip or (relaxation := self._solve_relaxation("highs", None, budget)) is None:
            message = "The solver gave no duals or bound, so only agreement shows this is optimal."
            return replace(result, message=message)
        point.require_objective(relaxation.value, "the optimum that HiGHS proves for the same model")
        return result

    def _verify_point(self, solution: Solution, budget: TimeBudget) -> VerifiedSolution:
        """Repair a solution that misses by a solver's tolerance. Names are made only for a failure."""
        point = None
        with suppress(VerificationError):
            try:
                point = verify_solution(self._program, solution, self.tolerance, self.mip_gap)
            except MarginalViolationError:
                point = self._repair_solution(solution, budget)
        if point is None:
            point = verify_solution(self._program, solution, self.tolerance, self.mip_gap, self.model.names)
        if self.check is not None:
            self._verify_against_data(self.check, point, solution.bound)
        return point

    def _repair_solution(self, solution: Solution, budget: TimeBudget) -> VerifiedSolution | None:
        program = self._program
        assert solution.x is not None
        claimed = program.evaluate_objective(solution.x)
        if not program.is_mip:
            if optimum := self._solve_relaxation(STRICT, solution.x, budget):
                optimum.require_objective(claimed, "the solver's")
            return optimum and replace(optimum, duals=None if solution.duals is None else optimum.duals)
        if (x := complete_solution(program, solution.x, budget)) is None:
            return None
        bound = solution.bound
        if solution.status == Status.OPTIMAL and (bound is None or not math.isfinite(bound)):
            bound = (max if program.maximize else min)(claimed, program.evaluate_objective(x))
        point = verify_solution(program, replace(solution, x=x, bound=bound), self.tolerance, self.mip_gap)
        return replace(point, is_repaired=True)

    def _solve_relaxation(
        self, recipe: str, start: Vector | None, budget: TimeBudget
    ) -> VerifiedSolution | None:
        """A solution that misses by the solver's tolerance is solved again at strict tolerances."""
        program, relaxations = self._program.relax_integrality(), self._cache.relaxations
        if recipe not in relaxations:
            solution, relaxations[recipe] = budget.solve_program(program, recipe, start), None
            with suppress(VerificationError):
                try:
                    if solution.duals is not None:
                        relaxations[recipe] = verify_solution(program, solution, self.tolerance, 0.0)
                except MarginalViolationError:
                    relaxations[recipe] = self._solve_relaxation(STRICT, solution.x, budget)
        return relaxations[recipe]

    def _verify_against_data(
        self, check: Callable[[Any], Any], point: VerifiedSolution, bound: float | None
    ) -> None:
        try:
            attained = check(self.model.load_solution(point.x, point.duals))
            if isinstance(attained, np.ndarray | np.generic):
                attained = bool(attained.all()) if attained.dtype == bool else attained.item()
            if not isinstance(attained, Real | None):
                attained = float(attained)
        except UnsupportedError:
            raise
        except Exception as error:
            cause = format_user_error(error)
            raise VerificationError(f"The problem's check rejected the answer: {cause}") from error
        if attained is False:
            raise VerificationError("The problem's check rejected the answer.")
        if attained is not None and attained is not True:
            # A suboptimal integer solution may leave slack in the model that the raw data does not have.
            ends = [point.value, bound if bound is not None and math.isfinite(bound) else point.value]
            if not (self._program.is_mip and min(ends) <= float(attained) <= max(ends)):
                point.require_objective(float(attained), "the value recomputed from the raw data")

    def _refute_optimum(self, point: VerifiedSolution, budget: TimeBudget) -> None:
        """One search serves all later claims, unless one of them is better than what it found."""
        incumbent = self._cache.incumbent
        if incumbent is None or self._is_better(point, incumbent):
            found = self._search_solution(point.x, budget)
            incumbent = self._cache.incumbent = found if found and self._is_better(found, point) else point
        if self._is_better(incumbent, point):
            raise VerificationError(
                f"The solver called {point.value:.10g} optimal, but a verified solution reaches "
                f"{incumbent.value:.10g}. A very large M or very small costs can mislead a solver."
            )

    def _search_solution(self, start: Vector, budget: TimeBudget) -> VerifiedSolution | None:
        x = reference_solver.find_better_solution(self._program, start, budget)
        with suppress(VerificationError):  # the search may have used all of `budget`, and a repair needs time
            return replace(self, check=None)._verify_point(Solution(Status.TIME_LIMIT, x), replace(budget))
        return None

    def _is_better(self, first: VerifiedSolution, second: VerifiedSolution) -> bool:
        gain = first.value - second.value if self._program.maximize else second.value - first.value
        return gain > self.mip_gap * abs(second.value) + first.margin + second.margin
