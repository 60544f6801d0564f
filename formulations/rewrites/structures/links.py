"""Links: variables that stay at a bound unless an integer variable moves from its own.

A row is *forcing* for some of its variables if, with their terms at the maximum, every other term must be at
its minimum. In  x1 + x2 <= M * y  that holds for y, in any scaling and also for  M * (1 - y).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, Mask, Vector
from formulations.core.propagation import expand_slices, select_within_budget
from formulations.rewrites.structures.bounded_program import RELATIVE_TOLERANCE, BoundedProgram

# Each link repeats its indicator, so a longer one would multiply the nonzeros. This covers 24 periods.
MAX_INDICATOR_LENGTH = 24
# A new link is worth a row only if its coefficient is below this share of the one that the model implies.
MAX_COEFFICIENT_RATIO = 0.99


@dataclass(frozen=True, eq=False)
class Indicators:
    """Expressions  matrix x + constant  with values 0, 1, 2, ..., such as y, 1 - y and y1 + y2."""

    matrix: sparse.csr_array
    constant: Vector
    row: Indices
    """The inequality that is forcing where the indicator is 0."""
    identity: Indices
    """Equal for indicators that are the same expression."""
    min_coefficient: Vector
    """The smallest magnitude among the coefficients of its variables in `row`."""


class Links(NamedTuple):
    """The rows of the model imply  direction * (x[column] - origin) <= coefficient * indicator."""

    indicator: Indices
    column: Indices
    direction: Vector
    """1 where `origin` is the column's proved lower bound, and -1 where it is the upper bound."""
    origin: Vector
    coefficient: Vector
    row: Indices
    """The inequality that holds `column`."""
    is_direct: Mask
    """False for a link through a total:  x1 + x2 <= total  and  total <= M * y."""

    def select_subset(self, selected: Indices | Mask) -> Links:
        return Links._make(field[selected] for field in self)


def find_links(model: BoundedProgram) -> tuple[Indicators, Links]:
    """Find the indicators of `model`, and the variables that each holds at a bound."""
    matrix, entry_row = model.inequalities.matrix, model.inequalities.entry_row
    forcing = _find_forcing_entries(model)
    integer = (model.program.integer & model.unfixed)[matrix.indices]
    single = forcing[integer[forcing]]
    single = single[select_within_budget(model.inequalities.lengths[entry_row[single]], 2 * matrix.nnz)]
    rows, owners, entries = entry_row[single], np.arange(len(single)), single
    # Several indicator variables in one row: those with negative coefficients, or else all integer ones.
    for selected in (integer & (matrix.data < 0), integer):
        found = _find_forcing_rows(model, selected)
        found[rows] = False
        members = np.flatnonzero(selected & found[entry_row])
        owners = np.concatenate([owners, len(rows) + (np.cumsum(found) - 1)[entry_row[members]]])
        rows, entries = np.concatenate([rows, np.flatnonzero(found)]), np.concatenate([entries, members])
    direct = _expand_forcing_rows(model, rows, owners, entries)
    indirect = _follow_totals(model, direct, forcing[~model.binary[matrix.indices[forcing]]])
    links = Links._make(map(np.concatenate, zip(direct, indirect, strict=True)))
    return _build_indicators(model, rows, owners, entries), links


def compute_link_keys(indicators: Indicators, links: Links) -> Indices:
    """Keys that are equal for links of one column and one direction to the same expression."""
    column_count = indicators.matrix.shape[1]
    return 2 * (indicators.identity[links.indicator] * column_count + links.column) + (links.direction > 0)


def find_implied_rows(model: BoundedProgram, indicators: Indicators, links: Links, ranges: Vector) -> Indices:
    """The program's rows that become redundant once `links` hold with the coefficients `ranges[column]`."""
    matrix, count = model.inequalities.matrix, len(indicators.row)
    links = links.select_subset(links.is_direct)
    if not len(links.column):
        return links.column
    unfixed_count = model.sum_by_row(model.unfixed[matrix.indices])[indicators.row]
    complete = (
        np.bincount(links.indicator, minlength=count) + np.diff(indicators.matrix.indptr) == unfixed_count
    )
    total = np.bincount(
        links.indicator, np.abs(matrix[links.row, links.column]) * ranges[links.column], count
    )
    implied = complete & (total <= indicators.min_coefficient * (1 + RELATIVE_TOLERANCE))
    implied &= model.one_sided[indicators.row] & (total > 0)
    return np.unique(model.inequalities.source_row[indicators.row[implied]])


def _find_forcing_entries(model: BoundedProgram) -> Indices:
    """The entries for which their row is forcing, up to cancellation, outside of set packing rows."""
    matrix, entry_row = model.inequalities.matrix, model.inequalities.entry_row
    infinite = np.isinf(model.min_terms)
    minimum = np.where(infinite, 0.0, model.min_terms)
    slack = model.inequalities.limit - model.sum_by_row(minimum)
    unfixed = model.unfixed[matrix.indices]
    tolerance = RELATIVE_TOLERANCE * (np.abs(slack) + model.sum_by_row(np.abs(minimum)))
    forcing = unfixed & (np.abs(slack[entry_row] + minimum - model.max_terms) <= tolerance[entry_row])
    forcing &= model.sum_by_row(infinite)[entry_row] == infinite
    packing = model.sum_by_row(forcing & model.binary[matrix.indices]) == model.sum_by_row(unfixed)
    return np.flatnonzero(forcing & ~packing[entry_row])


