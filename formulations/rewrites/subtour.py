"""`subtour`: add the subtour elimination constraints that the linear relaxation violates.

The selected arcs of an ordering graph form no cycle, and at most one leaves each node. So for each node set S

    sum(x[a] for a within S) <= |S| - 1                      (Dantzig, Fulkerson and Johnson, 1954).

Where a path's total load is at most 1, the 1 becomes ceil(load(S)): a rounded capacity inequality (Laporte,
Nobert and Desrochers, 1985). Where nodes may be skipped, each node but one counts only if it is visited.
The ordering rows stay, so the model is exact whichever of these rows are added.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from formulations.core.program import LinearProgram, Mask, Names, Vector
from formulations.core.propagation import FEASIBILITY_TOLERANCE
from formulations.errors import UnsupportedError
from formulations.number_format import format_number, format_plural
from formulations.rewrites.protocol import Rewrite, RewrittenProgram
from formulations.rewrites.root_relaxation import MIN_VIOLATION, RootRelaxation
from formulations.rewrites.strengthened import Rows, append_rows, format_families
from formulations.rewrites.structures.bounded_program import BoundedProgram
from formulations.rewrites.structures.graphs import find_minimum_cuts, label_components
from formulations.rewrites.structures.ordering import OrderingGraph, find_ordering_graphs
from formulations.solvers.protocol import Settings

# Separation usually ends within 30 rounds. The limit stops degenerate relaxations that never do.
MAX_ROUNDS = 100
# The cuts of one round have at most this multiple of the arcs as nonzeros, the most violated first.
ROUND_DENSITY = 3


class Point(NamedTuple):
    """A solution of the relaxation, on one graph."""

    flow: np.ndarray
    """The total value of the arcs from each node to each node."""
    visit: Vector


class Subtour(Rewrite):
    name = "subtour"
    summary = "adds subtour elimination constraints where ordering rows forbid cycles"

    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        graphs = find_ordering_graphs(BoundedProgram(program))
        if not graphs:
            raise UnsupportedError("No ordering rows, together with degree rows, provably forbid cycles.")
        return add_subtour_cuts(program, graphs, RootRelaxation(program, settings))


def add_subtour_cuts(
    program: LinearProgram, graphs: list[OrderingGraph], root: RootRelaxation
) -> RewrittenProgram:
    first_row, first_round = root.program.size.rows, len(root.bounds) - 1
    for _ in range(MAX_ROUNDS):
        if not root.add_violated_cuts(lambda x: _separate_graphs(graphs, x)):
            break
    cuts = Rows(root.program.matrix.tocsr()[first_row:], root.program.row_upper[first_row:])
    if root.x is not None:  # the binding cuts alone give the same bound
        binding = np.flatnonzero(cuts.limit - cuts.matrix @ root.x < MIN_VIOLATION)
        cuts = Rows(cuts.matrix[binding], cuts.limit[binding])
    if not len(cuts.limit):
        raise UnsupportedError("No subtour elimination constraint was found that strengthens the relaxation.")
    first_bound, last_bound = root.bounds[first_round], root.bounds[-1]

    def describe(names: Names) -> str:
        rows = np.unique(np.concatenate([graph.arcs.row for graph in graphs]))
        potentials = np.concatenate([graph.column for graph in graphs])
        return (
            f"{format_families(names.rows, rows)}: {format_plural(len(rows), 'row')} forbid cycles through "
            f"{format_families(names.columns, potentials)}. Added "
            f"{format_plural(len(cuts.limit), 'subtour elimination constraint')}, which moved the root bound "
            f"from {format_number(first_bound)} to {format_number(last_bound)}."
        )

    def get_names(names: Names) -> Names:
        return Names([*names.rows, *(f"subtour[{index}]" for index in range(len(cuts.limit)))], names.columns)

    return RewrittenProgram(append_rows(program, cuts), lambda x, _: (x, None), describe, get_names)


def _separate_graphs(graphs: list[OrderingGraph], x: Vector) -> Rows:
    literal_values = np.column_stack([x, 1 - x]).ravel()
    cuts = [_separate_graph(graph, literal_values) for graph in graphs]
    literals = sparse.vstack([cut.matrix for cut in cuts], format="csr")
    limit = np.concatenate([cut.limit for cut in cuts])
    return Rows(literals[:, ::2] - literals[:, 1::2], limit - literals[:, 1::2].sum(axis=1))


def _separate_graph(graph: OrderingGraph, literal_values: Vector) -> Rows:
    """Violated inequalities, with one column for each literal."""
    arcs, node_count = graph.arcs, len(graph.column)
    flow = np.zeros((node_count, node_count))
    np.add.at(flow, (arcs.tail, arcs.head), literal_values[arcs.literal])
    point = Point(flow, 1 - graph.skips @ literal_values)
    for find_sets in (_find_components, _find_cut_sets):
        sets = find_sets(point)
        if graph.load.sum() > 1 + FEASIBILITY_TOLERANCE:
            sets = np.vstack([sets, _grow_overloaded_sets(point, graph.load)])
        cuts = _build_cuts(graph, point, np.unique(sets[sets.sum(axis=1) > 1], axis=0))
        if len(cuts.limit):
            break
    return cuts


def _find_components(point: Point) -> Mask:
    tail, head = np.nonzero(point.flow > MIN_VIOLATION)
    component = label_components(tail, head, len(point.visit), "strong")
    return component == np.arange(component.max() + 1)[:, None]


def _find_cut_sets(point: Point) -> Mask:
    """Exact separation: a set is violated if less flow leaves it than visits one of its nodes."""
    node_count = len(point.visit)
    capacity = np.column_stack([point.flow, point.visit - point.flow.sum(axis=1)])
    tail, head = np.nonzero(capacity > 0)
    sources = np.flatnonzero(point.visit > MIN_VIOLATION)
    offsets, sink = node_count * np.arange(len(sources)), node_count * len(sources)
    tails, heads = offsets[:, None] + tail, np.where(head == node_count, sink, offsets[:, None] + head)
    capacities = np.tile(capacity[tail, head], len(sources))
    reached = find_minimum_cuts(tails.ravel(), heads.ravel(), capacities, sink, offsets + sources)
    return reached[:sink].reshape(-1, node_count)


def _grow_overloaded_sets(point: Point, load: Vector) -> Mask:
    """From each node, add the most strongly connected node in turn, and keep the most violated set."""
    weight, nodes = point.flow + point.flow.T, np.arange(len(load))
    members = np.eye(len(load), dtype=bool)
    best, best_violation = members.copy(), np.zeros(len(load))
    attraction, inside, total = weight.copy(), np.zeros(len(load)), load.copy()
    for size in range(2, len(load) + 1):
        chosen = np.where(members, -np.inf, attraction + MIN_VIOLATION * load).argmax(axis=1)
        members[nodes, chosen] = True
        inside += attraction[nodes, chosen]
        attraction += weight[chosen]
        total += load[chosen]
        violation = inside - size + _count_paths(total)
        improved = violation > best_violation + MIN_VIOLATION
        best[improved], best_violation[improved] = members[improved], violation[improved]
    return best


def _count_paths(load: Vector) -> Vector:
    """The least number of paths that carry `load`."""
    return np.maximum(np.ceil(load * (1 - FEASIBILITY_TOLERANCE)), 1)


def _build_cuts(graph: OrderingGraph, point: Point, sets: Mask) -> Rows:
    """For each set, the more violated of its subtour and capacity inequalities, if either is violated."""
    arcs, sizes, path_counts = graph.arcs, sets.sum(axis=1), _count_paths(sets @ graph.load)
    counted = sets.copy()
    counted[np.arange(len(sets)), np.where(sets, point.visit, -np.inf).argmax(axis=1)] = False
    skipped = counted @ (1 - point.visit)
    is_capacity = path_counts - 1 >= skipped
    counted[is_capacity & (path_counts > 1)] = False
    limit = sizes - np.where(is_capacity, path_counts, 1)
    violation = ((sets @ point.flow) * sets).sum(axis=1) + counted @ (1 - point.visit) - limit
    order = np.flatnonzero(violation > MIN_VIOLATION)
    order = order[np.argsort(-violation[order] / sizes[order], kind="stable")]
    order = order[np.cumsum(sizes[order] ** 2) <= ROUND_DENSITY * len(point.visit) ** 2]
    cut, arc = np.nonzero(sets[order][:, arcs.tail] & sets[order][:, arcs.head])
    inside = sparse.csr_array(
        (np.ones(len(cut)), (cut, arcs.literal[arc])), (len(order), graph.skips.shape[1])
    )
    return Rows(inside + sparse.csr_array(counted[order] * 1.0) @ graph.skips, limit[order])
