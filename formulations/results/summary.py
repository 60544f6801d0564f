"""Trials, gathered into cells and ranked: the content of summary.csv."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median, median_low
from typing import Any

from formulations.core.solution import Status
from formulations.results.agreement import Agreement
from formulations.results.grouping import group_by
from formulations.results.ranking import Ratio, SolveTimes, drop_superseded_trials, rank_times
from formulations.results.trial import PHASE_COLUMNS, PRESOLVED_COLUMNS, SEARCH_COLUMNS, JobKey, Trial

COUNT_COLUMNS = ("iterations", "nodes", *PRESOLVED_COLUMNS)
SUMMARY_COLUMNS = (
    *("problem", "formulation", "solver", "instance", "rows", "columns", "nonzeros", "status", "objective"),
    *("verified", "verdict", "ratio", "ratio_low", "ratio_high", "seeds", "trials"),
    *(*PHASE_COLUMNS, "total_s", "solve_min_s", "solve_max_s", "peak_memory_mb", *COUNT_COLUMNS),
    *("relaxation", "bound", "gap", "message", "agrees"),
    *("overall_verdict", "overall_ratio", "overall_ratio_low", "overall_ratio_high"),
    *(*SEARCH_COLUMNS, "typical_solve_s"),
)


@dataclass(frozen=True, eq=False)
class Cell:
    """One formulation on one solver and instance, over its seeds and repeats, with its verdict."""

    trials: Sequence[Trial]
    is_disputed: bool = False
    agrees: bool | None = None
    ratio: Ratio | None = None
    verdict: str = ""
    compared_seeds: frozenset[int] = frozenset()
    """The seeds that all ranked cells have run, which in an interrupted study are not all of this one's."""

    @cached_property
    def worst(self) -> Trial:
        """The trial whose status represents the cell: a failure or a limit takes precedence."""
        return max(self.trials, key=lambda t: (t.failed, not (t.finished or t.stopped), t.stopped))

    @cached_property
    def times(self) -> SolveTimes | None:
        return SolveTimes.from_trials(self.trials)

    @property
    def is_rankable(self) -> bool:
        return self.times is not None and not self.is_disputed

    @cached_property
    def compared_trials(self) -> Sequence[Trial]:
        return [trial for trial in self.trials if trial.seed in self.compared_seeds] or self.trials

    @cached_property
    def typical_solve_s(self) -> float | None:
        """The time that reports print and that `ratio` compares."""
        times = self.times and SolveTimes.from_trials(self.compared_trials)
        return times.typical_s if times else self.solve_s

    def average_column(self, column: str, minimum: float = 1) -> float | None:
        """Average `column` as `typical_solve_s` is. Values are raised to `minimum`, since 0 has no log."""
        by_seed = defaultdict(list)
        for trial in self.compared_trials:
            if (value := getattr(trial, column)) is not None:
                by_seed[trial.seed].append(max(value, minimum))
        return SolveTimes(by_seed, False, self.worst.is_mip).typical_s if by_seed else None

    @property
    def name(self) -> str:
        return self.trials[0].formulation

    @property
    def solver(self) -> str:
        return self.trials[0].solver

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.trials[0].problem, self.trials[0].instance, self.name, self.solver

    @property
    def finished(self) -> bool:
        return self.worst.finished

    @cached_property
    def solve_s(self) -> float | None:
        """The median, or a lower bound on it unless the cell is `finished`."""
        if self.worst.status == Status.UNSUPPORTED:
            return None
        return self.times.median if self.times else self.compute_median("solve_s")

    def add_other_phases(self, solve_s: float | None) -> float | None:
        other_phases_s = sum(self.compute_median(phase) or 0.0 for phase in PHASE_COLUMNS[:-1])
        return None if solve_s is None else solve_s + other_phases_s

    def get_values(self, column: str) -> list[Any]:
        return [value for trial in self.trials if (value := getattr(trial, column)) is not None]

    def compute_median(self, column: str) -> Any:
        """The median; for a count, one that occurred."""
        values = self.get_values(column)
        return (median_low if isinstance(values[0], int) else median)(values) if values else None

    def build_row(self, overall: Cell) -> list[Any]:
        """Build the row of summary.csv. `overall` is the same cell in the ranking of all solvers."""
        derived = {
            "verified": all(trial.verified for trial in self.trials),
            "agrees": self.agrees,
            "seeds": len(set(self.get_values("seed"))),
            "trials": len(self.trials),
            "solve_s": self.solve_s,
            "typical_solve_s": overall.typical_solve_s,
            "total_s": self.add_other_phases(self.solve_s),
            "solve_min_s": min(self.get_values("solve_s"), default=None),
            "solve_max_s": max(self.get_values("solve_s"), default=None),
            "peak_memory_mb": max(self.get_values("peak_memory_mb"), default=None),
        }
        for prefix, cell in (("", self), ("overall_", overall)):
            ratio = cell.ratio
            ends = (ratio.value, ratio.low, ratio.high) if ratio else (None, None, None)
            names = (prefix + name for name in ("verdict", "ratio", "ratio_low", "ratio_high"))
            derived |= zip(names, (cell.verdict, *ends), strict=True)
        derived |= {name: getattr(self.worst, name) for name in (*SUMMARY_COLUMNS[:4], "status", "message")}
        return [derived[name] if name in derived else self.compute_median(name) for name in SUMMARY_COLUMNS]


