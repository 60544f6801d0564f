"""The untimed analysis that follows a job's trials.

Each step runs in the model process and has a timeout. A step that fails yields no finding.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic

from formulations.analysis.breakdown import compute_breakdown
from formulations.analysis.confirmation import confirm_optimum, solve_untimed
from formulations.analysis.context import ReferenceSolution, TimeBudget
from formulations.analysis.diagnosis.diagnoser import find_conflict, find_unbounded_ray
from formulations.analysis.mismatch import transfer_solution
from formulations.core.program import Vector
from formulations.core.solution import Progress, Solution, Status
from formulations.errors import FormulationsError
from formulations.results.agreement import Agreement, check_agreement
from formulations.results.findings import (
    CompletionMarker,
    Conflict,
    Finding,
    FormulationFinding,
    Mismatch,
    ModelBreakdown,
    OptimumFinding,
    SearchHistory,
    UnboundedRay,
)
from formulations.results.metadata import RunConfig
from formulations.results.trial import Trial
from formulations.runner.processes.model_process import ModelProcess
from formulations.study.plan import Job

# Confirming a winner may take this multiple of the job's solve time, within these bounds and the time limit.
CONFIRMATION_TIMEOUT_FACTOR, MIN_CONFIRMATION_TIMEOUT_S, MAX_CONFIRMATION_TIMEOUT_S = 3.0, 10.0, 60.0
# For each kind of diagnosis. They are solves with most variables fixed, or with no objective.
DIAGNOSIS_TIMEOUT_S = 10.0
# How long a step may overrun before its process is killed, in addition to twice its models' build time.
GRACE_PERIOD_S = 5.0

SolveFunction = Callable[..., ReferenceSolution | None]


@dataclass
class SolutionCache:
    """The results of a job's trials that their rows do not hold. A resumed job starts with an empty cache."""

    solutions: dict[str, Vector] = field(default_factory=dict)
    """The best solution of each formulation."""
    ranks: dict[str, tuple[bool, float]] = field(default_factory=dict)
    """The sort key of each of `solutions`: whether it is unverified, then its objective as a loss."""
    search_histories: dict[Trial, tuple[Progress, ...]] = field(default_factory=dict)

    def add_trial(self, trial: Trial, solution: Solution) -> None:
        if solution.progress and not trial.failed:
            self.search_histories[trial] = solution.progress
        self.add_solution(trial, solution.x, trial.verified)

    def add_solution(self, record: Trial | OptimumFinding, x: Vector | None, verified: bool) -> None:
        name, rank = record.formulation, (not verified, _compute_loss(record))
        if x is not None and record.objective is not None and rank < self.ranks.get(name, (True, math.inf)):
            self.solutions[name], self.ranks[name] = x, rank

    def drop_unverified(self) -> None:
        self.ranks = {name: rank for name, rank in self.ranks.items() if not rank[0]}
        self.solutions = {name: self.solutions[name] for name in self.ranks}


