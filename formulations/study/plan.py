"""From a study to its jobs, with all input validated before any solve."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from formulations.coercion import coerce_value
from formulations.core.problem import Problem
from formulations.errors import InputError, make_unknown_name_error
from formulations.redaction import REDACTED, find_secrets, is_secret_value, redact_argument, register_secrets
from formulations.results.metadata import (
    FORMAT_VERSION,
    THREAD_VARIABLES,
    Environment,
    RunConfig,
    RunMetadata,
    StudyDesign,
    get_timestamp,
)
from formulations.results.trial import JobKey
from formulations.rewrites.recipe import Recipe, resolve_recipe
from formulations.solvers.protocol import Solver
from formulations.study.directories import describe_missing_files
from formulations.study.fingerprints import hash_path
from formulations.study.instances import DataOverride, Instance, InstanceFiles
from formulations.study.parameters import InstanceSignature, format_parameter
from formulations.study.settings import Study
from formulations.study.sources import Source, find_problems
from formulations.study.standalone import StandaloneFactory
from formulations.study.targets import Selection, Target, classify_targets, select_targets
from formulations.tracebacks import wrap_user_errors

# At a second each, more trials than this would take over ten days.
MAX_TRIALS = 1_000_000

Values = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Job:
    """One instance of one problem, with every formulation to try on it. A job stays on one machine."""

    problem: str
    formulations: tuple[str, ...]
    source: Source
    instance: Instance
    seed: int

    @property
    def key(self) -> JobKey:
        return JobKey(self.problem, self.instance.label, self.seed)

    def embed_files(self) -> Job:
        """The same job with the contents of its files, for another machine."""
        if not isinstance(data := self.instance.data, InstanceFiles):
            return self
        return replace(self, instance=replace(self.instance, data=data.embed_contents()))

    def find_problem(self, objects: Mapping[str, Any]) -> Problem:
        """The job's problem among the objects of its opened source."""
        return next(problem for problem in find_problems(objects) if problem.name == self.problem)

    def make_data(self, problem: Problem) -> Any:
        register_secrets(*self.instance.secrets)
        if self.instance.data is not None:
            return self.instance.data
        signature = InstanceSignature.from_function(problem.instance)
        return problem.instance(**signature.build_arguments(self.instance.given, self.seed))


@dataclass(frozen=True)
class Plan:
    """Every job of a study, the solvers to run them on, and what the reader of its report should know."""

    config: RunConfig
    solvers: dict[str, Solver]
    jobs: list[Job]
    notes: list[str]
    named_files: frozenset[str] = frozenset()
    """Formulations whose file the user named. If one cannot be read, the study is refused."""

    @property
    def solve_count(self) -> int:
        """How many trials one repeat takes."""
        return sum(len(job.formulations) for job in self.jobs) * len(self.solvers)

    @property
    def design(self) -> StudyDesign:
        instances: dict[str, dict[str, Any]] = {job.problem: {} for job in self.jobs}
        names: dict[str, dict[str, None]] = {problem: {} for problem in instances}
        for job in self.jobs:
            instances[job.problem][job.instance.label] = job.instance.parameters
            names[job.problem] |= dict.fromkeys(job.formulations)
        return StudyDesign(
            **asdict(self.config),
            formulations={problem: list(each) for problem, each in names.items()},
            instances=instances,
            seeds=list(dict.fromkeys(job.seed for job in self.jobs)),
            solvers=list(self.solvers),
        )

    def build_metadata(self, command: str, environment: Environment) -> RunMetadata:
        digests: dict[str, str] = {}
        for job in self.jobs:
            digests |= job.source.fingerprints | job.instance.fingerprints
        return RunMetadata(
            environment.machine,
            environment.packages,
            environment.solvers,
            format_version=FORMAT_VERSION,
            started=get_timestamp(),
            command=command,
            study=self.design,
            fingerprints=digests,
            notes=self.notes,
            threads=dict.fromkeys(THREAD_VARIABLES, self.config.threads),
        )


@dataclass(frozen=True)
class PlanRequest:
    """The part of a study that only running the user's code can turn into jobs."""

    selection: Selection
    params: Mapping[str, Sequence[Any]]
    seeds: Sequence[int]
    data_override: DataOverride | None
    trials_per_formulation: int
    """For one formulation on one instance and seed."""


def make_jobs(request: PlanRequest) -> list[Job]:
    """Run the user's files here, and expand the parameter grid for the problems that they declare."""
    register_secrets(*find_secrets("", request.params))
    targets, seeds = select_targets(request.selection), request.seeds
    if request.data_override and (request.params or len(seeds) > 1):
        raise InputError("--data replaces the generated data, so -m, -n, --param and --seeds do not apply.")
    signatures = [InstanceSignature.from_function(target.problem.instance) for target in targets]
    known_names = [name for each in signatures for name in each.types]
    for name in request.params:
        if not any(each.accepts_keyword(name) for each in signatures):
            raise make_unknown_name_error("parameter", name, known_names)
    if len(seeds) > 1 and not any(each.takes_seed for each in signatures):
        raise InputError("Several seeds need a Problem whose instance function takes `seed`.")
    return [
        Job(target.problem.name, formulations, target.source, instance, seed)
        for target, signature in zip(targets, signatures, strict=True)
        for instance in _generate_instances(request, target, signature)
        if (formulations := _list_available_formulations(target, instance))
        for seed in (seeds if signature.takes_seed else seeds[:1])
    ]


