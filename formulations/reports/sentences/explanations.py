"""Why one formulation beat another on the same solver, from measured facts only.

A solve's time is its nodes, times its iterations per node, times its time per iteration. So the ratio of two
times is the product of three ratios. Sizes and relaxations are no factors, and only ever back one up.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from statistics import median

from formulations.reports.formatting import format_list, format_percent, format_ratio, format_seconds
from formulations.results.ranking import LARGE_EFFECT_RATIO
from formulations.results.summary import Cell, Ranking
from formulations.results.trial import compute_relative_gap

# Two counts or sizes within this factor of each other are about the same.
MIN_COUNT_RATIO = 1.15
# A smaller factor would print as 1.00x.
MIN_DISPLAYED_RATIO = 1.005
UNEXPLAINED = "nothing that was measured explains"


@dataclass(frozen=True)
class TimeFactor:
    """The slower cell's `quantity` per `unit`, as a multiple of the best cell's."""

    quantity: str
    unit: str
    ratio: float


def explain_ranking(ranking: Ranking) -> list[str]:
    """Explain each cell's ratio to the best. Empty across solvers, whose work counts are not comparable."""
    return [_explain_cell(ranking, cell) for cell in ranking.cells[1:] if cell.ratio and ranking.solver]


def decompose_time_ratio(best: Cell, other: Cell, ratio: float) -> list[TimeFactor]:
    """Factors whose product is the ratio of the times, largest first."""
    factors: list[TimeFactor] = []
    unit, explained = "", 1.0
    for count in ("nodes", "iterations"):
        if (total := _compute_count_ratio(other, best, count)) is not None:
            factors.append(TimeFactor(count, "" if math.isclose(explained, 1) else unit, total / explained))
            unit, explained = count.removesuffix("s"), total
    factors += [TimeFactor("time", unit, ratio / explained)] if unit else []
    return sorted(factors, key=lambda factor: -factor.ratio)


def compute_gap_to_best(ranking: Ranking, cell: Cell, bound: str = "relaxation") -> float | None:
    """The relative gap between the column `bound` and the best known solution, as a median over seeds."""
    solutions, gaps = defaultdict(list), defaultdict(list)
    for trial in (trial for each in ranking.cells if not each.is_disputed for trial in each.trials):
        if trial.verified and trial.objective is not None:
            solutions[trial.seed].append(trial.objective)
    for trial in cell.trials:
        if (value := getattr(trial, bound)) is not None and solutions[trial.seed]:
            best = min(solutions[trial.seed], key=lambda objective: abs(objective - value))
            gaps[trial.seed].append(compute_relative_gap(best, value))
    return median(map(median, gaps.values())) if gaps else None


def _explain_cell(ranking: Ranking, other: Cell) -> str:
    best = ranking.cells[0]
    assert other.ratio is not None
    lead = format_ratio(other.ratio.value)
    if not other.finished:
        stop = f"{other.name}, which was stopped at {format_seconds(max(other.get_values('solve_s')))}"
        if not other.ratio.slower:
            return f"{best.name} is not clearly ahead of {stop}."
        return f"{best.name} is over {lead} faster than {stop}."
    if not other.ratio.slower and other.ratio.value < LARGE_EFFECT_RATIO:
        return f"{best.name} ties with {other.name}: {lead} is too close to call on these samples."
    claim = f"is {lead} faster" if other.ratio.slower else f"was, perhaps by chance, {lead} faster"
    return f"{best.name} {claim} than {other.name}: {_describe_factors(ranking, other, other.ratio.value)}"


def _describe_factors(ranking: Ranking, other: Cell, ratio: float) -> str:
    factors = decompose_time_ratio(ranking.cells[0], other, ratio)
    size = _describe_size_difference(ranking.cells[0], other, favors_best=True)
    if not factors:
        reason = f"the model has {size}" if size else f"{UNEXPLAINED} it"
        return f"the solver counts no work, and {reason}."
    favorable = [factor for factor in factors if factor.ratio >= MIN_DISPLAYED_RATIO]
    unfavorable = [factor for factor in factors if factor.ratio <= 1 / MIN_DISPLAYED_RATIO]
    describe = partial(_describe_factor, ranking, other)
    reasons = ", despite ".join(format_list(map(describe, side)) for side in (favorable, unfavorable) if side)
    if factors[0].quantity == "time" and not size:  # which is only the residual of the counts
        return f"{reasons}. But {UNEXPLAINED} the time per {factors[0].unit}."
    return f"{reasons}."


def _describe_factor(ranking: Ranking, other: Cell, factor: TimeFactor) -> str:
    best, favors_best = ranking.cells[0], factor.ratio > 1
    phrase = _format_amount(factor.ratio, factor.quantity) + f" per {factor.unit}" * bool(factor.unit)
    if factor.quantity == "time":
        evidence = _describe_size_difference(best, other, favors_best)
        if evidence and (against := _describe_size_difference(best, other, not favors_best)):
            evidence += f", but {against}"
    elif factor.quantity == "nodes":
        evidence = _describe_relaxation_gaps(ranking, other, favors_best)
    else:
        total = _compute_count_ratio(other, best, "iterations") or 1.0
        evidence = _format_amount(total, "in all") * bool(factor.unit and _is_significant(total, favors_best))
    return f"{phrase} ({evidence})" if evidence else phrase


def _describe_size_difference(best: Cell, other: Cell, favors_best: bool) -> str:
    """Describe the size that differs most in the direction of `favors_best`, if any does."""
    ratios = {size: _compute_count_ratio(other, best, size) or 1.0 for size in ("rows", "nonzeros")}
    size = (max if favors_best else min)(ratios, key=ratios.__getitem__)
    return _format_amount(ratios[size], size) if _is_significant(ratios[size], favors_best) else ""


def _describe_relaxation_gaps(ranking: Ranking, other: Cell, favors_best: bool) -> str:
    """Describe the relaxation gaps only if the model with fewer nodes has the tighter relaxation."""
    best_gap, other_gap = compute_gap_to_best(ranking, ranking.cells[0]), compute_gap_to_best(ranking, other)
    if best_gap is None or other_gap is None or format_percent(best_gap) == format_percent(other_gap):
        return ""
    if (best_gap * MIN_COUNT_RATIO < other_gap) if favors_best else (other_gap * MIN_COUNT_RATIO < best_gap):
        return f"a relaxation gap of {format_percent(best_gap)} against {format_percent(other_gap)}"
    return ""


def _compute_count_ratio(cell: Cell, base: Cell, count: str) -> float | None:
    numerator, denominator = cell.average_column(count), base.average_column(count)
    return numerator / denominator if numerator and denominator else None


def _is_significant(ratio: float, favors_best: bool) -> bool:
    return ratio >= MIN_COUNT_RATIO if favors_best else ratio <= 1 / MIN_COUNT_RATIO


def _format_amount(ratio: float, quantity: str) -> str:
    comparative = "more" if ratio <= 1 else "less" if quantity == "time" else "fewer"
    return f"{format_ratio(max(ratio, 1 / ratio))} {comparative} {quantity}"
