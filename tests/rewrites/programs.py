"""Random programs with every kind of row and bound, and with the patterns that the rewrites look for."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from formulations.core.program import LinearProgram

INF = np.inf


class ProgramBuilder:
    """A program written row by row."""

    def __init__(self):
        self.columns, self.rows = [], []

    def add_column(self, cost=0.0, lower=-INF, upper=INF):
        self.columns.append((cost, lower, upper))
        return len(self.columns) - 1

    def add_row(self, terms, lower=-INF, upper=INF):
        self.rows.append((terms, lower, upper))

    def build_program(self):
        matrix = np.zeros((len(self.rows), len(self.columns)))
        for i, (terms, _, _) in enumerate(self.rows):
            matrix[i, list(terms)] = list(terms.values())
        cost, lower, upper = np.array(self.columns, float).T
        sides = np.array([row[1:] for row in self.rows], float).reshape(-1, 2).T
        return LinearProgram(cost, sparse.csc_array(matrix), *sides, lower, upper, np.zeros(len(cost), bool))


def sample_bounds(rng, value):
    """Bounds of any kind that contain `value`, or exclude it with probability 0.04."""
    value += 4 * (rng.random() < 0.04)
    lower, upper = value - rng.integers(0, 3), value + rng.integers(0, 3)
    return [(-INF, INF), (lower, INF), (-INF, upper), (lower, upper), (value, value)][rng.integers(5)]


def make_random_program(seed):
    rng, builder = np.random.default_rng(seed), ProgramBuilder()
    point = rng.integers(-2, 3, rng.integers(1, 7))
    for value in point:
        builder.add_column(rng.integers(-2, 3), *sample_bounds(rng, value))

    def sample_terms():
        return {j: float(rng.integers(-3, 4)) for j in range(len(point)) if rng.random() < 0.7}

    for _ in range(rng.integers(0, 7)):
        row = sample_terms()
        builder.add_row(row, *sample_bounds(rng, sum(point[j] * value for j, value in row.items())))
    shared = builder.add_column(rng.integers(0, 4), rng.choice([-INF, 0, 1]))
    for _ in range(rng.integers(0, 6)):
        inside, side = sample_terms(), float(rng.integers(-3, 4))
        if rng.random() < 0.4:
            residual = builder.add_column(rng.choice([0, 0, 1]))
            builder.add_row(inside | {residual: 2.0}, side, side)
            inside, side = {residual: 1.0}, 0.0
        own_bounds = rng.choice([-INF, 0, 0, 1]), rng.choice([INF, INF, 9])
        bound = shared if rng.random() < 0.4 else builder.add_column(rng.integers(0, 4), *own_bounds)
        if rng.random() < 0.5:
            builder.add_row(inside | {bound: rng.choice([1, 3])}, lower=side - rng.choice([0, 0, 1]))
            builder.add_row(inside | {bound: -1}, upper=side)
        else:
            above, below = (
                builder.add_column(rng.choice([0, 0, 0, 1]), rng.choice([0, 0, -1])) for _ in "ab"
            )
            builder.add_row(inside | {above: 1, below: -rng.choice([1, 2])}, side, side)
            builder.add_row(
                {above: 1, below: 1, bound: -1}, *[(-INF, 0), (-INF, 0), (0, 0), (0, INF)][seed % 4]
            )
    program = replace(builder.build_program(), offset=float(rng.integers(-5, 6)))
    if rng.random() < 0.5:
        program = replace(program, cost=-program.cost, maximize=True)
    return scale_and_permute(program, rng)


def scale_and_permute(program, rng):
    """The same program with its rows scaled or negated, some columns negated, and both in another order."""
    row_count, column_count, _ = program.size
    scales, signs = (
        rng.choice([-1, 1], row_count) * rng.uniform(0.1, 10, row_count),
        rng.choice([-1.0, 1.0], column_count),
    )
    rows = np.sort(np.array([program.row_lower, program.row_upper]) * scales, axis=0)
    columns = np.sort(np.array([program.col_lower, program.col_upper]) * signs, axis=0)
    matrix = sparse.csc_array(program.matrix.toarray() * scales[:, None] * signs)
    changed = LinearProgram(
        program.cost * signs, matrix, *rows, *columns, program.integer, program.offset, program.maximize
    )
    return changed.apply_permutation(rng.permutation(row_count), rng.permutation(column_count))
