"""Where two formulations differ: the feasibility and objective of one's solution in the other.

The variables that they share by name and index are fixed, and the other's own variables are solved for.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np

from formulations.analysis import violations
from formulations.analysis.context import MAX_REPORTED_NAMES, ModelContext, ReferenceSolution, TimeBudget
from formulations.core.model import get_family_name
from formulations.core.program import Vector
from formulations.core.solution import Solution, Status
from formulations.core.verification import SOLVER_TOLERANCE
from formulations.results.findings import Mismatch, ObjectiveTerm, Violation


@dataclass(frozen=True, eq=False)
class TransferResult:
    """A solution transferred to another formulation. A field is None if it was not established."""

    mismatch: Mismatch | None = None
    solved: ReferenceSolution | None = None
    """The solution as a verified one of the other formulation."""


def transfer_solution(source: ModelContext, target: ModelContext, budget: TimeBudget) -> TransferResult:
    assert source.x is not None
    if (own := source.verify_solution(Solution(Status.CUT_OFF, source.x), budget)) is None:
        return TransferResult()  # a solver error, not a model error
    x, tolerance = own.x, budget.config.tolerance
    make_mismatch = partial(Mismatch, source.job, source.name, target.name, own.value)
    if source.sense != target.sense:
        return TransferResult(make_mismatch("opposed"))
    values = dict(zip(source.model.names.columns, x.tolist(), strict=True))
    names = target.model.names.columns
    shared = np.flatnonzero([name in values for name in names])
    if not shared.size:
        return TransferResult(make_mismatch("unrelated"))
    shared_values = np.array([values[names[j]] for j in shared.tolist()])
    restricted = violations.fix_columns(target.program, shared, shared_values)
    best = budget.allocate_fraction(0.5).solve_program(restricted)
    point = best.x if best.x is not None else violations.minimize_violation(restricted, budget)
    if point is None:
        return TransferResult()
    if violated := _find_violations(target, point, tolerance):
        reported = tuple(violated[:MAX_REPORTED_NAMES])
        missing = _find_missing_variables(values, target, tolerance)
        mismatch = make_mismatch("forbidden", breaches=reported, count=len(violated), missing=missing)
        return TransferResult(mismatch)
    if (other := target.verify_solution(Solution(Status.CUT_OFF, point), budget)) is None:
        return TransferResult()
    solved = ReferenceSolution.from_context(target, Status.CUT_OFF, other)
    if abs(other.value - own.value) <= own.margin + other.margin:
        return TransferResult(make_mismatch("accepted"), solved)
    if best.status != Status.OPTIMAL:  # its own variables might still improve the objective
        return TransferResult(solved=solved)
    terms = _find_differing_terms(source, x, target, other.x, tolerance)
    reported_terms = tuple(terms[:MAX_REPORTED_NAMES])
    mismatch = make_mismatch("priced", terms=reported_terms, count=len(terms), other_objective=other.value)
    return TransferResult(mismatch, solved)


def _find_violations(context: ModelContext, x: Vector, tolerance: float) -> list[Violation]:
    program, names = context.program, context.model.names
    fraction = np.where(program.integer, np.abs(x - np.round(x)), 0.0)
    allowed = tolerance * (1 + np.abs(x))
    found = []
    for label, amounts, threshold in (
        ("the lower bound of {}", program.col_lower - x, allowed),
        ("the upper bound of {}", x - program.col_upper, allowed),
        ("the integrality of {}", fraction, SOLVER_TOLERANCE),
    ):
        found += violations.list_violations(np.where(amounts > threshold, amounts, 0.0), names.columns, label)
    return found + violations.list_violations(-violations.compute_slacks(program, x, tolerance), names.rows)


def _find_missing_variables(
    values: dict[str, float], target: ModelContext, tolerance: float
) -> tuple[str, ...]:
    present = set(target.model.names.columns)
    families = set(map(get_family_name, present))
    used = (name for name, value in values.items() if abs(value) > tolerance and name not in present)
    return tuple(name for name in used if get_family_name(name) in families)[:MAX_REPORTED_NAMES]


def _find_differing_terms(
    source: ModelContext, x: Vector, target: ModelContext, y: Vector, tolerance: float
) -> list[ObjectiveTerm]:
    """The parts of the two objectives that differ, largest difference first."""
    shared = set(source.model.names.columns).intersection(target.model.names.columns)
    own, other = _split_objective(source, x, shared), _split_objective(target, y, shared)
    terms = [ObjectiveTerm(name, own[name], other[name]) for name in {**own, **other}]
    differing = [t for t in terms if abs(t.own - t.other) > tolerance * max(abs(t.own), abs(t.other))]
    return sorted(differing, key=lambda term: -abs(term.own - term.other))


def _split_objective(context: ModelContext, x: Vector, shared: set[str]) -> dict[str, float]:
    """Each shared variable's term of the objective, and the sum for each family of the rest."""
    terms, names = context.program.cost * x, context.model.names.columns
    parts: dict[str, float] = defaultdict(float, {"the constant": context.program.offset})
    for j in np.flatnonzero(terms).tolist():
        parts[names[j] if names[j] in shared else get_family_name(names[j])] += float(terms[j])
    return parts
