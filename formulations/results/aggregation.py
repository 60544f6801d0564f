"""Each formulation and solver pair over all the instances and seeds of a problem."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median

from formulations.core.solution import Status
from formulations.results.grouping import group_by
from formulations.results.ranking import (
    CLOCK_RESOLUTION_S,
    MIN_EFFECT_RATIO,
    Ratio,
    SolveTimes,
    compare_times,
)
from formulations.results.summary import Cell, Ranking
from formulations.results.trial import NO_OPTIMUM_STATUSES, JobKey, Trial

# Ten milliseconds: differences below it are mostly overhead, and the customary 10 s would hide all others.
SHIFT_S = 0.01
UNIT_RATIO = Ratio(1.0)


@dataclass(frozen=True, eq=False)
class AggregateScore:
    """One formulation on one solver, over the instances and seeds that it supports."""

    formulation: str
    solver: str
    penalized_times: Mapping[JobKey, float]
    """The median time of each; a lower bound where a race cut it off, and the time limit where it failed."""
    solved: frozenset[JobKey]
    bounded: bool
    """Whether a race stopped some solves early, which makes the mean a lower bound."""
    has_failures: bool
    """Whether any trial crashed, failed verification or is disputed."""
    ratio: Ratio = UNIT_RATIO
    """Relative to the leader, on the instances that both support."""

    @property
    def mean_s(self) -> float:
        return self.compute_shared_mean(self)

    def compute_shared_mean(self, other: AggregateScore) -> float:
        """The shifted geometric mean over the instances that `other` has too, or over all if it has none."""
        jobs = self.penalized_times.keys() & other.penalized_times.keys() or self.penalized_times.keys()
        mean_s = math.exp(fmean(math.log(self.penalized_times[job] + SHIFT_S) for job in jobs)) - SHIFT_S
        return max(mean_s, CLOCK_RESOLUTION_S)


def compute_aggregate_scores(rankings: Iterable[Ranking], time_limit: float) -> list[AggregateScore]:
    """Score each pair. The leader is first: without failures, with the most instances, then fastest."""
    cells = [cell for ranking in rankings for cell in ranking.cells]
    # Only a job with a timed, undisputed trial distinguishes the pairs.
    undisputed = (trial for cell in cells if not cell.is_disputed for trial in cell.trials)
    jobs = {trial.job for trial in undisputed if trial.solve_s is not None and not _is_exempt(trial)}
    if len(jobs) < 2:
        return []
    scores = [
        _compute_score(group, trials, time_limit)
        for group in group_by(cells, lambda cell: (cell.name, cell.solver)).values()
        if (trials := [t for cell in group for t in cell.trials if t.job in jobs and not _is_exempt(t)])
    ]
    leader = min(scores, key=lambda score: (score.has_failures, -len(score.penalized_times), score.mean_s))
    pairs = math.comb(len(scores), 2)
    others = [replace(s, ratio=_compare_means(s, leader, pairs)) for s in scores if s is not leader]
    return [leader, *sorted(others, key=lambda score: (score.has_failures, score.ratio.value))]


def _is_exempt(trial: Trial) -> bool:
    """Whether the model is unsupported, or was found to have no optimum before it reached the solver."""
    is_trivial = trial.solve_s is None and trial.status in NO_OPTIMUM_STATUSES
    return is_trivial or trial.status == Status.UNSUPPORTED


def _compute_score(cells: Sequence[Cell], trials: Sequence[Trial], time_limit: float) -> AggregateScore:
    """Score one pair on `trials`, which are those of its `cells` that count."""
    disputed_instances = {cell.worst.instance for cell in cells if cell.is_disputed}
    penalized_times, solved = {}, set()
    for job, group in group_by(trials, lambda trial: trial.job).items():
        unsolved = [trial for trial in group if not (trial.finished or trial.status in NO_OPTIMUM_STATUSES)]
        is_valid = job.instance not in disputed_instances and all(trial.stopped for trial in unsolved)
        times = (time_limit if trial.status == Status.TIME_LIMIT else trial.solve_s or 0.0 for trial in group)
        penalized_times[job] = median(times) if is_valid else time_limit
        if is_valid and not unsolved:
            solved.add(job)
    bounded = any(trial.status == Status.CUT_OFF for trial in trials)
    has_failures = any(trial.failed or trial.instance in disputed_instances for trial in trials)
    name, solver = cells[0].name, cells[0].solver
    return AggregateScore(name, solver, penalized_times, frozenset(solved), bounded, has_failures)


def _compare_means(score: AggregateScore, leader: AggregateScore, comparisons: int) -> Ratio:
    """Compare the shifted times, then remove the shift, so that the ratio is that of the printed means."""
    base_s = leader.compute_shared_mean(score)
    threshold = (MIN_EFFECT_RATIO * base_s + SHIFT_S) / (base_s + SHIFT_S)
    shifted = compare_times(_shift_times(score), _shift_times(leader), threshold, comparisons)
    low, high = (
        None if end is None else max(end * (base_s + SHIFT_S) - SHIFT_S, 0.0) / base_s
        for end in (shifted.low, shifted.high)
    )
    return Ratio(score.compute_shared_mean(leader) / base_s, low, high, shifted.slower)


def _shift_times(score: AggregateScore) -> SolveTimes:
    return SolveTimes({job: [time + SHIFT_S] for job, time in score.penalized_times.items()}, score.bounded)
