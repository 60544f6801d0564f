"""The sections of the brief and the full report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from formulations.number_format import format_plural
from formulations.reports import tables
from formulations.reports.blocks import Block, BulletList, FigureBlock, Heading, Paragraph, TableBlock
from formulations.reports.formatting import format_objective
from formulations.reports.render import measure_height
from formulations.reports.sentences import diagnoses, notices
from formulations.reports.sentences.explanations import explain_ranking
from formulations.reports.sentences.headlines import build_headlines, describe_job_count
from formulations.results.aggregation import SHIFT_S
from formulations.results.ranking import MIN_EFFECT_RATIO
from formulations.results.results import StoredResults
from formulations.results.summary import Ranking

# The brief report fits about one terminal screen.
BRIEF_LINES, BRIEF_WIDTH = 57, 80
MAX_NOTICES = 20
# By decreasing detail: maximum table rows, maximum sentences, and whether each instance has a table.
DETAIL_LEVELS = ((20, 3, True), (16, 3, False), (10, 2, False), (6, 1, False), (3, 1, False))


def build_brief_report(results: StoredResults) -> list[Block]:
    """Return the most detailed report that fits in BRIEF_LINES, for a terminal or a notebook."""
    for rows, max_sentences, per_instance in DETAIL_LEVELS:
        if per_instance and sum(map(len, results.overall.values())) > BRIEF_LINES / 6:
            continue
        blocks = list(_build_brief_blocks(results, max_sentences, per_instance))
        blocks = [_truncate_table(block, rows) for block in blocks]
        heights = [measure_height(block, BRIEF_WIDTH) for block in blocks[:BRIEF_LINES]]
        if sum(heights) <= BRIEF_LINES and len(blocks) <= BRIEF_LINES:
            return blocks
    block_count = sum(total < BRIEF_LINES for total in accumulate(heights))
    return [*blocks[: max(block_count, 1)], Paragraph("The full report has the rest.")]


def build_full_report(results: StoredResults, figures: Mapping[str, Sequence[FigureBlock]]) -> list[Block]:
    """Return the blocks of report.md and report.html. `figures` is keyed by problem."""
    blocks: list[Block] = [Heading("Formulation benchmark", 1), *_build_summary(results, MAX_NOTICES)]
    blocks.append(BulletList(diagnoses.build_remarks(results) + notices.build_notes(results, MAX_NOTICES)))
    for problem, rankings in results.overall.items():
        details = [block for ranking in rankings for block in _build_instance_section(results, ranking)]
        overview = [*_build_aggregate_section(results, problem, wide=True), *figures[problem]]
        blocks += [Heading(problem, 2), *(details + overview if len(rankings) == 1 else overview + details)]
    return [*blocks, *_build_method_section(results)]


def _build_summary(results: StoredResults, max_alerts: int) -> Iterator[Block]:
    yield from (Paragraph(alert, "alert") for alert in notices.build_alerts(results, max_alerts))
    yield from (Paragraph(headline, "finding") for headline in build_headlines(results))


def _build_brief_blocks(results: StoredResults, max_sentences: int, per_instance: bool) -> Iterator[Block]:
    yield from _build_summary(results, max_sentences)
    for problem, rankings in results.overall.items():
        if len(rankings) > 1:
            yield from _build_aggregate_section(results, problem, wide=False, by_instance=not per_instance)
        for ranking in rankings if per_instance or len(rankings) == 1 else ():
            yield from (*_build_ranking_blocks(ranking, wide=False), *_describe_verification(ranking))
            # Work counts are comparable only within one solver, so use the winner's solver.
            solver_ranking = results.get_solver_rankings(ranking)[0]
            prefix = f"On {solver_ranking.solver}, " * (not ranking.solver)
            yield BulletList([prefix + text for text in explain_ranking(solver_ranking)[:max_sentences]])
            if ranking.is_mip:
                yield tables.build_search_table(ranking, wide=False)
    notes = notices.build_notes(results, max_sentences)
    yield BulletList(diagnoses.build_remarks(results)[:max_sentences] + notes[: 2 * max_sentences])


def _build_instance_section(results: StoredResults, overall: Ranking) -> Iterator[Block]:
    rankings = [overall] if overall.formulation else results.get_solver_rankings(overall)
    if len(rankings) > 1:
        yield from _build_ranking_blocks(overall, wide=True)
    for ranking in rankings:
        yield from (*_build_ranking_blocks(ranking, wide=True), *_describe_verification(ranking))
        yield from (BulletList(explain_ranking(ranking)), tables.build_effort_table(ranking))
        if ranking.is_mip:
            yield tables.build_search_table(ranking, wide=True)
    yield from diagnoses.build_details(results, overall.problem, overall.instance)


def _build_ranking_blocks(ranking: Ranking, wide: bool) -> Iterator[Block]:
    instance = "" if ranking.instance == "default" else f", {ranking.instance}"
    yield Heading(f"{ranking.problem} on {ranking.solver or 'all solvers'}{instance}", 3)
    yield tables.build_ranking_table(ranking, wide)


def _describe_verification(ranking: Ranking) -> Iterator[Block]:
    """State what is verified of the optimum. Unlike LP duals, a MIP bound cannot be checked."""
    if not (verified := [cell for cell in ranking.cells if cell.finished and not cell.is_disputed]):
        return
    value = format_objective(verified[0].compute_median("objective"))
    optimum = f"objective {value}" if ranking.seed_count == 1 else f"on {ranking.seed_count} seeds"
    prefix = f"{len(verified)} of {len(ranking.cells)} "
    prefix += "finished and " * (len(verified) < len(ranking.cells))
    if not ranking.is_mip or len(verified) > 1 or verified[0].agrees:
        yield Paragraph(f"{prefix}verified, {optimum}.")
    else:
        basis = "bound" if verified[0].get_values("bound") else "word"
        yield Paragraph(f"{prefix}feasible, and optimal by the solver's {basis}, {optimum}.")


def _build_aggregate_section(
    results: StoredResults, problem: str, wide: bool, by_instance: bool = True
) -> Iterator[Block]:
    rankings, limit = results.overall[problem], results.study.time_limit
    if scores := results.aggregate_scores[problem]:
        yield Heading(f"{problem} across {describe_job_count(results, problem)}", 3)
        yield tables.build_aggregate_table(scores, wide)
        method = f"Geometric means with a shift of {SHIFT_S:g} s. "
        method += f"A failure is charged at the limit of {limit:g} s."
        if len({len(score.penalized_times) for score in scores}) > 1:
            method += " Each leaves out the instances that it cannot take, and so does its ratio."
        yield Paragraph(method)
    if by_instance and len(rankings) > 1:
        yield from (Heading(f"{problem} by instance", 3), tables.build_instance_table(rankings))


def _truncate_table(block: Block, max_rows: int) -> Block:
    if not isinstance(block, TableBlock) or len(block.rows) <= max_rows + 1:
        return block
    rest = [f"({len(block.rows) - max_rows:,} more)", *[""] * (len(block.header) - 1)]
    return replace(block, rows=[*block.rows[:max_rows], rest])


def _build_method_section(results: StoredResults) -> Iterator[Block]:
    run, study = results.run, results.study
    yield Heading("How this was measured", 2)
    method = (
        "Solve is the time inside the solver, from a cold start: the median of the repeats, and the "
        "geometric mean over several seeds. Ratio divides it by the best. Total adds building, compiling "
        f"and loading the model. Each answer was checked to {study.tolerance:g}, relative to the scale of "
        f"the data. Slower means at least {MIN_EFFECT_RATIO - 1:.0%} behind the best and beyond the noise, "
        "and > marks a lower bound. The 95% holds for all the intervals of a table together."
    )
    if any(trial.is_mip for trial in results.records):
        if study.shuffle is not False:
            method += " Each repeat of an integer model had a new order of rows and columns"
            method += " and a new solver seed."
        method += (
            " An integer model's times, nodes and iterations are geometric means of its repeats. "
            "Variability (performance variability) is its slowest repeat over its fastest."
        )
    yield Paragraph(method)
    trial_count = sum(len(cell.trials) for cell in results.cells)
    superseded_count = len(results.records) - trial_count
    superseded = f", and {superseded_count:,} that were cut off and run again" * bool(superseded_count)
    facts = {
        "command": run.command,
        "started": run.started,
        "trials": f"{trial_count:,}, on {format_plural(study.threads, 'thread')} each{superseded}",
        "machine": "{processor}, {cores} cores, {memory_gb} GB, {system}".format_map(run.machine),
        "software": ", ".join(f"{name} {version}" for name, version in run.packages.items()),
        "solvers": ", ".join(f"{name} {info.get('version', '')}" for name, info in run.solvers.items()),
    }
    yield TableBlock(["fact", "value"], [list(fact) for fact in facts.items()], ("fact", "value"))
