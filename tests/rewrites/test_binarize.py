"""`binarize` keeps the status and the optimum that enumerating the windows of each set gives."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from formulations.core.program import Names
from formulations.core.verification import verify_solution
from formulations.rewrites.binarize import Binarize
from formulations.solvers import Settings, Solution, Sos, Status, UnsupportedError
from formulations.solvers.highs import Highs
from tests.solvers.scheduling_programs import INF, ProgramBuilder, respell_rows


def generate_sos_program(rng):
    """Overlapping sets of any length, with members that are negative, exclude 0, or are bounded by a row."""
    builder = ProgramBuilder()
    for _ in range(5):
        bounds = [(0, 4), (0, INF), (-3, 2), (-2, 0), (1, 3)][rng.integers(5)]
        builder.add_column(rng.integers(-5, 6), *bounds, integer=rng.random() < 0.2)
    builder.add_row(enumerate(rng.integers(1, 4, 5)), rng.integers(-3, 3), rng.integers(3, 9))
    members = [rng.permutation(5)[: rng.integers(1, 5)].tolist() for _ in range(2)]
    sets = [Sos(int(rng.integers(1, 3)), tuple(each), tuple(range(len(each))), "choice") for each in members]
    return builder.build_program(sos=tuple(sets))


def enumerate_optimum(program):
    """Return the best objective over all choices of windows, or None if each is infeasible."""
    objectives = []
    for firsts in product(*(range(max(len(sos.columns) - sos.level, 0) + 1) for sos in program.sos)):
        lower, upper = program.col_lower.copy(), program.col_upper.copy()
        for sos, first in zip(program.sos, firsts, strict=True):
            zeros = [*sos.columns[:first], *sos.columns[first + sos.level :]]
            lower[zeros], upper[zeros] = np.maximum(lower[zeros], 0), np.minimum(upper[zeros], 0)
        solution = Highs().load(
            replace(program, col_lower=lower, col_upper=upper, sos=()), Settings(mip_gap=0)
        )()
        if solution.status == Status.OPTIMAL:
            objectives.append(program.evaluate_objective(solution.x))
    return (max if program.maximize else min)(objectives, default=None)


def test_random_sets_keep_the_status_and_the_optimum():
    rng, statuses = np.random.default_rng(0), set()
    for _ in range(25):
        program = respell_rows(generate_sos_program(rng), rng)
        rewritten, expected = Binarize().apply(program, Settings()), enumerate_optimum(program)
        solution = Highs().load(rewritten.program, Settings(mip_gap=0))()
        statuses.add(solution.status)
        assert solution.status == (Status.INFEASIBLE if expected is None else Status.OPTIMAL)
        if expected is not None:
            restored = Solution(Status.OPTIMAL, rewritten.restore_solution(solution.x, None)[0])
            assert verify_solution(program, restored, 1e-6, 0).value == pytest.approx(expected, abs=1e-5)
    assert statuses == {Status.OPTIMAL, Status.INFEASIBLE}


def build_piecewise_program(total):
    builder = ProgramBuilder()
    builder.add_row([(builder.add_column(cost), 1) for cost in (0, 5, 6)], 1, total)
    return builder.build_program(sos=(Sos(2, (0, 1, 2), (1.0, 2.0, 3.0), "curve"),))


def test_added_rows_and_columns_are_named_after_their_set():
    rewritten, names = (
        Binarize().apply(build_piecewise_program(1), Settings()),
        Names(["convexity"], ["w[0]", "w[1]", "w[2]"]),
    )
    assert rewritten.describe(names) == "curve: replaced 1 SOS constraint with 2 binary variables."
    assert rewritten.get_names(names) == (
        ["convexity", "curve.w[0].upper", "curve.w[1].upper", "curve.w[2].upper", "curve.one_window"],
        [*names.columns, "curve.window[0]", "curve.window[1]"],
    )


def test_a_member_without_a_proved_bound_is_refused():
    with pytest.raises(UnsupportedError, match="bounds on the members of the SOS2 curve"):
        Binarize().apply(build_piecewise_program(INF), Settings())
