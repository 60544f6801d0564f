"""Fixed-charge flows, with one copy of the network for each terminal."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from formulations.core.program import Indices
from formulations.core.propagation import expand_slices, select_within_budget
from formulations.rewrites.structures.bounded_program import BoundedProgram, select_group_minima
from formulations.rewrites.structures.flow_network import FlowNetwork, find_flow_network
from formulations.rewrites.structures.graphs import find_reachable
from formulations.rewrites.structures.links import MAX_COEFFICIENT_RATIO, Indicators, Links

# With more arcs in all copies, the relaxation alone takes minutes. The largest demands get a copy first.
MAX_COPIED_ARC_COUNT = 200_000


class Copies(NamedTuple):
    """For each terminal, a copy of the nodes and arcs from which a path leads to it. All share the source."""

    node: Indices
    """For each copied node, the node of the network. The source comes after the last."""
    node_terminal: Indices
    arc: Indices
    """For each copied arc, the arc of the network."""
    tail: Indices
    head: Indices

    @property
    def source(self) -> int:
        return len(self.node)

    @property
    def arc_terminal(self) -> Indices:
        return self.node_terminal[self.head]


@dataclass(frozen=True, eq=False)
class FixedChargeFlow:
    """A network, the indicators that open its arcs, and the terminals that get a commodity."""

    network: FlowNetwork
    indicators: Indicators
    links: Links
    indicator: Indices
    """For each arc, its indicator, or -1 if it is always open."""
    terminals: Indices
    copies: Copies
    is_truncated: bool
    """Whether MAX_COPIED_ARC_COUNT left terminals without a commodity."""


def find_fixed_charge_flow(
    model: BoundedProgram, indicators: Indicators, links: Links
) -> FixedChargeFlow | None:
    """Find the networks in which some arc's big-M exceeds some terminal's demand."""
    links = links.select_subset((links.direction > 0) & (links.origin == 0) & ~model.binary[links.column])
    if not len(links.column):
        return None
    links = links.select_subset(select_group_minima(links.column, ~links.is_direct, links.coefficient))
    is_indicator = np.zeros(len(model.binary), bool)
    is_indicator[indicators.matrix[np.unique(links.indicator)].indices] = True
    network = find_flow_network(model, is_indicator)
    indicator, capacity = np.full(len(is_indicator), -1), np.zeros(len(is_indicator))
    indicator[links.column] = links.indicator
    capacity[links.column] = np.minimum(links.coefficient, model.ranges[links.column])

    arc_component, max_capacity = network.component[network.head], np.zeros(network.source)
    arc_capacity = capacity[network.column] * network.unit
    np.maximum.at(max_capacity, arc_component, arc_capacity)
    is_small = network.demand < MAX_COEFFICIENT_RATIO * max_capacity[network.component]
    is_weak = np.isin(network.component, network.component[is_small & (network.demand > 0)])
    terminals = np.flatnonzero((network.demand > 0) & is_weak)
    terminals = terminals[np.argsort(-network.demand[terminals], kind="stable")]
    arc_counts = np.bincount(arc_component, minlength=network.source)[network.component[terminals]]
    fits = select_within_budget(arc_counts, MAX_COPIED_ARC_COUNT)
    if not fits.any():
        return None
    terminals = np.sort(terminals[fits])
    copies = _copy_network(network, terminals)
    if (network.demand[copies.arc_terminal] >= MAX_COEFFICIENT_RATIO * arc_capacity[copies.arc]).all():
        return None  # the large arcs lead to other terminals, as in a model that has its commodities already
    return FixedChargeFlow(
        network, indicators, links, indicator[network.column], terminals, copies, not fits.all()
    )


def _copy_network(network: FlowNetwork, terminals: Indices) -> Copies:
    arc_component, stride = network.component[network.head], network.source + 1
    order = np.argsort(arc_component, kind="stable")
    indptr = np.searchsorted(arc_component[order], np.arange(stride))
    owners, positions = expand_slices(indptr, network.component[terminals])
    terminal, arc = terminals[owners], order[positions]
    ends = terminal * stride + np.array([network.tail[arc], network.head[arc]])
    keys, (tail, head) = np.unique(ends, return_inverse=True)
    reached = find_reachable(head, tail, len(keys), head[network.head[arc] == terminal])
    usable = reached[head] & (network.tail[arc] != terminal)
    keys = np.union1d(keys[reached & (keys % stride != network.source)], terminals * stride + terminals)
    tail, head = np.searchsorted(keys, ends[:, usable])
    tail[network.tail[arc[usable]] == network.source] = len(keys)
    return Copies(keys % stride, keys // stride, arc[usable], tail, head)
