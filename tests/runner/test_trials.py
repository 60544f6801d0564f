from formulations.analysis.verifier import VerificationResult
from formulations.core.solution import Progress, Solution, Status
from formulations.results.trial import Trial
from formulations.runner.trials import _record_solve
from formulations.solvers.protocol import TimedSolution


def test_a_trial_records_the_root_bound_and_the_incumbent_times():
    progress = Progress(0.2, 9.0, 3.0), Progress(4.0, 8.0, 5.0)
    timed = TimedSolution(Solution(Status.TIME_LIMIT, progress=progress, root_bound=3))
    trial = _record_solve(Trial("p", "a", "highs", "i", 0, 0), timed, VerificationResult(Status.TIME_LIMIT))
    assert (trial.root_bound, trial.first_incumbent_s, trial.best_incumbent_s) == (3.0, 0.2, 4.0)
