"""A diagnosis as about one screen of text."""

import textwrap
from collections.abc import Iterator, Sequence

from formulations.analysis.diagnosis.diagnoser import ModelDiagnosis
from formulations.analysis.diagnosis.naming import build_groups, format_pattern
from formulations.core.model import get_family_name
from formulations.escaping import escape_control_characters
from formulations.number_format import format_number, format_plural
from formulations.reports.formatting import format_list
from formulations.reports.sentences import evidence
from formulations.reports.sentences.evidence import KIND_NOUNS
from formulations.results.findings import (
    Change,
    Conflict,
    ConstraintFamily,
    Member,
    MemberGroup,
    UnboundedRay,
)
from formulations.results.grouping import group_by

LINE_WIDTH = 110
# Beyond these counts, conflicts and changes are summarised by family, and a list is truncated.
MAX_DETAILED_CONFLICTS, MAX_LIST_LENGTH = 2, 8
HEADLINES = {
    "infeasible": "The model is infeasible.",
    "unbounded": "The model is unbounded.",
    "feasible": "The model is feasible: a solution was verified.",
    "unknown": "The status of the model is unknown.",
}


def render_diagnosis(diagnosis: ModelDiagnosis) -> str:
    conflicts = diagnosis.conflicts
    headline = [HEADLINES[diagnosis.status], *diagnosis.notes]
    if len(conflicts) > 1:
        headline.insert(1, f"{len(conflicts)} conflicts were found that share no constraint.")
    detailed_count = MAX_DETAILED_CONFLICTS if len(conflicts) <= MAX_DETAILED_CONFLICTS + 1 else 1
    sections = [
        [" ".join(headline)],
        *(_describe_conflict(conflict) for conflict in conflicts[:detailed_count]),
        _format_section("Further conflicts:", [*_summarize_conflicts(conflicts[detailed_count:])]),
        _describe_repair(diagnosis.changes),
        _describe_ray(diagnosis.ray) if diagnosis.ray else [],
        _format_section("Oversized big-Ms:", [*map(evidence.describe_big_m_row, diagnosis.big_ms)]),
        _format_section("Badly scaled constraints:", [*map(_describe_scaling, diagnosis.badly_scaled)]),
    ]
    return "\n\n".join(filter(None, ("\n".join(map(_wrap_line, section)) for section in sections)))


def _describe_conflict(conflict: Conflict) -> Iterator[str]:
    counts = {"constraint": len(conflict.constraints), "bound": len(conflict.bounds)}
    subject = format_list(format_plural(count, noun) for noun, count in counts.items() if count)
    domains = ", given the variables' domains" if conflict.discrete else ""
    if conflict.irreducible:
        reduction = "irreducible"
    else:
        reduction = (
            "the smallest set confirmed in time" if conflict.timed_out else "not shown to be irreducible"
        )
    yield f"{subject} {evidence.format_cannot_hold(conflict.count)}{domains} ({reduction}):"
    constraint_names = set(conflict.constraints)
    rows = [member for member in conflict.members if member.name in constraint_names]
    yield from (f"  {row.name}:  {_format_inequality(row, LINE_WIDTH - len(row.name) - 5)}" for row in rows)
    if bounds := conflict.members[len(rows) :]:
        yield "  " + ",  ".join(_format_inequality(bound, LINE_WIDTH) for bound in bounds)
    yield from _format_items([_describe_group(group) for group in conflict.groups])
    if shortfall := conflict.shortfall:
        required, limit = _format_distinct(shortfall.required, shortfall.limit)
        if shortfall.name not in constraint_names:
            extreme = "at most" if shortfall.required > shortfall.limit else "at least"
            yield f"The bound {shortfall.name} is contradicted by the rest, which imply {extreme} {limit}."
        elif shortfall.required > shortfall.limit:
            yield f"{shortfall.name} needs {required}, and the rest allow at most {limit}."
        else:
            yield f"{shortfall.name} allows {required}, and the rest need at least {limit}."


def _summarize_conflicts(conflicts: Sequence[Conflict]) -> Iterator[str]:
    """One line for all the conflicts whose first members share a family."""
    for similar in group_by(conflicts, lambda each: get_family_name(each.members[0].name)).values():
        if len(similar) == 1:
            yield evidence.describe_members(similar[0])
        else:
            pattern = format_pattern([conflict.members[0].name for conflict in similar])
            yield f"{pattern}:  {len(similar)} conflicts, one with each"


