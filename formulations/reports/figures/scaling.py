"""Solve time against a size, on log-log axes."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from formulations.reports.figures import canvas
from formulations.reports.figures.canvas import CaptionedFigures, FigureContext, truncate_label
from formulations.reports.formatting import format_list
from formulations.results.summary import Ranking

MAX_SWEEPS = 3
# A line fits any two points, so only a third is evidence of a power law.
MIN_EXPONENT_SIZES = 3
CAPTION = (
    f"The legend gives the growth exponent where {MIN_EXPONENT_SIZES} or more sizes were solved. "
    "A hollow point is a lower bound, and a cross on the top edge is a failure."
)
NO_CROSSOVER = "No clear winner gives way to another."

Sweep = list[tuple[float, Ranking]]


def draw_scaling(context: FigureContext) -> CaptionedFigures:
    for parameter, fixed, by_solver in islice(_find_sweeps(context), MAX_SWEEPS):
        figure, axes = canvas.create_panels([f"{context.problem} on {solver}" for solver in by_solver], 3.0)
        crossovers = []
        for panel, (solver, sweep) in zip(axes, by_solver.items(), strict=True):
            _draw_panel(panel, context, parameter, sweep)
            for low, high, winner in _find_crossovers(sweep):
                panel.axvspan(low, high, color="#eceef1", zorder=0)
                interval = f"between {parameter}={low:g} and {high:g}"
                crossovers.append(f"{winner} takes the lead on {solver} {interval}")
        shading = f"Shaded: {format_list(crossovers, 4)}." if crossovers else NO_CROSSOVER
        yield figure, f"Solve time against {parameter}{f' at {fixed}' * bool(fixed)}. {CAPTION} {shading}"


def _find_sweeps(context: FigureContext) -> Iterator[tuple[str, str, dict[str, Sweep]]]:
    """Yield each numeric parameter that varies, the fixed parameters, and its sweeps by solver."""
    values = {r: context.results.get_parameters(context.problem, r.instance) for r in context.rankings}
    for parameter in values[context.rankings[0]]:
        lines: dict[str, dict[str, Sweep]] = defaultdict(lambda: defaultdict(list))
        for ranking, parameters in values.items():
            size = parameters.get(parameter, 0)
            if type(size) in (int, float) and size > 0 and ranking.solver in context.solvers:
                fixed = (p for p in ranking.instance.split(", ") if not p.startswith(f"{parameter}="))
                lines[", ".join(fixed)][ranking.solver].append((size, ranking))
        # In a grid, the last of the longest sweeps has the largest fixed parameters.
        longest = max(reversed(lines), key=lambda key: max(map(len, lines[key].values())), default="")
        sweeps = {solver: sorted(line, key=lambda point: point[0]) for solver, line in lines[longest].items()}
        if any(len(line) > 1 and any(c.times for _, r in line for c in r.cells) for line in sweeps.values()):
            yield parameter, longest, sweeps


def _draw_panel(axes: Axes, context: FigureContext, parameter: str, sweep: Sweep) -> None:
    lines, names = [], []
    for name in context.formulations:
        color, marker = context.colors[name], context.markers[name]
        cells = [(size, cell) for size, ranking in sweep for cell in ranking.cells if cell.name == name]
        timed = [(size, cell.times) for size, cell in cells if cell.times and not cell.is_disputed]
        points = np.array([(size, times.typical_s) for size, times in timed]).reshape(-1, 2).T
        is_bounded = np.array([times.bounded for _, times in timed], dtype=bool)
        solved = points[:, ~is_bounded]
        lines += axes.plot(*solved, color=color, marker=marker, markersize=4)
        axes.plot(*points[:, is_bounded], marker, color=color, markerfacecolor="white")
        failed = [size for size, cell in cells if not cell.is_rankable]
        axes.plot(failed, [0.97] * len(failed), "x", color=color, transform=axes.get_xaxis_transform())
        names.append(truncate_label(name))
        if len(set(solved[0])) >= MIN_EXPONENT_SIZES:
            names[-1] += f": {np.polyfit(np.log(solved[0]), np.log(solved[1]), 1)[0]:.2f}"
    axes.set(xscale="log", yscale="log", xlabel=truncate_label(parameter), ylabel="solve time (s)")
    sizes = [size for size, _ in sweep]
    axes.set_xticks(sizes[:: -(-len(sizes) // 6)])
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter(NullFormatter())
    axes.minorticks_off()
    axes.legend(lines, names, fontsize=8, loc="best")


def _find_crossovers(sweep: Sweep) -> Iterator[tuple[float, float, str]]:
    """Yield the size intervals in which the winner changes. Ties are skipped as noise."""
    winners = [(size, ranking.leaders[0].name) for size, ranking in sweep if len(ranking.leaders) == 1]
    for (low, before), (high, after) in pairwise(winners):
        if before != after:
            yield low, high, after
