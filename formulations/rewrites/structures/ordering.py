"""Ordering rows: a binary variable that implies  u[head] >= u[tail] + length, with a positive length.

The potentials u are positions (Miller-Tucker-Zemlin), arrival times or loads. The selected arcs can form no
cycle, since the potential would rise all the way round it.

A literal is a binary variable or its complement: 2 * column stands for x, and 2 * column + 1 for 1 - x.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, Mask, Vector
from formulations.core.propagation import FEASIBILITY_TOLERANCE
from formulations.rewrites.structures.bounded_program import (
    RELATIVE_TOLERANCE,
    BoundedProgram,
    select_group_minima,
)
from formulations.rewrites.structures.graphs import compute_node_scales, label_components

# Separation works on a dense matrix of the nodes, and solves one maximum flow for each node.
MAX_NODE_COUNT = 1000
# In routing nearly every arc is in a degree row. Disjunctive scheduling has ordering rows but no degree rows.
MIN_DEGREE_COVERAGE = 0.5


class Arcs(NamedTuple):
    """`literal` implies that the potential rises by at least `length` from `tail` to `head`."""

    tail: Indices
    head: Indices
    literal: Indices
    length: Vector
    row: Indices

    def select_subset(self, selected: Indices | Mask) -> Arcs:
        return Arcs._make(field[selected] for field in self)


@dataclass(frozen=True, eq=False)
class OrderingGraph:
    """In each solution the selected arcs form no cycle, and at most one leaves each node."""

    column: Indices
    """The potential of each node."""
    arcs: Arcs
    skips: sparse.csr_array
    """Nodes by literals. At most one of a node's literals holds, and then none of its arcs is selected."""
    load: Vector
    """Each path of selected arcs has a total load of at most 1. All zero unless the arcs form only paths."""


def find_ordering_graphs(model: BoundedProgram) -> list[OrderingGraph]:
    """Find the strongly connected graphs of ordering rows whose nodes have degree rows."""
    column_count = len(model.binary)
    is_potential = (model.unfixed & ~model.binary)[model.inequalities.matrix.indices]
    if not (candidate := model.sum_by_row(is_potential) == 2).any():
        return []
    arcs, scale = _find_arcs(model, is_potential, candidate)
    component = label_components(arcs.tail, arcs.head, column_count, "strong")
    arcs = arcs.select_subset(component[arcs.tail] == component[arcs.head])
    if not len(arcs.tail):
        return []
    cliques = _find_cliques(model)
    representative = _find_equivalent_literals(cliques)
    cliques = (cliques @ sparse.eye_array(len(representative), format="csr")[representative]).sign()
    arcs = arcs._replace(literal=representative[arcs.literal])
    for end in ("tail", "head"):  # one literal must not count twice in a degree
        arcs = arcs.select_subset(
            select_group_minima(getattr(arcs, end) * 2 * column_count + arcs.literal, -arcs.length)
        )
    leaving, has_leaving = _match_cliques(arcs.tail, arcs.literal, cliques)
    entering, has_entering = _match_cliques(arcs.head, arcs.literal, cliques)
    skips = leaving.multiply(entering).tocsr()
    incident = (np.append(arcs.tail, arcs.head), np.tile(arcs.literal, 2))
    skips -= skips.multiply(sparse.csr_array((np.ones(2 * len(arcs.tail)), incident), skips.shape).sign())
    lower, upper = np.sort(scale * np.array(model.bounds), axis=0)

    graphs, label = [], component[arcs.tail]
    sizes, arc_counts = np.bincount(component), np.bincount(label)
    coverage = np.maximum(np.bincount(label, has_leaving), np.bincount(label, has_entering))
    order, ends = np.argsort(label, kind="stable"), np.cumsum(arc_counts)
    for index in np.flatnonzero(coverage > MIN_DEGREE_COVERAGE * arc_counts):
        if not 2 < sizes[index] <= MAX_NODE_COUNT:
            continue
        members = order[ends[index] - arc_counts[index] : ends[index]]
        nodes, local = np.unique([arcs.tail[members], arcs.head[members]], return_inverse=True)
        local_arcs = arcs.select_subset(members)._replace(tail=local[0], head=local[1])
        covered, also_covered = has_leaving[members], has_entering[members]
        load = _compute_loads(local_arcs, lower[nodes], upper[nodes])
        if also_covered.sum() > covered.sum():
            local_arcs = local_arcs._replace(tail=local[1], head=local[0])
            covered, also_covered = also_covered, covered
        local_arcs, forms_paths = local_arcs.select_subset(covered), float(also_covered[covered].all())
        graphs.append(OrderingGraph(nodes, local_arcs, skips[nodes] * forms_paths, load * forms_paths))
    return graphs