@dataclass(frozen=True, eq=False)
class Ranking:
    """Cells of one instance, ranked together, best first: those of one solver, or of all."""

    cells: Sequence[Cell]

    @classmethod
    def from_cells(cls, cells: Sequence[Cell]) -> Ranking:
        seeds = [frozenset(cell.times.by_seed) for cell in cells if cell.times and not cell.is_disputed]
        shared_seeds = frozenset.intersection(*seeds) if seeds else frozenset()
        cells = [replace(cell, compared_seeds=shared_seeds) for cell in cells]
        ranked = {cell: SolveTimes.from_trials(cell.compared_trials) for cell in cells if cell.is_rankable}
        best, ratios = rank_times({cell: times for cell, times in ranked.items() if times})
        has_winner = all(ratio.slower for cell, ratio in ratios.items() if cell is not best)

        def get_sort_key(cell: Cell) -> tuple[bool, bool, bool, float, float]:
            gap = cell.compute_median("gap") if cell.worst.stopped and not cell.is_disputed else None
            gap = math.inf if gap is None else gap
            ratio = ratios[cell].value if cell in ratios else math.inf
            return cell not in ratios, cell is not best, not cell.finished, gap, ratio

        def assign_verdict(cell: Cell) -> Cell:
            if (ratio := ratios.get(cell)) is None:
                return cell
            verdict = "slower" if ratio.slower else "fastest" if has_winner else "tie"
            return replace(cell, ratio=ratio, verdict=verdict)

        return cls([assign_verdict(cell) for cell in sorted(cells, key=get_sort_key)])

    @property
    def problem(self) -> str:
        return self.cells[0].trials[0].problem

    @property
    def instance(self) -> str:
        return self.cells[0].trials[0].instance

    @cached_property
    def solver(self) -> str:
        """Empty if there are several."""
        return self.cells[0].solver if len({cell.solver for cell in self.cells}) == 1 else ""

    @cached_property
    def formulation(self) -> str:
        """Empty if there are several."""
        return self.cells[0].name if len({cell.name for cell in self.cells}) == 1 else ""

    @property
    def best(self) -> Cell | None:
        return self.cells[0] if self.cells[0].verdict else None

    @property
    def leaders(self) -> list[Cell]:
        """The fastest, or those that tie."""
        return [cell for cell in self.cells if cell.verdict in ("fastest", "tie")]

    @property
    def seed_count(self) -> int:
        return len({trial.seed for cell in self.cells for trial in cell.trials})

    @cached_property
    def is_mip(self) -> bool:
        return any(cell.trials[0].is_mip for cell in self.cells)

    def format_label(self, cell: Cell) -> str:
        """The formulation, the solver or both: whichever distinguishes `cell` in this ranking."""
        if self.solver:
            return cell.name
        return cell.solver if self.formulation else f"{cell.name} on {cell.solver}"


def make_cells(trials: Iterable[Trial], agreement: Mapping[JobKey, Agreement]) -> list[Cell]:
    grouped = group_by(trials, lambda trial: (trial.problem, trial.instance, trial.formulation, trial.solver))
    cells = []
    for (_, _, name, solver), group in grouped.items():
        jobs = [agreement[job] for job in {trial.job for trial in group}]
        agreements = {job.agrees[name] for job in jobs}
        agrees = False if False in agreements else None if None in agreements else True
        is_disputed = any((name, solver) in job.disputed_pairs for job in jobs)
        cells.append(Cell(drop_superseded_trials(group), is_disputed, agrees))
    return cells


def make_rankings(cells: Iterable[Cell], by_solver: bool) -> list[Ranking]:
    grouped = group_by(cells, lambda cell: (*cell.key[:2], cell.solver * by_solver))
    return [Ranking.from_cells(group) for group in grouped.values()]
