"""What a solver backend is given, and what it must offer."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Protocol, runtime_checkable

from formulations.core.program import Feature, LinearProgram, Size, Vector
from formulations.core.solution import Solution
from formulations.errors import FormulationsError, UnsupportedError

Option = bool | int | float | str


@dataclass(frozen=True)
class Settings:
    """The settings that every solver applies, where it supports them."""

    threads: int = 1
    seed: int = 0
    time_limit: float = math.inf
    mip_gap: float = 1e-4
    """Stop once |objective - bound| <= mip_gap * |objective|, the objective's constant included."""
    log: bool = False
    """Print the solver's log on standard output."""
    start: Vector | None = field(default=None, compare=False, repr=False)
    """A point to start from, with NaN where a value is unknown. No trial of a benchmark has one."""

    def deduct_time(self, start_time: float) -> Settings:
        """Subtract the time since `start_time` from `time_limit`. Some solvers read a limit of 0 as none."""
        remaining_s = self.time_limit - (perf_counter() - start_time)
        return replace(self, time_limit=max(remaining_s, min(self.time_limit, 1e-3)))


@runtime_checkable
class Solver(Protocol):
    """A backend. It is pickled into a child process, so import the solver's library in the methods.

    An attribute `supported_features` lists the Features that it takes. Without one it gets integer
    variables, and also SOS constraints if it has `takes_sos = True`.
    """

    @property
    def name(self) -> str:
        """The label of this solver's column in the reports."""

    def describe(self, settings: Settings) -> Mapping[str, Option]:
        """Return what to record: "version", the options in force, and any "note" for the report.

        Called once per process, before any clock starts. Raise InputError if the solver is not
        installed or rejects an option.
        """

    def load(self, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
        """Pass `program` to a new solver object, and return the call that solves it.

        Either step may raise UnsupportedError.
        """


@runtime_checkable
class Presolver(Solver, Protocol):
    """A backend that can also report the size of a program after its presolve."""

    def compute_presolved_size(self, program: LinearProgram, settings: Settings) -> Size | None:
        """Presolve on a separate object, untimed. None if presolve is off or solves the program."""


@dataclass(frozen=True)
class TimedSolution:
    """One solve, with any status. A time is None if its phase did not complete."""

    solution: Solution
    load_s: float | None = None
    solve_s: float | None = None
    peak_mb: float = 0.0
    log: str = ""


def get_supported_features(component: object) -> frozenset[Feature]:
    """Those that a backend or a rewrite declares. A plug-in that declares none supports integers."""
    default = Feature if getattr(component, "takes_sos", False) else {Feature.INTEGERS}
    return getattr(component, "supported_features", frozenset(default))


def find_unsupported_features(component: object, program: LinearProgram) -> frozenset[Feature]:
    return program.features - get_supported_features(component)


def load_program(solver: Solver, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
    """Call `solver.load`. Raises UnsupportedError if the solver would ignore a feature of `program`."""
    if features := find_unsupported_features(solver, program):
        hint = " cbc, cplex, gurobi and scip take SOS constraints." if Feature.SOS in features else ""
        raise UnsupportedError(f"{solver.name} takes no {' or '.join(sorted(features))}.{hint}")
    return solver.load(program, settings)


def load_timed(solver: Solver, program: LinearProgram, settings: Settings) -> Callable[[], TimedSolution]:
    """Load `program`, and return the call that solves it and reports the time of both phases."""
    load_start = perf_counter()
    solve = load_program(solver, program, settings)
    load_s = perf_counter() - load_start

    def run_solver() -> TimedSolution:
        start = perf_counter()
        solution = solve()
        seconds = perf_counter() - start
        if not isinstance(solution, Solution):
            raise FormulationsError(f"The solver returned {type(solution).__name__}, not a Solution.")
        solve_s = seconds if solution.seconds is None else min(solution.seconds, seconds)
        return TimedSolution(solution, load_s + seconds - solve_s, solve_s)

    return run_solver


def solve_timed(solver: Solver, program: LinearProgram, settings: Settings) -> Solution:
    """Load and solve `program`. The solution's `seconds` is always set, and leaves out the loading."""
    timed = load_timed(solver, program, settings)()
    return replace(timed.solution, seconds=timed.solve_s)