def _describe_repair(changes: Sequence[Change]) -> list[str]:
    subject = "This change makes" if len(changes) == 1 else f"These {len(changes):,} changes together make"
    items = (
        map(evidence.describe_change, changes)
        if len(changes) <= MAX_LIST_LENGTH
        else _summarize_changes(changes)
    )
    return _format_section(f"{subject} the model feasible (verified):", list(items))


def _summarize_changes(changes: Sequence[Change]) -> Iterator[str]:
    """One line for each family and direction, the smallest groups first."""
    groups = group_by(changes, lambda each: (get_family_name(each.subject), each.kind, each.new > each.old))
    for (family, kind, is_raised), similar in sorted(groups.items(), key=lambda item: len(item[1])):
        if len(similar) == 1:
            yield evidence.describe_change(similar[0])
        else:
            (group,) = build_groups(
                (family, kind, each.subject, abs(each.new - each.old)) for each in similar
            )
            subject = f"{format_plural(group.count, KIND_NOUNS[kind])} of {group.pattern}"
            yield f"{'raise' if is_raised else 'lower'} {subject} by {_format_range(group)}"


def _describe_ray(ray: UnboundedRay) -> list[str]:
    title = (
        "No constraint or bound limits this direction, and each step along it changes the objective by "
        f"{format_number(ray.objective_step or 0.0)}:"
    )
    return _format_section(title, [_describe_group(group) for group in ray.groups])


def _describe_group(group: MemberGroup) -> str:
    if group.kind in KIND_NOUNS:
        label = "right-hand side" if group.kind == "constraint" else "at"
        detail = f"{format_plural(group.count, KIND_NOUNS[group.kind])}, {label}"
        return f"{group.pattern}:  {detail} {_format_range(group)}"
    verb = "rise" if group.kind == "rising" else "fall"
    detail = f":  {group.count:,} variables {verb}" if group.count > 1 else f" {verb}s"
    return f"{group.pattern}{detail} by {_format_range(group)}"


def _format_range(group: MemberGroup) -> str:
    return " to ".join(dict.fromkeys(map(format_number, (group.smallest, group.largest))))


def _describe_scaling(family: ConstraintFamily) -> str:
    smallest, largest = (format_number(size or 0.0, 3) for size in (family.smallest, family.largest))
    return (
        f"{family.name}:  {format_plural(family.rows, 'row')} with coefficients from {smallest} to {largest}"
    )


def _format_inequality(member: Member, max_width: int) -> str:
    """`2 x - y <= 5`, with as many terms as fit in `max_width`, and at least one."""
    lower, upper = (side is not None and format_number(side, 10) for side in (member.lower, member.upper))
    if lower and upper:
        prefix, suffix = (
            ("", f" = {upper}") if member.lower == member.upper else (f"{lower} <= ", f" <= {upper}")
        )
    else:
        prefix, suffix = "", f" >= {lower}" if lower else f" <= {upper}"
    terms = [_format_term(coefficient, name) for coefficient, name in member.terms]
    while True:
        omitted = f" + ... ({member.term_count:,} terms)" * (len(terms) < member.term_count)
        text = f"{prefix}{' '.join(terms).removeprefix('+ ') or 0}{omitted}{suffix}"
        if len(text) <= max_width or len(terms) <= 1:
            return text
        terms.pop()


def _format_term(coefficient: float, name: str) -> str:
    factor = "" if abs(coefficient) == 1 else f"{format_number(abs(coefficient))} "
    return f"{'-' if coefficient < 0 else '+'} {factor}{name}"


def _format_distinct(first: float, second: float) -> tuple[str, str]:
    """Both numbers, with enough digits to tell them apart."""
    pairs = [(format_number(first, digits), format_number(second, digits)) for digits in (6, 10, 15)]
    return next((pair for pair in pairs if pair[0] != pair[1]), pairs[-1])


def _format_section(title: str, items: Sequence[str]) -> list[str]:
    return [title, *_format_items(items)] if items else []


def _format_items(items: Sequence[str]) -> list[str]:
    if len(items) > MAX_LIST_LENGTH:
        items = [
            *items[: MAX_LIST_LENGTH - 1],
            f"and {len(items) - MAX_LIST_LENGTH + 1:,} more, which --json lists",
        ]
    return [f"  {item}" for item in items]


def _wrap_line(line: str) -> str:
    indent = "    " * line.startswith(" ")
    text = escape_control_characters(line)
    return textwrap.fill(
        text, LINE_WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
