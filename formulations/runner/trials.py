"""Run the trials of one job in child processes, and record each outcome as a Trial."""

import math
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Concatenate

from formulations.analysis.verifier import VerificationResult
from formulations.core.model import CompiledModel
from formulations.core.program import LinearProgram
from formulations.core.solution import Solution, Status
from formulations.errors import FormulationsError, InputError
from formulations.redaction import redact_text
from formulations.results.findings import Finding
from formulations.results.metadata import RunConfig
from formulations.results.trial import Trial, TrialOutcome
from formulations.runner.post_analysis import PostAnalysis, SolutionCache
from formulations.runner.processes.child import ProcessTerminatedError, convert_error_to_solution
from formulations.runner.processes.model_process import BuiltModel, ModelProcess
from formulations.runner.processes.solver_process import SolverProcess
from formulations.runner.shuffling import shuffle_program
from formulations.solvers.protocol import TimedSolution
from formulations.study.plan import Job

MAX_MESSAGE_LENGTH = 1000


class ModelChangedError(InputError):
    """A model differs from the one that earlier trials of its job timed."""


class JobRunner:
    """A job on this machine, ready to run trials. `history` holds its stored trials."""

    def __init__(
        self,
        job: Job,
        history: Sequence[Trial],
        config: RunConfig,
        models: ModelProcess,
        processes: Mapping[str, SolverProcess],
    ) -> None:
        self._job, self._config, self._models, self._processes = job, config, models, processes
        self._cache = SolutionCache()
        self.last_solution = Solution(Status.ERROR)
        self._trials = [trial for trial in history if trial.is_built]
        # A build that reached a limit says nothing about the data.
        limits = (Status.TIME_LIMIT, Status.MEMORY_LIMIT)
        stored = {each.formulation: each for each in history if each.is_built or each.status not in limits}
        if changed := next(filter(self._has_changed, stored.values()), None):
            raise ModelChangedError(
                f'The model of {changed.formulation} on "{job.instance.label}" is not the one that the '
                "stored trials timed: its data or code has changed, or its data is not seeded. "
                "Choose a new --out."
            )

    def _has_changed(self, trial: Trial) -> bool:
        """Whether the model differs from that of `trial`. False if a limit or a crash prevents the build."""
        try:
            return self.build_model(trial.formulation).digest != trial.digest
        except FormulationsError as error:
            return trial.is_built and not isinstance(error, ProcessTerminatedError)

    def build_model(self, formulation: str) -> BuiltModel:
        return self._models.build_model(self._job, formulation)

    def call_with_model[**P, R](
        self,
        formulation: str,
        timeout: float,
        function: Callable[Concatenate[CompiledModel, P], R],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> R:
        """Call `function` on the model of `formulation`, in the model process.

        Raises ProcessTerminatedError if the call exceeds `timeout` seconds or the memory limit.
        """
        return self._models.run_analysis(
            self._job, timeout, lambda context: function(context.model, *args, **kwargs), {formulation: None}
        )

    def measure_model_cost(self, formulation: str) -> tuple[int, float]:
        """A model's rows plus columns, and the seconds that it took to build."""
        with suppress(FormulationsError):  # the trial that needs this model will record it
            built = self.build_model(formulation)
            return built.program.size.rows + built.program.size.columns, built.build_s + built.compile_s
        return 0, 0.0

    def run_trial(
        self, formulation: str, solver: str, repeat: int, cutoff: float = math.inf, graceful: bool = False
    ) -> TrialOutcome:
        """Run one trial, for at most `cutoff` seconds. A stopped solver gets time to return if `graceful`."""
        problem, instance, seed = self._job.key
        trial = Trial(problem, formulation, solver, instance, seed, repeat, host=socket.gethostname())
        try:
            built = self.build_model(formulation)
        except FormulationsError as error:
            failure = convert_error_to_solution(error, "building the model")
            message = _sanitize_message(failure.message)
            return TrialOutcome(replace(trial, status=failure.status, message=message))
        timed = self._solve_program(built.program, solver, repeat, cutoff, graceful)
        self.last_solution = timed.solution
        trial = _record_solve(trial, timed, self._verify_claim(formulation, timed.solution))
        trial = self._record_presolved_size(self._record_model(trial, built), built.program)
        self._trials.append(trial)
        self._cache.add_trial(trial, timed.solution)
        return TrialOutcome(trial, timed.log, built.pattern)

    def run_post_analysis(
        self, trials: Sequence[Trial], earlier: Sequence[Finding], describe: bool, timeout: float = math.inf
    ) -> list[Finding]:
        """The new findings about the job, computed within `timeout` seconds from its complete `trials`."""
        analysis = PostAnalysis(self._job, self._config, self._models, self._cache, trials, earlier, timeout)
        return analysis.collect_findings(describe)

    def _solve_program(
        self, program: LinearProgram, solver: str, repeat: int, cutoff: float, graceful: bool
    ) -> TimedSolution:
        racing, limit = cutoff < self._config.time_limit, min(cutoff, self._config.time_limit)
        grace = 0.1 if racing and not graceful else 2 + 0.05 * limit if program.is_mip else 1
        restore, seed = None, 0
        if program.is_mip if self._config.shuffle is None else self._config.shuffle:
            program, seed, restore = shuffle_program(program, (self._job.seed, repeat))
        timed = self._processes[solver].solve_program(solver, program, limit, grace, seed)
        solution = restore(timed.solution) if restore else timed.solution
        late = solution.status == Status.OPTIMAL and (timed.solve_s or 0.0) > self._config.time_limit
        if timed.solve_s is None or not (late or solution.status == Status.TIME_LIMIT):
            return replace(timed, solution=solution)
        # A solver that stops far sooner has a limit of its own, which a later cut-off would not lift.
        cut_off = racing and timed.solve_s >= limit / 2
        solution = replace(solution, status=Status.CUT_OFF if cut_off else Status.TIME_LIMIT)
        return replace(timed, solution=solution, solve_s=min(timed.solve_s, self._config.time_limit))

    def _verify_claim(self, formulation: str, solution: Solution) -> VerificationResult:
        try:
            return self._models.verify_claim(self._job, formulation, solution)
        except FormulationsError as error:
            failure = convert_error_to_solution(error, "checking the answer")
            return VerificationResult(solution.status, failure.message)

    def _record_model(self, trial: Trial, built: BuiltModel) -> Trial:
        """Add the fields of the model. Those that are measured are copied from its first trial, if any."""
        program, relaxation = built.program, None
        if first := next((each for each in self._trials if each.formulation == trial.formulation), None):
            relaxation = first.relaxation
        elif program.is_mip:
            with suppress(FormulationsError):
                relaxation = self._models.solve_relaxation(self._job, trial.formulation)
        magnitudes = abs(program.matrix.data)
        return replace(
            trial,
            rows=program.size.rows,
            columns=program.size.columns,
            nonzeros=program.size.nonzeros,
            integers=int(program.integer.sum()),
            sense="max" if program.maximize else "min",
            coefficient_min=float(magnitudes.min()) if magnitudes.size else None,
            coefficient_max=float(magnitudes.max()) if magnitudes.size else None,
            build_s=(first or built).build_s,
            compile_s=(first or built).compile_s,
            relaxation=relaxation,
            digest=built.digest,
        )

    def _record_presolved_size(self, trial: Trial, program: LinearProgram) -> Trial:
        """The size is measured once for each formulation and solver, and then copied."""
        size: Sequence[int | None] | None = None
        cell = (t for t in self._trials if (t.formulation, t.solver) == (trial.formulation, trial.solver))
        if first := next((each for each in cell if each.status != Status.CUT_OFF), None):
            size = first.presolved_rows, first.presolved_columns, first.presolved_nonzeros
        elif trial.status in (Status.OPTIMAL, Status.TIME_LIMIT) and trial.iterations is not None:
            size = self._processes[trial.solver].compute_presolved_size(trial.solver, program)
        rows, columns, nonzeros = size or (None, None, None)
        return replace(trial, presolved_rows=rows, presolved_columns=columns, presolved_nonzeros=nonzeros)


def _record_solve(trial: Trial, timed: TimedSolution, verification: VerificationResult) -> Trial:
    first_incumbent_s, best_incumbent_s = find_incumbent_times(timed.solution)
    return replace(
        trial,
        status=verification.status,
        message=_sanitize_message(verification.message),
        objective=verification.objective,
        verified=verification.verified,
        margin=verification.margin,
        bound=verification.bound,
        gap=verification.gap,
        iterations=timed.solution.iterations,
        nodes=timed.solution.nodes,
        root_bound=timed.solution.root_bound,
        first_incumbent_s=first_incumbent_s,
        best_incumbent_s=best_incumbent_s,
        load_s=timed.load_s,
        solve_s=timed.solve_s,
        peak_memory_mb=timed.peak_mb or None,
    )


def find_incumbent_times(solution: Solution) -> tuple[float | None, float | None]:
    """The seconds until the first incumbent and until the best one, or None for both if there is none."""
    if not (samples := [sample for sample in solution.progress if sample.incumbent is not None]):
        return None, None
    return samples[0].seconds, next(s.seconds for s in samples if s.incumbent == samples[-1].incumbent)


def _sanitize_message(message: str) -> str:
    return redact_text(message)[:MAX_MESSAGE_LENGTH]
