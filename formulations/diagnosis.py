"""`formulations.diagnose`: why a model is infeasible or unbounded, and what would repair it."""

from dataclasses import replace
from typing import Any

import msgspec

from formulations.analysis.context import ModelContext, TimeBudget
from formulations.analysis.diagnosis.diagnoser import Diagnoser, ModelDiagnosis
from formulations.errors import InfeasibleError
from formulations.reports.diagnosis import render_diagnosis
from formulations.reports.progress import show_progress_bar
from formulations.results.findings import FormulationFinding
from formulations.results.metadata import RunConfig
from formulations.results.trial import JobKey
from formulations.solving.api import compile_target
from formulations.study.settings import make_study


class Diagnosis(ModelDiagnosis):
    """The result of `diagnose`. It prints as a report of about one screen."""

    @property
    def conflict(self) -> list[str]:
        """The names of all constraints and bounds of the smallest conflict."""
        return [name for each in self.conflicts[:1] for name in (*each.constraints, *each.bounds)]

    @property
    def repair(self) -> dict[str, float]:
        """By name, the amounts to add to right-hand sides and bounds to make the model feasible."""
        return {change.name: change.new - change.old for change in self.changes}

    def to_dict(self) -> dict[str, Any]:
        """Every field and property as JSON types, with no list truncated."""
        content = {"status": self.status, "conflict": self.conflict, "repair": self.repair} | vars(self)
        content["conflicts"] = [_extract_fields(conflict) for conflict in self.conflicts]
        content["ray"] = self.ray and _extract_fields(self.ray)
        return msgspec.to_builtins(content)

    def __repr__(self) -> str:
        return render_diagnosis(self)


def diagnose(
    model: Any,
    *,
    time_limit: float = RunConfig.time_limit,
    tolerance: float = RunConfig.tolerance,
    threads: int = RunConfig.threads,
    **instance: Any,
) -> Diagnosis:
    """Find out whether a model is infeasible, unbounded or feasible, and why. The model is not changed.

    model: a model object, or any target of `benchmark()` that names one model, or a list of such targets.
        `instance` holds the settings of its instance.
    time_limit: the seconds for all solves together. At the limit, the result holds what was confirmed.
    """
    config = make_study((), {"time_limit": time_limit, "tolerance": tolerance, "threads": threads}).config
    contradiction = None
    try:
        compiled, _ = compile_target(model, instance)
    except InfeasibleError as error:
        compiled, contradiction = error.model, str(error)
    context = ModelContext(JobKey("", "", 0), "the model", compiled)
    with show_progress_bar() as progress:
        diagnoser = Diagnoser(context, TimeBudget(config, config.time_limit), progress)
        diagnosis = Diagnosis(**vars(diagnoser.diagnose_model()))
    if contradiction:
        return replace(diagnosis, status="infeasible", notes=(contradiction, *diagnosis.notes))
    return diagnosis


def _extract_fields(finding: FormulationFinding) -> dict[str, Any]:
    """The fields of `finding`, without those that only a results directory uses."""
    unused = ("job", "formulation", "breaches", "repair")
    return {name: value for name, value in msgspec.structs.asdict(finding).items() if name not in unused}
