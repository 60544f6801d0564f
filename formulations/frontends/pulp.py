"""PuLP problems, read from the native model that `LpProblem.toRustModel` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np
import pulp
from scipy import sparse

from formulations.core.model import CompiledModel
from formulations.core.program import LinearProgram, Names, Sos, Vector
from formulations.core.solution import Status
from formulations.frontends.validation import deduplicate_names, require_version, validate_model

MIN_VERSION = (4, 4)
# Terms converted at once: enough to amortise NumPy's calls, and few enough to stay in the processor's cache.
BATCH_SIZE = 1000


@dataclass(frozen=True, eq=False)
class PulpModel(CompiledModel):
    """A program whose column and row indices are the ids of PuLP's native variables and constraints."""

    problem: pulp.LpProblem
    program: LinearProgram
    variables: list[Any]
    constraints: list[Any]

    @cached_property
    def names(self) -> Names:
        rows, columns = (row.name for row in self.constraints), (column.name for column in self.variables)
        return Names(deduplicate_names(rows), deduplicate_names(columns))

    def get_start(self) -> Vector:
        return np.array([variable.value for variable in self.variables], dtype=float)  # None becomes NaN

    def load_solution(self, x: Vector, duals: Vector | None, status: Status = Status.OPTIMAL) -> Any:
        """Set `varValue`, `dj`, `pi` and `slack`. A PuLP problem stores no status."""
        program, native = self.program, self.problem.toRustModel()
        if duals is None:  # PuLP cannot unset a dual, and its HiGHS interface stores zeros for a MIP
            missing = 0.0 if program.is_mip else np.nan
            duals, reduced_costs = np.full(program.size.rows, missing), np.full(len(x), missing)
        else:
            reduced_costs = program.compute_reduced_costs(duals)
        rhs = np.where(np.isfinite(program.row_upper), program.row_upper, program.row_lower)
        for setter, values in (
            (native.set_variable_values, x),
            (native.set_variable_djs, reduced_costs),
            (native.set_constraint_pis, duals),
            (native.set_constraint_slacks, rhs - program.matrix @ x),
        ):
            setter(list(enumerate(values.tolist())))
        return self.problem


def accepts(model: object) -> bool:
    return isinstance(model, pulp.LpProblem)


def load_compiler() -> Callable[[Any], PulpModel]:
    return lambda problem: validate_model(_read_problem(problem))


def _read_problem(problem: pulp.LpProblem) -> PulpModel:
    """A problem without an objective has the objective zero, as in PuLP."""
    require_version(pulp, MIN_VERSION)
    native = problem.toRustModel()
    variables, constraints = native.list_variables(), native.list_constraints()
    cost, objective = np.zeros(len(variables)), native.get_objective()
    if objective is not None:
        cost = _build_matrix([objective], len(variables)).toarray()[0]
    rhs = np.array([row.rhs for row in constraints], dtype=float)
    sense = np.array([row.sense for row in problem.constraints()], dtype=int)
    program = LinearProgram(
        cost=cost,
        matrix=_build_matrix(constraints, len(variables)),
        row_lower=np.where(sense == pulp.LpConstraintLE, -np.inf, rhs),
        row_upper=np.where(sense == pulp.LpConstraintGE, np.inf, rhs),
        col_lower=np.array([variable.lb for variable in variables], dtype=float),
        col_upper=np.array([variable.ub for variable in variables], dtype=float),
        integer=np.array([variable.is_integer() for variable in variables], dtype=bool),
        offset=0.0 if objective is None else objective.constant,
        maximize=problem.sense == pulp.LpMaximize,
        sos=tuple(
            Sos.from_members(level, members, key or f"sos{index}")
            for index, (level, key, members) in enumerate(native.sos_export())
            if members
        ),
    )
    return PulpModel(problem, program, variables, constraints)


def _build_matrix(rows: list[Any], column_count: int) -> sparse.csc_array:
    """PuLP has no array export: it returns a Python tuple for each term, which dominates the time."""
    columns, coefficients = [np.zeros(0, np.int32)], [np.zeros(0)]
    terms: list[tuple[Any, float]] = []
    row_lengths = [0]
    for row in rows:
        row_lengths.append(len(row_terms := row.items()))
        terms += row_terms
        if terms and (len(terms) >= BATCH_SIZE or row is rows[-1]):
            get_id = type(terms[0][0]).id
            columns.append(np.fromiter(map(get_id, map(itemgetter(0), terms)), np.int32, len(terms)))
            coefficients.append(np.fromiter(map(itemgetter(1), terms), float, len(terms)))
            terms.clear()
    arrays = np.concatenate(coefficients), np.concatenate(columns), np.cumsum(row_lengths, dtype=np.int32)
    matrix = sparse.csr_array(arrays, shape=(len(rows), column_count)).tocsc()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _reduce_problem(problem: pulp.LpProblem) -> tuple[Any, ...]:
    """The native model cannot be pickled, and `toDict` loses the objective's constant."""
    model = _read_problem(problem)
    return _restore_problem, (problem.name, model.program, model.names)


def _restore_problem(name: str, program: LinearProgram, names: Names) -> pulp.LpProblem:
    from pulp._rustcore import SosKind  # the type of `add_sos_group`'s argument has no public alias

    problem = pulp.LpProblem(name, pulp.LpMaximize if program.maximize else pulp.LpMinimize)
    variables = []
    for column, column_name in enumerate(names.columns):
        variable = problem.add_variable(
            column_name, cat="Integer" if program.integer[column] else "Continuous"
        )
        variable.bounds(float(program.col_lower[column]), float(program.col_upper[column]))
        variables.append(variable)
    costs = list(zip(variables, program.cost.tolist(), strict=True))
    problem.setObjective(pulp.LpAffineExpression.from_list(costs, program.offset))
    matrix = program.matrix.tocsr()
    terms = list(zip(map(variables.__getitem__, matrix.indices.tolist()), matrix.data.tolist(), strict=True))
    bounds = zip(program.row_lower.tolist(), program.row_upper.tolist(), strict=True)
    for (start, end), (lower, upper), row_name in zip(
        pairwise(matrix.indptr), bounds, names.rows, strict=True
    ):
        body = pulp.LpAffineExpression.from_list(terms[start:end])
        relation = body == lower if lower == upper else body <= upper if upper < np.inf else body >= lower
        problem.addConstraint(relation).name = row_name  # the argument `name` rejects PuLP's own _C1
    for each in program.sos:
        members = dict(zip(map(variables.__getitem__, each.columns), each.weights, strict=True))
        problem.add_sos_group(SosKind.Sos1 if each.level == 1 else SosKind.Sos2, each.name, members)
    return problem


REDUCERS = {pulp.LpProblem: _reduce_problem}
