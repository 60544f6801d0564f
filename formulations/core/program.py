"""The array form of a model, which is all that a solver sees."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from formulations.errors import ModelError

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Vector = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
# The rounding error that a computed bound may have.
BOUND_TOLERANCE = 1e-9
# Solvers read a bound from this magnitude as infinite, and writers spell infinity as 1e20 or 1e30.
INFINITE_BOUND = 1e20


class Feature(StrEnum):
    """What a program may contain beyond linear rows and continuous columns."""

    INTEGERS = "integer variables"
    SOS = "SOS constraints"


class Size(NamedTuple):
    """The size of a constraint matrix."""

    rows: int
    columns: int
    nonzeros: int


class Names(NamedTuple):
    """The user's name for each row and column, such as `capacity[Lyon]`."""

    rows: Sequence[str]
    columns: Sequence[str]


class Sos(NamedTuple):
    """A special ordered set: at most `level` (1 or 2) of its columns are nonzero, and they are adjacent."""

    level: int
    columns: tuple[int, ...]
    """In the order of their weights."""
    weights: tuple[float, ...]
    name: str = ""

    @classmethod
    def from_members(cls, level: int, members: Iterable[tuple[int, float]], name: str) -> Sos:
        """`members` holds pairs of a column index and its weight, in any order."""
        if level not in (1, 2):
            raise ModelError(f"{name} is an SOS{level}, and only SOS1 and SOS2 are supported.")
        columns, weights = zip(*sorted(members, key=lambda member: member[1]), strict=True)
        if len(set(weights)) < len(weights):
            if level == 2:
                raise ModelError(f"The SOS2 {name} has equal weights, which leave its order open.")
            weights = tuple(map(float, range(1, len(weights) + 1)))  # solvers require distinct weights
        return cls(level, columns, weights, name)


@dataclass(frozen=True, eq=False)
class LinearProgram:
    """Minimise or maximise cost·x + offset.

    s.t. row_lower <= matrix x <= row_upper
         col_lower <= x <= col_upper,  x[j] integral where integer[j]
         each special ordered set in sos

    A missing bound is infinite. The matrix stores no zeros.
    """

    cost: Vector
    matrix: csc_array
    row_lower: Vector
    row_upper: Vector
    col_lower: Vector
    col_upper: Vector
    integer: NDArray[np.bool_]
    offset: float = 0.0
    maximize: bool = False
    sos: tuple[Sos, ...] = ()

    @property
    def size(self) -> Size:
        return Size(len(self.row_lower), len(self.cost), int(self.matrix.nnz))

    @property
    def features(self) -> frozenset[Feature]:
        return frozenset(compress(Feature, (self.integer.any(), self.sos)))

    @property
    def is_mip(self) -> bool:
        return bool(self.sos or self.integer.any())

    def evaluate_objective(self, x: Vector) -> float:
        return float(self.cost @ x + self.offset)

    def compute_reduced_costs(self, duals: Vector) -> Vector:
        return self.cost - duals @ self.matrix

    def round_integer_bounds(self) -> tuple[Vector, Vector]:
        """The column bounds, with those of integer columns rounded inwards, as GLPK requires."""
        return (
            np.where(self.integer, np.ceil(self.col_lower - BOUND_TOLERANCE), self.col_lower),
            np.where(self.integer, np.floor(self.col_upper + BOUND_TOLERANCE), self.col_upper),
        )

    def relax_integrality(self) -> LinearProgram:
        """The same program without integrality and special ordered sets."""
        return replace(self, integer=np.zeros_like(self.integer), sos=())

    def build_recession_cone(self) -> LinearProgram:
        """The relaxation with each finite bound at zero. Its points are the recession directions."""
        bounds = (self.row_lower, self.row_upper, self.col_lower, self.col_upper)
        row_lower, row_upper, col_lower, col_upper = (np.where(np.isinf(b), b, 0.0) for b in bounds)
        cone = replace(self.relax_integrality(), row_lower=row_lower, row_upper=row_upper)
        return replace(cone, col_lower=col_lower, col_upper=col_upper, offset=0.0)

    def apply_permutation(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> LinearProgram:
        """The same program with its rows and columns in the given order."""
        new_index = np.argsort(columns).tolist() if self.sos else []
        return replace(
            self,
            cost=self.cost[columns],
            matrix=self.matrix[rows][:, columns].sorted_indices(),
            row_lower=self.row_lower[rows],
            row_upper=self.row_upper[rows],
            col_lower=self.col_lower[columns],
            col_upper=self.col_upper[columns],
            integer=self.integer[columns],
            sos=tuple(sos._replace(columns=tuple(new_index[j] for j in sos.columns)) for sos in self.sos),
        )
