"""The HiGHS solves behind all untimed work. Each result is a claim too, and its caller verifies it."""

import math
from dataclasses import dataclass, field, replace
from time import monotonic

import numpy as np

from formulations.core.program import LinearProgram, Vector
from formulations.core.propagation import Bounds
from formulations.core.solution import Solution, Status
from formulations.core.verification import round_solution
from formulations.errors import UnsupportedError
from formulations.results.metadata import RunConfig
from formulations.rewrites.binarize import replace_sos
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers.protocol import Settings, load_program

# A hundred to a thousand times stricter than the solvers' defaults, so that it does not repeat their errors.
STRICT = "highs:" + ",".join(f"{kind}_feasibility_tolerance=1e-9" for kind in ("primal", "dual", "mip"))
# Presolve calls about 1 in 100 badly scaled feasible MILPs infeasible, and fails on 2 more.
SAFE = "highs:presolve=off"
SAFE_STRICT = f"{STRICT},presolve=off"
# Without presolve, HiGHS still prunes every solution of 1 in 100 such models at its default tolerance.
SAFE_LOOSE = f"{SAFE},mip_feasibility_tolerance=1e-4"
# An unbounded member of a special ordered set is searched up to this multiple of the largest value.
BOUND_EXPANSION_FACTOR = 100.0


@dataclass(frozen=True)
class TimeBudget:
    """Solves that share one deadline, which is `seconds` after the creation of this object."""

    config: RunConfig
    seconds: float = math.inf
    _start_time: float = field(default_factory=monotonic, init=False)

    @property
    def remaining_s(self) -> float:
        return self.seconds - (monotonic() - self._start_time)

    @property
    def settings(self) -> Settings:
        time_limit = max(self.remaining_s, 1e-3)
        return Settings(self.config.threads, time_limit=time_limit, mip_gap=self.config.mip_gap)

    def allocate_fraction(self, fraction: float) -> TimeBudget:
        """A budget with `fraction` of the remaining time, for a step that must not use all of it."""
        return replace(self, seconds=fraction * self.remaining_s)

    def solve_program(
        self, program: LinearProgram, recipe: str = "highs", start: Vector | None = None, seed: int = 0
    ) -> Solution:
        """Solve `program` within the remaining time. Special ordered sets are ignored."""
        if self.remaining_s <= 0:
            return Solution(Status.TIME_LIMIT)
        try:
            settings = replace(self.settings, start=start, seed=seed)
            return load_program(resolve_recipe(recipe), replace(program, sos=()), settings)()
        except UnsupportedError as error:
            return Solution(Status.UNSUPPORTED, message=str(error))


def complete_solution(program: LinearProgram, x: Vector, budget: TimeBudget) -> Vector | None:
    """The best point with the same discrete choices as `x`, or None if none is found."""
    point, fixed = round_solution(program, x)
    if fixed.all():
        return None
    free, activity = np.flatnonzero(~fixed), program.matrix @ (point * fixed)
    remainder = LinearProgram(
        program.cost[free],
        program.matrix[:, free],
        program.row_lower - activity,
        program.row_upper - activity,
        program.col_lower[free],
        program.col_upper[free],
        program.integer[free],
        maximize=program.maximize,
    )
    solution = budget.solve_program(_scale_costs(remainder), STRICT)
    if solution.status != Status.OPTIMAL:
        return None
    point[free] = solution.x
    return point


def find_better_solution(program: LinearProgram, start: Vector | None, budget: TimeBudget) -> Vector | None:
    """The best point that a search of an integer program finds from `start`, with another seed."""
    column_count = program.size.columns
    if program.sos:
        program, start = encode_sos_as_binaries(program, start), None
    x = budget.solve_program(_scale_costs(program), STRICT, start, seed=1).x
    return None if x is None else x[:column_count]


def _scale_costs(program: LinearProgram) -> LinearProgram:
    """HiGHS's tolerances are absolute, so they hide the differences between small costs."""
    largest = np.abs(program.cost).max(initial=0.0)
    if not 0 < largest < 1:
        return program
    return replace(program, cost=program.cost / largest, offset=program.offset / largest)


def encode_sos_as_binaries(program: LinearProgram, x: Vector | None) -> LinearProgram:
    """Like `binarize`, but a member without a bound gets an artificial one from the magnitude of `x`."""
    radius = BOUND_EXPANSION_FACTOR * max(1.0, 0.0 if x is None else np.abs(x).max())
    bounds = np.nan_to_num([program.col_lower, program.col_upper], posinf=radius, neginf=-radius)
    return replace_sos(program, Bounds(*bounds))
