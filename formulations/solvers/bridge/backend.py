"""The Solver that drives a Pyomo interface."""

import io
import logging
import math
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.log import LoggingIntercept
from pyomo.common.tee import capture_output
from pyomo.common.tempfiles import TempfileManager

from formulations.core.program import LinearProgram
from formulations.core.solution import Solution, Status
from formulations.errors import FormulationsError, InputError, UnsupportedError
from formulations.solvers.bridge.cbc import ExactCbc
from formulations.solvers.bridge.dialects import Dialect, find_last_match, get_dialect, parse_progress
from formulations.solvers.bridge.flat import FlatModel, has_crossed_bounds
from formulations.solvers.bridge.glpk import InteriorGlpk
from formulations.solvers.checks import classify_no_optimum, require_same_model, run_smoke_test
from formulations.solvers.progress import attach_progress
from formulations.solvers.protocol import Option, Settings

STATUSES = {
    "optimal": Status.OPTIMAL,
    "globallyOptimal": Status.OPTIMAL,
    "locallyOptimal": Status.OPTIMAL,
    "maxTimeLimit": Status.TIME_LIMIT,
    "maxIterations": Status.ITERATION_LIMIT,
    "maxEvaluations": Status.ITERATION_LIMIT,
    "maxMemory": Status.MEMORY_LIMIT,
}
CUSTOM_INTERFACES = {"cbc": ExactCbc, "glpk": InteriorGlpk}
# Pyomo's readers confuse these with each other.
NO_OPTIMUM_CONDITIONS = ("infeasible", "unbounded", "infeasibleOrUnbounded")
LICENSE_LIMIT_PATTERN = re.compile(
    r"licen[cs]e|community edition|size limit|too many rows and columns", re.IGNORECASE
)
# Pyomo's output capture and its stack of temporary files belong to the process, so a lock guards them.
PYOMO_LOCK = threading.RLock()


