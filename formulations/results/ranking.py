"""When one set of solve times is slower than another, and how sure that is.

Times are compared on a log scale, where a ratio is a difference. What makes the sample decides the interval:

- Several seeds: the instances do, and the interval is Student's for the paired log ratios.
- Repeats of an LP: only the machine's noise varies. The interval is Yuen's (Biometrika 61, 1974), whose
  trimming keeps one disturbed repeat from hiding a real difference.
- Repeats of an integer model: performance variability dominates, and a rare slow solve is part of the
  distribution, not an outlier. The interval is Welch's, untrimmed.

The chance of any false verdict is shared among all the pairs that could have been compared (Bonferroni).
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, median
from typing import Any, NamedTuple

from formulations.core.solution import Status
from formulations.results.trial import Trial

ERROR_RATE = 0.05
# A smaller ratio is not worth changing a model for, however significant it is.
MIN_EFFECT_RATIO = 1.1
# A tie whose ratio, or interval, reaches this far may hide a difference that a modeller would act on.
LARGE_EFFECT_RATIO = 1.5
# Timing noise does not reach this far between one sample of each of two LPs, or a sample and a lower bound.
DECISIVE_RATIO = 2.0
# A busy system can hold any solve back for this long, which makes a very short one many times longer.
JITTER_S = 0.03
# The minimum standard deviation of a MIP's log times: a few repeats can cluster by chance.
MIN_LOG_STDDEV = 0.2
# An undecided comparison of MIPs is retested as repeats arrive, and each test adds to the error rate.
INTERIM_TEST_COUNT = 3
TRIM_FRACTION = 0.2
# A time of zero would have no logarithm.
CLOCK_RESOLUTION_S = 1e-7


@dataclass(frozen=True)
class SolveTimes:
    """One cell's solve times by seed. If `bounded`, some are only lower bounds."""

    by_seed: Mapping[Any, Sequence[float]]
    bounded: bool = False
    has_variability: bool = False
    """Whether the times have performance variability, as in a branch-and-bound search."""

    @classmethod
    def from_trials(cls, trials: Iterable[Trial]) -> SolveTimes | None:
        """Collect the times of `trials`. None unless each one finished or was stopped by a time limit."""
        by_seed, bounded, has_variability = defaultdict(list), False, False
        for trial in drop_superseded_trials(trials):
            if trial.solve_s is None or not (trial.finished or trial.stopped):
                return None
            by_seed[trial.seed].append(max(trial.solve_s, CLOCK_RESOLUTION_S))
            bounded |= trial.stopped
            has_variability |= trial.is_mip
        return cls(dict(by_seed), bounded, has_variability) if by_seed else None

    @property
    def median(self) -> float:
        """Each seed counts once, however many repeats it had."""
        return median(map(median, self.by_seed.values()))

    @property
    def typical_s(self) -> float:
        """The geometric mean of the seeds' typical times. `compare_times` gives the ratio of two."""
        return math.exp(fmean(map(self.compute_log_time, self.by_seed)))

    def compute_log_time(self, seed: Any) -> float:
        """The log of the median for `seed`, or of the geometric mean if `has_variability`."""
        times = self.by_seed[seed]
        return fmean(map(math.log, times)) if self.has_variability else math.log(median(times))


@dataclass(frozen=True)
class Ratio:
    """One time over another. An end of the interval is missing where the samples cannot give it."""

    value: float
    low: float | None = None
    high: float | None = None
    slower: bool = False


class _Estimate(NamedTuple):
    """A difference of log times, its squared standard error, and the degrees of freedom of that."""

    mean: float
    variance: float
    df: float


def drop_superseded_trials(trials: Iterable[Trial]) -> list[Trial]:
    """One cell's trials, without the cut-offs that a race later ran again for longer."""
    trials = list(trials)
    last = {(trial.seed, trial.repeat): trial for trial in trials}
    return [each for each in trials if each.status != Status.CUT_OFF or last[each.seed, each.repeat] is each]


def rank_times[Key](cells: Mapping[Key, SolveTimes]) -> tuple[Key | None, dict[Key, Ratio]]:
    """The best of the cells that finished, and each cell's ratio to it."""
    if not (finished := {key: times for key, times in cells.items() if not times.bounded}):
        return None, {}
    best = find_fastest(finished)
    pairs = math.comb(len(cells), 2)
    return best, {
        key: Ratio(1.0) if key == best else compare_times(times, cells[best], comparisons=pairs)
        for key, times in cells.items()
    }


def find_fastest[Key](cells: Mapping[Key, SolveTimes]) -> Key:
    """Return the fastest key on the seeds that all `cells` share, taking lower bounds as times."""
    shared = set.intersection(*(set(times.by_seed) for times in cells.values()))
    return min(cells, key=lambda key: fmean(map(cells[key].compute_log_time, shared or cells[key].by_seed)))


