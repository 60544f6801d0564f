"""`decompose` keeps the status and the optimum, and its gap and time limit hold for the whole model."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from formulations.core.program import Names
from formulations.core.verification import verify_solution
from formulations.rewrites.blocks import partition_program
from formulations.rewrites.decompose import Decompose
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers import Settings, Solution, Sos, Status, UnsupportedError
from formulations.solvers.highs import Highs
from tests.solvers.scheduling_programs import INF, ProgramBuilder, respell_rows

EXACT = Settings(mip_gap=0)


def solve_with_highs(program, settings):
    return Highs().load(program, settings)()


def solve_by_blocks(program, solve, settings):
    """Run `decompose` before a solver that calls `solve(block, settings)`."""
    solver = SimpleNamespace(name="mock", load=lambda block, limits: partial(solve, block, limits))
    return Decompose().solve_program(program, solver, settings)


def build_knapsacks(values):
    """One block for each value, in which one of two items fits."""
    builder = ProgramBuilder()
    for value in values:
        builder.add_row([(builder.add_binary(-value), 2), (builder.add_binary(-value / 2), 2)], upper=3)
    return builder


def generate_block_program(rng):
    """Near misses: a linking row, an objective variable whose bound binds, and blocks without an optimum."""
    builder, integer_share, subtotals = ProgramBuilder(), rng.choice([0, 0.6]), []
    fixed, accounting = builder.add_column(1, 2, 2), rng.choice(["none", "flat", "nested", "inequality"])
    for _ in range(3):
        costs, upper = rng.integers(-5, 6, 3), rng.choice([4, INF], p=[0.9, 0.1])
        columns = [
            builder.add_column(cost * (accounting == "none"), 0, upper, rng.random() < integer_share)
            for cost in costs
        ]
        terms = zip(columns, rng.choice([-2, 1, 2, 3], 3), strict=True)
        builder.add_row([*terms, (fixed, rng.integers(2))], rng.choice([-INF, 1, 18]), 18.5)
        subtotals.append(list(zip(columns, costs, strict=True)))
    if accounting == "nested":
        for terms in subtotals:
            subtotal = builder.add_column(0, -INF)
            builder.add_row([*terms, (subtotal, -1)], 0, 0)
            terms[:] = [(subtotal, 1)]
    if accounting != "none":
        total = builder.add_column(1.5, rng.choice([-INF, -INF, -1000, -5]))
        terms = [(total, -2), *(term for terms in subtotals for term in terms)]
        builder.add_row(terms, -INF if accounting == "inequality" else 3, 3)
    if rng.random() < 0.2:
        builder.add_row([(subtotals[0][0][0], 1), (subtotals[1][0][0], 1)], upper=1)
    return builder.build_program(offset=float(rng.integers(-9, 9)))


def test_random_blocks_keep_the_status_and_the_optimum():
    rng, statuses = np.random.default_rng(0), Counter()
    for _ in range(80):
        program = respell_rows(generate_block_program(rng), rng)
        try:
            solution = resolve_recipe("decompose+highs").load(program, EXACT)()
        except UnsupportedError:
            statuses[Status.UNSUPPORTED] += 1
            continue
        expected = Highs(options={"presolve": "off"}).load(program, EXACT)()
        statuses[solution.status] += 1
        assert solution.status == expected.status
        if solution.status == Status.OPTIMAL:
            assert (solution.duals is None) == program.is_mip
            objective = verify_solution(program, solution, 1e-6, 0).value
            assert objective == pytest.approx(program.evaluate_objective(expected.x), abs=1e-4)
    assert statuses.keys() == {Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED, Status.UNSUPPORTED}
    assert statuses[Status.OPTIMAL] >= 25


def test_a_linking_row_or_set_joins_two_blocks():
    builder = build_knapsacks([1, 2, 3])
    assert partition_program(builder.build_program()).block_count == 3
    builder.add_row([(0, 1), (2, 1)], upper=1)
    assert partition_program(builder.build_program()).block_count == 2
    with pytest.raises(UnsupportedError, match="does not decompose"):
        Decompose().apply(builder.build_program(sos=(Sos(1, (3, 4), (1.0, 2.0)),)), EXACT)


def test_the_description_names_the_accounting_row():
    builder = build_knapsacks([0, 0])
    builder.add_row([(builder.add_column(-1), -1), *((column, 3) for column in range(4))], 0, 0)
    names = Names(
        ["capacity[a]", "capacity[b]", "revenue"], ["x[a,1]", "x[a,2]", "x[b,1]", "x[b,2]", "total"]
    )
    assert Decompose().apply(builder.build_program(), EXACT).describe(names) == (
        "The model has 2 blocks that share no constraint, apart from the definitions in revenue. "
        "The largest has 2 of 5 variables, such as x[b,1]. Each block can be solved on its own."
    )


def test_many_small_blocks_are_solved_in_batches():
    program = build_knapsacks([1] * 1100).build_program()
    partition = partition_program(program)
    assert partition.block_count == 2
    assert program.evaluate_objective(solve_by_blocks(program, solve_with_highs, EXACT).x) == -1100


@pytest.mark.parametrize("offset", [1999.0, 2000.0])
def test_the_gap_holds_when_the_objectives_cancel(offset):
    def solve_to_the_gap(program, settings):
        solution = solve_with_highs(program, EXACT)
        objective = program.evaluate_objective(solution.x)
        return replace(solution, bound=objective - settings.mip_gap * abs(objective))

    program = build_knapsacks([1000, 1000]).build_program(offset=offset)
    solution = solve_by_blocks(program, solve_to_the_gap, Settings(mip_gap=0.01))
    objective = program.evaluate_objective(solution.x)
    assert (solution.status, objective) == (Status.OPTIMAL, offset - 2000)
    assert 0 <= objective - solution.bound <= 0.01 * abs(objective)


@pytest.mark.parametrize(("required_time", "status"), [(50, Status.OPTIMAL), (math.inf, Status.TIME_LIMIT)])
def test_a_slow_block_gets_the_time_that_the_others_leave(monkeypatch, required_time, status):
    clock = [0.0]

    def solve_on_the_clock(program, settings):
        duration = required_time if program.cost.min() == -8 else 1
        clock[0] += min(duration, settings.time_limit)
        if duration > settings.time_limit:
            return Solution(Status.TIME_LIMIT, [0, 1], bound=-9)
        return solve_with_highs(program, EXACT)

    monkeypatch.setattr("formulations.rewrites.decompose.perf_counter", lambda: clock[0])
    program = build_knapsacks([8, 1, 2]).build_program()
    solution = solve_by_blocks(program, solve_on_the_clock, Settings(time_limit=90))
    expected = (-11, -11, 82) if status == Status.OPTIMAL else (-7, -12, 90)
    assert (solution.status, program.evaluate_objective(solution.x), solution.bound, clock[0]) == (
        status,
        *expected,
    )
