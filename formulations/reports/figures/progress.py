"""The incumbent and the bound of integer models over time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from formulations.core.program import Vector
from formulations.reports.figures import canvas
from formulations.reports.figures.canvas import CaptionedFigures, FigureContext
from formulations.results.findings import SearchHistory

LINE_STYLES: dict[str, Any] = {
    "incumbent": {"linestyle": "-"},
    "bound": {"linestyle": "--", "fillstyle": "none"},
}
# Early incumbents can be huge, so the scale covers evenly spaced samples after this fraction of the time.
SKIPPED_TIME_FRACTION, SAMPLE_COUNT = 0.1, 10
# Searches whose lengths differ by more than this factor get a logarithmic axis.
LOG_SCALE_RATIO = 20.0


def draw_progress(context: FigureContext) -> CaptionedFigures:
    instance = context.largest_instance.instance
    findings = context.results.findings_by_instance[context.problem, instance]
    histories = (f for f in findings if isinstance(f, SearchHistory) and f.solver in context.solvers)
    searches = {(h.solver, h.formulation): h for h in histories if np.isfinite(_get_series(h)[1:, -1:]).any()}
    if not searches:
        return
    solvers = [solver for solver in context.solvers if any(key[0] == solver for key in searches)]
    figure, axes = canvas.create_panels([f"{context.problem} on {solver}" for solver in solvers], 2.8)
    handles = {}
    for (solver, name), search in searches.items():
        seconds, *series = _get_series(search)
        line_style: dict[str, Any] = {"color": context.colors[name], "marker": context.markers[name], "ms": 5}
        panel = axes[solvers.index(solver)]
        for values, style in zip(series, LINE_STYLES.values(), strict=True):
            panel.step(seconds, values, where="post", markevery=[-1], **line_style, **style)
        handles[name] = Line2D([], [], **line_style)
    _set_axis_limits(axes, [_get_series(search) for search in searches.values()])
    kinds = {key: Line2D([], [], color="grey", marker="o", ms=5, **LINE_STYLES[key]) for key in LINE_STYLES}
    canvas.add_legend(figure, {key: handles[key] for key in context.formulations if key in handles} | kinds)
    seed = f", seed {next(iter(searches.values())).job.seed}" if len(context.results.study.seeds) > 1 else ""
    yield (
        figure,
        f"The incumbent and the bound at {instance}{seed}, in each formulation's trial of median length. "
        "The two meet when the solve is done, and a marker shows where it ended. Brief values may be off the "
        "scale.",
    )


def _get_series(search: SearchHistory) -> Vector:
    """The seconds, incumbents and bounds, as three rows with NaN where there is none yet."""
    return np.array(search.moments, dtype=float).reshape(-1, 3).T


def _set_axis_limits(axes: list[Axes], histories: list[Vector]) -> None:
    samples = []
    for history in histories:
        times = np.linspace(SKIPPED_TIME_FRACTION, 1, SAMPLE_COUNT) * history[0, -1]
        latest = np.searchsorted(history[0], times, side="right") - 1
        samples.append(history[1:, latest[latest >= 0]].ravel())
    values = np.concatenate(samples)
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.08 * (high - low or abs(high) or 1.0)
    ends = [max(history[0, -1], 1e-4) for history in histories]
    for panel in axes:
        if max(ends) > LOG_SCALE_RATIO * min(ends):
            panel.set(xscale="log", xlim=(SKIPPED_TIME_FRACTION * min(ends), 1.3 * max(ends)))
        else:
            panel.set(xlim=(0, 1.04 * max(ends)))
            panel.locator_params("x", nbins=6)
        panel.set(ylim=(low - margin, high + margin), ylabel="objective")
        panel.xaxis.set_major_formatter("{x:g} s")
        panel.yaxis.set_major_formatter("{x:,.9g}")
