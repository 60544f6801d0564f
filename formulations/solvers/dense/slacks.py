"""Inequalities as equations, which is the only kind of row that the kernel takes."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from formulations.core.program import LinearProgram


def add_slack_columns(program: LinearProgram) -> LinearProgram:
    """Turn each `lower <= a·x <= upper` into `a·x - s = 0`, with a last column s that has the row's bounds.

    An open side of s is closed beyond the row's range of activity, if that is finite. The duals stay.
    """
    is_inequality = program.row_lower != program.row_upper
    rows = np.flatnonzero(is_inequality)
    if not len(rows):
        return program
    lower, upper = program.row_lower[rows], program.row_upper[rows]
    largest_activity = abs(program.matrix[rows]) @ np.maximum(abs(program.col_lower), abs(program.col_upper))
    largest_side = np.nan_to_num(np.abs([lower, upper]), posinf=0.0).max(axis=0)
    limit = 2 * np.maximum(largest_activity, largest_side)
    limit[limit == 0] = 1.0
    slacks = -sparse.eye_array(len(is_inequality), format="csc")[:, rows]
    return replace(
        program,
        cost=np.concatenate([program.cost, np.zeros(len(rows))]),
        matrix=sparse.hstack([program.matrix, slacks], format="csc"),
        row_lower=np.where(is_inequality, 0.0, program.row_lower),
        row_upper=np.where(is_inequality, 0.0, program.row_upper),
        col_lower=np.concatenate([program.col_lower, np.maximum(lower, -limit)]),
        col_upper=np.concatenate([program.col_upper, np.minimum(upper, limit)]),
        integer=np.concatenate([program.integer, np.zeros(len(rows), bool)]),
    )
