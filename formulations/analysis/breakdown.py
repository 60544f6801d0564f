"""A model by constraint family: its size, its coefficients, and what binds."""

from collections.abc import Iterable
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from formulations.analysis import violations
from formulations.analysis.big_m import find_oversized_big_ms
from formulations.analysis.context import MAX_REPORTED_NAMES, ModelContext, TimeBudget
from formulations.core.conditioning import MAX_MATRIX_RANGE, MAX_ROW_RANGE, find_noise_entries
from formulations.core.program import Vector
from formulations.core.verification import round_solution
from formulations.results.findings import ConstraintFamily, ModelBreakdown


def compute_breakdown(context: ModelContext, budget: TimeBudget) -> ModelBreakdown:
    program = context.program
    names, member = index_families(context.model.families)
    big_ms = find_oversized_big_ms(context, member, budget.config.tolerance)[:MAX_REPORTED_NAMES]
    names, member = _merge_small_families(names, member)
    of_entry = member[program.matrix.indices]
    smallest, largest = _compute_ranges(of_entry, np.abs(program.matrix.data), len(names))

    def count_by_family(members: NDArray[np.intp]) -> list[int]:
        return np.bincount(members, minlength=len(names)).tolist()

    inequality, binding = program.row_lower != program.row_upper, None
    if context.x is not None:
        slacks = violations.compute_slacks(
            program, round_solution(program, context.x)[0], budget.config.tolerance
        )
        binding = count_by_family(member[inequality & (slacks <= 0)])
    rows, nonzeros, inequalities = (
        count_by_family(member),
        count_by_family(of_entry),
        count_by_family(member[inequality]),
    )
    families = []
    for k, name in enumerate(names):
        least, most = (float(smallest[k]), float(largest[k])) if nonzeros[k] else (None, None)
        families.append(
            ConstraintFamily(
                name, rows[k], nonzeros[k], least, most, inequalities[k], binding[k] if binding else None
            )
        )
    return ModelBreakdown(context.job, context.name, tuple(families), tuple(big_ms))


def find_badly_scaled_families(context: ModelContext) -> list[ConstraintFamily]:
    """The families with a row of a wide range, or with an extreme of a matrix of a wide range."""
    program = context.program
    names, family = index_families(context.model.families)
    is_significant = ~find_noise_entries(program)
    rows, sizes = program.matrix.indices[is_significant], np.abs(program.matrix.data[is_significant])
    row_smallest, row_largest = _compute_ranges(rows, sizes, len(family))
    is_wide = row_largest >= MAX_ROW_RANGE * row_smallest
    if not is_wide.any() and sizes.max(initial=0.0) >= MAX_MATRIX_RANGE * sizes.min(initial=np.inf):
        is_wide = (row_smallest == sizes.min()) | (row_largest == sizes.max())
    is_inequality = program.row_lower != program.row_upper
    row_counts, nonzeros, inequalities = (
        np.bincount(family[selection], minlength=len(names)).tolist()
        for selection in (is_wide, rows[is_wide[rows]], is_wide & is_inequality)
    )
    smallest, largest = _compute_ranges(family[rows[is_wide[rows]]], sizes[is_wide[rows]], len(names))
    families = zip(
        names, row_counts, nonzeros, smallest.tolist(), largest.tolist(), inequalities, strict=True
    )
    return [ConstraintFamily(*fields) for fields in compress(families, row_counts)]


def index_families(families: Iterable[str]) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct `families` in order, and the index of each entry among them."""
    indices: dict[str, int] = {}
    family = np.array([indices.setdefault(name, len(indices)) for name in families], dtype=np.intp)
    return list(indices), family


def _compute_ranges(groups: NDArray[np.intp], values: Vector, group_count: int) -> tuple[Vector, Vector]:
    smallest, largest = np.full(group_count, np.inf), np.zeros(group_count)
    np.minimum.at(smallest, groups, values)
    np.maximum.at(largest, groups, values)
    return smallest, largest


def _merge_small_families(names: list[str], member: NDArray[np.intp]) -> tuple[list[str], NDArray[np.intp]]:
    """Keep the families with the most rows, in their order, and pool the rest as one."""
    if len(names) <= MAX_REPORTED_NAMES:
        return names, member
    kept = np.sort(np.argsort(-np.bincount(member), kind="stable")[: MAX_REPORTED_NAMES - 1])
    number = np.full(len(names), len(kept))
    number[kept] = np.arange(len(kept))
    return [*(names[k] for k in kept), f"{len(names) - len(kept):,} other families"], number[member]
