"""Every formulation against every solver."""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from formulations.reports import tables
from formulations.reports.figures import canvas
from formulations.reports.figures.canvas import FIGURE_WIDTH, CaptionedFigures, FigureContext, truncate_label


def draw_heatmap(context: FigureContext) -> CaptionedFigures:
    rankings = context.results.get_solver_rankings(context.largest_instance)[: canvas.MAX_SOLVERS]
    names = context.formulations
    cells = {(names.index(cell.name), j): cell for j, each in enumerate(rankings) for cell in each.cells}
    seconds = np.full((len(names), len(rankings)), np.nan)
    for index, cell in cells.items():
        seconds[index] = cell.typical_solve_s if cell.is_rankable else np.nan
    if len(rankings) < 2 or len(names) < 2 or np.isnan(seconds).all():
        return
    ratios = seconds / np.nanmin(seconds)
    scale = LogNorm(0.7, max(np.nanmax(ratios), 4))
    figure = Figure(figsize=(FIGURE_WIDTH, 0.9 + 0.42 * len(names)), layout="constrained")
    axes = figure.add_subplot(title=truncate_label(context.problem))
    axes.pcolormesh(ratios, norm=scale, cmap="Purples", edgecolors="white", linewidth=2)
    for (i, j), cell in cells.items():
        text = tables.format_time_or_status(cell)
        color = "white" if cell.is_rankable and scale(ratios[i, j]) > 0.6 else "black"
        weight = "bold" if cell in rankings[j].leaders else "normal"
        axes.text(j + 0.5, i + 0.5, text, ha="center", va="center", color=color, weight=weight)
    solvers = [truncate_label(each.solver, 80 // len(rankings)).replace(":", ":\n", 1) for each in rankings]
    axes.set_xticks(np.arange(len(rankings)) + 0.5, solvers)
    axes.set_yticks(np.arange(len(names)) + 0.5, list(map(truncate_label, names)))
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    suffix = canvas.format_instance_suffix(rankings[0].instance)
    yield figure, f"Solve times{suffix}. Darker is slower, and each solver's leaders are bold."
