"""HiGHS, through highspy, which takes the program's arrays as they are."""

import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from formulations.core.program import INFINITE_BOUND, LinearProgram, Size
from formulations.core.solution import Solution, Status
from formulations.errors import InputError, UnsupportedError, make_unknown_name_error
from formulations.solvers.checks import (
    classify_no_optimum,
    has_significant_small_entries,
    require_same_model,
    run_smoke_test,
)
from formulations.solvers.highs_thread import run_highs
from formulations.solvers.incremental import IncrementalHighs, IncrementalSolver
from formulations.solvers.progress import attach_progress, record_progress
from formulations.solvers.protocol import Option, Settings

DUAL_SIMPLEX, PRIMAL_SIMPLEX = 1, 4
METHODS: dict[str, dict[str, Option]] = {
    "highs": {},
    "highs-dual": {"solver": "simplex", "simplex_strategy": DUAL_SIMPLEX},
    "highs-primal": {"solver": "simplex", "simplex_strategy": PRIMAL_SIMPLEX},
    "highs-ipx": {"solver": "ipx"},
    "highs-hipo": {"solver": "hipo"},
}
STATUSES = {
    "kOptimal": Status.OPTIMAL,
    "kModelEmpty": Status.OPTIMAL,
    "kInfeasible": Status.INFEASIBLE,
    "kUnbounded": Status.UNBOUNDED,
    "kTimeLimit": Status.TIME_LIMIT,
    "kMemoryLimit": Status.MEMORY_LIMIT,
    "kIterationLimit": Status.ITERATION_LIMIT,
    "kSolutionLimit": Status.ITERATION_LIMIT,  # also for nodes
}
# HiGHS drops coefficients up to the first size by default, and up to the second whatever it is told.
DEFAULT_ZERO_THRESHOLD, MIN_ZERO_THRESHOLD = 1e-9, 1e-12


