"""`formulations export`."""

from pathlib import Path
from typing import Any

import click

from formulations.cli.options import instance_options, select_explicit_options
from formulations.errors import InputError
from formulations.escaping import escape_control_characters


@click.command()
@click.argument("targets", metavar="[MODELS.PY] FORMULATION", nargs=-1, required=True)
@instance_options
@click.option(
    "--solver", metavar="RECIPE", default="highs", help="Write the model after this recipe's rewrites."
)
@click.option(
    "--out", metavar="FILE", type=click.Path(path_type=Path), required=True, help="A .lp or .mps file."
)
def export(targets: tuple[str, ...], solver: str, out: Path, **options: Any) -> None:
    """Write one formulation on one instance as an LP or MPS file.

    \b
      formulations export lad-dual -m 500 -n 20 --out dual.lp
      formulations export models.py facility-weak --out weak.mps
      formulations export models.py facility-weak --solver auto --out strong.lp
    """
    from formulations.frontends.files.export import require_writable, write_model
    from formulations.results.serialization import wrap_write_errors
    from formulations.rewrites.recipe import Recipe
    from formulations.rewrites.rewritten_model import rewrite_model
    from formulations.runner.case import Case, get_single_job
    from formulations.study.plan import make_plan
    from formulations.study.settings import make_study
    from formulations.tracebacks import format_user_error

    recipe = Recipe.parse(solver)
    recipe.create_solver()  # rejects an unknown solver name
    with wrap_write_errors(out):
        require_writable(out)
    plan = make_plan(make_study(targets, select_explicit_options(options)))
    job = get_single_job(plan)
    try:
        model = Case.from_job(job).model
    except Exception as error:
        raise InputError(f"{job.formulations[0]}: {format_user_error(error)}") from error
    rewritten = rewrite_model(model.program, model.names, recipe)
    with wrap_write_errors(out):
        notes = write_model(rewritten, out)
    size = "{:,} rows, {:,} columns, {:,} nonzeros".format(*rewritten.program.size)
    for finding in rewritten.findings:
        click.echo(escape_control_characters(finding))
    click.echo(f"Wrote {escape_control_characters(str(out))}: {size}.")
    for note in (*plan.notes, *notes):
        click.echo(escape_control_characters(note), err=True)
