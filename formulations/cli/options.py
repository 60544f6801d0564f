"""Options that several commands share."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import click
from click.core import ParameterSource

Decorator = Callable[[Any], Any]


def parse_comma_list(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> tuple[str, ...] | None:
    """Read `A,B` as its items."""
    return None if text is None else tuple(item.strip() for item in text.split(","))


def combine_options(*options: Decorator) -> Decorator:
    """One decorator for several options, which `--help` lists in this order."""
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def _parse_parameters(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Any]:
    values: dict[str, list[str]] = {}
    for text in texts:
        key, _, listed = text.partition("=")
        if not (key.strip() and listed.strip()):
            raise click.BadParameter(f"{text!r} is not of the form KEY=V1,V2.")
        values.setdefault(key.strip(), []).extend(parse_comma_list(_context, _option, listed) or ())
    return values


list_option = partial(click.option, callback=parse_comma_list)

table_options = combine_options(
    click.option("--target", metavar="COLUMN", help="The column to predict."),
    list_option("--features", metavar="A,B", help="Predictors [default: the rest]."),
    click.option("--drop-missing", is_flag=True, help="Drop rows with an empty or non-numeric cell."),
    click.option("--intercept/--no-intercept", default=True, help="Fit an intercept [default: yes]."),
)

instance_options = combine_options(
    list_option("-m", metavar="M1,M2", help="Rows of synthetic data [default: 5000]."),
    list_option("-n", metavar="N1,N2", help="Its columns [default: 100]."),
    list_option("--seeds", "--seed", metavar="S1,S2", help="Its seeds [default: 0]."),
    click.option(
        "--param",
        "params",
        metavar="KEY=V1,V2",
        multiple=True,
        callback=_parse_parameters,
        help="Any keyword of the instance function, such as noise=cauchy. Repeatable.",
    ),
    click.option("--script-args", metavar='"A B"', help="The command-line arguments of a script."),
    click.option("--data", metavar="FILE", help="A CSV or TSV table instead of synthetic data."),
    table_options,
)

memory_option = click.option(
    "--memory-limit", metavar="MB", help="For each process [default: 90% of the machine's]."
)

solving_options = combine_options(
    click.option("--tolerance", metavar="X", help="Of the checks, relative to the data [default: 1e-6]."),
    click.option("--mip-gap", metavar="X", help="Stop at |objective - bound| / |objective| [default: 1e-4]."),
    click.option("--threads", metavar="N", help="For each solve [default: 1]."),
)


def select_explicit_options(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were on the command line. A default must not override a study file."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in options.items() if source(name) != ParameterSource.DEFAULT}
