"""The output and exit status of every benchmark that has a target.

A benchmark yields a Measurement for each target, and ends with `sys.exit(report_measurements(...))`.
"""

import operator
from collections.abc import Iterable
from typing import Literal, NamedTuple

RELATIONS = {">=": operator.ge, "<=": operator.le}


class Measurement(NamedTuple):
    """The target is met if `value relation target` holds, so a NaN is a miss."""

    name: str
    value: float
    relation: Literal[">=", "<="]
    target: float
    detail: str = ""


def report_measurements(measurements: Iterable[Measurement]) -> int:
    """Print each measurement as it arrives. Return the exit status: 1 if any target is missed."""
    exit_status = 0
    for name, value, relation, target, detail in measurements:
        is_met = RELATIONS[relation](value, target)
        exit_status |= not is_met
        row = f"{'met' if is_met else 'MISSED':6} {name}: {value:.4g} (target {relation} {target:g}) {detail}"
        print(row.rstrip(), flush=True)
    return exit_status
