"""Solvers with injected faults."""

import ctypes
import os
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from formulations.solvers import Settings, Solution, Status
from formulations.solvers.highs import Highs


@dataclass(frozen=True)
class FaultySolver:
    """HiGHS, except on programs with the given number of rows."""

    name: str
    rows: int | None = None

    def describe(self, settings):
        return {"version": "1"}

    def load(self, program, settings):
        solve = Highs().load(program, Settings())
        if self.rows not in (None, program.size.rows):
            return solve
        return lambda: getattr(self, self.name)(solve(), program)

    def crash_process(self, solution, program):
        ctypes.string_at(0)

    def raise_error(self, solution, program):
        raise RuntimeError("out of pivots")

    def exhaust_memory(self, solution, program):
        arrays = []
        for _ in range(150):
            arrays.append(np.ones(1_000_000))
            time.sleep(0.01)
        return solution

    def allocate_memory(self, solution, program):
        np.ones(25_000_000).sum()
        return solution

    def perturb_solution(self, solution, program):
        return replace(solution, x=solution.x * 1.001)

    def return_suboptimal(self, solution, program):
        """A feasible point that is not optimal, with no duals to reveal that."""
        cost = np.where(np.isfinite(program.col_lower), program.cost, 0.5)
        return replace(Highs().load(replace(program, cost=cost), Settings())(), duals=None)

    def return_builtin_types(self, solution, program):
        return Solution("optimal", list(solution.x), list(solution.duals), iterations=12.0, message=None)

    def claim_infeasible(self, solution, program):
        return Solution(Status.INFEASIBLE)


@dataclass(frozen=True)
class DelayedSolver:
    """HiGHS, after sleeping for as long as `seconds` gives for the program's number of rows."""

    seconds: dict
    name: str = "delayed"

    def describe(self, settings):
        return {"version": "1"}

    def load(self, program, settings):
        def solve():
            duration_s = self.seconds[program.size.rows]
            time.sleep(min(duration_s, settings.time_limit))
            if duration_s > settings.time_limit:
                return Solution(Status.TIME_LIMIT)
            return replace(Highs().load(program, Settings())(), seconds=duration_s)

        return solve


@dataclass(frozen=True)
class HangingSolver(FaultySolver):
    """Starts a process of its own, writes both process ids to `pids`, and never answers."""

    name: str = "hang"

    def load(self, program, settings):
        helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        Path("pids.tmp").write_text(f"{os.getpid()} {helper.pid}")
        Path("pids.tmp").replace("pids")
        return lambda: time.sleep(600)


@dataclass(frozen=True)
class RootOnlySolver(FaultySolver):
    """HiGHS, whose time runs out after the root node on any machine."""

    name: str = "root-only"

    def load(self, program, settings):
        solve = Highs(options={"mip_max_nodes": 1}).load(program, Settings(mip_gap=0))
        return lambda: replace(solve(), status=Status.TIME_LIMIT, message="")


@dataclass(frozen=True)
class BlockingSolver(FaultySolver):
    """HiGHS, once the file `go` exists. The wait counts as solving."""

    name: str = "wait_for_file"

    def wait_for_file(self, solution, program):
        Path("solving").touch()
        while not Path("go").exists():
            time.sleep(0.005)
        return replace(solution, seconds=None)


@dataclass(frozen=True)
class SeedReportingSolver(FaultySolver):
    """HiGHS, with the seed and the order that it was given as its message."""

    name: str = "report-seed"

    def load(self, program, settings):
        solve = Highs().load(program, settings)
        return lambda: replace(solve(), message=f"Seed {settings.seed}; first costs {program.cost[:4]}.")
