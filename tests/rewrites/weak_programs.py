"""Seeded integer programs with weak textbook structures, their near misses, and equivalent spellings.

Each generator takes the names of variations. `VARIATIONS` lists them.
"""

from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
from scipy import sparse

from formulations.core.program import LinearProgram, Names

INF = np.inf


class ProgramBuilder:
    """Named columns, and rows given as lists of (coefficient, column)."""

    def __init__(self):
        self.columns, self.rows, self.entries, self.names = [], [], [], Names([], [])

    def add_column(self, name, cost=0.0, lower=0.0, upper=INF, integer=False):
        self.columns.append((cost, lower, upper, integer))
        self.names.columns.append(name)
        return len(self.columns) - 1

    def add_binary(self, name, cost=0.0):
        return self.add_column(name, cost, upper=1, integer=True)

    def add_row(self, name, terms, lower=-INF, upper=INF):
        self.entries += [(len(self.rows), column, value) for value, column in terms if value]
        self.rows.append((lower, upper))
        self.names.rows.append(name)

    def add_equation(self, name, terms, value):
        self.add_row(name, terms, value, value)

    def build_program(self):
        cost, lower, upper, integer = np.array(self.columns, float).T
        rows, columns, values = zip(*self.entries, strict=True)
        matrix = sparse.csc_array((np.array(values, float), (rows, columns)), (len(self.rows), len(cost)))
        matrix.eliminate_zeros()
        return LinearProgram(cost, matrix, *np.array(self.rows, float).T, lower, upper, integer > 0)


def generate_distances(rng, count):
    points = 100 * rng.random((count, 2))
    return np.rint(np.linalg.norm(points[:, None] - points, axis=2)) + 1


