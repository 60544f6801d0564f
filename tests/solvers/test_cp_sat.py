"""cp-sat gives the status and the optimum that HiGHS gives, or it refuses the model."""

import sys
from collections import Counter
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pytest

from formulations import InputError
from formulations.core.program import Names
from formulations.core.verification import verify_solution
from formulations.rewrites.cp_sat_preference import find_cp_sat_structure
from formulations.solvers import Settings, Status, UnsupportedError
from formulations.solvers.cp_sat import CpSat
from formulations.solvers.cp_sat.encoding import encode_program
from formulations.solvers.cp_sat.integer_form import build_integer_form
from formulations.solvers.highs import Highs
from tests.solvers import scheduling_programs as programs
from tests.solvers.scheduling_programs import INF, ProgramBuilder, respell_rows

EXACT = Settings(mip_gap=0)
# Fisher and Thompson's 6 x 6 job shop, whose minimum makespan is 55.
FT06_ROUTES = ["201354", "124503", "235014", "102345", "214503", "135042"]
FT06_DURATIONS = [
    *([1, 3, 6, 7, 3, 6], [8, 5, 10, 10, 10, 4], [5, 4, 8, 9, 1, 7]),
    *([5, 5, 5, 3, 8, 9], [9, 3, 5, 4, 3, 1], [3, 3, 9, 10, 4, 1]),
]


@pytest.fixture
def cp_sat():
    pytest.importorskip("ortools")
    return CpSat()


def build_ft06(**options):
    return programs.build_job_shop(FT06_ROUTES, FT06_DURATIONS, **options)


def find_resources(program):
    return encode_program(build_integer_form(program).program).resources


def compare_with_highs(cp_sat, program, rng):
    """Return the status on which both solvers agree, or "unsupported"."""
    respelled = respell_rows(program, rng)
    try:
        solution = cp_sat.load(respelled, EXACT)()
    except UnsupportedError:
        return Status.UNSUPPORTED
    expected = Highs(options={"presolve": "off"}).load(program, EXACT)()
    assert solution.status == expected.status
    if solution.status == Status.OPTIMAL:
        sign = 1 if respelled.maximize == program.maximize else -1
        objective = sign * verify_solution(respelled, solution, 1e-7, 0).value
        assert objective == pytest.approx(program.evaluate_objective(expected.x), abs=1e-4)
    return solution.status


def generate_mixed_program(rng):
    """Flows, differences, gains, odd cycles and general rows, on columns with bounds of every kind."""
    builder = ProgramBuilder()
    for _ in range(4):
        lower, upper = rng.choice([0, 0, 0, -1.5, -INF]), rng.choice([INF, INF, 2.5, 7])
        builder.add_column(
            rng.choice([0, 1, 2, -1], p=[0.3, 0.3, 0.3, 0.1]), lower, upper, rng.random() < 0.2
        )
    binaries = [builder.add_binary(rng.integers(-3, 4)) for _ in range(2)]
    for _ in range(rng.integers(2, 6)):
        signs = [[1, -1], [1, -1], [1, 1], [-1], [1, -1, -1], [1, -2]][rng.integers(6)]
        terms = [
            *zip(rng.permutation(4), signs, strict=False),
            (rng.choice(binaries), rng.integers(-9, 9) / 2),
        ]
        side = rng.integers(-6, 6) / rng.choice([1, 4])
        builder.add_row(terms, *[(-INF, side), (side, INF), (side, side), (side, side + 3)][rng.integers(4)])
    return builder.build_program()


@pytest.mark.parametrize(
    "generate_program",
    [
        programs.generate_job_shop,
        programs.generate_single_machine,
        programs.generate_flexible_shop,
        programs.generate_strip_packing,
    ],
)
def test_scheduling_programs_keep_their_status_and_optimum(cp_sat, generate_program):
    rng = np.random.default_rng(0)
    statuses = Counter(compare_with_highs(cp_sat, generate_program(rng), rng) for _ in range(10))
    assert statuses[Status.OPTIMAL] >= 5
    assert not statuses[Status.UNSUPPORTED]


def test_random_mixed_programs_are_solved_exactly_or_refused(cp_sat):
    rng = np.random.default_rng(0)
    statuses = Counter(compare_with_highs(cp_sat, generate_mixed_program(rng), rng) for _ in range(100))
    assert min(statuses[status] for status in (Status.OPTIMAL, Status.INFEASIBLE, Status.UNSUPPORTED)) >= 5


@pytest.mark.parametrize("big_m", [197, 1e9])
def test_ft06_has_its_published_makespan(cp_sat, big_m):
    program = build_ft06(big_m=big_m)
    solution = cp_sat.load(program, EXACT)()
    assert (verify_solution(program, solution, 1e-9, 0).value, solution.bound) == (55, 55)


@pytest.mark.parametrize("time_column", ["start", "end", "both"])
@pytest.mark.parametrize("spelling", programs.ORDER_SPELLINGS)
def test_each_machine_is_one_resource_in_every_spelling(spelling, time_column):
    program = respell_rows(build_ft06(spelling=spelling, time_column=time_column), np.random.default_rng(0))
    resources = find_resources(program)
    assert [len(resource.intervals) for resource in resources] == [6] * 6
    lengths = [interval.lead + interval.lag for resource in resources for interval in resource.intervals]
    assert sorted(lengths) == sorted(np.ravel(FT06_DURATIONS))