class PostAnalysis:
    """The untimed analysis of one job, given all its `trials` and the findings that were stored `earlier`."""

    def __init__(
        self,
        job: Job,
        config: RunConfig,
        models: ModelProcess,
        cache: SolutionCache,
        trials: Sequence[Trial],
        earlier: Sequence[Finding],
        timeout: float = math.inf,
    ) -> None:
        self._deadline = monotonic() + timeout
        self._job, self._config, self._models, self._cache = job, config, models, cache
        self._trials, self._findings = trials, list(earlier)
        self._built: dict[str, list[Trial]] = defaultdict(list)
        for trial in trials:
            if trial.is_built:
                self._built[trial.formulation].append(trial)

    def collect_findings(self, describe: bool) -> list[Finding]:
        """The new findings. `describe` adds those that one seed of an instance is enough for."""
        earlier_count = len(self._findings)
        self._confirm_optimum()
        self._exchange_incumbents()
        self._locate_mismatches()
        self._diagnose_status(Status.INFEASIBLE, find_conflict, Conflict)
        self._diagnose_status(Status.UNBOUNDED, find_unbounded_ray, UnboundedRay)
        if describe:
            self._cache.drop_unverified()  # binding rows and big-Ms are reported for verified solutions only
            for name in self._list_without_finding(ModelBreakdown):
                self._add_findings(self._run_analysis(compute_breakdown, self._create_budget(), name))
            self._add_findings(*self._collect_search_histories())
        return [*self._findings[earlier_count:], CompletionMarker(self._job.key, len(self._trials))]

    def _confirm_optimum(self) -> None:
        """If only one formulation finished, solve the others, smallest first, until two optima agree.

        The rest may stay unsolved: only a formulation that finished can win, and all of those are compared.
        """
        solve_s = sum(trial.solve_s or 0.0 for trial in self._trials)
        timeout = max(CONFIRMATION_TIMEOUT_FACTOR * solve_s, MIN_CONFIRMATION_TIMEOUT_S)
        budget = self._create_budget(min(timeout, MAX_CONFIRMATION_TIMEOUT_S, self._config.time_limit))
        for other in self._list_alternatives():
            agreement = self._check_agreement()
            solved = [name for name in self._built if name in agreement.resolved]
            if not solved or any(agreement.agrees.values()):
                return
            if other not in solved:
                self._add_findings(self._solve_untimed(confirm_optimum, budget, solved[0], other))

    def _exchange_incumbents(self) -> None:
        """If limits leave the agreement of integer models undecided, try the best solution in the others."""
        agreement, ranks = self._check_agreement(), self._cache.ranks
        if not ranks or not agreement.ok or any(agreement.agrees.values()):
            return
        best, budget = min(ranks, key=ranks.__getitem__), self._create_budget()
        if not any(trial.verified for trial in self._built[best]):
            return
        for other in self._list_alternatives():
            searched = other != best and any(t.stopped and t.integers for t in self._built[other])
            if searched and (transfer := self._run_analysis(transfer_solution, budget, best, other)):
                self._add_findings(transfer.solved.finding if transfer.solved else None, transfer.mismatch)

    def _locate_mismatches(self) -> None:
        """Compare each formulation that is contradicted, or that failed verification, with a valid one."""
        agreement, budget = self._check_agreement(), self._create_budget()
        for name in self._built:
            mismatches = (each for each in self._findings if isinstance(each, Mismatch) and each.differs)
            located = any(name in (each.formulation, each.other) for each in mismatches)
            if not located and (agreement.agrees[name] is False or name in agreement.rejected):
                self._add_findings(self._find_mismatch(self._list_transfer_pairs(name, agreement), budget))

    def _find_mismatch(self, pairs: Iterable[tuple[str, str]], budget: TimeBudget) -> Mismatch | None:
        """The first mismatch among `pairs` that `differs`, or else the first of any kind."""
        first, solutions = None, self._cache.solutions
        for pair in pairs:
            if (source := pair[0]) not in solutions:  # a resumed job has to compute its solutions again
                self._solve_untimed(solve_untimed, budget.allocate_fraction(0.5), source)
            if source in solutions and (result := self._run_analysis(transfer_solution, budget, *pair)):
                if result.mismatch and result.mismatch.differs:
                    return result.mismatch
                first = first or result.mismatch
        return first

    def _list_transfer_pairs(self, suspect: str, agreement: Agreement) -> Iterator[tuple[str, str]]:
        """Pairs of source and target. The source has the better solution. Confirmed partners come first."""
        for other in sorted(self._built, key=lambda name: not agreement.agrees[name]):
            pairs = [(suspect, other), (other, suspect)] if other != suspect else []
            if suspect in agreement.rejected and any(trial.verified for trial in self._built[other]):
                yield from sorted(pairs, key=lambda pair: min(map(_compute_loss, self._built[pair[0]])))
            else:
                yield from (pair for pair in pairs if agreement.has_better_solution(*pair))

    def _diagnose_status(
        self, status: Status, analysis: Callable[..., Finding | None], finding_type: type[FormulationFinding]
    ) -> None:
        claims, budget = self._check_agreement().claims, self._create_budget()
        for name in self._list_without_finding(finding_type):
            if any(claim.pair[0] == name and claim.status == status for claim in claims):
                self._add_findings(self._run_analysis(analysis, budget, name))

    def _collect_search_histories(self) -> Iterator[SearchHistory]:
        """The history of the median trial of each formulation and solver."""
        cells: dict[tuple[str, str], list[tuple[Progress, ...]]] = defaultdict(list)
        for trial in sorted(self._trials, key=lambda trial: trial.solve_s or 0.0):
            if history := self._cache.search_histories.get(trial):
                cells[trial.formulation, trial.solver].append(history)
        for (name, solver), histories in cells.items():
            samples = ((round(s, 6), value, bound) for s, value, bound in histories[len(histories) // 2])
            yield SearchHistory(self._job.key, name, solver, tuple(samples))

    def _list_alternatives(self) -> list[str]:
        """The formulations that neither failed nor exceeded the memory limit, smallest first."""
        failed = {t.formulation for t in self._trials if t.failed or t.status == Status.MEMORY_LIMIT}
        firsts = [trials[0] for name, trials in self._built.items() if name not in failed]
        firsts.sort(key=lambda trial: ((trial.rows or 0) + (trial.columns or 0), trial.nonzeros or 0))
        return [trial.formulation for trial in firsts]

    def _list_without_finding(self, finding_type: type[FormulationFinding]) -> list[str]:
        done = {finding.formulation for finding in self._findings if isinstance(finding, finding_type)}
        return [name for name in self._built if name not in done]

    def _check_agreement(self) -> Agreement:
        return check_agreement(self._trials, self._findings, self._config)[self._job.key]

    def _create_budget(self, seconds: float | None = None) -> TimeBudget:
        seconds = DIAGNOSIS_TIMEOUT_S if seconds is None else seconds
        return TimeBudget(self._config, min(seconds, self._deadline - monotonic()))

    def _add_findings(self, *findings: Finding | None) -> None:
        self._findings += [finding for finding in findings if finding and finding not in self._findings]

    def _solve_untimed(self, solve: SolveFunction, budget: TimeBudget, *names: str) -> Finding | None:
        """Run `solve` as an analysis, and cache the solution that it finds."""
        if result := self._run_analysis(solve, budget, *names):
            self._cache.add_solution(result.finding, result.x, verified=True)
        return result.finding if result else None

    def _run_analysis[R](self, analysis: Callable[..., R], budget: TimeBudget, *names: str) -> R | None:
        """Call `analysis` on the models `names` and `budget`. None if it fails, or no time is left."""
        if budget.remaining_s <= 0:
            return None
        solutions = {name: self._cache.solutions.get(name) for name in names}
        build_s = sum((t.build_s or 0.0) + (t.compile_s or 0.0) for t in (self._built[n][0] for n in names))
        timeout = budget.remaining_s + GRACE_PERIOD_S + 2 * build_s
        with suppress(FormulationsError):
            return self._models.run_analysis(self._job, timeout, analysis, solutions, budget)
        return None


def _compute_loss(record: Trial | OptimumFinding) -> float:
    """The objective as a value to minimise, or infinity if there is none."""
    if record.objective is None:
        return math.inf
    return -record.objective if record.sense == "max" else record.objective
