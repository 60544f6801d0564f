"""What a rewrite offers, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from formulations.core.program import BOUND_TOLERANCE, Feature, Indices, LinearProgram, Names, Vector
from formulations.core.solution import Solution, Status
from formulations.solvers.protocol import Settings, Solver, find_unsupported_features, solve_timed

type PrimalDualPair = tuple[Vector, Vector | None]
"""The values of the columns, and the duals of the rows if the solver gave them."""


@dataclass(frozen=True, eq=False)
class RewrittenProgram:
    """A program with the same optimum as its source."""

    program: LinearProgram
    restore_solution: Callable[[Vector, Vector | None], PrimalDualPair] = lambda x, duals: (x, duals)
    """Maps a solution of `program` to a solution of the source."""
    describe: Callable[[Names], str] | None = None
    """Says what was found and changed, in the source's names."""
    get_names: Callable[[Names], Names] | None = None
    """Maps the source's names to those of `program`. If given, the source's columns come first, in order."""

    def chain_rewrite(self, rewrite: Callable[[LinearProgram], RewrittenProgram]) -> RewrittenProgram:
        """Apply `rewrite` to the program. The result inverts the later step first."""
        later, restore = rewrite(self.program), self.restore_solution
        return RewrittenProgram(later.program, lambda x, duals: restore(*later.restore_solution(x, duals)))

    def derive_start(self, start: Vector | None) -> Vector | None:
        """The source's `start` with unknown values for the added columns, if the others are the source's."""
        if start is None or self.get_names is None:
            return None
        return np.append(start, np.full(self.program.size.columns - len(start), np.nan))

    def derive_names(self, names: Names) -> Names:
        """The names of the rows and columns, which are numbered if they do not follow from the source's."""
        if self.get_names is not None:
            return self.get_names(names)
        row_count, column_count, _ = self.program.size
        return Names([f"r{i}" for i in range(row_count)], [f"x{j}" for j in range(column_count)])


@dataclass(frozen=True)
class Rewrite(ABC):
    """An exact transformation of a program. An instance holds no state."""

    name: ClassVar[str]
    summary: ClassVar[str]
    """What it does, as the rest of a sentence that starts with its name."""
    supported_features: ClassVar[frozenset[Feature]] = frozenset({Feature.INTEGERS})
    removed_features: ClassVar[frozenset[Feature]] = frozenset()

    def accepts(self, program: LinearProgram) -> bool:
        """Whether it supports the features of `program`. Only `apply` searches for its structure."""
        return not find_unsupported_features(self, program)

    @abstractmethod
    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        """Raises UnsupportedError, with the reason, if the preconditions cannot be proved."""

    def invert(self, rewritten: RewrittenProgram, solution: Solution) -> Solution:
        """Map a solution of `rewritten.program` back to the source."""
        if solution.x is None:
            return solution
        x, duals = rewritten.restore_solution(solution.x, solution.duals)
        return replace(solution, x=x, duals=duals)

    def describe(self, rewritten: RewrittenProgram, names: Names) -> str:
        return rewritten.describe(names) if rewritten.describe else f"{self.name} {self.summary}."

    def solve_program(self, program: LinearProgram, solver: Solver, settings: Settings) -> Solution:
        """Solve the program that `apply` returned. A rewrite that solves more than once overrides this."""
        if program.size.columns:
            return solve_timed(solver, program, settings)
        # Solvers call a program without columns optimal or an error, whatever its rows.
        if (np.maximum(program.row_lower, -program.row_upper) > BOUND_TOLERANCE).any():
            return Solution(Status.INFEASIBLE)
        return Solution(Status.OPTIMAL, np.zeros(0), np.zeros(program.size.rows))


def complement_indices(indices: Indices, count: int) -> Indices:
    """The indices below `count` that are not in `indices`."""
    return np.delete(np.arange(count), indices)


def scatter_add(values: Vector, indices: Indices, count: int) -> Vector:
    """A vector of length `count`, whose entry i is the sum of the values at which `indices` is i."""
    return np.bincount(indices, values, minlength=count).astype(float)
