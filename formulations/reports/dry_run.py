"""The description of a plan that `--dry-run` prints."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from formulations.number_format import format_plural
from formulations.reports.blocks import Block, BulletList, Heading, Paragraph
from formulations.reports.formatting import format_list

if TYPE_CHECKING:
    from formulations.study.plan import Plan

MAX_LISTED_ITEMS = 30


def describe_plan(plan: Plan) -> Iterator[Block]:
    config, study = plan.config, plan.design
    trials = format_plural(plan.solve_count * config.default_repeats, "trial")
    repeats = format_plural(config.default_repeats, "repeat")
    solves = format_plural(plan.solve_count, "solve")
    qualifier = "About " if config.repeats is None else "Up to " if config.race else ""
    size = f"{qualifier}{trials}: {repeats} of {solves}, each limited to {config.time_limit:g} s."
    if config.repeats is None:
        size += " A slow solve gets fewer repeats, and a quick or close one more."
    yield Paragraph(f"{size} Nothing was run.", "finding")
    yield BulletList([f"solvers: {format_list(plan.solvers, MAX_LISTED_ITEMS)}", *plan.notes])
    jobs = Counter(job.problem for job in plan.jobs)
    for problem, instances in study.instances.items():
        seeds = study.seeds[: jobs[problem] // len(instances)]
        labels = [f"({label})" for label in instances]
        lists = {"formulations": study.formulations[problem], "seeds": list(map(str, seeds))}
        lists[format_plural(len(instances), "instance")] = labels
        yield Heading(problem, 2)
        yield BulletList([f"{name}: {format_list(items, MAX_LISTED_ITEMS)}" for name, items in lists.items()])
