"""`--race`: stop a solve once it is clearly slower, and rerun it if the verdict stays undecided."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from formulations.core.solution import Status
from formulations.results.ranking import SolveTimes, drop_superseded_trials, find_fastest, rank_times
from formulations.results.trial import Trial, TrialOutcome

# A race stops a solve at this multiple of the best time: beyond the 2x that makes it `slower`, with room
# for performance variability in the best time.
CUTOFF_FACTOR = 3.0
# Stopping a shorter solve would save nothing.
MIN_CUTOFF_S = 0.1
# Until a solve finishes, the formulations run round-robin, with a budget that grows by CUTOFF_FACTOR. It
# starts at the larger of this and their total build time, which scales with the machine and the models.
MIN_BUDGET_S = 1.0

TrialFunction = Callable[[str, str, int, float], TrialOutcome]
"""Runs one trial, given its formulation, solver, repeat and cutoff."""
ModelCostFunction = Callable[[str], tuple[int, float]]
"""Builds a formulation, and gives its rows plus columns, and the seconds that it took to build."""


def run_first_round(
    formulations: Sequence[str],
    solver: str,
    earlier: Iterable[Sequence[Trial]],
    run_trial: TrialFunction,
    measure_cost: ModelCostFunction,
) -> Iterator[TrialOutcome]:
    """Run repeat 0 of `formulations`, at a cost proportional to the best time, whatever their order."""
    first_trials = [trials[0] for trials in earlier if trials]
    costs = {name: measure_cost(name) for name in formulations}
    budget = max(MIN_BUDGET_S, sum(seconds for _, seconds in costs.values()))
    # The sooner one finishes, the fewer start twice, and the smallest is the best guess.
    order = sorted(formulations, key=lambda name: costs[name][0])
    queue: deque[tuple[str, float, TrialOutcome | None]] = deque((name, budget, None) for name in order)
    while queue:
        name, budget, attempt = queue.popleft()
        best = min((trial.solve_s or 0.0 for trial in first_trials if trial.finished), default=math.inf)
        cutoff = max(CUTOFF_FACTOR * best, MIN_CUTOFF_S)
        if attempt is None or (attempt.trial.solve_s or 0.0) < cutoff:
            round_robin = math.isinf(best) and bool(queue)
            attempt = run_trial(name, solver, 0, budget if round_robin else cutoff)
            if round_robin and attempt.trial.status == Status.CUT_OFF:
                queue.append((name, CUTOFF_FACTOR * budget, attempt))
                continue
        first_trials.append(attempt.trial)
        yield attempt


def collect_times[Key](cells: Mapping[Key, Sequence[Trial]]) -> dict[Key, SolveTimes]:
    return {key: times for key, trials in cells.items() if (times := SolveTimes.from_trials(trials))}


def compute_cutoff(name: str, cells: Mapping[str, Sequence[Trial]]) -> float:
    """An LP that is still running is known to be close. An integer model can be far off on any repeat."""
    times = collect_times(cells)
    if name not in times or not times[name].has_variability or (leader := find_fastest(times)) == name:
        return math.inf
    return max(CUTOFF_FACTOR * max(map(max, times[leader].by_seed.values())), MIN_CUTOFF_S)


def find_undecided(cells: Mapping[str, Sequence[Trial]]) -> list[str]:
    """The formulations whose cut-offs, over all seeds, prevent a verdict.

    If the apparent fastest is cut off, only it is returned: nothing can be ranked until it has finished.
    """
    times = collect_times(cells)
    statuses = {name: {trial.status for trial in drop_superseded_trials(cells[name])} for name in times}
    if not (stopped := [name for name in times if Status.CUT_OFF in statuses[name]]):
        return []
    if (leader := find_fastest(times)) in stopped:
        return [leader]
    _, ratios = rank_times(times)
    return [name for name in stopped if name not in ratios or not ratios[name].slower]
