"""`formulations fit`: regressions on a table, beside least squares."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from formulations.atomic_write import write_file_atomically
from formulations.cli.options import table_options
from formulations.errors import InputError
from formulations.escaping import escape_control_characters

if TYPE_CHECKING:
    from formulations.datasets.table import RegressionTable
    from formulations.regression.certified_fit import Fit
    from formulations.regression.standard_errors import Uncertainty

PLOT_FORMATS = ("png", "svg", "pdf")
BASELINE = "least squares"
INTERCEPT = "(intercept)"
LOSS_LABELS = {"lad": "sum of |residual|", "chebyshev": "largest |residual|", "quantile": "pinball loss"}


@dataclass(frozen=True)
class _Summary:
    """One fit, with what is shown beside it. A Chebyshev fit has no quantile and no uncertainty."""

    loss: str
    quantile: float | None
    fitted: Fit
    baseline: Fit
    uncertainty: Uncertainty | None

    @property
    def label(self) -> str:
        return {"lad": "LAD", "chebyshev": "Chebyshev"}.get(self.loss, f"quantile {self.quantile}")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@table_options
@click.option(
    "--loss",
    type=click.Choice(["lad", "chebyshev"], case_sensitive=False),
    default="lad",
    help="Minimise the sum of the absolute residuals, or the largest [default: lad].",
)
@click.option(
    "--quantile",
    multiple=True,
    metavar="Q",
    help="Fit this quantile, between 0 and 1. For several, repeat it or list them: 0.1,0.5,0.9.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the fit as JSON.")
@click.option("--plot", type=click.Path(path_type=Path), metavar="FILE", help="Draw it: .png, .svg or .pdf.")
def fit(
    file: Path,
    target: str | None,
    features: tuple[str, ...] | None,
    drop_missing: bool,
    intercept: bool,
    loss: str,
    quantile: tuple[str, ...],
    as_json: bool,
    plot: Path | None,
) -> None:
    """Fit a LAD, quantile or Chebyshev regression to a CSV or TSV file."""
    if target is None:
        raise InputError("Name the column to predict with --target COLUMN.")
    if plot is not None:
        _check_plot_path(plot, file)
    levels = _parse_quantiles(quantile, loss)

    from formulations.datasets.table import read_table

    table = read_table(file, target, features, drop_missing)
    table = table if intercept else table.add_reference_column()
    if table.dropped:
        click.echo(f"Dropped {table.dropped:,} of {table.dropped + len(table.y):,} rows.", err=True)
    results = _compute_fits(table, intercept, loss, levels)
    if plot is not None:
        _write_plot(plot, table, results, intercept)
    if as_json:
        records = [_build_record(table, result) for result in results]
        click.echo(json.dumps(records if len(records) > 1 else records[0], indent=2))
    else:
        click.echo(_format_report(table, results, intercept))


def _parse_quantiles(given: tuple[str, ...], loss: str) -> list[float]:
    from formulations.regression.losses import Pinball

    if given and loss == "chebyshev":
        raise InputError("--quantile does not go with --loss chebyshev. Leave one of them out.")
    try:
        levels = [float(part) for listed in given for part in listed.split(",")]
    except ValueError as error:
        raise InputError(f"--quantile takes numbers such as 0.9, not {' '.join(given)!r}.") from error
    for level in levels:
        Pinball.for_quantile(level)  # Validates it before the table is read.
    return levels


def _compute_fits(table: RegressionTable, intercept: bool, loss: str, levels: list[float]) -> list[_Summary]:
    from formulations.regression.certified_fit import RegressionData, open_fitter
    from formulations.regression.losses import ABSOLUTE_LOSS, Minimax, Pinball
    from formulations.regression.standard_errors import estimate_uncertainty

    with open_fitter(RegressionData(table.X, table.y, intercept)) as fitter:
        if loss == "chebyshev":
            return [_Summary(loss, None, fitter.fit(Minimax()), fitter.fit_least_squares(Minimax()), None)]
        losses = [Pinball.for_quantile(level) for level in levels] or [ABSOLUTE_LOSS]
        name, results = "quantile" if levels else loss, []
        for level, pinball, fitted in zip(levels or [0.5], losses, fitter.fit_quantiles(losses), strict=True):
            uncertainty = estimate_uncertainty(fitter, fitted, level)
            results.append(_Summary(name, level, fitted, fitter.fit_least_squares(pinball), uncertainty))
        return results


def _check_plot_path(plot: Path, file: Path) -> None:
    try:
        if plot.suffix[1:].lower() not in PLOT_FORMATS:
            raise InputError(f"--plot {plot}: unknown format. End the name in .png, .svg or .pdf.")
        if plot.exists() and file.exists() and plot.samefile(file):
            raise InputError(f"--plot {plot}: that is the input file. Choose another name.")
        if not plot.parent.is_dir():
            raise InputError(f"--plot {plot}: there is no directory {plot.parent}. Create it first.")
        if plot.is_dir() or not os.access(plot if plot.exists() else plot.parent, os.W_OK):
            raise InputError(f"--plot {plot}: cannot be written. Choose another path.")
    except OSError as error:
        raise InputError(f"--plot {plot}: {error.strerror}. Choose another path.") from error


def _write_plot(plot: Path, table: RegressionTable, results: list[_Summary], intercept: bool) -> None:
    import numpy as np

    from formulations.regression.plot import draw_fit_and_residuals, draw_quantile_paths

    first, file_format = results[0], plot.suffix[1:].lower()
    if len(results) == 1:
        fits = {first.label: first.fitted, BASELINE: first.baseline}
        predictions = {name: table.X @ f.coefficients + f.intercept for name, f in fits.items()}
        image = draw_fit_and_residuals(table, predictions, file_format)
    else:
        shown = slice(not intercept, None)
        image = draw_quantile_paths(
            [INTERCEPT, *table.features][shown],
            np.array([result.quantile for result in results]),
            np.array([result.fitted.parameters[shown] for result in results]),
            np.array([result.uncertainty.intervals[shown] for result in results if result.uncertainty]),
            first.baseline.parameters[shown],
            file_format,
        )
    try:
        write_file_atomically(plot, image)
    except OSError as error:
        raise InputError(f"--plot {plot}: {error.strerror}. Choose another path.") from error


def _build_record(table: RegressionTable, result: _Summary) -> dict[str, Any]:
    errors: list[Any] = [None] * (1 + len(table.features))
    intervals = errors.copy()
    if result.uncertainty:
        for j, error in enumerate(result.uncertainty.errors.tolist()):
            if math.isfinite(error):
                errors[j], intervals[j] = error, result.uncertainty.intervals[j].tolist()
    return {
        "loss": result.loss,
        "quantile": result.quantile,
        "objective": result.fitted.objective,
        "intercept": result.fitted.intercept,
        "coefficients": dict(zip(table.features, result.fitted.coefficients.tolist(), strict=True)),
        "intercept_standard_error": errors[0],
        "standard_errors": dict(zip(table.features, errors[1:], strict=True)),
        "intercept_interval": intervals[0],
        "intervals": dict(zip(table.features, intervals[1:], strict=True)),
        "dropped_features": [table.features[j] for j in result.fitted.dropped_columns],
        "references": table.references,
        "rows": len(table.y),
        "notes": _collect_notes(table, result),
    }


def _collect_notes(table: RegressionTable, result: _Summary) -> list[str]:
    notes = result.uncertainty.describe_missing(table.features) if result.uncertainty else []
    return [*result.fitted.describe_dropped(table.features), *notes]


def _format_report(table: RegressionTable, results: list[_Summary], intercept: bool) -> str:
    lines = [f"{table.target}, fitted on {len(table.y):,} row{'s' * (len(table.y) != 1)}"]
    lines += [f"{factor}: each level is compared with {level}" for factor, level in table.references.items()]
    for result in results:
        lines += ["", *_format_table(table, result, intercept), *_collect_notes(table, result)]
    return "\n".join(map(escape_control_characters, lines))


def _format_table(table: RegressionTable, result: _Summary, intercept: bool) -> list[str]:
    """Padded by hand: a table that fits itself to the terminal would cut digits off."""
    from rich.cells import cell_len

    def format_column(header: str, values: Any, digits: int, last: str = "") -> list[str]:
        cells = [f"{value:.{digits}g}" if math.isfinite(value) else "" for value in values[not intercept :]]
        return [header, *cells, last]

    fitted, baseline, uncertainty = result.fitted, result.baseline, result.uncertainty
    columns = [format_column(result.label, fitted.parameters, 8, f"{fitted.objective:.8g}")]
    if uncertainty and any(map(math.isfinite, uncertainty.errors)):
        # Enough digits to tell the ends apart, however narrow the interval is beside its coefficient.
        ratios = [abs(v) / e for v, e in zip(fitted.parameters, uncertainty.errors, strict=True) if e > 0]
        digits = math.ceil(math.log10(max([100, *ratios]))) + 2
        columns.append(format_column("std. error", uncertainty.errors, 4))
        columns.append(format_column("95% from", uncertainty.intervals[:, 0], digits))
        columns.append(format_column("to", uncertainty.intervals[:, 1], digits))
    columns.append(format_column(BASELINE, baseline.parameters, 8, f"{baseline.objective:.8g}"))
    labels = [
        "",
        *map(escape_control_characters, [INTERCEPT, *table.features][not intercept :]),
        LOSS_LABELS[result.loss],
    ]
    first, widths = max(map(cell_len, labels)), [max(map(len, cells)) + 3 for cells in columns]
    header, *body, last = (
        label + " " * (first - cell_len(label)) + "".join(map(str.rjust, cells, widths, strict=True))
        for label, *cells in zip(labels, *columns, strict=True)
    )
    return [header, "-" * len(header), *body, "-" * len(header), last]
