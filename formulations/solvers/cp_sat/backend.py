"""CP-SAT, through the compiled module beneath `cp_model`, which would import pandas as well."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np

from formulations.core.program import LinearProgram
from formulations.core.solution import Solution, Status
from formulations.errors import InputError, UnsupportedError, make_unknown_name_error
from formulations.solvers.cp_sat.encoding import Encoding, encode_program
from formulations.solvers.cp_sat.integer_form import IntegerForm, build_integer_form
from formulations.solvers.progress import ProgressSample, attach_progress
from formulations.solvers.protocol import Option, Settings

INSTALL_COMMAND = 'pip install "lp-formulations[cp-sat]" (on Python 3.14)'
# CP-SAT stops early if its next step could exceed the time limit. From this fraction on, that is the cause.
TIME_LIMIT_FRACTION = 0.9


def is_installed() -> bool:
    """Whether OR-Tools is installed. It is not imported."""
    return find_spec("ortools") is not None


@dataclass(frozen=True)
class CpSat:
    """CP-SAT with the given fields of SatParameters. It takes a model only where that is provably exact."""

    name: str = "cp-sat"
    options: Mapping[str, Option] = field(default_factory=dict)

    def describe(self, settings: Settings) -> Mapping[str, Option]:
        if not is_installed():
            raise InputError(f"OR-Tools, which provides cp-sat, is not installed: {INSTALL_COMMAND}")
        import ortools
        from ortools.sat.python import cp_model_helper

        options = self._collect_options(settings)
        response = self._create_solver(options).solve(cp_model_helper.CpModelProto())
        if response.status.name == "MODEL_INVALID":
            raise InputError(f'CP-SAT rejects an option in "{self.name}": {response.solution_info}.')
        return {"version": ortools.__version__, **options}

    def load(self, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
        from ortools.sat.python import cp_model_helper

        start_time, start = perf_counter(), settings.start
        if (form := build_integer_form(program, start)) is None:
            return lambda: Solution(Status.INFEASIBLE, well_scaled=True)
        encoding, model = encode_program(form.program), cp_model_helper.CpModelProto()
        hint = None if start is None else form.scale_values(start)
        if not model.parse_text_format(encoding.format_model(hint)):
            raise UnsupportedError("This version of OR-Tools cannot parse the model.")
        options = self._collect_options(settings.deduct_time(start_time))
        if not program.is_mip:
            options["relative_gap_limit"] = 0.0
        options.setdefault("log_search_progress", settings.log)
        options.setdefault("linearization_level", encoding.linearization_level)
        return lambda: self._solve_model(model, options, form, encoding)

    def _collect_options(self, settings: Settings) -> dict[str, Option]:
        options: dict[str, Option] = {
            "num_workers": settings.threads,
            "random_seed": settings.seed,
            # CP-SAT divides by max(1, |objective|), which makes no difference in units of the integer form.
            "relative_gap_limit": settings.mip_gap,
            "catch_sigint_signal": False,  # its handler would replace Python's
        }
        if math.isfinite(settings.time_limit):
            options["max_time_in_seconds"] = settings.time_limit
        return options | dict(self.options)

    def _create_solver(self, options: Mapping[str, Option]) -> Any:
        from ortools.sat.python import cp_model_helper

        parameters, solver = cp_model_helper.SatParameters(), cp_model_helper.SolveWrapper()
        for key, value in options.items():
            if not isinstance(getattr(type(parameters), key, None), property):
                fields = vars(type(parameters)).items()
                raise make_unknown_name_error(
                    "CP-SAT option", key, [name for name, each in fields if isinstance(each, property)]
                )
            try:
                is_enum = isinstance(value, str) and not isinstance(getattr(parameters, key), str)
                setattr(parameters, key, getattr(parameters, str(value).upper()) if is_enum else value)
            except (AttributeError, TypeError) as error:
                raise InputError(f'CP-SAT rejects {key}={value} in "{self.name}".') from error
        solver.set_parameters(parameters)
        return solver

    def _solve_model(
        self, model: Any, options: Mapping[str, Option], form: IntegerForm, encoding: Encoding
    ) -> Solution:
        start_time = perf_counter()
        response, samples = _run_search(self._create_solver(options), model, form.objective_scale)
        seconds = perf_counter() - start_time
        match response.status.name:
            case "MODEL_INVALID":
                raise UnsupportedError(f"CP-SAT refused the model: {response.solution_info}")
            case "INFEASIBLE":
                return Solution(Status.INFEASIBLE, seconds=seconds, well_scaled=True)
            case "OPTIMAL":
                status = Status.OPTIMAL
            case _:
                time_limit = float(options.get("max_time_in_seconds", math.inf))
                is_timeout = not self.options or seconds >= TIME_LIMIT_FRACTION * time_limit
                status = Status.TIME_LIMIT if is_timeout else Status.ITERATION_LIMIT
        x, objective, bound = None, None, samples[-1][3] if samples else None
        if response.status.name != "UNKNOWN":
            values = np.array(list(response.solution), float)
            encoding.restore_selectors(values)
            x, objective = (
                form.restore_values(values),
                form.program.evaluate_objective(values) / form.objective_scale,
            )
            bound = (
                response.best_objective_bound / form.objective_scale if model.has_objective() else objective
            )
        solution = Solution(
            status,
            x,
            iterations=response.num_lp_iterations,
            bound=bound,
            nodes=response.num_branches,
            seconds=seconds,
            well_scaled=True,
        )
        return attach_progress(solution, samples if model.has_objective() else [], objective)


def _run_search(solver: Any, model: Any, objective_scale: float) -> tuple[Any, list[ProgressSample]]:
    """Return the response and each incumbent and bound. A thread solves, so that Ctrl-C can stop it."""
    from ortools.sat.python import cp_model_helper

    samples: list[ProgressSample] = []
    start_time = perf_counter()

    def record_bound(bound: float, incumbent: float | None = None) -> None:
        if incumbent is None:
            incumbent = samples[-1][2] if samples else math.inf
        samples.append((perf_counter() - start_time, False, incumbent, bound / objective_scale))

    class IncumbentRecorder(cp_model_helper.SolutionCallback):
        def OnSolutionCallback(self) -> None:
            record_bound(self.BestObjectiveBound(), self.ObjectiveValue() / objective_scale)

    recorder = IncumbentRecorder()
    solver.add_solution_callback(recorder)
    solver.add_best_bound_callback(record_bound)
    with ThreadPoolExecutor(1) as executor:
        try:
            return executor.submit(solver.solve, model).result(), samples
        finally:
            solver.stop_search()
