"""An integer form as a CpModelProto in text format, which one call parses faster than many calls build it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from formulations.core.program import LinearProgram, Vector
from formulations.core.propagation import Inequalities
from formulations.solvers.cp_sat.disjunctions import (
    Precedence,
    find_disjunctions,
    find_precedences,
    get_column,
)
from formulations.solvers.cp_sat.resources import Resource, find_resources

# Stands for a missing side of a row. It exceeds every activity, and is exact both as a double and in 64 bits.
INFINITY = 2**62
# One column for each bin is at most this share of an assignment of three or more items to bins.
MAX_SPARSE_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Encoding:
    """The constraints of `program`: big-M precedences are enforced by literals, and cliques are NoOverlap."""

    program: LinearProgram
    inequalities: Inequalities
    precedences: list[Precedence]
    """Only the conditional ones."""
    resources: list[Resource]
    linearization_level: int
    """How much of the model CP-SAT should put into its linear relaxation: 0 for none, and 2 for all."""

    def format_model(self, hint: Vector | None) -> str:
        program, used = self.program, np.flatnonzero(self.program.cost)
        bounds = _to_integers(np.column_stack([program.col_lower, program.col_upper]))
        parts = [f"variables{{domain:{pair}}}" for pair in bounds]
        parts += (f"constraints{{{constraint}}}" for constraint in self._format_constraints())
        if len(used):
            terms = f"vars:{used.tolist()} coeffs:{_to_integers(program.cost[used])}"
            parts.append(f"objective{{{terms} offset:{program.offset:.17g}}}")
        if hint is not None:
            known = np.flatnonzero(~np.isnan(hint))
            parts.append(f"solution_hint{{vars:{known.tolist()} values:{_to_integers(hint[known])}}}")
        return "\n".join(parts)

    def restore_selectors(self, x: Vector) -> None:
        """Set the binaries that NoOverlap replaced, in place, from the order of the tasks in `x`."""
        for resource in self.resources:
            for forward, _, _, selectors in resource.replaced:
                is_forward = x[forward.before] + forward.compute_delay(forward.triggers) <= x[forward.after]
                for literal, is_true in zip(selectors or (), (is_forward, not is_forward), strict=True):
                    x[get_column(literal)] = is_true == (literal >= 0)

    def _format_constraints(self) -> Iterator[str]:
        yield from self._format_resources()  # first, since NoOverlap refers to intervals by their indices
        replaced = {
            precedence.inequality
            for resource in self.resources
            for disjunction in resource.replaced
            for precedence in (disjunction.forward, disjunction.backward)
        }
        for precedence in self.precedences:
            if precedence.inequality not in replaced:
                yield _format_precedence(precedence, are_triggers_true=True)
            if precedence.is_separable and not precedence.is_indicator:
                # This M may cut off solutions, so the row still applies when its trigger is false.
                yield _format_precedence(precedence, are_triggers_true=False)
        yield from self._format_rows([each.inequality for each in self.precedences if each.is_separable])

    def _format_resources(self) -> Iterator[str]:
        indices, groups = count(), []
        for resource in self.resources:
            groups.append([next(indices) for _ in resource.intervals])
            for column, presence, lead, lag in resource.intervals:
                term = f"vars:{column} coeffs:1"
                yield (
                    f"enforcement_literal:{[] if presence is None else [presence]} interval{{"
                    f"start{{{term} offset:{-lead}}} size{{offset:{lead + lag}}} end{{{term} offset:{lag}}}}}"
                )
        yield from (f"no_overlap{{intervals:{group}}}" for group in groups)

    def _format_rows(self, excluded_inequalities: list[int]) -> Iterator[str]:
        sides = np.column_stack([self.program.row_lower, self.program.row_upper])
        rows, signs = (
            self.inequalities.source_row[excluded_inequalities],
            self.inequalities.sign[excluded_inequalities],
        )
        sides[rows, (signs > 0).astype(int)] = signs * np.inf
        kept = np.flatnonzero(np.isfinite(sides).any(axis=1))
        matrix = self.program.matrix.tocsr()[kept]
        columns, values, indptr = matrix.indices.tolist(), _to_integers(matrix.data), matrix.indptr.tolist()
        for first, last, domain in zip(indptr, indptr[1:], _to_integers(sides[kept]), strict=False):
            yield _format_linear(columns[first:last], values[first:last], domain)


def encode_program(program: LinearProgram) -> Encoding:
    """Find the scheduling structure of the integer form `program`."""
    inequalities = Inequalities.from_program(program)
    precedences = find_precedences(program, inequalities)
    disjunctions = find_disjunctions(program, inequalities, precedences)
    resources = find_resources(disjunctions, precedences)
    is_makespan_model = bool(disjunctions) and np.count_nonzero(program.cost) <= 1
    if not is_makespan_model:  # for a sum such as the total tardiness, branching on the selectors is faster
        resources = [resource._replace(replaced=[]) for resource in resources]
    # The relaxation bounds a makespan no better than propagation does, and adds little to a colouring.
    is_coloring = has_sparse_objective(program) and bool((np.abs(program.matrix.data) == 1).all())
    level = 0 if is_makespan_model else 1 if disjunctions or is_coloring else 2
    conditional = [precedence for precedence in precedences if precedence.triggers]
    return Encoding(program, inequalities, conditional, resources, level)


def has_sparse_objective(program: LinearProgram) -> bool:
    """Whether the objective only counts a few columns, such as the colours or bins in use."""
    return bool(np.count_nonzero(program.cost) <= MAX_SPARSE_SHARE * len(program.cost))


def _format_precedence(precedence: Precedence, *, are_triggers_true: bool) -> str:
    true_literals = precedence.triggers if are_triggers_true else frozenset()
    columns, values = [precedence.before, precedence.after], [1, -1]
    limit = -precedence.compute_delay(true_literals)
    for literal, increment in precedence.increments.items():
        if literal not in precedence.triggers:
            columns.append(get_column(literal))
            values.append(increment if literal >= 0 else -increment)
            limit -= 0 if literal >= 0 else increment
    return (
        f"enforcement_literal:{sorted(true_literals)} {_format_linear(columns, values, [-INFINITY, limit])}"
    )


def _format_linear(columns: Iterable[int], values: Iterable[int], domain: list[int]) -> str:
    return f"linear{{vars:{columns} coeffs:{values} domain:{domain}}}"


def _to_integers(values: np.ndarray) -> list:
    return np.clip(values, -INFINITY, INFINITY).astype(np.int64).tolist()