@dataclass(frozen=True)
class PyomoBridge:
    """Any solver that Pyomo knows. It is given a flat Pyomo model that is rebuilt from the arrays."""

    pyomo_name: str
    name: str
    options: Mapping[str, Option] = field(default_factory=dict)

    @property
    def _dialect(self) -> Dialect:
        return get_dialect(self.pyomo_name)

    @property
    def takes_sos(self) -> bool:
        return self._dialect.takes_sos

    def get_native_options(self, program: LinearProgram) -> dict[str, Option]:
        """The user's options, and those that they or `program` need."""
        return {**self._dialect.implied_options(program, self.options), **self.options}

    def describe(self, settings: Settings) -> Mapping[str, Option]:
        with _capture_log(io.StringIO(), echo=False):
            interface_name, interface = self._create_interface()
            version = interface.version()
        try:
            solution = run_smoke_test(self, settings)
        except FormulationsError as error:
            solution = Solution(Status.ERROR, message=str(error))
        if solution.status == Status.ERROR:
            raise InputError(f'Solver "{self.name}" fails on a tiny test model. {solution.message}')
        notes = []
        if solution.seconds is None:
            notes.append("Its solve time includes Pyomo's hand-over, which this interface cannot separate.")
        elif hasattr(interface, "executable"):
            notes.append(
                "Its solve time includes starting the program and its own reading and writing of files."
            )
        if self._dialect.options is None:
            notes.append("Its threads, seed and MIP gap are its own defaults, unless given as its options.")
        return {
            "version": ".".join(map(str, version)) if isinstance(version, tuple) else str(version),
            "interface": interface_name,
            **self._build_options(settings),
            **({"note": " ".join(notes)} if notes else {}),
        }

    def load(self, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
        if program.is_mip and self.pyomo_name == "glpk" and "interior" in self.options:
            raise UnsupportedError("GLPK's interior-point method takes no integer variables.")
        require_same_model(self.pyomo_name, self._dialect.zero_threshold, program, None)
        if has_crossed_bounds(program):
            return lambda: Solution(Status.INFEASIBLE)
        flat = FlatModel(program, self._dialect.has_duals and not program.is_mip)
        log, keywords = io.StringIO(), {"tee": True, "load_solutions": False}
        # CPLEX keeps the streams that it finds now, so they must outlive this block.
        with PYOMO_LOCK, self._translate_errors(log), redirect_stdout(log), redirect_stderr(log):
            _, interface = self._create_interface()
            for key, value in (self._build_options(settings) | self.get_native_options(program)).items():
                interface.options[key] = self._dialect.true if value is True else value
            if hasattr(interface, "set_instance"):
                interface.set_instance(flat.model)
            if settings.start is not None and program.is_mip and interface.warm_start_capable():
                flat.set_start(settings.start)
                keywords["warmstart"] = True

        def run_interface() -> tuple[Any, bool]:
            with self._translate_errors(log), _capture_log(log, settings.log), TempfileManager:
                results = interface.solve(flat.model, **keywords)
                # Some interfaces return an empty solution when they found none.
                if has_x := len(results.solution) > 0 and len(results.solution(0).variable) > 0:
                    results.solver.status = pyo.SolverStatus.ok  # or Pyomo loads nothing after some limits
                    flat.model.solutions.load_from(results)
                epilogue = self._dialect.epilogue(interface) if self._dialect.epilogue else ""
            log.write(epilogue)
            return results, has_x

        def solve() -> Solution:
            try:
                results, has_x = run_interface()
            except FormulationsError as error:
                if self._parse_termination(str(error)) == "maxMemory":
                    return Solution(Status.MEMORY_LIMIT, message=str(error))
                raise
            if find_last_match(self._dialect.interruption, log.getvalue()):
                signal.raise_signal(signal.SIGINT)
            return self._read_solution(flat, results, has_x, log.getvalue(), settings)

        return solve

    def _create_interface(self) -> tuple[str, Any]:
        """Return the first available interface. Persistent ones come first: they separate load and solve."""
        for name in (f"{self.pyomo_name}_persistent", f"{self.pyomo_name}_direct", self.pyomo_name):
            with suppress(Exception):  # each interface raises its own error if it is missing
                if name in pyo.SolverFactory:
                    factory = CUSTOM_INTERFACES.get(name)
                    interface: Any = factory(type=name) if factory else pyo.SolverFactory(name)
                    if interface.available(False):
                        return name, interface
        raise InputError(f"{self.pyomo_name} is not installed: {self._dialect.install}")

    def _build_options(self, settings: Settings) -> dict[str, Option]:
        return {**(self._dialect.options(settings) if self._dialect.options else {}), **self.options}

    @contextmanager
    def _translate_errors(self, log: io.StringIO) -> Iterator[None]:
        """Convert the solver's exceptions, and the option errors in `log`, into FormulationsError."""
        failure = None
        try:
            yield
        except InputError, MemoryError:
            raise
        except Exception as error:
            if isinstance(error.__cause__, KeyboardInterrupt | SystemExit):  # raised in a native callback
                raise error.__cause__ from None
            failure = error
        if rejected := find_last_match(self._dialect.rejection, log.getvalue()):
            raise FormulationsError(f"It rejects an option: {rejected.strip()}") from failure
        if failure is not None:
            reason = " ".join(str(failure).split())
            error_type = UnsupportedError if LICENSE_LIMIT_PATTERN.search(reason) else FormulationsError
            raise error_type(f"{type(failure).__name__}: {reason}") from failure

    def _parse_termination(self, text: str) -> str | None:
        for pattern, condition in self._dialect.termination_patterns.items():
            if find_last_match(pattern, text) is not None:
                return condition
        return None

    def _read_solution(
        self, flat: FlatModel, results: Any, has_x: bool, log: str, settings: Settings
    ) -> Solution:
        program, dialect = flat.program, self._dialect
        condition = self._parse_termination(log) or str(results.solver.termination_condition)
        status = STATUSES.get(condition, Status.ERROR)
        if condition in NO_OPTIMUM_CONDITIONS:
            status = classify_no_optimum(self, program, settings)
        # CBC returns the relaxation's solution when it has found no other.
        has_x &= program.is_mip and status in STATUSES.values()
        has_x &= results.solver.termination_condition != "intermediateNonInteger"
        x = flat.get_values() if has_x or status == Status.OPTIMAL else None
        bound = None
        if program.is_mip and status in STATUSES.values():
            objective = np.inf if x is None else flat.sense * program.evaluate_objective(x)
            bound = dialect.bound(log, objective) if dialect.bound else results.problem.lower_bound
        iterations, nodes = find_last_match(dialect.iterations, log), find_last_match(dialect.nodes, log)
        solution = Solution(
            status,
            x=x,
            duals=flat.get_duals() if status == Status.OPTIMAL else None,
            iterations=int(iterations) if iterations else None,
            bound=flat.sense * float(bound) if isinstance(bound, Real) and math.isfinite(bound) else None,
            nodes=int(nodes) if nodes and program.is_mip else None,
            seconds=_get_solver_seconds(results),
            message=f"{self.pyomo_name} ended with: {condition}." if status == Status.ERROR else "",
        )
        require_same_model(self.pyomo_name, dialect.zero_threshold, program, solution)
        if not (program.is_mip and dialect.progress):
            return solution
        incumbent = None if x is None else program.evaluate_objective(x)
        return attach_progress(solution, parse_progress(log, dialect, flat.sense), incumbent)


def _get_solver_seconds(results: Any) -> float | None:
    """The solver's own time, under the name that its kind of interface gives it."""
    timings = getattr(results, "timing_info", {})
    found = [value for name, value in timings.items() if name.endswith("_time") and name != "wall_time"]
    found += [getattr(results.solver, name, None) for name in ("time", "wallclock_time")]
    return next((value for value in found if isinstance(value, float)), None)


@contextmanager
def _capture_log(log: io.StringIO, echo: bool) -> Iterator[None]:
    with (
        PYOMO_LOCK,
        capture_output([log, sys.stdout] if echo else log, capture_fd=True),
        LoggingIntercept(log, "pyomo", logging.ERROR),
    ):
        yield
