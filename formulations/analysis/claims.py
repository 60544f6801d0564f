"""Evidence for or against a solver's claim that a program is infeasible or unbounded.

Presolve is what usually gets such a claim wrong, so only a solve without it confirms one.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from formulations.analysis.reference_solver import SAFE_LOOSE, SAFE_STRICT, TimeBudget, encode_sos_as_binaries
from formulations.core.program import LinearProgram, Vector
from formulations.core.solution import Solution, Status
from formulations.core.verification import VerifiedSolution, round_solution, verify_solution
from formulations.errors import VerificationError

# A ray is followed without limit, so it may leave a row by little more than rounding.
RAY_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ClaimCheck:
    """The status that the evidence supports, and the evidence if that is not the claimed status."""

    status: Status
    evidence: str = ""


def check_infeasible(program: LinearProgram, budget: TimeBudget) -> ClaimCheck:
    """Confirm the claim by a solve without presolve, or refute it by a verified feasible point."""
    status, point = find_feasible_point(program, budget)
    if point is not None:
        evidence = f"it has a verified solution, with an objective of {point.value:.10g}"
        return ClaimCheck(Status.ERROR, evidence)
    if status == Status.INFEASIBLE:
        return ClaimCheck(status)
    return _make_unconfirmed_check(status, "a solve without presolve did not confirm that")


def check_unbounded(program: LinearProgram, budget: TimeBudget) -> ClaimCheck:
    """Confirm the claim by a verified ray and a verified feasible point to start it from.

    With rational data, a ray of the relaxation proves a feasible integer program unbounded (Meyer, 1974).
    """
    status, ray = find_ray(program, budget)
    if status == Status.INFEASIBLE:
        return ClaimCheck(Status.ERROR, "every direction that improves the objective is blocked")
    if ray is None:
        return _make_unconfirmed_check(status, "no ray was found that proves it")
    # In each special ordered set that the ray moves, the point must be zero where the ray is.
    moved_sets = tuple(each for each in program.sos if ray[list(each.columns)].any())
    zero = round_solution(replace(program.relax_integrality(), sos=moved_sets), ray)[1]
    lower = np.where(zero, np.maximum(program.col_lower, 0.0), program.col_lower)
    upper = np.where(zero, np.minimum(program.col_upper, 0.0), program.col_upper)
    status, point = find_feasible_point(replace(program, col_lower=lower, col_upper=upper), budget)
    if point is not None and not ray[zero].any():
        return ClaimCheck(Status.UNBOUNDED)
    return _make_unconfirmed_check(status, "no feasible point was found from which a ray starts")


def find_feasible_point(program: LinearProgram, budget: TimeBudget) -> tuple[Status, VerifiedSolution | None]:
    """The status of the last solve, and a verified feasible point if one is found."""
    feasibility = replace(program, cost=np.zeros_like(program.cost))
    if program.sos:
        feasibility = encode_sos_as_binaries(feasibility, None)
    # Infeasibility at a loose tolerance is the strongest evidence. A point found there may depend on that
    # tolerance or on a big M, and then the stricter solves decide.
    for recipe in (SAFE_LOOSE, "highs", SAFE_STRICT):
        solution = budget.solve_program(feasibility, recipe)
        if solution.x is not None:
            if point := verify_point(program, solution.x[: len(program.cost)], budget):
                return solution.status, point
        elif recipe == SAFE_LOOSE and solution.status != Status.ERROR:
            break
    return solution.status, None


def verify_point(program: LinearProgram, x: Vector, budget: TimeBudget) -> VerifiedSolution | None:
    """None unless `x` is feasible. Nothing is claimed about its objective."""
    with suppress(VerificationError):
        return verify_solution(program, Solution(Status.TIME_LIMIT, x), budget.config.tolerance, 0.0)
    return None


def find_ray(program: LinearProgram, budget: TimeBudget) -> tuple[Status, Vector | None]:
    """A verified direction that improves the objective, and that no row or bound of the relaxation blocks.

    It has the least 1-norm, which makes most entries zero. The status is INFEASIBLE if there is none.
    """
    if not program.cost.any():
        return Status.INFEASIBLE, None
    cone = program.build_recession_cone()
    loss = (-program.cost if program.maximize else program.cost) / np.abs(program.cost).max()
    matrix = sparse.vstack([program.matrix, sparse.csc_array(loss[None])], format="csc")
    upper = np.concatenate([cone.col_upper, -cone.col_lower])  # the direction is the difference of two parts
    shortest = LinearProgram(
        cost=np.ones(len(upper)),
        matrix=sparse.hstack([matrix, -matrix], format="csc"),
        row_lower=np.append(cone.row_lower, -np.inf),
        row_upper=np.append(cone.row_upper, -1.0),
        col_lower=np.zeros(len(upper)),
        col_upper=upper,
        integer=np.zeros(len(upper), bool),
    )
    solution = budget.solve_program(shortest, SAFE_STRICT)
    with suppress(VerificationError):
        parts = verify_solution(shortest, replace(solution, duals=None), RAY_TOLERANCE, 0.0).x
        return solution.status, np.subtract(*np.split(parts, 2))
    return solution.status, None


def _make_unconfirmed_check(status: Status, evidence: str) -> ClaimCheck:
    if status == Status.TIME_LIMIT:
        return ClaimCheck(status, f"{evidence} within the time limit")
    return ClaimCheck(Status.ERROR, evidence)
