"""Applies the strengthening rewrites whose gain the arrays or one linear relaxation show."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from formulations.core.conditioning import is_well_scaled
from formulations.core.program import LinearProgram, Vector
from formulations.rewrites.disaggregate import add_links, build_link_rows, select_weak_links
from formulations.rewrites.multicommodity import add_commodities, separate_cuts
from formulations.rewrites.protocol import RewrittenProgram
from formulations.rewrites.root_relaxation import RootRelaxation
from formulations.rewrites.strengthened import Rows
from formulations.rewrites.structures.bounded_program import BoundedProgram
from formulations.rewrites.structures.commodities import find_fixed_charge_flow
from formulations.rewrites.structures.links import find_links
from formulations.rewrites.structures.ordering import find_ordering_graphs
from formulations.rewrites.subtour import add_subtour_cuts
from formulations.rewrites.tighten import find_big_ms, replace_big_ms
from formulations.solvers.protocol import Settings

# Solvers accept 1e-6 as a binary's 0. An M this many times too large then admits 1e-4 of the row's range,
# which is the default gap. A smaller excess is left to the solver's presolve.
MIN_BIG_M_EXCESS = 100
# A sum of fewer terms is nearly as strong as its links, and solvers' implied bound cuts close the rest.
MIN_AGGREGATION = 3
# A structure on a smaller share of the columns is not worth a solve of the relaxation.
MIN_COLUMN_SHARE = 0.02
# The relative gain in the root bound that justifies links. They also add a row for each variable.
MIN_LINK_GAIN = 0.02
# Subtour cuts are few, and known by the time that their gain is.
MIN_SUBTOUR_GAIN = 0.001
# Commodities need this gain for each multiple of the model's columns that they add, within these limits.
GAIN_PER_GROWTH, COMMODITY_GAIN_LIMITS = 0.01, (0.03, 0.25)
# The gain is measured by this many rounds of cuts that the rewrite implies. The first rounds gain the most.
MAX_ROUNDS = 4


class Step(NamedTuple):
    """An applied rewrite."""

    name: str
    rewritten: RewrittenProgram
    weak_bound: float | None = None
    """The root bound before any rewrite that adds rows, if it was computed."""


def strengthen_program(program: LinearProgram, settings: Settings) -> Iterator[Step]:
    """Yield each rewrite that pays, applied to the result of the one before.

    Raises UnsupportedError where nothing more can be applied. The steps before that remain valid.
    """
    model = BoundedProgram(program)
    big_ms = find_big_ms(model)
    is_oversized = (big_ms.proved > 0) & (big_ms.written >= MIN_BIG_M_EXCESS * big_ms.proved)
    if is_oversized.any() or (len(big_ms.entries) and not is_well_scaled(program)):
        yield Step("tighten", rewritten := replace_big_ms(model, big_ms))
        model = BoundedProgram(rewritten.program)
    # Solved only once a structure is found. It stays valid, since only the last rewrite adds columns.
    get_root = cache(partial(RootRelaxation, model.program, settings))

    indicators, links = find_links(model)
    weak = select_weak_links(model, indicators, links)
    min_count = MIN_COLUMN_SHARE * program.size.columns
    if np.count_nonzero(weak.coefficient >= MIN_AGGREGATION * model.ranges[weak.column]) >= min_count:
        rows = build_link_rows(model, indicators, weak)
        if _reaches_gain(get_root(), lambda _: rows, MIN_LINK_GAIN):
            yield Step("disaggregate", rewritten := add_links(model, indicators, links), get_root().bounds[0])
            if not (find_ordering_graphs(model) or find_fixed_charge_flow(model, indicators, links)):
                return  # the links create neither structure, so the larger model needs no analysis
            model = BoundedProgram(rewritten.program)
            indicators, links = find_links(model)

    if graphs := find_ordering_graphs(model):
        first_round = len(get_root().bounds) - 1
        rewritten = add_subtour_cuts(model.program, graphs, get_root())
        if get_root().compute_gain(first_round) >= MIN_SUBTOUR_GAIN:
            yield Step("subtour", rewritten, get_root().bounds[0])
    elif (flow := find_fixed_charge_flow(model, indicators, links)) and not flow.is_truncated:
        growth = len(flow.copies.arc) / program.size.columns
        min_gain = np.clip(GAIN_PER_GROWTH * growth, *COMMODITY_GAIN_LIMITS)
        if growth >= MIN_COLUMN_SHARE and _reaches_gain(get_root(), partial(separate_cuts, flow), min_gain):
            yield Step("multicommodity", add_commodities(model, flow), get_root().bounds[0])


def _reaches_gain(root: RootRelaxation, find_cuts: Callable[[Vector], Rows], min_gain: float) -> bool:
    first_round = len(root.bounds) - 1
    for _ in range(MAX_ROUNDS):
        if not root.add_violated_cuts(find_cuts):
            break
        if root.compute_gain(first_round) >= min_gain:
            return True
    return False
