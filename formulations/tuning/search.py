"""The race between candidates. It sees only evaluations, so tests can drive it with simulated ones.

Candidates are compared on the same blocks, and each solve is cut off once it can no longer be the best: the
adaptive capping of ParamILS (Hutter, Hoos, Leyton-Brown and Stützle, JAIR 36, 2009).
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from statistics import fmean

from formulations.tuning.candidates import AUTO, Candidate, SearchSpace
from formulations.tuning.protocol import BudgetExhaustedError, CandidateEvaluator, Evaluation

# How far a candidate may trail with one block left. Variability grows with the root of the block count.
ELIMINATION_RATIO = 1.5
# Performance variability is large for an integer model, so its finalists are raced on this many blocks.
MIP_FINAL_BLOCKS = 8
# TPE leaves this many solves for that race, and at most this fraction of the search's remaining time.
FINAL_RACE_SOLVES, FINAL_RACE_FRACTION = 24, 0.4
# An LP that solves in less time starts with two blocks, as an integer model does, because of timing noise.
SHORT_SOLVE_S = 0.1
# The approximate cost of the search on each block, in solves of the best candidate.
SOLVES_PER_BLOCK = 10
# Until a solve of an LP finishes: each cutoff as a fraction of the time limit, and how many methods get it.
LP_CUTOFFS = ((1 / 16, 3), (1 / 2, 2), (1, None))
# Until a solve of an integer model finishes: the cutoff of all candidates, and of those of the least gaps.
MIP_CUTOFFS, GAP_SURVIVOR_COUNT = (1 / 12, 1 / 4), 2
# A gap's trend is not extrapolated beyond this multiple of the longest solve.
MAX_EXTRAPOLATION = 30
# A stopped solve is not repeated for a cutoff that is less than this many times longer.
CUTOFF_TOLERANCE = 1.08
# A solve of `auto` this long counts for the recipe that it chose, since the choice took little of it.
MIN_REUSED_S = 2.0
# The fraction of the time that the search leaves for the confirmation.
CONFIRMATION_FRACTION = 0.4
# While the default is the best, time is reserved for only this many solves: one pair with a ratio of 2.
MIN_RESERVED_SOLVES = 3
MAX_PASSES = 3
# The best candidates within this ratio are raced again on new blocks, against selection bias.
MAX_FINALISTS, FINALIST_RATIO = 3, 1.5


class CandidateSearch:
    """Races the initial candidates, then varies the best: by TPE, or for an LP one override at a time."""

    def __init__(self, space: SearchSpace, evaluator: CandidateEvaluator) -> None:
        self._space, self._evaluator, self._dropped = space, evaluator, evaluator.dropped
        self.evaluations: dict[Candidate, dict[int, Evaluation]] = defaultdict(dict)
        self.gap_history: dict[Candidate, list[Evaluation]] = defaultdict(list)
        """The stopped solves on block 0, by increasing time."""
        self.timed_out, self._reserve_s = False, 0.0
        self.blocks = [0]

    def run_search(self) -> None:
        """Search until a local optimum, or until only the time for the confirmation is left."""
        self._reserve_s = CONFIRMATION_FRACTION * self._evaluator.get_remaining_s()
        try:
            self._run_stages()
        except BudgetExhaustedError:
            self.timed_out = True

    def select_formulations(self, indices: Collection[int]) -> None:
        """Discard the candidates of all other formulations. `run_search` reuses the remaining runs."""
        self._space = self._space.select_formulations(indices)
        for candidate in [each for each in self.evaluations if each.formulation not in indices]:
            del self.evaluations[candidate]

    def find_best(self, among: Iterable[Candidate] | None = None) -> Candidate | None:
        """The fastest of those that finished most blocks or, if none finished any, that of the least gap."""

        def get_sort_key(candidate: Candidate) -> tuple[float, ...]:
            times, runs = self.get_finished_times(candidate), self.evaluations[candidate].values()
            gap, bound = min(run.gap for run in runs), max(run.bound for run in runs)
            return -len(times), self._space.compute_score(candidate, *times), gap, -bound

        tried = (
            each for each in (self.evaluations if among is None else among) if self.evaluations.get(each)
        )
        return min((each for each in tried if each not in self._dropped), key=get_sort_key, default=None)

    def get_finished_times(self, candidate: Candidate | None) -> list[float]:
        runs = self.evaluations[candidate].values() if candidate else ()
        return [run.seconds for run in runs if run.finished]

    def estimate_solve_s(self, candidate: Candidate) -> float | None:
        """When the gap reaches 0, if it keeps falling linearly in log time. None without such a trend."""
        runs = [run for run in self.gap_history[candidate] if math.isfinite(run.gap)]
        if len(runs) < 2 or (first := runs[0]).gap <= (last := runs[-1]).gap:
            return None
        log_ratio = math.log(last.seconds / first.seconds) * last.gap / (first.gap - last.gap)
        return last.seconds * math.exp(log_ratio) if log_ratio <= math.log(MAX_EXTRAPOLATION) else None

    def _run_stages(self) -> None:
        space, evaluator = self._space, self._evaluator
        initial = list(dict.fromkeys([*self._evaluate_auto(), *space.list_initial_candidates()]))
        if not self.get_finished_times(self.find_best()):
            (self._race_gaps if space.is_mip else self._raise_cutoffs)(initial)
        if not self.get_finished_times(self.find_best()):
            return
        self._extend_blocks()
        self._race_candidates(initial)
        if evaluator.instance_count > 1 and (best := self.find_best()):
            # The best may be slow on an instance that the eliminated never reached, so start from that one.
            runs = self.evaluations[best]
            self.blocks.sort(key=lambda block: -runs.get(block, runs[0]).seconds)
            self._race_candidates(initial)
        (self._refine_integer_recipe if space.is_mip else self._refine_linear_recipe)()
        if len(space.defaults) > 1:  # the baseline is the fastest formulation on the default solver
            self._race_candidates(space.defaults, with_best=False)

    def _extend_blocks(self) -> None:
        """Add the blocks that are needed, as far as the time of the best candidate makes them affordable."""
        evaluator, mean_s = self._evaluator, fmean(self.get_finished_times(self.find_best()) or [math.inf])
        min_count = 1 + (self._space.is_mip or mean_s < SHORT_SOLVE_S)
        affordable = (evaluator.get_remaining_s() - self._reserve_s) / (SOLVES_PER_BLOCK * mean_s)
        self.blocks += range(len(self.blocks), int(min(max(evaluator.instance_count, min_count), affordable)))

    def _refine_integer_recipe(self) -> None:
        """Let TPE vary the best candidate, and race the best of both stages."""
        from formulations.tuning.sampling import OptionSampler  # an LP does without Optuna's import

        evaluator, space, finalists = self._evaluator, self._space, self._select_finalists()
        # A close second with options may overtake a solver that has none.
        start = next(filter(space.group_overrides, finalists), None) or self.find_best()
        if start and self.get_finished_times(start):
            runs = self.evaluations[start].items()
            reference_s = {
                block % evaluator.instance_count: run.seconds for block, run in runs if run.finished
            }
            sampler = OptionSampler(space, evaluator, start, reference_s)
            for candidate, by_block in self.evaluations.items():
                for block, run in by_block.items() if candidate not in self._dropped else ():
                    sampler.add_evaluation(candidate, block, run)
            available_s = evaluator.get_remaining_s() - self._reserve_s
            race_s = min(FINAL_RACE_SOLVES * fmean(reference_s.values()), FINAL_RACE_FRACTION * available_s)
            self.timed_out = not sampler.run_samples(MIP_FINAL_BLOCKS, self._reserve_s + race_s)
            finalists += sampler.list_finalists()
        if len(set(finalists)) > 1:
            self.blocks += range(len(self.blocks), MIP_FINAL_BLOCKS)
            self._race_candidates(finalists)

    def _refine_linear_recipe(self) -> None:
        for _ in range(MAX_PASSES):
            self._extend_blocks()
            if not self._descend_coordinates():
                break
        simplified = None
        while (best := self.find_best()) and best != simplified:
            self._race_candidates(self._space.list_simplifications(simplified := best))
        finalists, count = self._select_finalists(), len(self.blocks)
        needed_s = sum(sum(self.get_finished_times(each)) for each in finalists)
        if len(finalists) > 1 and needed_s < self._evaluator.get_remaining_s() - self._reserve_s:
            self.blocks += range(count, 2 * count)
            self._race_candidates(finalists)

    def _descend_coordinates(self) -> bool:
        """Race each change against the best so far, so that gains accumulate. Returns whether any won."""
        start, tried = self.find_best(), set()
        while best := self.find_best():
            changes = [*self._space.list_neighbors(best), *self._space.list_simplifications(best)]
            untried = {key: each for each in changes if (key := _get_difference(each, best)) not in tried}
            if not untried:
                break
            key, challenger = next(iter(untried.items()))
            tried.add(key)
            self._race_candidates([challenger])
        return best != start

    def _evaluate_auto(self) -> list[Candidate]:
        """Solve with `auto`, and return the candidate that it chose."""
        if AUTO not in self._space.extra_bases:
            return []
        auto = replace(self._space.defaults[0], base=AUTO)
        fraction = MIP_CUTOFFS[0] if self._space.is_mip else LP_CUTOFFS[0][0]
        if not (run := self._evaluate_cached(auto, 0, fraction * self._evaluator.time_limit)).recipe:
            return [auto]
        choice = self._space.parse_candidate(auto.formulation, run.recipe)
        del self.evaluations[auto]
        if not self.evaluations[choice] and (run.seconds >= MIN_REUSED_S or not run.finished):
            self._record_evaluation(choice, 0, run)
        return [choice]

    def _raise_cutoffs(self, initial: list[Candidate]) -> None:
        """Solve an LP with each variant and method, for longer each time, until a solve finishes."""
        by_method: dict[Candidate, Candidate] = {}
        for each in [*initial, *self._space.list_neighbors(self._space.defaults[0])]:
            by_method.setdefault(each.method, each)
        for fraction, count in LP_CUTOFFS:
            candidates = [each for each in by_method.values() if each not in self._dropped]
            if self._solve_any(candidates[:count], fraction):
                return

    def _race_gaps(self, initial: list[Candidate]) -> None:
        """Successive halving on the gap at equal time, until a solve of the integer model finishes."""
        if self._solve_any(initial, MIP_CUTOFFS[0]):
            return
        survivors: list[Candidate] = []
        for _ in range(GAP_SURVIVOR_COUNT):
            survivors += filter(None, [self.find_best([each for each in initial if each not in survivors])])
        default = self._space.defaults[0]
        if not any(math.isfinite(run.gap) for run in self.gap_history[default]):
            survivors.append(default)  # the confirmation should last until it has a gap too
        if self._solve_any(survivors, MIP_CUTOFFS[1]) or not (best := self.find_best()):
            return
        # The longest solve is made only if it is likely to finish, or if there is no gap to compare.
        affordable_s = min(
            self._evaluator.time_limit, self._evaluator.get_remaining_s() - self._reserve_s / 2
        )
        has_gap = any(math.isfinite(run.gap) for run in self.gap_history[best])
        if not has_gap or (self.estimate_solve_s(best) or math.inf) <= affordable_s:
            self._reserve_s /= 2
            if self._solve_any([best], 1):
                return
        self._solve_any([*self._space.list_neighbors(best), *initial], MIP_CUTOFFS[1])

    def _solve_any(self, candidates: Iterable[Candidate], fraction: float) -> bool:
        """Solve block 0 with each candidate, for `fraction` of the time limit, until one finishes."""
        cutoff = fraction * self._evaluator.time_limit
        return any(self._evaluate_cached(each, 0, cutoff).finished for each in candidates)

    def _select_finalists(self) -> list[Candidate]:
        count = len(self.blocks)
        times = {
            each: self.get_finished_times(each) for each in self.evaluations if each not in self._dropped
        }
        means = {
            each: self._space.compute_score(each, *t) / count for each, t in times.items() if len(t) == count
        }
        best = sorted(means, key=means.__getitem__)[:MAX_FINALISTS]
        return [each for each in best if means[each] <= means[best[0]] + math.log(FINALIST_RATIO)]

    def _race_candidates(self, challengers: list[Candidate], with_best: bool = True) -> None:
        """Evaluate `challengers` on each block, and eliminate those that trail the best by `slack`."""
        best = self.find_best(None if with_best else challengers)
        scores = dict.fromkeys([*filter(None, [best]), *challengers], 0.0)
        for done_count, block in enumerate(self.blocks, 1):
            slack = math.log(ELIMINATION_RATIO) * math.sqrt(len(self.blocks) - done_count)
            updated: dict[Candidate, float] = {}
            for candidate, score in sorted(scores.items(), key=lambda item: item[1]):
                margin = min(updated.values(), default=math.inf) + slack - score
                cutoff = math.exp(margin - self._space.compute_score(candidate, 1.0))
                if (run := self._evaluate_cached(candidate, block, cutoff)).finished:
                    updated[candidate] = score + self._space.compute_score(candidate, run.seconds)
                updated = {each: updated[each] for each in updated if each not in self._dropped}
            threshold = min(updated.values(), default=math.inf) + slack
            scores = {each: score for each, score in updated.items() if score <= threshold} or scores

    def _evaluate_cached(self, candidate: Candidate, block: int, cutoff: float) -> Evaluation:
        """Solve, unless an earlier solve determines the outcome. A dropped candidate never finishes."""
        evaluator, run = self._evaluator, self.evaluations[candidate].get(block)
        cutoff = min(cutoff, evaluator.time_limit, evaluator.get_remaining_s())
        is_known = run is not None and (run.finished or run.seconds * CUTOFF_TOLERANCE >= cutoff)
        if not is_known and candidate not in self._dropped:
            self._require_time(cutoff)
            self._record_evaluation(candidate, block, evaluator.evaluate_candidate(candidate, block, cutoff))
        return (
            Evaluation(math.inf, False) if candidate in self._dropped else self.evaluations[candidate][block]
        )

    def _require_time(self, cutoff: float) -> None:
        """Raise BudgetExhaustedError if a solve would use much of the time reserved for the confirmation."""
        best, reserve_s = self.find_best(), self._reserve_s
        if times := self.get_finished_times(best):
            cutoff = min(cutoff, max(times))
            if [best] == self._space.defaults:
                reserve_s = min(reserve_s, MIN_RESERVED_SOLVES * max(times))
        elif best is None or not self._space.is_mip:  # there is nothing to confirm
            return
        if self._evaluator.get_remaining_s() - cutoff / 2 < reserve_s:
            raise BudgetExhaustedError

    def _record_evaluation(self, candidate: Candidate, block: int, run: Evaluation) -> None:
        self.evaluations[candidate][block] = run
        if block == 0 and not run.finished:
            self.gap_history[candidate].append(run)


def _get_difference(first: Candidate, second: Candidate) -> frozenset[str]:
    return frozenset(first.overrides) ^ frozenset(second.overrides)
