"""Makes a recipe survive a model that it was not tuned on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from time import perf_counter

from formulations.core.program import Feature, LinearProgram
from formulations.core.solution import Solution
from formulations.errors import UnsupportedError
from formulations.rewrites.lazy import Lazy
from formulations.rewrites.rewritten_solver import RewrittenSolver
from formulations.solvers.highs import Highs
from formulations.solvers.protocol import Option, Settings, Solver, get_supported_features, solve_timed


@dataclass(frozen=True)
class FallbackSolver:
    """Solves with `preferred`, or with `fallback` if that raises UnsupportedError."""

    preferred: Solver
    fallback: Solver
    skipped_step: str

    @property
    def name(self) -> str:
        return self.preferred.name

    @property
    def supported_features(self) -> frozenset[Feature]:
        return get_supported_features(self.preferred) | get_supported_features(self.fallback)

    def describe(self, settings: Settings) -> Mapping[str, Option]:
        return self.preferred.describe(settings)

    def load(self, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
        def solve() -> Solution:
            start = perf_counter()
            try:
                return solve_timed(self.preferred, program, settings)
            except UnsupportedError as error:
                note, attempt_s = f"Skipped {self.skipped_step}: {error}", perf_counter() - start
            solution = solve_timed(self.fallback, program, settings.deduct_time(start))
            seconds, recipe = attempt_s + (solution.seconds or 0.0), solution.recipe or self.fallback.name
            return replace(solution, seconds=seconds, recipe=recipe, notes=(note, *solution.notes))

        return solve


def add_fallbacks(solver: Solver) -> Solver:
    """Skip each rewrite of `solver` that does not apply, and use HiGHS if its backend refuses the program."""
    if not isinstance(solver, RewrittenSolver):
        return solver if solver == Highs() else FallbackSolver(solver, Highs(), solver.name)
    remainder = add_fallbacks(solver.solver)
    # Row generation needs the backend itself, to start each round from the last basis.
    preferred = solver if isinstance(solver.rewrite, Lazy) else replace(solver, solver=remainder)
    return FallbackSolver(preferred, remainder, solver.rewrite.name)
