"""Numbers as spreadsheets spell them, with either decimal mark."""

import math
import re

DECIMAL_MARKS = {".": "point", ",": "comma"}


def _compile_pattern(decimal: str, other: str) -> re.Pattern[str]:
    # Groups of two are the Indian lakh and crore. No grouped number starts with 0, so 0,125 is a fraction.
    grouped = rf"[1-9]\d{{0,2}}(?P<gap>[{other} '’\u00a0\u2009\u202f])(?:\d{{2,3}}(?P=gap))*\d{{3}}"
    digits = rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"[-+−]?(?:{digits})(?:[eE][-+]?\d+)?", re.ASCII)


_PATTERNS = {".": _compile_pattern(".", ","), ",": _compile_pattern(",", ".")}


def parse_number(cell: str, decimal: str) -> float | None:
    """The finite value of a cell where `decimal` is the decimal mark, or None if it has none."""
    if not (match := _PATTERNS[decimal].fullmatch(cell)):
        return None
    value = float(cell.replace(match["gap"] or " ", "").replace(decimal, ".").replace("−", "-"))
    return value if math.isfinite(value) else None


def parse_both_ways(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that gives it one: 1.5 has one reading, 1.500 has two."""
    return {decimal: value for decimal in DECIMAL_MARKS if (value := parse_number(cell, decimal)) is not None}
