"""Functions that `tune` runs in the model process, where the user's names are and the limits hold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import perf_counter

from formulations.core.model import CompiledModel
from formulations.core.program import LinearProgram, Size
from formulations.core.solution import Solution
from formulations.rewrites.cp_sat_preference import find_cp_sat_structure
from formulations.rewrites.recipe import Recipe
from formulations.rewrites.rewritten_model import rewrite_model
from formulations.solvers.protocol import Option, Settings
from formulations.solving.attempts import solve_model
from formulations.tuning.variants import Chain


@dataclass(frozen=True)
class _ReplaySolver:
    """Returns `solution` at once."""

    solution: Solution
    name: str = "replay"
    takes_sos: bool = True

    def describe(self, settings: Settings) -> Mapping[str, Option]:
        return {}

    def load(self, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
        return lambda: self.solution


def time_verification(
    model: CompiledModel, solution: Solution, settings: Settings, tolerance: float
) -> float:
    """The seconds that `formulations.solve` takes to verify and load `solution`, with any second search."""
    start_time = perf_counter()
    result = solve_model(model, None, _ReplaySolver(solution), settings, tolerance)
    model.load_solution(result.point.x, result.point.duals, result.status)
    return perf_counter() - start_time


def describe_chain(model: CompiledModel, chain: Chain) -> tuple[list[str], Size]:
    """What each rewrite found, in the user's names, and the size of the resulting program."""
    rewritten = rewrite_model(model.program, model.names, Recipe(chain, "highs"))
    return list(rewritten.findings), rewritten.program.size


def describe_cp_sat_structure(model: CompiledModel) -> str:
    """Why the model suits CP-SAT, in the user's names. Empty if it has no such structure."""
    explain = find_cp_sat_structure(model.program)
    return explain(model.names) if explain else ""
