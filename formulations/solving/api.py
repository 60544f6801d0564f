"""`formulations.solve`: from the caller's arguments to a verified solution in the caller's model."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from formulations.core.model import CompiledModel
from formulations.core.solution import Status
from formulations.errors import InfeasibleError, InputError, NoOptimumError
from formulations.frontends.registry import build_model, is_model_object
from formulations.redaction import find_secrets, register_secrets
from formulations.results.metadata import RunConfig
from formulations.rewrites.recipe import Recipe, resolve_recipe
from formulations.solvers.protocol import Settings, Solver
from formulations.solving.attempts import solve_model
from formulations.solving.result import SolveResult
from formulations.study.settings import make_study

DEFAULT_RECIPE = "auto"


def solve(
    model: Any,
    recipe: str | Solver | None = None,
    *,
    solver: str | Solver | None = None,
    time_limit: float | None = None,
    mip_gap: float = RunConfig.mip_gap,
    tolerance: float = RunConfig.tolerance,
    threads: int = RunConfig.threads,
    allow_incumbent: bool = False,
    warm_start: bool = False,
    log: bool = False,
    **instance: Any,
) -> SolveResult:
    """Solve a model, verify the solution, and load it into the model.

    model: a model object, or any target of `benchmark()` that names one model, or a list of such targets.
        `instance` holds the settings of its instance.
    recipe, or solver: a solver or a recipe such as `"dual+highs-ipx"`; `"auto"` by default. A rewrite that
        does not apply is skipped, and a backend that cannot take the model yields to HiGHS.
    time_limit: the seconds for rewriting, solving and checking together.
    allow_incumbent: at a limit, load and return the best verified solution of an integer model.
    warm_start: start from the variables' current values.
    log: print the solver's log.

    Raises NoOptimumError, and leaves the model as it was, if there is no verified optimum.
    """
    if recipe is not None and solver is not None:
        raise InputError("solve() takes recipe or solver, which mean the same, but not both.")
    limits = {"time_limit": time_limit, "mip_gap": mip_gap, "tolerance": tolerance, "threads": threads}
    try:
        result = find_optimum(model, recipe or solver or DEFAULT_RECIPE, limits, warm_start, log, instance)
    except NoOptimumError as error:
        if not allow_incumbent or error.incumbent is None:
            raise
        result = error.incumbent
    result.model.load_solution(result.point.x, result.point.duals, result.status)
    return result


def find_optimum(
    model: Any,
    recipe: str | Solver,
    limits: dict[str, Any],
    warm_start: bool,
    log: bool,
    instance: dict[str, Any],
) -> SolveResult:
    """`solve` without loading the solution. `limits` holds settings of `benchmark()`, which are validated."""
    if isinstance(recipe, str):
        backend, recipe_gap = _prepare_named_solver(recipe)
        limits = limits if recipe_gap is None else limits | {"mip_gap": recipe_gap}
    else:
        backend = _prepare_solver(recipe)
    config = make_study((), limits).config
    try:
        compiled, check = compile_target(model, instance)
    except InfeasibleError as error:
        raise NoOptimumError(f"The model is infeasible. {error}", Status.INFEASIBLE) from error
    time_limit = math.inf if limits.get("time_limit") is None else config.time_limit
    start = compiled.get_start() if warm_start else None
    settings = Settings(config.threads, time_limit=time_limit, mip_gap=config.mip_gap, log=log, start=start)
    return solve_model(compiled, check, backend, settings, config.tolerance)


@lru_cache
def _prepare_named_solver(text: str) -> tuple[Solver, str | None]:
    """The solver, and the gap that its options set. Cached, since the test solve outlasts a small model's."""
    register_secrets(*find_secrets("", text))
    return _prepare_solver(text), Recipe.parse(text).mip_gap


def _prepare_solver(recipe: str | Solver) -> Solver:
    """Refuse a missing solver or an invalid option before the model is compiled."""
    solver = resolve_recipe(recipe)
    solver.describe(Settings())
    return solver


def compile_target(model: Any, instance: dict[str, Any]) -> tuple[CompiledModel, Callable[[Any], Any] | None]:
    """The compiled model, and its problem's check if it has one."""
    if is_model_object(model):  # a study would work on a copy
        if instance:
            raise InputError(f"There is no setting {min(instance)} for a model that is already built.")
        return build_model(lambda _: model, None).model, None
    from formulations.runner.case import Case

    case = Case.of(*(model if isinstance(model, list | tuple) else [model]), **instance)
    return case.model, case.problem.bind_check(case.data)