def generate_facility(rng, variations=(), site_count=3, customer_count=5):
    model, customers = ProgramBuilder(), range(customer_count)
    distance, demand = (
        generate_distances(rng, site_count + customer_count),
        rng.integers(1, 10, customer_count),
    )
    big_m = 1000
    if "capacity" in variations:
        big_m = int(demand.sum() * 0.45 if site_count < 9 else 4 * demand.sum() / site_count)
    if "small_m" in variations:
        big_m = int(rng.integers(5, 16))
    lower, integer = -1 * ("negative_lower" in variations), "single_source" in variations
    shares = []
    for i in range(site_count):
        indicators = [(-big_m, model.add_binary(f"open[{i}]", rng.integers(100, 200)))]
        if "two_sizes" in variations:
            indicators.append((-big_m // 3, model.add_binary(f"open_small[{i}]", rng.integers(50, 120))))
        shares.append(
            [
                model.add_column(f"share[{i},{j}]", distance[i, site_count + j], lower, INF, integer)
                for j in customers
            ]
        )
        terms = list(zip(demand, shares[i], strict=True))
        if "total" in variations:
            total = model.add_column(f"total[{i}]")
            model.add_equation(f"sum[{i}]", [*terms, (-1, total)], 0)
            terms = [(1, total)]
        free_capacity = 2 * ("free_capacity" in variations)
        model.add_row(
            f"link[{i}]", terms + indicators, -big_m / 2 if "ranged" in variations else -INF, free_capacity
        )
    for j in customers:
        model.add_row(
            f"demand[{j}]", [(1, row[j]) for row in shares], 1, INF if "surplus" in variations else 1
        )
    return model


def generate_network(rng, variations=(), node_count=6, terminal_count=3):
    model, distance = ProgramBuilder(), generate_distances(rng, node_count)
    edges = {
        (min(i, j), max(i, j))
        for i in range(node_count)
        for j in np.argsort(distance[i])[1 : 3 + node_count // 15]
    }
    demand = np.zeros(node_count)
    demand[1 : terminal_count + 1] = rng.integers(1, 10, terminal_count)
    demand[0] = -demand.sum()
    big_m = -demand[0] * (0.7 if "small_m" in variations else rng.choice([1, 10]))
    if "two_sources" in variations:
        demand[0], demand[-1] = demand[0] + 2, -2
    balance, flows = [[] for _ in range(node_count)], []
    for edge in sorted(edges | {(i, i + 1) for i in range(node_count - 1)}):
        opened = None
        for tail, head in (edge, edge[::-1]):
            if opened is None or "undirected" not in variations:
                opened = model.add_binary(f"build[{tail},{head}]", 40 * distance[edge])
            cost = distance[edge] * (rng.choice([1, -9]) if "negative_cycles" in variations else 1)
            lower = -2 * ("negative_lower" in variations and rng.random() < 0.2)
            flow = model.add_column(
                f"flow[{tail},{head}]",
                cost * ("steiner" not in variations),
                lower,
                INF,
                "integer" in variations,
            )
            gain = rng.choice([1, 0.8, 1.25]) if "gains" in variations else 1
            balance[tail].append((-1, flow))
            balance[head].append((gain, flow))
            if "free_arcs" not in variations or rng.random() < 0.7:
                model.add_row(f"link[{tail},{head}]", [(1, flow), (-big_m, opened)], upper=0)
            if "minimum_flow" in variations:
                model.add_row(f"minimum[{tail},{head}]", [(1, flow), (-6, opened)], lower=0)
            flows.append(flow)
    if "side_constraint" in variations:
        model.add_equation("side", [(1, flow) for flow in rng.choice(flows, 3, replace=False)], 4)
    sign = -1 if "one_sink" in variations else 1
    for node in range(0 if "source_row" in variations else 1, node_count):
        terms = [(sign * value, flow) for value, flow in balance[node]]
        model.add_row(
            f"balance[{node}]", terms, demand[node], INF if "surplus" in variations else demand[node]
        )
    return model


def generate_lot_sizing(rng, variations=(), item_count=2, period_count=4):
    model, demand = ProgramBuilder(), rng.integers(20, 120, (item_count, period_count))
    usage = [[] for _ in range(period_count)]
    for i in range(item_count):
        carried, setup_cost = [], rng.integers(200, 900)
        for t in range(period_count):
            setup, make = model.add_binary(f"setup[{i},{t}]", setup_cost), model.add_column(f"make[{i},{t}]")
            salvage = "salvage" in variations and t == period_count - 1
            stock = model.add_column(
                f"stock[{i},{t}]", -4 if salvage else 1, 10 * ("safety_stock" in variations)
            )
            leaving = [(-1, stock)]
            if "backlog" in variations and t < period_count - 1:
                leaving.append((1, model.add_column(f"backlog[{i},{t}]", 3)))
            initial = 130 * (t == 0 and "initial_stock" in variations)
            model.add_equation(f"balance[{i},{t}]", [*carried, (1, make), *leaving], demand[i, t] - initial)
            model.add_row(f"link[{i},{t}]", [(1, make), (-1e4, setup)], upper=0)
            usage[t] += [(1, make), (15 * ("setup_times" in variations), setup)]
            carried = [(-value * (0.9 if "decay" in variations else 1), column) for value, column in leaving]
    for t, terms in enumerate(usage):
        model.add_row(f"capacity[{t}]", terms, upper=int(2.1 * demand.sum(axis=0).mean()))
    return model


def generate_routing(rng, variations=(), node_count=6):
    model, nodes = ProgramBuilder(), range(node_count)
    distance, load = generate_distances(rng, node_count), rng.integers(1, 10, node_count)
    length, lower, upper = np.ones_like(distance), np.ones(node_count), np.full(node_count, node_count - 1.0)
    if "loads" in variations:
        length, lower, upper = np.tile(load, (node_count, 1)), load, np.full(node_count, 10.0 + node_count)
    elif "time_windows" in variations:
        length, lower = distance / 7, rng.uniform(0, 2 * node_count, node_count)
        upper = lower + 5 * node_count
    if "zero_lengths" in variations:
        length = length * (rng.random(length.shape) < 0.5) - (rng.random(length.shape) < 0.1)
    travel = {(i, j): model.add_binary(f"travel[{i},{j}]", distance[i, j]) for i, j in permutations(nodes, 2)}
    potential = {i: model.add_column(f"position[{i}]", 0, lower[i], upper[i]) for i in nodes[1:]}
    for i in nodes:
        is_optional = i > 0 and "optional" in variations
        visit = [(-1, model.add_binary(f"visit[{i}]", -rng.integers(10, 90)))] if is_optional else []
        tour_count = (
            node_count if i == 0 and {"loads", "several_tours"} & set(variations) else 1 - is_optional
        )
        leaving, entering = ([(1, travel[arc]) for arc in travel if arc[end] == i] + visit for end in (0, 1))
        model.add_row(
            f"leave[{i}]", leaving, 1 - is_optional, INF if "branching" in variations else tour_count
        )
        model.add_row(
            f"enter[{i}]",
            entering,
            (1 - is_optional) * ("branching" not in variations or i > 0),
            tour_count + ("no_degree" in variations),
        )
    for i, j in permutations(nodes[1:], 2):
        big_m = max(upper[i] - lower[j] + length[i, j], 0) * (0.7 if "small_m" in variations else 1)
        reverse = max(big_m - length[i, j] - length[j, i], 0) * ("lifted" in variations)
        gain = 0.5 if "gains" in variations and rng.random() < 0.5 else 1
        terms = [(gain, potential[i]), (-1, potential[j]), (big_m, travel[i, j]), (reverse, travel[j, i])]
        if "missing_rows" not in variations or rng.random() < 0.7:
            model.add_row(f"order[{i},{j}]", terms, upper=big_m - length[i, j])
    return model


def generate_big_m(rng, variations=(), column_count=5):
    """Random rows that binaries relax, beside one balance equation."""
    model = ProgramBuilder()
    bounds = [(0, 9), (-4, 6), (0, INF)] + [(-INF, INF)] * ("free" in variations)
    columns = [
        model.add_column(
            f"x[{j}]",
            rng.integers(-5, 6),
            *bounds[rng.integers(len(bounds))],
            "integer" in variations and j < 2,
        )
        for j in range(column_count)
    ]
    binaries = [model.add_binary(f"y[{j}]", rng.integers(-9, 10)) for j in range(3)]
    model.add_equation(
        "balance", [(rng.choice([1, -1, 0.5]), column) for column in columns], rng.integers(0, 6)
    )
    for index, pair in enumerate(combinations(columns, 2)):
        if rng.random() < 0.6:
            big_m = rng.choice([3, 8] if "small_m" in variations else [200, 500]) * rng.choice([1, -1], 2)
            big_m[1] *= rng.random() < 0.3
            terms = [
                *zip(rng.integers(-1, 3, 2), pair, strict=True),
                *zip(big_m, rng.choice(binaries, 2, replace=False), strict=True),
            ]
            model.add_row(f"switch[{index}]", terms, upper=big_m.clip(0).sum() + rng.choice([0, 0, 2.5]))
    return model


VARIATIONS = {
    generate_facility: "capacity small_m negative_lower single_source two_sizes total free_capacity "
    "ranged surplus",
    generate_network: "small_m two_sources undirected negative_cycles negative_lower steiner integer gains "
    "free_arcs minimum_flow side_constraint one_sink source_row surplus",
    generate_lot_sizing: "salvage safety_stock backlog initial_stock setup_times decay",
    generate_routing: "loads time_windows zero_lengths optional several_tours branching no_degree small_m "
    "lifted gains missing_rows",
    generate_big_m: "free integer small_m",
}


def respell_program(rng, program):
    """An equivalent program: scaled, negated and permuted, with binaries complemented or split in two."""
    binary = program.integer & (program.col_lower == 0) & (program.col_upper == 1)
    program = _split_binaries(rng, program, np.flatnonzero(binary & (rng.random(len(binary)) < 0.3)))
    row_count, column_count, _ = program.size
    # x = shift + scale * x'
    shift = 1.0 * np.pad(binary & (rng.random(len(binary)) < 0.3), (0, column_count - len(binary)))
    scale = np.where(program.integer, 1 - 2 * shift, 10 ** rng.uniform(-1, 1, column_count))
    row_scale = rng.choice([1, -1], row_count) * 10 ** rng.uniform(-1, 1, row_count)
    sides = row_scale * (np.array([program.row_lower, program.row_upper]) - program.matrix @ shift)
    bounds = (np.array([program.col_lower, program.col_upper]) - shift) / scale
    sense = rng.choice([1, -1])
    return LinearProgram(
        sense * program.cost * scale,
        (sparse.diags_array(row_scale) @ program.matrix @ sparse.diags_array(scale)).tocsc(),
        *np.sort(sides, axis=0),
        *np.sort(bounds, axis=0),
        program.integer,
        sense * program.evaluate_objective(shift),
        maximize=bool(sense < 0),
    ).apply_permutation(rng.permutation(row_count), rng.permutation(column_count))


def _split_binaries(rng, program, columns):
    """Add y' with y + y' == 1 for each of `columns`, and write y as 1 - y' in half of their rows."""
    count, entries = len(columns), program.matrix[:, columns].tocoo()
    moved = sparse.csc_array((entries.data * (rng.random(entries.nnz) < 0.5), entries.coords), entries.shape)
    selection = sparse.eye_array(program.size.columns, format="csr")[columns]
    blocks = [[program.matrix - moved @ selection, -moved], [selection, sparse.eye_array(count)]]
    matrix = sparse.block_array(blocks, format="csc")
    matrix.eliminate_zeros()
    return replace(
        program,
        cost=np.pad(program.cost, (0, count)),
        matrix=matrix,
        row_lower=np.append(program.row_lower - moved.sum(axis=1), np.ones(count)),
        row_upper=np.append(program.row_upper - moved.sum(axis=1), np.ones(count)),
        col_lower=np.pad(program.col_lower, (0, count)),
        col_upper=np.append(program.col_upper, np.ones(count)),
        integer=np.append(program.integer, np.ones(count, bool)),
    )
