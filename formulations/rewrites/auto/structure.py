"""The recipes that the sparsity pattern of a linear program suggests, before any solver has run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from formulations.core.program import LinearProgram
from formulations.errors import UnsupportedError
from formulations.rewrites.protocol import RewrittenProgram
from formulations.rewrites.registry import REWRITES
from formulations.rewrites.substitute import MAX_SHORT_ROW_LENGTH
from formulations.solvers.protocol import Settings

# From this share of nonzeros on, dense linear algebra is faster than sparse.
MIN_DENSITY = 0.1
# Row generation solves several times, and ends with a few rows for each column. It pays from this many
# inequalities for each column. Sifting is row generation on the dual.
MIN_LAZY_RATIO = 40
# The share of rows that must have a penalised slack column. The remainder allows for side constraints.
MIN_PENALISED_SHARE = 0.9
# Auxiliary variables are short columns, so they are searched for only where long columns are few.
MIN_ROWS_PER_LONG_COLUMN = 3
# `substitute` comes first, because it exposes the patterns that the other two match.
AUXILIARY_REWRITES = ("substitute", "pair", "split")


@dataclass(frozen=True, eq=False)
class Reformulation:
    """A program after the named rewrites."""

    rewrites: tuple[str, ...]
    rewritten: RewrittenProgram

    def apply_rewrite(self, name: str) -> Reformulation:
        apply = partial(REWRITES[name].apply, settings=Settings())
        return Reformulation((*self.rewrites, name), self.rewritten.chain_rewrite(apply))


@dataclass(frozen=True, eq=False)
class Route:
    """A reformulation, and how to solve it."""

    reformulation: Reformulation
    recipe: str | None
    """None leaves the choice among HiGHS's methods to the simplex probe."""
    reason: str


def generate_routes(program: LinearProgram) -> Iterator[Route]:
    """Yield the routes that suit `program`, best first. A backend may still refuse one."""
    primal = _remove_auxiliaries(program)
    program = primal.rewritten.program
    row_count, column_count, _ = program.size
    dual_row_count = _count_dual_rows(program)
    subject = f"After {'+'.join(primal.rewrites)}, the model" if primal.rewrites else "The model"
    size = f"{subject} has {row_count:,} rows and {column_count:,} columns"
    is_dense, is_penalised = _is_dense(program), _has_penalised_slacks(program)
    if is_dense and row_count < dual_row_count:
        yield Route(primal, "dense", f"{size}, and its matrix is dense.")
    elif is_dense or is_penalised:
        dual = primal.apply_rewrite("dual")
        if is_dense:
            yield Route(dual, "dense", f"{size}, and its dual has only {dual_row_count:,} dense rows.")
        if is_penalised:
            yield Route(dual, None, f"{size}. Its penalised slack columns become bounds in the dual.")
    if _suits_row_generation(program):
        yield Route(primal, "lazy+highs:presolve=off", f"{size}, so a basis needs few of the rows.")
    if _suits_sifting(program):
        yield Route(primal, "dual+lazy+highs:presolve=off", f"{size}, so a basis needs few of the columns.")


def _remove_auxiliaries(program: LinearProgram) -> Reformulation:
    """Rewrite named residuals and absolute values until a route applies. If none does, change nothing."""
    current = original = Reformulation((), RewrittenProgram(program))
    long_column_count = np.count_nonzero(np.diff(program.matrix.indptr) > MAX_SHORT_ROW_LENGTH)
    if program.size.rows < MIN_ROWS_PER_LONG_COLUMN * long_column_count or _has_route(program):
        return original
    for name in AUXILIARY_REWRITES:
        try:
            current = current.apply_rewrite(name)
        except UnsupportedError:
            continue
        if _has_route(current.rewritten.program):
            return current
    return original


def _has_route(program: LinearProgram) -> bool:
    return _is_dense(program) or _has_penalised_slacks(program) or _suits_row_generation(program)


def _find_boxed_columns(program: LinearProgram) -> NDArray[np.bool_]:
    return np.isfinite(program.col_lower) & np.isfinite(program.col_upper)


def _count_dual_rows(program: LinearProgram) -> int:
    """A column is a row of the dual, unless it has one entry and an open side, which makes it a bound."""
    return int(np.count_nonzero((np.diff(program.matrix.indptr) > 1) | _find_boxed_columns(program)))


def _is_dense(program: LinearProgram) -> bool:
    """Whether the matrix without its slack columns is dense, and one side is at least twice the other."""
    lengths = np.diff(program.matrix.indptr)
    short_side, long_side = sorted((program.size.rows, _count_dual_rows(program)))
    nonzero_count = lengths[lengths > 1].sum()
    return 0 < 2 * short_side <= long_side and nonzero_count >= MIN_DENSITY * short_side * long_side


def _has_penalised_slacks(program: LinearProgram) -> bool:
    """Whether nearly every row has a column of its own with a cost, and the dual has no more rows."""
    matrix, row_count = program.matrix, program.size.rows
    slacks = np.flatnonzero((np.diff(matrix.indptr) == 1) & (program.cost != 0))
    penalised_count = len(np.unique(matrix.indices[matrix.indptr[slacks]]))
    return penalised_count >= MIN_PENALISED_SHARE * row_count and _count_dual_rows(program) <= row_count


def _suits_row_generation(program: LinearProgram) -> bool:
    inequality_count = int(np.count_nonzero(program.row_lower != program.row_upper))
    return inequality_count >= MIN_LAZY_RATIO * program.size.columns


def _suits_sifting(program: LinearProgram) -> bool:
    """An equation rules it out: few columns seldom satisfy it, so the first rounds have no useful duals."""
    # The second bound of a column is one more column of the dual.
    dual_column_count = program.size.rows + int(np.count_nonzero(_find_boxed_columns(program)))
    has_equation = (program.row_lower == program.row_upper).any()
    return not has_equation and program.size.columns >= MIN_LAZY_RATIO * dual_column_count
