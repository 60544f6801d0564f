"""The status and the solution that a solver returns."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from formulations.core.program import Names, Vector

type Explanation = Callable[[Names], str]
"""A sentence about a program, which is written only once its names are needed."""


class Status(StrEnum):
    """How a solve ended."""

    OPTIMAL = "optimal"
    TIME_LIMIT = "time_limit"
    MEMORY_LIMIT = "memory_limit"
    ITERATION_LIMIT = "iteration_limit"
    """Stopped by a limit on iterations, nodes or solutions that was given as an option."""
    CUT_OFF = "cut_off"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    UNSUPPORTED = "unsupported"
    ERROR = "error"


class Progress(NamedTuple):
    """The incumbent and the bound of a MIP search after `seconds`, in the model's objective sense."""

    seconds: float
    incumbent: float | None
    bound: float | None


@dataclass(frozen=True, eq=False)
class Solution:
    """A solver's claim. The runner checks it, and computes the objective itself."""

    status: Status
    x: Vector | None = None
    duals: Vector | None = None
    """Per row, how the objective (in the model's own sense) changes as the row's bounds rise."""
    iterations: int | None = None
    bound: float | None = None
    """Integer models: the best proven bound, in the model's own sense and with its constant."""
    nodes: int | None = None
    seconds: float | None = None
    """The solver's share of the call, if the backend can tell. The rest then counts as loading."""
    message: str = ""
    progress: tuple[Progress, ...] = ()
    """Integer models: the incumbent and the bound over time, at no more than about 200 points."""
    root_bound: float | None = None
    """Integer models: the bound after the cuts at the root, before any branching."""
    recipe: str = ""
    """The recipe that really ran, if the solver chose it."""
    notes: tuple[str, ...] = ()
    """Deviations from the request, such as a rewrite that was skipped."""
    explanations: tuple[Explanation, ...] = ()
    """Why the recipe was chosen, and what its rewrites found. They stay in the process that solved."""
    well_scaled: bool | None = None
    """Integer models: whether the program that was searched is well scaled, if it is not the given one."""

    def __post_init__(self) -> None:
        # Libraries give lists, counts as floats and scalars of their own. A stored trial has one type each.
        to_vector = partial(np.asarray, dtype=float)
        converters: dict[str, Callable[[Any], Any]] = {"status": Status, "x": to_vector, "duals": to_vector}
        converters |= {"iterations": int, "nodes": int, "bound": float, "root_bound": float, "seconds": float}
        for name, convert in converters.items():
            if (value := getattr(self, name)) is not None or name == "status":
                object.__setattr__(self, name, convert(value))
        object.__setattr__(self, "message", str(self.message or ""))
