"""What precedes the search: the first instance's models, their variants, and the results directory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from time import monotonic

from formulations.errors import FormulationsError, InputError
from formulations.reports.formatting import format_list
from formulations.results.metadata import RunMetadata
from formulations.results.serialization import RUN_FILE, read_metadata, wrap_write_errors, write_json
from formulations.results.store import ResultStore, open_store
from formulations.runner.local_executor import LocalExecutor
from formulations.runner.processes.child import get_error_status
from formulations.runner.trials import JobRunner
from formulations.solvers.protocol import Settings
from formulations.study.plan import Plan
from formulations.tuning.evaluator import make_build_error
from formulations.tuning.variants import Chain, ModelVariant, collect_variants, list_variants


def build_first_models(plan: Plan, executor: LocalExecutor) -> None:
    """Refuse a plan that cannot be tuned, before a results directory is created for it."""
    problems = {job.problem for job in plan.jobs}
    if len(problems) > 1 and any(len(job.formulations) > 1 for job in plan.jobs):
        advice = "Tune one at a time, or name one formulation of each."
        raise InputError(f"{format_list(sorted(problems))} are different problems. {advice}")
    if len(problems) == 1 and len({job.formulations for job in plan.jobs}) > 1:
        notes = " ".join(plan.notes)
        raise InputError(f"Choosing a formulation needs each of them on every instance. {notes}")
    for name in plan.jobs[0].formulations:
        try:
            executor.models.build_model(plan.jobs[0], name)
        except FormulationsError as error:
            raise make_build_error(name, get_error_status(error), str(error)) from error


def find_variants(runner: JobRunner, name: str, index: int, timeout: float) -> list[ModelVariant]:
    """Rewrite formulation `name` in the model process. A chain that exceeds a limit there is left out."""
    deadline = monotonic() + timeout

    def apply_chains(chains: Sequence[Chain]) -> list[ModelVariant]:
        if (limit := min(deadline - monotonic(), timeout / 2)) <= 0:
            return []
        try:
            return runner.call_with_model(
                name, limit, list_variants, index, chains, Settings(time_limit=limit)
            )
        except FormulationsError:
            return []

    variants, built = collect_variants(apply_chains), runner.build_model(name)
    if all(each.steps for each in variants):
        variants.append(ModelVariant(index, (), built.program.size, built.digest))
    return variants


@contextmanager
def open_tuning_store(path: Path | None, run: RunMetadata) -> Iterator[ResultStore]:
    """Open a new results directory, or resume one whose run differs at most in its recipes and budget."""
    if path is None or not (path / RUN_FILE).exists():
        with open_store(path, run) as store:
            yield store
        return
    stored = read_metadata(path)
    # A solver's description includes the time limit, so only its version is compared.
    versions = {label: each.get("version") for label, each in run.solvers.items()}
    is_same = versions == {label: each.get("version") for label, each in stored.solvers.items()}
    study = replace(run.study, solvers=stored.study.solvers, time_limit=stored.study.time_limit)
    with open_store(
        path, replace(run, study=study, solvers=stored.solvers if is_same else run.solvers)
    ) as store:
        study = replace(study, time_limit=max(study.time_limit, run.study.time_limit))
        with wrap_write_errors(path):
            write_json(path / RUN_FILE, replace(run, study=study, started=stored.started))
        yield store
