"""Graph algorithms on arrays of arcs. SciPy imports `sparse.csgraph` on first use."""

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, Mask, Vector
from formulations.rewrites.structures.bounded_program import RELATIVE_TOLERANCE, select_group_minima

# `maximum_flow` takes 32-bit integers. This scale resolves 1e-6, and leaves room for 2,000 parallel arcs.
CAPACITY_SCALE = 2**20
# A scale beyond this comes from gains that compound along a path, and would give unusable coefficients.
MAX_SCALE = 1e9


def build_graph(tail: Indices, head: Indices, node_count: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(tail)), (tail, head)), (node_count, node_count))


def label_components(tail: Indices, head: Indices, node_count: int, connection: str = "weak") -> Indices:
    graph = build_graph(tail, head, node_count)
    return sparse.csgraph.connected_components(graph, connection=connection)[1].astype(np.intp)


def find_reachable(tail: Indices, head: Indices, node_count: int, sources: Indices) -> Mask:
    """Whether a directed path leads to each node from one of `sources`."""
    reached = np.zeros(node_count + 1, bool)
    reached[_search_breadth_first(tail, head, node_count, sources, directed=True)[0]] = True
    return reached[:-1]


def compute_node_scales(
    first: Indices, second: Indices, ratio: Vector, node_count: int
) -> tuple[Vector, Indices, Mask]:
    """Solve  scale[second] = ratio * scale[first]  on a spanning forest of the edges.

    Returns the scales, the component of each node, and whether each node's component satisfies all its edges.
    """
    component = label_components(first, second, node_count)
    roots = select_group_minima(component)
    parent = _search_breadth_first(first, second, node_count, roots, directed=False)[1][:-1]
    parent[roots] = roots
    scale = np.ones(node_count)
    forward, backward = parent[second] == first, parent[first] == second
    scale[second[forward]], scale[first[backward]] = ratio[forward], 1 / ratio[backward]
    with np.errstate(over="ignore", invalid="ignore"):
        while (parent != parent[parent]).any():  # pointer jumping multiplies the ratios along each path
            scale, parent = scale * scale[parent], parent[parent]
        satisfied = np.abs(scale[second] - ratio * scale[first]) <= RELATIVE_TOLERANCE * np.abs(scale[second])
    in_range = (np.abs(scale) < MAX_SCALE) & (np.abs(scale) > 1 / MAX_SCALE)
    consistent = ~np.isin(component, np.concatenate([component[first[~satisfied]], component[~in_range]]))
    return np.where(consistent, scale, 1.0), component, consistent


def find_minimum_cuts(tail: Indices, head: Indices, capacity: Vector, sink: int, sources: Indices) -> Mask:
    """Mark each source's side of a minimum cut to `sink`, if that cut is below 1.

    The nodes are 0 to `sink`. Each source has a subgraph of its own, so one maximum flow serves all of them.
    """
    start = sink + 1
    scaled = np.rint(np.append(np.clip(capacity, 0, 1), np.ones(len(sources))) * CAPACITY_SCALE)
    arcs = np.append(tail, np.full(len(sources), start)), np.append(head, sources)
    graph = sparse.csr_array((scaled.astype(np.int32), arcs), (start + 1, start + 1))
    graph.eliminate_zeros()
    residual = graph - sparse.csgraph.maximum_flow(graph, start, sink).flow
    residual.eliminate_zeros()
    reached = np.zeros(start + 1, bool)
    reached[sparse.csgraph.breadth_first_order(residual, start, return_predecessors=False)] = True
    return reached[:start]


def _search_breadth_first(
    tail: Indices, head: Indices, node_count: int, sources: Indices, directed: bool
) -> tuple[Indices, Indices]:
    """The visited nodes and each node's predecessor, from an extra node `node_count` before all `sources`."""
    tail, head = np.append(tail, np.full(len(sources), node_count)), np.append(head, sources)
    return sparse.csgraph.breadth_first_order(build_graph(tail, head, node_count + 1), node_count, directed)
