"""The headlines of a report: for each problem, a recommendation in one or two sentences."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from formulations.core.solution import Status
from formulations.reports.formatting import (
    format_list,
    format_objective,
    format_percent,
    format_ratio,
    format_seconds,
)
from formulations.results.aggregation import AggregateScore
from formulations.results.findings import ModelBreakdown
from formulations.results.ranking import LARGE_EFFECT_RATIO, MIN_EFFECT_RATIO
from formulations.results.results import StoredResults
from formulations.results.summary import Cell, Ranking
from formulations.results.trial import NO_OPTIMUM_STATUSES

MAX_TIED_NAMES = 3
INCOMPLETE = "The study is not complete: the same command with this directory as --out runs the rest."


def build_headlines(results: StoredResults) -> list[str]:
    sentences = [_summarize_problem(results, problem) for problem in results.overall]
    if not results.records:
        sentences.append("No trial has finished.")
    if not results.run.finished:
        sentences.append(INCOMPLETE)
    return sentences


def _summarize_instance(results: StoredResults, ranking: Ranking) -> str:
    prefix, best = f"For {ranking.problem}", ranking.best
    if best is None:
        return f"{prefix}, {_explain_unranked(ranking)}."
    describe_caveat = partial(_describe_unconfirmed, results, [ranking])
    pair, caveat = _format_pair(ranking, best), describe_caveat(best.name)
    time = format_seconds(best.typical_solve_s)
    if not (competitors := [(cell.ratio.value, cell) for cell in ranking.cells[1:] if cell.ratio]):
        return f"{prefix}, {pair} took {time}, with no other to rank it against{caveat}."
    ratio, runner_up = min(competitors, key=lambda competitor: competitor[0])
    lead = _format_speedup(ratio, not runner_up.finished, ranking.format_label(runner_up))
    tied = format_list(map(ranking.format_label, ranking.leaders[1:]), MAX_TIED_NAMES)
    if not tied and not caveat:
        return f"{prefix}, use {pair}. It is fastest at {time}, {lead}."
    if not tied:
        return f"{prefix}, {pair} is fastest at {time}, {lead}{caveat}."
    if ratio >= LARGE_EFFECT_RATIO:
        return f"{prefix}, {pair} took {time}, {lead}{caveat}. That could be chance: run more repeats."
    if caveat:
        return f"{prefix}, {pair} took {time}{caveat}. It ties with {tied}."
    big_ms = _find_oversized_big_ms(results, ranking.problem)
    eligible = (cell for cell in ranking.leaders if cell.finished and not describe_caveat(cell.name))
    chosen = min(eligible, key=lambda cell: big_ms[cell.name])
    tied = format_list((ranking.format_label(c) for c in ranking.leaders if c is not chosen), MAX_TIED_NAMES)
    time, reason = format_seconds(chosen.typical_solve_s), _explain_preference(chosen.name, best.name)
    return f"{prefix}, use {_format_pair(ranking, chosen)}. It took {time}, and ties with {tied}.{reason}"


def _format_pair(ranking: Ranking, cell: Cell) -> str:
    return cell.solver if ranking.formulation and not ranking.solver else f"{cell.name} on {cell.solver}"


def _find_oversized_big_ms(results: StoredResults, problem: str) -> dict[str, float]:
    """By formulation, the largest big-M that the report flags, or 0. A tie goes to the smallest."""
    sizes: dict[str, float] = defaultdict(float)
    for finding in results.findings:
        if isinstance(finding, ModelBreakdown) and finding.job.problem == problem:
            for big_m in finding.big_ms:
                sizes[finding.formulation] = max(sizes[finding.formulation], abs(big_m.size))
    return sizes


def _explain_preference(chosen: str, fastest: str) -> str:
    return "" if chosen == fastest else f" The tie goes against {fastest} for its oversized big-M."


def describe_job_count(results: StoredResults, problem: str) -> str:
    """How many of the problem's instances the means cover, where each seed counts separately."""
    jobs = [job for job in results.agreement if job.problem == problem]
    ranked_count = len({job for score in results.aggregate_scores[problem] for job in score.penalized_times})
    noun = "instance-seed pairs" if len({job.instance for job in jobs}) < len(jobs) else "instances"
    return f"{ranked_count:,} {'ranked ' * (ranked_count < len(jobs))}{noun}"