def _find_arcs(model: BoundedProgram, is_potential: Mask, candidate: Mask) -> tuple[Arcs, Vector]:
    """Find the arcs in the `candidate` rows, and the scale that turns each column into its potential."""
    inequalities = model.inequalities
    matrix, entry_row = inequalities.matrix, inequalities.entry_row
    entries = np.flatnonzero(candidate[entry_row] & model.binary[matrix.indices])
    rows = entry_row[entries]
    # With one literal true and the other terms at their minimum, the two potentials' terms sum to <= -gap.
    slack = (inequalities.limit - model.sum_by_row(model.min_terms, ~is_potential))[rows]
    gap = np.abs(matrix.data[entries]) - slack
    positive = gap > RELATIVE_TOLERANCE * np.abs(slack)
    entries, rows, gap = entries[positive], rows[positive], gap[positive]
    potentials = np.flatnonzero(is_potential & candidate[entry_row]).reshape(-1, 2)
    first, second = potentials[(np.cumsum(candidate) - 1)[rows]].T
    first_column, second_column = (
        matrix.indices[first].astype(np.intp),
        matrix.indices[second].astype(np.intp),
    )
    ratio = -matrix.data[second] / matrix.data[first]
    scale, _, consistent = compute_node_scales(first_column, second_column, ratio, matrix.shape[1])
    weight = matrix.data[first] / scale[first_column]
    arcs = Arcs(
        np.where(weight > 0, first_column, second_column),
        np.where(weight > 0, second_column, first_column),
        2 * matrix.indices[entries].astype(np.intp) + (matrix.data[entries] < 0),
        gap / np.abs(weight),
        inequalities.source_row[rows],
    )
    return arcs.select_subset(consistent[first_column]), scale


def _find_equivalent_literals(cliques: sparse.csr_array) -> Indices:
    """Map each literal to one of those that imply it and that it implies, as in  y1 + y2 == 1."""
    first, second = cliques[np.diff(cliques.indptr) == 2].indices.reshape(-1, 2).T
    tail, head = np.append(first, second), np.append(second, first) ^ 1
    component = label_components(tail, head, cliques.shape[1], "strong")
    return select_group_minima(component)[component]


def _find_cliques(model: BoundedProgram) -> sparse.csr_array:
    """Inequalities by literals. No two literals of a row hold together, as each takes over half its slack."""
    matrix, entry_row = model.inequalities.matrix, model.inequalities.entry_row
    slack = model.inequalities.limit - model.sum_by_row(model.min_terms)
    member = 2 * np.abs(matrix.data) > slack[entry_row] * (1 + FEASIBILITY_TOLERANCE)
    member &= model.binary[matrix.indices]
    literals = 2 * matrix.indices[member] + (matrix.data[member] < 0)
    return sparse.csr_array(
        (np.ones(len(literals)), (entry_row[member], literals)), (len(slack), 2 * matrix.shape[1])
    )


def _match_cliques(
    nodes: Indices, literals: Indices, cliques: sparse.csr_array
) -> tuple[sparse.csr_array, Mask]:
    """Return the clique with the most of each node's `literals`, and whether it holds each of them."""
    shape = (cliques.shape[1] // 2, cliques.shape[1])
    overlap = (sparse.csr_array((np.ones(len(nodes)), (nodes, literals)), shape) @ cliques.T).tocoo()
    best = select_group_minima(overlap.row, -overlap.data, -np.diff(cliques.indptr)[overlap.col])
    choice = sparse.csr_array((np.ones(len(best)), (overlap.row[best], overlap.col[best])), overlap.shape)
    chosen = choice @ cliques
    return chosen, chosen[nodes, literals] > 0


def _compute_loads(arcs: Arcs, lower: Vector, upper: Vector) -> Vector:
    """Loads as shares of a capacity that no path exceeds, given the potentials' bounds.

    A node's load is the length of its shortest entering arc, or of its shortest leaving arc.
    """
    entering, leaving = np.full((2, len(lower)), np.inf)
    np.minimum.at(entering, arcs.head, arcs.length)
    np.minimum.at(leaving, arcs.tail, arcs.length)
    entering[np.isinf(entering)], leaving[np.isinf(leaving)] = 0.0, 0.0
    return max(
        entering / (upper.max() - (lower - entering).min()),
        leaving / ((upper + leaving).max() - lower.min()),
        key=np.sum,
    )
