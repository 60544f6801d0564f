"""A LinearProgram as a Pyomo model again, so that a bridged solver sees the same rows as any other."""

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression

from formulations.core.program import BOUND_TOLERANCE, LinearProgram, Vector
from formulations.frontends.pyomo.expressions import dot


def has_crossed_bounds(program: LinearProgram) -> bool:
    """Whether the bounds of one row or column admit no value. BOUND_TOLERANCE allows for rounding.

    Pyomo's interfaces raise on such a program, or pass it on as a different one.
    """
    is_empty = program.matrix.count_nonzero(axis=1) == 0
    ranges = (
        program.round_integer_bounds(),
        (program.row_lower, program.row_upper),
        (program.row_lower[is_empty], 0.0),
        (0.0, program.row_upper[is_empty]),
    )
    return any(np.any(lower > upper + BOUND_TOLERANCE) for lower, upper in ranges)


class FlatModel:
    """Always a minimisation: interfaces differ on the signs of a maximisation's duals and bounds."""

    def __init__(self, program: LinearProgram, import_duals: bool) -> None:
        self.program, self.sense = program, -1.0 if program.maximize else 1.0
        model = self.model = pyo.ConcreteModel()
        lower, self._upper = program.round_integer_bounds()
        self._lower = np.minimum(lower, self._upper)  # see has_crossed_bounds
        bounds = list(zip(self._lower.tolist(), self._upper.tolist(), strict=True))
        model.x = pyo.Var(
            range(len(bounds)),
            bounds=lambda _, j: bounds[j],
            domain=lambda _, j: pyo.Integers if program.integer[j] else pyo.Reals,
        )
        x = np.fromiter(model.x.values(), dtype=object)
        matrix = program.matrix.tocsr()

        @model.Constraint(range(program.size.rows))
        def rows(_: pyo.ConcreteModel, i: int) -> object:
            lower, upper = float(program.row_lower[i]), float(program.row_upper[i])
            span = slice(matrix.indptr[i], matrix.indptr[i + 1])
            if (lower, upper) == (-np.inf, np.inf) or span.start == span.stop:
                return pyo.Constraint.Skip  # it is redundant, and some interfaces fail on it
            coefficients, variables = matrix.data[span].tolist(), list(x[matrix.indices[span]])
            body = LinearExpression(linear_coefs=coefficients, linear_vars=variables)
            return (body, lower) if lower >= upper else (lower, body, upper)

        for k, sos in enumerate(program.sos):
            members = list(x[list(sos.columns)]), list(sos.weights)
            model.add_component(f"sos{k}", pyo.SOSConstraint(rule=lambda _, m=members: m, sos=sos.level))
        model.cost = pyo.Objective(expr=dot(self.sense * program.cost, model.x) + self.sense * program.offset)
        if import_duals:
            model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)

    def set_start(self, start: Vector) -> None:
        for column in np.flatnonzero(~np.isnan(start)).tolist():
            self.model.x[column].set_value(float(start[column]), skip_validation=True)

    def get_values(self) -> Vector:
        """A variable that is in no row gets no value from the solver, and any within its bounds will do."""
        x = np.array([variable.value for variable in self.model.x.values()], dtype=float)
        return np.where(np.isnan(x), np.clip(0.0, self._lower, self._upper), x)

    def get_duals(self) -> Vector | None:
        if not (suffix := self.model.component("dual")):
            return None
        duals = np.zeros(self.program.size.rows)
        for i, row in self.model.rows.items():
            duals[i] = self.sense * suffix.get(row, 0.0)
        return duals
