"""CVXPY problems that reduce to an LP or a MILP, read through its interface for custom solvers.

The reduction gives: minimise c·x + d s.t. A x = b in the first rows, and A x <= b in the others.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.lin_ops.lin_utils import ID_COUNTER
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers.conic_solvers.conic_solver import ConicSolver
from cvxpy.reductions.solvers.utilities import extract_dual_value, get_dual_values
from scipy import sparse

from formulations.core.model import CompiledModel
from formulations.core.program import LinearProgram, Names, Vector
from formulations.core.solution import Status
from formulations.errors import ModelError
from formulations.frontends.validation import deduplicate_names, require_version, validate_model

MIN_VERSION = (1, 10)
LINEAR_CONSTRAINTS = ("Equality", "Inequality", "Zero", "NonNeg", "NonPos", "FiniteSet")


class LinearTarget(ConicSolver):
    """The solver for which CVXPY reduces a problem. It declares linear rows, bounds and integers."""

    MIP_CAPABLE = True
    BOUNDED_VARIABLES = True
    MI_SUPPORTED_CONSTRAINTS = ConicSolver.SUPPORTED_CONSTRAINTS

    def name(self) -> str:
        return "FORMULATIONS"

    def import_solver(self) -> None:
        """There is no library to import."""

    def cite(self, data: Any) -> str:
        return ""

    def solve_via_data(self, *arguments: Any, **options: Any) -> None:
        raise NotImplementedError("Call formulations.solve(problem).")

    def invert(self, solution: tuple[str, float, Vector, Vector | None], inverse_data: Any) -> Solution:
        status, objective, x, duals = solution
        constraints = inverse_data[self.EQ_CONSTR] + inverse_data[self.NEQ_CONSTR]
        dual_values = {} if duals is None else get_dual_values(duals, extract_dual_value, constraints)
        return Solution(status, objective, {inverse_data[self.VAR_ID]: x}, dual_values, {})


@dataclass(frozen=True, eq=False)
class CvxpyModel(CompiledModel):
    """A program, with the reductions that lead from the problem to it."""

    problem: cp.Problem
    program: LinearProgram
    reduced: Any
    """The cone program, whose variables and constraints include those that the reductions added."""
    chain: Any
    inverse_data: list[Any]

    @cached_property
    def names(self) -> Names:
        """An unlabelled constraint is named by its index in `problem.constraints`."""
        labels = {each.id: each.label or f"constraint{i}" for i, each in enumerate(self.problem.constraints)}
        rows = [(labels.get(each.id), each.shape) for each in self.reduced.constraints]
        columns = [
            (None if original is None else original.name() + ".packed" * (original.shape != shape), shape)
            for original, shape in self._match_variables()
        ]
        return Names(_name_entries(rows, "auxiliary_constraint"), _name_entries(columns, "auxiliary"))

    def get_start(self) -> Vector:
        blocks = []
        for original, shape in self._match_variables():
            has_value = original is not None and original.shape == shape and original.value is not None
            blocks.append(np.ravel(original.value if has_value else np.full(shape, np.nan), order="F"))
        return np.concatenate(blocks, dtype=float)

    def load_solution(self, x: Vector, duals: Vector | None, status: Status = Status.OPTIMAL) -> Any:
        sense = -1 if self.program.maximize else 1
        solution = (
            cp.OPTIMAL if status == Status.OPTIMAL else cp.USER_LIMIT,
            sense * self.program.evaluate_objective(x),
            x.copy(),  # the variables' values become views of it
            None if duals is None else -sense * duals,
        )
        self.problem.unpack_results(solution, self.chain, self.inverse_data)
        return self.problem

    def _match_variables(self) -> Iterator[tuple[Any, tuple[int, ...]]]:
        """For each block of columns, the user's variable (None if it is auxiliary) and the block's shape."""
        originals = {variable.id: variable for variable in self.problem.variables()}
        for reduction in self.chain.reductions:
            for old_id, new_ids in reduction.var_id_map.items():
                if old_id in originals and len(new_ids) == 1 and not originals[old_id].is_complex():
                    originals[new_ids[0]] = originals[old_id]
        for variable in sorted(self.reduced.variables, key=lambda each: self.reduced.var_id_to_col[each.id]):
            yield originals.get(variable.id), variable.shape


def accepts(model: object) -> bool:
    return isinstance(model, cp.Problem)


@cache
def load_compiler() -> Callable[[Any], CvxpyModel]:
    """Compile a tiny problem, since CVXPY imports its canonicalisation backend on first use."""
    require_version(cp, MIN_VERSION)
    compile_model(cp.Problem(cp.Minimize(cp.abs(cp.Variable()))))
    return compile_model


@cache
def _get_target() -> LinearTarget:
    """One instance, because it is the key of a problem's cache of its parametrised reduction."""
    return LinearTarget()


