"""A compiled Pyomo model, and the loading of a solution into its components."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyomo.environ as pyo

from formulations.core.model import CompiledModel, get_family_name
from formulations.core.program import LinearProgram, Names, Vector
from formulations.core.solution import Status


@dataclass(frozen=True, eq=False)
class PyomoModel(CompiledModel):
    """A program, with the Pyomo components behind its columns and rows."""

    model: pyo.ConcreteModel
    program: LinearProgram
    variables: list[Any]
    constraints: list[Any]
    fixed: list[tuple[Any, float]]
    """Each fixed variable, with the value that the program was compiled with."""

    @cached_property
    def names(self) -> Names:
        return Names([row.name for row in self.constraints], [column.name for column in self.variables])

    @property
    def families(self) -> list[str]:
        components = [row.parent_component() for row in self.constraints]
        distinct = {id(component): component for component in components}
        names = {key: get_family_name(each.name.replace("'", "") + "[]") for key, each in distinct.items()}
        return [names[id(component)] for component in components]

    @property
    def fixed_values(self) -> dict[str, float]:
        return {variable.name: float(value) for variable, value in self.fixed if value is not None}

    def get_start(self) -> Vector:
        return np.array([variable.value for variable in self.variables], dtype=float)  # None becomes NaN

    def load_solution(
        self, x: Vector, duals: Vector | None, status: Status = Status.OPTIMAL
    ) -> pyo.ConcreteModel:
        """A linear model gets a `dual` suffix. On an integer model, Pyomo's solvers would reject one."""
        if not self.program.is_mip and self.model.component("dual") is None:
            self.model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
        self.store_solution(x, duals)
        return self.model

    def store_solution(self, x: Vector, duals: Vector | None) -> None:
        """Set the variables, and refill the `dual` and `rc` suffixes that the model imports."""
        for variable, value in zip(self.variables, x.tolist(), strict=True):
            variable.set_value(value, skip_validation=True)
        for variable in self.model.component_data_objects(pyo.Var):
            if variable.value is None:  # in no row, so any value in its domain will do
                variable.set_value(_find_value_nearest_zero(variable), skip_validation=True)
        if not self.constraints and not self.program.is_mip:
            duals = np.zeros(0)
        for name, component_type in (("dual", pyo.Constraint), ("rc", pyo.Var)):
            if (suffix := get_import_suffix(self.model, name)) is None:
                continue
            suffix.clear()
            if duals is None:
                continue
            if name == "dual":
                compiled, multipliers = self.constraints, duals
            else:
                compiled, multipliers = self.variables, self.program.compute_reduced_costs(duals)
            # The compiler drops empty rows and unused variables, whose multipliers are zero.
            compiled_ids = set(map(id, compiled))
            components = self.model.component_data_objects(component_type, active=True)
            dropped = ((each, 0.0) for each in components if id(each) not in compiled_ids)
            for component, value in chain(zip(compiled, multipliers.tolist(), strict=True), dropped):
                suffix[component] = value


def get_import_suffix(model: pyo.ConcreteModel, name: str) -> pyo.Suffix | None:
    suffix = model.component(name)
    return suffix if isinstance(suffix, pyo.Suffix) and suffix.active and suffix.import_enabled() else None


def _find_value_nearest_zero(variable: Any) -> float:
    lower, upper = max(variable.lb or 0.0, 0.0), min(variable.ub or 0.0, 0.0)
    return math.ceil(lower) + math.floor(upper) if variable.is_integer() else lower + upper
