"""The differences between two results directories."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from formulations.core.solution import Status
from formulations.errors import InputError
from formulations.number_format import format_plural
from formulations.reports import tables
from formulations.reports.blocks import Block, BulletList, Heading, Paragraph, TableBlock
from formulations.reports.formatting import format_list, format_objective, format_ratio
from formulations.results.agreement import compute_optimum_range
from formulations.results.grouping import group_by
from formulations.results.metadata import RunConfig, RunMetadata, describe_differences, find_modified_sources
from formulations.results.ranking import (
    CLOCK_RESOLUTION_S,
    DECISIVE_RATIO,
    MIN_EFFECT_RATIO,
    SolveTimes,
    compare_times,
)
from formulations.results.results import StoredResults
from formulations.results.summary import Cell
from formulations.results.trial import NO_OPTIMUM_STATUSES, Trial

MAX_NAMED_CELLS = 10

CellKey = tuple[str, str, str]


@dataclass(frozen=True)
class CellChange:
    """One cell in both runs. The error rate is divided among `comparisons` cells."""

    old: Cell
    new: Cell
    comparisons: int
    same_permutations: bool
    """Whether each repeat had the same model, order, seed and solver in both runs."""
    optimum: str
    """The old and the new optimum, or empty if it is unchanged."""

    @property
    def label(self) -> str:
        return _format_label(_get_cell_key(self.new))

    @property
    def ratio(self) -> float | None:
        """New time over old."""
        new, old = self._get_times(self.new), self._get_times(self.old)
        return compare_times(new, old).value if new and old else None

    def is_slower(self, factor: float) -> bool:
        return self._is_slower_than(self.new, self.old, factor)

    def is_faster(self, factor: float) -> bool:
        return self._is_slower_than(self.old, self.new, factor)

    def _is_slower_than(self, cell: Cell, base: Cell, factor: float) -> bool:
        """Whether `cell` is significantly slower than `base` by `factor`, or lacks its solution."""
        times, base_times = self._get_times(cell), self._get_times(base)
        if not (base.finished and base_times) or base.is_disputed or self.optimum:
            return False
        if times is None or cell.is_disputed:
            return True
        ratio = compare_times(times, base_times, factor, self.comparisons, interleaved=False)
        timed_out = [trial.status == Status.TIME_LIMIT for trial in cell.trials]
        return ratio.slower or ((all if times.has_variability else any)(timed_out) and ratio.value > 1)

    def _get_times(self, cell: Cell) -> SolveTimes | None:
        if not (cell.times and cell.times.has_variability and self.same_permutations):
            return cell.times
        # Pairing the repeats removes performance variability and leaves only timing noise.
        paired = {(t.seed, t.repeat): [max(t.solve_s or 0.0, CLOCK_RESOLUTION_S)] for t in cell.trials}
        return SolveTimes(paired, cell.times.bounded)


class Comparison:
    """The cells that two results directories share, and the `regressions` among them."""

    def __init__(self, old: StoredResults, new: StoredResults, fail_slower: float | None = None) -> None:
        """`fail_slower` is the percentage by which no cell may slow down."""
        self._old, self._new, self._fail_slower = old, new, fail_slower
        before, after = ({_get_cell_key(cell): cell for cell in results.cells} for results in (old, new))
        if not (shared := [(before[key], cell) for key, cell in after.items() if key in before]):
            raise InputError(
                f"{old.path} and {new.path} share no formulation on the same solver and instance, "
                "so there is nothing to compare."
            )
        self._changes = [
            CellChange(a, b, len(shared), self._has_same_permutations(a, b), self._describe_optima(a, b))
            for a, b in shared
        ]
        self._unmatched = {old.path: before.keys() - after.keys(), new.path: after.keys() - before.keys()}
        gate = None if fail_slower is None else 1 + fail_slower / 100
        self._factor = min(gate or MIN_EFFECT_RATIO, MIN_EFFECT_RATIO)
        self.regressions = [c for c in self._changes if gate and (c.optimum or c.is_slower(gate))]

    def build_document(self) -> Iterator[Block]:
        slower = [change for change in self._changes if change.is_slower(self._factor)]
        faster = [change for change in self._changes if change.is_faster(self._factor)]
        if changed := [change for change in self._changes if change.optimum]:
            names = "; ".join(f"{change.label} from {change.optimum}" for change in changed[:MAX_NAMED_CELLS])
            yield Paragraph(f"The optimum changed, so the times do not compare: {names}.", "alert")
        if slowdowns := [change for change in self.regressions if not change.optimum]:
            names = "; ".join(change.label for change in slowdowns[:MAX_NAMED_CELLS])
            yield Paragraph(f"Over {self._fail_slower:g}% slower, or no longer solved: {names}.", "alert")
        unchanged_count = len(self._changes) - len(slower) - len(faster) - len(changed)
        counts = f"{len(slower):,} slower, {len(faster):,} faster, {unchanged_count:,} not shown to differ"
        counts += f", {len(changed):,} with another optimum" * bool(changed)
        yield Paragraph(f"Of {format_plural(len(self._changes), 'cell')}: {counts}.", "finding")
        if any(min(len(change.old.trials), len(change.new.trials)) == 1 for change in self._changes):
            yield Paragraph(
                f"Where a cell has a single sample, only a change of {DECISIVE_RATIO:g}x or more can count."
            )
        yield from _build_time_tables({**dict.fromkeys(slower, "slower"), **dict.fromkeys(faster, "faster")})
        if sizes := [line for change in self._changes for line in _describe_size_changes(change)]:
            yield from (Heading("Sizes", 3), BulletList(sizes))
        unmatched = {path: map(_format_label, sorted(keys)) for path, keys in self._unmatched.items() if keys}
        if lines := [f"Only in {path}: {format_list(labels, 4)}." for path, labels in unmatched.items()]:
            yield from (Heading("Not compared", 3), BulletList(lines))
        yield Heading("Machines, versions and settings", 3)
        yield BulletList(list(self._describe_setting_changes()) or ["No difference."])

    def _has_same_permutations(self, old: Cell, new: Cell) -> bool:
        return (
            (self._old.study.shuffle is False) == (self._new.study.shuffle is False)
            and self._old.run.solvers.get(old.solver) == self._new.run.solvers.get(new.solver)
            and set(old.get_values("digest")) == set(new.get_values("digest"))
        )

    def _describe_optima(self, old: Cell, new: Cell) -> str:
        for before, after in _pair_by_seed(old, new):
            if before.status in NO_OPTIMUM_STATUSES or after.status in NO_OPTIMUM_STATUSES:
                is_resolved = all(t.verified or t.status in NO_OPTIMUM_STATUSES for t in (before, after))
                changed = is_resolved and before.status != after.status
            else:
                old_low, old_high = compute_optimum_range(before, self._old.study)
                new_low, new_high = compute_optimum_range(after, self._new.study)
                changed = max(old_low, new_low) > min(old_high, new_high)
            if changed:
                return " to ".join(format_objective(t.objective) or t.status for t in (before, after))
        return ""

    def _describe_setting_changes(self) -> Iterator[str]:
        old, new = self._old.run, self._new.run
        for part in ("machine", "packages", "solvers"):
            yield from describe_differences(getattr(old, part), getattr(new, part))
        yield from describe_differences(_get_config_values(old), _get_config_values(new))
        yield from find_modified_sources(old, new)


def _pair_by_seed(old: Cell, new: Cell) -> list[tuple[Trial, Trial]]:
    before = {trial.seed: trial for trial in old.trials}
    return [(before[trial.seed], trial) for trial in new.trials if trial.seed in before]


def _describe_size_changes(change: CellChange) -> Iterator[str]:
    phrases = {}
    for old, new in _pair_by_seed(change.old, change.new):
        for name in ("rows", "columns", "nonzeros"):
            before, after = getattr(old, name), getattr(new, name)
            if None not in (before, after) and before != after:
                phrases[name] = f"{name} from {before:,} to {after:,}"
    if phrases:
        yield f"{change.label}: {', '.join(phrases.values())}."


def _get_config_values(run: RunMetadata) -> dict[str, Any]:
    return {name: getattr(run.study, name) for name in (*vars(RunConfig()), "seeds")}


def _build_time_tables(verdicts: dict[CellChange, str]) -> Iterator[Block]:
    for (solver, instance), changes in group_by(verdicts, lambda c: _get_cell_key(c.new)[1:]).items():
        rows = []
        for change in changes:
            old, new = map(tables.format_time_or_status, (change.old, change.new))
            ratio = change.ratio if change.old.finished and change.new.finished else None
            verdict = (f"{format_ratio(max(ratio, 1 / ratio))} " if ratio else "") + verdicts[change]
            rows.append({"formulation": change.new.name, "old": old, "new": new, "change": verdict})
        yield Heading(f"On {solver}, {instance}", 3)
        yield TableBlock.from_records(rows, "formulation", "change")


def _get_cell_key(cell: Cell) -> CellKey:
    return cell.name, cell.worst.solver, cell.worst.instance


def _format_label(key: CellKey) -> str:
    return "{} on {} ({})".format(*key)
