"""Sample performance variability: randomise the order of rows and columns, and the solver's seed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from formulations.core.program import LinearProgram, Vector
from formulations.core.solution import Solution

# Within the range of every solver that takes a seed.
SEED_RANGE = 2**30


def shuffle_program(
    program: LinearProgram, seed: Sequence[int]
) -> tuple[LinearProgram, int, Callable[[Solution], Solution]]:
    """The program in a random order, a seed for the solver, and a function that unpermutes solutions."""
    rng = np.random.default_rng(seed)
    rows, columns = rng.permutation(program.size.rows), rng.permutation(program.size.columns)

    def restore_solution(solution: Solution) -> Solution:
        return replace(
            solution, x=_restore_order(solution.x, columns), duals=_restore_order(solution.duals, rows)
        )

    return program.apply_permutation(rows, columns), int(rng.integers(SEED_RANGE)), restore_solution


def _restore_order(values: Vector | None, order: np.ndarray) -> Vector | None:
    # A vector of the wrong length is returned unchanged, for verification to reject.
    return values[np.argsort(order)] if values is not None and values.shape == order.shape else values
