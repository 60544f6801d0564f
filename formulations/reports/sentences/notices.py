"""Alerts on failures and disagreements, and notes that qualify the measurements."""

from formulations.core.solution import Status
from formulations.number_format import format_plural
from formulations.reports.formatting import format_list
from formulations.reports.sentences import diagnoses
from formulations.results.grouping import group_by
from formulations.results.results import StoredResults
from formulations.results.trial import Trial

NO_SHUFFLE = "The integer models kept one order and one seed, so a verdict may be performance variability."
SINGLE_SOLVE = "One solve of an integer model cannot rule out performance variability. Run more repeats."


def build_alerts(results: StoredResults, max_count: int) -> list[str]:
    """Describe each disagreement and failure that makes `Results.ok` false."""
    failed = (trial for trial in results.records if trial.failed)
    # A build error has its own cause on each instance.
    groups = group_by(failed, lambda t: (t.formulation, t.status, "" if t.is_built else t.message))
    disagreements = _truncate_sentences(diagnoses.build_alerts(results), max_count, "disagreement")
    failures = [_describe_failure(trials) for trials in groups.values()]
    return disagreements + _truncate_sentences(failures, max_count, "failure")


def build_notes(results: StoredResults, max_count: int) -> list[str]:
    solvers = results.run.solvers
    solver_notes = group_by((s for s in solvers if "note" in solvers[s]), lambda s: solvers[s]["note"])
    notes = [*results.run.notes, *(f"{format_list(names)}: {note}" for note, names in solver_notes.items())]
    remarked = (trial for trial in results.records if trial.message and not (trial.failed or trial.stopped))
    messages = map(_describe_message, group_by(remarked, lambda trial: trial.message).values())
    notes += _truncate_sentences(list(messages), max_count, "message")
    if unchecked := [c.name for c in results.cells if c.worst.status == Status.CUT_OFF and c.agrees is None]:
        notes.append(f"Cut off before an optimum could be compared: {format_list(unchecked, 4)}.")
    if results.study.shuffle is False and any(trial.is_mip for trial in results.records):
        notes.append(NO_SHUFFLE)
    overall = (cell for group in results.overall.values() for ranking in group for cell in ranking.cells)
    if any(cell.verdict == "tie" and len(cell.trials) == 1 and cell.worst.is_mip for cell in overall):
        notes.append(SINGLE_SOLVE)
    jobs = group_by(results.records, lambda trial: trial.job)
    if split := [job.instance for job, trials in jobs.items() if len({t.host for t in trials}) > 1]:
        notes.append(f"The trials of {format_list(split, 3)} ran on several hosts, which can bias ratios.")
    return notes


def _truncate_sentences(sentences: list[str], max_count: int, noun: str) -> list[str]:
    if (extra := len(sentences) - max_count) <= 0:
        return sentences
    return [*sentences[:max_count], f"The results directory holds {format_plural(extra, 'more ' + noun)}."]


def _describe_message(trials: list[Trial]) -> str:
    names, solvers = (trial.formulation for trial in trials), (trial.solver for trial in trials)
    return f"{format_list(names, 3)} on {format_list(solvers, 3)}: {trials[0].message}"


def _describe_failure(trials: list[Trial]) -> str:
    first = trials[0]
    what = "ended in an error" if first.status == Status.ERROR else "failed verification"
    solvers, instances = (trial.solver for trial in trials), (trial.instance for trial in trials)
    where = f"{format_list(solvers, 3)} ({format_list(instances, 2)})"
    return f"{first.formulation} {what} on {where} and is not ranked there: {first.message}"
