"""linopy models, read from `Model.matrices`.

linopy gives each scalar variable and constraint an integer label, and -1 to a masked one. Its matrices are
multiplied by the user's scaling factors, which are divided out here so that results are in the model's units.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import linopy
import numpy as np
import pandas as pd
from scipy import sparse

from formulations.core.model import CompiledModel
from formulations.core.program import BOUND_TOLERANCE, Indices, LinearProgram, Names, Sos, Vector
from formulations.core.solution import Status
from formulations.errors import ModelError
from formulations.frontends.validation import deduplicate_names, require_version, validate_model

MIN_VERSION = (0, 10)


class Axis(NamedTuple):
    """The rows or the columns of a program, in linopy's terms."""

    labels: Indices
    scaling: Vector
    label_count: int
    label_arrays: dict[str, Any]
    """By the name of each variable or constraint, the DataArray of its labels."""

    def split_values(self, values: Vector) -> Iterator[tuple[str, tuple[str, ...], Vector]]:
        """The name, dimensions and values of each variable or constraint, with NaN for a masked entry."""
        by_label = np.full(self.label_count + 1, np.nan)  # the label -1 selects the extra NaN
        by_label[self.labels] = values
        for name, array in self.label_arrays.items():
            yield name, array.dims, by_label[array.values]

    def build_names(self) -> list[str]:
        names: dict[int, str] = {}
        for name, array in self.label_arrays.items():
            names.update(_name_entries(name, array))
        return deduplicate_names(names[label] for label in self.labels.tolist())


@dataclass(frozen=True, eq=False)
class LinopyModel(CompiledModel):
    """A program, with the labels behind its rows and columns."""

    model: linopy.Model
    program: LinearProgram
    rows: Axis
    columns: Axis

    @cached_property
    def names(self) -> Names:
        return Names(self.rows.build_names(), self.columns.build_names())

    def get_start(self) -> Vector:
        start = np.full(self.columns.label_count, np.nan)
        for _, variable in self.model.variables.items():
            if "solution" in variable.data:
                start[slice(*variable.range)] = variable.solution.values.ravel()
        return start[self.columns.labels]

    def load_solution(self, x: Vector, duals: Vector | None, status: Status = Status.OPTIMAL) -> Any:
        """Write into each component's dataset. `Model.assign_result` would rebuild them, which is slow."""
        model = self.model
        model.solver = None
        model.reset_solution()
        for name, dimensions, values in self.columns.split_values(x):
            model.variables[name].data["solution"] = dimensions, values
        for name, dimensions, values in self.rows.split_values(duals) if duals is not None else ():
            if isinstance(constraint := model.constraints[name], linopy.CSRConstraint):
                constraint.dual = values  # its `data` is a copy
            else:
                constraint.data["dual"] = dimensions, values
        model.objective.set_value(self.program.evaluate_objective(x))
        model.status, model.termination_condition = "ok", status.value
        return self.model


def accepts(model: object) -> bool:
    return isinstance(model, linopy.Model)


def load_compiler() -> Callable[[Any], LinopyModel]:
    return compile_model


def compile_model(model: linopy.Model) -> LinopyModel:
    """Rows that can never bind are left out, and get the dual NaN, as in linopy's own solve."""
    require_version(linopy, MIN_VERSION)
    _require_supported_model(model)
    matrices = model.matrices
    matrix = sparse.csr_array((0, len(matrices.vlabels))) if matrices.A is None else matrices.A
    lower = np.where(matrices.sense == "<", -np.inf, matrices.b)
    upper = np.where(matrices.sense == ">", np.inf, matrices.b)
    is_empty = np.diff(matrix.indptr) == 0
    is_redundant = is_empty & (np.maximum(lower, -upper) <= BOUND_TOLERANCE)
    is_redundant |= (lower == -np.inf) & (upper == np.inf)
    kept = np.flatnonzero(~is_redundant)
    rows = _read_axis(model.constraints, matrices.clabels[kept], "scaling")
    columns = _read_axis(model.variables, matrices.vlabels, "solver_scaling")
    matrix = (matrix[kept] if is_redundant.any() else matrix).tocsc()
    if (rows.scaling != 1).any() or (columns.scaling != 1).any():
        matrix.data *= np.repeat(columns.scaling, np.diff(matrix.indptr))
        matrix.data /= rows.scaling[matrix.indices]
    program = LinearProgram(
        cost=matrices.c * columns.scaling / model.objective.scaling,
        matrix=matrix,
        row_lower=lower[kept] / rows.scaling,
        row_upper=upper[kept] / rows.scaling,
        col_lower=matrices.lb / columns.scaling,
        col_upper=matrices.ub / columns.scaling,
        integer=matrices.vtypes != "C",
        maximize=model.sense == "max",
        sos=tuple(_compile_sos(model)),
    )
    return validate_model(LinopyModel(model, program, rows, columns))


def _require_supported_model(model: linopy.Model) -> None:
    if model.is_quadratic:
        raise ModelError("The objective is quadratic, and only linear ones are supported.")
    if model.objective.expression.empty:
        raise ModelError("The model has no objective. Call its add_objective() first.")
    for name in model.semi_continuous:
        raise ModelError(f"Variable {name} is semi-continuous: write it with a binary variable.")
    for name in model.indicator_constraints:
        raise ModelError(f"Constraint {name} is an indicator constraint: write it as a big-M constraint.")


def _read_axis(container: Any, labels: Indices, scaling_attribute: str) -> Axis:
    components = dict(container.items())
    label_count = max((each.range[1] for each in components.values()), default=0)
    scaling = np.ones(label_count)
    for each in components.values():
        scaling[slice(*each.range)] = getattr(each, scaling_attribute).values.ravel()
    return Axis(
        labels, scaling[labels], label_count, {name: each.labels for name, each in components.items()}
    )


def _compile_sos(model: linopy.Model) -> Iterator[Sos]:
    """One set along `sos_dim` for each coordinate of the other dimensions, in the order of declaration."""
    for name, variable in model.variables.sos.items():
        dimension, column_indices = variable.attrs["sos_dim"], model.variables.label_index.label_to_pos
        labels = variable.labels.transpose(..., dimension).values.reshape(-1, variable.sizes[dimension])
        for index, members in enumerate(labels):
            if columns := column_indices[members[members >= 0]].tolist():
                pairs = [(column, float(weight)) for weight, column in enumerate(columns, 1)]
                yield Sos.from_members(int(variable.attrs["sos_type"]), pairs, f"{name}_sos[{index}]")


def _name_entries(name: str, labels: Any) -> Iterator[tuple[int, str]]:
    """Each unmasked label, with a name such as `balance[Lyon,2030-01-01 17:00]`."""
    coordinates = [_format_index(labels.get_index(dimension)) for dimension in labels.dims]
    is_active = labels.values >= 0
    for label, position in zip(
        labels.values[is_active].tolist(), np.argwhere(is_active).tolist(), strict=True
    ):
        index = ",".join(map(list.__getitem__, coordinates, position, strict=True))
        yield label, f"{name}[{index}]" if position else name


def _format_index(index: pd.Index) -> list[str]:
    if isinstance(index, pd.MultiIndex):
        levels = (_format_index(index.get_level_values(level)) for level in range(index.nlevels))
        return list(map(",".join, zip(*levels, strict=True)))
    if isinstance(index, pd.DatetimeIndex) and index.tz is None and index.equals(index.floor("min")):
        return list(index.strftime("%Y-%m-%d %H:%M"))
    return list(map(str, index))
