"""Precedences and disjunctions in the big-M rows of an integer form.

A literal is a column's index for "is 1", or the complement `~index` for "is 0", as in CP-SAT.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from formulations.core.program import LinearProgram, Mask
from formulations.core.propagation import Inequalities

type Literals = frozenset[int]
type Clauses = dict[tuple[int, int], list[Literals]]
"""For two literals, the conditions under which at least one of them is true."""

# Two order literals, and either one presence literal for each task or the two of a second dimension.
MAX_CLAUSE_LENGTH = 4


@dataclass(frozen=True, eq=False, slots=True)
class Precedence:
    """x[before] + base_delay + the increments of the true literals <= x[after]."""

    inequality: int
    before: int
    after: int
    base_delay: int
    increments: dict[int, int]
    triggers: Literals
    """The literals whose increments are big Ms. Empty if the order holds regardless of the literals."""
    is_indicator: bool
    """Whether the column bounds imply the inequality as soon as one trigger is false."""
    is_derived: bool = False
    """Whether this is the sum of the inequality and of one that links a task's start to its end."""

    def compute_delay(self, true_literals: Literals) -> int:
        return self.base_delay + sum(self.increments.get(literal, 0) for literal in true_literals)

    @property
    def is_separable(self) -> bool:
        """Whether the inequality equals an enforced one, plus at most one without its trigger."""
        return self.is_indicator or len(self.triggers) == 1


class Disjunction(NamedTuple):
    """If all of `condition` is true, the triggers of `forward` or those of `backward` are all true."""

    forward: Precedence
    backward: Precedence
    condition: Literals
    selectors: tuple[int, int] | None
    """The literals of `forward` and `backward` that choose the order, if they have no other effect."""


def find_precedences(program: LinearProgram, inequalities: Inequalities) -> list[Precedence]:
    """Return the inequalities that consist of the difference of two columns and any number of binaries."""
    matrix, rows, row_count = inequalities.matrix, inequalities.entry_row, len(inequalities.limit)
    is_general = ~_find_binaries(program)[matrix.indices]
    counts = [
        np.bincount(rows[is_general & mask], minlength=row_count)
        for mask in (matrix.data == 1, matrix.data == -1, np.abs(matrix.data) != 1)
    ]
    selected = np.flatnonzero((counts[0] == 1) & (counts[1] == 1) & (counts[2] == 0))
    matrix = matrix[selected]
    is_general = ~_find_binaries(program)[matrix.indices]
    before, after = (matrix.indices[is_general & (matrix.data == sign)] for sign in (1, -1))
    values, columns = matrix.data[~is_general].astype(np.int64), matrix.indices[~is_general]
    indptr = matrix.indptr - 2 * np.arange(len(matrix.indptr))
    owners = np.repeat(np.arange(len(selected)), np.diff(indptr))
    base_delays = np.bincount(owners, np.minimum(values, 0), len(selected)) - inequalities.limit[selected]
    spans = program.col_upper[before] - program.col_lower[after]

    literals, magnitudes = np.where(values > 0, columns, ~columns).tolist(), np.abs(values).tolist()
    table = np.column_stack([selected, before, after, base_delays, spans, indptr[:-1], indptr[1:]])
    precedences = []
    for inequality, tail, head, base_delay, span, first, last in table.astype(np.int64).tolist():
        increments = dict(zip(literals[first:last], magnitudes[first:last], strict=True))
        triggers = _select_triggers(base_delay, increments)
        excess = span + base_delay + sum(increments.values())
        is_indicator = all(increments[literal] >= excess for literal in triggers)
        precedences.append(Precedence(inequality, tail, head, base_delay, increments, triggers, is_indicator))
    return precedences


