"""`formulations list`."""

import inspect

import click


@click.command("list")
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
def list_(targets: tuple[str, ...]) -> None:
    """List problems, formulations and solvers, and whether each can run here.

    With a file of your own models as TARGET, list the problems in it.
    """
    from formulations.reports.blocks import Block, Heading, Paragraph, TableBlock
    from formulations.reports.render import print_blocks
    from formulations.rewrites.registry import REWRITES
    from formulations.solvers.registry import check_availability
    from formulations.study.parameters import InstanceSignature, format_parameter
    from formulations.study.targets import classify_targets, select_targets

    blocks: list[Block] = []
    for target in select_targets(classify_targets(targets)):
        problem, keywords = target.problem, InstanceSignature.from_function(target.problem.instance)
        factories = {name: problem.formulations[name] for name in target.formulations}
        summaries = {
            name: (inspect.isfunction(f) and inspect.getdoc(f)) or "" for name, f in factories.items()
        }
        rows = [{"formulation": name, "idea": doc.partition("\n")[0]} for name, doc in summaries.items()]
        defaults = {name: f"={format_parameter(name, value)}" for name, value in keywords.defaults.items()}
        parameters = ", ".join(name + defaults.get(name, "") for name in keywords.types)
        blocks += [
            Heading(problem.name, 2),
            TableBlock.from_records(rows, *rows[0]),
            Paragraph(f"--param: {parameters or 'none'}"),
        ]
    rows = [{"solver": name, "here": state} for name, state in check_availability().items()]
    blocks += [Heading("Solvers", 2), TableBlock.from_records(rows, *rows[0])]
    blocks.append(Paragraph("Any other solver that Pyomo knows can be named too."))
    rows = [{"rewrite": name, "what it does": rewrite.summary} for name, rewrite in REWRITES.items()]
    blocks += [Heading("Rewrites", 2), TableBlock.from_records(rows, *rows[0])]
    print_blocks([*blocks, Paragraph("They go before any solver, as in --solver dual+highs-ipx.")])
