"""The steps of a diagnosis, for `diagnose` and for the analysis that follows a study's trials."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Literal

import numpy as np
from msgspec.structs import replace

from formulations.analysis.breakdown import compute_breakdown, find_badly_scaled_families
from formulations.analysis.claims import check_unbounded, find_ray, verify_point
from formulations.analysis.context import ModelContext, TimeBudget
from formulations.analysis.diagnosis import records
from formulations.analysis.diagnosis.naming import MemberNames
from formulations.analysis.diagnosis.reduction import Subsystem, check_feasibility, reduce_subsystem
from formulations.analysis.diagnosis.repair import find_repair
from formulations.analysis.diagnosis.search import find_subsystem
from formulations.analysis.diagnosis.system import NO_MEMBERS, ConstraintSystem
from formulations.analysis.reference_solver import complete_solution
from formulations.core.program import Indices, LinearProgram
from formulations.core.propagation import propagate_bounds
from formulations.core.solution import Status
from formulations.results.findings import BigM, Change, Conflict, ConstraintFamily, UnboundedRay

# Conflicts after the first may take as long to confirm as all earlier steps took, and at least this long.
MIN_CONFIRMATION_TIMEOUT_S = 3.0

ProgressCallback = Callable[[str, float], None]


@dataclass(frozen=True, repr=False)
class ModelDiagnosis:
    """What was established about one model."""

    status: Literal["infeasible", "unbounded", "feasible", "unknown"]
    conflicts: tuple[Conflict, ...] = ()
    """No two share a constraint. The smallest is first."""
    changes: tuple[Change, ...] = ()
    ray: UnboundedRay | None = None
    big_ms: tuple[BigM, ...] = ()
    badly_scaled: tuple[ConstraintFamily, ...] = ()
    """The counts and coefficients of each family are those of its badly scaled rows."""
    notes: tuple[str, ...] = ()
    """What could not be established."""


class Diagnoser:
    """Diagnoses one model within one budget. The conflict comes first, and the repair gets what is left."""

    def __init__(
        self, context: ModelContext, budget: TimeBudget, progress: ProgressCallback | None = None
    ) -> None:
        self._context, self._budget, self._start_time = context, budget, monotonic()
        self._report_progress = progress or (lambda description, fraction: None)
        self._system = ConstraintSystem.from_program(context.program)
        self._names = MemberNames(context.model, self._system)

    def diagnose_model(self) -> ModelDiagnosis:
        subsystem, is_feasible = self.find_first_subsystem()
        if is_feasible is False:
            return self.diagnose_infeasibility(subsystem)
        if is_feasible is None:
            return self._diagnose_scaling("unknown", self._describe_failure("Feasibility was not decided"))
        self._report_progress("searching for an unbounded ray", 0.5)
        is_bounded, ray = _search_ray(self._context, self._budget)
        if ray:
            return ModelDiagnosis("unbounded", ray=ray)
        notes = [] if is_bounded else [self._describe_failure("Boundedness was not decided")]
        return self._diagnose_scaling("feasible", *notes)

    def find_first_subsystem(self) -> tuple[Subsystem | None, bool | None]:
        """A confirmed infeasible subsystem, and whether the model is feasible. Each is None if unknown."""
        program, budget = self._system.program, self._budget
        self._report_progress("searching for a conflict", 0.0)
        subsystem, x = find_subsystem(self._system, budget.allocate_fraction(0.8))
        if subsystem:
            self._report_progress(f"reducing a conflict of {len(subsystem.members):,} members", 0.3)
            if reduced := reduce_subsystem(self._system, subsystem, budget.allocate_fraction(0.8)):
                return reduced, False
        # Rounding the integers may have opened a big-M row, which other continuous values can close.
        if x is not None and program.is_mip and not verify_point(program, x, budget):
            x = complete_solution(program, x, budget)
        if x is not None and verify_point(program, x, budget):
            return None, True
        return None, check_feasibility(program, budget)

    def diagnose_infeasibility(self, first: Subsystem | None) -> ModelDiagnosis:
        if first and not self._is_informative(first):
            first = None
        self._report_progress("searching for a repair", 0.5)
        repair, subsystems = find_repair(self._names, first, self._budget.allocate_fraction(0.9))
        self._report_progress("confirming independent conflicts", 0.9)
        changed = repair.members if repair else NO_MEMBERS
        independent = self._select_independent(subsystems, changed)
        conflicts = tuple(
            records.build_conflict(self._context, self._names, each, changed) for each in independent
        )
        failures = {
            "No smaller infeasible subsystem was confirmed": conflicts,
            "No repair was verified": repair,
        }
        notes = tuple(self._describe_failure(text) for text, result in failures.items() if not result)
        changes = records.build_changes(self._names, repair) if repair else ()
        return ModelDiagnosis("infeasible", conflicts, changes, notes=notes)

    def _select_independent(self, subsystems: list[Subsystem], changed: Indices) -> list[Subsystem]:
        """Confirmed subsystems, smallest first. No two share a row, or a member of `changed`."""
        selected, is_taken = [], np.zeros(len(self._system.lower), bool)
        timeout = max(monotonic() - self._start_time, MIN_CONFIRMATION_TIMEOUT_S)
        budget = TimeBudget(self._budget.config, min(timeout, self._budget.remaining_s))
        for subsystem in sorted(subsystems, key=lambda each: len(each.members)):
            if is_taken[subsystem.members].any():
                continue
            reduced = reduce_subsystem(self._system, subsystem, budget)
            if reduced and self._is_informative(reduced):
                selected.append(reduced)
                is_taken[self._system.get_rows(reduced.members)] = True
                is_taken[np.intersect1d(reduced.members, changed)] = True
        return sorted(selected, key=lambda each: len(each.members))

    def _is_informative(self, subsystem: Subsystem) -> bool:
        """False for no members, and for all rows of the model unless they are all needed."""
        row_count = self._system.is_member[: self._system.row_count].sum()
        is_whole = len(self._system.get_rows(subsystem.members)) == row_count
        return len(subsystem.members) > 0 and (
            subsystem.is_irreducible or bool(subsystem.certificate) or not is_whole
        )

    def _diagnose_scaling(self, status: Literal["feasible", "unknown"], *notes: str) -> ModelDiagnosis:
        big_ms = compute_breakdown(self._context, self._budget).big_ms
        badly_scaled = tuple(find_badly_scaled_families(self._context))
        return ModelDiagnosis(status, big_ms=big_ms, badly_scaled=badly_scaled, notes=notes)

    def _describe_failure(self, text: str) -> str:
        """Steps get fractions of the time, so one may time out while some of the budget remains."""
        is_late = self._budget.remaining_s < 0.5 * self._budget.seconds
        return f"{text} within the time limit of {self._budget.seconds:g} s." if is_late else f"{text}."


def find_conflict(context: ModelContext, budget: TimeBudget) -> Conflict | None:
    """The smallest conflict that is found, with the repair of the whole model."""
    diagnoser = Diagnoser(context, budget)
    if (subsystem := diagnoser.find_first_subsystem()[0]) is None:
        return None
    diagnosis = diagnoser.diagnose_infeasibility(subsystem)
    return replace(diagnosis.conflicts[0], repair=diagnosis.changes) if diagnosis.conflicts else None


def find_unbounded_ray(context: ModelContext, budget: TimeBudget) -> UnboundedRay | None:
    """The variables that rise and fall along an improving ray of a feasible model."""
    return _search_ray(context, budget)[1]


def _search_ray(context: ModelContext, budget: TimeBudget) -> tuple[bool, UnboundedRay | None]:
    """Whether the objective is proved to be bounded, and the ray if there is one."""
    program = context.program
    if _is_objective_bounded(program):
        return True, None
    status, direction = find_ray(program, budget)
    if direction is None or (program.sos and check_unbounded(program, budget).status != Status.UNBOUNDED):
        return status == Status.INFEASIBLE, None
    return False, records.build_ray(context, direction)


def _is_objective_bounded(program: LinearProgram) -> bool:
    """Whether the propagated bounds limit every term of the objective, which saves a solve."""
    bounds, loss = propagate_bounds(program), -program.cost if program.maximize else program.cost
    return bool(np.isfinite(bounds.lower[loss > 0]).all() and np.isfinite(bounds.upper[loss < 0]).all())
