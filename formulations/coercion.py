"""Type conversion of values from flags, study files and solver options."""

import math
from contextlib import suppress
from typing import Any

import click

from formulations.errors import InputError

PARSERS: dict[type, tuple[click.ParamType, str]] = {
    int: (click.INT, "an integer"),
    float: (click.FLOAT, "a number"),
    bool: (click.BOOL, "true or false"),
}


def coerce_value(
    name: str, value: Any, value_type: type, minimum: float = -math.inf, maximum: float = math.inf
) -> Any:
    """Convert `value` to `value_type`, from `minimum` to `maximum`. `1e3` is a valid int."""
    parse, noun = PARSERS[value_type]
    text = str(value)
    with suppress(click.BadParameter):
        if value_type is int and not text.isdigit() and (number := click.FLOAT(text)).is_integer():
            text = f"{number:.0f}"
        if minimum <= (typed := parse(text)) <= maximum:
            return typed
    limits = f" from {minimum:g} to {maximum:g}" if math.isfinite(minimum) else ""
    raise InputError(f"{name} must be {noun}{limits}, not {value!r}.")


def infer_value(text: str) -> int | float | str:
    """Convert `text` to an int or a float if it is one. For values without a declared type."""
    for value_type in (int, float):
        with suppress(click.BadParameter):
            return PARSERS[value_type][0](text)
    return str(text)
