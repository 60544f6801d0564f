"""From a Pyomo model to a LinearProgram."""

from collections.abc import Callable
from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import pyomo.environ as pyo
from numpy.typing import NDArray
from pyomo.core.base.block import BlockData
from pyomo.core.base.component import ActiveComponent
from pyomo.core.kernel.block import IBlock
from scipy import sparse

from formulations.core.program import BOUND_TOLERANCE, LinearProgram, Sos, Vector
from formulations.errors import ModelError
from formulations.frontends.pyomo.model import PyomoModel
from formulations.frontends.pyomo.rows import EVALUATION_ERRORS, RowCollector, make_evaluation_error
from formulations.frontends.validation import validate_data

type Interval = tuple[float | None, float | None]

SUPPORTED_COMPONENTS = (pyo.Block, pyo.Constraint, pyo.Objective, pyo.SOSConstraint, pyo.Suffix)
GDP_HINT = 'apply TransformationFactory("gdp.bigm") or "gdp.hull" first'
TRANSFORMATION_HINTS = {
    "Disjunct": GDP_HINT,
    "Disjunction": GDP_HINT,
    "LogicalConstraint": 'apply TransformationFactory("core.logical_to_linear") first',
}


def compile_model(model: pyo.ConcreteModel) -> PyomoModel:
    """Compile a linear or mixed-integer linear model as written: same sense, rows and order.

    Fixed variables become constants. Rows that restrict nothing are left out, as are unused variables.
    """
    _require_supported_model(model)
    objective, collector = _get_objective(model), RowCollector()
    collector.add_row("Objective", objective, objective.expr)
    order = pyo.SortComponents.ORDERED_INDICES
    constraints = list(model.component_data_objects(pyo.Constraint, active=True, sort=order))
    sides = _convert_bounds([_add_constraint(collector, constraint) for constraint in constraints])
    objective_terms, constants, matrix = _split_terms(collector.build_matrix())
    with np.errstate(invalid="ignore"):  # the NaN of an infinite constant is kept, for `validate_data`
        row_lower, row_upper = sides - constants
    is_kept = ~(np.maximum(row_lower, -row_upper) <= BOUND_TOLERANCE)
    is_kept[matrix.indices] = True
    is_kept &= (sides[0] != -np.inf) | (sides[1] != np.inf)
    matrix = matrix if is_kept.all() else matrix[is_kept]
    is_used = (np.diff(matrix.indptr) > 0) | (objective_terms[1:] != 0)
    matrix = matrix if is_used.all() else matrix[:, is_used]

    declared = list(model.component_data_objects(pyo.Var, active=True))
    sets = list(model.component_data_objects(pyo.SOSConstraint, active=True))
    variables, sos = _compile_sos(list(compress(collector.variables, is_used.tolist())), sets)
    variables += _find_unused_crossed_variables(declared, variables)
    matrix.resize(matrix.shape[0], len(variables))
    cost = objective_terms[1:][is_used]
    col_lower, col_upper = _convert_bounds(list(map(_get_bounds, variables)))
    program = LinearProgram(
        cost=np.pad(cost, (0, len(variables) - len(cost))),
        matrix=matrix,
        row_lower=row_lower[is_kept],
        row_upper=row_upper[is_kept],
        col_lower=col_lower,
        col_upper=col_upper,
        integer=np.array([_is_integer(variable) for variable in variables], dtype=bool),
        offset=float(objective_terms[0]),
        maximize=objective.sense == pyo.maximize,
        sos=sos,
    )
    fixed = [(variable, variable.value) for variable in declared if variable.fixed]
    constraints = list(compress(constraints, is_kept.tolist()))
    return validate_data(PyomoModel(model, program, variables, constraints, fixed))


def accepts(model: object) -> bool:
    """pyomo.kernel's blocks count too, so that `compile_model` can say why it refuses them."""
    return isinstance(model, pyo.Block | BlockData | IBlock)


@cache
def load_compiler() -> Callable[[Any], PyomoModel]:
    """Build and compile a tiny model, since Pyomo defers many of its imports until their first use."""
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(2), bounds=(0, 1))
    model.row = pyo.Constraint(expr=np.float64(2) * model.x[0] + model.x[1] >= np.float64(1))
    model.cost = pyo.Objective(expr=model.x[0])
    compile_model(model)
    return compile_model


