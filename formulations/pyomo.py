"""Importing this module registers `pyomo.environ.SolverFactory("formulations")`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any, Self

import pyomo.environ as pyo
from pyomo.common.collections import Bunch
from pyomo.core.expr.symbol_map import SymbolMap
from pyomo.opt import Solution, SolutionStatus, SolverResults, SolverStatus, TerminationCondition

from formulations.core.solution import Status
from formulations.errors import InputError, NoOptimumError
from formulations.frontends.pyomo.model import PyomoModel, get_import_suffix
from formulations.rewrites.recipe import Recipe
from formulations.solving.api import DEFAULT_RECIPE, find_optimum
from formulations.solving.result import SolveResult

SETTINGS = ("time_limit", "mip_gap", "tolerance", "threads")
SUFFIXES = ("dual", "rc")
TERMINATIONS = {
    Status.OPTIMAL: TerminationCondition.optimal,
    Status.TIME_LIMIT: TerminationCondition.maxTimeLimit,
    Status.ITERATION_LIMIT: TerminationCondition.maxIterations,
    Status.INFEASIBLE: TerminationCondition.infeasible,
    Status.UNBOUNDED: TerminationCondition.unbounded,
}


@pyo.SolverFactory.register("formulations", doc="Chooses a faster formulation, and verifies the solution")
class FormulationsSolver:
    """`formulations.solve` behind the interface of a Pyomo solver.

    `options` takes `recipe`, `time_limit`, `mip_gap`, `tolerance` and `threads`. Any other goes to the
    recipe's backend, which is HiGHS if no recipe is given.
    """

    name = "formulations"

    def __init__(self, options: Mapping[str, Any] | None = None, **_: Any) -> None:
        self.options = Bunch(**(options or {}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def available(self, exception_flag: bool = True) -> bool:
        return True

    def license_is_valid(self) -> bool:
        return True

    def warm_start_capable(self) -> bool:
        return True

    def version(self) -> tuple[int, ...]:
        return tuple(map(int, version("lp-formulations").split(".")))

    def solve(
        self,
        model: Any,
        *,
        tee: bool = False,
        timelimit: float | None = None,
        load_solutions: bool = True,
        warmstart: bool = False,
        options: Mapping[str, Any] | None = None,
        suffixes: Iterable[str] = (),
        symbolic_solver_labels: bool = False,  # no file is written, so these two have no effect
        keepfiles: bool = False,
    ) -> SolverResults:
        """Return Pyomo's results object. A verified optimum or incumbent is loaded, and nothing else."""
        if unknown := set(suffixes).difference(SUFFIXES):
            raise InputError(f'The suffix "{min(unknown)}" is not available. Choose from: dual, rc.')
        backend_options = {**self.options, **(options or {})}
        limits = {name: backend_options.pop(name, None) for name in SETTINGS}
        limits |= {} if timelimit is None else {"time_limit": timelimit}
        text = backend_options.pop("recipe", None) or ("highs" if backend_options else DEFAULT_RECIPE)
        recipe = Recipe.parse(text)
        recipe = replace(
            recipe, options=(*recipe.options, *((k, str(v)) for k, v in backend_options.items()))
        )
        results = SolverResults()
        results.problem.name, results.solver.name = model.name, self.name
        result: SolveResult | None
        try:
            result = find_optimum(model, str(recipe), limits, warmstart, tee, {})
            status, results.solver.message = (
                result.status,
                " ".join([f"Solved by {result.solver}.", *result.notes]),
            )
        except NoOptimumError as error:
            result, status, results.solver.message = error.incumbent, Status(error.status), str(error)
        condition = TERMINATIONS.get(status, TerminationCondition.error)
        results.solver.termination_condition = condition
        results.solver.status = TerminationCondition.to_solver_status(condition)
        if result is not None:
            compiled = result.model
            assert isinstance(compiled, PyomoModel)
            _record_statistics(results, result)
            if load_solutions:
                compiled.store_solution(result.point.x, result.point.duals)
            else:
                requested = {
                    *suffixes,
                    *(name for name in SUFFIXES if get_import_suffix(model, name) is not None),
                }
                _attach_solution(results, result, compiled, requested)
        return results


def _record_statistics(results: SolverResults, result: SolveResult) -> None:
    program, problem = result.model.program, results.problem
    problem.number_of_constraints, problem.number_of_variables, problem.number_of_nonzeros = program.size
    problem.sense = pyo.maximize if program.maximize else pyo.minimize
    bound = result.bound if result.bound is not None else math.inf if program.maximize else -math.inf
    problem.lower_bound, problem.upper_bound = (result.objective, bound)[:: 1 if program.maximize else -1]
    results.solver.wallclock_time = result.solve_s
    if result.status != Status.OPTIMAL:  # the status with which Pyomo loads a solution after a limit
        results.solver.status = SolverStatus.aborted


def _attach_solution(
    results: SolverResults, result: SolveResult, model: PyomoModel, suffixes: set[str]
) -> None:
    """Store the solution in `results`, for `model.solutions.load_from(results)`."""
    solution, symbols, duals = Solution(), SymbolMap(), result.point.duals
    solution.status = SolutionStatus.optimal if result.status == Status.OPTIMAL else SolutionStatus.feasible
    solution.gap = result.gap
    for name, variable in zip(model.names.columns, model.variables, strict=True):
        symbols.addSymbol(variable, name)
        solution.variable[name] = {"Value": result.values[name]}
        if duals is not None and "rc" in suffixes:
            solution.variable[name]["Rc"] = result.reduced_costs[name]
    if duals is not None and "dual" in suffixes:
        for name, constraint in zip(model.names.rows, model.constraints, strict=True):
            symbols.addSymbol(constraint, name)
            solution.constraint[name] = {"Dual": result.duals[name]}
    results.solution.insert(solution)
    results._smap = symbols  # where `load_from` reads it, as every Pyomo interface sets it