def _summarize_problem(results: StoredResults, problem: str) -> str:
    scores, rankings = results.aggregate_scores[problem], results.overall[problem]
    if len(rankings) == 1:
        return _summarize_instance(results, rankings[0])
    if not scores or not scores[0].solved or scores[0].has_failures:
        if len(ranked := [ranking for ranking in rankings if ranking.best]) == 1:
            return f"Only {ranked[0].instance} could be ranked. {_summarize_instance(results, ranked[0])}"
        return f"For {problem}, nothing can be ranked across the instances."
    leader, *others = scores
    caveat = _describe_unconfirmed(results, rankings, leader.formulation)
    description = _describe_score(results, problem, leader)
    pair = _format_name(leader, scores, with_solver=True)
    # A faster pair that does not lead has failures or supports fewer instances.
    if not (competitors := [score for score in others if score.ratio.value >= 1]):
        return f"For {problem}, {pair} {description}{caveat}."
    competitor, name = competitors[0], _format_name(competitors[0], scores, with_solver=False)
    lead = _format_speedup(competitor.ratio.value, competitor.bounded, name)
    if competitor.penalized_times.keys() != leader.penalized_times.keys():
        lead += " on those that both support"
    if competitor.ratio.value < MIN_EFFECT_RATIO:
        lead = f"level with {name}"
    elif not all(score.ratio.slower for score in competitors):
        lead += ", though other instances could change that"
    if leader.bounded:
        return f"For {problem}, {pair} leads with a mean of over {format_seconds(leader.mean_s)}{caveat}."
    if caveat:
        return f"For {problem}, {pair} {description}, {lead}{caveat}."
    big_ms = _find_oversized_big_ms(results, problem)
    tied = [
        score
        for score in competitors
        if big_ms[score.formulation] < big_ms[leader.formulation]
        and not (score.ratio.slower or score.has_failures or score.bounded)
        and len(score.solved) >= len(leader.solved)
        and not _describe_unconfirmed(results, rankings, score.formulation)
    ]
    if chosen := min(tied, key=lambda score: big_ms[score.formulation], default=None):
        name = _format_name(chosen, scores, with_solver=True)
        tie = f"ties with {_format_name(leader, scores, with_solver=False)}"
        reason = _explain_preference(chosen.formulation, leader.formulation)
        return (
            f"For {problem}, use {name}. It {_describe_score(results, problem, chosen)}, and {tie}.{reason}"
        )
    return f"For {problem}, use {pair}. It {description}, {lead}."


def _describe_score(results: StoredResults, problem: str, score: AggregateScore) -> str:
    solved = f"{len(score.solved):,} of {describe_job_count(results, problem)}"
    return f"solved {solved} in a mean of {format_seconds(score.mean_s)}"


def _format_name(score: AggregateScore, scores: Sequence[AggregateScore], with_solver: bool) -> str:
    several_solvers = len({each.solver for each in scores}) > 1
    if several_solvers and len({each.formulation for each in scores}) == 1:
        return score.solver
    return f"{score.formulation} on {score.solver}" if several_solvers or with_solver else score.formulation


def _format_speedup(ratio: float, bounded: bool, competitor: str) -> str:
    return f"{'over ' if bounded else ''}{format_ratio(ratio)} ahead of {competitor}"


def _describe_unconfirmed(results: StoredResults, rankings: Sequence[Ranking], winner: str) -> str:
    """Return a caveat if no other formulation confirmed the optimum of `winner`, which may be wrong."""
    trials = [trial for ranking in rankings for cell in ranking.cells for trial in cell.trials]
    winner_trials = {trial.job: trial for trial in trials if trial.formulation == winner and trial.finished}
    shared_jobs = {trial.job for trial in trials if trial.formulation != winner}
    jobs = [j for j in winner_trials if j in shared_jobs and results.agreement[j].agrees[winner] is None]
    if not jobs:
        return ""
    job, *more = jobs
    clause = f", but no competitor confirmed its optimum of {format_objective(winner_trials[job].objective)}"
    if len(rankings) > 1:
        clause += f" on {job.instance}"
    if len(results.study.seeds) > 1:
        clause += f" with seed {job.seed}"
    clause += _format_range(results.agreement[job].low, results.agreement[job].high)
    return f"{clause}, and likewise on {len(more):,} more" if more else clause


def _format_range(low: float, high: float) -> str:
    low_text, high_text = format_objective(low), format_objective(high)
    if math.isfinite(low) and math.isfinite(high):
        return f": they put it between {low_text} and {high_text}"
    if math.isfinite(low):
        return f": they put it at {low_text} or more"
    return f": they put it at {high_text} or less" if math.isfinite(high) else ""


def _explain_unranked(ranking: Ranking) -> str:
    first, statuses = ranking.cells[0], {cell.worst.status for cell in ranking.cells}
    if any(cell.is_disputed for cell in ranking.cells):
        return "nothing can be ranked until the answers agree"
    if first.worst.stopped:
        if any(trial.finished for cell in ranking.cells for trial in cell.trials):
            return "each reached the time limit on some repeat or seed, so none is ranked. Raise --time-limit"
        if (gap := format_percent(first.compute_median("gap"))) and len(ranking.cells) > 1:
            return f"none finished in time, and {ranking.format_label(first)} left the smallest gap, {gap}"
        return f"the time limit was reached at a gap of {gap}" if gap else "none finished in time"
    if len(statuses) == 1 and statuses <= {*NO_OPTIMUM_STATUSES, Status.UNSUPPORTED}:
        return f"{'the model' if ranking.formulation else 'every formulation'} is {first.worst.status}"
    return "none could be ranked"
