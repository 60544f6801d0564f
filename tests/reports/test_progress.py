from formulations.core.solution import Progress, Solution, Status
from formulations.reports import figures
from formulations.results.findings import SearchHistory
from formulations.runner.trials import find_incumbent_times
from tests.analysis.studies import JOB, write_results_with_findings
from tests.support import make_trials

PROGRESS_SAMPLES = ((0.1, None, 2.0), (0.2, 1e9, 2.0), (0.5, 9.0, 3.0), (4.0, 8.0, 3.0), (10.0, 8.0, 5.0))


def test_the_times_of_the_first_and_the_best_incumbent():
    solution = Solution(Status.TIME_LIMIT, progress=tuple(Progress(*each) for each in PROGRESS_SAMPLES))
    assert find_incumbent_times(solution) == (0.2, 4.0)
    assert find_incumbent_times(Solution(Status.TIME_LIMIT)) == (None, None)


def test_the_search_is_drawn_when_all_hit_the_limit_on_a_scale_that_skips_extreme_values():
    limit = {"status": Status.TIME_LIMIT, "integers": 1, "objective": 8.0, "bound": 5.0}
    trials = make_trials("a", 10.0, **limit) + make_trials("b", 10.0, **limit)
    searches = [
        SearchHistory(JOB, "a", "highs", PROGRESS_SAMPLES),
        SearchHistory(JOB, "b", "highs", ((10.0, None, 4.0),)),
    ]
    (figure,) = (
        each
        for each in figures.draw_figures(write_results_with_findings(trials, searches))["p"]
        if "progress" in each.path
    )
    assert all(text in figure.svg for text in (b">incumbent<", b">bound<", b">10 s<", b">8<"))
