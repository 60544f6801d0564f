"""Pictures of fits beside least squares."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from formulations.core.program import Indices, Vector
from formulations.datasets.table import RegressionTable
from formulations.escaping import escape_control_characters
from formulations.solvers.dense.matrices import Matrix, find_smallest

MAX_POINTS = 4000  # More points overlap, and add megabytes to a vector file.
MAX_PANELS = 24  # Of coefficients. More would be too small to read on one page.
MAX_LABEL_LENGTH = 40  # Characters of a column's name.
# Distinguishable with any colour vision, and where the two lines coincide.
STYLES: tuple[dict[str, Any], ...] = ({"color": "#0072b2"}, {"color": "#d55e00", "linestyle": "--"})


def draw_fit_and_residuals(
    table: RegressionTable, predictions: Mapping[str, Vector], file_format: str
) -> bytes:
    """Plot the data against the first of the named predictions, and the residuals of each."""

    def fill_figure(figure: Figure) -> None:
        residuals, right = figure.subplots(1, 2)
        _draw_fit(residuals, table, predictions)
        _draw_residuals(right, table, predictions)

    return _render_figure(fill_figure, (10, 4.2), file_format)


def draw_quantile_paths(
    names: Sequence[str],
    levels: Vector,
    values: Matrix,
    intervals: Matrix,
    baseline: Vector,
    file_format: str,
) -> bytes:
    """Plot each coefficient against the quantile. `values` and `intervals` have a row for each quantile."""
    count, order = min(len(names), MAX_PANELS), np.argsort(levels)
    columns = min(count, 2 if count == 4 else 3 if count <= 9 else 4)
    rows = -(-count // columns)

    def fill_figure(figure: Figure) -> None:
        for j in range(count):
            axes = figure.add_subplot(rows, columns, j + 1, title=_format_label(names[j]), xlabel="quantile")
            _draw_coefficient(axes, levels[order], values[order, j], intervals[order, j], baseline[j])
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
        if count < len(names):
            figure.suptitle(f"The first {count} of {len(names):,} coefficients")

    return _render_figure(fill_figure, (max(3.6 * columns, 6), 2.7 * rows + 0.6), file_format)


def _render_figure(
    fill_figure: Callable[[Figure], None], size: tuple[float, float], file_format: str
) -> bytes:
    # Column names are the user's text: a pair of dollar signs in one is not mathematics.
    with rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # The plot shows a placeholder.
        figure, image = Figure(figsize=size, layout="constrained"), BytesIO()
        fill_figure(figure)
        figure.savefig(image, format=file_format, dpi=130)
    return image.getvalue()


def _draw_coefficient(axes: Axes, levels: Vector, values: Vector, intervals: Matrix, baseline: float) -> None:
    axes.plot(
        levels, values, marker="o", markersize=4 if len(levels) < 30 else 0, label="quantile fit", **STYLES[0]
    )
    axes.fill_between(levels, *intervals.T, alpha=0.2, linewidth=0, label="95% interval", **STYLES[0])
    known = np.pad(np.isfinite(intervals[:, 0]), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]  # A band needs two neighbours.
    axes.vlines(levels[alone], *intervals[alone].T, alpha=0.2, linewidth=6, **STYLES[0])
    axes.axhline(baseline, label="least squares", **STYLES[1])


def _draw_fit(axes: Axes, table: RegressionTable, predictions: Mapping[str, Vector]) -> None:
    name, fitted = next(iter(predictions.items()))
    target, simple = _format_label(table.target), len(table.features) == 1
    across = table.X[:, 0] if simple else fitted
    shown = _sample_points(np.abs(table.y - fitted))
    axes.scatter(across[shown], table.y[shown], s=12, color="0.45", alpha=0.6, linewidths=0)
    ends = [across.argmin(), across.argmax()]
    for (label, values), style in zip(predictions.items(), STYLES, strict=True):
        if simple or label == name:
            axes.plot(across[ends], values[ends], label=label, **style)
    title = "Data and fit"
    if len(shown) < len(across):
        title = f"A sample of the {len(across):,} rows, and the furthest"
    axes.set(
        title=title, xlabel=_format_label(table.features[0]) if simple else f"fitted {target}", ylabel=target
    )
    axes.legend()


def _draw_residuals(axes: Axes, table: RegressionTable, predictions: Mapping[str, Vector]) -> None:
    ranks = np.unique(np.linspace(0, len(table.y) - 1, MAX_POINTS).astype(int))
    for (label, values), style in zip(predictions.items(), STYLES, strict=True):
        ordered = np.sort(table.y - values)[ranks]
        axes.plot(100 * (ranks + 0.5) / len(table.y), ordered, label=label, **style)
    axes.axhline(0, color="0.6", linewidth=0.8, zorder=0)
    axes.set(title="Residuals, sorted", xlabel="% of rows", ylabel=f"{_format_label(table.target)} minus fit")
    axes.legend()


def _sample_points(errors: Vector) -> Indices:
    if len(errors) <= MAX_POINTS:
        return np.arange(len(errors))
    is_sampled = np.random.default_rng(0).choice(len(errors), MAX_POINTS, replace=False)
    return np.union1d(is_sampled, find_smallest(-errors, MAX_POINTS // 100))


def _format_label(name: str) -> str:
    text = escape_control_characters(name)
    return text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 3] + "..."
