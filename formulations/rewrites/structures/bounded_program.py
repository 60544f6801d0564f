"""A program with its proved bounds, from which every detector starts."""

from functools import cached_property

import numpy as np

from formulations.core.program import Indices, LinearProgram, Mask, Vector
from formulations.core.propagation import Inequalities, propagate_bounds
from formulations.errors import UnsupportedError

# Two computed coefficients are equal within this relative difference. Model files keep 12 to 17 digits.
RELATIVE_TOLERANCE = 1e-10


class BoundedProgram:
    """`program` as inequalities, with propagated bounds. Raises UnsupportedError if the bounds cross."""

    def __init__(self, program: LinearProgram) -> None:
        self.program = program
        self.inequalities = Inequalities.from_program(program)
        self.bounds = propagate_bounds(program, self.inequalities)
        if self.bounds.is_infeasible:
            raise UnsupportedError("Bound propagation proves the model infeasible, so it is not rewritten.")
        self.ranges = self.bounds.upper - self.bounds.lower
        self.unfixed = self.ranges > 0
        self.binary = program.integer & (self.bounds.lower == 0) & (self.bounds.upper == 1)

    @cached_property
    def min_terms(self) -> Vector:
        """The minimum of each term of `inequalities.matrix`."""
        return self._evaluate_terms(self.bounds.lower, self.bounds.upper)

    @cached_property
    def max_terms(self) -> Vector:
        """The maximum of each term of `inequalities.matrix`."""
        return self._evaluate_terms(self.bounds.upper, self.bounds.lower)

    @cached_property
    def one_sided(self) -> Mask:
        """Whether each inequality is the only finite side of its row."""
        program = self.program
        return (np.isinf(program.row_lower) | np.isinf(program.row_upper))[self.inequalities.source_row]

    def sum_by_row(self, values: Vector | Mask, selected: Mask | None = None) -> Vector:
        """Sum one value for each entry over each inequality, or over its `selected` entries."""
        return self._reduce_by_row(np.add, values if selected is None else np.where(selected, values, 0.0))

    def max_by_row(self, values: Vector) -> Vector:
        """The largest of one non-negative value for each entry, in each inequality."""
        return self._reduce_by_row(np.maximum, values)

    def _reduce_by_row(self, operation: np.ufunc, values: Vector | Mask) -> Vector:
        result, nonempty = np.zeros(len(self.inequalities.limit)), self.inequalities.lengths > 0
        result[nonempty] = operation.reduceat(
            values, self.inequalities.matrix.indptr[:-1][nonempty], dtype=float
        )
        return result

    def _evaluate_terms(self, if_positive: Vector, if_negative: Vector) -> Vector:
        matrix = self.inequalities.matrix
        return matrix.data * np.where(
            matrix.data > 0, if_positive[matrix.indices], if_negative[matrix.indices]
        )


def select_group_minima(groups: Indices, *keys: np.ndarray) -> Indices:
    """The index of the item with the lexicographically smallest `keys` in each group, by ascending group."""
    order = np.lexsort((*reversed(keys), groups))
    return order[np.diff(groups[order], prepend=-1) != 0]
