"""The sparsity pattern of each formulation's constraint matrix."""

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from formulations.reports.figures import canvas
from formulations.reports.figures.canvas import FIGURE_WIDTH, CaptionedFigures, FigureContext, truncate_label

PANELS_PER_ROW = 4
# In inches.
PANEL_SIZE, TOP_MARGIN, BOTTOM_MARGIN = 1.7, 0.28, 0.42


def draw_patterns(context: FigureContext) -> CaptionedFigures:
    names = [name for name in context.formulations if name in context.patterns]
    if not names:
        return
    height = (TOP_MARGIN + PANEL_SIZE + BOTTOM_MARGIN) * -(-len(names) // PANELS_PER_ROW)
    figure = Figure(figsize=(FIGURE_WIDTH, height))
    # One Axes, in inches, holds all the images, at a quarter of the cost of one Axes each.
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, FIGURE_WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    for index, name in enumerate(names):
        stored = context.patterns[name]
        fill = np.array([list(map(int, row)) for row in stored["cells"]])
        # A minimum opacity keeps sparse cells, such as a diagonal's, visible.
        opacity = np.where(fill > 0, 0.5 + 0.5 * fill / 9, 0.0)[..., np.newaxis]
        image = 0.96 + opacity * (np.array(to_rgb(context.colors[name])) - 0.96)
        middle = (index % PANELS_PER_ROW + 0.5) * FIGURE_WIDTH / PANELS_PER_ROW
        top = TOP_MARGIN + index // PANELS_PER_ROW * (TOP_MARGIN + PANEL_SIZE + BOTTOM_MARGIN)
        box = (middle - PANEL_SIZE / 2, middle + PANEL_SIZE / 2, top + PANEL_SIZE, top)
        axes.imshow(image.clip(0, 1), extent=box, aspect="auto", interpolation="none")
        axes.text(middle, top - 0.07, truncate_label(name, 26), ha="center", weight="bold", size=8.5)
        size = "{rows:,} x {columns:,}\n{nonzeros:,} nonzeros".format_map(stored)
        axes.text(middle, top + PANEL_SIZE + 0.05, size, ha="center", va="top", size=8.5)
    suffix = canvas.format_instance_suffix(context.patterns[names[0]]["instance"])
    yield figure, f"The constraint matrices{suffix}, each stretched to a square."
