"""The validated settings of `tune`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import monotonic
from typing import Any

from formulations.coercion import coerce_value
from formulations.errors import InputError
from formulations.frontends.files import is_model_file
from formulations.results.metadata import RunConfig
from formulations.study.settings import NUMERIC_SETTINGS, Study, make_study

DEFAULT_BUDGET_S = 300.0
# The search gives a solve its full limit only after shorter cutoffs have failed. Two such solves then fit.
BUDGET_TO_TIME_LIMIT_RATIO = 3
# Reserved for a solver that overruns its limit, and for writing the reports.
SHUTDOWN_RESERVE_S = 2.0


@dataclass(frozen=True)
class TuningRequest:
    """A study to tune, and the seconds that this may take from `started`, on the monotonic clock."""

    study: Study
    with_included: bool
    """Whether the user named no solver, so that all included ones are tried."""
    budget: float
    started: float

    @property
    def model_file(self) -> str | None:
        first, *others = self.study.targets
        return str(first) if not others and isinstance(first, str | Path) and is_model_file(first) else None

    @property
    def deadline(self) -> float:
        """When the last solve must end."""
        return self.started + self.budget - min(SHUTDOWN_RESERVE_S, self.budget / 4)


def make_request(targets: Sequence[Any], settings: Mapping[str, Any]) -> TuningRequest:
    started, settings = monotonic(), dict(settings)
    budget = settings.pop("budget", None)
    budget = coerce_value(
        "budget", DEFAULT_BUDGET_S if budget is None else budget, *NUMERIC_SETTINGS["time_limit"]
    )
    if unused := sorted(settings.keys() & {"repeats", "race", "shuffle", "scheduler"}):
        raise InputError(f"tune has no setting {unused[0]}: it chooses its own runs, on this machine.")
    study = make_study(targets, settings)
    if not study.targets:
        raise InputError("Name a model to tune.")
    limit = study.config.time_limit
    if settings.get("time_limit") is None and limit == RunConfig.time_limit:
        limit = budget / BUDGET_TO_TIME_LIMIT_RATIO
    config = replace(study.config, time_limit=min(limit, budget), shuffle=None, race=True, repeats=None)
    with_included = study.solvers is Study.solvers
    return TuningRequest(replace(study, config=config, scheduler=None), with_included, budget, started)
