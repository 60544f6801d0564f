"""The checks that the frontends share."""

import re
from collections import Counter
from collections.abc import Iterable
from types import ModuleType

import numpy as np

from formulations.core.model import CompiledModel
from formulations.core.program import BOUND_TOLERANCE
from formulations.errors import InfeasibleError, ModelError


def require_version(library: ModuleType, minimum: tuple[int, int]) -> None:
    """The libraries are not dependencies, so the installer enforces no version."""
    if tuple(map(int, re.findall(r"\d+", library.__version__)[:2])) < minimum:
        raise ModelError(
            f"{library.__name__} {library.__version__} is installed, and version {minimum[0]}.{minimum[1]} "
            "or later is required. Upgrade it, or write the model to an LP or MPS file and pass that file."
        )


def validate_model[M: CompiledModel](model: M) -> M:
    """Return `model`, unless it has no variable or fails `validate_data`."""
    if not len(model.program.cost):
        raise ModelError("The model has no variables.")
    return validate_data(model)


def validate_data[M: CompiledModel](model: M) -> M:
    """Return `model`, unless it has a NaN, crossed bounds or a violated empty row."""
    program = model.program
    if not (np.isfinite(program.cost).all() and np.isfinite(program.offset)):
        raise ModelError("The objective has a coefficient that is NaN or infinite.")
    entry_rows = program.matrix.indices
    invalid_rows = ~((program.row_lower < np.inf) & (program.row_upper > -np.inf))
    if not (is_finite := np.isfinite(program.matrix.data)).all():
        invalid_rows[entry_rows[~is_finite]] = True
    if invalid_rows.any():
        name = model.names.rows[int(invalid_rows.argmax())]
        raise ModelError(f"Constraint {name} has a number that is NaN or infinite.")
    if (invalid_columns := ~((program.col_lower < np.inf) & (program.col_upper > -np.inf))).any():
        name = model.names.columns[int(invalid_columns.argmax())]
        raise ModelError(f"Variable {name} has a bound that is NaN, or that no finite value satisfies.")
    require_ordered_bounds(model)
    is_violated = np.maximum(program.row_lower, -program.row_upper) > BOUND_TOLERANCE
    is_violated[entry_rows] = False
    if is_violated.any():
        name = model.names.rows[int(is_violated.argmax())]
        raise InfeasibleError(f"Constraint {name} has no unfixed variable, and does not hold.", model)
    return model


def require_ordered_bounds(model: CompiledModel, hint: str = "") -> None:
    program = model.program
    if (is_crossed := program.col_lower > program.col_upper).any():
        column = int(is_crossed.argmax())
        name, lower, upper = model.names.columns[column], program.col_lower[column], program.col_upper[column]
        raise InfeasibleError(
            f"Variable {name} has bounds [{lower:.10g}, {upper:.10g}], which cross.{hint}", model
        )


def deduplicate_names(names: Iterable[str]) -> list[str]:
    """Append #2, #3, ... to each repetition of a name, since results are dictionaries by name."""
    names, counts = list(names), Counter[str]()
    used_names = set(names)
    if len(used_names) < len(names):
        for index, name in enumerate(names):
            counts[name] += 1
            if counts[name] > 1:
                while f"{name}#{counts[name]}" in used_names:
                    counts[name] += 1
                names[index] = f"{name}#{counts[name]}"
    return names
