"""The user's names of members, and their summary by family and index range."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from formulations.analysis.breakdown import index_families
from formulations.analysis.diagnosis.system import ConstraintSystem
from formulations.core.model import CompiledModel, get_family_name
from formulations.core.program import Indices
from formulations.results.findings import GroupKind, MemberGroup
from formulations.results.grouping import group_by

INDEXED_NAME = re.compile(r"([^\[(]+[\[(])([^\[\]']*)([\])]_?)")
INTEGER_INDEX = re.compile(r"0|-?[1-9][0-9]{0,17}")
# A longer list of names or index ranges keeps its start and its end.
MAX_LISTED_ITEMS = 4


@dataclass(frozen=True, eq=False)
class MemberNames:
    """Names the members of `system` after the rows and columns of `model`."""

    model: CompiledModel
    system: ConstraintSystem

    @cached_property
    def _subjects(self) -> list[str]:
        rows, columns = self.model.names
        return [*rows, *columns, *columns]

    @cached_property
    def _family_indices(self) -> Indices:
        rows = index_families(self.model.families)[1]
        columns = index_families(map(get_family_name, self.model.names.columns))[1] + len(rows)
        return np.concatenate([rows, columns, columns + len(columns)])

    def get_family_indices(self, members: Indices) -> Indices:
        """Equal for members of one family and kind."""
        return self._family_indices[members]

    def get_subject(self, member: int) -> str:
        """The name of the row, or of the bound's column."""
        return self._subjects[member]

    def get_kind(self, member: int) -> GroupKind:
        row_count, column_count, _ = self.system.program.size
        return (
            "constraint" if member < row_count else "lower" if member < row_count + column_count else "upper"
        )

    def get_name(self, member: int) -> str:
        """`capacity[Lyon]` for a row, and `make[Nice] <= 5` for a bound."""
        match self.get_kind(member):
            case "lower":
                return f"{self.get_subject(member)} >= {self.system.lower[member] + 0.0:.10g}"
            case "upper":
                return f"{self.get_subject(member)} <= {self.system.upper[member] + 0.0:.10g}"
            case _:
                return self.get_subject(member)


def build_groups(entries: Iterable[tuple[object, GroupKind, str, float]]) -> tuple[MemberGroup, ...]:
    """One group for each family and kind among `entries` of a family, a kind, a name and a number."""
    groups = []
    for (_, kind), members in group_by(entries, lambda entry: entry[:2]).items():
        _, _, names, values = zip(*members, strict=True)
        groups.append(MemberGroup(kind, format_pattern(names), len(names), min(values), max(values)))
    return tuple(groups)


def format_pattern(names: Sequence[str]) -> str:
    """`flow[{Lyon, Nice},0..23]` for names of one family: the values that each index takes among them."""
    matches = [match for name in names if (match := INDEXED_NAME.fullmatch(name))]
    indices = [match[2].split(",") for match in matches]
    if len(matches) < len(names) or len({(m[1], len(i)) for m, i in zip(matches, indices, strict=True)}) > 1:
        return _abbreviate_list(names)
    dimensions = (_format_index_values(values) for values in zip(*indices, strict=True))
    return f"{matches[0][1]}{','.join(dimensions)}{matches[0][3]}"


def _format_index_values(values: Sequence[str]) -> str:
    items = list(dict.fromkeys(values))
    if all(map(INTEGER_INDEX.fullmatch, items)):
        numbers = enumerate(sorted(map(int, items)))
        runs = ([number for _, number in run] for _, run in groupby(numbers, lambda pair: pair[1] - pair[0]))
        items = [f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return items[0] if len(items) == 1 else f"{{{_abbreviate_list(items)}}}"


def _abbreviate_list(items: Sequence[str]) -> str:
    if len(items) > MAX_LISTED_ITEMS:
        items = [*items[: MAX_LISTED_ITEMS - 2], "...", items[-1]]
    return ", ".join(items)
