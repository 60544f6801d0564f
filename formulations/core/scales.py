"""The scales of the rows and unknowns of a linear system, which follow any change of units.

A row's residual is relative to the sum of its terms. That fails where every term is rounding noise, as in
`flow_in = flow_out` at an unused node, so such a row takes its scale from adjacent rows. An absolute
tolerance would accept any point in a model whose units are small.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from formulations.core.program import Vector

# The rounding error of a sum of doubles, relative to the sum of the terms' magnitudes.
ROUNDOFF_TOLERANCE = 64 * np.finfo(float).eps
# A value or a slack below this fraction of its scale is negligible.
NEGLIGIBLE_RATIO = 1e-3
# The number of rows across which a scale propagates. Each step is a few products with the matrix.
MAX_PROPAGATION_DEPTH = 20
# The error of a factorisation, relative to the largest value of an equilibrated system: about 500 roundings.
FACTORISATION_ERROR = 1e-13
# Enough for scale factors that are right to an order of magnitude.
EQUILIBRATION_ITERATIONS = 60


class MatrixEntries:
    """A sparse matrix as its magnitudes, its pattern and its logarithms. The last two are lazy."""

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix
        self.sizes = self._replace_data(np.abs(matrix.data))

    @cached_property
    def pattern(self) -> Any:
        return self._replace_data(np.ones(len(self._matrix.data)))

    @cached_property
    def logs(self) -> Any:
        return self._replace_data(np.log(self.sizes.data))

    def _replace_data(self, data: Vector) -> Any:
        return type(self._matrix)((data, self._matrix.indices, self._matrix.indptr), self._matrix.shape)


@dataclass(frozen=True, eq=False)
class Scales:
    """The scales that a point gives to the unknowns and the rows. Zero means that a scale is unknown."""

    entries: MatrixEntries
    values: Vector
    """The magnitude of each unknown."""
    terms: Vector
    """The sum of the magnitudes of each row's terms."""
    slack: Vector
    """How far each row is from binding. A row that does not bind, such as a slack big-M, sets no scale."""
    has_constant: NDArray[np.bool_]
    """The rows with a constant in them, whose terms are therefore no noise."""
    exact: NDArray[np.bool_]
    """The unknowns that are fixed at discrete values, and so have no rounding error."""

    @cached_property
    def units(self) -> Vector:
        """For each unknown, the change that would be as large as the binding rows that it is in."""
        binding = (self.slack <= NEGLIGIBLE_RATIO * self.terms) & (self.terms > 0)
        significant = binding & self.has_constant
        units = self._compute_units(self.terms * significant)
        if (
            binding & ~significant
        ).any():  # a row is no noise either if one of its unknowns matters elsewhere
            is_relevant = (units > 0) & (self.values >= NEGLIGIBLE_RATIO * units)
            significant |= binding & (self.entries.pattern @ is_relevant.astype(float) > 0)
            units = self._compute_units(self.terms * significant)
        return units

    def propagate_scales(
        self, bounds: tuple[Vector, ...], tolerance: float
    ) -> Iterator[tuple[Vector, Vector]]:
        """The unknowns' units and the rows' typical terms: none at first, then from ever further away.

        An unknown that no binding row reaches takes its unit from the slack rows, and from its bounds. Last
        comes the rounding noise, divided by the `tolerance` that the caller multiplies it with.
        """
        yield np.zeros(len(self.values)), np.zeros(len(self.terms))
        units = self.units
        for _ in range(MAX_PROPAGATION_DEPTH):
            typical = self._compute_typical_terms(units)
            yield units, typical
            size = np.maximum(self.terms, typical) * ((typical > 0) | self.has_constant)
            new_units = self._compute_units(size * (self.slack <= NEGLIGIBLE_RATIO * size))
            if not new_units[units == 0].any():
                candidates = np.abs([self._compute_units(size), *bounds])
                smallest = np.where(candidates > 0, candidates, np.inf).min(axis=0)
                new_units = np.where(np.isinf(smallest) | self.exact, 0.0, smallest)
                if not new_units[units == 0].any():
                    break
            units = np.where(units > 0, units, new_units)
        if self.exact.any():
            yield units, (typical := np.maximum(typical, self._compute_integer_steps()))
        unknown_noise, row_noise = self.estimate_noise()
        yield units + unknown_noise / tolerance, typical + row_noise / tolerance

    def estimate_noise(self) -> tuple[Vector, Vector]:
        """The rounding error that solving the binding rows may leave in each unknown, and in each row.

        The rows and unknowns are equilibrated by least squares on the logarithms (Curtis and Reid, 1972),
        which removes their units. The error then follows the largest value in each connected component. A row
        gets that of its smallest term, so that no big M adds to it.
        """
        from scipy import sparse
        from scipy.sparse.csgraph import connected_components
        from scipy.sparse.linalg import lsqr

        entries = self.entries.sizes.tocoo()
        row_count, unknown_count = entries.shape
        binding = self.slack <= NEGLIGIBLE_RATIO * self.terms
        used = binding[entries.row] & ~self.exact[entries.col]
        rows, unknowns, sizes = entries.row[used], entries.col[used], entries.data[used]
        nodes = np.column_stack([unknowns, unknown_count + rows]).ravel()
        row_starts, shape = np.arange(0, len(nodes) + 1, 2), (len(sizes), unknown_count + row_count)
        incidence = sparse.csr_array((np.ones(len(nodes)), nodes, row_starts), shape)
        log_factors = lsqr(incidence, -np.log(sizes), iter_lim=EQUILIBRATION_ITERATIONS)[0]
        factors = np.exp(log_factors[:unknown_count])
        component = connected_components(incidence.T @ incidence, directed=False)[1][:unknown_count]
        largest = np.zeros(unknown_count + row_count)
        np.maximum.at(largest, component[unknowns], (self.values / factors)[unknowns])
        unknown_noise = FACTORISATION_ERROR * largest[component] * factors
        row_noise = np.full(row_count, np.inf)
        noisy = unknown_noise[unknowns] > 0
        np.minimum.at(row_noise, rows[noisy], (sizes * unknown_noise[unknowns])[noisy])
        # A constant may be noise in the data, such as 3e-17 for 0. Where every value is zero, only the rows
        # that do not bind show that. They may hold a big M, so the size must be tiny in absolute terms too.
        slack_terms = self._compute_typical_terms(self._compute_units(self.terms * ~binding))
        data_noise = ROUNDOFF_TOLERANCE * np.minimum(slack_terms, 1.0)
        return unknown_noise, np.where(np.isinf(row_noise), data_noise, row_noise)

    def _compute_units(self, sizes: Vector) -> Vector:
        """A harmonic mean over the rows that have a size, so that the most sensitive of them prevails."""
        known = sizes > 0
        weights = np.divide(1.0, sizes, out=np.zeros(len(sizes)), where=sizes > np.finfo(float).tiny)
        total, count = weights @ self.entries.sizes, known.astype(float) @ self.entries.pattern
        return np.divide(count, total, out=np.zeros(len(total)), where=(total > 0) & ~self.exact)

    def _compute_typical_terms(self, units: Vector) -> Vector:
        """A geometric mean over the unknowns that have a unit, so that no one huge coefficient prevails."""
        known = (units > 0).astype(float)
        count = self.entries.pattern @ known
        logs = self.entries.logs @ known + self.entries.pattern @ np.log(np.where(units > 0, units, 1.0))
        return np.exp(logs / np.maximum(count, 1)) * (count > 0)

    def _compute_integer_steps(self) -> Vector:
        """The smallest step of each all-integer row, whose residual may be the rounding of its data."""
        rows = self.entries.sizes.tocsr()
        steps, used = np.ones(len(self.terms)), np.diff(rows.indptr) > 0
        steps[used] = np.minimum.reduceat(rows.data, rows.indptr[:-1][used])
        return np.minimum(steps, 1.0) * (rows @ (~self.exact).astype(float) == 0)
