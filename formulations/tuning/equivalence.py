"""Which formulations may replace the first one, by the agreement check that `bench` uses."""

import math
from collections.abc import Iterable, Sequence

from formulations.core.solution import Status
from formulations.errors import FormulationsError
from formulations.results.agreement import Agreement, Claim
from formulations.results.trial import NO_OPTIMUM_STATUSES


def require_agreement(agreement: Agreement, instance: str) -> None:
    """Raise FormulationsError, with each known optimum, if the formulations contradict each other."""
    names = dict.fromkeys(claim.pair[0] for claim in agreement.claims)
    if agreement.ok or len(names) < 2:
        return
    optima = (f"{n} {_describe_optimum([c for c in agreement.claims if c.pair[0] == n])}" for n in names)
    raise FormulationsError(
        f"The formulations have different optima ({instance}): {'; '.join(optima)}. None is recommended. "
        "`formulations bench` looks for the constraints that differ."
    )


def find_equivalent(names: Sequence[str], agreements: Iterable[Agreement | None]) -> set[int]:
    """Index 0, and the index of each formulation that reaches its optimum on every instance.

    An instance without trials has None in `agreements`, and confirms nothing.
    """
    confirmed = set(range(len(names)))
    for agreement in agreements:
        confirmed = {index for index in confirmed if agreement and agreement.agrees.get(names[index])}
    return confirmed if 0 in confirmed else {0}


def _describe_optimum(claims: Sequence[Claim]) -> str:
    for claim in claims:
        if claim.status in NO_OPTIMUM_STATUSES:
            return f"is {claim.status}"
        if claim.status == Status.OPTIMAL:
            return f"has {claim.attained:.10g}"
    ends = ("at least", max(c.low for c in claims)), ("at most", min(c.high for c in claims))
    return "has " + (" and ".join(f"{side} {end:.10g}" for side, end in ends if math.isfinite(end)) or "any")
