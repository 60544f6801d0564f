"""Time by phase, with the spread of the repeats, all on one axis."""

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from formulations.reports import tables
from formulations.reports.figures import canvas
from formulations.reports.figures.canvas import FIGURE_WIDTH, CaptionedFigures, FigureContext, truncate_label
from formulations.reports.formatting import format_seconds

PHASE_COLORS = {"build": "#6b7280", "compile": "#a8aeb8", "load": "#d9dde3"}
CAPTION = (
    "Each bar starts with the solve, in colour, and is labelled with its whole length. "
    "A tick below it marks each trial's solve time, and hatching a solve that was stopped or failed."
)
MAX_BARS = 32
# In inches. A fixed layout draws in half the time of a computed one.
ROW_HEIGHT, TOP_MARGIN, BOTTOM_MARGIN, CHARACTER_WIDTH = 0.27, 0.3, 0.62, 0.072


def draw_phases(context: FigureContext) -> CaptionedFigures:
    ranking = context.largest_instance
    cells = ranking.cells[:MAX_BARS]
    names = [truncate_label(ranking.format_label(cell), 44) for cell in cells]
    height = ROW_HEIGHT * len(cells) + TOP_MARGIN + BOTTOM_MARGIN
    left = (0.3 + CHARACTER_WIDTH * max(map(len, names))) / FIGURE_WIDTH
    figure = Figure(figsize=(FIGURE_WIDTH, height))
    axes = figure.add_axes((left, BOTTOM_MARGIN / height, 0.98 - left, ROW_HEIGHT * len(cells) / height))
    rows, ends = range(len(cells)), [cell.typical_solve_s or 0.0 for cell in cells]
    colors, hatches = [context.colors[c.name] for c in cells], ["" if c.finished else "////" for c in cells]
    axes.barh(rows, ends, 0.6, color=colors, hatch=hatches, edgecolor="white", linewidth=0)
    for phase, color in PHASE_COLORS.items():
        widths = [cell.compute_median(f"{phase}_s") or 0.0 for cell in cells]
        axes.barh(rows, widths, 0.6, ends, color=color)
        ends = [end + width for end, width in zip(ends, widths, strict=True)]
    repeated = [(row, cell) for row, cell in enumerate(cells) if len(cell.trials) > 1]
    ticks = [(seconds, row + 0.42) for row, cell in repeated for seconds in cell.get_values("solve_s")]
    if ticks:
        axes.plot(*zip(*ticks, strict=True), "|", color="black", markersize=4, markeredgewidth=0.8)
    statuses = ["" if c.finished and not c.is_disputed else tables.format_status(c) for c in cells]
    for row, cell in enumerate(cells):
        times = f"{format_seconds(ends[row])}, solve {tables.format_solve_time(cell)}"
        text = ", ".join(filter(None, [times * (cell.solve_s is not None), statuses[row]]))
        axes.annotate(text, (ends[row], row), (5, 0), textcoords="offset points", va="center")
    axes.set_yticks(rows, names)
    axes.set_ylim(len(cells) - 0.35, -0.5)
    label_width = 2.3 if any(statuses) else 1.5  # in inches
    labelled = max(ends) / (1 - label_width / (FIGURE_WIDTH * (0.98 - left)))
    axes.set_xlim(0, max([labelled, *(1.02 * seconds for seconds, _ in ticks)]) or 1.0)
    axes.locator_params("x", nbins=6)
    axes.xaxis.set_major_formatter("{x:g} s")
    axes.tick_params("y", length=0)
    axes.set_title(truncate_label(ranking.problem + f" on {ranking.solver}" * bool(ranking.solver), 60))
    handles = [Patch(color=color, label=phase) for phase, color in PHASE_COLORS.items()]
    figure.legend(handles=handles, loc="lower center", ncols=len(handles), borderaxespad=0.1)
    yield figure, f"Time by phase{canvas.format_instance_suffix(ranking.instance)}. {CAPTION}"
