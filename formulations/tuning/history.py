"""The trials of earlier runs in the same results directory, which a resumed search does not repeat."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from formulations.core.solution import Status
from formulations.results.serialization import wrap_write_errors, write_json
from formulations.results.store import ResultStore
from formulations.results.trial import JobKey, Trial
from formulations.tuning.search import CUTOFF_TOLERANCE

# The recipe that `auto` chose for each formulation, which a row of trials.csv does not hold.
CHOICES_FILE = "auto.json"


class TrialHistory:
    """The stored trials by formulation, solver and block."""

    def __init__(self, store: ResultStore, jobs: Sequence[JobKey]) -> None:
        self._path = store.path / CHOICES_FILE
        self._trials: dict[tuple[str, str, int], list[Trial]] = defaultdict(list)
        for index, job in enumerate(jobs):
            for trial in filter(lambda each: each.is_built, store.get_trials(job)):
                self._trials[trial.formulation, trial.solver, trial.repeat * len(jobs) + index].append(trial)
        self.labels = list(dict.fromkeys(label for _, label, _ in self._trials))
        self.block_count = max((block + 1 for _, _, block in self._trials), default=0)
        self.choices: dict[str, str] = {}
        if self._path.exists():
            self.choices = msgspec.json.decode(self._path.read_bytes(), type=dict[str, str])

    def find_trial(self, formulation: str, label: str, block: int, cutoff: float) -> Trial | None:
        """A trial that determines the outcome of a solve with `cutoff`. One that crashed is run again."""
        for trial in self._trials.get((formulation, label, block), []):
            is_long_enough = trial.stopped and (trial.solve_s or 0.0) * CUTOFF_TOLERANCE >= cutoff
            if is_long_enough or trial.status in (Status.OPTIMAL, Status.UNSUPPORTED):
                return trial
        return None

    def save_choice(self, formulation: str, recipe: str) -> None:
        self.choices[formulation] = recipe
        with wrap_write_errors(self._path.parent):
            write_json(self._path, self.choices)
