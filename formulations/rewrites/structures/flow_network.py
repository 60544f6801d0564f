"""Flow conservation: rows that, after scaling, read  inflow - outflow >= demand >= 0."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, Mask, Vector
from formulations.core.propagation import ROUNDING_ERROR
from formulations.rewrites.structures.bounded_program import RELATIVE_TOLERANCE, BoundedProgram
from formulations.rewrites.structures.graphs import compute_node_scales, label_components


@dataclass(frozen=True, eq=False)
class FlowNetwork:
    """Nodes are rows and arcs are non-negative columns. The extra node `source` stands for all supply.

    A flow to one sink is the same network with its arcs reversed. Arcs into `source` are omitted.
    """

    row: Indices
    demand: Vector
    component: Indices
    """The connected component of each node, without `source`."""
    column: Indices
    tail: Indices
    head: Indices
    unit: Vector
    """The flow on each arc is `unit * x[column]`."""
    is_reducible: Mask
    """For each component, whether each solution stays feasible and no worse without cycles and surplus."""

    @property
    def source(self) -> int:
        return len(self.row)


def find_flow_network(model: BoundedProgram, indicator_columns: Mask) -> FlowNetwork:
    """Find flow conservation among the rows without `indicator_columns`."""
    program = model.program
    fixed_values = np.where(model.unfixed, 0.0, model.bounds.lower)
    constant, error = (
        program.matrix @ fixed_values,
        ROUNDING_ERROR * (abs(program.matrix) @ np.abs(fixed_values)),
    )
    lower, upper = (
        np.where(np.abs(side - constant) <= error, 0.0, side - constant)
        for side in (program.row_lower, program.row_upper)
    )
    columns = np.flatnonzero(model.unfixed)
    matrix = program.matrix[:, columns]
    excluded = abs(matrix) @ (indicator_columns | (model.bounds.lower < 0))[columns] > 0
    rows = _select_rows(
        matrix.tocsr(), np.flatnonzero(~excluded & ((lower >= 0) | (upper <= 0))), lower, upper
    )
    incidence = matrix[rows].tocsc()

    starts = incidence.indptr[:-1][np.diff(incidence.indptr) == 2]
    ratio = -incidence.data[starts] / incidence.data[starts + 1]
    scale, component, consistent = compute_node_scales(
        incidence.indices[starts], incidence.indices[starts + 1], ratio, len(rows)
    )
    sides = scale * np.array([lower[rows], upper[rows]])
    demand, reversed_demand = sides.min(axis=0), -sides.max(axis=0)
    is_reversed = (np.bincount(component, 1.0 * (reversed_demand > 0) - (demand > 0)) > 0)[component]
    scale, demand = np.where(is_reversed, -scale, scale), np.where(is_reversed, reversed_demand, demand)

    is_node = consistent & (demand >= 0)
    source = int(is_node.sum())
    entries = incidence[is_node].tocoo()
    values = entries.data * scale[is_node][entries.row]
    tail, entering = np.full(len(columns), source), values > 0
    tail[entries.col[~entering]] = entries.row[~entering]
    arcs, head = entries.col[entering], entries.row[entering].astype(np.intp)
    tail = tail[arcs]
    subnetwork = label_components(tail[tail != source], head[tail != source], source)

    # In a closed system of equations the net supply is constant, so a single supply row stays satisfied.
    has_outside_arc = np.bincount(
        incidence.indices[incidence.indptr[:-1][np.diff(incidence.indptr) == 1]], minlength=len(rows)
    )
    is_open = (has_outside_arc > 0) | (is_node & (lower != upper)[rows])
    is_closed = (np.bincount(component, is_open) == 0) & (np.bincount(component, ~is_node) == 1)
    locked = _find_locked_columns(model, rows[is_node | is_closed[component]])[columns]
    is_reducible = np.bincount(subnetwork[entries.row], locked[entries.col], source) == 0
    return FlowNetwork(
        rows[is_node], demand[is_node], subnetwork, columns[arcs], tail, head, values[entering], is_reducible
    )


def _find_locked_columns(model: BoundedProgram, ignored_rows: Indices) -> Mask:
    """The columns whose decrease could worsen the objective, or violate anything but `ignored_rows`."""
    program, inequalities = model.program, model.inequalities
    locked = (
        program.integer
        | (program.col_lower > 0)
        | ((-program.cost if program.maximize else program.cost) < 0)
    )
    counted = ~np.isin(inequalities.source_row, ignored_rows)[inequalities.entry_row]
    locked[inequalities.matrix.indices[counted & (inequalities.matrix.data < 0)]] = True
    return locked


def _select_rows(matrix: sparse.csr_array, candidates: Indices, lower: Vector, upper: Vector) -> Indices:
    """Select candidates so that no column is in more than two. Any such choice is valid.

    Side constraints should lose, so equations rank before inequalities, then rows whose coefficients have one
    magnitude, then short rows, but `x == copy` ranks last. A row is selected if it is among the first two of
    each of its columns.
    """
    lengths = np.diff(matrix.indptr)[candidates]
    is_copy = (lengths == 2) & (lower[candidates] == 0) & (upper[candidates] == 0)
    magnitudes = abs(matrix[candidates])
    is_weighted = (
        magnitudes.sum(axis=1) < (1 - RELATIVE_TOLERANCE) * lengths * magnitudes.max(axis=1).toarray()
    )
    ranked = candidates[np.lexsort((lengths, is_weighted, (lower != upper)[candidates], is_copy))]
    by_column = matrix[ranked].tocsc().sorted_indices()
    position = np.arange(by_column.nnz) - np.repeat(by_column.indptr[:-1], np.diff(by_column.indptr))
    return np.sort(np.delete(ranked, by_column.indices[position >= 2]))
