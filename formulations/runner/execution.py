"""Run the trials of a plan that the store does not hold, on this machine or a cluster."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from formulations.core.solution import Status
from formulations.results.findings import CompletionMarker
from formulations.results.store import ResultStore
from formulations.results.trial import TrialOutcome
from formulations.runner.local_executor import LocalExecutor
from formulations.runner.schedule import Schedule
from formulations.runner.trials import ModelChangedError
from formulations.study.plan import Job, Plan

if TYPE_CHECKING:
    from formulations.runner.dask_executor import DaskExecutor
    from formulations.runner.remote_executor import RemoteExecutor

ProgressCallback = Callable[[str, float], None]
"""Receives a description of the next step, and the completed fraction of the study."""


class StudyRunner:
    """Runs a plan's jobs, and stores each trial as it ends."""

    def __init__(self, plan: Plan, store: ResultStore, progress: ProgressCallback | None = None) -> None:
        self._plan, self._store, self._report_progress = plan, store, progress or (lambda *_: None)
        self._jobs_done, self._all_started = 0, False
        self._jobs_by_instance: dict[tuple[str, str], list[Job]] = defaultdict(list)
        for job in plan.jobs:
            self._jobs_by_instance[job.key[:2]].append(job)

    def run_jobs(self, executor: LocalExecutor | DaskExecutor) -> None:
        # Only building a model shows that its data is unchanged, so that comes before any new trial.
        if started := [job for job in self._plan.jobs if self._store.get_trials(job.key)]:
            executor.run_jobs(started, self._check_job)
        executor.run_jobs(self._plan.jobs, self._run_job)
        # Once every seed has run, a race reruns the cut-offs that leave a verdict undecided.
        self._all_started = True
        with suppress(ModelChangedError):  # unseeded data cannot be made again, so its cut-offs stay
            while jobs := [job for job in self._plan.jobs if self._needs_rerun(job)]:
                executor.run_jobs(jobs, self._run_job)
        self._store.mark_finished()

    def _needs_rerun(self, job: Job) -> bool:
        cut_off = any(trial.status == Status.CUT_OFF for trial in self._store.get_trials(job.key))
        return cut_off and not self._build_schedule(job).is_complete

    def _build_schedule(self, job: Job) -> Schedule:
        plan, jobs, get_trials = self._plan, self._jobs_by_instance[job.key[:2]], self._store.get_trials
        others = (trial for other in jobs if other is not job for trial in get_trials(other.key))
        history, siblings = get_trials(job.key), list(others) if self._all_started else None
        return Schedule(job.formulations, list(plan.solvers), plan.config, history, len(jobs), siblings)

    def _check_job(self, job: Job, executor: LocalExecutor | RemoteExecutor) -> None:
        self._report_progress(f"checking the stored trials of {job.instance.label}", 0.0)
        executor.open_job(job, self._store.get_trials(job.key))

    def _run_job(self, job: Job, executor: LocalExecutor | RemoteExecutor) -> None:
        plan, history, label = self._plan, self._store.get_trials(job.key), job.instance.label
        get_runner = cache(lambda: executor.open_job(job, history))  # a job that is complete builds nothing
        expected_count = len(job.formulations) * len(plan.solvers) * plan.config.default_repeats
        trial_count = len(history)

        def report_step(description: str, job_fraction: float) -> None:
            self._report_progress(description, min((self._jobs_done + job_fraction) / len(plan.jobs), 1.0))

        def run_trial(formulation: str, solver: str, repeat: int, cutoff: float) -> TrialOutcome:
            report_step(f"{formulation} on {solver}, {label}", min(trial_count / expected_count, 1))
            return get_runner().run_trial(formulation, solver, repeat, cutoff)

        schedule = self._build_schedule(job)
        for outcome in schedule.run_trials(run_trial, lambda name: get_runner().measure_model_cost(name)):
            self._store.add_outcome(outcome)
            trial_count += 1
        trials, earlier = self._store.get_trials(job.key), self._store.get_findings(job.key)
        if CompletionMarker(job.key, len(trials)) not in earlier:
            report_step(f"analysing {label}", 1)
            first_seed = job is self._jobs_by_instance[job.key[:2]][0]
            self._store.add_findings(get_runner().run_post_analysis(trials, earlier, first_seed))
        self._jobs_done += 1
