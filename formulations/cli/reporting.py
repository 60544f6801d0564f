"""`formulations report` and `formulations compare`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from formulations.escaping import escape_control_characters

if TYPE_CHECKING:
    from formulations.results.results import StoredResults

DIRECTORY = click.Path(path_type=Path)


@click.command()
@click.argument("directory", metavar="DIR", type=DIRECTORY)
def report(directory: Path) -> int:
    """Rebuild the reports of a results directory from its stored trials."""
    from formulations.reports.files import write_reports
    from formulations.results.results import StoredResults

    results = StoredResults(directory)
    write_reports(results)
    return print_summary(results)


@click.command()
@click.argument("old", type=DIRECTORY)
@click.argument("new", type=DIRECTORY)
@click.option(
    "--fail-slower",
    metavar="PERCENT",
    type=click.FloatRange(min=0),
    help="Exit with 1 if a cell is this much slower beyond the noise, is unsolved, or has another optimum.",
)
def compare(old: Path, new: Path, fail_slower: float | None) -> int:
    """Show what got faster or slower between two results directories."""
    from formulations.reports import render
    from formulations.reports.comparison import Comparison
    from formulations.results.results import StoredResults

    if fail_slower is not None and math.isnan(fail_slower):
        raise click.BadParameter("nan is not a percentage.", param_hint="--fail-slower")
    comparison = Comparison(StoredResults(old), StoredResults(new), fail_slower)
    render.print_blocks(comparison.build_document())
    return 1 if comparison.regressions else 0


def print_summary(results: StoredResults) -> int:
    """Print the results in brief, and return the exit status."""
    from formulations.reports import layout, render

    render.print_blocks(layout.build_brief_report(results))
    click.echo(f"\nFull report: {escape_control_characters(str(results.path / 'report.html'))}")
    return 0 if results.ok else 1
