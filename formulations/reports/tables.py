"""The tables of a report."""

from collections.abc import Sequence
from statistics import median

from formulations.core.solution import Status
from formulations.reports.blocks import TableBlock
from formulations.reports.formatting import (
    format_count,
    format_mean_count,
    format_objective,
    format_percent,
    format_ratio,
    format_seconds,
)
from formulations.reports.sentences.explanations import compute_gap_to_best
from formulations.results.aggregation import AggregateScore
from formulations.results.ranking import CLOCK_RESOLUTION_S, Ratio
from formulations.results.summary import Cell, Ranking
from formulations.results.trial import PRESOLVED_COLUMNS

TEXT_COLUMNS = ("formulation", "solver", "verdict", "instance", "best", "note")
# The columns of the search table that fit in a terminal.
NARROW_SOLVED_COLUMNS = ("relaxation gap", "root gap", "nodes", "best found", "variability")
NARROW_STOPPED_COLUMNS = ("root gap", "incumbent", "bound", "gap", "nodes", "variability")


def build_ranking_table(ranking: Ranking, wide: bool) -> TableBlock:
    """Sizes, times and verdicts. The narrow form fits in 80 columns; the wide one leads with the result."""
    rows, objective_header = [], "median objective" if ranking.seed_count > 1 else "objective"
    for cell in ranking.cells:
        sizes = {name: format_count(cell.compute_median(name)) for name in ("rows", "columns", "nonzeros")}
        result = {
            "solve": format_solve_time(cell),
            "total": _mark_lower_bound(cell, format_seconds(cell.add_other_phases(cell.typical_solve_s))),
            "ratio": _mark_lower_bound(cell, format_ratio(cell.ratio.value)) if cell.ratio else "",
            "verdict": cell.verdict or format_status(cell),
        }
        verification = {
            objective_header: format_objective(cell.compute_median("objective")),
            "verified solves": f"{sum(trial.verified for trial in cell.trials)} of {len(cell.trials)}",
        }
        interval = {"95% interval": _format_interval(cell.ratio)}
        narrow = sizes | result if ranking.solver else result | (interval if ranking.formulation else {})
        rows.append(result | interval | sizes | verification if wide else narrow)
    return _build_cell_table(ranking, rows)


def build_effort_table(ranking: Ranking) -> TableBlock:
    """Presolved sizes, coefficient ranges, iterations and memory."""
    rows = []
    for cell in ranking.cells:
        presolved = [cell.compute_median(name) for name in PRESOLVED_COLUMNS]
        smallest, largest = cell.compute_median("coefficient_min"), cell.compute_median("coefficient_max")
        times = cell.get_values("solve_s")
        row = {
            "after presolve": "" if None in presolved else "{:,} x {:,}".format(*presolved),
            "nonzeros left": format_count(presolved[2]),
            "coefficients": "" if smallest is None else f"{smallest:.3g} to {largest:.3g}",
            "iterations": _format_steps(cell, "iterations"),
            "per iteration": _format_seconds_per_step(cell, "iterations"),
            "solve range": " to ".join(map(format_seconds, (min(times), max(times)))) if times[1:] else "",
            "peak MB": format_count(max(cell.get_values("peak_memory_mb"), default=None)),
        }
        rows.append(row)
    return _build_cell_table(ranking, rows)


def build_search_table(ranking: Ranking, wide: bool) -> TableBlock:
    """The bounds, incumbents, nodes and performance variability of integer models."""
    rows, any_stopped = [], any(cell.worst.stopped for cell in ranking.cells)
    narrow = NARROW_STOPPED_COLUMNS if any_stopped else NARROW_SOLVED_COLUMNS
    for cell in ranking.cells:
        row = {
            "relaxation": _format_short(cell.compute_median("relaxation")),
            "relaxation gap": format_percent(compute_gap_to_best(ranking, cell)),
            "root bound": _format_short(cell.compute_median("root_bound")),
            "root gap": format_percent(compute_gap_to_best(ranking, cell, "root_bound")),
            "incumbent": _format_short(cell.compute_median("objective")),
            "bound": _format_short(cell.compute_median("bound")),
            "gap": format_percent(cell.compute_median("gap")),
            "nodes": _format_steps(cell, "nodes"),
            "per node": _format_seconds_per_step(cell, "nodes"),
            "first found": format_seconds(cell.average_column("first_incumbent_s", CLOCK_RESOLUTION_S)),
            "best found": format_seconds(cell.average_column("best_incumbent_s", CLOCK_RESOLUTION_S)),
            "variability": _format_variability(cell),
        }
        rows.append(row if wide else {name: row[name] for name in narrow})
    return _build_cell_table(ranking, rows)


