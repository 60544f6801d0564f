"""From Pyomo expressions to the rows of a sparse matrix."""

import struct
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from pyomo.common.errors import PyomoException
from pyomo.core import SortComponents
from pyomo.core.expr import LinearExpression, MonomialTermExpression, native_numeric_types
from pyomo.repn.linear import LinearRepnVisitor
from scipy import sparse

from formulations.errors import ModelError

EVALUATION_ERRORS = (PyomoException, ArithmeticError, TypeError, ValueError)
# A constant is a term whose variable is None.
CONSTANT_ID = id(None)
# A shorter sum goes to the visitor at once, because a failed attempt without it costs as much as the walk.
MIN_UNWALKED_TERMS = 8


class ColumnRecorder:
    """Numbers the unfixed variables for Pyomo's visitor, which reads `var_map` and calls `add`."""

    def __init__(self) -> None:
        self.var_map: dict[int, Any] = {}
        self.columns = {CONSTANT_ID: 0}
        """By the id of a variable. Column 0 holds the constants."""

    def add(self, variable: Any) -> None:
        """Record the whole component, so that the order of its columns is not that of the terms."""
        if (component := variable.parent_component()) is None:
            raise ValueError("it uses a variable that was deleted from the model.")
        for each in component.values(SortComponents.ORDERED_INDICES):
            if not each.fixed:
                self.var_map[id(each)] = each
                self.columns.setdefault(id(each), len(self.columns))


class RowCollector:
    """Collects linear expressions as rows, with the constant of each in column 0."""

    def __init__(self) -> None:
        self._recorder = ColumnRecorder()
        self._visitor = LinearRepnVisitor({}, var_recorder=self._recorder)
        self._coefficients, self._columns, self._lengths = bytearray(), bytearray(), list[int]()

    @property
    def variables(self) -> list[Any]:
        """Those of the columns from 1 on."""
        return list(self._recorder.var_map.values())

    def add_row(self, kind: str, component: Any, expression: Any) -> None:
        """`kind` and `component` name the expression in an error."""
        if type(expression) is LinearExpression and expression.nargs() >= MIN_UNWALKED_TERMS:
            with suppress(KeyError, struct.error):  # a new or fixed variable, or a mutable parameter
                return self._append_flat_sum(expression)
        try:
            terms = self._visitor.walk_expression(expression)
            if terms.nonlinear is None:
                terms.linear[CONSTANT_ID] = float(terms.constant)
                columns = map(self._recorder.columns.__getitem__, terms.linear)
                return self._append_terms(terms.linear.values(), columns)
        except struct.error as error:
            raise ModelError(f"{kind} {component.name} has a coefficient that is not a number.") from error
        except EVALUATION_ERRORS as error:
            raise make_evaluation_error(kind, component, error) from error
        raise ModelError(f"{kind} {component.name} has nonlinear terms, and only linear ones are supported.")

    def build_matrix(self) -> sparse.csr_array:
        """A row may hold a column several times."""
        row_starts = np.cumsum([0, *self._lengths], dtype=np.intc)
        arrays = np.frombuffer(self._coefficients), np.frombuffer(self._columns, np.intc), row_starts
        return sparse.csr_array(arrays, (len(self._lengths), len(self._recorder.columns)))

    def _append_flat_sum(self, expression: LinearExpression) -> None:
        """Twice as fast as the visitor. `linear_coefs` is avoided, because all threads share its cache."""
        coefficients, columns, column_by_id = [], [], self._recorder.columns
        for term in expression.args:
            if type(term) is MonomialTermExpression:
                coefficient, variable = term.args
            else:
                coefficient, variable = (term, None) if type(term) in native_numeric_types else (1, term)
            coefficients.append(coefficient)
            columns.append(column_by_id[id(variable)])
        self._append_terms(coefficients, columns)

    def _append_terms(self, coefficients: Collection[float], columns: Iterable[int]) -> None:
        """Raises struct.error, and appends nothing, if a coefficient is not a number."""
        count = len(coefficients)
        self._coefficients += struct.pack(f"{count}d", *coefficients)
        self._columns += struct.pack(f"{count}i", *columns)
        self._lengths.append(count)


def make_evaluation_error(kind: str, component: Any, cause: Exception) -> ModelError:
    return ModelError(f"{kind} {component.name} cannot be evaluated: {cause}")
