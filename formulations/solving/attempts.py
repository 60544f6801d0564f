"""Solve a compiled model, verify the claim, and retry once on safe settings if it fails its check."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import Any

from formulations.analysis.reference_solver import SAFE, SAFE_LOOSE
from formulations.analysis.verifier import SolutionVerifier, VerificationResult
from formulations.core.conditioning import is_well_scaled
from formulations.core.model import CompiledModel
from formulations.core.solution import Solution, Status
from formulations.errors import NoOptimumError, UnsupportedError
from formulations.redaction import redact_argument, redact_secrets
from formulations.results.trial import NO_OPTIMUM_STATUSES
from formulations.rewrites.fallback import add_fallbacks
from formulations.rewrites.recipe import Recipe, resolve_recipe
from formulations.solvers.protocol import Settings, Solver, solve_timed
from formulations.solving.result import SolveResult

# Without presolve, confirming that an integer model is infeasible may never end.
MAX_CHECK_S = 300.0
# An incumbent that arrives at the time limit may still need a repair, with its integers fixed.
REPAIR_S = 1.0
# An oversized big-M is the usual reason that a solution fails verification. HiGHS takes no SOS.
SAFE_REWRITES = ("binarize", "tighten")
LIMIT_STATUSES = (Status.TIME_LIMIT, Status.ITERATION_LIMIT)


def solve_model(
    model: CompiledModel,
    check: Callable[[Any], Any] | None,
    solver: Solver,
    settings: Settings,
    tolerance: float,
) -> SolveResult:
    """Return the verified optimum, or raise NoOptimumError. `settings.time_limit` covers every step."""
    start_time = perf_counter()
    verifier = SolutionVerifier(model, check, tolerance, settings.mip_gap)

    def run_attempt(solver: Solver, settings: Settings) -> tuple[Solution, VerificationResult]:
        attempt_start = perf_counter()
        solution = solve_timed(solver, model.program, settings)
        solution = replace(solution, recipe=redact_argument(solution.recipe or solver.name))
        check_s = min(settings.deduct_time(attempt_start).time_limit, MAX_CHECK_S)
        if solution.status in LIMIT_STATUSES:
            return solution, _verify_incumbent(replace(verifier, time_limit=REPAIR_S), solution, settings)
        refute = model.program.is_mip and _needs_second_search(model, solution)
        return solution, replace(verifier, time_limit=check_s, refute=refute).verify_claim(solution)

    solution, verification = run_attempt(add_fallbacks(solver), settings)
    if _get_status(verification) == Status.ERROR:
        backend = resolve_recipe(SAFE_LOOSE if solution.status == Status.INFEASIBLE else SAFE)
        safe_solver = add_fallbacks(Recipe(SAFE_REWRITES, backend.name).create_solver(backend))
        failure, first_s = _describe_failure(solution, verification), perf_counter() - start_time
        with suppress(UnsupportedError):
            notes = (*solution.notes, f"{failure} The model was solved again without presolve.")
            solution, verification = run_attempt(safe_solver, settings.deduct_time(start_time))
            solution = replace(solution, notes=notes, seconds=first_s + (solution.seconds or 0.0))
    result = _build_result(model, solution, verification)
    if result is None or result.status != Status.OPTIMAL:
        message = " ".join([*solution.notes, _describe_failure(solution, verification)])
        raise NoOptimumError(redact_secrets(message), _get_status(verification), result)
    return result


def _needs_second_search(model: CompiledModel, solution: Solution) -> bool:
    """Whether there is cause to doubt an integer optimum. A repaired solution is always doubted."""
    if solution.bound is None:
        return True
    return not (is_well_scaled(model.program) if solution.well_scaled is None else solution.well_scaled)


def _verify_incumbent(
    verifier: SolutionVerifier, solution: Solution, settings: Settings
) -> VerificationResult:
    """The better of the solver's incumbent and the start, which a solver may ignore or have no time for."""
    result = verifier.verify_claim(solution)
    if settings.start is None:
        return result
    start = verifier.verify_claim(replace(solution, x=settings.start))
    sense = -1 if verifier.model.program.maximize else 1
    verified = [(sense * each.solution.value, each) for each in (result, start) if each.solution]
    return min(verified, key=lambda pair: pair[0])[1] if verified else result


def _get_status(verification: VerificationResult) -> Status:
    is_rejected = verification.status == Status.OPTIMAL and not verification.verified
    return Status.ERROR if is_rejected else verification.status


def _build_result(
    model: CompiledModel, solution: Solution, verification: VerificationResult
) -> SolveResult | None:
    if (point := verification.solution) is None:
        return None
    return SolveResult(
        status=verification.status,
        objective=point.value,
        bound=verification.bound if model.program.is_mip else point.value,
        gap=verification.gap,
        solver=solution.recipe,
        solve_s=solution.seconds or 0.0,
        iterations=solution.iterations,
        nodes=solution.nodes,
        notes=tuple(map(redact_secrets, solution.notes)),
        model=model,
        point=point,
        explanations=solution.explanations,
    )


def _describe_failure(solution: Solution, verification: VerificationResult) -> str:
    status, solver = verification.status, solution.recipe
    if status in NO_OPTIMUM_STATUSES:
        summary = f"The model is {status}, according to {solver}. To see why, run `formulations diagnose`."
    elif status == Status.OPTIMAL:
        summary = f"The answer from {solver} failed verification."
    else:
        summary = f"{solver} stopped without an optimum ({status.replace('_', ' ')})."
    if verification.solution is not None:
        gap = "" if verification.gap is None else f" and a gap of {verification.gap:.3g}"
        summary += (
            f" Its incumbent has objective {verification.solution.value:.10g}{gap}. To accept it, pass"
            " allow_incumbent=True, or --allow-incumbent to the command."
        )
    return f"{summary} {verification.message}".strip()
