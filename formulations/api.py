"""Run a study from start to finish: what `formulations bench` and `benchmark()` share."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from importlib import import_module
from typing import TYPE_CHECKING, Any

from formulations.errors import CHILD_PROCESS_VARIABLE, InputError
from formulations.study.settings import Study, make_study

if TYPE_CHECKING:
    from formulations.reports.display import Results
    from formulations.results.metadata import Environment
    from formulations.runner.dask_executor import DaskExecutor
    from formulations.runner.execution import ProgressCallback
    from formulations.runner.local_executor import LocalExecutor
    from formulations.study.plan import Plan
    from formulations.tuning.result import TuningResult


class StudyInterrupted(KeyboardInterrupt):
    """Ctrl-C, after the trials that had finished were stored and reported."""

    def __init__(self, results: Results) -> None:
        super().__init__(f"The finished trials are in {results.path}.")
        self.results = results


class TuningInterrupted(KeyboardInterrupt):
    """Ctrl-C during `tune`. The message and `tuning` give the best so far."""

    def __init__(self, tuning: TuningResult) -> None:
        super().__init__(str(tuning))
        self.tuning = tuning


def benchmark(*targets: Any, **settings: Any) -> Results:
    """Time formulations on solvers, verify every solution, and write a results directory.

    A target is the path of an MPS or LP file, a directory of them, a script, a .dat file or a .toml
    study; a Problem, or a module that holds some; a dictionary of models, functions that return one,
    or paths; or a name (`"lad"`, `"lad-dual"`). Without one, the eight built-in formulations run. The
    settings are those of `formulations bench`, and a list of values makes a sweep:

        benchmark({"big-m": model, "hull": other})
        benchmark("lad", solvers=["highs", "highs-ipx"], params={"m": [500, 5000]}, seeds=[0, 1, 2])

    solvers, params, m, n, seeds: what to run. A solver is a name or a Solver object.
    script_args: the command-line arguments of a script, as a list or as one string.
    data, target, features, drop_missing, intercept: a table (or a Dataset) instead of synthetic data.
    repeats, time_limit, memory_limit, tolerance, mip_gap, threads, race, shuffle, logs: how to run it.
    scheduler: a Dask scheduler's address, or a Client.
    out: the results directory. If it holds part of the same study, only the rest is run.

    Raises InputError, before any solving, for a study that cannot run. A trial that fails is a row of the
    results, and makes `Results.ok` false.
    """
    _require_parent_process()
    # Not the script's arguments: they may hold secrets, and reports are shared.
    return run_study(make_study(targets, settings), "formulations.benchmark()")


def tune(*targets: Any, **settings: Any) -> TuningResult:
    """Find a faster way to solve a model, and confirm it on fresh runs. The result's `solver` is the recipe.

        found = tune(model, budget=60)
        solve(model, found.solver)

    The targets and their instances are those of `benchmark()`, as are time_limit, memory_limit, tolerance,
    mip_gap, threads and out.

    budget: the seconds that the whole call may take.
    solvers: those to tune, of which the first is the baseline. By default, the included ones.

    Ctrl-C raises a KeyboardInterrupt whose `tuning` is the best so far.
    """
    from formulations.reports.progress import show_progress_bar

    with show_progress_bar() as progress:
        return run_tuning(targets, settings, "formulations.tune()", progress)


def run_tuning(
    targets: Sequence[Any],
    settings: Mapping[str, Any],
    command: str,
    progress: ProgressCallback | None = None,
) -> TuningResult:
    from formulations.tuning.request import make_request

    _require_parent_process()
    request = make_request(targets, settings)
    with ExitStack() as stack:
        plan, executor, environment = prepare_study(request.study, stack)

        from formulations.reports.display import Results
        from formulations.reports.files import write_reports
        from formulations.runner.local_executor import LocalExecutor
        from formulations.tuning.preparation import build_first_models, open_tuning_store
        from formulations.tuning.tuner import Tuner

        assert isinstance(executor, LocalExecutor)  # a request has no scheduler
        build_first_models(plan, executor)
        metadata = plan.build_metadata(command, environment)
        store = stack.enter_context(open_tuning_store(request.study.out, metadata))
        result = Tuner(request, plan, executor, store).run_tuning(progress)
        executor.close()
        write_reports(Results(store.path))
    if result.interrupted:
        raise TuningInterrupted(result)
    return result


def _require_parent_process() -> None:
    if CHILD_PROCESS_VARIABLE in os.environ:
        raise InputError(  # or each study would start another, without end
            'Loading this file starts a benchmark. Put that call under `if __name__ == "__main__":`.'
        )


def check_study(study: Study) -> Plan:
    """Validate `study` as a run would at its start, and return the plan. Nothing is solved or written."""
    with ExitStack() as stack:
        return prepare_study(study, stack)[0]


def run_study(study: Study, command: str, progress: ProgressCallback | None = None) -> Results:
    with ExitStack() as stack:
        plan, executor, environment = prepare_study(study, stack)

        from formulations.reports.display import Results
        from formulations.reports.files import write_reports
        from formulations.results.store import open_store
        from formulations.runner.execution import StudyRunner

        store = stack.enter_context(open_store(study.out, plan.build_metadata(command, environment)))
        interrupted = False
        try:
            StudyRunner(plan, store, progress).run_jobs(executor)
        except KeyboardInterrupt:
            interrupted = True
        executor.close()
        results = Results(store.path)
        write_reports(results)
    if interrupted:
        raise StudyInterrupted(results)
    return results


def prepare_study(study: Study, stack: ExitStack) -> tuple[Plan, LocalExecutor | DaskExecutor, Environment]:
    """Start the processes, which `stack` will end, plan the study, and check that every solver can run."""
    # The imports are staged so that the children load their libraries while this process loads its own.
    from formulations.runner.local_executor import LocalExecutor
    from formulations.study.plan import make_plan, resolve_solvers
    from formulations.study.targets import should_preload_pyomo

    local_executor = stack.enter_context(
        closing(LocalExecutor(study.config, pyomo=should_preload_pyomo(study.targets)))
    )
    executor: LocalExecutor | DaskExecutor = local_executor
    if study.scheduler is not None:
        from formulations.runner import dask_executor

        executor = stack.enter_context(closing(dask_executor.DaskExecutor(study.scheduler, study.config)))
    executor.register_solvers(resolve_solvers(study))
    import_module("formulations.reports.files")  # here, or Ctrl-C would wait for Matplotlib to load
    plan = make_plan(study, local_executor.models.plan_jobs)

    from formulations.results.store import require_output_directory

    if study.out is not None:
        require_output_directory(study.out)
    environment = executor.get_environment()
    local_executor.require_readable_files(plan)
    return plan, executor, environment
