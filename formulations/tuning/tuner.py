"""One run of `tune`: the search space, the search, the confirmation and the result."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from textwrap import shorten
from time import monotonic

from formulations.core.program import Size
from formulations.core.solution import Status
from formulations.errors import FormulationsError
from formulations.number_format import format_plural
from formulations.redaction import redact_argument, redact_value
from formulations.reports.formatting import format_list, format_seconds
from formulations.results.ranking import MIN_EFFECT_RATIO, Ratio
from formulations.results.store import ResultStore
from formulations.rewrites.registry import REWRITES
from formulations.runner.execution import ProgressCallback
from formulations.runner.local_executor import LocalExecutor
from formulations.solvers.cp_sat.backend import INSTALL_COMMAND, is_installed
from formulations.solvers.protocol import Option
from formulations.study.plan import Plan
from formulations.tuning.candidates import AUTO, CP_SAT, DENSE, Candidate, SearchSpace
from formulations.tuning.confirmation import Confirmation, Pair, compute_mean_seconds, compute_median_gap
from formulations.tuning.evaluator import LocalCandidateEvaluator
from formulations.tuning.model_calls import describe_chain, describe_cp_sat_structure
from formulations.tuning.preparation import find_variants
from formulations.tuning.request import BUDGET_TO_TIME_LIMIT_RATIO, TuningRequest
from formulations.tuning.result import TuningResult
from formulations.tuning.search import CONFIRMATION_FRACTION, CandidateSearch

# The fraction of the budget for finding the rewrites that apply, and the least time, which imports may need.
REWRITE_BUDGET_FRACTION, MIN_REWRITE_TIMEOUT_S = 0.1, 4.0
# A budget of this many solves of the best recipe is enough for a short search and a confirmation.
SOLVES_PER_BUDGET = 12
# These keep the report to one screen. trials.csv has every message in full.
MAX_FAILURE_NOTES, MAX_FAILURE_LENGTH = 2, 150


class Tuner:
    """Searches for a recipe, confirms it, and stores the trials."""

    def __init__(
        self, request: TuningRequest, plan: Plan, executor: LocalExecutor, store: ResultStore
    ) -> None:
        self._request, self._plan, self._store, self._names = request, plan, store, plan.jobs[0].formulations
        self._pair: Pair | None = None
        self._equivalent, self._confirmation = {0}, Confirmation()
        self._evaluator = LocalCandidateEvaluator(plan, executor, store)
        self._runner = self._evaluator.get_runner(0)
        self._programs = [self._runner.build_model(name).program for name in self._names]
        self._rewrite_timeout = max(REWRITE_BUDGET_FRACTION * request.budget, MIN_REWRITE_TIMEOUT_S)
        self._findings: dict[Candidate, tuple[list[str], Size]] = {}
        self._cp_sat_findings: dict[int, str] = {}
        self._space = self._build_search_space()
        self._search = CandidateSearch(self._space, self._evaluator)

    def run_tuning(self, progress: ProgressCallback | None) -> TuningResult:
        """Ctrl-C ends the run early, with the best candidate so far."""
        evaluator, request, interrupted = self._evaluator, self._request, False

        def report_candidate(candidate: Candidate) -> None:
            message = f"{'Confirming:' if self._pair else 'Trying'} {self._format_label(candidate)}"
            if times := self._search.get_finished_times(self._search.find_best()):
                message += f"; best so far {format_seconds(times[0])}"
            if progress:
                progress(message, (monotonic() - request.started) / request.budget)

        evaluator.on_start, evaluator.deadline = report_candidate, request.deadline
        try:
            self._run_search()
            self._pair = self._select_pair()
            self._run_confirmation(*self._pair)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            self._store.mark_finished(list(dict.fromkeys([*evaluator.labels, *evaluator.history.labels])))
        return self._build_result(interrupted)

    def _build_search_space(self) -> SearchSpace:
        variants, timeout = [], max(self._rewrite_timeout / len(self._names), MIN_REWRITE_TIMEOUT_S)
        for index, name in enumerate(self._names):
            variants += find_variants(self._runner, name, index, timeout)
        is_mip = any(program.is_mip for program in self._programs)
        extra_bases = [AUTO, DENSE] if self._request.with_included else []
        if extra_bases and is_mip:
            extra_bases += [CP_SAT] * is_installed()
            for index, name in enumerate(self._names):
                with suppress(FormulationsError):
                    self._cp_sat_findings[index] = self._runner.call_with_model(
                        name, timeout, describe_cp_sat_structure
                    )
        return SearchSpace(variants, list(self._evaluator.bases), is_mip, extra_bases)

    def _run_search(self) -> None:
        """Search, and again if the optimum of the best formulation is not shown to be that of the first."""
        evaluator = self._evaluator
        self._search.run_search()
        if len(self._names) > 1 and (best := self._search.find_best()):
            evaluator.deadline -= CONFIRMATION_FRACTION * evaluator.get_remaining_s()
            evaluator.compare_optima(best, self._space.defaults)
            evaluator.deadline = self._request.deadline
            if best.formulation not in (indices := evaluator.find_equivalent_formulations()):
                self._search.select_formulations(indices)
                self._search.run_search()

    def _select_pair(self) -> Pair:
        """The winner and the default, among the formulations whose optimum is that of the first."""
        search, self._equivalent = self._search, self._evaluator.find_equivalent_formulations()
        search.select_formulations(self._equivalent)
        defaults = self._space.select_formulations(self._equivalent).defaults
        default = search.find_best(defaults) or defaults[0]
        if search.get_finished_times(best := search.find_best()):
            return best or default, default
        # A smaller gap in one solve may be chance, so the default is compared with the best other candidate.
        other = search.find_best([each for each in search.evaluations if each != default])
        return other if other and self._list_gap_times(other, default) else default, default

    def _list_gap_times(self, *candidates: Candidate) -> list[float]:
        """For each candidate that found an incumbent, the shortest stopped solve that had one."""
        histories = (self._search.gap_history[each] for each in candidates)
        times = ([run.seconds for run in runs if math.isfinite(run.gap)] for runs in histories)
        return [min(each) for each in times if each]

    def _run_confirmation(self, winner: Candidate, default: Candidate) -> None:
        evaluator, name = self._evaluator, self._names[winner.formulation]
        if winner.steps:
            with suppress(FormulationsError):
                timeout = self._rewrite_timeout
                self._findings[winner] = self._runner.call_with_model(
                    name, timeout, describe_chain, winner.steps
                )
        if winner == default or default in evaluator.dropped:
            return
        if self._search.get_finished_times(winner):
            self._confirmation.compare_times(
                evaluator, (winner, default), evaluator.block_count, self._space.is_mip
            )
        else:
            min_s = max(self._list_gap_times(winner, default))
            self._confirmation.compare_gaps(evaluator, (winner, default), evaluator.block_count, min_s)

    def _has_finished(self, candidate: Candidate) -> bool:
        in_trials = any(each == candidate and trial.finished for each, trial in self._evaluator.trials)
        return in_trials or bool(self._search.get_finished_times(candidate))

    def _is_inconclusive(self, winner: Candidate, default: Candidate) -> bool:
        """Whether a larger budget could confirm a recipe, given that this run did not."""
        speedup = self._confirmation.speedup
        is_open = self._confirmation.timed_out and (speedup is None or speedup.value >= MIN_EFFECT_RATIO)
        return not self._has_finished(default) or (is_open and winner not in self._evaluator.dropped)

    def _build_result(self, interrupted: bool) -> TuningResult:
        winner, default = self._pair or self._select_pair()
        failure, is_valid = self._evaluator.dropped.get(default), winner not in self._evaluator.dropped
        if failure and not (is_valid or interrupted):
            message = f"{self._format_label(default)} failed, and nothing else did better. {failure}"
            raise FormulationsError(" ".join([message, *self._describe_exclusions()]))
        confirmed = is_valid and not failure and self._confirmation.is_confirmed
        inconclusive = not (confirmed or failure or interrupted) and self._is_inconclusive(winner, default)
        is_only_solution = self._has_finished(winner) and not self._has_finished(default)
        is_best_known = failure or is_only_solution or (interrupted and self._search.find_best() == winner)
        chosen = winner if confirmed or (is_valid and is_best_known) else default
        pairs = self._confirmation if confirmed or inconclusive else Confirmation()
        speedup = pairs.speedup if confirmed else None
        if chosen == default and not (interrupted or inconclusive):
            speedup = Ratio(1.0, 1.0, 1.0)
        runs, default_runs = pairs.winner, pairs.default
        if inconclusive and not runs and not self._has_finished(winner):  # the first solves had equal times
            runs, default_runs = (self._search.gap_history[each][:1] for each in (winner, default))
        elif (
            inconclusive and not runs
        ):  # only the winner finished, so the default's longest solve is reported
            default_runs = self._search.gap_history[default][-1:]
        suggested_budget, advice = None, list[str]()
        if inconclusive or (confirmed and speedup is None):
            suggested_budget, advice = self._suggest_budget(winner)
        elif not interrupted:
            advice = list(self._describe_caveats(winner, chosen))
        findings, size = self._get_findings(chosen)
        reused = f"Resumed: reused {format_plural(self._evaluator.reused_count, 'stored trial')}."
        if any(self._cp_sat_findings.values()) and CP_SAT not in self._space.extra_bases:
            advice.append(f"The model's structure suits cp-sat, which is not installed: {INSTALL_COMMAND}")
        notes = [*advice, *self._describe_exclusions(), *self._describe_failures(winner)]
        return TuningResult(
            formulation=self._get_formulation_name(chosen),
            solver=redact_argument(chosen.recipe),
            speedup=speedup.value if speedup else None,
            speedup_low=speedup.low if speedup else None,
            speedup_high=speedup.high if speedup else None,
            baseline=redact_argument(default.recipe),
            baseline_formulation=self._get_formulation_name(default),
            baseline_failed=bool(failure),
            confirmed=confirmed,
            interrupted=interrupted,
            lower_bound=pairs.is_lower_bound,
            pairs=len(pairs.winner),
            seconds=compute_mean_seconds(runs),
            baseline_seconds=compute_mean_seconds(default_runs),
            gap=compute_median_gap(runs),
            baseline_gap=compute_median_gap(default_runs),
            options={key: redact_value(key, value) for key, value in self._get_options(chosen).items()},
            changes=[*findings, *self._describe_solver(chosen)],
            size=size,
            baseline_size=self._programs[default.formulation].size,
            tried=len({candidate for candidate, _ in self._evaluator.trials}),
            elapsed_s=monotonic() - self._request.started,
            path=self._store.path,
            notes=[*notes, reused] if self._evaluator.reused_count else notes,
            model_file=self._request.model_file,
            inconclusive=inconclusive,
            challenger=self._format_label(winner) if inconclusive and winner != default else None,
            suggested_budget=suggested_budget,
        )

    def _suggest_budget(self, winner: Candidate) -> tuple[float, list[str]]:
        """The budget at which the solve times could be compared, and the notes that derive it."""
        search, budget, limit = self._search, self._request.budget, self._evaluator.time_limit
        if times := search.get_finished_times(winner):
            solve_s, note = max(times), "One solve takes {time}, so --budget {budget} should settle it."
        elif solve_s := search.estimate_solve_s(search.find_best() or winner) or 0.0:
            note = "At the rate that the gap fell, a solve takes about {time}. Try --budget {budget}."
        else:
            histories = [*search.gap_history.values(), self._confirmation.winner]
            solve_s = max((run.seconds for runs in histories for run in runs), default=0.0)
            note = "No solve finished within {time}, so settling it takes --budget {budget} or more."
        suggested = float(f"{max(SOLVES_PER_BUDGET * solve_s, 2 * budget):.2g}")
        notes = [note.format(time=format_seconds(solve_s), budget=f"{suggested:.10g}")] if solve_s else []
        if limit < budget / BUDGET_TO_TIME_LIMIT_RATIO and not times:
            notes.append(f"Also raise or omit --time-limit, which is {format_seconds(limit)}.")
        return suggested, notes

    def _get_formulation_name(self, candidate: Candidate) -> str:
        return ", ".join(dict.fromkeys(job.formulations[candidate.formulation] for job in self._plan.jobs))

    def _format_label(self, candidate: Candidate) -> str:
        prefix = f"{self._get_formulation_name(candidate)} on " if len(self._names) > 1 else ""
        return prefix + redact_argument(candidate.recipe)

    def _get_findings(self, candidate: Candidate) -> tuple[list[str], Size]:
        """What the rewrites did and the resulting size, from the variants if they were not applied again."""
        key = candidate.formulation, candidate.steps
        sizes = (each.size for each in self._space.variants if (each.formulation, each.steps) == key)
        size = next(sizes, self._programs[candidate.formulation].size)
        summaries = [f"{step} {REWRITES[step].summary}." for step in candidate.steps]
        return self._findings.get(candidate, (summaries, size))

    def _get_options(self, candidate: Candidate) -> Mapping[str, Option]:
        """The options for a call without this package. Empty if `candidate` has rewrites or no overrides."""
        if candidate.steps or not candidate.overrides:
            return {}
        solver = self._evaluator.create_solver(candidate)
        if hasattr(solver, "get_native_options"):
            return solver.get_native_options(self._programs[candidate.formulation])
        return getattr(solver, "options", {})

    def _describe_exclusions(self) -> Iterator[str]:
        first = self._names[0]
        if excluded := [name for index, name in enumerate(self._names) if index not in self._equivalent]:
            yield (
                f"Left out of the choice: {format_list(excluded)}. Agreement with the optimum of {first},"
                " the first formulation, was not established. A larger --budget may establish it."
            )

    def _describe_solver(self, candidate: Candidate) -> Iterator[str]:
        if candidate.base == CP_SAT and (finding := self._cp_sat_findings.get(candidate.formulation)):
            yield finding
        if candidate.base == DENSE:
            yield "dense is an interior-point method with crossover, for programs with few, full rows."
        if overrides := candidate.overrides:
            phrases = map(self._space.get_options(candidate.base).option_overrides.__getitem__, overrides)
            yield f"The solver uses {format_list(phrases, len(overrides))}."

    def _describe_caveats(self, winner: Candidate, chosen: Candidate) -> Iterator[str]:
        pair_count, instance_count = len(self._confirmation.winner), self._evaluator.instance_count
        if self._search.timed_out:
            yield "The budget ended the search early. A larger --budget may find more."
        if winner != chosen and winner not in self._evaluator.dropped:
            yield "Another recipe led the search, but fresh runs did not confirm it."
        elif winner == chosen and 0 < pair_count < instance_count:
            yield f"The budget allowed fresh runs on {pair_count} of the {instance_count} instances."

    def _describe_failures(self, winner: Candidate) -> Iterator[str]:
        """An unsupported candidate is reported only if the user named it or it is `winner`."""
        dropped, bases = self._evaluator.dropped, self._evaluator.bases
        unsupported = {each for each, trial in self._evaluator.trials if trial.status == Status.UNSUPPORTED}
        named = {each for each in dropped if each.base in bases and not each.change_count}
        failed = [each for each in dropped if each not in unsupported or each in named or each == winner]
        for each in failed[:MAX_FAILURE_NOTES]:
            label = shorten(self._format_label(each).replace(",", ", "), MAX_FAILURE_LENGTH // 3)
            yield shorten(f"Dropped {label}: {dropped[each]}", MAX_FAILURE_LENGTH)
        if len(failed) > MAX_FAILURE_NOTES:
            yield f"Dropped {len(failed) - MAX_FAILURE_NOTES} more. The reasons are in trials.csv."
