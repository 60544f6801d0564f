"""What the rewrites that strengthen an integer model share: editing rows, and naming what they found."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from formulations.core.model import get_family_name
from formulations.core.program import Indices, LinearProgram, Vector
from formulations.rewrites.structures.bounded_program import BoundedProgram

MAX_LISTED_FAMILIES = 3


class Rows(NamedTuple):
    """The rows  matrix x <= limit."""

    matrix: sparse.csr_array
    limit: Vector


def append_rows(program: LinearProgram, rows: Rows, lower: Vector | None = None) -> LinearProgram:
    return replace(
        program,
        matrix=sparse.vstack([program.matrix.tocsr(), rows.matrix], format="csr").tocsc(),
        row_lower=np.append(program.row_lower, np.full(len(rows.limit), -np.inf) if lower is None else lower),
        row_upper=np.append(program.row_upper, rows.limit),
    )


def drop_rows(model: BoundedProgram, rows: Indices) -> LinearProgram:
    """Remove `rows`, and keep what they may have proved: the bounds of their fixed and integer variables."""
    program, bounded = model.program, np.zeros(len(model.unfixed), bool)
    bounded[program.matrix[rows].tocoo().col] = True
    bounded &= program.integer | ~model.unfixed
    kept = np.delete(np.arange(program.size.rows), rows)
    return replace(
        program,
        matrix=program.matrix[kept],
        row_lower=program.row_lower[kept],
        row_upper=program.row_upper[kept],
        col_lower=np.where(bounded, model.bounds.lower, program.col_lower),
        col_upper=np.where(bounded, model.bounds.upper, program.col_upper),
    )


def drop_names(names: Sequence[str], indices: Indices) -> list[str]:
    return [names[index] for index in np.delete(np.arange(len(names)), indices).tolist()]


def format_families(names: Sequence[str], indices: Iterable[int]) -> str:
    """The names at `indices` without their own indices, such as "link, capacity"."""
    families = list(dict.fromkeys(get_family_name(names[index]) for index in indices))
    omitted = len(families) - MAX_LISTED_FAMILIES
    return ", ".join(families[:MAX_LISTED_FAMILIES]) + (f" and {omitted:,} more" if omitted > 0 else "")
