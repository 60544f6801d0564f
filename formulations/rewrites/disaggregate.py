"""`disaggregate`: replace  sum(x) <= M * y  by one row  x[j] <= upper[j] * y  for each variable.

The new rows hold at every solution. The aggregated row is dropped only where they imply it, so a capacity
stays. This is the strong formulation of facility location (Balinski, 1965).
"""

import numpy as np
from scipy import sparse

from formulations.core.program import LinearProgram, Names
from formulations.errors import UnsupportedError
from formulations.number_format import format_number, format_plural
from formulations.rewrites.protocol import Rewrite, RewrittenProgram
from formulations.rewrites.strengthened import Rows, append_rows, drop_names, drop_rows, format_families
from formulations.rewrites.structures.bounded_program import BoundedProgram, select_group_minima
from formulations.rewrites.structures.links import (
    MAX_COEFFICIENT_RATIO,
    Indicators,
    Links,
    compute_link_keys,
    find_implied_rows,
    find_links,
)
from formulations.solvers.protocol import Settings


class Disaggregate(Rewrite):
    name = "disaggregate"
    summary = "turns sum(x) <= M * y into one row for each variable"

    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        model = BoundedProgram(program)
        return add_links(model, *find_links(model))


def select_weak_links(model: BoundedProgram, indicators: Indicators, links: Links) -> Links:
    """The links from sums whose variable's proved range is below every coefficient that the model implies."""
    strongest = links.select_subset(
        select_group_minima(compute_link_keys(indicators, links), links.coefficient)
    )
    is_sum = model.sum_by_row(model.unfixed[model.inequalities.matrix.indices]) > 2
    is_weak = model.ranges[strongest.column] < MAX_COEFFICIENT_RATIO * strongest.coefficient
    return strongest.select_subset(is_weak & is_sum[strongest.row])


def build_link_rows(model: BoundedProgram, indicators: Indicators, links: Links) -> Rows:
    ranges, count = model.ranges[links.column], len(links.column)
    variables = sparse.csr_array(
        (links.direction, (np.arange(count), links.column)), (count, len(model.ranges))
    )
    matrix = variables - sparse.diags_array(ranges) @ indicators.matrix[links.indicator]
    return Rows(matrix, links.direction * links.origin + ranges * indicators.constant[links.indicator])


def add_links(model: BoundedProgram, indicators: Indicators, links: Links) -> RewrittenProgram:
    source_row = model.inequalities.source_row
    added = select_weak_links(model, indicators, links)
    if not len(added.column):
        raise UnsupportedError(
            "No row bounds a sum by a binary variable more weakly than one row for each term."
        )
    is_added = np.isin(compute_link_keys(indicators, links), compute_link_keys(indicators, added))
    dropped = find_implied_rows(model, indicators, links.select_subset(is_added), model.ranges)
    rows = source_row[indicators.row[added.indicator]]

    def describe(names: Names) -> str:
        example = np.bincount(added.indicator).argmax()
        variables = np.unique(indicators.matrix[np.unique(added.indicator)].indices)
        row_count = len(set(rows))
        return (
            f"{format_families(names.rows, np.unique(rows))}: in {format_plural(row_count, 'row')}, "
            f"{format_families(names.columns, variables)} bounds a sum of "
            f"{format_families(names.columns, np.unique(added.column))}, such as "
            f"{format_plural(int((added.indicator == example).sum()), 'variable')} with the coefficient "
            f"{format_number(indicators.min_coefficient[example])} in "
            f"{names.rows[source_row[indicators.row[example]]]}. Added one row for each variable "
            f"({len(rows):,} in total)"
            + (f" and dropped the {len(dropped):,} that they imply." if len(dropped) else ".")
        )

    def get_names(names: Names) -> Names:
        new = (
            f"{names.rows[row]}.{names.columns[column]}"
            for row, column in zip(rows, added.column, strict=True)
        )
        return Names([*drop_names(names.rows, dropped), *new], names.columns)

    strengthened = append_rows(drop_rows(model, dropped), build_link_rows(model, indicators, added))
    return RewrittenProgram(strengthened, lambda x, _: (x, None), describe, get_names)
