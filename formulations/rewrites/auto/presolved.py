"""HiGHS with presolve, solve and postsolve as separate steps, so that two methods can share one presolve."""

from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from formulations.core.program import LinearProgram
from formulations.core.solution import Solution, Status
from formulations.solvers.highs import STATUSES, Highs, count_iterations, read_solution
from formulations.solvers.highs_thread import run_highs
from formulations.solvers.protocol import Settings

# The searches for dependent equations (bit 10) and for parallel rows and columns (bit 13) can take far longer
# than the solve, and neither the simplex nor IPX needs them.
PRESOLVE_RULE_OFF = 1 << 10 | 1 << 13
PRESOLVE_STATUSES = {"kInfeasible": Status.INFEASIBLE, "kTimeout": Status.TIME_LIMIT}
NO_ITERATION_LIMIT = 2**31 - 1


class PresolvedHighs:
    """`reduced` is a `highspy.Highs` with what presolve leaves. One time limit covers all steps."""

    def __init__(self, program: LinearProgram, settings: Settings) -> None:
        self._program, self._settings, self._start_time = program, settings, perf_counter()
        backend = Highs(options={"presolve_rule_off": PRESOLVE_RULE_OFF})
        self._original = backend.load_native_model(program, settings)
        run_highs(self._original, self._original.presolve)
        self._presolve_status = self._original.getModelPresolveStatus().name
        self.has_reduced_program = self._presolve_status in ("kReduced", "kNotReduced", "kReducedToEmpty")
        self.reduced = type(self._original)()
        self.reduced.passOptions(self._original.getOptions())
        self.reduced.setOptionValue("presolve", "off")
        if self.has_reduced_program:
            self.reduced.passModel(self._original.getPresolvedLp())
        self.has_dropped_entries = self._original.getNumNz() < program.size.nonzeros
        self._iteration_count = 0

    def run_simplex(self, iteration_limit: int = NO_ITERATION_LIMIT) -> bool:
        """Start or resume the dual simplex. Returns whether it is paused at `iteration_limit`, in total."""
        if self._get_status() in (None, Status.ITERATION_LIMIT):
            self._run_reduced(simplex_iteration_limit=iteration_limit - self._iteration_count)
        return self._get_status() == Status.ITERATION_LIMIT

    def run_ipx(self) -> None:
        self.clear_basis()
        self._run_reduced(solver="ipx", simplex_iteration_limit=NO_ITERATION_LIMIT)

    def clear_basis(self) -> None:
        """Discard the basis and the status."""
        self.reduced.clearSolver()

    def restore_solution(self) -> Solution:
        """The solution of the original program. Its status is ERROR if the last run settled nothing."""
        if not self.has_reduced_program:
            return Solution(PRESOLVE_STATUSES.get(self._presolve_status, Status.ERROR))
        if (status := self._get_status()) != Status.OPTIMAL:
            return Solution(status or Status.ERROR, iterations=self._iteration_count)
        values, basis = self.reduced.getSolution(), self.reduced.getBasis()
        if self._presolve_status == "kReducedToEmpty":
            values.value_valid = values.dual_valid = basis.valid = True
        self._limit_time(self._original)
        run_highs(self._original, partial(self._run_postsolve, values, basis))
        solution = read_solution(self._original, self._program)
        return replace(solution, iterations=self._iteration_count + (solution.iterations or 0))

    def _run_postsolve(self, values: Any, basis: Any) -> None:
        # The clean-up simplex of `postsolve` crashes in a thread without a task scheduler, which only `run`
        # and `presolve` create. So an empty model is run first.
        empty = type(self._original)()
        empty.setOptionValue("output_flag", False)
        empty.setOptionValue("threads", self._settings.threads)
        empty.run()
        self._original.postsolve(values, basis)

    def _run_reduced(self, **options: int | str) -> None:
        for name, value in options.items():
            self.reduced.setOptionValue(name, value)
        self._limit_time(self.reduced)
        run_highs(self.reduced)
        self._iteration_count += count_iterations(self.reduced)

    def _limit_time(self, highs: Any) -> None:
        """HiGHS compares `time_limit` with the total time of all runs of one object."""
        remaining_s = self._settings.deduct_time(self._start_time).time_limit
        highs.setOptionValue("time_limit", highs.getRunTime() + remaining_s)

    def _get_status(self) -> Status | None:
        name = self.reduced.getModelStatus().name
        return None if name == "kNotset" else STATUSES.get(name, Status.ERROR)
