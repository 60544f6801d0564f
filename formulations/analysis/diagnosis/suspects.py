"""Which member of a conflict is likely to hold the wrong number: a heuristic, on which no claim rests."""

import numpy as np

from formulations.analysis.diagnosis.certificates import find_global_rows
from formulations.analysis.diagnosis.naming import MemberNames
from formulations.analysis.diagnosis.reduction import Subsystem
from formulations.core.program import Mask, Vector

# Dixon's Q test: an outlier's distance to the nearest other value is this fraction of the range.
# At this size, that rejects a normal sample less than once in 100 times.
MIN_OUTLIER_GAP, MIN_FAMILY_SIZE = 0.9, 5
# A change costs between 1 and 2, by its relative size. Zero is mostly structural, as in a balance or a sign.
# A global row, such as an annual cap, is one number against thousands, and the fastest to make elastic.
OUTLIER_COST, GLOBAL_ROW_COST, ZERO_SIDE_COST = 0.5, 0.9, 4.0


def get_active_sides(names: MemberNames, subsystem: Subsystem) -> Vector:
    """For each member, the side that takes part in the conflict, as far as that is known."""
    return subsystem.certificate.sides if subsystem.certificate else names.system.get_sides(subsystem.members)


def find_outliers(names: MemberNames, subsystem: Subsystem) -> Mask:
    """The members that are far tighter than the rest of their family, by enough to cause the conflict."""
    is_outlier = np.zeros(len(subsystem.members), bool)
    if (certificate := subsystem.certificate) is None:
        return is_outlier
    family = 3 * names.get_family_indices(subsystem.members) + np.sign(certificate.multipliers)
    tightness = np.sign(certificate.multipliers) * certificate.sides
    order = np.lexsort((tightness, family))
    for group in np.split(order, np.flatnonzero(np.diff(family[order])) + 1):
        if len(group) >= MIN_FAMILY_SIZE:
            loosest, second, tightest = tightness[group[[0, -2, -1]]]
            excess = abs(certificate.multipliers[group[-1]]) * (tightest - loosest)
            is_separate = tightest - second > MIN_OUTLIER_GAP * (tightest - loosest)
            is_outlier[group[-1]] = is_separate and excess >= certificate.gap
    return is_outlier


def compute_change_costs(names: MemberNames, subsystem: Subsystem) -> Vector:
    """For each member, how implausible it is to resolve the conflict by changing that member alone."""
    sides = get_active_sides(names, subsystem)
    costs = np.full(len(sides), 1.5)
    if certificate := subsystem.certificate:
        gap = max(certificate.gap, np.finfo(float).tiny)
        costs = 1 + gap / (gap + np.abs(certificate.multipliers * sides))
    costs[sides == 0] = ZERO_SIDE_COST
    # A certificate without a point was sought only after no global row alone explained the infeasibility.
    if certificate is None or certificate.point is not None:
        costs[np.isin(subsystem.members, find_global_rows(names.system, subsystem.members))] = GLOBAL_ROW_COST
    costs[find_outliers(names, subsystem)] = OUTLIER_COST
    return costs
