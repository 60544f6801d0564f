"""`binarize`: special ordered sets become binary variables, for solvers that take no SOS constraints.

A set of level k chooses one window of k adjacent members. A member is zero unless its window is chosen:

    sum(windows) == 1,    lower[j] * sum(windows with j) <= x[j] <= upper[j] * sum(windows with j)

For k = 2 this is the convex combination model of a piecewise-linear function (Dantzig, 1960).
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from formulations.core.program import Feature, Indices, LinearProgram, Names, Sos
from formulations.core.propagation import Bounds, propagate_bounds
from formulations.errors import UnsupportedError
from formulations.number_format import format_plural
from formulations.rewrites.protocol import Rewrite, RewrittenProgram
from formulations.rewrites.strengthened import format_families
from formulations.solvers.protocol import Settings


class Binarize(Rewrite):
    name = "binarize"
    summary = "replaces SOS constraints by binary variables"
    supported_features = frozenset(Feature)
    removed_features = frozenset({Feature.SOS})

    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        if not program.sos:
            raise UnsupportedError("The model has no SOS constraints to binarize.")
        bounds = propagate_bounds(program)
        if bounds.is_infeasible:  # the rows stay, so the program is infeasible with any coefficients
            bounds = Bounds(*np.zeros_like(bounds))
        is_unbounded = np.isinf(bounds.upper - bounds.lower)
        for sos in program.sos:
            if is_unbounded[list(sos.columns)].any():
                raise UnsupportedError(
                    f"binarize needs bounds on the members of the SOS{sos.level} {sos.name}, and none could "
                    "be proved. Give them bounds, or use cbc, cplex, gurobi or scip."
                )
        binarized, column_count = replace_sos(program, bounds), program.size.columns
        description = (
            f"{format_families([sos.name for sos in program.sos], range(len(program.sos)))}: "
            f"replaced {format_plural(len(program.sos), 'SOS constraint')} with "
            f"{format_plural(binarized.size.columns - column_count, 'binary variable')}."
        )
        return RewrittenProgram(
            binarized,
            lambda x, _: (x[:column_count], None),
            describe=lambda _: description,
            get_names=partial(_extend_names, program, bounds),
        )


def replace_sos(program: LinearProgram, bounds: Bounds) -> LinearProgram:
    """Append the binaries and their rows. The result is equivalent if the finite `bounds` are implied."""
    members, set_count = _list_members(program), len(program.sos)
    lengths, levels, window_counts = np.array(
        [(len(sos.columns), min(sos.level, len(sos.columns)), _count_windows(sos)) for sos in program.sos]
    ).T
    window_set = np.repeat(np.arange(set_count), window_counts)
    windows = np.arange(len(window_set))
    first_member = windows + (np.cumsum(lengths - window_counts) - (lengths - window_counts))[window_set]
    pairs = windows[levels[window_set] == 2]
    entries = np.r_[first_member, first_member[pairs] + 1], np.r_[windows, pairs]
    coverage = sparse.csr_array((np.ones(len(entries[0])), entries), (len(members), len(windows)))
    identity = sparse.eye_array(program.size.columns, format="csr")

    below, above = _select_links(program, bounds)
    blocks = [
        [program.matrix, None],
        [-identity[members[below]], sparse.diags_array(bounds.lower[members[below]]) @ coverage[below]],
        [identity[members[above]], sparse.diags_array(-bounds.upper[members[above]]) @ coverage[above]],
        [None, sparse.csr_array((np.ones(len(windows)), (window_set, windows)))],
    ]
    link_count, zeros = len(below) + len(above), np.zeros(len(windows))
    return replace(
        program,
        cost=np.r_[program.cost, zeros],
        matrix=sparse.block_array(blocks, format="csc"),
        row_lower=np.r_[program.row_lower, np.full(link_count, -np.inf), np.ones(set_count)],
        row_upper=np.r_[program.row_upper, np.zeros(link_count), np.ones(set_count)],
        col_lower=np.r_[program.col_lower, zeros],
        col_upper=np.r_[program.col_upper, zeros + 1],
        integer=np.r_[program.integer, np.ones(len(windows), bool)],
        sos=(),
    )


def _list_members(program: LinearProgram) -> Indices:
    return np.concatenate([sos.columns for sos in program.sos])


def _count_windows(sos: Sos) -> int:
    return max(len(sos.columns) - sos.level + 1, 1)


def _select_links(program: LinearProgram, bounds: Bounds) -> tuple[Indices, Indices]:
    """Return the indices of the members that can be negative, and of those that can be positive."""
    members = _list_members(program)
    return np.flatnonzero(bounds.lower[members] < 0), np.flatnonzero(bounds.upper[members] > 0)


def _extend_names(program: LinearProgram, bounds: Bounds, names: Names) -> Names:
    members = [f"{sos.name}.{names.columns[column]}" for sos in program.sos for column in sos.columns]
    links = [
        f"{members[index]}.{side}"
        for side, indices in zip(("lower", "upper"), _select_links(program, bounds), strict=True)
        for index in indices
    ]
    windows = [f"{sos.name}.window[{k}]" for sos in program.sos for k in range(_count_windows(sos))]
    choices = [f"{sos.name}.one_window" for sos in program.sos]
    return Names([*names.rows, *links, *choices], [*names.columns, *windows])