def _find_forcing_rows(model: BoundedProgram, selected: Mask) -> Mask:
    """The inequalities that are forcing for all their `selected` entries together."""
    terms = np.where(selected, model.max_terms, model.min_terms)
    infinite = np.isinf(terms)
    terms[infinite] = 0.0
    slack = model.inequalities.limit - model.sum_by_row(terms)
    tight = np.abs(slack) <= RELATIVE_TOLERANCE * model.sum_by_row(np.abs(terms))
    lengths = model.sum_by_row(selected)
    return tight & (model.sum_by_row(infinite) == 0) & (lengths > 1) & (lengths <= MAX_INDICATOR_LENGTH)


def _expand_forcing_rows(model: BoundedProgram, rows: Indices, owners: Indices, entries: Indices) -> Links:
    """Link the other variables of each `rows[k]` to its `entries` with `owners == k`."""
    matrix, (lower, upper) = model.inequalities.matrix, model.bounds
    big_m = np.zeros(len(rows))
    np.maximum.at(big_m, owners, np.abs(matrix.data[entries]))
    member_owners, members = expand_slices(matrix.indptr, rows)
    is_member = np.ones(len(members), bool)
    is_member[np.searchsorted(member_owners, owners) + entries - matrix.indptr[rows[owners]]] = False
    member_owners, members = member_owners[is_member], members[is_member]
    # The slack is computed again without M in the sum, where it could absorb a small right-hand side.
    slack = model.inequalities.limit[rows] - np.bincount(owners, model.max_terms[entries], len(rows))
    slack -= np.bincount(member_owners, model.min_terms[members], len(rows))
    columns, coefficients = matrix.indices[members].astype(np.intp), matrix.data[members]
    origin = np.where(coefficients > 0, lower[columns], upper[columns])
    tolerance = (
        RELATIVE_TOLERANCE * np.abs(coefficients) * (np.abs(origin) + np.minimum(model.ranges[columns], 1))
    )
    links = Links(
        member_owners,
        columns,
        np.sign(coefficients),
        origin,
        big_m[member_owners] / np.abs(coefficients),
        rows[member_owners],
        np.ones(len(members), bool),
    )
    return links.select_subset(model.unfixed[columns] & (np.abs(slack[member_owners]) <= tolerance))


def _follow_totals(model: BoundedProgram, direct: Links, forcing: Indices) -> Links:
    """Extend each link whose column, at its origin, makes another row forcing through one of `forcing`."""
    matrix, entry_row = model.inequalities.matrix, model.inequalities.entry_row
    bound_keys = 2 * matrix.indices[forcing] + (matrix.data[forcing] < 0)
    order = np.argsort(bound_keys, kind="stable")
    indptr = np.searchsorted(bound_keys[order], np.arange(2 * matrix.shape[1] + 1))
    link_keys = 2 * direct.column + (direct.direction > 0)
    affordable = np.flatnonzero(select_within_budget(np.diff(indptr)[link_keys], matrix.nnz))
    parents, positions = expand_slices(indptr, link_keys[affordable])
    entries = forcing[order[positions]]
    selected = select_within_budget(model.inequalities.lengths[entry_row[entries]], matrix.nnz)
    parents, entries = affordable[parents[selected]], entries[selected]
    links = _expand_forcing_rows(model, entry_row[entries], np.arange(len(entries)), entries)
    parents = parents[links.indicator]
    return links._replace(
        indicator=direct.indicator[parents],
        coefficient=links.coefficient * direct.coefficient[parents],
        is_direct=np.zeros(len(parents), bool),
    ).select_subset(~model.binary[links.column] | (model.inequalities.lengths[links.row] > 2))


def _build_indicators(model: BoundedProgram, rows: Indices, owners: Indices, entries: Indices) -> Indicators:
    matrix = model.inequalities.matrix
    columns, coefficients = matrix.indices[entries], matrix.data[entries]
    expressions = sparse.csr_array((-np.sign(coefficients), (owners, columns)), (len(rows), matrix.shape[1]))
    origin = np.where(coefficients < 0, model.bounds.lower[columns], model.bounds.upper[columns])
    min_coefficient = np.full(len(rows), np.inf)
    np.minimum.at(min_coefficient, owners, np.abs(coefficients))
    # Sums of random 64-bit numbers identify the expressions, as in Zobrist hashing.
    codes = np.random.default_rng(0).integers(2**64, size=(2, matrix.shape[1]), dtype=np.uint64)
    hashes = np.zeros(len(rows), np.uint64)
    np.add.at(hashes, owners, codes[(coefficients > 0).astype(int), columns])
    constant = np.bincount(owners, np.sign(coefficients) * origin, len(rows))
    return Indicators(expressions, constant, rows, np.unique(hashes, return_inverse=True)[1], min_coefficient)
