"""What is recorded of each solve."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from formulations.core.solution import Status

PHASE_COLUMNS = ("build_s", "compile_s", "load_s", "solve_s")
PRESOLVED_COLUMNS = ("presolved_rows", "presolved_columns", "presolved_nonzeros")
SEARCH_COLUMNS = ("root_bound", "first_incumbent_s", "best_incumbent_s")
NO_OPTIMUM_STATUSES = (Status.INFEASIBLE, Status.UNBOUNDED)
STOPPED_STATUSES = (Status.TIME_LIMIT, Status.CUT_OFF)


class JobKey(NamedTuple):
    """One instance and seed of one problem: the trials that must all reach the same optimum."""

    problem: str
    instance: str
    seed: int


@dataclass(frozen=True)
class Trial:
    """One timed solve: a row of trials.csv, as docs/results.md describes it. None is an empty cell."""

    problem: str
    formulation: str
    solver: str
    instance: str
    seed: int
    repeat: int
    rows: int | None = None
    columns: int | None = None
    nonzeros: int | None = None
    status: Status = Status.ERROR
    objective: float | None = None
    verified: bool = False
    message: str = ""
    iterations: int | None = None
    build_s: float | None = None
    compile_s: float | None = None
    load_s: float | None = None
    solve_s: float | None = None
    peak_memory_mb: float | None = None
    sense: str = ""
    margin: float | None = None
    integers: int | None = None
    relaxation: float | None = None
    bound: float | None = None
    gap: float | None = None
    nodes: int | None = None
    presolved_rows: int | None = None
    presolved_columns: int | None = None
    presolved_nonzeros: int | None = None
    coefficient_min: float | None = None
    coefficient_max: float | None = None
    root_bound: float | None = None
    first_incumbent_s: float | None = None
    best_incumbent_s: float | None = None
    digest: str = ""
    host: str = ""

    @property
    def job(self) -> JobKey:
        return JobKey(self.problem, self.instance, self.seed)

    @property
    def is_built(self) -> bool:
        """Whether the model was built. If not, `status` is the cause."""
        return bool(self.digest)

    @property
    def is_mip(self) -> bool:
        """Whether the model takes a branch-and-bound search, as integers and special ordered sets do."""
        return bool(self.integers) or self.bound is not None

    @property
    def finished(self) -> bool:
        """Optimal and verified."""
        return self.status == Status.OPTIMAL and self.verified

    @property
    def stopped(self) -> bool:
        """Stopped by a time limit or a race, so that `solve_s` is a lower bound."""
        return self.status in STOPPED_STATUSES and self.solve_s is not None and not self.failed

    @property
    def failed(self) -> bool:
        """Crashed, or returned a solution that failed verification."""
        answered = self.status == Status.OPTIMAL or self.objective is not None
        return self.status == Status.ERROR or (answered and not self.verified)


@dataclass(frozen=True)
class TrialOutcome:
    """A trial with its solver log and sparsity pattern."""

    trial: Trial
    log: str = ""
    pattern: list[str] | None = None


def compute_relative_gap(objective: float, bound: float) -> float:
    """|objective - bound| / |objective|: the one meaning of a gap, here and in `--mip-gap`."""
    distance = abs(objective - bound)
    return distance / abs(objective) if objective else (math.inf if distance else 0.0)
