"""The style, colours, labels and data that all figures share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from formulations.escaping import escape_control_characters
from formulations.results.results import StoredResults
from formulations.results.summary import Ranking

# Okabe and Ito's palette for colour-blind readers. Markers distinguish lines once colours repeat.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
MARKERS = "os^DvPX"
FIGURE_WIDTH = 8.0
MAX_SOLVERS = 8
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a name is literal
    "svg.fonttype": "none",
    "svg.hashsalt": "formulations",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}

CaptionedFigures = Iterator[tuple[Figure, str]]
"""Figures, each with its caption."""


@dataclass(frozen=True, eq=False)
class FigureContext:
    """The results of one problem."""

    results: StoredResults
    rankings: list[Ranking]
    patterns: Mapping[str, Any]

    @property
    def problem(self) -> str:
        return self.rankings[0].problem

    @cached_property
    def formulations(self) -> list[str]:
        """In the order of the study, which gives each its colour."""
        measured = dict.fromkeys(cell.name for ranking in self.rankings for cell in ranking.cells)
        return list(dict.fromkeys(self.results.study.formulations.get(self.problem, [])) | measured)

    @cached_property
    def colors(self) -> dict[str, str]:
        return dict(zip(self.formulations, cycle(COLORS)))

    @cached_property
    def markers(self) -> dict[str, str]:
        return dict(zip(self.formulations, cycle(MARKERS)))

    @cached_property
    def solvers(self) -> list[str]:
        return list(dict.fromkeys(ranking.solver for ranking in self.rankings))[:MAX_SOLVERS]

    @cached_property
    def largest_instance(self) -> Ranking:
        """All formulations and solvers on the instance with the most nonzeros."""
        rankings = self.results.overall[self.problem]
        return max(rankings, key=lambda each: max(c.compute_median("nonzeros") or 0 for c in each.cells))


def format_instance_suffix(instance: str) -> str:
    return "" if instance == "default" else f" at {instance}"


def truncate_label(text: str, max_length: int = 32) -> str:
    label, half = escape_control_characters(text), max_length // 2
    return label if len(label) <= max_length else f"{label[: half - 1]}…{label[-half:]}"


def create_panels(titles: list[str], height: float) -> tuple[Figure, list[Axes]]:
    """Create one panel for each of `titles`, in two columns with shared axes."""
    column_count = min(len(titles), 2)
    row_count = -(-len(titles) // column_count)
    figure = Figure(figsize=(FIGURE_WIDTH, height * row_count + 0.5), layout="constrained")
    for index, title in enumerate(titles, 1):
        first, label = next(iter(figure.axes), None), truncate_label(title, 44)
        figure.add_subplot(row_count, column_count, index, sharex=first, sharey=first, title=label)
    return figure, figure.axes


def add_legend(figure: Figure, entries: Mapping[str, Any]) -> None:
    names = [truncate_label(name, 44) for name in entries]
    column_count = min(len(names), max(100 // (6 + max(map(len, names))), 1))
    figure.legend(entries.values(), names, loc="outside lower center", ncols=column_count)
