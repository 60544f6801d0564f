"""Numbers as they are written in a sentence."""


def format_number(value: float, significant: int = 6) -> str:
    """Format `value` with thousands separators, in exponent notation only if very large or small."""
    rounded = float(f"{value + 0.0:.{significant}g}")
    return f"{rounded:,.{max(significant, 9)}g}"


def format_plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
