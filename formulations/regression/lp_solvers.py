"""Fits by a general LP solver: HiGHS on the whole dual, or any formulation on any solver."""

from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from formulations.core.program import LinearProgram, Vector
from formulations.core.solution import Status
from formulations.core.verification import verify_solution
from formulations.datasets.dataset import Dataset
from formulations.errors import FormulationsError, UnsupportedError, make_unknown_name_error
from formulations.frontends.registry import build_model
from formulations.regression.losses import Loss
from formulations.regression.sampling import CandidateFit
from formulations.regression.spans import AnySpan, WideSpan
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers.dense.box_program import Iterate, NumericalError
from formulations.solvers.dense.crossover import run_crossover
from formulations.solvers.dense.matrices import EPSILON, normalize_columns, round_scale, scale_rows
from formulations.solvers.protocol import Settings, load_program

STRICT_OPTIONS = "primal_feasibility_tolerance=1e-10,dual_feasibility_tolerance=1e-10"  # HiGHS's minimum.
# The strict recipe is last, because it can treat the rounding error of a dependent column as a constraint.
FALLBACK_RECIPES = ("highs-ipx", f"highs-dual:{STRICT_OPTIONS}")
MAX_SOLVER_VALUE = 1e9  # Beyond this, rounding error exceeds a solver's absolute tolerances.
CROSSOVER_TOLERANCE = 1e-3  # A solution with a larger violation is the solver's error, and is not polished.


def solve_with_highs(span: AnySpan | WideSpan, y: Vector, loss: Loss, highs: str) -> CandidateFit:
    """Solve the whole dual program, in units that suit HiGHS's absolute tolerances."""
    (A, column_units), y_unit = normalize_columns(span.get_rows()), _choose_scale(y)
    box = loss.build_program(A, y / y_unit)
    x_unit = _choose_scale(box.upper - box.lower)
    program = LinearProgram(
        cost=box.cost,
        matrix=sparse.csc_array(box.columns.T),
        row_lower=box.rhs / x_unit,
        row_upper=box.rhs / x_unit,
        col_lower=box.lower / x_unit,
        col_upper=box.upper / x_unit,
        integer=np.zeros(len(box.cost), dtype=bool),
        maximize=True,
    )
    solution = resolve_recipe(highs).load(program, Settings())()
    if solution.x is None or solution.duals is None:
        raise NumericalError(f"HiGHS ended with status {solution.status}")
    weights = solution.duals[: A.shape[1]] * y_unit / column_units
    return CandidateFit(weights, loss.extract_multipliers(solution.x * x_unit))


def solve_with_model(span: AnySpan, y: Vector, loss: Loss, formulation: str, solver: Any) -> CandidateFit:
    """Build a Pyomo formulation on rescaled data, solve it, and polish the answer to a vertex.

    Solvers stop at about 1e-7, some away from a vertex, and only some give multipliers. The crossover
    supplies the remaining digits and the proof.
    """
    from formulations.recovery import extract_coefficients

    formulations = import_module(f"formulations.{loss.problem}").problem.formulations
    name = f"{loss.problem}-" + str(formulation).replace("_", "-").removeprefix(f"{loss.problem}-")
    if name not in formulations:
        raise make_unknown_name_error("formulation", name, formulations)
    backend = resolve_recipe(solver)
    backend.describe(Settings())  # Raises if it is not installed.
    A, start = span.get_rows(), span.fit_least_squares(y)
    X, target = A, y - span.multiply(start)
    if loss.weights is not None:
        X, target = scale_rows(X, loss.weights), loss.weights * target
    (X, column_units), y_unit = normalize_columns(X), _choose_scale(target)
    model = build_model(formulations[name], Dataset(X, target / y_unit)).model
    solution = load_program(backend, model.program, Settings())()
    if solution.status != Status.OPTIMAL:
        ending = f"ended with status {solution.status}. {solution.message}".strip()
        raise FormulationsError(f'Solver "{backend.name}" {ending}')
    verify_solution(model.program, solution, CROSSOVER_TOLERANCE, 0.0)
    assert solution.x is not None
    program, solved = loss.build_program(A, y), model.load_solution(solution.x, solution.duals)
    try:  # The basic rows are those that the fit passes through, or that bind it.
        dual = loss.compute_dual(
            program, start + extract_coefficients(solved, span.rank) * y_unit / column_units
        )
        distances = np.abs(program.price_columns(dual))
        x, basis_scores = np.zeros(len(distances)), 1 / (distances / (distances.max() or 1.0) + EPSILON) ** 2
    except UnsupportedError:  # A dual model, and no dual values: the basic rows are those within bounds.
        dual, x = np.zeros_like(program.rhs), loss.read_solution(solved)
        slack = np.minimum(x - program.lower, program.upper - x) / (program.upper - program.lower)
        basis_scores = np.maximum(slack, EPSILON)
    vertex = run_crossover(program, Iterate(x, dual, basis_scores))
    return CandidateFit(vertex.dual[: span.rank], loss.extract_multipliers(vertex.x))


def _choose_scale(values: Vector) -> float:
    """A typical size, but large enough that the largest value stays within a solver's range."""
    sizes = np.abs(values[values != 0])
    return float(round_scale(max(np.median(sizes), sizes.max() / MAX_SOLVER_VALUE))) if len(sizes) else 1.0
