"""Clarabel, an interior-point solver for conic programs. This is the example to follow for a new backend."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from formulations.core.program import Feature, LinearProgram
from formulations.core.solution import Solution, Status
from formulations.errors import InputError, make_unknown_name_error
from formulations.solvers.checks import classify_no_optimum, run_smoke_test
from formulations.solvers.protocol import Option, Settings

STATUSES = {
    "Solved": Status.OPTIMAL,
    "AlmostSolved": Status.OPTIMAL,  # a claim like any other: verification decides
    "PrimalInfeasible": Status.INFEASIBLE,
    "MaxTime": Status.TIME_LIMIT,
    "MaxIterations": Status.ITERATION_LIMIT,
}


@dataclass(frozen=True)
class Clarabel:
    """Clarabel with the given options. It takes no integers, and its solutions are not vertices."""

    name: str = "clarabel"
    options: Mapping[str, Option] = field(default_factory=dict)
    supported_features: ClassVar[frozenset[Feature]] = frozenset()

    def describe(self, settings: Settings) -> Mapping[str, Option]:
        try:
            import clarabel
        except ImportError:
            raise InputError("Clarabel is not installed: pip install clarabel") from None
        try:
            run_smoke_test(self, settings)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f'Clarabel rejects an option in "{self.name}": {error}.') from error
        return {"version": clarabel.__version__, "max_threads": settings.threads, **self.options}

    def load(self, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
        """Clarabel solves min q·x s.t. A x + s = b, with s = 0 in the first rows and s >= 0 in the rest."""
        import clarabel

        rows, columns, _ = program.size
        lower = np.concatenate([program.row_lower, program.col_lower])
        upper = np.concatenate([program.row_upper, program.col_upper])
        equal = lower == upper
        masks = equal, ~equal & (upper < np.inf), ~equal & (lower > -np.inf)
        groups = [np.flatnonzero(mask) for mask in masks]
        selected, signs = (
            np.concatenate(groups),
            np.repeat([1.0, 1.0, -1.0], [len(group) for group in groups]),
        )
        stacked = sparse.vstack([program.matrix, sparse.eye_array(columns)], format="csr")
        A = (sparse.diags_array(signs) @ stacked[selected]).tocsc()
        b = np.where(signs > 0, upper[selected], -lower[selected])
        cones = [clarabel.ZeroConeT(len(groups[0])), clarabel.NonnegativeConeT(len(b) - len(groups[0]))]
        sense = -1.0 if program.maximize else 1.0
        P, native_settings = sparse.csc_array((columns, columns)), self._build_settings(settings)
        q = sense * program.cost

        def solve() -> Solution:
            # Making the solver scales the problem and orders its factorisation, which is part of solving.
            result = clarabel.DefaultSolver(P, q, A, b, cones, native_settings).solve()
            native_status = str(result.status)
            status = STATUSES.get(native_status, Status.ERROR)
            if status == Status.ITERATION_LIMIT and "max_iter" not in self.options:
                status = Status.ERROR  # its own limit, which it reaches only when it fails to converge
            if native_status == "DualInfeasible":
                status = classify_no_optimum(self, program, settings)
            solved = status == Status.OPTIMAL
            duals = -sense * np.bincount(selected, signs * result.z, minlength=rows)[:rows]
            return Solution(
                status,
                x=np.array(result.x) if solved else None,
                duals=duals.astype(float) if solved else None,
                iterations=result.iterations,
                seconds=result.solve_time,
                message=f"Clarabel ended with: {native_status}." if status == Status.ERROR else "",
            )

        return solve

    def _build_settings(self, settings: Settings) -> Any:
        import clarabel

        native = clarabel.DefaultSettings()
        defaults = {
            "verbose": settings.log,
            "max_threads": settings.threads,
            "time_limit": settings.time_limit,
        }
        for key, value in {**defaults, **self.options}.items():
            if not hasattr(native, key):
                known = [name for name in dir(native) if name[0] != "_"]
                raise make_unknown_name_error("Clarabel option", key, known)
            setattr(native, key, value)
        return native
