"""`multicommodity`: give a fixed-charge flow one commodity for each terminal.

Every feasible flow contains an acyclic one that meets the demands, which decomposes into paths from the
source. With share[k, a] as the part of terminal k's demand on arc a (Rardin and Choe, 1979):

    share[k] is a unit flow from the source to k
    sum(demand[k] * share[k, a] for k) <= flow[a]
    share[k, a] <= open[a]

An acyclic flow uses an edge in one direction only. So where both directions have the same indicator,
share[k, a] <= direction[a], and the two directions sum to at most open[a] (Wong, 1984).

Each solution extends to the new model, whatever the costs and side constraints. Where less flow is provably
never worse, the second row is an equation, and the original rows that then follow are dropped.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, LinearProgram, Mask, Names, Vector
from formulations.errors import UnsupportedError
from formulations.number_format import format_plural
from formulations.rewrites.protocol import Rewrite, RewrittenProgram
from formulations.rewrites.strengthened import Rows, append_rows, drop_names, drop_rows, format_families
from formulations.rewrites.structures.bounded_program import BoundedProgram, select_group_minima
from formulations.rewrites.structures.commodities import FixedChargeFlow, find_fixed_charge_flow
from formulations.rewrites.structures.graphs import find_minimum_cuts
from formulations.rewrites.structures.links import find_implied_rows, find_links
from formulations.solvers.protocol import Settings


class Multicommodity(Rewrite):
    name = "multicommodity"
    summary = "gives a fixed-charge flow one commodity for each terminal"

    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        model = BoundedProgram(program)
        flow = find_fixed_charge_flow(model, *find_links(model))
        if flow is None:
            raise UnsupportedError("No flow conservation rows carry a demand over arcs with a larger big-M.")
        return add_commodities(model, flow)


def add_commodities(model: BoundedProgram, flow: FixedChargeFlow) -> RewrittenProgram:
    network, indicators, copies = flow.network, flow.indicators, flow.copies
    arc, terminal, column_count = copies.arc, copies.arc_terminal, model.program.size.columns
    edge, is_forward, edge_arcs = _find_two_way_edges(flow)
    first_direction = column_count + len(arc)
    width = first_direction + 2 * len(edge_arcs)
    identity = sparse.eye_array(width, format="csr")
    shares = identity[column_count:first_direction]

    def sum_shares(rows: Indices, row_count: int, weights: Vector | float = 1.0) -> sparse.csr_array:
        entries = np.broadcast_to(weights, len(arc)), (rows, np.arange(len(arc)))
        return sparse.csr_array(entries, (row_count, len(arc))) @ shares

    def bound_by_indicators(matrix: sparse.csr_array, arcs: Indices) -> Rows:
        opened = indicators.matrix[flow.indicator[arcs]] @ identity[:column_count]
        return Rows(matrix - opened, indicators.constant[flow.indicator[arcs]])

    inflow = sum_shares(copies.head, copies.source) - sum_shares(copies.tail, copies.source + 1)[:-1]
    balance = Rows(inflow, 1.0 * (copies.node == copies.node_terminal))
    used, used_index = np.unique(arc, return_inverse=True)
    weights = network.demand[terminal] / network.unit[arc]
    total = Rows(
        sum_shares(used_index, len(used), weights) - identity[network.column[used]], np.zeros(len(used))
    )
    one_way = np.flatnonzero((flow.indicator[arc] >= 0) & (edge[arc] < 0))
    two_way = np.flatnonzero(edge[arc] >= 0)
    direction = identity[first_direction + 2 * edge[arc[two_way]] + is_forward[arc[two_way]]]

    max_flow = np.bincount(network.column[arc], weights, column_count)
    replaced, dropped = _find_replaced_flow(model, flow, max_flow)
    extended = _extend_columns(drop_rows(model, dropped), replaced & (max_flow == 0), width - column_count)
    extended = append_rows(extended, balance, lower=balance.limit)
    extended = append_rows(extended, total, lower=np.where(replaced[network.column[used]], 0.0, -np.inf))
    for rows in (
        bound_by_indicators(shares[one_way], arc[one_way]),
        Rows(shares[two_way] - direction, np.zeros(len(two_way))),
        bound_by_indicators(identity[first_direction::2] + identity[first_direction + 1 :: 2], edge_arcs),
    ):
        extended = append_rows(extended, rows)

    def describe(names: Names) -> str:
        opened = flow.indicator[used][flow.indicator[used] >= 0]
        return (
            f"{format_families(names.rows, network.row[np.unique(copies.node)])}: a flow in "
            f"{format_families(names.columns, network.column[used])} has "
            f"{format_plural(len(flow.terminals), 'terminal')}, and "
            f"{format_families(names.columns, np.unique(indicators.matrix[opened].indices))} opens "
            f"{format_plural(len(opened), 'arc')} for all of them at once. Added one commodity for each "
            f"terminal ({format_plural(width - column_count, 'variable')})."
        )

    def get_names(names: Names) -> Names:
        nodes, arcs = [names.rows[i] for i in network.row], [names.columns[j] for j in network.column]
        share_names = [f"{arcs[a]}.share.{nodes[k]}" for k, a in zip(terminal, arc, strict=True)]
        row_names = [
            *drop_names(names.rows, dropped),
            *(f"{nodes[v]}.share.{nodes[k]}" for k, v in zip(copies.node_terminal, copies.node, strict=True)),
            *(f"{arcs[a]}.total" for a in used),
            *(f"{share_names[index]}.link" for index in (*one_way, *two_way)),
            *(f"{arcs[a]}.direction" for a in edge_arcs),
        ]
        directions = [f"{arcs[a]}.{suffix}" for a in edge_arcs for suffix in ("backward", "forward")]
        return Names(row_names, [*names.columns, *share_names, *directions])

    return RewrittenProgram(extended, lambda x, _: (x[:column_count], None), describe, get_names)


def separate_cuts(flow: FixedChargeFlow, x: Vector) -> Rows:
    """Rows in the original variables that the commodities imply: each one's minimum cut at `x` is at least 1.

    An arc counts with its indicator or with its flow as a share of the demand, whichever is smaller at `x`.
    """
    network, indicators, copies = flow.network, flow.indicators, flow.copies
    indicator, column = flow.indicator[copies.arc], network.column[copies.arc]
    weights = network.unit[copies.arc] / network.demand[copies.arc_terminal]
    opened = np.where(indicator >= 0, (indicators.matrix @ x + indicators.constant)[indicator], np.inf)
    terminals = np.flatnonzero(copies.node == copies.node_terminal)
    capacity = np.minimum(opened, weights * x[column])
    inside = find_minimum_cuts(copies.head, copies.tail, capacity, copies.source, terminals)
    crossing = np.flatnonzero(inside[copies.head] & ~inside[copies.tail])
    terminals, cut = np.unique(copies.arc_terminal[crossing], return_inverse=True)
    is_opened = (opened <= capacity)[crossing]
    by_indicator = sparse.csr_array(
        (1.0 * is_opened, (cut, indicator[crossing].clip(0))), (len(terminals), len(indicators.row))
    )
    by_flow = sparse.csr_array(
        (weights[crossing] * ~is_opened, (cut, column[crossing])), (len(terminals), len(x))
    )
    return Rows(-(by_indicator @ indicators.matrix + by_flow), by_indicator @ indicators.constant - 1)


def _find_replaced_flow(
    model: BoundedProgram, flow: FixedChargeFlow, max_flow: Vector
) -> tuple[Mask, Indices]:
    """The columns that can equal the sum of their commodities, and the rows that are then redundant."""
    network = flow.network
    unserved = np.setdiff1d(np.flatnonzero(network.demand > 0), flow.terminals)
    components = np.setdiff1d(network.component[flow.terminals], network.component[unserved])
    balance_rows = network.row[np.isin(network.component, components[network.is_reducible[components]])]
    replaced = np.zeros(len(max_flow), bool)
    replaced[model.program.matrix[balance_rows].tocoo().col] = True
    replaced &= model.unfixed
    links = flow.links.select_subset(replaced[flow.links.column])
    return replaced, np.union1d(balance_rows, find_implied_rows(model, flow.indicators, links, max_flow))


def _find_two_way_edges(flow: FixedChargeFlow) -> tuple[Indices, Indices, Indices]:
    """Group opposite arcs that share an indicator into edges.

    Returns the edge of each arc or -1, 1 for each arc that is a forward one, and a forward arc of each edge.
    """
    tail, head = flow.network.tail, flow.network.head
    identity = np.where(flow.indicator >= 0, flow.indicators.identity[flow.indicator], -1)
    keys = np.column_stack([identity, np.minimum(tail, head), np.maximum(tail, head)])
    group = np.unique(keys, axis=0, return_inverse=True)[1]
    is_forward = (tail < head).astype(np.intp)
    arcs = select_group_minima(group, -is_forward)
    two_way = (identity[arcs] >= 0) & (is_forward[arcs] == 1) & (np.bincount(group, 1 - is_forward) > 0)
    return np.where(two_way, np.cumsum(two_way) - 1, -1)[group], is_forward, arcs[two_way]


def _extend_columns(program: LinearProgram, zeroed: Mask, count: int) -> LinearProgram:
    """Fix the `zeroed` columns at 0, and append `count` continuous ones between 0 and 1."""
    return replace(
        program,
        cost=np.pad(program.cost, (0, count)),
        matrix=sparse.hstack([program.matrix, sparse.csc_array((program.size.rows, count))], format="csc"),
        col_lower=np.pad(np.where(zeroed, 0.0, program.col_lower), (0, count)),
        col_upper=np.pad(np.where(zeroed, 0.0, program.col_upper), (0, count), constant_values=1),
        integer=np.pad(program.integer, (0, count)),
    )
