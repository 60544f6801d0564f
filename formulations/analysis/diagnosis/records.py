"""From subsystems, repairs and rays to findings, in the user's names."""

import math

import numpy as np

from formulations.analysis.context import ModelContext
from formulations.analysis.diagnosis.naming import MemberNames, build_groups
from formulations.analysis.diagnosis.reduction import Subsystem
from formulations.analysis.diagnosis.repair import Repair
from formulations.analysis.diagnosis.suspects import compute_change_costs, find_outliers, get_active_sides
from formulations.core.model import get_family_name
from formulations.core.program import BOUND_TOLERANCE, Indices, Vector
from formulations.results.findings import Change, Conflict, Member, Shortfall, UnboundedRay

# These keep a conflict on one screen. Up to MAX_WRITTEN_ROWS rows are all written out, and otherwise only
# the suspect, the outliers and the rows that have no other of their family in the conflict.
MAX_WRITTEN_ROWS, MAX_WRITTEN_BOUNDS, MAX_WRITTEN_TERMS = 10, 8, 8


def build_conflict(
    context: ModelContext, names: MemberNames, subsystem: Subsystem, changed: Indices
) -> Conflict:
    """The suspect, which is listed first, is a member of `changed` if the conflict has one."""
    system, members = names.system, subsystem.members
    family, sides = names.get_family_indices(members), get_active_sides(names, subsystem)
    suspect = int(np.lexsort((compute_change_costs(names, subsystem), ~np.isin(members, changed)))[0])
    is_alone = (np.bincount(family)[family] == 1) | find_outliers(names, subsystem)
    is_alone[suspect] = True
    order = np.lexsort((np.arange(len(members)) != suspect, ~is_alone))
    is_row = members[order] < system.row_count
    rows, bounds = order[is_row], order[~is_row]
    written = np.concatenate(
        [
            positions if len(positions) <= limit else positions[is_alone[positions]][:limit]
            for positions, limit in ((rows, MAX_WRITTEN_ROWS), (bounds, MAX_WRITTEN_BOUNDS))
        ]
    )
    grouped = np.setdiff1d(order, written)
    grouped_members = members[grouped].tolist()
    kinds, subjects = map(names.get_kind, grouped_members), map(names.get_subject, grouped_members)
    return Conflict(
        context.job,
        context.name,
        constraints=tuple(map(names.get_name, members[rows].tolist())),
        bounds=tuple(map(names.get_name, members[bounds].tolist())),
        count=len(members),
        right_hand_sides=tuple(sides[rows].tolist()),
        irreducible=subsystem.is_irreducible,
        timed_out=subsystem.timed_out,
        discrete=system.extract_program(members).is_mip,
        shortfall=_compute_shortfall(names, subsystem, suspect),
        members=tuple(_build_member(names, member) for member in members[written].tolist()),
        groups=build_groups(
            zip(family[grouped].tolist(), kinds, subjects, sides[grouped].tolist(), strict=True)
        ),
    )


def build_changes(names: MemberNames, repair: Repair) -> tuple[Change, ...]:
    """The changes of `repair`, the largest first."""
    changes = []
    for member, old, new in zip(repair.members.tolist(), repair.old_sides, repair.new_sides, strict=True):
        identity = names.get_name(member), names.get_kind(member), names.get_subject(member)
        changes.append(Change(*identity, float(old), float(new)))
    return tuple(sorted(changes, key=lambda change: -abs(change.new - change.old)))


def build_ray(context: ModelContext, direction: Vector) -> UnboundedRay:
    direction, names = direction / np.abs(direction).max(), context.model.names.columns
    rising, falling = (np.flatnonzero(side > BOUND_TOLERANCE) for side in (direction, -direction))
    moving: Indices = np.concatenate([rising, falling])
    entries = ((names[column], float(direction[column])) for column in moving)
    return UnboundedRay(
        context.job,
        context.name,
        rising=tuple(names[column] for column in rising.tolist()),
        falling=tuple(names[column] for column in falling.tolist()),
        count=len(moving),
        steps=tuple(direction[moving].tolist()),
        objective_step=float(context.program.cost @ direction),
        groups=build_groups(
            (get_family_name(name), "rising" if step > 0 else "falling", name, abs(step))
            for name, step in entries
        ),
    )


def _compute_shortfall(names: MemberNames, subsystem: Subsystem, position: int) -> Shortfall | None:
    certificate, member = subsystem.certificate, int(subsystem.members[position])
    if not certificate or len(subsystem.members) == 1 or (limit := certificate.compute_limit(member)) is None:
        return None
    return Shortfall(names.get_name(member), float(certificate.sides[position]), limit)


def _build_member(names: MemberNames, member: int) -> Member:
    system, terms, term_count = names.system, [(1.0, names.get_subject(member))], 1
    if member < system.row_count:
        row, column_names = system.by_row[[member]], names.model.names.columns
        entries = zip(row.data[:MAX_WRITTEN_TERMS].tolist(), row.indices, strict=False)
        terms, term_count = [(coefficient, column_names[column]) for coefficient, column in entries], row.nnz
    lower, upper = (
        float(side) if math.isfinite(side) else None for side in (system.lower[member], system.upper[member])
    )
    return Member(names.get_name(member), lower, upper, tuple(terms), term_count)
