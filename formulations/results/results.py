"""The contents of a results directory."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from formulations.results.aggregation import AggregateScore, compute_aggregate_scores
from formulations.results.agreement import check_agreement
from formulations.results.findings import read_findings
from formulations.results.grouping import group_by
from formulations.results.serialization import TRIAL_COLUMNS, read_metadata, read_trials, serialize_trial
from formulations.results.summary import SUMMARY_COLUMNS, Cell, Ranking, make_cells, make_rankings

if TYPE_CHECKING:
    from pandas import DataFrame


class StoredResults:
    """`trials` and `summary` are the two CSV files as DataFrames, with a column for each parameter."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.run = read_metadata(self.path)
        self.study = self.run.study
        self.records, _ = read_trials(self.path)
        self.findings, _ = read_findings(self.path)
        self.agreement = check_agreement(self.records, self.findings, self.study)
        # A cluster stores trials in any order. The reports use the study's order.
        planned = ((problem, label) for problem, labels in self.study.instances.items() for label in labels)
        indices = {job: index for index, job in enumerate(planned)}
        cells = make_cells(self.records, self.agreement)
        cells.sort(key=lambda cell: indices.get((cell.key[0], cell.key[1]), len(indices)))
        self.rankings = make_rankings(cells, by_solver=True)
        """One for each instance and solver."""
        one_solver = len({cell.solver for cell in cells}) == 1
        overall = self.rankings if one_solver else make_rankings(cells, by_solver=False)
        self.overall = dict(group_by(overall, lambda ranking: ranking.problem))
        """By problem, one ranking for each instance, of all its formulations on all solvers."""
        self.problems = dict(group_by(self.rankings, lambda ranking: ranking.problem))
        self.findings_by_instance = group_by(self.findings, lambda finding: finding.job[:2])
        self._by_key = {(each.problem, each.instance, each.solver): each for each in self.rankings}
        self._overall_cells = {cell.key: cell for ranking in overall for cell in ranking.cells}

    @property
    def ok(self) -> bool:
        """No trial crashed, every solution passed verification, and the formulations agree."""
        has_failures = any(trial.failed for trial in self.records)
        return not has_failures and all(agreement.ok for agreement in self.agreement.values())

    @property
    def cells(self) -> list[Cell]:
        return [cell for ranking in self.rankings for cell in ranking.cells]

    @cached_property
    def aggregate_scores(self) -> dict[str, list[AggregateScore]]:
        time_limit = self.study.time_limit
        return {name: compute_aggregate_scores(group, time_limit) for name, group in self.overall.items()}

    def get_solver_rankings(self, overall: Ranking) -> list[Ranking]:
        """Each solver's ranking on the instance of `overall`, the winner's solver first."""
        solvers = dict.fromkeys(cell.solver for cell in overall.cells)
        return [self._by_key[overall.problem, overall.instance, solver] for solver in solvers]

    def build_summary_rows(self) -> list[list[Any]]:
        return [cell.build_row(self._overall_cells[cell.key]) for cell in self.cells]

    @cached_property
    def trials(self) -> DataFrame:
        return self._build_frame(TRIAL_COLUMNS, map(serialize_trial, self.records))

    @cached_property
    def summary(self) -> DataFrame:
        return self._build_frame(SUMMARY_COLUMNS, self.build_summary_rows())

    def get_parameters(self, problem: str, instance: str) -> dict[str, Any]:
        return self.study.instances.get(problem, {}).get(instance, {})

    def _build_frame(self, columns: Sequence[str], rows: Iterable[list[Any]]) -> DataFrame:
        import pandas as pd

        frame = pd.DataFrame(list(rows), columns=list(columns))
        frame["status"] = frame["status"].map(str)
        blank = [name for name in columns if len(frame) and frame[name].isna().all()]
        frame[blank] = frame[blank].astype(float)
        parameters = pd.DataFrame(map(self.get_parameters, frame["problem"], frame["instance"], strict=True))
        return frame.join(parameters.rename(columns=lambda name: "param_" * (name in columns) + name))
