"""Select the columns of a file that a regression uses."""

import re
from collections.abc import Sequence

from formulations.datasets.delimited_file import DelimitedFile, normalize_name
from formulations.datasets.number_parsing import parse_both_ways
from formulations.errors import make_unknown_name_error


def select_columns(
    source: DelimitedFile, target: str, features: Sequence[str] | None
) -> tuple[list[int], list[int]]:
    """The indices of the features and, last, the target; and those of the columns that must be empty.

    By default every other column is a feature, so a value under no name would be lost unnoticed.
    """
    names = source.header.cells
    last = _find_column(source, target)
    unnamed = []
    if features is None:
        others = [j for j in range(_has_row_labels(source), len(names)) if j != last]
        used = [j for j in others if names[j]]
        unnamed = [j for j in others if not names[j]]
        if len({names[j] for j in used}) < len(used):
            for j in used:
                _find_column(source, names[j])  # Raises for a duplicate name.
    else:
        used = [_find_column(source, name) for name in features]
        if last in used:
            raise source.make_error("the target cannot also be a feature. Fix --features.", column=last)
        if repeated := [j for j in used if used.count(j) > 1]:
            raise source.make_error("named twice in --features. Name it once.", column=repeated[0])
    if not used:
        raise source.make_error("no feature to fit on. Name at least one column besides the target.")
    return [*used, last], unnamed


def _find_column(source: DelimitedFile, name: str) -> int:
    line, names = source.header
    named = [(j, cell) for j, cell in enumerate(names) if cell]
    exact = [j for j, cell in named if cell == name.strip()]
    matches = exact or [j for j, cell in named if normalize_name(cell) == normalize_name(name)]
    if not matches:
        raise source.make_error(str(make_unknown_name_error("column", name, filter(None, names))), line)
    if len(matches) > 1:
        message = f'columns {matches[0] + 1} and {matches[1] + 1} are both named "{name}". Rename one.'
        raise source.make_error(message, line)
    return matches[0]


def _has_row_labels(source: DelimitedFile) -> bool:
    """Whether the first column is the index that pandas and R write: no name, and no two cells alike."""
    if not re.fullmatch(r"|Unnamed: 0", source.header.cells[0]):
        return False
    labels = [row.cells[0] for row in source.head]
    is_unique = len(set(labels)) == len(labels)
    return is_unique and all(cell.isdigit() or not parse_both_ways(cell) for cell in labels)
