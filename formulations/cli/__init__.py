"""The `formulations` command. Commands import their work when they run, so that `--help` is instant."""

import atexit
import gc
import io
import shlex
import signal
import sys
from collections.abc import Sequence

import click

from formulations.cli.bench import bench
from formulations.cli.diagnose import diagnose
from formulations.cli.export import export
from formulations.cli.fit import fit
from formulations.cli.listing import list_
from formulations.cli.reporting import compare, report
from formulations.cli.solve import solve
from formulations.cli.tune import tune
from formulations.errors import FormulationsError, InputError
from formulations.escaping import escape_control_characters
from formulations.redaction import redact_argument

EXIT_INTERRUPTED = 130


@click.group(
    commands=[bench, tune, solve, diagnose, report, compare, export, fit, list_],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="lp-formulations", prog_name="formulations")
def cli() -> None:
    """Find out which of several equivalent LP or MILP formulations is fastest, and why.

    \b
      formulations bench -m 500 -n 20     the eight built-in regression models
      formulations bench models.py        your own Pyomo, PuLP, linopy or CVXPY models
      formulations tune model.mps         a faster way to solve one model
      formulations diagnose model.mps     why a model is infeasible or unbounded

    Exit status: 0 if all is well; 1 if a trial crashed, an answer was wrong or a gate failed; 2 for a
    wrong call or unusable input.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and turn each expected failure into one message and an exit status."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch queue's stop is a Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a name that the terminal cannot show is no error
    # Collections that walk the libraries, as they load and again at exit, cost a short command a fifth.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    argv = sys.argv[1:] if arguments is None else arguments
    command = shlex.join(["formulations", *map(redact_argument, argv)])
    try:
        return cli.main(argv, "formulations", standalone_mode=False, obj=command) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except FormulationsError as error:
        click.echo(f"Error: {escape_control_characters(str(error))}", err=True)
        return 2 if isinstance(error, InputError) else 1
    except click.Abort:
        return EXIT_INTERRUPTED