def build_aggregate_table(scores: Sequence[AggregateScore], wide: bool) -> TableBlock:
    one_formulation = len({score.formulation for score in scores}) == 1
    job_count = len({job for score in scores for job in score.penalized_times})
    rows = [
        {
            "formulation": "" if one_formulation else score.formulation,
            "solver": score.solver,
            "solved": f"{len(score.solved):,} of {job_count:,}",
            "left out": format_count(job_count - len(score.penalized_times) or None),
            "mean": "> " * score.bounded + format_seconds(score.mean_s),
            "ratio": "> " * (score.bounded and score is not scores[0]) + format_ratio(score.ratio.value),
            "95% interval": _format_interval(score.ratio) * (wide or one_formulation),
            "on shared instances": _format_shared_means(score, scores[0]),
        }
        for score in scores
    ]
    return TableBlock.from_records(rows, *TEXT_COLUMNS)


def _format_shared_means(score: AggregateScore, leader: AggregateScore) -> str:
    """Format the two means of `score.ratio`, or nothing if both cover the same instances."""
    if score.penalized_times.keys() == leader.penalized_times.keys():
        return ""
    means = score.compute_shared_mean(leader), leader.compute_shared_mean(score)
    return " / ".join(map(format_seconds, means))


def build_instance_table(rankings: Sequence[Ranking]) -> TableBlock:
    """The best of each instance, and its lead over the next."""
    rows = []
    for ranking in rankings:
        first, leads = ranking.cells[0], [(c.ratio.value, c) for c in ranking.cells[1:] if c.ratio]
        lead, competitor = min(leads, key=lambda each: each[0], default=(1.0, None))
        row = {
            "instance": ranking.instance,
            "best": ranking.format_label(first) if ranking.best and len(ranking.cells) > 1 else "",
            "solve": format_solve_time(first),
            "lead": _mark_lower_bound(competitor, format_ratio(lead)) if competitor else "",
            "note": "unsure" * (len(ranking.leaders) > 1) if ranking.best else format_status(first),
            "objective": format_objective(first.compute_median("objective")) * (ranking.seed_count == 1),
        }
        rows.append(row)
    return TableBlock.from_records(rows, *TEXT_COLUMNS)


def format_solve_time(cell: Cell) -> str:
    return _mark_lower_bound(cell, format_seconds(cell.typical_solve_s))


def format_time_or_status(cell: Cell) -> str:
    return format_solve_time(cell) if cell.is_rankable else format_status(cell)


def format_status(cell: Cell) -> str:
    """A short status that explains why `cell` has no verdict or no time."""
    if cell.worst.failed:
        return "error" if cell.worst.status == Status.ERROR else "failed"
    return "in doubt" if cell.is_disputed and cell.finished else cell.worst.status.replace("_", " ")


def _build_cell_table(ranking: Ranking, rows: list[dict[str, str]]) -> TableBlock:
    """Prefix each of `rows` with the formulation and solver that distinguish its cell."""
    by_solver = not ranking.solver
    by_name = not (by_solver and ranking.formulation)
    names = ({"formulation": c.name * by_name, "solver": c.solver * by_solver} for c in ranking.cells)
    return TableBlock.from_records([a | b for a, b in zip(names, rows, strict=True)], *TEXT_COLUMNS)


def _format_interval(ratio: Ratio | None) -> str:
    """Format the confidence interval. Empty if there is none, or if it did not decide the verdict."""
    if ratio is None or ratio.low is None or (ratio.slower and ratio.low <= 1):
        return ""
    if ratio.high is None:
        return f"over {format_ratio(ratio.low)}" if ratio.low else ""
    # Two or three samples can give an interval too wide to be informative.
    if ratio.high > 1e4 * ratio.low:
        return "very wide"
    return f"{format_ratio(ratio.low)} to {format_ratio(ratio.high)}"


def _format_variability(cell: Cell) -> str:
    """The slowest repeat over the fastest, on the median seed."""
    repeated = [times for times in cell.times.by_seed.values() if len(times) > 1] if cell.times else []
    if not (repeated and any(trial.finished for trial in cell.trials)):
        return ""
    return _mark_lower_bound(cell, format_ratio(median(max(times) / min(times) for times in repeated)))


def _format_steps(cell: Cell, column: str) -> str:
    average = cell.average_column if any(cell.get_values(column)) else cell.compute_median
    return format_mean_count(average(column))


def _format_seconds_per_step(cell: Cell, column: str) -> str:
    solve_s, steps = cell.typical_solve_s, cell.average_column(column)
    return format_seconds(solve_s / steps) if solve_s and steps and any(cell.get_values(column)) else ""


def _mark_lower_bound(cell: Cell, text: str) -> str:
    limits = (Status.TIME_LIMIT, Status.CUT_OFF, Status.MEMORY_LIMIT, Status.ITERATION_LIMIT)
    return f"> {text}" if text and any(trial.status in limits for trial in cell.trials) else text


def _format_short(value: float | None) -> str:
    return "" if value is None else f"{value + 0.0:.7g}"
