"""Which trial of a job comes next.

Each choice depends only on the trials so far, so a resumed run continues where the last one stopped.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum, auto

from formulations.core.solution import Status
from formulations.results.agreement import FormulationSolverPair
from formulations.results.metadata import RunConfig
from formulations.results.ranking import (
    LARGE_EFFECT_RATIO,
    MIN_EFFECT_RATIO,
    Ratio,
    drop_superseded_trials,
    rank_times,
)
from formulations.results.trial import Trial, TrialOutcome
from formulations.runner import race
from formulations.runner.race import ModelCostFunction, TrialFunction

# A cell gets its default repeats, and more in a close comparison of LPs, until it has used this time.
CELL_BUDGET_S = 10.0
# Performance variability far exceeds timing noise, so a close comparison of integer models gets more time.
MIP_CELL_BUDGET_S = 30.0
# An integer model's verdict needs this many permutations, whatever their time.
MIN_MIP_SAMPLES = 3
# A large undecided ratio gets this many, whatever their time: they detect 3x at a log stddev of 0.5.
INCONCLUSIVE_SAMPLES = 8
# Solves of a few milliseconds are the noisiest and the cheapest, so they get this many within this long.
SHORT_SOLVE_REPEATS, SHORT_SOLVE_BUDGET_S = 20, 0.1
# A close comparison is retested only at these counts: each test is another chance of a false verdict.
INTERIM_SAMPLE_COUNTS = (5, 10, 20, 40, 80)


class RepeatPriority(IntEnum):
    """How much a cell's verdict has to gain from more repeats."""

    ELIMINATED = auto()
    DECIDED = auto()
    CLOSE = auto()
    INCONCLUSIVE = auto()
    """Far apart so far, but on too few samples to be sure."""


