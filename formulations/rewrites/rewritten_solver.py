"""A rewrite followed by a solver is a solver again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

from formulations.core.conditioning import is_well_scaled
from formulations.core.program import Feature, LinearProgram, Names, Size
from formulations.core.solution import Explanation, Solution
from formulations.rewrites.lazy import Lazy
from formulations.rewrites.protocol import Rewrite, RewrittenProgram
from formulations.solvers.protocol import Option, Presolver, Settings, Solver, get_supported_features


@dataclass(frozen=True)
class RewrittenSolver:
    """Applies `rewrite`, gives the result to `solver`, and maps the solution back."""

    rewrite: Rewrite
    solver: Solver

    @property
    def name(self) -> str:
        return f"{self.rewrite.name}+{self.solver.name}"

    @property
    def supported_features(self) -> frozenset[Feature]:
        later = get_supported_features(self.solver) | self.rewrite.removed_features
        return self.rewrite.supported_features & later

    def describe(self, settings: Settings) -> Mapping[str, Option]:
        return self.solver.describe(settings)

    def load(self, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
        """Nothing is done in advance, so that the rewrite is part of the solve time."""
        return partial(self._solve_program, program, settings)

    def compute_presolved_size(self, program: LinearProgram, settings: Settings) -> Size | None:
        if isinstance(self.rewrite, Lazy) or not isinstance(self.solver, Presolver):
            return None
        return self.solver.compute_presolved_size(self.rewrite.apply(program, settings).program, settings)

    def _solve_program(self, program: LinearProgram, settings: Settings) -> Solution:
        start_time = perf_counter()
        rewritten = self.rewrite.apply(program, settings)
        return self.solve_rewritten(rewritten, settings.deduct_time(start_time), perf_counter() - start_time)

    def solve_rewritten(self, rewritten: RewrittenProgram, settings: Settings, apply_s: float) -> Solution:
        """Continue after `rewrite.apply`, which took `apply_s` seconds. `settings` are for the source."""
        start_time, rewrite, program = perf_counter(), self.rewrite, rewritten.program
        settings = replace(settings, start=rewritten.derive_start(settings.start))
        solution = rewrite.solve_program(program, self.solver, settings)
        solved_time = perf_counter()
        solution = rewrite.invert(rewritten, solution)
        if program.is_mip and solution.well_scaled is None:
            solution = replace(solution, well_scaled=is_well_scaled(program))
        later = (partial(_explain_rewritten, explain, rewritten) for explain in solution.explanations)
        solve_s = solved_time - start_time if solution.seconds is None else solution.seconds
        return replace(
            solution,
            seconds=apply_s + solve_s + perf_counter() - solved_time,
            recipe=f"{rewrite.name}+{solution.recipe or self.solver.name}",
            explanations=(partial(rewrite.describe, rewritten), *later),
        )


def _explain_rewritten(explain: Explanation, rewritten: RewrittenProgram, names: Names) -> str:
    return explain(rewritten.derive_names(names))
