"""`formulations diagnose`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from formulations.cli.options import instance_options, select_explicit_options
from formulations.redaction import find_secrets, register_secrets
from formulations.tracebacks import wrap_user_errors


@click.command()
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@instance_options
@click.option("--time-limit", metavar="SECONDS", help="For all solves together [default: 300].")
@click.option("--tolerance", metavar="X", help="Of the checks, relative to the data [default: 1e-6].")
@click.option("--threads", metavar="N", help="For each solve [default: 1].")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every member of each conflict.")
def diagnose(targets: tuple[str, ...], as_json: bool, **options: Any) -> int:
    """Find out why one model is infeasible or unbounded, and what would repair it.

    \b
      formulations diagnose model.lp
      formulations diagnose plan.py --json

    Exit status: 0 if the model was shown to be infeasible, unbounded or feasible; 1 if it was not.
    """
    from formulations import diagnosis
    from formulations.results.serialization import wrap_write_errors

    register_secrets(*find_secrets("", options))
    # The user's code runs in this process, and what it prints would corrupt the JSON.
    with wrap_user_errors(), redirect_stdout(sys.stderr):
        result = diagnosis.diagnose(targets, **select_explicit_options(options))
    with wrap_write_errors(Path("standard output")):
        click.echo(json.dumps(result.to_dict(), indent=1) if as_json else str(result))
    return int(result.status == "unknown")
