"""The search for an infeasible subsystem: first near a contradiction, then in the whole program."""

from typing import NamedTuple

import numpy as np

from formulations.analysis.diagnosis.certificates import (
    Certificate,
    find_certificate,
    find_direct_certificate,
    find_global_certificate,
)
from formulations.analysis.diagnosis.reduction import MAX_FILTERED_MEMBERS, Subsystem, reduce_subsystem
from formulations.analysis.diagnosis.system import NO_MEMBERS, ConstraintSystem
from formulations.analysis.reference_solver import TimeBudget, encode_sos_as_binaries
from formulations.analysis.violations import compute_slacks, minimize_violation
from formulations.core.program import Indices, LinearProgram, Vector
from formulations.core.propagation import propagate_bounds
from formulations.core.solution import Status

# An LP of this many nonzeros takes milliseconds, so a neighbourhood of that size is always tried.
SMALL_NONZERO_COUNT = 10_000
# Beyond this fraction of the nonzeros, a neighbourhood saves nothing against the whole program.
MAX_NEIGHBOURHOOD_FRACTION = 0.5


class SearchResult(NamedTuple):
    """An infeasible subsystem, or else an unverified point, or neither if the search failed."""

    subsystem: Subsystem | None = None
    x: Vector | None = None


def find_subsystem(
    whole: ConstraintSystem, budget: TimeBudget, elastic: Indices = NO_MEMBERS, weights: Vector | None = None
) -> SearchResult:
    """Find a subsystem without the members `elastic`, or else the point that violates those least."""
    system = whole.remove_members(elastic)
    if certificate := find_direct_certificate(system):
        return SearchResult(Subsystem.from_certificate(certificate))
    seed_rows = _find_contradictory_rows(system.program.relax_integrality())
    if certificate := _search_neighbourhoods(system, seed_rows, _get_neighbourhood_limit(system), budget):
        return SearchResult(Subsystem.from_certificate(certificate))
    # At first a conflict is likely. With elastic members, a feasible program is.
    if not len(elastic) and (subsystem := _search_whole_program(system, budget)):
        return SearchResult(subsystem)
    program, to_x = whole.build_elastic_program(elastic, np.ones(0) if weights is None else weights)
    solution = budget.solve_program(program.relax_integrality(), "auto")
    if solution.status in (Status.INFEASIBLE, Status.ERROR):
        if len(elastic) and (subsystem := _search_whole_program(system, budget)):
            return SearchResult(subsystem)
    elif program.is_mip:
        solution = budget.allocate_fraction(0.5).solve_program(encode_sos(program))
    if solution.status == Status.INFEASIBLE:
        return SearchResult(_find_subsystem_without_certificate(system, budget))
    return SearchResult(x=None if solution.x is None else to_x @ solution.x[: to_x.shape[1]])


def encode_sos(program: LinearProgram) -> LinearProgram:
    return encode_sos_as_binaries(program, None) if program.sos else program


def _find_subsystem_without_certificate(system: ConstraintSystem, budget: TimeBudget) -> Subsystem | None:
    """Reduce the first infeasible neighbourhood of a contradiction or least violation, or else everything."""
    program = system.program
    seed_rows = _find_contradictory_rows(program)
    if not len(seed_rows) and (x := minimize_violation(program, budget.allocate_fraction(0.2))) is not None:
        seed_rows = np.flatnonzero(compute_slacks(program, x, budget.config.tolerance) < 0)
    for rows in system.grow_neighbourhoods(seed_rows, _get_neighbourhood_limit(system)):
        members = system.add_bounds(rows)
        status = budget.allocate_fraction(0.2).solve_program(system.extract_program(members)).status
        if status == Status.INFEASIBLE and (found := reduce_subsystem(system, Subsystem(members), budget)):
            return found
    return reduce_subsystem(system, Subsystem(np.flatnonzero(system.is_member)), budget)


def _get_neighbourhood_limit(system: ConstraintSystem) -> float:
    return max(SMALL_NONZERO_COUNT, MAX_NEIGHBOURHOOD_FRACTION * system.by_row.nnz)


def _find_contradictory_rows(program: LinearProgram) -> Indices:
    """The rows of the shortest column whose bounds cross when they are propagated."""
    bounds, matrix = propagate_bounds(program), program.matrix
    crossed = np.flatnonzero(bounds.lower > bounds.upper)
    if not len(crossed):
        return NO_MEMBERS
    column = crossed[np.diff(matrix.indptr)[crossed].argmin()]
    return matrix.indices[matrix.indptr[column] : matrix.indptr[column + 1]]


def _search_neighbourhoods(
    system: ConstraintSystem, seed_rows: Indices, max_nonzeros: float, budget: TimeBudget
) -> Certificate | None:
    for rows in system.grow_neighbourhoods(seed_rows, max_nonzeros):
        if budget.remaining_s <= 0:
            break
        if certificate := _solve_for_certificate(system, system.add_bounds(rows), budget):
            return certificate
    return None


def _search_whole_program(system: ConstraintSystem, budget: TimeBudget) -> Subsystem | None:
    if certificate := _solve_for_certificate(system, np.flatnonzero(system.is_member), budget):
        return Subsystem.from_certificate(_localize_certificate(system, certificate, budget))
    return None


def _solve_for_certificate(
    system: ConstraintSystem, members: Indices, budget: TimeBudget
) -> Certificate | None:
    return find_global_certificate(system, members, budget) or find_certificate(system, members, budget)


def _localize_certificate(
    system: ConstraintSystem, certificate: Certificate, budget: TimeBudget
) -> Certificate:
    """A smaller certificate near the row with the largest term, if there is one. Otherwise `certificate`."""
    rows = system.get_rows(certificate.members)
    if len(certificate.members) <= MAX_FILTERED_MEMBERS or not len(rows):
        return certificate
    terms = np.abs(certificate.multipliers * certificate.sides)[: len(rows)]
    local = _search_neighbourhoods(system, rows[[terms.argmax()]], SMALL_NONZERO_COUNT, budget)
    return local if local and len(local.members) < len(certificate.members) else certificate
