"""What `auto` does with a linear program: a route if the structure suggests one, or else the probe."""

from dataclasses import replace
from time import perf_counter

from formulations.core.program import LinearProgram
from formulations.core.solution import Solution, Status
from formulations.core.verification import SOLVER_TOLERANCE, MarginalViolationError, verify_solution
from formulations.errors import UnsupportedError, VerificationError
from formulations.rewrites.auto.choice import record_choice
from formulations.rewrites.auto.presolved import PRESOLVE_RULE_OFF, PresolvedHighs
from formulations.rewrites.auto.probe import IPX, SIMPLEX, Method, choose_method
from formulations.rewrites.auto.structure import Route, generate_routes
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers.highs import Highs
from formulations.solvers.protocol import Settings

# Below this many nonzeros, HiGHS's default takes about as long as choosing another recipe would.
MIN_NONZEROS = 10_000


def solve_linear_program(program: LinearProgram, settings: Settings) -> Solution:
    """Choose a recipe and solve. The solution's `recipe` and `explanations` say what ran, and why."""
    start_time = perf_counter()
    if settings.start is not None:
        reason = "HiGHS's simplex can use the warm start."
    elif program.size.nonzeros < MIN_NONZEROS:
        reason = f"With {program.size.nonzeros:,} nonzeros, the model is too small for a choice to pay."
    else:
        solution = _solve_with_best_route(program, settings)
        if solution.status != Status.ERROR:
            return solution
        reason = f"The first choice, {solution.recipe}, found no optimum that holds, so HiGHS's default ran."
        settings = settings.deduct_time(start_time)
    return record_choice(Highs().load(program, settings)(), "highs", reason)


def _solve_with_best_route(program: LinearProgram, settings: Settings) -> Solution:
    start_time = perf_counter()
    for route in generate_routes(program):
        try:
            solution = _solve_route(route, settings.deduct_time(start_time))
        except UnsupportedError:
            continue
        # Infeasibility and unboundedness are left to a solve of the model as written.
        is_usable = solution.status == Status.TIME_LIMIT or _is_optimal(program, solution)
        return solution if is_usable else replace(solution, status=Status.ERROR)
    return _solve_with_probe(program, settings.deduct_time(start_time))


def _solve_route(route: Route, settings: Settings) -> Solution:
    rewrites, rewritten = route.reformulation.rewrites, route.reformulation.rewritten
    if route.recipe is None:
        solution = _solve_with_probe(rewritten.program, settings)
    else:
        solution = resolve_recipe(route.recipe).load(rewritten.program, settings)()
        solution = replace(solution, recipe=route.recipe, explanations=())
    x, duals = (None, None) if solution.x is None else rewritten.restore_solution(solution.x, solution.duals)
    return record_choice(
        replace(solution, x=x, duals=duals), "+".join([*rewrites, solution.recipe]), route.reason
    )


def _is_optimal(program: LinearProgram, solution: Solution) -> bool:
    """Whether `solution` verifies, or is so close that the caller's verification can repair it."""
    if solution.status != Status.OPTIMAL:
        return False
    try:
        verify_solution(program, solution, SOLVER_TOLERANCE, 0.0)
    except VerificationError as error:
        return isinstance(error, MarginalViolationError)
    return True


def _solve_with_probe(program: LinearProgram, settings: Settings) -> Solution:
    """The status is ERROR wherever HiGHS's default must settle it."""
    presolved, method = PresolvedHighs(program, settings), Method(SIMPLEX, "Presolve ended the solve.")
    if presolved.has_reduced_program:
        method = choose_method(presolved)
        if method.name == IPX:
            presolved.run_ipx()
        else:
            presolved.run_simplex()
    solution = presolved.restore_solution()
    # IPX infers these statuses from diverging iterates, and dropped coefficients may be their cause.
    has_no_optimum = solution.status in (Status.INFEASIBLE, Status.UNBOUNDED)
    if has_no_optimum and (method.name == IPX or presolved.has_dropped_entries):
        solution = replace(solution, status=Status.ERROR)
    return record_choice(solution, f"{method.name}:presolve_rule_off={PRESOLVE_RULE_OFF}", method.reason)