class Schedule:
    """The trials of one job so far, and from them the next.

    `seed_count` is that of the job's instance. `siblings` are the trials of its other seeds, once all have
    run: a race needs them to find the cut-offs that leave the verdict undecided.
    """

    def __init__(
        self,
        formulations: Sequence[str],
        solvers: Sequence[str],
        config: RunConfig,
        history: Iterable[Trial],
        seed_count: int = 1,
        siblings: Sequence[Trial] | None = None,
    ) -> None:
        self._formulations, self._solvers = formulations, solvers
        self._config, self._seed_count = config, seed_count
        self._siblings = [] if seed_count == 1 else siblings
        pairs = ((name, solver) for solver in solvers for name in formulations)
        self._cells: dict[FormulationSolverPair, list[Trial]] = {pair: [] for pair in pairs}
        for trial in history:
            self._add_trial(trial)

    def run_trials(self, run_trial: TrialFunction, measure_cost: ModelCostFunction) -> Iterator[TrialOutcome]:
        """Run the missing trials, with repeats interleaved so that machine drift affects every cell alike."""
        while True:
            if pending := self._list_pending_cells():
                outcomes = self._run_round(pending, run_trial, measure_cost)
            elif cut_off := self._find_undecided_cutoff():
                cutoff = race.CUTOFF_FACTOR * (cut_off.solve_s or 0.0)
                outcomes = iter([run_trial(cut_off.formulation, cut_off.solver, cut_off.repeat, cutoff)])
            else:
                return
            for outcome in outcomes:
                self._add_trial(outcome.trial)
                yield outcome

    @property
    def is_complete(self) -> bool:
        return not (self._list_pending_cells() or self._find_undecided_cutoff())

    def _add_trial(self, trial: Trial) -> None:
        pair = trial.formulation, trial.solver
        self._cells[pair] = drop_superseded_trials([*self._cells.get(pair, []), trial])

    def _run_round(
        self, pending: list[FormulationSolverPair], run_trial: TrialFunction, measure_cost: ModelCostFunction
    ) -> Iterator[TrialOutcome]:
        repeat = min(len(self._cells[pair]) for pair in pending)
        for solver in self._solvers:
            names = [name for name, on in pending if on == solver and len(self._cells[name, on]) == repeat]
            if self._config.race and repeat == 0:
                earlier = self._get_solver_cells(solver).values()
                yield from race.run_first_round(names, solver, earlier, run_trial, measure_cost)
                continue
            for name in names:
                cells = self._get_solver_cells(solver)
                cutoff = race.compute_cutoff(name, cells) if self._config.race else math.inf
                yield run_trial(name, solver, repeat, cutoff)

    def _get_solver_cells(self, solver: str) -> dict[str, list[Trial]]:
        return {name: self._cells[name, solver] for name in self._formulations}

    def _find_undecided_cutoff(self) -> Trial | None:
        if not self._config.race or self._siblings is None:
            return None
        for solver in self._solvers:
            own, cells = self._get_solver_cells(solver), defaultdict(list)
            for trial in (*self._siblings, *(trial for trials in own.values() for trial in trials)):
                if trial.solver == solver:
                    cells[trial.formulation].append(trial)
            for name in race.find_undecided(cells):
                if cut_offs := [trial for trial in own[name] if trial.status == Status.CUT_OFF]:
                    return min(cut_offs, key=lambda trial: trial.solve_s or 0.0)
        return None

    def _list_pending_cells(self) -> list[FormulationSolverPair]:
        """The cells that need another trial. In a race, one that is no longer clearly slower is included."""
        priorities = dict.fromkeys(self._cells, RepeatPriority.DECIDED)
        if self._config.race or self._config.repeats is None:
            times = race.collect_times(self._cells)
            rankings = [{pair: each for pair, each in times.items() if pair[1] == on} for on in self._solvers]
            if len(rankings) > 1 and not self._config.race:
                rankings.append(times)
            for best, ratios in map(rank_times, rankings):
                # Tied cells are repeated together, or machine drift would bias their comparison.
                others = (ratio for pair, ratio in ratios.items() if pair != best)
                priority = max(map(_classify_ratio, others), default=RepeatPriority.DECIDED)
                for pair, ratio in ratios.items():
                    if not ratio.slower:
                        priorities[pair] = max(priorities[pair], priority)
                    elif self._config.race:
                        priorities[pair] = RepeatPriority.ELIMINATED
        return [pair for pair, trials in self._cells.items() if self._needs_trial(trials, priorities[pair])]

    def _needs_trial(self, trials: list[Trial], priority: RepeatPriority) -> bool:
        if not trials:
            return True
        config, count, has_variability = self._config, len(trials), trials[0].is_mip
        if not self._can_repeat(trials) or count >= (config.repeats or INTERIM_SAMPLE_COUNTS[-1]):
            return False
        if config.repeats is not None:
            return priority != RepeatPriority.ELIMINATED
        inconclusive = priority == RepeatPriority.INCONCLUSIVE and self._seed_count == 1
        min_samples = INCONCLUSIVE_SAMPLES if inconclusive else MIN_MIP_SAMPLES
        if has_variability and count * self._seed_count < min_samples and len(self._cells) > 1:
            return True
        if priority == RepeatPriority.ELIMINATED:
            return False
        spent_s = sum(trial.solve_s or 0.0 for trial in trials)
        if count < config.default_repeats and spent_s < CELL_BUDGET_S:
            return True
        if self._seed_count > 1:  # the seeds are the sample, and more repeats of each would add little
            return False
        if count < SHORT_SOLVE_REPEATS and spent_s < SHORT_SOLVE_BUDGET_S:
            return True
        between_tests = count > INTERIM_SAMPLE_COUNTS[0] and count not in INTERIM_SAMPLE_COUNTS
        budget = MIP_CELL_BUDGET_S if has_variability else 0.0 if config.race else CELL_BUDGET_S
        return spent_s < budget and (priority >= RepeatPriority.CLOSE or (has_variability and between_tests))

    def _can_repeat(self, trials: list[Trial]) -> bool:
        """A failure or a limit is a result, unless others finish and it may be performance variability."""
        if all(trial.status == Status.OPTIMAL for trial in trials):
            return True
        if not (trials[0].is_mip and all(trial.finished or trial.stopped for trial in trials)):
            return False
        timeout_count = sum(trial.status == Status.TIME_LIMIT for trial in trials)
        stop_count = timeout_count if self._seed_count == 1 else sum(trial.stopped for trial in trials)
        any_finished = any(trial.finished for cell in self._cells.values() for trial in cell)
        return any_finished and stop_count * self._seed_count < MIN_MIP_SAMPLES


def _classify_ratio(ratio: Ratio) -> RepeatPriority:
    if ratio.slower or (ratio.value < MIN_EFFECT_RATIO and (ratio.high or math.inf) < LARGE_EFFECT_RATIO):
        return RepeatPriority.DECIDED
    return RepeatPriority.INCONCLUSIVE if ratio.value >= LARGE_EFFECT_RATIO else RepeatPriority.CLOSE
