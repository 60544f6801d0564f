"""`formulations solve`."""

from pathlib import Path
from typing import Any

import click

from formulations.atomic_write import is_stream, write_file_atomically
from formulations.cli.options import instance_options, select_explicit_options, solving_options
from formulations.errors import InputError, NoOptimumError
from formulations.escaping import escape_control_characters
from formulations.redaction import find_secrets, redact_secrets, register_secrets
from formulations.tracebacks import format_user_error

HEADER = ["name", "value"]


@click.command()
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@instance_options
@click.option("--solver", "recipe", metavar="RECIPE", help="Such as dual+highs-ipx [default: auto].")
@click.option("--time-limit", metavar="SECONDS", help="[default: none]")
@click.option(
    "--allow-incumbent", is_flag=True, default=None, help="At a limit, write the best verified solution."
)
@click.option("--log", is_flag=True, default=None, help="Print the solver's log. Needs --out.")
@solving_options
@click.option(
    "--out", metavar="FILE", type=click.Path(path_type=Path), help="A CSV file [default: standard output]."
)
def solve(targets: tuple[str, ...], out: Path | None, **options: Any) -> None:
    """Solve one model, verify the answer, and write each variable's name and value.

    \b
      formulations solve model.mps --solver dual+highs-ipx --out solution.csv
    """
    from formulations.reports.formatting import format_objective, format_seconds
    from formulations.results.serialization import encode_csv, wrap_write_errors
    from formulations.solving import api

    if options["log"] and out is None:
        raise InputError("--log needs --out, because the log and the solution would share standard output.")
    is_file = False
    if out is not None:
        with wrap_write_errors(out):
            if is_file := not is_stream(out):
                _require_replaceable(out, encode_csv([HEADER]).strip())
    register_secrets(*find_secrets("", options))
    try:
        solved = api.solve(targets, **select_explicit_options(options))
    except NoOptimumError:
        raise
    except Exception as error:  # the user's code runs in this process, and a traceback would quote secrets
        raise InputError(redact_secrets(format_user_error(error))) from error
    if out is None:
        rows = [[escape_control_characters(name), value] for name, value in solved.values.items()]
        with wrap_write_errors(Path("standard output")):
            click.echo(encode_csv([HEADER, *rows]), nl=False)
    else:
        with wrap_write_errors(out):
            out.parent.mkdir(exist_ok=True)
            write_file_atomically(out, encode_csv([HEADER, *solved.values.items()]))
    for note in solved.notes:
        click.echo(escape_control_characters(note), err=True)
    for finding in solved.explanation.splitlines():
        click.echo(escape_control_characters(finding), err=not is_file)
    gap = "an unknown gap" if solved.gap is None else f"a gap of {solved.gap:.3g}"
    outcome = "Optimal and verified" if solved.status == "optimal" else f"Verified incumbent with {gap}"
    summary = (
        f"{outcome}: objective {format_objective(solved.objective)}, "
        f"by {solved.solver} in {format_seconds(solved.solve_s)}."
    )
    click.echo(escape_control_characters(summary + (f" Wrote {out}." if is_file else "")), err=not is_file)


def _require_replaceable(path: Path, header: bytes) -> None:
    """Refuse any file but an empty one or an earlier solution."""
    if path.exists():
        with path.open("rb") as file:
            if (first_line := file.readline(200)) and first_line.rstrip(b"\r\n") != header:
                raise InputError(f"{path} holds something else. Choose another --out, or delete it.")
