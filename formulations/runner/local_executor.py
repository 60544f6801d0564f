"""The child processes of one machine."""

from collections.abc import Callable, Mapping, Sequence

from formulations.errors import FormulationsError, InfeasibleError, InputError
from formulations.redaction import redact_value
from formulations.results.metadata import Environment, RunConfig, detect_environment
from formulations.results.trial import Trial
from formulations.runner.processes.child import ProcessLauncher, ProcessTerminatedError
from formulations.runner.processes.model_process import ModelProcess
from formulations.runner.processes.solver_process import SolverProcess
from formulations.runner.trials import JobRunner
from formulations.solvers.protocol import Solver
from formulations.study.plan import Job, Plan


class LocalExecutor:
    """One process that builds and verifies the models, and one for each solver. One runs at a time."""

    def __init__(self, config: RunConfig, pyomo: bool = True) -> None:
        """Pyomo takes a second to load, so it starts at once, unless the study is known not to need it."""
        self._config = config
        self._launcher = ProcessLauncher(config.threads, config.memory_limit)
        self.models = ModelProcess(self._launcher, config, pyomo)
        self._processes: dict[str, SolverProcess] = {}

    def register_solvers(self, solvers: Mapping[str, Solver], beside: str | None = None) -> None:
        """Start a process for each solver without waiting, or let them share that of the solver `beside`."""
        for label, solver in solvers.items():
            process = self._processes.get(beside or label) or SolverProcess(self._launcher, self._config)
            process.solvers[label], self._processes[label] = solver, process

    def get_environment(self) -> Environment:
        """Raises InputError if a solver cannot run."""
        descriptions = {}
        for label, process in self._processes.items():
            try:
                description = process.describe_solver(label)
            except InputError:
                raise
            except FormulationsError as error:
                raise InputError(f'Solver "{label}" could not start: {error}') from error
            descriptions[label] = {key: redact_value(key, value) for key, value in description.items()}
        return detect_environment(descriptions)

    def require_readable_files(self, plan: Plan) -> None:
        """Raise InputError if one of `plan.named_files` cannot be read. Its job reuses the model."""
        for job in plan.jobs:
            for name in (name for name in job.formulations if name in plan.named_files):
                try:
                    self.models.build_model(job, name)
                except ProcessTerminatedError, InfeasibleError:
                    continue  # a result, which its trial will record
                except FormulationsError as error:
                    raise InputError(str(error)) from error

    def open_job(self, job: Job, history: Sequence[Trial]) -> JobRunner:
        return JobRunner(job, history, self._config, self.models, self._processes)

    def run_jobs(self, jobs: Sequence[Job], handler: Callable[[Job, LocalExecutor], None]) -> None:
        for job in jobs:
            handler(job, self)

    def close(self) -> None:
        self._launcher.close()
