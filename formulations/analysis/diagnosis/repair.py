"""A change of few right-hand sides and bounds that makes an infeasible program feasible.

Any repair changes a member of every conflict. So a hitting set of the known conflicts is made elastic, and
the search either finds a conflict that it misses, or the least change of its members. (The implicit hitting
set method: Parker and Ryan, "Finding the minimum weight IIS cover of an infeasible system", 1996.)
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

import numpy as np

from formulations.analysis.claims import verify_point
from formulations.analysis.diagnosis.naming import MemberNames
from formulations.analysis.diagnosis.reduction import Subsystem, check_feasibility
from formulations.analysis.diagnosis.search import encode_sos, find_subsystem
from formulations.analysis.diagnosis.suspects import compute_change_costs
from formulations.analysis.diagnosis.system import ConstraintSystem
from formulations.analysis.reference_solver import TimeBudget
from formulations.core.program import BOUND_TOLERANCE, Indices, Vector
from formulations.core.verification import round_solution

# With more conflicts than this, one solve with every member elastic is cheaper than a search for each.
MAX_CONFLICT_COUNT = 25
# A change is weighted by the inverse of its side, within a range that HiGHS's tolerances resolve.
MIN_WEIGHT, MAX_WEIGHT, ZERO_SIDE_WEIGHT = 1e-4, 1e2, 1e3
# A new side is rounded outwards. An equality may have no room for that, so it keeps more digits.
INEQUALITY_DIGITS, EQUALITY_DIGITS = 6, 10
# A solver's value is first rounded to this many digits, so that 70.00000000000001 becomes 70.
RELIABLE_DIGITS = 13


@dataclass(frozen=True, eq=False)
class Repair:
    """New sides for `members`, with which the program has a verified solution."""

    members: Indices
    old_sides: Vector
    new_sides: Vector


def find_repair(
    names: MemberNames, first: Subsystem | None, budget: TimeBudget
) -> tuple[Repair | None, list[Subsystem]]:
    """The repair, and the conflicts that were found on the way, starting with `first`."""
    system, search_budget = names.system, budget.allocate_fraction(0.7)
    subsystems: list[Subsystem] = []
    costs: list[Vector] = []
    subsystem = first
    while subsystem and len(subsystem.members) and len(subsystems) < MAX_CONFLICT_COUNT:
        subsystems.append(subsystem)
        costs.append(compute_change_costs(names, subsystem))
        elastic = select_hitting_set([each.members for each in subsystems], costs)
        if len(elastic) == 1 and (repair := _repair_global_row(system, subsystem, elastic, budget)):
            return repair, subsystems
        new_sides = np.array([_estimate_new_side(system, member, subsystems) for member in elastic])
        subsystem, x = find_subsystem(system, search_budget, elastic, _compute_weights(new_sides))
        if x is not None and (repair := _build_repair(system, elastic, x, budget)):
            return repair, subsystems
    return _minimize_total_change(system, budget), subsystems


def select_hitting_set(sets: Sequence[Indices], costs: Sequence[Vector]) -> Indices:
    """Greedily select a member of each set. In each set that it hits, a member scores its inverse cost."""
    remaining, selected = list(zip(sets, costs, strict=True)), []
    while remaining:
        members, member_costs = map(np.concatenate, zip(*remaining, strict=True))
        selected.append(np.bincount(members, 1 / member_costs).argmax())
        remaining = [pair for pair in remaining if selected[-1] not in pair[0]]
    return np.sort(selected)


def _repair_global_row(
    system: ConstraintSystem, subsystem: Subsystem, elastic: Indices, budget: TimeBudget
) -> Repair | None:
    """The solve behind a global row's certificate gives its repair too, if no other member is violated."""
    x = subsystem.certificate.point if subsystem.certificate and not system.program.is_mip else None
    if x is None or not verify_point(system.remove_members(elastic).program, x, budget):
        return None
    return _build_repair(system, elastic, x, budget)


def _minimize_total_change(system: ConstraintSystem, budget: TimeBudget) -> Repair | None:
    members = np.flatnonzero(system.is_member)
    program, to_x = system.build_elastic_program(members, _compute_weights(system.get_sides(members)))
    x = (
        budget.allocate_fraction(0.9)
        .solve_program(encode_sos(program), "highs" if program.is_mip else "auto")
        .x
    )
    return None if x is None else _build_repair(system, members, to_x @ x[: to_x.shape[1]], budget)


def _estimate_new_side(system: ConstraintSystem, member: int, subsystems: list[Subsystem]) -> float:
    """Weighted by its old side, a number that is 1,000 times too large would absorb other errors too."""
    limits = (each.certificate.compute_limit(member) for each in subsystems if each.certificate)
    return next(filter(None, limits), float(system.get_sides(np.array([member]))[0]))


def _compute_weights(sides: Vector) -> Vector:
    sizes = np.abs(sides)
    weights, is_nonzero = np.full(len(sides), ZERO_SIDE_WEIGHT), sizes > 0
    if is_nonzero.any():
        weights[is_nonzero] = np.clip(
            np.median(sizes[is_nonzero]) / sizes[is_nonzero], MIN_WEIGHT, MAX_WEIGHT
        )
    return weights


def _build_repair(system: ConstraintSystem, elastic: Indices, x: Vector, budget: TimeBudget) -> Repair | None:
    """Move the sides of `elastic` that `x` violates to its activities. None unless that is verified."""
    x = round_solution(system.program, x)[0]
    activities = system.compute_activities(x)[elastic]
    lower, upper = system.lower.copy(), system.upper.copy()
    nearest = np.where(activities < lower[elastic], lower[elastic], np.minimum(activities, upper[elastic]))
    is_violated = np.abs(activities - nearest) > BOUND_TOLERANCE * (1 + np.abs(nearest))
    members, old_sides, activities = elastic[is_violated], nearest[is_violated], activities[is_violated]
    is_equality, is_raised = system.lower[members] == system.upper[members], activities > old_sides
    new_sides = np.array(list(map(_round_outwards, activities, is_raised, is_equality, strict=True)))
    lower[members] = np.where(is_equality | ~is_raised, new_sides, lower[members])
    upper[members] = np.where(is_equality | is_raised, new_sides, upper[members])
    repaired = system.replace_sides(lower, upper).program
    if len(members) and (verify_point(repaired, x, budget) or check_feasibility(repaired, budget)):
        return Repair(members, old_sides, new_sides)
    return None


def _round_outwards(value: float, is_raised: bool, is_equality: bool) -> float:
    digits = EQUALITY_DIGITS if is_equality else INEQUALITY_DIGITS
    context = Context(prec=digits, rounding=ROUND_CEILING if is_raised else ROUND_FLOOR)
    return float(context.create_decimal(f"{value:.{RELIABLE_DIGITS}g}")) + 0.0
