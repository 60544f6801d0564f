"""An evaluator whose solve times come from a function, on a simulated clock."""

import math

import numpy as np

from formulations.core.program import Size
from formulations.tuning.candidates import SearchSpace, parse_solver_name
from formulations.tuning.protocol import BudgetExhaustedError, Evaluation
from formulations.tuning.variants import ModelVariant

PLAIN = ModelVariant(0, (), Size(100, 100, 1000), "primal")
DUAL = ModelVariant(0, ("dual",), Size(101, 100, 1000), "dual")


def make_search_space(is_mip=False, solvers=("highs",), variants=None, extra_bases=()):
    bases = [*map(parse_solver_name, solvers)]
    return SearchSpace(variants or [PLAIN] + [DUAL] * (not is_mip), bases, is_mip, extra_bases)


class SimulatedEvaluator:
    def __init__(self, seconds, noise=0.0, seed=0, budget=1e9, time_limit=1000.0, instances=1, gap=None):
        self._seconds, self._noise, self._gap, self._budget = seconds, noise, gap, budget
        self._rng = np.random.default_rng(seed)
        self.time_limit, self.instance_count = time_limit, instances
        self.dropped, self.log, self.spent, self.auto_choice = {}, [], 0.0, "highs"

    def get_remaining_s(self):
        return self._budget - self.spent

    def evaluate_candidate(self, candidate, block, cutoff):
        if self.get_remaining_s() <= 0:
            raise BudgetExhaustedError
        self.log.append((candidate, block))
        needed, cutoff = (
            self._seconds(candidate, block % self.instance_count),
            min(cutoff, self.get_remaining_s()),
        )
        if needed is None:
            self.dropped[candidate] = "It crashed."
            return Evaluation(cutoff, False)
        needed *= math.exp(self._rng.normal(0, self._noise))
        self.spent += min(needed, cutoff)
        recipe = self.auto_choice if candidate.recipe == "auto" else ""
        if needed <= cutoff:
            return Evaluation(needed, True, recipe=recipe)
        return Evaluation(
            cutoff, False, self._gap(candidate, cutoff) if self._gap else math.inf, recipe=recipe
        )

    evaluate_call = evaluate_candidate


def make_time_function(base, factors):
    """Each factor applies if its text is in the recipe."""
    return lambda candidate, _: base * math.prod(f for text, f in factors.items() if text in candidate.recipe)
