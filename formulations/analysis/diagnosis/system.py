"""The constraints of a program as one sequence of members: its rows, lower bounds and upper bounds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from formulations.analysis.violations import append_elastic_columns
from formulations.core.conditioning import find_noise_entries
from formulations.core.program import Indices, LinearProgram, Mask, Vector

NO_MEMBERS = np.zeros(0, np.intp)
# A neighbourhood does not grow through a column with more entries, such as a capacity in every hour's row.
MAX_LINKING_ENTRIES = 100
# Each step is two products with the matrix. A conflict of a larger radius is left to the whole program.
MAX_RADIUS = 30


@dataclass(frozen=True, eq=False)
class ConstraintSystem:
    """A program without its objective. Member k requires  lower[k] <= (A x, x, x)[k] <= upper[k]."""

    program: LinearProgram
    by_row: sparse.csr_array
    lower: Vector
    upper: Vector
    is_domain: Mask
    """The members that are always in force: the bounds of binary variables and of the columns of an SOS."""

    @classmethod
    def from_program(cls, program: LinearProgram) -> Self:
        row_count, column_count, _ = program.size
        is_domain = program.integer & (program.col_lower == 0) & (program.col_upper == 1)
        is_domain[[column for each in program.sos for column in each.columns]] = True
        infinite, matrix = np.full(column_count, np.inf), program.matrix
        if (is_noise := find_noise_entries(program)).any():
            matrix = matrix.copy()
            matrix.data[is_noise] = 0.0  # as every solver does, or no certificate would cancel
            matrix.eliminate_zeros()
        return cls(
            replace(program, cost=np.zeros(column_count), matrix=matrix, offset=0.0, maximize=False),
            matrix.tocsr(),
            np.concatenate([program.row_lower, program.col_lower, -infinite]),
            np.concatenate([program.row_upper, infinite, program.col_upper]),
            np.concatenate([np.zeros(row_count, bool), is_domain, is_domain]),
        )

    @property
    def row_count(self) -> int:
        return self.program.size.rows

    @property
    def _sections(self) -> list[int]:
        """The first lower bound and the first upper bound."""
        return [self.row_count, self.row_count + self.program.size.columns]

    @property
    def is_member(self) -> Mask:
        """Which entries of `lower` and `upper` restrict anything, and can be part of a conflict."""
        return (np.isfinite(self.lower) | np.isfinite(self.upper)) & ~self.is_domain

    def get_rows(self, members: Indices) -> Indices:
        return members[members < self.row_count]

    def get_columns(self, bounds: Indices) -> Indices:
        """The column of each member of `bounds`."""
        return (bounds - self.row_count) % self.program.size.columns

    def get_sides(self, members: Indices) -> Vector:
        """The lower side of each member, or its upper side if it has no other."""
        lower = self.lower[members]
        return np.where(np.isfinite(lower), lower, self.upper[members])

    def compute_activities(self, x: Vector) -> Vector:
        return np.concatenate([self.program.matrix @ x, x, x])

    def replace_sides(self, lower: Vector, upper: Vector) -> Self:
        (row_lower, col_lower, _), (row_upper, _, col_upper) = (
            np.split(lower, self._sections),
            np.split(upper, self._sections),
        )
        program = replace(self.program, row_lower=row_lower, row_upper=row_upper)
        program = replace(program, col_lower=col_lower, col_upper=col_upper)
        return replace(self, program=program, lower=lower, upper=upper)

    def remove_members(self, members: Indices) -> Self:
        if not len(members):
            return self
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[members], upper[members] = -np.inf, np.inf
        return self.replace_sides(lower, upper)

    def add_bounds(self, rows: Indices) -> Indices:
        """The members among `rows` and the bounds of their columns."""
        bounds = self.row_count + np.unique(self.by_row[rows].indices)
        members = np.concatenate([rows, bounds, bounds + self.program.size.columns])
        return members[self.is_member[members]]

    def find_columns(self, members: Indices) -> Indices:
        """The columns that `members` use, and at least one: HiGHS calls a program without any optimal."""
        is_used = np.full(self.program.size.columns, bool(self.program.sos))
        is_used[self.by_row[self.get_rows(members)].indices] = True
        is_used[self.get_columns(members[members >= self.row_count])] = True
        return np.flatnonzero(is_used) if is_used.any() else np.zeros(1, np.intp)

    def extract_program(self, members: Indices) -> LinearProgram:
        """The program that has only `members` and the domains, on the columns of `find_columns`."""
        rows, columns, is_kept = self.get_rows(members), self.find_columns(members), self.is_domain.copy()
        is_kept[members] = True
        lower, upper = self.row_count + columns, self.row_count + self.program.size.columns + columns
        return LinearProgram(
            cost=np.zeros(len(columns)),
            matrix=self.by_row[rows][:, columns].tocsc(),
            row_lower=self.lower[rows],
            row_upper=self.upper[rows],
            col_lower=np.where(is_kept[lower], self.lower[lower], -np.inf),
            col_upper=np.where(is_kept[upper], self.upper[upper], np.inf),
            integer=self.program.integer[columns],
            sos=self.program.sos,
        )

    def build_elastic_program(
        self, members: Indices, weights: Vector
    ) -> tuple[LinearProgram, sparse.csc_array]:
        """The program that minimises the weighted violation of `members`, and the matrix that gives its x.

        A bound is violated through a copy of its column, so the rows stay as they are.
        """
        has_lower, has_upper = np.isfinite(self.lower[members]), np.isfinite(self.upper[members])
        owners = np.concatenate([members[has_lower], members[has_upper]])
        signs = np.repeat([-1.0, 1.0], [has_lower.sum(), has_upper.sum()])
        shape, column_count = (len(self.lower), len(owners)), self.program.size.columns
        violation = sparse.csr_array((signs, (owners, np.arange(len(owners)))), shape)
        of_bounds = violation[self.row_count :]
        shift = of_bounds[:column_count] + of_bounds[column_count:]
        elastic = append_elastic_columns(
            self._uncross_sides(members),
            self.by_row @ shift - violation[: self.row_count],
            np.concatenate([weights[has_lower], weights[has_upper]]),
            abs(shift).T @ self.program.integer > 0,
        )
        return elastic, sparse.hstack([sparse.eye_array(column_count), shift], format="csc")

    def _uncross_sides(self, members: Indices) -> LinearProgram:
        """The program in which each of `members` is moved onto its opposite side if they admit no value."""
        program, is_movable = self.program, np.zeros(len(self.lower), bool)
        is_movable[members] = True
        moves_row, moves_lower, moves_upper = np.split(is_movable, self._sections)
        lower, upper = program.round_integer_bounds()
        lower = np.where(moves_lower, np.minimum(lower, upper), lower)
        upper = np.where(moves_upper, np.maximum(lower, upper), upper)
        row_lower = np.where(moves_row, np.minimum(program.row_lower, program.row_upper), program.row_lower)
        return replace(program, row_lower=row_lower, col_lower=lower, col_upper=upper)

    def grow_neighbourhoods(self, seed_rows: Indices, max_nonzeros: float) -> Iterator[Indices]:
        """Yield sets of rows around `seed_rows`, each over twice the last, and the largest one reached."""
        sizes, lengths = abs(self.by_row), np.diff(self.by_row.indptr)
        is_linking = np.diff(self.program.matrix.indptr) <= MAX_LINKING_ENTRIES
        is_active = self.is_member[: self.row_count]
        selected = np.zeros(self.row_count, bool)
        selected[seed_rows] = True
        selected &= is_active
        yielded_count = 0
        for radius in range(MAX_RADIUS + 1):
            is_used = selected @ sizes > 0
            selected |= (sizes @ is_used > 0) & (lengths == 1) & is_active  # such rows are bounds
            if lengths[selected].sum() > max_nonzeros:
                return
            grown = selected | ((sizes @ (is_used & is_linking) > 0) & is_active)
            is_last = radius == MAX_RADIUS or (grown == selected).all() or lengths[grown].sum() > max_nonzeros
            if selected.sum() > (1 if is_last else 2) * yielded_count:
                yielded_count = int(selected.sum())
                yield np.flatnonzero(selected)
            if is_last:
                return
            selected = grown
