"""Formatting of numbers and lists for reports."""

import math
from collections.abc import Iterable


def format_significant(value: float, significant: int = 3) -> str:
    """Round `value` to `significant` digits, without exponent notation."""
    if not value or not math.isfinite(value):
        return f"{value:g}"
    rounded = float(f"{value:.{significant}g}")
    return f"{rounded:,.{max(significant - 1 - math.floor(math.log10(abs(rounded))), 0)}f}"


def format_seconds(value: float | None) -> str:
    if value is None:
        return ""
    if value < 1e-4:
        return f"{format_significant(value * 1e6)} µs"
    return f"{format_significant(value * 1e3)} ms" if value < 0.9995 else f"{format_significant(value)} s"


def format_ratio(ratio: float) -> str:
    return f"{format_significant(ratio, 3 if 0.995 <= ratio < 1.995 else 2)}x"


def format_percent(fraction: float | None) -> str:
    if fraction is None:
        return ""
    return "0%" if abs(fraction) < 5e-7 else f"{format_significant(100 * fraction, 2)}%"


def format_count(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def format_mean_count(value: float | None) -> str:
    """A mean of counts, with decimals where rounding to an integer would show in a ratio."""
    if value and value < 100 and abs(value - round(value)) > 0.005:
        return format_significant(value)
    return format_count(value)


def format_objective(value: float | None) -> str:
    return "" if value is None else f"{value + 0.0:.10g}"


def format_list(items: Iterable[str], max_count: int = 6) -> str:
    """Join the distinct `items` as `a, b and c`, truncated to `max_count` entries."""
    names = list(dict.fromkeys(items))
    if len(names) > max_count:
        names[max_count - 1 :] = [f"{len(names) - max_count + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
