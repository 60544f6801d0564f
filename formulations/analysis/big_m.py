"""Big-M coefficients that are far larger than they need to be.

With its sides turned so, such a row reads  rest <= limit + M * (the number of its binaries that are off).
An M of  max(rest) - limit  switches it off just as well, and allows the same integer solutions.
"""

import numpy as np
from numpy.typing import NDArray

from formulations.analysis.context import ModelContext
from formulations.core.program import Vector
from formulations.core.propagation import Inequalities, propagate_bounds
from formulations.core.verification import round_solution
from formulations.results.findings import BigM

# An M is pointed out from this multiple of what the bounds prove enough. It must also be this multiple of
# the row's other coefficients, or it is a weight like them.
MIN_RATIO_TO_BOUNDS = 10.0
# One solution says less than the bounds do, so it takes a larger multiple of what that needs.
MIN_RATIO_TO_SOLUTION = 100.0


def find_oversized_big_ms(context: ModelContext, family: NDArray[np.intp], tolerance: float) -> list[BigM]:
    """The clearest case in each family of rows that has one, the most oversized first."""
    program = context.program
    binary = program.integer & (program.col_lower == 0) & (program.col_upper == 1)
    if not binary.any():
        return []
    sides = Inequalities.from_program(program)
    side, column, entry, count = sides.entry_row, sides.matrix.indices, sides.matrix.data, len(sides.limit)
    size = _compute_group_maxima(side, np.abs(entry) * binary[column], count)
    switch = binary[column] & (np.abs(entry) == size[side])
    other = _compute_group_maxima(side, np.abs(entry) * ~switch, count)
    inequality = (program.row_lower != program.row_upper)[sides.source_row]
    if not (big := inequality & (other > 0) & (size >= MIN_RATIO_TO_BOUNDS * other)).any():
        return []
    limit = sides.limit - np.bincount(side, np.maximum(entry, 0) * switch, count)

    def compute_required_m(values: Vector) -> Vector:
        return np.bincount(side[~switch], (entry * values)[~switch], count) - limit

    def make_big_m(candidates: NDArray[np.intp], needs: Vector, best: np.intp, proved: bool) -> BigM:
        k, names = candidates[best], context.model.names
        row, variable = names.rows[sides.source_row[k]], names.columns[column[switch & (side == k)][0]]
        return BigM(row, variable, float(size[k]), float(needs[k]), proved, len(candidates))

    lower, upper = propagate_bounds(program, sides)
    by_bounds = compute_required_m(np.where(entry > 0, upper[column], lower[column]))
    by_solution = (
        np.zeros(count)
        if context.x is None
        else compute_required_m(round_solution(program, context.x)[0][column])
    )
    # A row with no need at all never has to be switched off, which is no fault of its M.
    provable = big & (by_bounds > tolerance) & (size >= MIN_RATIO_TO_BOUNDS * by_bounds)
    cases = []
    for members in _group_by_label(np.flatnonzero(big), family[sides.source_row]):
        if (proved := members[provable[members]]).size:
            cases.append(make_big_m(proved, by_bounds, np.argmax(size[proved] / by_bounds[proved]), True))
        elif (most := by_solution[members].max()) > tolerance and size[
            members
        ].min() >= MIN_RATIO_TO_SOLUTION * most:
            cases.append(make_big_m(members, by_solution, np.argmax(by_solution[members]), False))
    return sorted(cases, key=lambda case: case.need / case.size)


def _compute_group_maxima(groups: NDArray[np.intp], values: Vector, count: int) -> Vector:
    largest = np.zeros(count)
    np.maximum.at(largest, groups, values)
    return largest


def _group_by_label(members: NDArray[np.intp], label: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    ordered = members[np.argsort(label[members], kind="stable")]
    return np.split(ordered, np.flatnonzero(np.diff(label[ordered])) + 1)
