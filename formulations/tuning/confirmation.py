"""Compares the winner with the default, on blocks that the search did not use."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import geometric_mean, median

from formulations.results.ranking import DECISIVE_RATIO, MIN_EFFECT_RATIO, Ratio, SolveTimes, compare_times
from formulations.tuning.candidates import Candidate
from formulations.tuning.protocol import CandidateEvaluator, Evaluation

type Pair = tuple[Candidate, Candidate]
"""The winner and the default."""

# The pair counts at the interim and the final test, for an LP and for an integer model. With only two tests,
# of which the first is stricter, repeated testing does not inflate the error rate.
PAIR_COUNT_LIMITS = ((3, 8), (6, 16))
# The default is cut off before this multiple of the winner's time only by a limit.
MIN_CUTOFF_RATIO = 4
# It is cut off at this multiple, or at these seconds if that is later. A higher bound changes no decision.
MAX_CUTOFF_RATIO, MAX_CUTOFF_FLOOR_S = 20, 10.0
# The pair counts that a comparison of gaps needs and aims at. By chance, one of two equal recipes has the
# smaller gap in all of 3 pairs 12% of the time, and less often with the required margin.
MIN_GAP_PAIRS, MAX_GAP_PAIRS = 3, 4
# The fraction of a solve's time that is allowed for loading and verifying it.
OVERHEAD_FRACTION = 0.1


@dataclass
class Confirmation:
    """Pairs of fresh runs, each on one block and timed as a whole call."""

    winner: list[Evaluation] = field(default_factory=list)
    default: list[Evaluation] = field(default_factory=list)
    timed_out: bool = False
    """Whether the deadline came before the last pair that was due."""

    @property
    def speedup(self) -> Ratio | None:
        """None unless the winner always finished. If the default did not, the interval has no upper end."""
        if not self.winner or not all(run.finished for run in self.winner):
            return None
        ratio = compare_times(_index_by_block(self.default), _index_by_block(self.winner))
        return replace(ratio, high=None) if self.is_lower_bound else ratio

    @property
    def is_lower_bound(self) -> bool:
        return not all(run.finished for run in self.default)

    @property
    def is_confirmed(self) -> bool:
        """Significantly faster or, if the winner reached the time limit, better in each of several pairs."""
        if (speedup := self.speedup) is not None:
            return speedup.slower
        return len(self.winner) >= MIN_GAP_PAIRS and all(
            map(_is_better, self.winner, self.default, strict=True)
        )

    def compare_times(
        self, evaluator: CandidateEvaluator, pair: Pair, used_blocks: int, is_mip: bool
    ) -> None:
        """Every instance gets the same number of pairs, if the deadline allows."""
        instances, limit = evaluator.instance_count, evaluator.time_limit
        counts = (used_blocks, *PAIR_COUNT_LIMITS[is_mip])
        first_block, interim_count, final_count = (instances * math.ceil(each / instances) for each in counts)
        for index in range(final_count):
            needed_s = (1 + DECISIVE_RATIO) * (compute_mean_seconds(self.winner) or 0.0)
            if (remaining_s := evaluator.get_remaining_s()) <= needed_s:
                self.timed_out = True
                return
            run = evaluator.evaluate_call(pair[0], first_block + index, limit)
            # Cutting off a slow default leaves time for the other pairs, and understates the speed-up.
            share = remaining_s / max(interim_count - index, 1) / (1 + OVERHEAD_FRACTION) - run.seconds
            ceiling = min(max(MAX_CUTOFF_RATIO * run.seconds, MAX_CUTOFF_FLOOR_S), limit)
            cutoff = min(max(share, MIN_CUTOFF_RATIO * run.seconds), ceiling)
            min_cutoff = min(cutoff, DECISIVE_RATIO * run.seconds)
            if not self._complete_pair(evaluator, pair, first_block + index, run, min_cutoff, cutoff):
                return
            if index + 1 == interim_count and self._is_decided():
                return

    def compare_gaps(self, evaluator: CandidateEvaluator, pair: Pair, used_blocks: int, min_s: float) -> None:
        """Use the remaining time for pairs of equal duration, of at least `min_s` where that is possible."""
        pair_cost = 2 * (1 + OVERHEAD_FRACTION)
        count = int(max(1, min(MAX_GAP_PAIRS, evaluator.get_remaining_s() / (pair_cost * min_s))))
        for index in range(count):
            cutoff = min(evaluator.get_remaining_s() / (pair_cost * (count - index)), evaluator.time_limit)
            if cutoff <= 0:
                return
            run = evaluator.evaluate_call(pair[0], used_blocks + index, cutoff)
            if not self._complete_pair(evaluator, pair, used_blocks + index, run, cutoff, cutoff):
                return

    def _complete_pair(
        self,
        evaluator: CandidateEvaluator,
        pair: Pair,
        block: int,
        run: Evaluation,
        min_s: float,
        max_s: float,
    ) -> bool:
        """Add the default's solve to the winner's `run`. It counts only if it can have `min_s` seconds."""
        self.timed_out = evaluator.get_remaining_s() <= min_s
        if self.timed_out:
            return False
        default_run = evaluator.evaluate_call(pair[1], block, max_s)
        if is_valid := evaluator.dropped.keys().isdisjoint(pair):
            self.winner, self.default = [*self.winner, run], [*self.default, default_run]
        return is_valid

    def _is_decided(self) -> bool:
        speedup = self.speedup
        return speedup is None or speedup.value < 1 or (speedup.low or 0.0) >= MIN_EFFECT_RATIO


def compute_mean_seconds(runs: Sequence[Evaluation]) -> float | None:
    return geometric_mean(run.seconds for run in runs) if runs else None


def compute_median_gap(runs: Sequence[Evaluation]) -> float | None:
    """None if every run finished."""
    gaps = [0.0 if run.finished else run.gap for run in runs]
    return None if all(run.finished for run in runs) else median(gaps)


def _index_by_block(runs: Sequence[Evaluation]) -> SolveTimes:
    """Each block stands for a seed, so that the interval is that of the paired ratios."""
    return SolveTimes({block: [run.seconds] for block, run in enumerate(runs)})


def _is_better(run: Evaluation, other: Evaluation) -> bool:
    if run.finished:
        return not other.finished or run.seconds * MIN_EFFECT_RATIO < other.seconds
    return not other.finished and run.gap * MIN_EFFECT_RATIO < other.gap
