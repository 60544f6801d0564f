"""`tighten`: replace each big-M by the smallest value that bound propagation proves.

With each binary written as the literal that relaxes it, a row reads  rest <= limit + sum(M[j] * literal[j]).
If rest <= U[j] whenever literal j holds, M[j] can fall to U[j] - limit. The new row holds at every solution
and implies the old one, so the solutions are the same (Savelsbergh, 1994).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, LinearProgram, Mask, Names, Vector
from formulations.core.propagation import expand_slices, probe_binaries, select_within_budget
from formulations.errors import UnsupportedError
from formulations.number_format import format_number, format_plural
from formulations.rewrites.protocol import Rewrite, RewrittenProgram
from formulations.rewrites.strengthened import format_families
from formulations.rewrites.structures.bounded_program import RELATIVE_TOLERANCE, BoundedProgram
from formulations.solvers.protocol import Settings

# A smaller relative reduction changes neither the relaxation nor the numerics noticeably.
MIN_REDUCTION = 0.01
# A binary is probed if its coefficient is this multiple of the row's non-binary ones, or the row is short.
BIG_M_RATIO, SHORT_ROW = 10.0, 3


class BigMs(NamedTuple):
    """Entries of the inequalities, with the magnitudes that they have and that suffice."""

    entries: Indices
    written: Vector
    proved: Vector


class Tighten(Rewrite):
    name = "tighten"
    summary = "replaces each big-M by the smallest that bound propagation proves"

    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        model = BoundedProgram(program)
        return replace_big_ms(model, find_big_ms(model))


def find_big_ms(model: BoundedProgram) -> BigMs:
    """Find the coefficients of binaries that are larger than their rows need."""
    program, inequalities = model.program, model.inequalities
    matrix, entry_row = inequalities.matrix, inequalities.entry_row
    lower, upper = program.round_integer_bounds()
    is_binary = (program.integer & (lower == 0) & (upper == 1))[matrix.indices]
    magnitude = np.abs(matrix.data)
    limit = inequalities.limit - model.sum_by_row(np.maximum(matrix.data, 0), is_binary)
    other_magnitude = model.max_by_row(np.where(is_binary, 0.0, magnitude))

    entries = np.flatnonzero(is_binary & model.one_sided[entry_row])
    rows, written = entry_row[entries], magnitude[entries]
    maximum = model.sum_by_row(model.max_terms, ~is_binary)[rows]
    is_big = (written >= BIG_M_RATIO * other_magnitude[rows]) | (inequalities.lengths[rows] <= SHORT_ROW)
    probed = np.flatnonzero(is_big & (other_magnitude[rows] > 0))
    probed = probed[select_within_budget(inequalities.lengths[rows[probed]], inequalities.work_limit / 2)]
    maximum[probed] = _compute_conditional_maxima(model, entries[probed], is_binary)

    proved = maximum - limit[rows]
    proved[proved <= RELATIVE_TOLERANCE * other_magnitude[rows]] = 0.0
    reduced = proved < (1 - MIN_REDUCTION) * written
    return BigMs(entries[reduced], written[reduced], proved[reduced])


def replace_big_ms(model: BoundedProgram, big_ms: BigMs) -> RewrittenProgram:
    if not len(big_ms.entries):
        raise UnsupportedError("Bound propagation proves no big-M larger than necessary.")
    program, inequalities = model.program, model.inequalities
    sides = inequalities.entry_row[big_ms.entries]
    rows, columns = inequalities.source_row[sides], inequalities.matrix.indices[big_ms.entries]
    positive = inequalities.matrix.data[big_ms.entries] > 0
    sign = np.where(positive, 1.0, -1.0) * inequalities.sign[sides]
    # The old values are subtracted first, or they would absorb the digits of the new ones.
    matrix, row_lower, row_upper = program.matrix, program.row_lower, program.row_upper
    for change in (-sign * big_ms.written, sign * big_ms.proved):
        matrix = matrix + sparse.csc_array((change, (rows, columns)), matrix.shape)
        shift = np.bincount(rows, change * positive, len(row_lower))
        row_lower, row_upper = row_lower + shift, row_upper + shift

    def describe(names: Names) -> str:
        example = np.lexsort((-big_ms.proved, -big_ms.written))[0]
        return (
            f"{format_families(names.rows, rows)}: the bounds prove a smaller big-M in "
            f"{format_plural(len(set(rows)), 'row')}. In {names.rows[rows[example]]}, "
            f"{names.columns[columns[example]]} needs {format_number(big_ms.proved[example])}, "
            f"not {format_number(big_ms.written[example])}."
        )

    tightened = replace(program, matrix=matrix, row_lower=row_lower, row_upper=row_upper)
    return RewrittenProgram(
        tightened, lambda x, _: (x, None), describe=describe, get_names=lambda names: names
    )


def _compute_conditional_maxima(model: BoundedProgram, entries: Indices, is_binary: Mask) -> Vector:
    """The maximum of the non-binary terms in the row of each entry, when its binary relaxes that row."""
    matrix = model.inequalities.matrix
    literals, probes = np.unique(
        2 * matrix.indices[entries] + (matrix.data[entries] < 0), return_inverse=True
    )
    conditional = probe_binaries(model.inequalities, model.bounds, literals // 2, literals % 2 * 1.0)
    owners, terms = expand_slices(matrix.indptr, model.inequalities.entry_row[entries])
    owners, terms = owners[~is_binary[terms]], terms[~is_binary[terms]]
    lower, upper = conditional.get_bounds(probes[owners], matrix.indices[terms])
    return np.bincount(
        owners, matrix.data[terms] * np.where(matrix.data[terms] > 0, upper, lower), len(entries)
    )
