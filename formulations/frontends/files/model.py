"""The model that a parser returns, and the conventions that both file formats share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from formulations.core.model import CompiledModel
from formulations.core.program import INFINITE_BOUND, LinearProgram, Mask, Names, Sos, Vector
from formulations.core.solution import Status
from formulations.errors import ModelError
from formulations.frontends.files.tokens import Indices, Tokens


@dataclass(frozen=True, eq=False)
class FileModel(CompiledModel):
    """A program that was read from a file. Its names are decoded on first use."""

    program: LinearProgram
    column_names: Tokens
    row_names: Tokens
    named_rows: Indices
    """The row of each of `row_names`. An LP file may leave rows unnamed."""

    @cached_property
    def names(self) -> Names:
        """An unnamed row is called R1, R2, ... by its position, and a repeated name gets #2, #3, ..."""
        rows = self.row_names.decode_words()
        used_names = set(rows)
        if len(used_names) < self.program.size.rows:
            declared = dict(zip(self.named_rows.tolist(), rows, strict=True))
            rows, counts, assigned = [], dict[str, int](), set()
            for row in range(self.program.size.rows):
                name = base = declared.get(row, f"R{row + 1}")
                if row not in declared or base in assigned:
                    while name in used_names:
                        counts[base] = counts.get(base, 1) + 1
                        name = f"{base}#{counts[base]}"
                assigned.add(name)
                used_names.add(name)
                rows.append(name)
        return Names(rows, self.column_names.decode_words())

    def load_solution(
        self, x: Vector, duals: Vector | None, status: Status = Status.OPTIMAL
    ) -> dict[str, float]:
        """Return the value of each column, by name."""
        return dict(zip(self.names.columns, x.tolist(), strict=True))


def finalize_program(program: LinearProgram, is_binary: Mask, column_names: Tokens) -> LinearProgram:
    """Restrict binary columns to [0, 1], convert large bounds to infinity, and validate the result."""
    if not len(column_names):
        raise ModelError("It has no variables.")
    program.matrix.eliminate_zeros()
    lower, upper = convert_infinities(program.col_lower), convert_infinities(program.col_upper)
    lower[is_binary], upper[is_binary] = lower[is_binary].clip(min=0), upper[is_binary].clip(max=1)
    has_infinite_cost = ~(np.abs(program.cost) < INFINITE_BOUND)
    for is_invalid, problem in (
        (has_infinite_cost, "has a cost of 1e20 or more, which counts as infinite"),
        ((lower == np.inf) | (upper == -np.inf), "has a bound that no finite value satisfies"),
    ):
        if is_invalid.any():
            raise ModelError(f"Variable {column_names.get_word(int(is_invalid.argmax()))} {problem}.")
    if not np.isfinite(program.offset):
        raise ModelError("The constant of its objective is infinite.")
    return replace(program, col_lower=lower, col_upper=upper, integer=program.integer | is_binary)


def convert_infinities(bounds: Vector) -> Vector:
    return np.where(np.abs(bounds) >= INFINITE_BOUND, np.copysign(np.inf, bounds), bounds)


def build_sos(
    name: str, level: int, members: Iterable[tuple[str, float]], column_indices: dict[str, int]
) -> Sos:
    """Build a special ordered set from pairs of a column name and a weight."""
    try:
        return Sos.from_members(level, [(column_indices[column], weight) for column, weight in members], name)
    except KeyError as error:
        raise ModelError(
            f"The SOS {name} lists {error.args[0]}, which is nowhere else in the file."
        ) from None
