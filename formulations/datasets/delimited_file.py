"""A delimited text file as rows of cells: its encoding, its separator and its header."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, islice
from pathlib import Path
from statistics import mode
from textwrap import shorten
from typing import NamedTuple, SupportsIndex, TextIO

from formulations.datasets.encoding import detect_encoding
from formulations.datasets.number_parsing import parse_both_ways
from formulations.errors import InputError

MAX_BYTES = 4 * 10**9
MAX_LINE_LENGTH = 10**6  # Characters: room for 40,000 numbers at full precision.
HEAD_ROWS = 100  # The header is looked for in these.
HEAD_BYTES = 2**18  # The encoding is detected from these.

SEPARATORS = "\t;|,"  # A tie goes to the earlier, since commas also occur inside numbers.


class TextRow(NamedTuple):
    """The stripped cells of one row, and the line of the file on which it starts."""

    line: int
    cells: list[str]

    @property
    def nonempty_count(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def number_count(self) -> int:
        return sum(bool(parse_both_ways(cell)) for cell in self.cells)


@dataclass(frozen=True)
class DelimitedFile:
    """A CSV or TSV file with its layout. It iterates over rows, and adds their location to errors."""

    path: Path
    encoding: str
    separator: str
    header: TextRow

    @cached_property
    def head(self) -> list[TextRow]:
        return list(islice(self.iter_rows(), HEAD_ROWS))

    @property
    def width(self) -> int:
        """The number of columns up to the last that has a name."""
        return 1 + max(j for j, name in enumerate(self.header.cells) if name)

    def open(self) -> TextIO:
        return self.path.open(encoding=self.encoding, errors="replace")

    def get_row(self, index: SupportsIndex) -> TextRow:
        return next(islice(self.iter_rows(), int(index), None))

    def iter_rows(self) -> Iterator[TextRow]:
        """The rows below the header that are not blank, with their cells stripped."""
        with self.open() as file:
            yield from dropwhile(lambda row: row.line <= self.header.line, self._split_rows(file))

    def make_error(self, message: str, line: int | None = None, column: int | None = None) -> InputError:
        location = str(self.path) if line is None else f"{self.path}, line {line}"
        if column is not None:
            name = self.header.cells[column]
            location += f', column "{name}"' if name else f", column {column + 1}"
        return InputError(f"{location}: {message}")

    def make_cell_error(self, message: str, index: SupportsIndex, column: int | None = None) -> InputError:
        return self.make_error(message, self.get_row(index).line, column)

    def make_number_error(self, index: SupportsIndex, column: int, advice: str) -> InputError:
        line, cells = self.get_row(index)
        if len(cells) < self.width:
            return self.make_error(f"only {len(cells)} of the header's {self.width} cells. {advice}", line)
        shown = shorten(cells[column], 40, placeholder="...")
        message = f'"{shown}" is not a number' if shown else "the cell is empty"
        return self.make_error(f"{message}. {advice}", line, column)

    def _split_rows(self, file: TextIO) -> Iterator[TextRow]:
        start = 1
        lines: list[str] = []  # Of the current row: a quoted cell can span several.

        def read_lines() -> Iterator[str]:
            while line := file.readline(MAX_LINE_LENGTH + 1):
                if len(line) > MAX_LINE_LENGTH:
                    raise self.make_error(f"longer than the limit of {MAX_LINE_LENGTH:,} characters.", start)
                lines.append(line)
                yield line.removeprefix("\ufeff")

        try:
            for raw in csv.reader(read_lines(), delimiter=self.separator, skipinitialspace=True):
                if len(lines) > 1:  # A stray quote would swallow rows, so here the quoting must be exact.
                    next(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
                if any(cells := list(map(str.strip, raw))):
                    yield TextRow(start, cells)
                start += len(lines)
                lines.clear()
        except csv.Error as error:
            message = f"a quote is not closed, or a cell is too long ({error}). Fix the cell."
            raise self.make_error(message, start) from error


def normalize_name(name: str) -> str:
    """A column name without its letter case and stray spaces."""
    return " ".join(name.split()).casefold()


def open_delimited_file(path: Path, target: str) -> DelimitedFile:
    """Work out the layout of a file from its first rows. A header that names `target` is preferred."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: a directory or a pipe, not a file. Name a CSV or TSV file.")
    encoding = _detect_file_encoding(path)
    sheets = [DelimitedFile(path, encoding, separator, TextRow(0, [])) for separator in SEPARATORS]
    source = max(sheets, key=lambda source: _score_separator(source, target))
    source = replace(source, header=_find_header(source, target))
    if not source.head:
        raise source.make_error("no rows below the column names. Add the data.", source.header.line)
    return source


def _detect_file_encoding(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 10**9} GB. Use a sample of it.")
    with path.open("rb") as file:
        encoding = detect_encoding(file.read(HEAD_BYTES + 4), HEAD_BYTES)  # A character has up to 4 bytes.
    if encoding is None:
        raise InputError(f"{path}: not Unicode or Windows-1252 text. Unpack it, or save it as CSV (UTF-8).")
    return encoding


def _contains_target(row: TextRow, target: str) -> bool:
    return row.nonempty_count > 1 and normalize_name(target) in map(normalize_name, row.cells)


def _score_separator(source: DelimitedFile, target: str) -> tuple[bool, int, int]:
    head: list[TextRow] = []
    with suppress(InputError):  # The wrong separator causes quoting errors.
        head.extend(islice(source.iter_rows(), HEAD_ROWS))
    return (
        any(_contains_target(row, target) for row in head),
        sum(row.number_count > 1 for row in head),
        sum(row.nonempty_count > 1 for row in head),
    )


def _find_header(source: DelimitedFile, target: str) -> TextRow:
    """The header row. Only a title may precede it, never a full row of data."""
    if not source.head:
        raise source.make_error("the file is empty. It needs a row of column names, then rows of numbers.")
    if not (head := [row for row in source.head if row.nonempty_count > 1]):
        raise source.make_error(
            f"no table in the first {HEAD_ROWS} rows. "
            "It needs two or more columns, separated by commas, semicolons, tabs or bars."
        )
    modal_count = mode(row.nonempty_count for row in reversed(head))
    is_data = [row.number_count > 1 and row.nonempty_count >= modal_count for row in head]
    first = is_data.index(True) if any(is_data) else len(head)
    candidates = [row for row in head[: first + 1] if row.number_count < row.nonempty_count]
    if not candidates:
        raise source.make_error("numbers where the column names should be. Add a header.", head[0].line)
    return max(
        candidates, key=lambda row: (_contains_target(row, target), row.nonempty_count - row.number_count)
    )
