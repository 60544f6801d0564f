"""The confirmation of an infeasible subsystem by a solve, and its reduction by a deletion filter.

(Chinneck and Dravnieks, "Locating minimal infeasible constraint sets in linear programs", 1991.)
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from time import monotonic

import numpy as np

from formulations.analysis.claims import find_feasible_point
from formulations.analysis.diagnosis.certificates import (
    Certificate,
    build_violation_program,
    find_certificate,
)
from formulations.analysis.diagnosis.system import ConstraintSystem
from formulations.analysis.reference_solver import TimeBudget
from formulations.core.program import Indices, LinearProgram
from formulations.core.propagation import propagate_bounds
from formulations.core.solution import Status
from formulations.core.verification import verify_solution
from formulations.errors import VerificationError

# The filter costs up to two solves for each member. A larger certificate is reported as it is.
MAX_FILTERED_MEMBERS = 60
# One solve of the filter may take this multiple of the confirmation, and at least this long. An integer
# program that has lost its bounds may never finish.
FILTER_TIMEOUT_FACTOR, MIN_FILTER_TIMEOUT_S = 10.0, 1.0


@dataclass(frozen=True, eq=False)
class Subsystem:
    """Members that are claimed to be infeasible together, and what has been established about them."""

    members: Indices
    certificate: Certificate | None = None
    """If present, it has exactly these members."""
    is_confirmed: bool = False
    is_irreducible: bool = False
    timed_out: bool = False

    @classmethod
    def from_certificate(cls, certificate: Certificate) -> Subsystem:
        return cls(certificate.members, certificate)


def check_feasibility(program: LinearProgram, budget: TimeBudget) -> bool | None:
    """True given a verified point, False if a solve without presolve proves that there is none, else None."""
    if program.sos:
        bounds = propagate_bounds(program)
        if bounds.is_infeasible:
            return False
        program = replace(program, col_lower=bounds.lower, col_upper=bounds.upper)
    status, point = find_feasible_point(program, budget)
    if point is not None:
        return True
    sos_columns = [column for each in program.sos for column in each.columns]
    if np.isinf(program.col_upper - program.col_lower)[sos_columns].any():
        # The search gave those columns artificial bounds, so only the relaxation can prove anything.
        status = find_feasible_point(replace(program, sos=()), budget)[0]
    return False if status == Status.INFEASIBLE else None


def reduce_subsystem(system: ConstraintSystem, subsystem: Subsystem, budget: TimeBudget) -> Subsystem | None:
    """The smallest subset that a solve of that subset alone shows to be infeasible. None if there is none."""
    if subsystem.is_confirmed:
        return subsystem
    members, certificate = subsystem.members, subsystem.certificate
    program, start_time = system.extract_program(members), monotonic()
    is_large = len(members) > MAX_FILTERED_MEMBERS
    if certificate and is_large:
        is_confirmed = _confirm_by_least_violation(system, certificate, budget)
    else:
        is_confirmed = check_feasibility(program, budget) is False
    if not is_confirmed:
        # In an ill-conditioned program, a multiplier that looks like a rounding error may be needed.
        extended = certificate and certificate.extend_members(system)
        if extended and len(extended.members) > len(members):
            return reduce_subsystem(system, Subsystem.from_certificate(extended), budget)
        if not (certificate and is_large) or check_feasibility(program, budget) is not False:
            return None
    # With integrality, fewer members than those of a minimal certificate may suffice.
    is_irreducible = certificate is not None and certificate.is_minimal and not program.is_mip
    if is_irreducible or (certificate and is_large):
        return replace(subsystem, is_confirmed=True, is_irreducible=is_irreducible)
    timeout = max(FILTER_TIMEOUT_FACTOR * (monotonic() - start_time), MIN_FILTER_TIMEOUT_S)
    reduced = _apply_deletion_filter(system, members, budget, timeout)
    if len(reduced.members) < len(members):
        certificate = find_certificate(system, reduced.members, budget)
    if certificate and np.array_equal(certificate.members, reduced.members):
        return replace(reduced, certificate=certificate)
    return reduced


def _confirm_by_least_violation(
    system: ConstraintSystem, certificate: Certificate, budget: TimeBudget
) -> bool:
    """Whether the other members force the longest row to be violated. Verified duals allow presolve."""
    rows = system.get_rows(certificate.members)
    signs = np.sign(certificate.multipliers[: len(rows)])
    longest = (np.diff(system.by_row.indptr)[rows] * np.abs(signs)).argmax()
    program = build_violation_program(system, certificate.members, rows[longest], signs[longest])
    solution = budget.solve_program(program, "auto")
    with suppress(VerificationError):
        optimum = verify_solution(program, solution, budget.config.tolerance, 0.0)
        return solution.duals is not None and optimum.value > optimum.margin
    return False


def _apply_deletion_filter(
    system: ConstraintSystem, members: Indices, budget: TimeBudget, timeout: float
) -> Subsystem:
    """Delete each block without which the rest stays infeasible, and split the other blocks in two.

    Rows go first. The bounds of the columns that no remaining row uses then form one block.
    """
    rows = system.get_rows(members)
    blocks = [members[len(rows) :], *np.array_split(rows, 2)]
    is_irreducible, timed_out = True, False
    while blocks:
        if not len(block := np.intersect1d(blocks.pop(), members)):
            continue
        rest = np.setdiff1d(members, block)
        solve_budget = replace(budget, seconds=min(timeout, budget.remaining_s))
        is_feasible = check_feasibility(system.extract_program(rest), solve_budget)
        if is_feasible is False:
            members = rest
        elif budget.remaining_s <= 0:
            return Subsystem(members, is_confirmed=True, timed_out=True)
        elif len(block) > 1:
            used = np.isin(block, system.add_bounds(system.get_rows(members)))
            blocks += (
                np.array_split(block, 2) if used.all() or not used.any() else [block[used], block[~used]]
            )
        elif is_feasible is None:
            is_irreducible, timed_out = False, timed_out or solve_budget.remaining_s <= 0
    return Subsystem(members, is_confirmed=True, is_irreducible=is_irreducible, timed_out=timed_out)
