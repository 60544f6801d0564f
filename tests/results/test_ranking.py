import numpy as np
import pytest
from scipy import stats

from formulations.results.ranking import INTERIM_TEST_COUNT, SolveTimes, compare_times, rank_times


def compute_detection_rate(factor, noise, seeds, repeats, disturbed=0.0):
    """How often the second of two formulations, `factor` times slower, is distinguished from the first."""
    rng, detected = np.random.default_rng(0), 0
    for _ in range(1000):
        hardness = rng.lognormal(0, 1, (seeds, 1))
        times = hardness * rng.lognormal(0, noise, (2, seeds, repeats))
        times *= np.where(rng.random(times.shape) < disturbed, 2, 1)
        cells = [SolveTimes(dict(enumerate(each.tolist()))) for each in (times[0], factor * times[1])]
        _, ratios = rank_times(dict(enumerate(cells)))
        detected += ratios[1].slower or (factor == 1 and ratios[0].slower)
    return detected / 1000


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.2])
@pytest.mark.parametrize(("seeds", "repeats"), [(1, 1), (1, 2), (1, 5), (3, 5)])
def test_identical_formulations_tie(noise, seeds, repeats):
    assert compute_detection_rate(1, noise, seeds, repeats) <= 0.05


@pytest.mark.parametrize(("noise", "seeds"), [(0.02, 1), (0.1, 1), (0.1, 3)])
def test_a_real_difference_is_found_with_five_repeats(noise, seeds):
    assert compute_detection_rate(1.5, noise, seeds, 5) >= 0.9


def test_a_disturbed_repeat_neither_makes_nor_hides_a_difference():
    assert compute_detection_rate(1, 0.05, 1, 5, disturbed=0.05) <= 0.05
    assert compute_detection_rate(1.5, 0.05, 1, 5, disturbed=0.05) >= 0.9


def test_an_integer_model_has_welchs_interval_at_a_shared_error_rate():
    sample, base_sample = np.random.default_rng(1).lognormal([[0.5], [0]], 0.6, (2, 8))
    ratio = compare_times(
        SolveTimes({0: list(sample)}, has_variability=True),
        SolveTimes({0: list(base_sample)}, has_variability=True),
        comparisons=6,
    )
    welch = stats.ttest_ind(np.log(sample), np.log(base_sample), equal_var=False)
    assert (ratio.low, ratio.high) == pytest.approx(
        np.exp(welch.confidence_interval(1 - 0.05 / 6 / INTERIM_TEST_COUNT))
    )


@pytest.mark.parametrize("bounded", [False, True])
def test_no_single_sample_ranks_an_integer_model(bounded):
    assert not compare_times(
        SolveTimes({0: [15.0]}, bounded, has_variability=True),
        SolveTimes({0: [1.0] * 5}, has_variability=True),
    ).slower


def test_the_intervals_are_those_of_scipy():
    sample, base_sample = np.random.default_rng(1).lognormal([[0.5], [0]], 0.1, (2, 5))
    ratio = compare_times(SolveTimes({0: list(sample)}), SolveTimes({0: list(base_sample)}))
    yuen = stats.ttest_ind(np.log(sample), np.log(base_sample), equal_var=False, trim=0.2)
    assert (ratio.low, ratio.high) == pytest.approx(np.exp(yuen.confidence_interval()))
    ratio = compare_times(
        *(SolveTimes({seed: [time] for seed, time in enumerate(times)}) for times in (sample, base_sample))
    )
    paired = stats.ttest_rel(np.log(sample), np.log(base_sample))
    assert (ratio.low, ratio.high) == pytest.approx(np.exp(paired.confidence_interval()))


@pytest.mark.parametrize(
    ("times", "slower"),
    [
        (SolveTimes({0: [1.9]}), False),
        (SolveTimes({0: [2.0]}), True),
        (SolveTimes({0: [1.09] * 5}), False),
        (SolveTimes({0: [1.11] * 5}), True),
        (SolveTimes({0: [1.5]}, bounded=True), False),
        (SolveTimes({0: [2.0]}, bounded=True), True),
    ],
)
def test_the_thresholds(times, slower):
    assert compare_times(times, SolveTimes({0: [1.0] * 5})).slower == slower
