"""Propagated bounds hold at every solution, and reach the values that can be derived by hand."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse

from formulations.core.program import LinearProgram
from formulations.core.propagation import Inequalities, probe_binaries, propagate_bounds

INF = np.inf


def build_program(matrix, row_lower, row_upper, col_lower, col_upper, integer):
    vectors = (np.array(vector, float) for vector in (row_lower, row_upper, col_lower, col_upper))
    matrix = sparse.csc_array(np.array(matrix, float))
    return LinearProgram(np.zeros(len(integer)), matrix, *vectors, np.array(integer, bool))


def test_bounds_hold_at_every_enumerated_solution():
    lower, upper, tightened_count = [0, 0, -3, 0], [1, 1, 3, 5], 0
    points = np.array(list(product(*map(range, lower, np.add(upper, 1), strict=True))))
    for seed in range(60):
        rng = np.random.default_rng(seed)
        matrix, center = rng.integers(-4, 5, (3, 4)) * 0.1, rng.integers(-3, 6, 3) * 0.1
        row_lower, row_upper = center - rng.choice([0, 0.2, INF], 3), center + rng.choice([0, 0.3], 3)
        program = build_program(matrix, row_lower, row_upper, lower, upper, [True] * 4)
        activity = points @ matrix.T
        solutions = points[((activity >= row_lower - 1e-9) & (activity <= row_upper + 1e-9)).all(axis=1)]
        bounds = propagate_bounds(program)
        assert ((bounds.lower <= solutions) & (solutions <= bounds.upper)).all()
        columns, values = np.array([0, 0, 1, 1]), np.array([0.0, 1, 0, 1])
        conditional = probe_binaries(Inequalities.from_program(program), bounds, columns, values)
        for probe in range(4):
            matching = solutions[solutions[:, columns[probe]] == values[probe]]
            probed = conditional.get_bounds(np.full(4, probe), np.arange(4))
            assert ((probed.lower <= matching) & (matching <= probed.upper)).all()
            assert not (conditional.infeasible[probe] and len(matching))
            tightened_count += len(matching) and (probed.upper < bounds.upper)[2:].any()
    assert tightened_count > 10


def test_a_bound_travels_along_a_chain():
    matrix = np.eye(30, 31, k=1) - np.eye(30, 31)  # x[t + 1] <= x[t] + 2
    program = build_program(matrix, [-INF] * 30, [2] * 30, [0] * 31, [5] + [INF] * 30, [False] * 31)
    assert propagate_bounds(program).upper.tolist() == list(range(5, 66, 2))


def test_a_large_term_does_not_absorb_a_small_bound():
    # x + y - z <= 0.3 with y >= 1e17 and z <= 1e17, where the sum of the minima rounds
    program = build_program([[1, 1, -1]], [-INF], [0.3], [0.1, 1e17, 0], [INF, INF, 1e17], [False] * 3)
    assert propagate_bounds(program).upper[0] >= 0.3


@pytest.mark.parametrize(("limit", "expected"), [(2 - 1e-9, False), (1.9, True)])
def test_only_a_violation_beyond_the_tolerance_proves_infeasibility(limit, expected):
    program = build_program([[1, 1]], [-INF], [limit], [1, 1], [5, 5], [False, True])
    assert propagate_bounds(program).is_infeasible == expected
