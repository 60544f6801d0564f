"""Digests that tell whether code or data changed between a run and its resumption."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from formulations.core.program import LinearProgram
from formulations.errors import wrap_read_errors


def compute_digest(*parts: Any) -> str:
    """A short digest of bytes, text and arrays."""
    state = hashlib.sha256()
    for part in parts:
        state.update(part.encode(errors="replace") if isinstance(part, str) else part)
    return state.hexdigest()[:16]


def hash_path(path: Path) -> str:
    """The digest of a file, or of every file in a directory."""
    with wrap_read_errors(path):
        if path.is_dir():
            return compute_digest(*(child.name + hash_path(child) for child in sorted(path.iterdir())))
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def hash_program(program: LinearProgram) -> str:
    matrix = program.matrix
    bounds = (program.row_lower, program.row_upper, program.col_lower, program.col_upper)
    arrays = (matrix.data, matrix.indices, matrix.indptr, program.cost, program.integer, *bounds)
    rest = (program.offset, program.maximize, *((s.level, s.columns, s.weights) for s in program.sos))
    return compute_digest(*map(np.ascontiguousarray, arrays), repr(rest))
