"""Seeded scheduling and packing programs in the usual spellings, and a builder for other integer programs."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
from scipy import sparse

from formulations.core.program import LinearProgram

INF = np.inf
ORDER_SPELLINGS = ("complement", "partition", "cover", "range")


class ProgramBuilder:
    """Rows are lists of (column, coefficient). A column may occur in a row more than once."""

    def __init__(self):
        self.columns, self.rows = [], []

    def add_column(self, cost=0.0, lower=0.0, upper=INF, integer=False):
        self.columns.append((cost, lower, upper, integer))
        return len(self.columns) - 1

    def add_binary(self, cost=0.0):
        return self.add_column(cost, 0, 1, True)

    def add_row(self, terms, lower=-INF, upper=INF):
        self.rows.append((list(terms), lower, upper))

    def build_program(self, **fields):
        matrix = np.zeros((len(self.rows), len(self.columns)))
        for row, (terms, _, _) in enumerate(self.rows):
            for column, coefficient in terms:
                matrix[row, column] += coefficient
        cost, lower, upper, integer = np.array(self.columns, float).T
        sides = np.array([row[1:] for row in self.rows], float).reshape(-1, 2).T
        return LinearProgram(cost, sparse.csc_array(matrix), *sides, lower, upper, integer > 0, **fields)

    def add_disjunction(self, forward, backward, big_m, spelling="complement", presences=(), cost=0.0):
        """`forward` and `backward` are (before, delay, after). One holds if all `presences` are 1."""
        selector, presence_offset = self.add_binary(cost), big_m * len(presences)

        def get_terms(precedence, *extra):
            return [(precedence[0], 1), (precedence[2], -1), *extra, *((each, big_m) for each in presences)]

        if spelling == "range" and not presences and (forward[0], forward[2]) == (backward[2], backward[0]):
            self.add_row(get_terms(forward, (selector, big_m)), backward[1], big_m - forward[1])
            return
        self.add_row(get_terms(forward, (selector, big_m)), upper=presence_offset + big_m - forward[1])
        if spelling in ("partition", "cover"):
            other = self.add_binary()
            self.add_row(get_terms(backward, (other, big_m)), upper=presence_offset + big_m - backward[1])
            self.add_row([(selector, 1), (other, 1)], 1, 1 if spelling == "partition" else INF)
        else:
            self.add_row(get_terms(backward, (selector, -big_m)), upper=presence_offset - backward[1])


def respell_rows(program, rng):
    """Return `program` with rows scaled by real numbers of either sign, in either sense, and permuted."""
    row_count, column_count, _ = program.size
    scales = rng.choice([-1, 1], row_count) * rng.uniform(0.1, 10, row_count)
    sides = np.array([program.row_lower, program.row_upper]) * scales
    lower, upper = np.where(scales > 0, sides, sides[::-1])
    matrix = (sparse.diags_array(scales) @ program.matrix).tocsc()
    program = replace(program, matrix=matrix, row_lower=lower, row_upper=upper)
    if rng.random() < 0.5:
        program = replace(program, cost=-program.cost, offset=-program.offset, maximize=not program.maximize)
    return program.apply_permutation(rng.permutation(row_count), rng.permutation(column_count))


def build_job_shop(routes, durations, big_m=1e4, spelling="complement", time_column="start", integer=False):
    """`time_column` says whether a task has a column for its "start", for its "end", or for "both"."""
    builder, tasks = ProgramBuilder(), []
    makespan = builder.add_column(1, -INF)
    for route, job_durations in zip(routes, durations, strict=True):
        job = []  # machine, the start as column and offset, and the end likewise
        for machine, duration in zip(route, job_durations, strict=True):
            shift = duration if time_column == "end" else 0
            column = builder.add_column(lower=shift, integer=integer)
            end = column, duration - shift
            if time_column == "both":
                end = builder.add_column(), 0
                builder.add_row([(end[0], 1), (column, -1)], duration, duration)
            job.append((machine, (column, -shift), end))
        for (_, _, end), (_, start, _) in pairwise([*job, (None, (makespan, 0), None)]):
            builder.add_row([(end[0], 1), (start[0], -1)], upper=start[1] - end[1])
        tasks += job
    for first, second in combinations(tasks, 2):
        if first[0] == second[0]:
            orders = ((a[2][0], a[2][1] - b[1][1], b[1][0]) for a, b in ((first, second), (second, first)))
            builder.add_disjunction(*orders, big_m, spelling)
    return builder.build_program()


def generate_job_shop(rng):
    """Near misses: an M that is too small, durations that are fractional or zero, and integer starts."""
    durations = rng.integers(rng.choice([0, 1, 1]), 12, (3, 2)) / rng.choice([1, 1, 3, 10])
    big_m = rng.choice([1000, 1000, np.ceil(durations.sum() * rng.uniform(0.3, 0.8))])
    spelling, time_column = rng.choice(ORDER_SPELLINGS), rng.choice(["start", "end", "both"])
    routes = [rng.permutation(2) for _ in range(3)]
    return build_job_shop(routes, durations, big_m, spelling, time_column, rng.random() < 0.2)


def generate_single_machine(rng):
    """Near misses: setup times, costs on the order, earliness costs, deadlines and negative release times."""
    builder, durations = ProgramBuilder(), rng.integers(1, 9, 4)
    objective = rng.choice(["makespan", "tardiness", "earliness", "accounting"])
    deadline, big_m = rng.choice([INF, INF, durations.sum() + 3]), rng.choice([20, 1000, 1000])
    starts = [builder.add_column(0, rng.integers(-3, 6), deadline - duration + 2) for duration in durations]
    total = builder.add_column(1, -INF if objective == "accounting" else 0)
    for start, duration in zip(starts, durations, strict=True):
        slack = rng.integers(0, 15) - duration
        if objective == "makespan":
            builder.add_row([(start, 1), (total, -1)], upper=-duration)
        elif objective == "tardiness":
            builder.add_row([(start, 1), (builder.add_column(rng.uniform(1, 3)), -1)], upper=slack)
        elif objective == "earliness":
            builder.add_row(
                [(start, 1), (builder.add_column(2), -1), (builder.add_column(1), 1)], slack, slack
            )
    if objective == "accounting":
        builder.add_row([(total, -1), *zip(starts, rng.integers(1, 9, 4) / 4, strict=True)], 0, 0)
    setups, spelling = rng.integers(0, rng.choice([1, 4]), (4, 4)), rng.choice(ORDER_SPELLINGS)
    for pair in combinations(range(4), 2):
        orders = ((starts[j], durations[j] + setups[j, k], starts[k]) for j, k in (pair, pair[::-1]))
        builder.add_disjunction(*orders, big_m, spelling, cost=rng.choice([0, 2], p=[0.95, 0.05]))
    return builder.build_program(offset=float(rng.integers(-9, 9)))


def generate_flexible_shop(rng, big_m=None, job_lengths=(2, 1, 1)):
    """Each task runs on one of two machines. Tasks of one job have no disjunction."""
    builder, big_m = ProgramBuilder(), big_m or rng.choice([12, 1000])
    makespan, spelling, tasks = builder.add_column(1), rng.choice(ORDER_SPELLINGS), []
    for job, length in enumerate(job_lengths):
        for start, successor in pairwise([*(builder.add_column() for _ in range(length)), makespan]):
            modes = [(builder.add_binary(), rng.integers(1, 9)) for _ in range(2)]
            builder.add_row([(presence, 1) for presence, _ in modes], 1, 1)
            builder.add_row([(start, 1), (successor, -1), *modes], upper=0)
            tasks.append((job, start, modes))
    for (job, start, modes), (other_job, other, other_modes) in combinations(tasks, 2):
        for (presence, duration), (other_presence, other_duration) in zip(modes, other_modes, strict=True):
            if job != other_job:
                orders = (start, duration, other), (other, other_duration, start)
                builder.add_disjunction(*orders, big_m, spelling, (presence, other_presence))
    return builder.build_program()


def generate_strip_packing(rng):
    builder, sizes, big_m = ProgramBuilder(), rng.integers(1, 6, (3, 2)) / 2, rng.choice([4, 100])
    height = builder.add_column(1)
    corners = [(builder.add_column(upper=3 - width), builder.add_column()) for width, _ in sizes]
    for (_, bottom), (_, item_height) in zip(corners, sizes, strict=True):
        builder.add_row([(bottom, 1), (height, -1)], upper=-item_height)
    for pair in combinations(range(3), 2):
        selectors = [builder.add_binary() for _ in range(4)]
        builder.add_row([(selector, 1) for selector in selectors], 1, rng.choice([1, INF]))
        for index, selector in enumerate(selectors):
            axis, (j, k) = index // 2, pair[:: 1 if index % 2 else -1]
            terms = [(corners[j][axis], 1), (corners[k][axis], -1), (selector, big_m)]
            builder.add_row(terms, upper=big_m - sizes[j, axis])
    return builder.build_program()


def build_coloring(edges, node_count, color_count):
    builder = ProgramBuilder()
    used = [builder.add_binary(1) for _ in range(color_count)]
    assigned = [[builder.add_binary() for _ in used] for _ in range(node_count)]
    for colors in assigned:
        builder.add_row([(color, 1) for color in colors], 1, 1)
    for u, v in edges:
        for color in range(color_count):
            builder.add_row([(assigned[u][color], 1), (assigned[v][color], 1), (used[color], -1)], upper=0)
    return builder.build_program()
