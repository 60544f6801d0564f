"""`formulations tune`."""

import json
from typing import TYPE_CHECKING, Any

import click

from formulations.cli.options import instance_options, memory_option, select_explicit_options, solving_options
from formulations.escaping import escape_control_characters
from formulations.reports.progress import show_progress_bar

if TYPE_CHECKING:
    from formulations.tuning.result import TuningResult

# Without a terminal, about this many lines of progress are printed over the whole budget.
PROGRESS_LINE_COUNT = 10


@click.command()
@click.argument("targets", metavar="TARGET...", nargs=-1, required=True)
@instance_options
@click.option(
    "--solver",
    "solvers",
    metavar="NAME[:KEY=VALUE,...]",
    multiple=True,
    help="A solver to tune. Repeatable; the first is the baseline [default: the included ones].",
)
@click.option("--budget", metavar="SECONDS", help="For the whole run, which may end sooner [default: 300].")
@click.option("--time-limit", metavar="SECONDS", help="For each solve [default: a third of the budget].")
@memory_option
@solving_options
@click.option("--out", metavar="DIR", help="The output directory; resumes it [default: new, in results/].")
@click.option("--json", "as_json", is_flag=True, help="Print the finding as JSON.")
@click.pass_obj
def tune(command: str, targets: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Find a faster way to solve a model: rewrites, a method and options.

    A TARGET is any that bench takes. The winner is confirmed on fresh runs, and every answer is verified on
    the model as written. Ctrl-C gives the best so far.

    \b
      formulations tune model.mps
      formulations tune lad-bounding -m 2000 -n 40
      formulations tune model.py --solver cbc --budget 60
    """
    from formulations.api import TuningInterrupted, run_tuning

    def print_result(result: TuningResult) -> None:
        click.echo(json.dumps(result.convert_to_json(), indent=2) if as_json else str(result))

    logged_steps: set[int] = set()

    def log_progress(message: str, fraction: float) -> None:
        if (step := int(fraction * PROGRESS_LINE_COUNT)) not in logged_steps:
            logged_steps.add(step)
            click.echo(escape_control_characters(message), err=True)

    try:
        with show_progress_bar() as bar:
            result = run_tuning(targets, select_explicit_options(options), command, bar or log_progress)
    except TuningInterrupted as interrupt:
        print_result(interrupt.tuning)
        raise
    print_result(result)
