"""Write a model as an LP or MPS file that HiGHS, GLPK, CBC, SCIP, Gurobi and CPLEX all read alike."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from formulations.atomic_write import is_stream, write_file_atomically
from formulations.core.model import Names
from formulations.core.program import LinearProgram
from formulations.errors import InputError
from formulations.frontends.files import lp_sections, mps_sections

SIGNATURE = "Written by formulations export"
EXPORT_HEADERS = (f"\\ {SIGNATURE}".encode(), f"* {SIGNATURE}".encode())
# An MPS file gives a ranged row as one end and a width. Past this width, the other end loses needed digits.
MAX_EXACT_RANGE = 1e6
# Short enough for every reader, with a prefix and the suffix that makes a name unique.
MAX_NAME_LENGTH = 90
ILLEGAL_CHARACTER = re.compile(r"[^\w()]", re.ASCII)
# What some reader takes for the start of a number, an exponent or a keyword.
RESERVED_PREFIX = re.compile(r"[^a-z]|$|inf|nan|e([\de]|$)", re.IGNORECASE)
RESERVED_WORDS = {
    *lp_sections.FIRST_WORDS,
    *mps_sections.KEYWORDS,
    *("to", "that", "free", "s1", "s2", "pwl", "obj", "range", "marker", "set", "delayedrows", "modelcuts"),
}
INF = np.inf


class NamedProgram(Protocol):
    """The part of a compiled or rewritten model that a file contains."""

    @property
    def program(self) -> LinearProgram: ...

    @property
    def names(self) -> Names: ...


def require_writable(path: Path) -> None:
    """Reject a path with another suffix, and an existing file that is not an earlier export."""
    if path.suffix.lower() not in (".lp", ".mps"):
        raise InputError(f"{path}: --out must end in .lp or .mps.")
    if path.exists() and not is_stream(path):
        with path.open("rb") as file:
            header = file.read(len(EXPORT_HEADERS[0]))
        if header and header not in EXPORT_HEADERS:
            raise InputError(
                f"{path} exists and is not an earlier export. Choose another --out, or delete it."
            )


def write_model(model: NamedProgram, path: Path) -> list[str]:
    """Write `model` in the format of the suffix of `path`. Return notes for the user of the file."""
    require_writable(path)
    program, is_mps = model.program, path.suffix.lower() == ".mps"
    portable = _make_portable(program, model.names, max_range=MAX_EXACT_RANGE if is_mps else 0.0)
    path.parent.mkdir(exist_ok=True)
    write_file_atomically(path, map(str.encode, (_format_mps if is_mps else _format_lp)(*portable)))
    notes = []
    if is_mps and program.maximize:
        notes.append("The file minimises the negated objective, so other solvers report minus the optimum.")
    if program.sos:
        notes.append("This model has SOS constraints, which HiGHS and GLPK cannot read.")
    return notes


def _make_portable(program: LinearProgram, names: Names, max_range: float) -> tuple[LinearProgram, Names]:
    """Return an equivalent model without the features that readers reject or interpret differently.

    A free row is removed, and a ranged row wider than `max_range` becomes two rows.
    """
    lower, upper = program.round_integer_bounds()
    program, columns = replace(program, col_lower=lower, col_upper=upper), list(names.columns)
    if program.offset or not columns:  # a constant in the objective becomes the cost of a fixed column
        columns.append("ONE_VAR_CONSTANT")
        program = replace(
            program,
            cost=np.append(program.cost, program.offset),
            matrix=sparse.hstack([program.matrix, sparse.csc_array((program.size.rows, 1))], format="csc"),
            col_lower=np.append(lower, 1.0),
            col_upper=np.append(upper, 1.0),
            integer=np.append(program.integer, False),
            offset=0.0,
        )
    lower, upper = program.row_lower, program.row_upper
    copy_counts = np.where(upper - lower > max_range, np.isfinite(lower).astype(int) + np.isfinite(upper), 1)
    rows = np.repeat(np.arange(len(copy_counts)), copy_counts)
    if (copy_counts != 1).any():
        program = program.apply_permutation(rows, np.arange(len(columns)))
        second_copies = np.flatnonzero(np.diff(rows) == 0) + 1
        program.row_upper[second_copies - 1], program.row_lower[second_copies] = INF, -INF
    labels = _sanitize_names(
        [*(names.rows[i] for i in rows.tolist()), *(sos.name for sos in program.sos)], "r_"
    )
    sets = [sos._replace(name=label) for sos, label in zip(program.sos, labels[len(rows) :], strict=True)]
    return replace(program, sos=tuple(sets)), Names(labels[: len(rows)], _sanitize_names(columns, "x_"))


def _sanitize_names(names: Iterable[str], prefix: str) -> list[str]:
    """Return unique names that every reader accepts: `flow[a,b]` becomes `flow(a_b)`, `end` gets `prefix`."""
    labels: dict[str, None] = {}
    for index, name in enumerate(names):
        label = ILLEGAL_CHARACTER.sub("_", name[:MAX_NAME_LENGTH].replace("[", "(").replace("]", ")"))
        if RESERVED_PREFIX.match(label) or label.lower() in RESERVED_WORDS:
            label = prefix + label
        while label in labels:
            label += f"_{index}"
        labels[label] = None
    return list(labels)


def _iterate_entries(matrix: Any) -> Iterator[Iterable[tuple[int, float]]]:
    """Yield the entries of each row of a CSR matrix, or of each column of a CSC matrix."""
    for start, end in pairwise(matrix.indptr.tolist()):
        yield zip(matrix.indices[start:end].tolist(), matrix.data[start:end].tolist(), strict=True)


def _iterate_columns(program: LinearProgram, names: Names) -> Iterator[tuple[str, float, float, bool]]:
    arrays = (program.col_lower + 0.0, program.col_upper + 0.0, program.integer)
    return zip(names.columns, *(array.tolist() for array in arrays), strict=True)


def _format_lp(program: LinearProgram, names: Names) -> Iterator[str]:
    """Yield an LP file with one term per line, since readers limit the length of a line."""
    columns, zero_term = names.columns, f" +0 {names.columns[0]}\n"
    yield f"\\ {SIGNATURE}\n{'Maximize' if program.maximize else 'Minimize'}\n obj:\n"
    listed = np.flatnonzero((program.cost != 0) | (np.diff(program.matrix.indptr) == 0))
    yield "".join([f" {program.cost[j] + 0.0:+} {columns[j]}\n" for j in listed.tolist()]) or zero_term
    yield "Subject To\n"
    row_entries = _iterate_entries(program.matrix.tocsr())
    row_bounds = program.row_lower.tolist(), program.row_upper.tolist()
    for name, entries, lower, upper in zip(names.rows, row_entries, *row_bounds, strict=True):
        terms = "".join([f" {value:+} {columns[j]}\n" for j, value in entries])
        relation = f"= {lower}" if lower == upper else f">= {lower}" if upper == INF else f"<= {upper}"
        yield f" {name}:\n{terms or zero_term} {relation}\n"
    if not names.rows:  # GLPK requires a constraint
        yield f" always:\n{zero_term} >= 0\n"
    yield "Bounds\n"
    for name, lower, upper, _ in _iterate_columns(program, names):
        if lower == upper:
            yield f" {name} = {lower}\n"
        elif (lower, upper) == (-INF, INF):
            yield f" {name} free\n"
        elif (lower, upper) != (0, INF):
            yield f" {lower} <= {name} <= {upper}\n" if upper < INF else f" {name} >= {lower}\n"
    if program.integer.any():
        yield "Generals\n" + "".join(f" {columns[j]}\n" for j in np.flatnonzero(program.integer).tolist())
    if program.sos:
        yield "SOS\n"
    for sos in program.sos:
        yield f" {sos.name}: S{sos.level}::\n"
        yield from (f"  {columns[j]}:{weight}\n" for j, weight in zip(sos.columns, sos.weights, strict=True))
    yield "End\n"


def _format_mps(program: LinearProgram, names: Names) -> Iterator[str]:
    """Yield a free MPS file, which CBC reads as such only if the NAME line says FREE."""
    yield f"* {SIGNATURE}\n"
    if program.maximize:  # CBC ignores OBJSENSE, and GLPK rejects it
        program = replace(program, cost=0.0 - program.cost)
        yield f"{mps_sections.NEGATED_OBJECTIVE_COMMENT}\n"
    rows, row_lower, row_upper = names.rows, program.row_lower, program.row_upper
    row_types = np.where(row_lower == row_upper, "E", np.where(row_lower > -INF, "G", "L"))
    yield "NAME model FREE\nROWS\n N obj\n"
    yield from (f" {row_type} {row}\n" for row_type, row in zip(row_types.tolist(), rows, strict=True))
    yield "COLUMNS\n"
    is_marked, column_entries = False, _iterate_entries(program.matrix)
    for name, is_integer, cost, entries in zip(
        names.columns, program.integer.tolist(), program.cost.tolist(), column_entries, strict=True
    ):
        if is_integer != is_marked:
            yield f" marker 'MARKER' '{'INTORG' if is_integer else 'INTEND'}'\n"
            is_marked = is_integer
        lines = "".join([f" {name} {rows[i]} {value}\n" for i, value in entries])
        yield f" {name} obj {cost}\n{lines}" if cost or not lines else lines
    yield " marker 'MARKER' 'INTEND'\n" if is_marked else ""
    rhs = np.where(row_types == "L", row_upper, row_lower)
    for section, values in (("RHS", rhs), ("RANGES", row_upper - row_lower)):
        listed = np.flatnonzero((values != 0) & np.isfinite(values)).tolist()
        yield f"{section}\n" if listed or section == "RHS" else ""
        yield from (f" set {rows[i]} {values[i]}\n" for i in listed)
    yield "BOUNDS\n"
    for name, lower, upper, is_integer in _iterate_columns(program, names):
        if lower == upper:
            yield f" FX set {name} {lower}\n"
        elif (lower, upper) == (-INF, INF):
            yield f" FR set {name}\n"
        else:  # some readers treat an integer column without an upper bound as binary
            yield f" MI set {name}\n" if lower == -INF else f" LO set {name} {lower}\n" if lower else ""
            yield f" UP set {name} {upper}\n" if upper < INF else f" PL set {name}\n" if is_integer else ""
    if program.sos:
        yield "SOS\n"
    for sos in program.sos:
        yield f" S{sos.level} {sos.name}\n"
        for j, weight in zip(sos.columns, sos.weights, strict=True):
            yield f"    {names.columns[j]} {weight}\n"
    yield "ENDATA\n"