def find_disjunctions(
    program: LinearProgram, inequalities: Inequalities, precedences: list[Precedence]
) -> list[Disjunction]:
    """Return the pairs of opposite precedences of which one holds, under at most two literals."""
    by_columns = defaultdict(list)
    for precedence in _refer_to_starts(precedences):
        by_columns[precedence.before, precedence.after].append(precedence)
    if not by_columns:
        return []
    clauses = _find_clauses(program, inequalities)
    # The number of inequalities in which each column occurs, or -1 if it occurs in the objective.
    uses = np.where(program.cost == 0, np.diff(inequalities.by_column.indptr), -1).tolist()
    return [
        disjunction
        for (before, after), forwards in by_columns.items()
        if before < after
        for forward, backward in product(forwards, by_columns.get((after, before), ()))
        for disjunction in _resolve_triggers(forward, backward, clauses, uses)
    ]


def get_column(literal: int) -> int:
    return max(literal, ~literal)


def _find_binaries(program: LinearProgram) -> Mask:
    return (program.col_lower == 0) & (program.col_upper == 1)


def _select_triggers(base_delay: int, increments: dict[int, int]) -> Literals:
    """Tell big Ms from durations by their size. Every choice gives valid constraints."""
    if base_delay >= 0 or not increments:
        return frozenset()
    threshold = max(increments.values()) / 2
    return frozenset(literal for literal, increment in increments.items() if increment >= threshold)


def _refer_to_starts(precedences: list[Precedence]) -> Iterator[Precedence]:
    """Yield the conditional precedences, with a task's end column replaced by its start and duration."""
    conditional = [precedence for precedence in precedences if precedence.triggers]
    starts = {precedence.after for precedence in conditional}
    durations = {
        link.after: link
        for link in precedences
        if link.base_delay >= 0 and link.before in starts and link.after not in starts
    }
    for precedence in conditional:
        if (link := durations.get(precedence.before)) is None:
            yield precedence
            continue
        increments = precedence.increments.copy()
        for literal, increment in link.increments.items():
            increments[literal] = increments.get(literal, 0) + increment
        delay = precedence.base_delay + link.base_delay
        yield replace(
            precedence, before=link.before, base_delay=delay, increments=increments, is_derived=True
        )


def _find_clauses(program: LinearProgram, inequalities: Inequalities) -> Clauses:
    """Index the short inequalities on binaries that exclude exactly one assignment."""
    matrix, rows, row_count = inequalities.matrix, inequalities.entry_row, len(inequalities.limit)
    excess = np.bincount(rows, np.maximum(matrix.data, 0), row_count) - inequalities.limit
    is_other = ~_find_binaries(program)[matrix.indices] | (np.abs(matrix.data) < excess[rows])
    is_clause = (excess > 0) & (np.bincount(rows, is_other, row_count) == 0)
    matrix = matrix[is_clause & (inequalities.lengths <= MAX_CLAUSE_LENGTH)]
    literals, indptr = np.where(matrix.data > 0, ~matrix.indices, matrix.indices).tolist(), matrix.indptr
    clauses = defaultdict(list)
    for first, last in zip(indptr[:-1].tolist(), indptr[1:].tolist(), strict=True):
        clause = literals[first:last]
        for pair in permutations(clause, 2):
            clauses[pair].append(frozenset(~literal for literal in clause if literal not in pair))
    return clauses


def _resolve_triggers(
    forward: Precedence, backward: Precedence, clauses: Clauses, uses: list[int]
) -> Iterator[Disjunction]:
    """Yield a disjunction for each clause that contains a trigger of either precedence."""
    unconditional: Literals = frozenset()
    for first, second in product(forward.triggers, backward.triggers):
        is_complement = first == ~second
        for premise in [unconditional] if is_complement else clauses.get((first, second), ()):
            remainders = forward.triggers - {first}, backward.triggers - {second}
            if len(condition := premise.union(*remainders)) > 2:
                continue
            is_exclusive = not is_complement and unconditional in clauses.get((~first, ~second), ())
            is_private = (
                not premise
                and remainders[0] == remainders[1]
                and uses[get_column(first)] == uses[get_column(second)] == 2 + is_exclusive
                and all(
                    each.is_separable and not each.is_derived and len(each.triggers) == len(each.increments)
                    for each in (forward, backward)
                )
            )
            yield Disjunction(forward, backward, condition, (first, second) if is_private else None)