def test_a_flexible_machine_includes_the_tasks_that_a_route_orders():
    program = programs.generate_flexible_shop(np.random.default_rng(0), big_m=1000, job_lengths=(3, 3, 3))
    resources = find_resources(program)
    assert [len({interval.presence for interval in resource.intervals}) for resource in resources] == [9, 9]


def test_an_m_that_is_too_small_still_cuts_off_solutions(cp_sat):
    """Three tasks of length 4 share a machine. The rows keep any two starts within M - 4."""
    statuses = [
        cp_sat.load(programs.build_job_shop([[0]] * 3, [[4]] * 3, big_m), EXACT)().status
        for big_m in (11, 12)
    ]
    assert statuses == [Status.INFEASIBLE, Status.OPTIMAL]


@pytest.mark.parametrize(
    ("rows", "cost", "reason"),
    [
        ([([1, 1, 0], 1), ([0, 1, 1], 1), ([1, 0, 1], 1)], 1, "provably integral"),  # the optimum is all 1/2
        ([([2, 1, 0], 1), ([1, 2, 0], 1)], 1, "provably integral"),
        ([([1, -1, 0], np.pi), ([1, 0, -1], np.e)], 1, "no common denominator"),
        ([([1, -1, 0], 1e14), ([1, 0, -1], 1)], 1, r"needs 1.0e\+14"),
        ([([1, -1, 0], 1)], -1, "bounded objective"),
    ],
)
def test_a_refusal_gives_the_reason(rows, cost, reason):
    builder = ProgramBuilder()
    columns = [builder.add_column(cost) for _ in range(3)]
    for coefficients, lower in rows:
        builder.add_row(zip(columns, coefficients, strict=True), lower)
    with pytest.raises(UnsupportedError, match=reason):
        build_integer_form(builder.build_program())


def test_unbounded_integers_without_a_proved_bound_are_refused():
    """The least solution of 1000 x = 999 y + 1 with y >= 2 is far above every number in the model."""
    builder = ProgramBuilder()
    builder.add_row(
        [(builder.add_column(1, integer=True), 1000), (builder.add_column(0, 2, INF, True), -999)], 1, 1
    )
    with pytest.raises(UnsupportedError, match="2 unbounded variables"):
        build_integer_form(builder.build_program())


def test_the_start_is_the_first_incumbent(cp_sat):
    program = build_ft06()
    start = cp_sat.load(program, EXACT)().x + 1000 * ~program.integer  # far beyond the horizon
    solver = replace(cp_sat, options={"stop_after_first_solution": True, "cp_model_presolve": False})
    solution = solver.load(program, replace(EXACT, start=start))()
    assert (solution.status, program.evaluate_objective(solution.x)) == (Status.ITERATION_LIMIT, 1055)


def test_a_start_may_have_unknown_values(cp_sat):
    program = build_ft06()
    solution = cp_sat.load(program, replace(EXACT, start=np.where(program.integer, 1.0, np.nan)))()
    assert program.evaluate_objective(solution.x) == 55


def test_the_log_is_printed_only_on_request(cp_sat, capfd):
    for log in (False, True):
        cp_sat.load(build_ft06(), Settings(threads=2, log=log))()
        assert ("num_workers: 2" in capfd.readouterr().out) == log


def test_cp_sat_is_preferred_for_disjunctions_if_it_is_exact():
    program = build_ft06()
    names = Names(
        [f"{'route' if row < 36 else 'order'}[{row}]" for row in range(program.size.rows)],
        [
            f"{'before' if is_integer else 'start'}[{column}]"
            for column, is_integer in enumerate(program.integer)
        ],
    )
    assert find_cp_sat_structure(program)(names).startswith(
        "order: 180 big-M rows choose the order of pairs of start."
    )
    assert find_cp_sat_structure(programs.build_job_shop(FT06_ROUTES, np.sqrt(FT06_DURATIONS))) is None


def test_cp_sat_is_preferred_for_interchangeable_colors_without_assignment_costs():
    rng = np.random.default_rng(0)
    program = programs.build_coloring(
        [pair for pair in combinations(range(20), 2) if rng.random() < 0.4], 20, 7
    )
    assert find_cp_sat_structure(respell_rows(program, rng))
    assert find_cp_sat_structure(replace(program, cost=1.0 + rng.integers(9, size=len(program.cost)))) is None
    lower = program.col_lower.copy()
    lower[7:49:8] = 1  # node k has colour k, for 6 of the 7 colours
    assert find_cp_sat_structure(replace(program, col_lower=lower)) is None


def test_the_ordering_rows_of_a_tour_are_no_disjunctions():
    builder = ProgramBuilder()
    for first, second in permutations([builder.add_column(0, 1, 9) for _ in range(9)], 2):
        builder.add_row([(first, 1), (second, -1), (builder.add_binary(-1), 9)], upper=8)
    assert find_cp_sat_structure(builder.build_program()) is None


def test_progress_is_in_the_sense_and_units_of_the_model(cp_sat):
    program = build_ft06()
    program = replace(program, cost=-program.cost / 4, offset=100.0, maximize=True)
    _, incumbents, bounds = zip(*cp_sat.load(program, EXACT)().progress, strict=True)
    incumbents = [value for value in incumbents if value is not None]
    assert incumbents == sorted(incumbents)
    assert list(bounds) == sorted(bounds, reverse=True)
    assert incumbents[0] < incumbents[-1] == bounds[-1] == 100 - 55 / 4 < bounds[0]


def test_a_missing_installation_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ortools", None)
    with pytest.raises(InputError, match=r"not installed: .*lp-formulations\[cp-sat\]"):
        CpSat().describe(Settings())
