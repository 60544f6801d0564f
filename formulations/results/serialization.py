"""Reading and writing the files of a results directory."""

import csv
import io
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec

from formulations.atomic_write import write_file_atomically
from formulations.errors import InputError, wrap_read_errors
from formulations.escaping import escape_cell, unescape_cell
from formulations.results.metadata import FORMAT_VERSION, RunMetadata
from formulations.results.trial import SEARCH_COLUMNS, Trial

RUN_FILE, TRIALS_FILE, PATTERNS_FILE = "run.json", "trials.csv", "patterns.json"
TRIAL_COLUMNS = [column.name for column in fields(Trial)]
# By format version. A column that an older format lacks reads as empty.
KNOWN_HEADERS = [[column for column in TRIAL_COLUMNS if column not in SEARCH_COLUMNS], TRIAL_COLUMNS]


def read_metadata(directory: Path) -> RunMetadata:
    if not (directory / RUN_FILE).is_file():
        reason = f"it has no {RUN_FILE}" if directory.is_dir() else "there is no such directory"
        raise InputError(f"{directory} is not a results directory: {reason}.")
    run = read_json(directory / RUN_FILE)
    version = run.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{directory} has results format {version}, which is newer than the format {FORMAT_VERSION} "
            "that this release reads. Upgrade lp-formulations to open it."
        )
    try:
        return msgspec.convert(run, RunMetadata)
    except msgspec.ValidationError as error:
        raise InputError(f"{directory / RUN_FILE} is invalid ({error}).") from error


def read_patterns(directory: Path) -> dict[str, Any]:
    return read_json(directory / PATTERNS_FILE) if (directory / PATTERNS_FILE).exists() else {}


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    if not isinstance(content, dict):
        raise InputError(f"Cannot read {path}: it does not hold a JSON object.")
    return content


def read_trials(directory: Path) -> tuple[list[Trial], int]:
    """Return the trials and their length in bytes, which excludes a truncated last row."""
    path = directory / TRIALS_FILE
    with wrap_read_errors(path):
        lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    reader = csv.reader((line.decode("utf-8-sig", errors="replace") for line in lines), strict=True)
    trials: list[Trial] = []
    header, complete_lines = None, 0
    try:
        for row in filter(any, reader):
            if header is None and row not in KNOWN_HEADERS:
                is_truncated = ",".join(TRIAL_COLUMNS).startswith(",".join(row))
                raise (csv.Error if is_truncated else ValueError)("these are not the columns of a trial")
            if header is not None:
                trials.append(_parse_trial(header, row))
            header, complete_lines = header or row, reader.line_num
    except (ValueError, csv.Error) as error:
        if isinstance(error, ValueError) or not _is_truncated_row(lines[complete_lines:]):
            raise InputError(
                f"{path}, line {complete_lines + 1}, is malformed ({error}). "
                "If a spreadsheet or an editor saved the file, restore the original."
            ) from error
    return trials, sum(map(len, lines[:complete_lines]))


def _parse_trial(header: list[str], row: list[str]) -> Trial:
    if len(row) < len(header):
        raise csv.Error(f"it has {len(row)} cells, not {len(header)}")
    cells = {column: unescape_cell(cell) for column, cell in zip(header, row, strict=True) if cell}
    return msgspec.convert(cells, Trial, strict=False)


def _is_truncated_row(lines: list[bytes]) -> bool:
    """Whether `lines` are a prefix of one row: each line break is quoted and ends no complete row."""
    quotes = accumulate(line.count(b'"') for line in lines)
    return all(
        quote_count % 2 and line.count(b",") < len(KNOWN_HEADERS[0]) - 1
        for line, quote_count in zip(lines, quotes, strict=True)
        if line.endswith((b"\r", b"\n")) and line.strip(b",\r\n")
    )


def serialize_trial(trial: Trial) -> list[Any]:
    return [getattr(trial, column) for column in TRIAL_COLUMNS]


def encode_csv(rows: Iterable[Iterable[Any]]) -> bytes:
    """Encode `rows` as CSV, escaping text that a spreadsheet would run as a formula."""
    buffer = io.StringIO()
    csv.writer(buffer).writerows([escape_cell(c) if isinstance(c, str) else c for c in row] for row in rows)
    return buffer.getvalue().encode(errors="backslashreplace")


@contextmanager
def wrap_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot write to {path}: {error.strerror or error}."
        if os.path.isfile(path / TRIALS_FILE):  # noqa: PTH113  (this one never raises)
            message += f" The finished trials are safe: the same command with --out {path} does what is left."
        raise InputError(message) from error


def write_json(path: Path, content: Any) -> None:
    write_file_atomically(path, (json.dumps(convert_to_json(content), indent=1) + "\n").encode())


def convert_to_json(content: Any) -> Any:
    """Convert `content` to the dictionaries and lists that JSON stores."""
    return json.loads(json.dumps(content, default=lambda x: vars(x) if is_dataclass(x) else str(x)))
