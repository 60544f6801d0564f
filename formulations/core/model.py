"""A compiled model: a program, with the names and the objects of the model that the user wrote."""

import re
from collections.abc import Sequence
from typing import Any, Protocol

from formulations.core.program import LinearProgram, Names, Vector
from formulations.core.solution import Status

# Pyomo quotes an index that contains a bracket, and ends a row's name in an LP file with an underscore.
BRACKETED_INDEX = re.compile(r"\[(?:'(?:\\.|[^'\\])*+'|[^\]])*+\]|\(.*\)_?$")
NUMERIC_SUFFIX = re.compile(r"[_#.]*\d[\d_#.,]*$")


def get_family_name(name: str) -> str:
    """Strip the indices from `name`: `x` for `x[1,2]`, and for `x(1,2)`, `x_1_2` and `x0012` in a file."""
    if (stripped := BRACKETED_INDEX.sub("", name)) != name:
        return stripped or name
    return NUMERIC_SUFFIX.sub("", name) or "numbered"


class CompiledModel(Protocol):
    """What a frontend returns. A class that inherits from this gets the default methods."""

    program: LinearProgram

    @property
    def names(self) -> Names:
        """Slow on a large model, so it is read only when a name is needed."""

    @property
    def families(self) -> Sequence[str]:
        """The name of each row without its indices."""
        return [get_family_name(name) for name in self.names.rows]

    @property
    def fixed_values(self) -> dict[str, float]:
        """The variables that the frontend replaced by constants."""
        return {}

    def get_start(self) -> Vector | None:
        """The current value of each column, with NaN where it has none."""
        return None

    def load_solution(self, x: Vector, duals: Vector | None, status: Status = Status.OPTIMAL) -> Any:
        """Store the solution in the user's model, and return the object that a problem's `check` receives."""
