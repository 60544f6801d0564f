"""A formulation's optimum, off the clock and by the quickest means.

How it is found does not matter, since the answer is verified on the model as it was written.
"""

import math

from formulations.analysis.context import ModelContext, ReferenceSolution, TimeBudget
from formulations.analysis.mismatch import transfer_solution
from formulations.core.program import Vector
from formulations.core.solution import Solution, Status
from formulations.results.trial import NO_OPTIMUM_STATUSES


def solve_untimed(
    context: ModelContext, budget: TimeBudget, start: Vector | None = None
) -> ReferenceSolution | None:
    if not context.program.is_mip:
        solution = budget.solve_program(context.program, "auto")
        if solution.status == Status.OPTIMAL and (solved := _verify_result(context, solution, budget)):
            return solved
    return _verify_result(context, budget.solve_program(context.program, start=start), budget)


def confirm_optimum(
    winner: ModelContext, other: ModelContext, budget: TimeBudget
) -> ReferenceSolution | None:
    """Solve `other`. An integer model starts from the solution of `winner`, if that is feasible in it."""
    known = None
    if other.program.is_mip and winner.x is not None:
        known = transfer_solution(winner, other, budget.allocate_fraction(0.25)).solved
    solved = solve_untimed(other, budget, known.x if known else None)
    return solved if solved and (solved.x is not None or not known) else known


def _verify_result(context: ModelContext, solution: Solution, budget: TimeBudget) -> ReferenceSolution | None:
    status = solution.status
    # Without its special ordered sets, a program may be unbounded where with them it is not.
    if status in NO_OPTIMUM_STATUSES and not (context.program.sos and status == Status.UNBOUNDED):
        return ReferenceSolution.from_context(context, status)
    if status not in (Status.OPTIMAL, Status.TIME_LIMIT):
        return None
    bound = solution.bound if solution.bound is not None and math.isfinite(solution.bound) else None
    if solution.x is None:
        return None if bound is None else ReferenceSolution.from_context(context, status, bound=bound)
    if (best := context.verify_solution(solution, budget)) is None:
        return None
    return ReferenceSolution.from_context(
        context, status, best, best.value if bound is None and status == Status.OPTIMAL else bound
    )
