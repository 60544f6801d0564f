"""Sentences on the findings: disagreements between formulations, and defects of single models."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from formulations.core.solution import Status
from formulations.frontends.files import is_model_file
from formulations.number_format import format_number
from formulations.reports.blocks import Block, BulletList, Heading, Paragraph, TableBlock
from formulations.reports.formatting import format_count, format_list, format_objective, format_percent
from formulations.reports.sentences import evidence
from formulations.results.agreement import Agreement, Claim, FormulationSolverPair
from formulations.results.findings import (
    Conflict,
    ConstraintFamily,
    Finding,
    FormulationFinding,
    Mismatch,
    ModelBreakdown,
    UnboundedRay,
)
from formulations.results.grouping import group_by
from formulations.results.results import StoredResults
from formulations.results.trial import NO_OPTIMUM_STATUSES, JobKey

MAX_REMARKS = 3
MAX_MISMATCHES = 3


def build_alerts(results: StoredResults) -> list[str]:
    """One alert for each job whose optima disagree, and for each rejected solution with a known cause."""
    mismatches = group_by((each for each in results.findings if isinstance(each, Mismatch)), lambda m: m.job)
    alerts = []
    located: dict[tuple[str, str], str] = {}
    for job, agreement in results.agreement.items():
        causes = [mismatch for mismatch in mismatches[job] if _explains_disagreement(mismatch, agreement)]
        if not agreement.ok:
            alerts.append(" ".join(_describe_disagreement(job, agreement, causes, results)))
        for mismatch in mismatches[job]:
            if mismatch not in causes and mismatch.differs and _has_rejected_solution(mismatch, agreement):
                sentence = _prefix_instance(mismatch, evidence.describe_mismatch(mismatch), results)
                located.setdefault((mismatch.formulation, mismatch.other), sentence)
    return [*alerts, *located.values()]


def build_remarks(results: StoredResults) -> list[str]:
    """Summarize infeasible and unbounded models, unresolved mismatches and oversized big-Ms."""
    sentences = _deduplicate_remarks(results, results.findings, all_big_ms=False)
    if (extra := len(sentences) - MAX_REMARKS) > 1:
        sentences[MAX_REMARKS:] = [f"The full report has {extra:,} more such remarks, by instance."]
    return sentences


def build_details(results: StoredResults, problem: str, instance: str) -> Iterator[Block]:
    """The models of one instance by constraint family, and every remark on them."""
    findings = results.findings_by_instance[problem, instance]
    if models := [each for each in findings if isinstance(each, ModelBreakdown) and each.families]:
        rows = [_format_family_row(each.formulation, family) for each in models for family in each.families]
        seed = f", on seed {models[0].job.seed}" if len(results.study.seeds) > 1 else ""
        yield Heading(f"The constraints of {problem}, {instance}", 4)
        yield TableBlock.from_records(rows, "formulation", "constraints")
        yield Paragraph(
            f"Each model by constraint family{seed}. Binding is the share of inequalities that hold with "
            "equality in the best solution found."
        )
    if sentences := _deduplicate_remarks(results, findings, all_big_ms=True):
        yield BulletList(sentences)


def _deduplicate_remarks(results: StoredResults, findings: Sequence[Finding], all_big_ms: bool) -> list[str]:
    """Keep the first sentence of each kind and formulation, and each distinct big-M if `all_big_ms`."""
    sentences: dict[tuple[type, str, str], str] = {}
    for finding, sentence in _describe_findings(results, findings):
        detail = sentence if all_big_ms and isinstance(finding, ModelBreakdown) else ""
        key = type(finding), finding.formulation, detail
        sentences.setdefault(key, _prefix_instance(finding, sentence, results))
    return list(sentences.values())


def _describe_findings(
    results: StoredResults, findings: Sequence[Finding]
) -> Iterator[tuple[FormulationFinding, str]]:
    """Yield each finding with its sentence, the most severe kinds first."""
    yield from ((f, evidence.describe_conflict(f)) for f in findings if isinstance(f, Conflict))
    yield from ((f, evidence.describe_unbounded_ray(f)) for f in findings if isinstance(f, UnboundedRay))
    for each in findings:
        if isinstance(each, Mismatch) and _is_unresolved(each, results.agreement.get(each.job)):
            yield each, f"{evidence.describe_mismatch(each)} Whether their optima differ is not known."
    for each in findings:
        if isinstance(each, ModelBreakdown):
            yield from ((each, evidence.describe_big_m(each.formulation, big_m)) for big_m in each.big_ms)


def _is_unresolved(mismatch: Mismatch, agreement: Agreement | None) -> bool:
    """Whether the two models differ, but are neither confirmed to agree nor reported in an alert."""
    if not (mismatch.differs and agreement and agreement.ok):
        return False
    return not (agreement.agrees.get(mismatch.other) or _has_rejected_solution(mismatch, agreement))


def _has_rejected_solution(mismatch: Mismatch, agreement: Agreement) -> bool:
    return not agreement.rejected.isdisjoint((mismatch.formulation, mismatch.other))


def _explains_disagreement(mismatch: Mismatch, agreement: Agreement) -> bool:
    is_worse = mismatch.differs and agreement.has_better_solution(mismatch.other, mismatch.formulation)
    return is_worse or agreement.has_better_solution(mismatch.formulation, mismatch.other)


def _prefix_instance(finding: FormulationFinding, sentence: str, results: StoredResults) -> str:
    """Prefix `sentence` with the instance and seed, where the study has more than one."""
    problem, instance, seed = finding.job
    location = [instance] if len(results.study.instances.get(problem, ())) > 1 else []
    location += [f"seed {seed}"] if len(results.study.seeds) > 1 else []
    return f"On {', '.join(location)}: {sentence}" if location else sentence


def _describe_disagreement(
    job: JobKey, agreement: Agreement, causes: list[Mismatch], results: StoredResults
) -> Iterator[str]:
    pairs = agreement.pairs
    several_solvers = len({solver for _, solver in pairs}) > 1

    def format_pair(pair: FormulationSolverPair) -> str:
        name, solver = pair
        return f"{name} (untimed)" if not solver else f"{name} on {solver}" if several_solvers else name

    groups = group_by(_find_conflicting_claims(agreement.claims), _format_claim)
    sources = {text: format_list((format_pair(c.pair) for c in group), 12) for text, group in groups.items()}
    values = "; ".join(f"{value} from {names}" for value, names in sources.items())
    seed = f", seed {job.seed}" if len(results.study.seeds) > 1 else ""
    yield f"The formulations of {job.problem} disagree on {job.instance}{seed}: {values}."
    disputed = [pair for pair in pairs if pair in agreement.disputed_pairs]
    names = list(dict.fromkeys(p[0] if agreement.agrees[p[0]] is False else format_pair(p) for p in disputed))
    if len(disputed) == len(pairs):
        yield "None is ranked there."
    elif len(names) == 1:
        yield f"{names[0]} is the outlier, and is not ranked there."
    else:
        yield f"{format_list(names)} are the outliers, and are not ranked there."
    yield from map(evidence.describe_mismatch, causes[:MAX_MISMATCHES])
    if len(agreement.agrees) > 1 and all(map(is_model_file, agreement.agrees)):
        yield "Files side by side must be one problem: put different problems in a directory."


def _find_conflicting_claims(claims: Sequence[Claim]) -> list[Claim]:
    """The claims that contradict another, with the repeats of a pair merged unless they differ too."""
    merged: dict[FormulationSolverPair, list[Claim]] = defaultdict(list)
    for claim in claims:
        own = merged[claim.pair]
        if not own or own[0].is_below(claim) or claim.is_below(own[0]):
            own.append(claim)
        else:
            status = Status.OPTIMAL if claim.status == Status.OPTIMAL else own[0].status
            low, high = max(own[0].low, claim.low), min(own[0].high, claim.high)
            own[0] = replace(own[0], status=status, low=low, high=high)
    kept = [claim for own in merged.values() for claim in own]
    return [a for a in kept if any(a.is_below(b) or b.is_below(a) for b in kept)] or list(claims)


def _format_claim(claim: Claim) -> str:
    if claim.status in NO_OPTIMUM_STATUSES:
        return str(claim.status)
    if claim.status == Status.OPTIMAL:
        return format_objective(claim.attained)
    values = {"a solution of": claim.attained, "a bound of": claim.proven}
    return " with ".join(f"{label} {format_objective(x)}" for label, x in values.items() if math.isfinite(x))


def _format_family_row(formulation: str, family: ConstraintFamily) -> dict[str, str]:
    ends = [format_number(end, 3) for end in (family.smallest, family.largest) if end is not None]
    fraction = None if family.binding is None else family.binding / max(family.inequalities, 1)
    return {
        "formulation": formulation,
        "constraints": family.name,
        "rows": format_count(family.rows),
        "nonzeros": format_count(family.nonzeros),
        "coefficients": " to ".join(dict.fromkeys(ends)),
        "binding": format_percent(fraction) if family.inequalities else "equalities",
    }
