"""The structures on which CP-SAT beats a solver that relies on the linear relaxation. Imports no OR-Tools."""

import numpy as np

from formulations.core.program import LinearProgram
from formulations.core.propagation import Inequalities
from formulations.core.solution import Explanation
from formulations.errors import UnsupportedError
from formulations.rewrites.strengthened import format_families
from formulations.solvers.cp_sat.disjunctions import find_disjunctions, find_precedences
from formulations.solvers.cp_sat.encoding import has_sparse_objective
from formulations.solvers.cp_sat.integer_form import build_integer_form

# Below these sizes HiGHS finishes in less time than importing OR-Tools takes.
MIN_DISJUNCTION_COUNT, MIN_SYMMETRIC_COLUMN_COUNT = 20, 100
# With a smaller share of the rows, the disjunctions are a side constraint of some other problem.
MIN_DISJUNCTIVE_SHARE = 0.25
# With fewer interchangeable colours or bins, a solution has too few copies to slow down branch and bound.
MIN_ORBIT_SIZE = 3
# Each round of colour refinement looks one row further. An item, its bin and the other items take three.
REFINEMENT_ROUNDS = 4


def find_cp_sat_structure(program: LinearProgram) -> Explanation | None:
    """Describe why CP-SAT should solve `program`, or return None. If it should, it can do so exactly."""
    is_binary = program.integer & (program.col_lower >= 0) & (program.col_upper <= 1)
    if program.sos or not is_binary.any():
        return None
    # A makespan is the one column of a symmetric model that may be other than binary.
    if np.count_nonzero(~is_binary) <= 1:
        describe = _describe_symmetry
        is_candidate = len(is_binary) >= MIN_SYMMETRIC_COLUMN_COUNT and has_sparse_objective(program)
    else:
        describe = _describe_disjunctions
        rows, row_count = program.matrix.indices, program.size.rows
        is_binary_entry = np.repeat(is_binary, np.diff(program.matrix.indptr))
        binary_count, other_count = (
            np.bincount(rows[mask], minlength=row_count) for mask in (is_binary_entry, ~is_binary_entry)
        )
        is_candidate = (
            int(((other_count == 2) & (binary_count > 0)).sum()) >= MIN_DISJUNCTIVE_SHARE * row_count
        )
    try:
        form = build_integer_form(program) if is_candidate else None
    except UnsupportedError:
        return None
    return None if form is None else describe(form.program, Inequalities.from_program(form.program))


def _describe_disjunctions(program: LinearProgram, inequalities: Inequalities) -> Explanation | None:
    disjunctions = find_disjunctions(program, inequalities, find_precedences(program, inequalities))
    precedences = [precedence for each in disjunctions for precedence in (each.forward, each.backward)]
    rows = np.unique(inequalities.source_row[[precedence.inequality for precedence in precedences]])
    if len(disjunctions) < MIN_DISJUNCTION_COUNT or len(rows) < MIN_DISJUNCTIVE_SHARE * program.size.rows:
        return None
    columns = sorted({precedence.after for precedence in precedences})
    return lambda names: (
        f"{format_families(names.rows, rows)}: {len(rows):,} big-M rows choose the order of pairs of "
        f"{format_families(names.columns, columns)}. CP-SAT propagates such disjunctions directly."
    )


def _describe_symmetry(program: LinearProgram, inequalities: Inequalities) -> Explanation | None:
    """Colour refinement by hashing. Interchangeable columns get equal colours, and few others do."""
    matrix, rows = inequalities.matrix, inequalities.entry_row
    values = _hash_integers(matrix.data.astype(np.int64))
    row_colors = _hash_integers(inequalities.limit.astype(np.int64))
    colors = _hash_integers((program.col_lower + program.col_upper).astype(np.int64))
    for _ in range(REFINEMENT_ROUNDS):
        np.add.at(row_colors, rows, _hash_integers(colors[matrix.indices] + values))
        np.add.at(colors, matrix.indices, _hash_integers(row_colors[rows] + values))
    columns = np.flatnonzero(program.col_lower < program.col_upper)
    _, first, sizes = np.unique(colors[columns], return_index=True, return_counts=True)
    if len(columns) < MIN_SYMMETRIC_COLUMN_COUNT or sizes[sizes < MIN_ORBIT_SIZE].sum() > 1:
        return None
    examples = np.sort(columns[first[sizes >= MIN_ORBIT_SIZE]])
    return lambda names: (
        f"{format_families(names.columns, examples)}: the constraints treat groups of at least "
        f"{sizes[sizes >= MIN_ORBIT_SIZE].min():,} variables alike. CP-SAT detects and breaks such symmetry."
    )


def _hash_integers(values: np.ndarray) -> np.ndarray:
    """A multiply and shift hash modulo 2**64, whose factor is that of Fibonacci hashing."""
    mixed = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return mixed * (mixed >> np.uint64(32) | np.uint64(1))
