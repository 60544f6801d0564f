"""Parse the cells with pandas. The slow `DelimitedFile.iter_rows` only locates errors."""

import warnings
from collections.abc import Iterable
from itertools import islice
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from formulations.datasets.delimited_file import DelimitedFile, TextRow
from formulations.datasets.number_parsing import DECIMAL_MARKS, parse_both_ways, parse_number


def read_cells(source: DelimitedFile, used: list[int], unnamed: list[int]) -> tuple[pd.DataFrame, str]:
    """A frame with a row for each of `source.iter_rows()`, and the decimal mark of the columns `used`."""
    decimal = _detect_decimal_mark(source.head, used)
    frame = _read_frame(source, used, unnamed, decimal or ".")
    if not decimal and any(_depends_on_mark(source, frame[j]) for j in used):
        decimal = _detect_decimal_mark(source.iter_rows(), used)
        if not decimal:
            _reject_ambiguous_numbers(source, used)
        elif decimal == ",":
            frame = _read_frame(source, used, unnamed, decimal)
    return frame, decimal or "."


def parse_numbers(source: DelimitedFile, column: pd.Series, j: int, decimal: str) -> NDArray[np.float64]:
    """The values of column `j`, with NaN for a cell that is no number."""
    if column.dtype.kind in "if":
        return column.to_numpy(np.float64)
    parsed = {text: parse_number(text, decimal) for text in get_text_values(column)}
    for text in (text for text, value in parsed.items() if value is None and parse_both_ways(text)):
        message = f'"{text}" does not fit the decimal {DECIMAL_MARKS[decimal]} of the numbers above it.'
        raise source.make_cell_error(f"{message} Use one mark throughout.", column.eq(text).argmax(), j)
    return np.array([parsed.get(cell, cell) for cell in column.tolist()], dtype=np.float64)


def get_text_values(column: pd.Series) -> list[str]:
    """The different cells that pandas did not read as numbers, in the order of the file."""
    cells = [] if column.dtype.kind in "if" else column.tolist()
    return list(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))


def _read_frame(source: DelimitedFile, used: list[int], unnamed: list[int], decimal: str) -> pd.DataFrame:
    """Read the frame. pandas pads short rows and accepts unclosed quotes, so signs of either are checked."""
    last, max_width = source.width - 1, max(len(row.cells) for row in [source.header, *source.head])
    try:
        frame = _call_read_csv(source, decimal, names=range(1 + max_width))
        if not (
            frame[[*unnamed, *frame.columns[len(source.header.cells) :]]].notna().any(axis=None)
            or (last not in used and frame[last].isna().any())
            or any("\n" in text for j in frame for text in get_text_values(frame[j]))
        ):
            return frame
    except pd.errors.ParserError:
        frame = None
    short = _find_short_rows(source, used, unnamed)
    if frame is None:  # The cells that were too many for pandas are empty.
        frame = _call_read_csv(source, decimal, names=range(source.width), usecols=range(source.width))
    frame[used[-1]] = frame[used[-1]].mask(frame.index.isin(short))  # A short row lacks its target.
    return frame


def _call_read_csv(source: DelimitedFile, decimal: str, **columns: Any) -> pd.DataFrame:
    # pandas would make these booleans, and lose their spelling.
    flags = {j for _, row in source.head for j, cell in enumerate(row) if cell.lower() in ("true", "false")}
    with source.open() as file, warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        above = list(islice(file, source.head[0].line - 1))
        # pandas is faster given a path, but miscounts lines that end in CR alone, or inside quotes.
        by_path = file.newlines in ("\n", "\r\n") and not any(line.count('"') % 2 for line in above)
        frame: pd.DataFrame = pd.read_csv(
            source.path.absolute() if by_path else file,
            skiprows=len(above) if by_path else 0,
            encoding=source.encoding,
            encoding_errors="replace",
            compression=None,
            sep=source.separator,
            decimal=decimal,
            index_col=False,
            dtype=dict.fromkeys(flags, object) or None,
            skipinitialspace=True,
            keep_default_na=False,  # So that a row of NA is not taken for a blank one.
            na_values=[""],
            **columns,
        )
    for j in frame:
        if frame[j].dtype.kind not in "if":  # Text, perhaps between numbers, or what pandas took for True.
            cells = [c if type(c) in (int, float) else str(c).strip() or np.nan for c in frame[j].tolist()]
            frame[j] = pd.Series(cells, dtype=object)
    return frame.dropna(how="all", ignore_index=True)


def _find_short_rows(source: DelimitedFile, used: list[int], unnamed: list[int]) -> list[int]:
    """The indices of the rows with too few cells. A row with too many is an InputError."""
    width, modal_count, short = len(source.header.cells), mode(len(row.cells) for row in source.head), []
    for i, (line, cells) in enumerate(source.iter_rows()):
        # An unquoted separator shifts the last cell, which is detectable unless it was unused and empty.
        if any(cells[width:]) or (width < len(cells) != modal_count and source.width - 1 not in used):
            message = f"{len(cells)} cells, but the header has {width}. Quote any cell that holds a separator"
            raise source.make_error(f"{message}, and name every column.", line)
        for j in unnamed:
            if j < len(cells) and cells[j]:
                message = "a value in a column with no name. Name it, or leave it out with --features."
                raise source.make_error(message, line, j)
        if len(cells) < source.width:
            short.append(i)
    return short


def _iter_cells(rows: Iterable[TextRow], used: list[int]) -> Iterable[tuple[int, int, str]]:
    return ((line, j, cells[j]) for line, cells in rows if len(cells) > max(used) for j in used)


def _detect_decimal_mark(rows: Iterable[TextRow], used: list[int]) -> str | None:
    """The decimal mark of the first number that is valid under only one mark."""
    marks = (parse_both_ways(cell) for _, _, cell in _iter_cells(rows, used) if "." in cell or "," in cell)
    return next((decimal for matches in marks if len(matches) == 1 for decimal in matches), None)


def _depends_on_mark(source: DelimitedFile, column: pd.Series) -> bool:
    may_be_grouped = source.separator != "," and column.dtype.kind != "i"
    if may_be_grouped and any(isinstance(cell, float) for cell in column.dropna()):
        return True
    return any(_is_ambiguous(source, text) for text in get_text_values(column))


def _is_ambiguous(source: DelimitedFile, cell: str) -> bool:
    """Only a comma-separated file can be trusted to mean a fraction by 1.234."""
    return ("," in cell or ("." in cell and source.separator != ",")) and bool(parse_both_ways(cell))


def _reject_ambiguous_numbers(source: DelimitedFile, used: list[int]) -> None:
    for line, j, cell in _iter_cells(source.iter_rows(), used):
        if _is_ambiguous(source, cell):
            small, large = sorted(parse_both_ways(cell).values(), key=abs)
            message = f'"{cell}" could be {small:g} or {large:g}. Save the file without thousands separators'
            advice = f'or, if it is a fraction, write this cell as "{cell}0".'
            raise source.make_error(f"{message} {advice}", line, j)