def _list_available_formulations(target: Target, instance: Instance) -> tuple[str, ...]:
    """Those of `target`, except directories that have no file for `instance`."""
    factories = target.problem.formulations.values()
    missing = {f.name for f in factories if isinstance(f, StandaloneFactory) and not f.has_instance(instance)}
    return tuple(name for name in target.formulations if name not in missing)


def make_plan(study: Study, find_jobs: Callable[[PlanRequest], list[Job]] = make_jobs) -> Plan:
    """`find_jobs` lets the runner do `make_jobs` in a child process, under its limits."""
    solvers = resolve_solvers(study)
    override = study.data and study.data()
    trials_per_formulation = len(solvers) * study.config.default_repeats
    selection = classify_targets(study.targets, study.script_args)
    request = PlanRequest(selection, study.params, study.seeds, override, trials_per_formulation)
    jobs, standalone = find_jobs(request), selection.standalone
    in_files = [job.instance for job in jobs if isinstance(job.instance.data, InstanceFiles)]
    notes = override.notes if override else describe_missing_files(in_files, standalone.directories)
    return Plan(study.config, solvers, jobs, notes, frozenset(standalone.files))


def resolve_solvers(study: Study) -> dict[str, Solver]:
    for recipe in study.solvers:
        if isinstance(recipe, str):
            _require_study_gap(recipe, study.config.mip_gap)
    solvers: dict[str, Solver] = {}
    for solver in map(resolve_recipe, study.solvers):
        if solvers.setdefault(label := redact_argument(solver.name), solver) != solver:
            raise InputError(f'Two solvers are named "{label}". Give each a name of its own.')
    return solvers


def _require_study_gap(recipe: str, study_gap: float) -> None:
    """A solver that stops at a looser gap than the study's would fail verification after each solve."""
    gap = Recipe.parse(recipe).mip_gap
    if gap is not None and coerce_value("The gap option", gap, float) > study_gap:
        raise InputError(
            f'Solver "{redact_argument(recipe)}" stops at a gap of {gap}, but solutions are verified to '
            f"{study_gap:g}. Remove that option, and pass --mip-gap {gap}, which applies to every solver."
        )


def _generate_instances(
    request: PlanRequest, target: Target, signature: InstanceSignature
) -> Iterator[Instance]:
    problem = target.problem
    if override := request.data_override:
        if problem.instance is not override.replaces:
            raise InputError(f'Problem "{problem.name}" has its own instances: --data does not apply.')
        _validate_arguments(problem, signature.build_arguments(override.keywords, 0))
        yield override.instance
    elif target.instances:
        yield from target.instances
    else:
        public = {key: value for key, value in signature.defaults.items() if not is_secret_value(key, value)}
        for labels, given in _expand_grid(request, target, signature):
            arguments = signature.build_arguments(given, request.seeds[0])
            label = replace(signature, defaults=public).format_label(labels)
            instance = _make_instance(label, labels, given, arguments)
            register_secrets(*instance.secrets)
            _validate_arguments(problem, arguments)
            yield instance


def _expand_grid(
    request: PlanRequest, target: Target, signature: InstanceSignature
) -> Iterator[tuple[Values, Values]]:
    """Each combination of the parameters' values: as they are shown, and as they were given."""
    axes = {
        name: _make_axis(signature, name, values)
        for name, values in request.params.items()
        if signature.accepts_keyword(name)
    }
    for name in signature.types:
        if name not in axes and name not in signature.defaults:
            raise InputError(f'Problem "{target.problem.name}" needs a value: pass --param {name}=VALUE.')
    seeds = len(request.seeds) if signature.takes_seed else 1
    job_count = math.prod(map(len, axes.values())) * seeds
    trials = job_count * len(target.formulations) * request.trials_per_formulation
    if trials > MAX_TRIALS:
        raise InputError(f"This study has {trials:,} trials, and the limit is {MAX_TRIALS:,}. Split it up.")
    for combination in product(*axes.values()):
        labels = dict(zip(axes, combination, strict=True))
        yield labels, {name: axes[name][label] for name, label in labels.items()}


def _make_axis(signature: InstanceSignature, name: str, values: Sequence[Any]) -> dict[Any, Any]:
    """Map labels to values. Secrets are numbered, since a hash of a short one could be reversed.

    A resumed run tells their instances apart by the digests of the models that they build.
    """
    axis = signature.build_axis(name, values)
    if not any(is_secret_value(name, signature.convert_value(name, value)) for value in axis.values()):
        return axis
    return {REDACTED + f" #{index + 1}" * bool(index): value for index, value in enumerate(axis.values())}


def _make_instance(label: str, labels: Values, given: Values, arguments: Values) -> Instance:
    parameters = {
        name: REDACTED if is_secret_value(name, value) else format_parameter(name, value)
        for name, value in arguments.items()
        if name != "seed"
    } | labels
    paths = {name: value for name, value in arguments.items() if isinstance(value, Path)}
    used_paths = [(name, path) for name, path in paths.items() if name in given or path.exists()]
    digests = {parameters[key]: hash_path(path) for key, path in used_paths}
    digests = {key: digest for key, digest in digests.items() if not key.startswith(REDACTED)}
    given = given | {name: path.absolute() for name, path in paths.items()}
    return Instance(label, parameters, digests, given, secrets=tuple(find_secrets("", arguments)))


def _validate_arguments(problem: Problem, arguments: dict[str, Any]) -> None:
    if problem.validate is not None:
        with wrap_user_errors():
            problem.validate(**arguments)
