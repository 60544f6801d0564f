"""`formulations bench`."""

from typing import Any

import click

from formulations.cli.options import instance_options, memory_option, select_explicit_options, solving_options
from formulations.cli.reporting import print_summary
from formulations.reports.progress import show_progress_bar


@click.command()
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@instance_options
@click.option(
    "--solver",
    "solvers",
    metavar="NAME[:KEY=VALUE,...]",
    multiple=True,
    help="A solver and its options. Repeatable [default: highs].",
)
@click.option(
    "--repeats", metavar="N", help="Solves of each model [default: about 5; more if quick or close]."
)
@click.option("--time-limit", metavar="SECONDS", help="For each solve [default: 300].")
@memory_option
@solving_options
@click.option("--race", is_flag=True, help="Stop a solve once it is clearly beaten.")
@click.option(
    "--shuffle/--no-shuffle",
    default=None,
    help="A new order and solver seed for each repeat [default: for integer models].",
)
@click.option("--logs", is_flag=True, help="Keep each trial's solver log.")
@click.option("--scheduler", metavar="ADDRESS", help="Spread the study over a Dask cluster.")
@click.option("--out", metavar="DIR", help="The results directory; resumes it [default: new, in results/].")
@click.option("--dry-run", is_flag=True, help="Print the plan, and run nothing.")
@click.pass_obj
def bench(command: str, targets: tuple[str, ...], dry_run: bool, **options: Any) -> int:
    """Time formulations on solvers, verify every answer, and report.

    A TARGET is a model file (.mps, .lp), a directory of them, a script (.py, with any .dat files), a
    study file (.toml), or the name of a problem (lad) or formulation (lad-dual). The default is all eight LAD
    and Chebyshev formulations. Lists of values form a grid.

    \b
      formulations bench big_m.lp hull.mps
      formulations bench netlib/ --solver highs --solver highs-ipx
      formulations bench lad -m 1000,5000
      formulations bench --data sales.csv --target price
      formulations bench models.py --param customers=50,200 --seeds 0,1,2 --race
    """
    from formulations.api import StudyInterrupted, run_study
    from formulations.study.settings import make_study

    study = make_study(targets, select_explicit_options(options))
    if dry_run:
        from formulations.api import check_study
        from formulations.reports.dry_run import describe_plan
        from formulations.reports.render import print_blocks

        print_blocks(describe_plan(check_study(study)))
        return 0
    try:
        with show_progress_bar() as progress:
            results = run_study(study, command, progress)
    except StudyInterrupted as stop:
        print_summary(stop.results)
        raise
    return print_summary(results)