def compare_times(
    times: SolveTimes,
    base: SolveTimes,
    min_ratio: float = MIN_EFFECT_RATIO,
    comparisons: int = 1,
    interleaved: bool = True,
) -> Ratio:
    """How much longer `times` are than `base`, which must have finished, on the seeds that both ran.

    `comparisons` is the number of verdicts among which the error rate is shared. Times from two runs are not
    `interleaved`, so the machine may have drifted between them, by as much as the repeats scatter.
    """
    if not (seeds := [seed for seed in times.by_seed if seed in base.by_seed]):
        return Ratio(times.median / base.median)
    has_variability = times.has_variability or base.has_variability
    tail = ERROR_RATE / 2 / comparisons / (INTERIM_TEST_COUNT if has_variability else 1)
    pairs = [(times.by_seed[seed], base.by_seed[seed]) for seed in seeds]
    logs = [times.compute_log_time(seed) - base.compute_log_time(seed) for seed in seeds]
    center = fmean(logs)
    ratio, decisive = math.exp(center), _is_decisive(pairs, tail, has_variability)
    sample_count = len(pairs) if len(pairs) > 1 else min(map(len, pairs[0]))
    if len(pairs) > 1:
        floor = fmean(MIN_LOG_STDDEV**2 * (1 / len(a) + 1 / len(b)) for a, b in pairs) * has_variability
        estimate = _Estimate(center, max(_compute_variance(logs), floor) / len(logs), len(logs) - 1)
    elif sample_count > 1 and has_variability:
        estimate = _estimate_welch(*pairs[0], times.bounded)
    elif sample_count > 1 and not times.bounded:  # Yuen's interval
        estimate = _subtract_estimates(*map(_estimate_trimmed_mean, pairs[0]))
    else:
        return Ratio(ratio, slower=ratio >= min_ratio and decisive)
    drift_factor = 1 if interleaved or has_variability else 1 + sample_count / 2
    half_width = _compute_t_quantile(estimate.df, tail) * math.sqrt(estimate.variance * drift_factor)
    low, high = min(estimate.mean - half_width, center), max(estimate.mean + half_width, center)
    slower = ratio >= min_ratio and (low > 0 or decisive)
    return Ratio(ratio, math.exp(low), None if times.bounded else math.exp(min(high, 700)), slower)


def _is_decisive(
    pairs: Sequence[tuple[Sequence[float], Sequence[float]]], tail: float, has_variability: bool
) -> bool:
    """Whether the samples are separated widely enough to decide without a confidence interval."""
    # The required factor falls with the sample count, and rises with the number of comparisons.
    strictness = NormalDist().inv_cdf(tail) / NormalDist().inv_cdf(ERROR_RATE / 2)
    for sample, base_sample in pairs:
        exponent = 1 if has_variability else strictness / math.sqrt(min(len(sample), len(base_sample)))
        if median(sample) < DECISIVE_RATIO**exponent * median(base_sample) or min(sample) <= max(base_sample):
            return False
    if not has_variability and all(min(a) - max(b) >= JITTER_S for a, b in pairs):
        return True
    orders = math.prod(math.comb(len(a) + len(b), len(a)) for a, b in pairs)
    return orders >= 1 / tail  # for equal distributions, one of these orders is fully separated


def _estimate_welch(sample: Sequence[float], base_sample: Sequence[float], bounded: bool) -> _Estimate:
    logs = [[math.log(time) for time in times] for times in (sample, base_sample)]
    variances = [max(_compute_variance(each), MIN_LOG_STDDEV**2) for each in logs]
    if bounded:  # times that were cut off lie closer together than the solves would have
        variances[0] = max(variances)
    parts = zip(logs, variances, strict=True)
    return _subtract_estimates(*(_Estimate(fmean(x), variance / len(x), len(x) - 1) for x, variance in parts))


def _estimate_trimmed_mean(times: Sequence[float]) -> _Estimate:
    logs, trim_count = sorted(map(math.log, times)), int(TRIM_FRACTION * len(times))
    kept = logs[trim_count : len(logs) - trim_count]
    winsorised = kept[:1] * trim_count + kept + kept[-1:] * trim_count
    variance = _compute_variance(winsorised) * (len(logs) - 1) / (len(kept) * (len(kept) - 1))
    return _Estimate(fmean(kept), variance, len(kept) - 1)


def _subtract_estimates(a: _Estimate, b: _Estimate) -> _Estimate:
    variance = a.variance + b.variance
    df = variance**2 / (a.variance**2 / a.df + b.variance**2 / b.df) if variance else 1.0
    return _Estimate(a.mean - b.mean, variance, df)


def _compute_variance(values: Sequence[float]) -> float:
    """The standard library's works in exact fractions, which is too slow to do between trials."""
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _compute_t_quantile(df: float, tail: float) -> float:
    from scipy.special import stdtrit

    return -float(stdtrit(df, tail))
