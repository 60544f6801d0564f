"""The real schedule and ranking, on synthetic solve times."""

import math

from formulations.core.solution import Status
from formulations.results.metadata import RunConfig
from formulations.results.ranking import drop_superseded_trials
from formulations.results.summary import Cell, Ranking
from formulations.results.trial import Trial, TrialOutcome
from formulations.runner.schedule import Schedule


def get_zero_cost(name):
    return 0, 0.0


def simulate_schedule(seconds, history=(), measure_cost=get_zero_cost, seeds=1, integers=0, **config):
    """The trials of formulations that take the given times, and the time spent on them in all.

    A time may be a function of the seed, which is called anew for each repeat.
    """
    trials, sampled_s, spent_s, config = list(history), {}, [], RunConfig(**config)

    def run_seed(seed, siblings):
        def run_trial(name, solver, repeat, cutoff):
            if (name, seed, repeat) not in sampled_s:
                sampled_s[name, seed, repeat] = (
                    seconds[name](seed) if callable(seconds[name]) else seconds[name]
                )
            done = sampled_s[name, seed, repeat] <= (limit := min(cutoff, config.time_limit))
            spent_s.append(min(sampled_s[name, seed, repeat], limit))
            status = (
                Status.OPTIMAL if done else Status.CUT_OFF if limit < config.time_limit else Status.TIME_LIMIT
            )
            fields = {"status": status, "verified": done, "solve_s": spent_s[-1], "integers": integers}
            return TrialOutcome(Trial("p", name, solver, "i", seed, repeat, **fields))

        own = [trial for trial in trials if trial.seed == seed]
        schedule = Schedule(list(seconds), ["highs"], config, own, seeds, siblings)
        trials.extend(outcome.trial for outcome in schedule.run_trials(run_trial, measure_cost))

    for seed in range(seeds):
        run_seed(seed, None)
    known = -math.inf
    while seeds > 1 and known < (known := len(trials)):
        for seed in range(seeds):
            run_seed(seed, [trial for trial in trials if trial.seed != seed])
    return trials, sum(spent_s)


def compute_verdicts(trials):
    names = dict.fromkeys(trial.formulation for trial in trials)
    cells = [
        Cell(drop_superseded_trials(trial for trial in trials if trial.formulation == name)) for name in names
    ]
    return {cell.name: cell.verdict for cell in Ranking.from_cells(cells).cells}
