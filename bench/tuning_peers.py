"""Optuna's TPE and SMAC, searching the HiGHS options that `tune` searches. Each returns its best recipe.

Both start from the default, minimise the logarithm of the time, and stop a solve at twice the best time.
They solve in this process, without the isolation, verification, confirmation and reports of `tune`.
"""

import itertools
import math
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import optuna

from formulations.rewrites.recipe import resolve_recipe
from formulations.runner.shuffling import shuffle_program
from formulations.solvers import Settings, Status
from formulations.tuning.options import OPTION_SPACES

# Not the seed of the permutations on which the recipes are timed afterwards.
PERMUTATION_SEED = 2000


def build_space(program):
    """A switch for each override of an integer model. The empty text is HiGHS's default."""
    overrides = OPTION_SPACES["highs"][program.is_mip].option_overrides
    return {f"override{index}": ["", override] for index, override in enumerate(overrides)}


def format_recipe(overrides):
    return ("highs:" + ",".join(filter(None, overrides))).rstrip(":")


class Objective:
    """The logarithm of one solve's time, for a search that lasts `seconds`."""

    def __init__(self, program, seconds):
        self._program, self._best_s, self._deadline = program, seconds / 2, perf_counter() + seconds

    def __call__(self, overrides, permutation):
        program, seed, _ = shuffle_program(self._program, (PERMUTATION_SEED, permutation))
        settings, start_time = Settings(seed=seed, time_limit=2 * self._best_s), perf_counter()
        solution = resolve_recipe(format_recipe(overrides)).load(program, settings)()
        seconds = perf_counter() - start_time
        if solution.status != Status.OPTIMAL:
            return math.log(2 * seconds)
        self._best_s = min(self._best_s, seconds)
        return math.log(seconds)

    def has_time(self):
        return perf_counter() < self._deadline


def search_with_tpe(program, seconds):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space, objective = build_space(program), Objective(program, seconds)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    study.enqueue_trial(dict.fromkeys(space, ""))
    for permutation in itertools.takewhile(lambda _: objective.has_time(), itertools.count()):
        trial = study.ask()
        overrides = [trial.suggest_categorical(*each) for each in space.items()]
        study.tell(trial, objective(overrides, permutation))
    return format_recipe(study.best_params.values())


def search_with_smac(program, seconds):
    from ConfigSpace import ConfigurationSpace
    from smac import AlgorithmConfigurationFacade, Scenario
    from smac.runhistory import TrialValue

    objective = Objective(program, seconds)
    with TemporaryDirectory() as directory:
        space = ConfigurationSpace(build_space(program), seed=0)
        scenario = Scenario(space, output_directory=Path(directory), deterministic=False, n_trials=10**4)
        facade = AlgorithmConfigurationFacade(scenario, lambda config, seed: 0.0, logging_level=40)
        while objective.has_time():
            try:
                trial = facade.ask()
            except StopIteration:  # it has tried every configuration
                break
            facade.tell(trial, TrialValue(objective(trial.config.values(), trial.seed)), save=False)
        return format_recipe(facade.intensifier.get_incumbent().values())


def list_searches():
    """TPE, and SMAC if it is installed."""
    return {"Optuna's TPE": search_with_tpe} | ({"SMAC": search_with_smac} if find_spec("smac") else {})
