"""Read the data of a regression from a CSV or TSV file, dropping and misreading nothing silently."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from formulations.core.program import Vector
from formulations.datasets.cells import parse_numbers, read_cells
from formulations.datasets.columns import select_columns
from formulations.datasets.delimited_file import DelimitedFile, open_delimited_file
from formulations.datasets.factors import EXCLUDE_HINT, MISSING_PATTERN, Categorical, encode_factor, is_level
from formulations.datasets.totals import has_summary_row
from formulations.errors import InputError

MAX_DUMMY_ENTRIES = 250_000_000  # 2 GB, which a small file with many levels would otherwise allocate.
MISSING_HINT = "Fix the cell, or pass --drop-missing."


@dataclass(frozen=True, eq=False)
class RegressionTable:
    """Features `X` (m x n, no intercept) and targets `y`, their names, and how many rows were dropped.

    A factor has a 0/1 column, named like `region[North]`, for each of its `levels` but the one in
    `references`.
    """

    X: Vector
    y: Vector
    features: tuple[str, ...]
    target: str
    dropped: int
    references: dict[str, str] = field(default_factory=dict)
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def add_reference_column(self) -> RegressionTable:
        """The table for a fit with no intercept: the first factor has a column for every level, as in R.

        Otherwise the fit would be forced through zero at whichever level is the reference.
        """
        if not self.references:
            return self
        (name, reference), *others = self.references.items()
        dummies = [self.features.index(f"{name}[{level}]") for level in self.levels[name][1:]]
        position = min(dummies, default=0)
        return replace(
            self,
            X=np.insert(self.X, position, 1 - self.X[:, dummies].sum(axis=1), axis=1),
            features=(*self.features[:position], f"{name}[{reference}]", *self.features[position:]),
            references=dict(others),
        )


def read_table(
    path: Path, target: str, features: Sequence[str] | None = None, drop_missing: bool = False
) -> RegressionTable:
    """Read the column `target` and the columns `features` (by default all others).

    A feature with no numbers in it is a factor. A row with a missing cell in those columns, or with text
    among numbers, is an InputError, unless `drop_missing`.
    """
    try:
        source = open_delimited_file(Path(path), target)
        return _build_table(source, *select_columns(source, target, features), drop_missing)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error


def _build_table(
    source: DelimitedFile, used: list[int], unnamed: list[int], drop_missing: bool
) -> RegressionTable:
    frame, decimal = read_cells(source, used, unnamed)
    values = {j: parse_numbers(source, frame[j], j, decimal) for j in used}
    numeric = [j for j in used if np.isfinite(values[j]).any()]
    if used[-1] not in numeric:
        advice = "Write plain numbers (1 and 0 for yes and no), or choose another --target."
        raise source.make_number_error(0, used[-1], advice)
    present = np.array([_find_present_rows(source, frame[j], j, values[j]) for j in used])
    kept = np.flatnonzero(present.all(axis=0))
    if len(kept) < len(frame) and not drop_missing:
        i, k = np.argwhere(~present.T)[0]
        if used[k] not in numeric and MISSING_PATTERN.fullmatch(cell := str(frame[used[k]].fillna("")[i])):
            message = f'"{cell}" marks a missing value. {MISSING_HINT} If it is a level, rename it.'
            raise source.make_cell_error(message, i, used[k])
        raise source.make_number_error(i, used[k], MISSING_HINT)
    if not kept.size:
        raise source.make_error("every row has a missing cell. Leave sparse columns out with --features.")
    end = kept[-1] + 1
    if has_summary_row(frame.iloc[:end], np.array([values[j][:end] for j in numeric]).T):
        message = "this looks like a row of totals or averages. Delete it or, if it is data, move it up."
        raise source.make_cell_error(message, kept[-1])

    rows = kept if len(kept) < len(frame) else slice(None)  # A slice copies nothing.
    columns = {
        j: values[j][rows] if j in numeric else encode_factor(source, frame[j].iloc[rows], j)
        for j in used[:-1]
    }
    X, features = _build_design_matrix(source, columns, len(kept))
    names = source.header.cells
    levels = {names[j]: column.levels for j, column in columns.items() if isinstance(column, Categorical)}
    references = {name: factor_levels[0] for name, factor_levels in levels.items()}
    y = values[used[-1]][kept]
    return RegressionTable(X, y, features, names[used[-1]], len(frame) - len(kept), references, levels)


def _find_present_rows(source: DelimitedFile, column: pd.Series, j: int, values: Vector) -> NDArray[np.bool_]:
    """Which rows have a value in column `j`: a number or, if it holds none, a level."""
    is_number: NDArray[np.bool_] = np.isfinite(values)
    if is_number.all():
        return is_number
    is_text = np.zeros_like(is_number)
    is_text[~is_number] = is_level(column[~is_number])
    if not is_number.any():
        if not is_text.any():
            raise source.make_error(f"the column has no values. Fill it in, or {EXCLUDE_HINT}.", column=j)
        return is_text
    if is_text.sum() > is_number.sum():  # Dropping the text would drop most of the table.
        message = f'the column mixes text, such as "{column[is_text.argmax()][:40]}", with numbers, as here.'
        advice = f"Write all its cells one way, or {EXCLUDE_HINT}."
        raise source.make_cell_error(f"{message} {advice}", is_number.argmax(), j)
    return is_number


def _build_design_matrix(
    source: DelimitedFile, columns: dict[int, Vector | Categorical], m: int
) -> tuple[Vector, tuple[str, ...]]:
    """The matrix X and the names of its columns."""
    dummies = {j: len(column.levels) - 1 for j, column in columns.items() if isinstance(column, Categorical)}
    if m * sum(dummies.values()) > MAX_DUMMY_ENTRIES:
        j = max(dummies, key=dummies.__getitem__)
        message = f"with its {dummies[j] + 1:,} levels, factors pass the limit of {MAX_DUMMY_ENTRIES:,}"
        advice = f"Merge levels, or {EXCLUDE_HINT}."
        raise source.make_error(f"{message} entries (rows times levels). {advice}", column=j)
    X = np.zeros((m, sum(dummies.get(j, 1) for j in columns)), order="F")
    names: list[str] = []
    for j, column in columns.items():
        if isinstance(column, Categorical):
            rows = np.flatnonzero(column.codes)
            X[rows, len(names) + column.codes[rows] - 1] = 1
            names += [f"{source.header.cells[j]}[{level}]" for level in column.levels[1:]]
        else:
            X[:, len(names)] = column
            names.append(source.header.cells[j])
    if not names:
        raise source.make_error("every row has the same text: nothing to fit on. Add a feature.", column=j)
    for name in (name for name, count in Counter(names).items() if count > 1):
        raise source.make_error(f'"{name}" names both a column and a level of a factor. Rename the column.')
    return X, tuple(names)