@dataclass(frozen=True)
class Highs:
    """HiGHS with the given options. The name is only a label."""

    name: str = "highs"
    options: Mapping[str, Option] = field(default_factory=dict)

    def describe(self, settings: Settings) -> Mapping[str, Option]:
        silent = {key: value for key, value in self.options.items() if key not in ("output_flag", "log_file")}
        run_smoke_test(replace(self, options=silent), settings)
        return {"version": self._create_instance(settings).version(), **self._build_options(settings)}

    def load(self, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
        highs = self._create_instance(settings)
        if program.is_mip:
            self._set_mip_lp_method(highs, settings)
        _pass_model(highs, program)
        if settings.start is not None:
            columns = np.flatnonzero(~np.isnan(settings.start))
            highs.setSolution(len(columns), columns.astype(np.int32), settings.start[columns])

        def solve() -> Solution:
            solution = solve_native_model(highs, program)
            if highs.getModelStatus().name == "kUnboundedOrInfeasible":
                return replace(solution, status=classify_no_optimum(self, program, settings), message="")
            return solution

        return solve

    def create_incremental_solver(self, settings: Settings) -> IncrementalSolver:
        return IncrementalHighs(self._create_instance(settings), _pass_model, solve_native_model)

    def load_native_model(self, program: LinearProgram, settings: Settings) -> Any:
        """A `highspy.Highs` with the program loaded, whose routines `run_highs` calls."""
        highs = self._create_instance(settings)
        _pass_model(highs, program)
        return highs

    def compute_presolved_size(self, program: LinearProgram, settings: Settings) -> Size | None:
        highs = self._create_instance(settings)
        if highs.getOptionValue("presolve")[1] == "off":
            return None
        _pass_model(highs, program)
        run_highs(highs, highs.presolve)
        if highs.getModelPresolveStatus().name not in ("kNotReduced", "kReduced", "kReducedToEmpty"):
            return None
        reduced = highs.getPresolvedLp()
        return Size(reduced.num_row_, reduced.num_col_, reduced.a_matrix_.start_[-1])

    def _build_options(self, settings: Settings) -> dict[str, Option]:
        options: dict[str, Option] = {
            "threads": settings.threads,
            "random_seed": settings.seed,
            "mip_rel_gap": settings.mip_gap,
            "mip_abs_gap": 0.0,  # or a small objective would stop short of the relative gap
        }
        if math.isfinite(settings.time_limit):
            options["time_limit"] = settings.time_limit
        return options | dict(self.options)

    def _set_mip_lp_method(self, highs: Any, settings: Settings) -> None:
        """On an integer model HiGHS ignores `solver`, and takes its LP method from another option."""
        options = self._build_options(settings)
        method = options.get("mip_lp_solver", options.get("solver", "choose"))
        if (
            options.get("simplex_strategy") == PRIMAL_SIMPLEX
            or highs.setOptionValue("mip_lp_solver", method).value
        ):
            raise UnsupportedError("HiGHS cannot use this method on an integer model.")

    def _create_instance(self, settings: Settings) -> Any:
        """A new object each time: a second run would start hot, on a clock that never resets."""
        import highspy

        highs = highspy.Highs()
        highs.setOptionValue("output_flag", settings.log or "log_file" in self.options)
        highs.setOptionValue("log_to_console", settings.log or "log_file" not in self.options)
        for key, value in self._build_options(settings).items():
            # As text, HiGHS converts to the option's own type. A refusal shows only in the status.
            if highs.setOptionValue(key, str(value).lower() if isinstance(value, bool) else str(value)).value:
                known = [name for name in dir(highspy.HighsOptions) if not name.startswith("_")]
                if highs.getOptionType(key)[0].value:
                    raise make_unknown_name_error("HiGHS option", key, known)
                hint = ' HiPO needs: pip install "highspy[extras]"' if value == "hipo" else ""
                raise InputError(f'HiGHS rejects {key}={value} in "{self.name}".{hint}')
        return highs


def _pass_model(highs: Any, program: LinearProgram) -> None:
    import highspy

    rows, columns, nonzeros = program.size
    matrix = program.matrix
    sense = highspy.ObjSense.kMaximize if program.maximize else highspy.ObjSense.kMinimize
    vectors = (program.cost, program.col_lower, program.col_upper, program.row_lower, program.row_upper)
    arguments = (
        columns,
        rows,
        nonzeros,
        int(highspy.MatrixFormat.kColwise),
        int(sense),
        program.offset,
        *(np.ascontiguousarray(vector, dtype=np.float64) for vector in vectors),
        np.ascontiguousarray(matrix.indptr, dtype=np.int32),
        np.ascontiguousarray(matrix.indices, dtype=np.int32),
        np.ascontiguousarray(matrix.data, dtype=np.float64),
        program.integer.astype(np.int32),
    )
    # After an error, run() would go on to solve an empty model.
    if (
        highs.passModel(*arguments) == highspy.HighsStatus.kError
        or (np.abs(program.cost) >= INFINITE_BOUND).any()
    ):
        largest = np.abs(matrix.data).max(initial=0.0)
        raise UnsupportedError(
            f"HiGHS refused the model. It takes coefficients below 1e15 (the largest here is {largest:.1e}), "
            "and costs and right-hand sides below 1e20."
        )
    if highs.getNumNz() < nonzeros:
        if _get_zero_threshold(highs) == DEFAULT_ZERO_THRESHOLD and has_significant_small_entries(
            program, DEFAULT_ZERO_THRESHOLD
        ):
            highs.setOptionValue("small_matrix_value", MIN_ZERO_THRESHOLD)
            highs.passModel(*arguments)
        require_same_model("HiGHS", _get_zero_threshold(highs), program, None)


def _get_zero_threshold(highs: Any) -> float:
    return highs.getOptionValue("small_matrix_value")[1]


def solve_native_model(highs: Any, program: LinearProgram) -> Solution:
    with ExitStack() as stack:
        moments = stack.enter_context(record_progress(highs)) if program.is_mip else []
        seconds = run_highs(highs)
    solution = replace(read_solution(highs, program), seconds=seconds)
    if not program.is_mip:
        return solution
    objective = None if solution.x is None else highs.getInfo().objective_function_value
    return attach_progress(solution, moments, objective)


def read_solution(highs: Any, program: LinearProgram) -> Solution:
    """The result of the last run or postsolve of `highs`, which holds `program`."""
    outcome, info, values = highs.getModelStatus(), highs.getInfo(), highs.getSolution()
    status = STATUSES.get(outcome.name, Status.ERROR)
    has_x = status == Status.OPTIMAL or (program.is_mip and info.primal_solution_status == 2)
    solution = Solution(
        status,
        x=np.array(values.col_value) if has_x else None,
        duals=np.array(values.row_dual) if has_x and values.dual_valid else None,
        iterations=count_iterations(highs),
        bound=info.mip_dual_bound if program.is_mip else None,
        nodes=info.mip_node_count if program.is_mip else None,
        message=f"HiGHS ended with: {highs.modelStatusToString(outcome)}." if status == Status.ERROR else "",
    )
    if not program.is_mip and highs.getNumNz() < program.size.nonzeros:
        require_same_model("HiGHS", _get_zero_threshold(highs), program, solution)
    return solution


def count_iterations(highs: Any) -> int:
    info, methods = highs.getInfo(), ("simplex", "ipm", "crossover", "pdlp")
    return sum(max(getattr(info, f"{method}_iteration_count"), 0) for method in methods)
