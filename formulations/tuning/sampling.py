"""Optuna's TPE over the options and rewrites of an integer model.

One solve says little about a recipe there, because performance variability is as large as an option's effect.
TPE learns about every option from every solve, whereas a race of two recipes learns about one.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from statistics import mode

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution

from formulations.tuning.candidates import Candidate, SearchSpace
from formulations.tuning.protocol import CandidateEvaluator, Evaluation

# The search ends after this many solves for each parameter.
SAMPLES_PER_PARAMETER = 10
# TPE only separates the best samples from the rest, so a solve is cut off at this multiple of the third best.
CUTOFF_RATIO, CUTOFF_RANK = 1.5, 3
# A stopped solve counts as this multiple of its cutoff.
STOPPED_FACTOR = 2
# The finalists are the best samples, and the majority value of each parameter among a few more.
BEST_SAMPLE_COUNT, VOTER_COUNT = 2, 9

type Parameters = dict[str, str]
"""The rewrites as "steps", and for each group of overrides the chosen one, or ""."""


class OptionSampler:
    """Solves variations of `start`. Times are relative to `reference_s`, which is by instance index."""

    def __init__(
        self,
        space: SearchSpace,
        evaluator: CandidateEvaluator,
        start: Candidate,
        reference_s: Mapping[int, float],
    ) -> None:
        self._space, self._evaluator, self._start, self._reference_s = space, evaluator, start, reference_s
        self._chains = {"+".join(chain): chain for chain in space.list_nearby_chains(start)}
        self._choices = {"steps": [*self._chains]} | {
            group[0]: ["", *group] for group in space.group_overrides(start)
        }
        self._distributions: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(values) for name, values in self._choices.items()
        }
        self._samples: list[tuple[float, Parameters]] = []
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # a new study logs its name
        # With a fixed seed, a resumed run makes the same proposals, and so reuses its stored trials.
        self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
        optuna.logging.set_verbosity(verbosity)

    def add_evaluation(self, candidate: Candidate, block: int, run: Evaluation) -> None:
        """Learn from an earlier solve, if it finished and `candidate` is a variation of `start`."""
        chosen, index = (
            {"+".join(candidate.steps), *candidate.overrides},
            block % self._evaluator.instance_count,
        )
        parameters = {
            name: max(chosen.intersection(values), default="") for name, values in self._choices.items()
        }
        is_usable = run.finished and index in self._reference_s and parameters["steps"] in self._chains
        if is_usable and self._create_candidate(parameters) == candidate:
            score = self._record_sample(parameters, index, run)
            self._study.add_trial(
                optuna.trial.create_trial(params=parameters, distributions=self._distributions, value=score)
            )

    def run_samples(self, first_repeat: int, reserve_s: float) -> bool:
        """Solve each proposal on a new block. Returns False if it stopped early to leave `reserve_s`."""
        evaluator = self._evaluator
        count = SAMPLES_PER_PARAMETER * sum(len(values) > 1 for values in self._choices.values())
        for repeat, index in zip(range(first_repeat, first_repeat + count), cycle(self._reference_s)):
            ranked_score = max((score for score, _ in self._samples[:CUTOFF_RANK]), default=0.0)
            cutoff = min(
                CUTOFF_RATIO * math.exp(ranked_score) * self._reference_s[index], evaluator.time_limit
            )
            if evaluator.get_remaining_s() - cutoff < reserve_s:
                return False
            trial, run = self._study.ask(self._distributions), Evaluation(cutoff, False)
            if (candidate := self._create_candidate(trial.params)) not in evaluator.dropped:
                run = evaluator.evaluate_candidate(
                    candidate, repeat * evaluator.instance_count + index, cutoff
                )
            run = Evaluation(cutoff, False) if candidate in evaluator.dropped else run
            self._study.tell(trial, self._record_sample(trial.params, index, run))
        return True

    def list_finalists(self) -> list[Candidate]:
        voters = [parameters for _, parameters in self._samples[:VOTER_COUNT]]
        majority = [{name: mode(each[name] for each in voters) for name in self._choices}] if voters else []
        return list(map(self._create_candidate, [*majority, *voters[:BEST_SAMPLE_COUNT]]))

    def _record_sample(self, parameters: Parameters, index: int, run: Evaluation) -> float:
        """Insert the sample in the order of the scores, and return its score."""
        ratio = run.seconds / self._reference_s[index] * (1 if run.finished else STOPPED_FACTOR)
        score = self._space.compute_score(self._create_candidate(parameters), ratio)
        self._samples = sorted([*self._samples, (score, parameters)], key=lambda sample: sample[0])
        return score

    def _create_candidate(self, parameters: Parameters) -> Candidate:
        plain = replace(self._start, steps=self._chains[parameters["steps"]], overrides=())
        overrides = [value for name, value in parameters.items() if value and name != "steps"]
        return self._space.apply_overrides(plain, overrides)
