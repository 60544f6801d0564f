"""The result of `tune`, and its text: the finding, the changes, and the line to paste."""

import json
import math
import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from formulations.core.program import Size
from formulations.escaping import escape_control_characters
from formulations.number_format import format_plural
from formulations.reports.blocks import BulletList, Paragraph
from formulations.reports.formatting import format_percent, format_ratio, format_seconds
from formulations.reports.render import render_text
from formulations.rewrites.recipe import Recipe
from formulations.solvers.protocol import Option
from formulations.tuning.options import get_solver_family

# A longer recipe is printed only in the line to paste.
MAX_HEADLINE_RECIPE_LENGTH = 60


@dataclass(frozen=True, repr=False)
class TuningResult:
    """The recipe to use, and how it did against the default on fresh runs. It prints as a short report."""

    formulation: str
    solver: str
    """The recipe, or the baseline's own name if nothing beat it."""
    speedup: float | None
    """1 if nothing beat the baseline, and None if no time could be compared."""
    speedup_low: float | None
    speedup_high: float | None
    """With `speedup_low`, a 95% interval. None for a lower bound, and from a single pair of runs."""
    baseline: str
    baseline_formulation: str
    baseline_failed: bool
    """Whether the baseline crashed or answered wrongly. `solver` then leads the search, unconfirmed."""
    confirmed: bool
    """Whether fresh runs showed that `solver` beats the baseline."""
    interrupted: bool
    lower_bound: bool
    """Whether the baseline was stopped before it finished."""
    pairs: int
    seconds: float | None
    baseline_seconds: float | None
    """The times of whole calls of `solve`: reading or compiling, solving and verifying."""
    gap: float | None
    baseline_gap: float | None
    """The median gaps of the runs that were stopped."""
    options: dict[str, Option]
    """The recipe in the solver's own terms, if it has options and no rewrites."""
    changes: list[str]
    """What each part of the recipe does."""
    size: Size
    baseline_size: Size
    tried: int
    elapsed_s: float
    path: Path
    notes: list[str] = field(default_factory=list)
    model_file: str | None = None
    """The target, if it was one MPS or LP file."""
    inconclusive: bool = False
    """Whether the budget was too small to confirm a recipe, or to show that none is faster."""
    challenger: str | None = None
    """If inconclusive, the best recipe other than the baseline. `seconds` and `gap` are then its own."""
    suggested_budget: float | None = None
    """If no times could be compared, an estimate of the budget that would compare them."""

    def convert_to_json(self) -> dict[str, Any]:
        record = {key: None if value == math.inf else value for key, value in asdict(self).items()}
        sizes = {"size": self.size._asdict(), "baseline_size": self.baseline_size._asdict()}
        return record | sizes | {"path": str(self.path)}

    def __repr__(self) -> str:
        sizes = f"The solver gets {_format_size(self.size)}, in place of {_format_size(self.baseline_size)}."
        bullets = [*self.changes, *[sizes] * (self.size != self.baseline_size), *self.notes]
        text = render_text([Paragraph(_format_headline(self), "finding"), BulletList(bullets)])
        tried = f"Tried {format_plural(self.tried, 'recipe')} in {format_seconds(self.elapsed_s)}."
        unwrapped = [*_format_usage(self), "", f"{tried} The trials are in {self.path}."]
        return "\n".join([text, *map(escape_control_characters, unwrapped)])


