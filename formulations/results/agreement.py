"""Equivalent formulations reach one optimum, on every solver.

Each answer confines the optimum to an interval: a point give or take the tolerance for an LP, and from the
bound to the best solution for an integer model. The optimum of a minimisation is +inf if it is infeasible
and -inf if it is unbounded. Answers agree if their intervals share a point.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from formulations.core.solution import Status
from formulations.results.findings import Finding, OptimumFinding
from formulations.results.grouping import group_by
from formulations.results.metadata import RunConfig
from formulations.results.trial import NO_OPTIMUM_STATUSES, JobKey, Trial

FormulationSolverPair = tuple[str, str]
"""A formulation and a solver."""
UNTIMED = ""
"""The solver name of a claim from an untimed solve."""


@dataclass(frozen=True)
class Claim:
    """The interval that contains the optimum according to one solve. Each end may be off by `margin`."""

    pair: FormulationSolverPair
    sense: str
    status: Status
    low: float
    high: float
    margin: float = 0.0

    @property
    def attained(self) -> float:
        return self.low if self.sense == "max" else self.high

    @property
    def proven(self) -> float:
        return self.high if self.sense == "max" else self.low

    def is_below(self, other: Claim) -> bool:
        return self.high + self.margin < other.low - other.margin

    def contains_value(self, optimum: float) -> bool:
        return self.low - self.margin <= optimum <= self.high + self.margin


@dataclass(frozen=True)
class Agreement:
    """The consistency of the claims on one instance and seed."""

    agrees: dict[str, bool | None]
    """By formulation: True if another confirmed its optimum, False if it is contradicted, or else None."""
    disputed_pairs: frozenset[FormulationSolverPair] = frozenset()
    """Excluded from the ranking: the outliers if a majority agrees, and otherwise all pairs."""
    low: float = -math.inf
    high: float = math.inf
    """The interval of the optimum according to the unresolved formulations."""
    resolved: frozenset[str] = frozenset()
    """The formulations whose own optimum is known, right or wrong."""
    claims: tuple[Claim, ...] = ()
    pairs: tuple[FormulationSolverPair, ...] = ()
    """All pairs that ran, with or without a claim."""
    rejected: frozenset[str] = frozenset()
    """The formulations with a solution that failed a check, which makes no claim."""

    @property
    def ok(self) -> bool:
        return not self.disputed_pairs

    def has_better_solution(self, formulation: str, other: str) -> bool:
        """Whether one formulation has a solution that is better than the other allows."""
        own, others = ([c for c in self.claims if c.pair[0] == name] for name in (formulation, other))
        solutions = (claim for claim in own if math.isfinite(claim.attained))
        return any(a.is_below(b) if a.sense != "max" else b.is_below(a) for a in solutions for b in others)


def check_agreement(
    trials: Iterable[Trial], findings: Iterable[Finding], config: RunConfig
) -> dict[JobKey, Agreement]:
    optima = group_by((each for each in findings if isinstance(each, OptimumFinding)), lambda each: each.job)
    return {
        job: _check_job_agreement(group, _collect_claims(group, optima[job], config), config)
        for job, group in group_by(trials, lambda trial: trial.job).items()
    }


def compute_optimum_range(trial: Trial, config: RunConfig) -> tuple[float, float]:
    """The interval that contains the optimum according to `trial`, margins included."""
    for claim in _collect_claims([trial], [], config):
        return claim.low - claim.margin, claim.high + claim.margin
    return -math.inf, math.inf


def _check_job_agreement(trials: Sequence[Trial], claims: Sequence[Claim], config: RunConfig) -> Agreement:
    outliers, has_majority = _find_outliers(claims)
    known = group_by((claim for claim in claims if claim.pair not in outliers), lambda claim: claim.pair[0])
    resolved = {name for name, own in known.items() if _is_resolved(own, config)}
    # If only a solver is an outlier, its formulation still has a resolved optimum.
    contradicted = {name for name, _ in outliers} - resolved
    pairs = tuple(dict.fromkeys((trial.formulation, trial.solver) for trial in trials))
    disputed = {pair for pair in pairs if not has_majority or pair in outliers or pair[0] in contradicted}
    confirmed = resolved if has_majority and len(resolved) > 1 else set()
    names = (trial.formulation for trial in trials)
    unresolved = [claim for name in known.keys() - resolved - contradicted for claim in known[name]]
    return Agreement(
        {name: False if name in contradicted else True if name in confirmed else None for name in names},
        frozenset(disputed),
        *_intersect_claims(unresolved),
        frozenset(resolved | {claim.pair[0] for claim in claims if _is_resolved([claim], config)}),
        tuple(claims),
        pairs,
        frozenset(trial.formulation for trial in trials if trial.failed and trial.objective is not None),
    )


def _intersect_claims(claims: Sequence[Claim]) -> tuple[float, float]:
    low = max((claim.low for claim in claims), default=-math.inf)
    return low, min((claim.high for claim in claims), default=math.inf)


def _is_resolved(claims: Sequence[Claim], config: RunConfig) -> bool:
    if any(claim.status in (Status.OPTIMAL, *NO_OPTIMUM_STATUSES) for claim in claims):
        return True
    low, high = _intersect_claims(claims)
    return high - low <= config.mip_gap * min(abs(low), abs(high)) + max(c.margin for c in claims) < math.inf


def _find_outliers(claims: Sequence[Claim]) -> tuple[set[FormulationSolverPair], bool]:
    """Return the contradicted pairs, and whether the remaining pairs are a majority."""
    pairs = {claim.pair for claim in claims}
    # Intervals that share a point share the lower end of one of them.
    optima = {claim.low - claim.margin for claim in claims}
    if all(claim.contains_value(highest) for highest in sorted(optima)[-1:] for claim in claims):
        return set(), True
    groups = {frozenset(pairs - {c.pair for c in claims if not c.contains_value(x)}) for x in optima}
    clusters = [group for group in groups if not any(group < other for other in groups)]
    # A pair whose interval fits every cluster has no vote.
    voters = pairs - frozenset.intersection(*clusters) if len(clusters) > 1 else pairs

    def count_votes(cluster: Iterable[FormulationSolverPair]) -> tuple[int, int]:
        members = voters.intersection(cluster)
        return len({name for name, _ in members}), len(members)

    first, *others = sorted(clusters, key=count_votes, reverse=True)
    (formulations, solves), (all_formulations, all_solves) = count_votes(first), count_votes(voters)
    tied = any(count_votes(other)[0] == formulations for other in others)
    if 2 * formulations > all_formulations and (not tied or 2 * solves > all_solves):
        return pairs - first, True
    return voters, False


def _collect_claims(
    trials: Sequence[Trial], untimed: Sequence[OptimumFinding], config: RunConfig
) -> list[Claim]:
    optima = [(trial.solver, each) for trial in trials if (each := _extract_optimum_finding(trial, config))]
    optima += [(UNTIMED, finding) for finding in untimed]
    senses = _infer_infeasible_senses([finding for _, finding in optima])
    return list(dict.fromkeys(_make_claim(solver, finding, senses, config) for solver, finding in optima))


def _extract_optimum_finding(trial: Trial, config: RunConfig) -> OptimumFinding | None:
    """Return the objective and bound that `trial` establishes, if any."""
    bound = trial.bound
    if bound is None and trial.finished and trial.objective is not None:
        slack = config.mip_gap * abs(trial.objective) if trial.integers else 0.0
        bound = trial.objective + (slack if trial.sense == "max" else -slack)
    elif bound is None:
        bound = trial.relaxation
    if not (trial.verified or trial.status in NO_OPTIMUM_STATUSES or (trial.stopped and bound is not None)):
        return None
    return OptimumFinding(
        trial.job, trial.formulation, trial.sense, trial.status, trial.objective, bound, trial.margin
    )


def _infer_infeasible_senses(findings: Sequence[OptimumFinding]) -> dict[str, str]:
    """A model and its dual can both be infeasible, so their senses count only beside an unbounded one."""
    senses = [finding.sense for finding in findings if finding.status != Status.INFEASIBLE]
    defaults = dict.fromkeys(("", "min", "max"), senses[0] if senses else "min")
    unbounded = any(finding.status == Status.UNBOUNDED for finding in findings)
    return defaults | {"min": "min", "max": "max"} if unbounded else defaults


def _make_claim(solver: str, finding: OptimumFinding, senses: Mapping[str, str], config: RunConfig) -> Claim:
    pair = finding.formulation, solver
    sense = senses[finding.sense] if finding.status == Status.INFEASIBLE else finding.sense
    worst = -math.inf if sense == "max" else math.inf
    if finding.status in NO_OPTIMUM_STATUSES:
        optimum = worst if finding.status == Status.INFEASIBLE else -worst
        return Claim(pair, sense, finding.status, optimum, optimum)
    attained = worst if finding.objective is None else finding.objective
    proven = -worst if finding.bound is None else finding.bound
    size = abs(finding.bound or finding.objective or 0.0)
    margin = config.tolerance * max(size, 1.0) if finding.margin is None else finding.margin
    return Claim(pair, sense, finding.status, min(attained, proven), max(attained, proven), margin)
