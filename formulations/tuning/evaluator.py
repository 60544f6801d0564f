"""Runs candidates as ordinary trials: isolated, verified, permuted and stored."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import product
from time import monotonic

from formulations.core.solution import Status
from formulations.errors import FormulationsError, ModelError
from formulations.redaction import redact_argument
from formulations.results.agreement import Agreement, check_agreement
from formulations.results.findings import Finding, FormulationFinding
from formulations.results.ranking import CLOCK_RESOLUTION_S
from formulations.results.store import ResultStore
from formulations.results.trial import NO_OPTIMUM_STATUSES, Trial
from formulations.rewrites.recipe import resolve_recipe
from formulations.runner.local_executor import LocalExecutor
from formulations.runner.trials import JobRunner
from formulations.solvers.protocol import Settings, Solver
from formulations.study.plan import Plan
from formulations.tuning.candidates import AUTO, Candidate, parse_solver_name
from formulations.tuning.equivalence import find_equivalent, require_agreement
from formulations.tuning.history import TrialHistory
from formulations.tuning.model_calls import time_verification
from formulations.tuning.protocol import BudgetExhaustedError, Evaluation

DIAGNOSE_HINT = "To see why, run `formulations diagnose` on it."


def make_build_error(name: str, status: Status, reason: str) -> ModelError:
    timeout_hint = "A build has the time limit of one solve, which grows with --budget."
    hint = {Status.TIME_LIMIT: timeout_hint, Status.INFEASIBLE: DIAGNOSE_HINT}.get(status, "")
    return ModelError(f"{name} could not be built. {reason.rstrip('.')}. {hint}".strip())


class LocalCandidateEvaluator:
    """A CandidateEvaluator on this machine. It calls `on_start` before each solve."""

    def __init__(self, plan: Plan, executor: LocalExecutor, store: ResultStore) -> None:
        self._plan, self._executor, self._store = plan, executor, store
        self._runners: dict[int, JobRunner] = {}
        self.history = TrialHistory(store, [job.key for job in plan.jobs])
        self.time_limit, self.instance_count, self.deadline = plan.config.time_limit, len(plan.jobs), math.inf
        self.on_start: Callable[[Candidate], None] = lambda _: None
        self.dropped: dict[Candidate, str] = {}
        self.trials: list[tuple[Candidate, Trial]] = []
        self.bases = {parse_solver_name(solver.name): solver for solver in plan.solvers.values()}
        self.labels, self.block_count, self.reused_count = list(plan.solvers), self.history.block_count, 0

    def get_remaining_s(self) -> float:
        return self.deadline - monotonic()

    def get_runner(self, index: int) -> JobRunner:
        """Raises ModelChangedError if the stored trials of instance `index` timed another model."""
        if index not in self._runners:
            job = self._plan.jobs[index]
            self._runners[index] = self._executor.open_job(job, self._store.get_trials(job.key))
        return self._runners[index]

    def evaluate_candidate(self, candidate: Candidate, block: int, cutoff: float) -> Evaluation:
        if self.get_remaining_s() <= 0:
            raise BudgetExhaustedError
        # A stopped solve matters for its gap and for the choice of `auto` only until one has finished.
        graceful = not any(trial.finished for _, trial in self.trials)
        return self._run_trial(candidate, block, cutoff, graceful)

    def evaluate_call(self, candidate: Candidate, block: int, cutoff: float) -> Evaluation:
        run = self._run_trial(candidate, block, cutoff, graceful=True)
        trial, runner, config = (
            self.trials[-1][1],
            self.get_runner(block % self.instance_count),
            self._plan.config,
        )
        overhead_s = trial.compile_s or 0.0
        if run.finished:
            # The verification of a trial is cached and searches more, so that of `solve` is timed apart.
            settings = Settings(config.threads, time_limit=config.time_limit, mip_gap=config.mip_gap)
            arguments = replace(runner.last_solution, seconds=trial.solve_s), settings, config.tolerance
            try:
                overhead_s += runner.call_with_model(
                    trial.formulation, 2 * config.phase_limit, time_verification, *arguments
                )
            except FormulationsError as error:
                self.dropped.setdefault(candidate, f"The verification in solve() failed. {error}")
        return run._replace(seconds=run.seconds + overhead_s)

    def compare_optima(self, best: Candidate, defaults: list[Candidate]) -> None:
        """Compare the optimum of each formulation with that of `best`, untimed, until the deadline."""
        others = sorted((each for each in defaults if each.formulation != best.formulation), key=str)
        with suppress(BudgetExhaustedError):
            for other, index in product(others, range(self.instance_count)):
                self._compare_pair((best, other), index)

    def find_equivalent_formulations(self) -> set[int]:
        agreements = map(self._check_agreement, range(self.instance_count))
        return find_equivalent(self._plan.jobs[0].formulations, agreements)

    def create_solver(self, candidate: Candidate) -> Solver:
        if candidate.overrides or candidate.base not in self.bases:
            return resolve_recipe(candidate.recipe)
        # The base may be a solver object, which no text names.
        return replace(candidate.base, rewrites=candidate.steps).create_solver(self.bases[candidate.base])

    def _run_trial(self, candidate: Candidate, block: int, cutoff: float, graceful: bool) -> Evaluation:
        """Run and store a trial, or reuse one of an earlier run."""
        repeat, index = divmod(block, self.instance_count)
        name, runner = self._plan.jobs[index].formulations[candidate.formulation], self.get_runner(index)
        label, self.block_count = self._register_solver(candidate), max(self.block_count, block + 1)
        if trial := self.history.find_trial(name, label, block, cutoff):
            self.reused_count += 1
        else:
            self.on_start(candidate)
            cutoff = max(min(cutoff, self.get_remaining_s()), CLOCK_RESOLUTION_S)
            outcome = runner.run_trial(name, label, repeat, cutoff, graceful)
            if candidate.base == AUTO and runner.last_solution.recipe:
                self.history.save_choice(name, runner.last_solution.recipe)
            self._store.add_outcome(outcome)
            trial = outcome.trial
        self._check_trial(candidate, trial)
        self._check_agreement(index)
        seconds = (trial.load_s or 0.0) + (trial.solve_s or CLOCK_RESOLUTION_S) if trial.finished else cutoff
        gap = trial.gap if trial.verified and trial.gap is not None else math.inf
        bound = -math.inf if trial.bound is None else -trial.bound if trial.sense == "max" else trial.bound
        recipe = self.history.choices.get(name, "") if candidate.base == AUTO else ""
        return Evaluation(seconds, trial.finished, gap, bound, recipe)

    def _register_solver(self, candidate: Candidate) -> str:
        """Return the label of `candidate`, which shares the solver process of its base."""
        if (label := redact_argument(candidate.recipe)) not in self.labels:
            self.labels.append(label)
            beside = redact_argument(str(candidate.base)) if candidate.base in self.bases else self.labels[0]
            self._executor.register_solvers({label: self.create_solver(candidate)}, beside=beside)
        return label

    def _compare_pair(self, pair: tuple[Candidate, Candidate], index: int) -> None:
        """The post-analysis ends once any two formulations agree, and needs a trial of each."""
        job, cutoff = self._plan.jobs[index], self.time_limit
        names = [job.formulations[each.formulation] for each in pair]
        for candidate, name in zip(pair, names, strict=True):
            times = [
                t.solve_s or CLOCK_RESOLUTION_S for t in self._get_evidence(index) if t.formulation == name
            ]
            cutoff = min(times) if times else self.evaluate_candidate(candidate, index, cutoff).seconds

        def select_findings(findings: list[Finding]) -> list[Finding]:
            return [
                each
                for each in findings
                if isinstance(each, FormulationFinding) and each.formulation in names
            ]

        if trials := [trial for trial in self._get_evidence(index) if trial.formulation in names]:
            earlier = select_findings(self._store.get_findings(job.key))
            findings = self.get_runner(index).run_post_analysis(
                trials, earlier, False, self.get_remaining_s()
            )
            self._store.add_findings(select_findings(findings))
            self._check_agreement(index)

    def _check_trial(self, candidate: Candidate, trial: Trial) -> None:
        """Drop `candidate` if it failed, and any candidate whose bound a verified solution contradicts."""
        self.trials.append((candidate, trial))
        runs = [(each, other) for each, other in self.trials if other.job == trial.job]
        model = f"{trial.formulation} ({trial.instance})"
        if not trial.is_built:
            raise make_build_error(model, trial.status, trial.message)
        is_trusted = trial.solver == self.labels[0] or candidate.base == AUTO
        if trial.status in NO_OPTIMUM_STATUSES and is_trusted and not any(each.verified for _, each in runs):
            raise ModelError(f"{model} is {trial.status}, so there is nothing to tune. {DIAGNOSE_HINT}")
        if not (trial.finished or trial.stopped):
            self.dropped[candidate] = trial.message or f"It ended as {trial.status}."
            return
        runs = [
            run for run in runs if run[0].formulation == candidate.formulation and run[0] not in self.dropped
        ]
        # An Agreement compares formulations by name, so each trial gets its index as that name.
        trials = [replace(trial, formulation=str(index)) for index, (_, trial) in enumerate(runs)]
        last = len(runs) - 1
        for agreement in check_agreement(trials, [], self._plan.config).values():
            for claim, witness in [*product([last], range(last)), *product(range(last), [last])]:
                if agreement.has_better_solution(str(witness), str(claim)):
                    best = trials[witness]
                    reason = f"Its bound rules out {best.objective:.10g}, which {best.solver} attained."
                    self.dropped.setdefault(runs[claim][0], reason)

    def _get_evidence(self, index: int) -> list[Trial]:
        """The trials of one instance that make a claim about its optima.

        A dropped candidate counts only for "infeasible" or "unbounded", if no solution refutes that.
        """
        runs = [(each, trial) for each, trial in self.trials if trial.job == self._plan.jobs[index].key]
        solved = {each.formulation for each, trial in runs if trial.verified}
        return [
            trial
            for each, trial in runs
            if each not in self.dropped
            or (
                trial.status in NO_OPTIMUM_STATUSES
                and not each.change_count
                and each.formulation not in solved
            )
        ]

    def _check_agreement(self, index: int) -> Agreement | None:
        """None if there is nothing to compare. Raises FormulationsError if the optima differ."""
        job = self._plan.jobs[index]
        if len(job.formulations) < 2 or not (trials := self._get_evidence(index)):
            return None
        agreement = check_agreement(trials, self._store.get_findings(job.key), self._plan.config)[job.key]
        require_agreement(agreement, job.key.instance + f", seed {job.key.seed}" * (self.instance_count > 1))
        return agreement
