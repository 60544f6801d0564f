"""Fast construction of long linear expressions."""

import reprlib
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from pyomo.core.base.var import VarData
from pyomo.core.expr import LinearExpression
from pyomo.core.util import quicksum
from scipy.sparse import issparse

from formulations.errors import InputError


def dot(coefficients: Any, variables: Any) -> LinearExpression:
    """Σ coefficients[j] * variables[j], leaving out the zero terms.

    `coefficients` is a vector of numbers, dense or sparse. `variables` is a sequence of Pyomo variables or
    expressions, or an indexed one, taken in the order of its index; a list is quicker if it serves many rows.
    This is several times faster than `sum`, because it makes the expression in one step from Python floats.

    A pandas Series, dict or Param of coefficients is matched by label to the indices of the variables, and
    labels that differ are an InputError. An array or list of coefficients is matched by position.
    """
    keys = None
    if not isinstance(variables, Sequence):
        if hasattr(type(variables), "keys"):  # A Pyomo slice claims to have every attribute.
            keys = variables.keys()
            variables = variables.values() if callable(variables.values) else variables.values
        variables = list(variables)
    if hasattr(coefficients, "keys") and not issparse(coefficients):
        coefficients = _align_coefficients(coefficients, variables, None if keys is None else list(keys))
    try:
        values = coefficients.toarray().ravel() if issparse(coefficients) else np.asarray(coefficients, float)
    except (TypeError, ValueError) as error:
        raise InputError("dot() takes numbers first, and then the variables that they multiply.") from error
    if values.shape != (len(variables),):
        raise InputError(f"dot() got coefficients of shape {values.shape} for {len(variables)} variables.")
    if np.count_nonzero(values) < len(values):
        is_nonzero = values != 0
        values, variables = values[is_nonzero], list(compress(variables, is_nonzero.tolist()))
    if not all(issubclass(kind, VarData) for kind in set(map(type, variables))):
        return quicksum(value * term for value, term in zip(values.tolist(), variables, strict=True))
    return LinearExpression(linear_coefs=values.tolist(), linear_vars=variables)


def _align_coefficients(coefficients: Any, variables: Sequence[Any], keys: list[Any] | None) -> list[Any]:
    """The values of `coefficients` in the order of `variables`, whose container has `keys` unless a list."""
    items = list(coefficients.items())
    labels, values = [label for label, _ in items], [value for _, value in items]
    if labels == keys:
        return values
    # The labels 0, 1, 2, ... are pandas' default, and usually mean no more than the position.
    is_default = labels == list(range(len(labels)))
    if keys == list(range(len(variables))) and set(keys).isdisjoint(labels):
        keys = None
    indices = _get_indices(variables, labels) if keys is None else keys
    if indices is None or indices == labels:
        return values
    label_set, index_set = set(labels), set(indices)
    if is_default and (label_set != index_set if keys is None else label_set.isdisjoint(index_set)):
        return values
    if label_set == index_set and len(labels) == len(label_set) and not (is_default and keys is None):
        return list(map(dict(items).get, indices))
    differences = {
        "labels with no variable": [label for label in labels if label not in index_set],
        "variables with no label": [index for index in indices if index not in label_set],
        "repeated labels": [label for label, count in Counter(labels).items() if count > 1],
    }
    details = "; ".join(f"{kind}: {reprlib.repr(found)}" for kind, found in differences.items() if found)
    if not details:
        details = f"the labels are 0, 1, ..., but the variables are in the order {reprlib.repr(indices)}"
    raise InputError(
        f"dot() cannot match the coefficients to the variables by label ({details}). "
        "Correct the labels or, to match by position, pass an array such as series.to_numpy()."
    )


def _get_indices(variables: Sequence[Any], labels: list[Any]) -> list[Any] | None:
    """The index of each of `variables` in the form of `labels`, or None if they have no distinct indices."""
    if not all(isinstance(variable, VarData) for variable in variables):
        return None
    indices = [variable.index() for variable in variables]
    if None in indices:  # A scalar variable has only its name.
        names = [variable.local_name for variable in variables]
        return None if set(names).isdisjoint(labels) else names
    if all(isinstance(index, tuple) for index in indices) and set(indices).isdisjoint(labels):
        # A slice such as [x[i, j] for j in J] is labelled by the part of the index that varies.
        parts = [part for part in zip(*indices, strict=False) if len(set(part)) > 1]
        indices = list(parts[0] if len(parts) == 1 else zip(*parts, strict=True))
    return indices if len(set(indices)) == len(variables) else None
