"""Finding the pairs of rows that bound an absolute value, however they are scaled, signed and ordered."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, LinearProgram, Vector
from formulations.rewrites.elimination import CANCELLATION_TOLERANCE


@dataclass(frozen=True, eq=False)
class Inequalities:
    """Rows of a program, each multiplied by its factor so that it reads matrix x >= side."""

    rows: Indices
    factors: Vector
    matrix: sparse.csr_array
    sides: Vector

    def select_rows(self, indices: Indices, scales: Vector) -> Inequalities:
        """Return the rows at `indices`, multiplied by `scales`."""
        matrix = self.matrix[indices]
        if (scales != 1).any():
            matrix.data *= np.repeat(scales, np.diff(matrix.indptr))
        factors, sides = self.factors[indices] * scales, self.sides[indices] * scales
        return Inequalities(self.rows[indices], factors, matrix, sides)


@dataclass(frozen=True, eq=False)
class RowPairs:
    """Row k of `first` and of `second` share their columns, with opposite entries inside the bars."""

    first: Inequalities
    second: Inequalities
    bound_entries: Indices
    """For each pair, the index in either matrix's data of the column that bounds the absolute value."""


def find_pairs(program: LinearProgram) -> RowPairs:
    """Match rows by fingerprints, in time linear in the nonzeros, then check each match entry by entry."""
    inequalities, groups = _group_rows_by_support(program)
    matrix = inequalities.matrix
    # Among rows with the same columns, a bounding column keeps its sign, and a bounded one changes it.
    members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (len(groups),) * 2)
    signs = np.where(matrix.data > 0, 3.0, 1.0)  # with an offset of 2, which keeps zero sums stored
    sign_sums = members @ replace_data(matrix, signs)
    sign_sums.sort_indices()
    group_sizes = np.repeat(np.bincount(groups, minlength=len(groups)), np.diff(sign_sums.indptr))
    is_bounding = replace_data(sign_sums, np.abs(sign_sums.data - 2 * group_sizes) > group_sizes / 2)
    inside = replace_data(matrix, np.where(is_bounding[groups].data, 0.0, matrix.data))

    weights = np.random.default_rng(0).uniform(1, 2, (2, matrix.shape[1]))
    sizes = abs(inside) @ weights[0]
    nonempty = np.flatnonzero(sizes)
    fingerprints = (inside @ weights[1])[nonempty] / sizes[nonempty]
    sides = inequalities.sides[nonempty] / sizes[nonempty]
    first_rows, second_rows = nonempty[_match_opposite_rows(groups[nonempty], fingerprints, sides)]
    first = inequalities.select_rows(first_rows, np.ones(len(first_rows)))
    second = inequalities.select_rows(second_rows, sizes[first_rows] / sizes[second_rows])
    return _filter_valid_pairs(first, second)


def replace_data(matrix: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def _group_rows_by_support(program: LinearProgram) -> tuple[Inequalities, Indices]:
    """The one-sided rows whose set of columns another has too, and the index of each one's set."""
    matrix = program.matrix.tocsr()
    factors = np.isfinite(program.row_lower) * 1.0 - np.isfinite(program.row_upper)
    rows = np.flatnonzero((factors != 0) & (np.diff(matrix.indptr) > 1))
    labels = np.random.default_rng(0).integers(2**63, size=matrix.shape[1], dtype=np.uint64)
    hashes = replace_data(matrix, np.ones(matrix.nnz, np.uint64)) @ labels
    _, groups, counts = np.unique(hashes[rows], return_inverse=True, return_counts=True)
    shared = counts[groups] > 1
    sides = np.where(factors > 0, program.row_lower, program.row_upper)
    all_rows = Inequalities(np.arange(len(sides)), np.ones(len(sides)), matrix, sides)
    rows = rows[shared]
    return all_rows.select_rows(rows, factors[rows]), np.unique(groups[shared], return_inverse=True)[1]


def _match_opposite_rows(groups: Indices, fingerprints: Vector, sides: Vector) -> Indices:
    """Two rows of indices: in each column, two of one group whose fingerprints differ only in sign.

    Where several rows have one fingerprint, as repeated observations do, their sides decide the partners.
    """
    order = np.lexsort((np.abs(fingerprints), groups))
    starts = np.diff(groups[order], prepend=-1) != 0
    starts |= np.diff(np.abs(fingerprints[order]), prepend=0.0) > CANCELLATION_TOLERANCE
    classes = np.empty(len(order), np.intp)
    classes[order] = np.cumsum(starts)
    buckets = 2 * classes + (fingerprints < 0)
    order = np.lexsort((sides * np.sign(fingerprints), buckets))
    counts = np.bincount(buckets, minlength=2 * len(order) + 2)
    buckets = buckets[order]
    ranks = np.arange(len(order)) - (np.cumsum(counts) - counts)[buckets]
    matched = np.flatnonzero((buckets % 2 == 0) & (ranks < counts[buckets | 1]))
    partners: Indices = matched + counts[buckets[matched]]
    return order[np.stack((matched, partners))]


def _filter_valid_pairs(first: Inequalities, second: Inequalities) -> RowPairs:
    """Keep the pairs in which each column either cancels or has one sign in both, and some column does so."""
    first_data, second_data = first.matrix.data, second.matrix.data
    uncancelled = np.flatnonzero(abs(first_data + second_data) > CANCELLATION_TOLERANCE * abs(first_data))
    pair_indices = np.searchsorted(first.matrix.indptr, uncancelled, side="right") - 1
    paired, first_entries = np.unique(pair_indices, return_index=True)
    valid = np.setdiff1d(paired, pair_indices[first_data[uncancelled] * second_data[uncancelled] < 0])
    if len(valid) == len(first.rows):
        return RowPairs(first, second, uncancelled[first_entries])
    return _filter_valid_pairs(*(side.select_rows(valid, np.ones(len(valid))) for side in (first, second)))
