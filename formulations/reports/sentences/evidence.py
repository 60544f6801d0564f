"""One sentence for each kind of finding, in the names of the user's model."""

from collections.abc import Sequence

from formulations.number_format import format_number, format_plural
from formulations.reports.formatting import format_list, format_objective
from formulations.results.findings import BigM, Change, Conflict, Mismatch, UnboundedRay, Violation

# The most names in a sentence. A conflict is useful only if complete, so its limit is higher.
MAX_NAMES, MAX_CONFLICT_NAMES = 3, 8
KIND_NOUNS = {"constraint": "constraint", "lower": "lower bound", "upper": "upper bound"}


def describe_mismatch(finding: Mismatch) -> str:
    own, other = finding.formulation, finding.other
    reaches = f"{own} reaches {format_objective(finding.objective)} with a solution that"
    match finding.outcome:
        case "forbidden":
            lacking = f" It uses {format_list(finding.missing, MAX_NAMES)}, which {other} lacks."
            violated = _format_violations(finding.breaches, finding.count)
            return f"{reaches} {other} forbids: it breaks {violated}.{lacking if finding.missing else ''}"
        case "priced":
            terms = [
                f"{t.name} adds {format_number(t.own)} in {own} and {format_number(t.other)} in {other}"
                for t in finding.terms
            ]
            more = finding.count - MAX_NAMES
            listed = "; ".join([*terms[:MAX_NAMES], *[f"{more:,} more differ"] * (more > 0)])
            value = format_objective(finding.other_objective)
            return f"{reaches} {other} allows but values at {value}, so the objectives differ: {listed}."
        case "accepted":
            return f"{reaches} {other} allows at the same value, so the solver's answer for {other} is wrong."
        case "unrelated":
            return f"{own} and {other} share no variable by name, so their solutions cannot be compared."
        case "opposed":
            return f"Of {own} and {other}, one minimises and one maximises, so no solutions were compared."


def describe_conflict(finding: Conflict) -> str:
    start = f"{finding.formulation} is infeasible:"
    if finding.breaches:
        violated = _format_violations(finding.breaches, finding.count)
        return f"{start} the nearest that it came to a solution breaks {violated}."
    changes = [describe_change(change) for change in finding.repair]
    repair = f" To make it feasible, {_format_truncated_list(changes, len(changes), MAX_NAMES)}."
    return f"{start} {describe_members(finding)}{repair if changes else ''}"


def describe_members(finding: Conflict) -> str:
    """`a, b and c cannot all hold.` In a large conflict, a family stands for its members."""
    # Bounds get half of the names, plus any that the constraints do not use.
    max_constraints = max(MAX_CONFLICT_NAMES - len(finding.bounds), MAX_CONFLICT_NAMES // 2)
    entries = [(name, 1) for name in (*finding.constraints[:max_constraints], *finding.bounds)]
    if finding.count > MAX_CONFLICT_NAMES and finding.groups:
        entries = [(member.name, 1) for member in finding.members]
        for group in finding.groups:
            entries.append(
                (f"{format_plural(group.count, KIND_NOUNS[group.kind])} of {group.pattern}", group.count)
            )
    names, counts = zip(*entries[:MAX_CONFLICT_NAMES], strict=True)
    members = _format_truncated_list(names, len(names) + finding.count - sum(counts), MAX_CONFLICT_NAMES)
    return f"{members} {format_cannot_hold(finding.count)}."


def format_cannot_hold(member_count: int) -> str:
    return f"cannot {('hold', 'both hold', 'all hold')[min(member_count, 3) - 1]}"


def describe_change(change: Change) -> str:
    old, new = format_number(change.old, 10), format_number(change.new, 10)
    subject = (
        change.subject if change.kind == "constraint" else f"the {change.kind} bound of {change.subject}"
    )
    return f"{'raise' if change.new > change.old else 'lower'} {subject} from {old} to {new}"


def describe_unbounded_ray(finding: UnboundedRay) -> str:
    moves = [f"{name} rises" for name in finding.rising[:MAX_NAMES]]
    moves += [f"{name} falls" for name in finding.falling[:MAX_NAMES]]
    if more := finding.count - len(moves):
        moves.append(f"{format_plural(more, 'more variable')} move{'s' * (more == 1)}")
    listed = format_list(moves, len(moves))
    return f"{finding.formulation} is unbounded: the objective improves without limit as {listed}."


def describe_big_m(formulation: str, finding: BigM) -> str:
    return f"In {formulation}, {describe_big_m_row(finding)}"


def describe_big_m_row(finding: BigM) -> str:
    size, needed = format_number(finding.size), format_number(finding.need)
    start = f"{finding.row} has a big-M of {size} on {finding.binary}"
    if finding.proved:
        note = f" That family has {finding.rows:,} such rows." if finding.rows > 1 else ""
        return f"{start}, where the model's own bounds prove {needed} enough.{note}"
    rows = f" in any of the {finding.rows:,} such rows" if finding.rows > 1 else ""
    return f"{start}. The best solution found needs no more than {needed}{rows}; others may."


def _format_violations(violations: Sequence[Violation], count: int) -> str:
    phrases = [f"{each.name} by {format_number(each.amount, 4)}" for each in violations]
    return _format_truncated_list(phrases, count, MAX_NAMES)


def _format_truncated_list(names: Sequence[str], count: int, max_count: int) -> str:
    """List the first `max_count` of `names`, and how many of the `count` are omitted."""
    more = count - len(shown := names[:max_count])
    return format_list([*shown, *[f"{more:,} more"] * (more > 0)], max_count + 1)