def _format_headline(result: TuningResult) -> str:
    subject, winner, baseline = f"On {result.formulation}, ", result.solver, result.baseline
    if result.formulation != result.baseline_formulation:
        subject, winner, baseline = (
            "",
            f"{result.formulation} on {winner}",
            f"{result.baseline_formulation} on {baseline}",
        )
    if len(result.solver) > MAX_HEADLINE_RECIPE_LENGTH and result.solver != result.baseline:
        winner = winner.replace(result.solver, "the recipe below")
    if not (result.tried or result.interrupted):
        return f"{subject}nothing was tried: starting up took the whole budget. Give a larger --budget."
    if result.baseline_failed and not result.interrupted:
        return f"{subject}{baseline} failed. Of the rest, {winner} led the search."
    if result.inconclusive:
        return _format_inconclusive(result, baseline)
    if not result.confirmed:
        if not result.interrupted:
            return f"{subject}nothing beat {baseline}."
        return (
            f"{subject}the best so far is {winner}. That is not confirmed, because the run was interrupted."
        )
    runs = f"on {format_plural(result.pairs, 'pair')} of fresh runs"
    if result.speedup is None:
        return f"{subject}{winner} gets further than {baseline}: {_format_gaps(result)}, {runs}."
    times = format_seconds(result.seconds), format_seconds(result.baseline_seconds)
    if result.lower_bound:
        minimum = format_ratio(result.speedup_low or result.speedup)
        return (
            f"{subject}{winner} is at least {minimum} faster than {baseline}, which was stopped: "
            f"{times[0]} against over {times[1]} for the whole call, {runs}."
        )
    interval = ""
    if result.speedup_low and result.speedup_high:
        interval = (
            f" (95% interval {format_ratio(result.speedup_low)} to {format_ratio(result.speedup_high)})"
        )
    return (
        f"{subject}{winner} is {format_ratio(result.speedup)} faster than {baseline}{interval}: "
        f"{times[0]} against {times[1]} for the whole call, {runs}."
    )


def _format_inconclusive(result: TuningResult, baseline: str) -> str:
    start = f"On {result.baseline_formulation}, the result is inconclusive"
    if result.gap is None and result.challenger:
        challenger = "the recipe below" if result.solver != result.baseline else result.challenger
        if not result.pairs:
            text = f"{start}: {challenger} solved it, but no time was left to compare that with {baseline}"
            if (gap := result.baseline_gap) is not None and gap < math.inf:
                text += f", which had {_format_gap(gap)} after {format_seconds(result.baseline_seconds)}"
            return f"{text}."
        baseline_time = "over " * result.lower_bound + format_seconds(result.baseline_seconds)
        times = f"{format_seconds(result.seconds)} against {baseline_time} for {baseline}"
        return f"{start}: {challenger} took {times}, which is not enough to confirm it."
    if result.challenger and result.baseline_gap is not None:
        is_long = len(result.challenger) > MAX_HEADLINE_RECIPE_LENGTH
        challenger = "The best other recipe" if is_long else result.challenger
        return f"{start}. {challenger} against {baseline}: {_format_gaps(result)}."
    if (gap := result.baseline_gap) is not None and gap < math.inf:
        return f"{start}: {baseline} had {_format_gap(gap)} after {format_seconds(result.baseline_seconds)}."
    return f"{start}: {baseline} did not finish, and no other recipe could be compared with it."


def _format_gaps(result: TuningResult) -> str:
    seconds = format_seconds(max(result.seconds or 0.0, result.baseline_seconds or 0.0))
    return f"{_format_gap(result.gap)} against {_format_gap(result.baseline_gap)} after {seconds}"


def _format_gap(gap: float | None) -> str:
    return "no solution" if gap == math.inf else f"a gap of {format_percent(gap or 0.0)}"


def _format_size(size: Size) -> str:
    return "{:,} rows, {:,} columns and {:,} nonzeros".format(*size)


def _format_usage(result: TuningResult) -> Iterator[str]:
    if result.solver == result.baseline:
        return
    yield from ("", "To use it:")
    if result.model_file:
        yield f"  {shlex.join(['formulations', 'solve', result.model_file, '--solver', result.solver])}"
    else:
        yield f"  formulations.solve(model, {json.dumps(result.solver, ensure_ascii=False)})"
    if not result.options:
        return
    name = get_solver_family(Recipe.parse(result.solver).solver)
    if result.model_file or name == "clarabel":
        destination = "a HiGHS options file" if name == "highs" else f"options of {name}"
        yield f"or, without this package, as {destination}:"
        for key, value in result.options.items():
            yield f"  {key} = {str(value).lower() if isinstance(value, bool) else value}"
    else:
        from pyomo.environ import SolverFactory

        from formulations.solvers.bridge.dialects import get_dialect

        # The plain names of CPLEX, Gurobi and SCIP stand for executables that pip does not install.
        interface = f"{name}_direct" if f"{name}_direct" in SolverFactory else name
        options = {key: get_dialect(name).true if it is True else it for key, it in result.options.items()}
        yield "or, in Pyomo without this package:"
        yield f'  pyo.SolverFactory("{interface}").solve(model, options={options})'