def compile_model(problem: cp.Problem) -> CvxpyModel:
    if not problem.variables():
        raise ModelError("The model has no variables.")
    for parameter in problem.parameters():
        if parameter.value is None:
            raise ModelError(f"Parameter {parameter.name()} has no value.")
    try:
        with np.errstate(invalid="ignore"):  # CVXPY's interval arithmetic computes 0 * inf, and discards it
            data, chain, inverse_data = problem.get_problem_data(_get_target())
    except (cp.SolverError, cp.DCPError) as error:
        cause = next(_find_unsupported_constructs(problem), str(error))
        raise ModelError(f"{cause} Only problems that reduce to an LP or a MILP are supported.") from error
    reduced, column_count = data[cp.settings.PARAM_PROB], len(data["c"])
    lower, upper = (
        np.full(column_count, default) if data[key] is None else np.array(data[key], dtype=float)
        for key, default in ((cp.settings.LOWER_BOUNDS, -np.inf), (cp.settings.UPPER_BOUNDS, np.inf))
    )
    binaries = [index[0] for index in reduced.x.boolean_idx]
    lower[binaries], upper[binaries] = lower[binaries].clip(min=0), upper[binaries].clip(max=1)
    is_integer = np.zeros(column_count, dtype=bool)
    is_integer[binaries + [index[0] for index in reduced.x.integer_idx]] = True
    matrix, rhs = sparse.csc_array(data["A"]), np.array(data["b"], dtype=float)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    sense = -1.0 if isinstance(problem.objective, cp.Maximize) else 1.0
    program = LinearProgram(
        cost=sense * data["c"],
        matrix=matrix,
        row_lower=np.where(np.arange(len(rhs)) < data["dims"].zero, rhs, -np.inf),
        row_upper=rhs,
        col_lower=lower,
        col_upper=upper,
        integer=is_integer,
        offset=sense * float(inverse_data[-1][cp.settings.OFFSET]),
        maximize=sense < 0,
    )
    return validate_model(CvxpyModel(problem, program, reduced, chain, inverse_data))


def _find_unsupported_constructs(problem: cp.Problem) -> Iterator[str]:
    parts = [("The objective", problem.objective)]
    for index, constraint in enumerate(problem.constraints):
        parts.append((f"Constraint {constraint.label or f'constraint{index}'}", constraint))
        if type(constraint).__name__ not in LINEAR_CONSTRAINTS:
            yield f"{parts[-1][0]} is a cone constraint ({type(constraint).__name__})."
    for title, part in parts:
        if not part.is_dcp():
            yield f"{title} does not follow the rules of disciplined convex programming."
        if (atom := _find_nonlinear_atom(part)) is not None:
            yield f"{title} uses {type(atom).__name__}, which is not piecewise linear."
    for variable in problem.variables():
        if variable.attributes["PSD"] or variable.attributes["NSD"]:
            yield f"Variable {variable.name()} is semidefinite."


def _find_nonlinear_atom(node: Any) -> Any:
    """The innermost subexpression below `node` that is not piecewise linear, or None."""
    for argument in node.args:
        if not argument.is_pwl():
            inner = _find_nonlinear_atom(argument)
            return argument if inner is None else inner
    return None


def _name_entries(blocks: Sequence[tuple[str | None, tuple[int, ...]]], default_prefix: str) -> list[str]:
    """Name the entries of each block in column-major order. Blocks without a name are numbered."""
    numbers = iter(range(len(blocks)))
    prefixes = deduplicate_names(name or f"{default_prefix}{next(numbers)}" for name, _ in blocks)
    return [
        f"{prefix}[{','.join(map(str, index[::-1]))}]" if shape else prefix
        for prefix, (_, shape) in zip(prefixes, blocks, strict=True)
        for index in np.ndindex(shape[::-1])
    ]


def _reduce_problem(problem: cp.Problem) -> tuple[Any, ...]:
    """Leave out the caches, which hold native solver objects after a solve."""
    return cp.Problem, (problem.objective, problem.constraints)


def _reduce_leaf(leaf: Any) -> tuple[Any, ...]:
    return _create_leaf, (type(leaf), ID_COUNTER.count), vars(leaf)


def _create_leaf(leaf_type: type, next_id: int) -> Any:
    """CVXPY identifies variables by a per-process counter. An id issued twice would merge two of them."""
    ID_COUNTER.count = max(ID_COUNTER.count, next_id)
    return object.__new__(leaf_type)


REDUCERS = {cp.Problem: _reduce_problem, cp.Variable: _reduce_leaf, cp.Parameter: _reduce_leaf}