def _add_constraint(collector: RowCollector, constraint: Any) -> Interval:
    """Add the body of `constraint` as a row, and return its sides."""
    constraint.expr  # noqa: B018 - expands a templatised constraint
    try:
        lower, body, upper = constraint.to_bounded_expression(evaluate_bounds=True)
    except EVALUATION_ERRORS as error:
        raise make_evaluation_error("Constraint", constraint, error) from error
    collector.add_row("Constraint", constraint, body)
    return lower, upper


def _split_terms(terms: sparse.csr_array) -> tuple[Vector, Vector, sparse.csc_array]:
    """Row 0, which is the objective, and of the other rows their constants and their coefficients."""
    objective_terms, rows = _split_first_row(terms)
    constants, columns = _split_first_row(rows.tocsc().T)
    columns.sum_duplicates()
    columns.eliminate_zeros()
    return objective_terms, constants, columns.T


def _split_first_row(matrix: sparse.csr_array) -> tuple[Vector, sparse.csr_array]:
    """The first row, and a view of the others. Slicing would copy every entry."""
    end, (row_count, column_count) = matrix.indptr[1], matrix.shape
    others = matrix.data[end:], matrix.indices[end:], matrix.indptr[1:] - end
    return matrix[[0]].toarray()[0], sparse.csr_array(others, (row_count - 1, column_count))


def _get_bounds(variable: Any) -> Interval:
    """A fixed variable is a column only as a member of a special ordered set."""
    try:
        return (variable.value, variable.value) if variable.fixed else variable.bounds
    except EVALUATION_ERRORS as error:
        raise make_evaluation_error("Variable", variable, error) from error


def _convert_bounds(intervals: list[Interval]) -> NDArray[np.float64]:
    """The lower ends and the upper ends, with infinity for None."""
    lower = [-np.inf if end is None else end for end, _ in intervals]
    return np.array([lower, [np.inf if end is None else end for _, end in intervals]], dtype=float)


def _find_unused_crossed_variables(declared: list[Any], columns: list[Any]) -> list[Any]:
    """They are in no row, and yet make the model infeasible."""
    used = set(map(id, columns))
    unused = [variable for variable in declared if id(variable) not in used and not variable.fixed]
    lower, upper = _convert_bounds(list(map(_get_bounds, unused)))
    return list(compress(unused, (lower > upper).tolist()))


def _compile_sos(columns: list[Any], sets: list[Any]) -> tuple[list[Any], tuple[Sos, ...]]:
    """The columns, followed by the variables that appear only in special ordered sets, and those sets."""
    variables, compiled = list(columns), []
    column_indices = {id(variable): j for j, variable in enumerate(columns)} if sets else {}
    for sos in sets:
        members = []
        for variable, weight in sos.get_items():
            if column_indices.setdefault(id(variable), len(variables)) == len(variables):
                variables.append(variable)
            members.append((column_indices[id(variable)], float(pyo.value(weight))))
        if members:
            compiled.append(Sos.from_members(sos.level, members, sos.name))
    return variables, tuple(compiled)


def _require_supported_model(model: Any) -> None:
    if isinstance(model, IBlock):
        raise ModelError("A pyomo.kernel model is not supported: write it with pyomo.environ.")
    if not model.is_constructed():
        raise ModelError("An AbstractModel has no data: give .dat files, or return model.create_instance().")
    for ctype in sorted(model.collect_ctypes(active=True), key=lambda ctype: ctype.__name__):
        if issubclass(ctype, ActiveComponent) and ctype not in SUPPORTED_COMPONENTS:
            for component in model.component_data_objects(ctype, active=True):
                hint = TRANSFORMATION_HINTS.get(ctype.__name__, "write it as linear constraints")
                raise ModelError(f"{component.name} is a {ctype.__name__}, which no solver takes: {hint}.")


def _get_objective(model: pyo.ConcreteModel) -> Any:
    objectives = list(model.component_data_objects(pyo.Objective, active=True))
    if not objectives:
        raise ModelError("The model has no active objective.")
    if len(objectives) > 1:
        names = ", ".join(objective.name for objective in objectives[:5])
        raise ModelError(f"The model has {len(objectives)} active objectives ({names}). Keep one active.")
    return objectives[0]


def _is_integer(variable: Any) -> bool:
    if variable.is_continuous() or variable.fixed:
        return False
    if not variable.is_integer():
        raise ModelError(f"Variable {variable.name} has a domain that is neither real nor integer.")
    return True
