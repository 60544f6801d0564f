"""The solver `auto`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

from formulations.core.program import Feature, LinearProgram
from formulations.core.solution import Solution
from formulations.errors import InputError
from formulations.rewrites.auto.integer import solve_integer_program
from formulations.rewrites.auto.linear import solve_linear_program
from formulations.solvers.highs import Highs
from formulations.solvers.protocol import Option, Settings


@dataclass(frozen=True)
class Auto:
    """Chooses rewrites and a method for each program that it is given."""

    name: str = "auto"
    options: Mapping[str, Option] = field(default_factory=dict)
    supported_features: ClassVar[frozenset[Feature]] = frozenset(Feature)

    def describe(self, settings: Settings) -> Mapping[str, Option]:
        if self.options:
            raise InputError(f'"{self.name}" sets options, but auto has none. Write highs:KEY=VALUE.')
        return Highs().describe(settings)

    def load(self, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
        return partial(self._solve_program, program, settings)

    def _solve_program(self, program: LinearProgram, settings: Settings) -> Solution:
        """The whole call is solve time, so the choice and each hand-over count."""
        solve = solve_integer_program if program.is_mip else solve_linear_program
        return replace(solve(program, settings), seconds=None)
