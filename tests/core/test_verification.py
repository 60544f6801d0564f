from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import block_array, csc_array, diags_array

from formulations import Case, Problem, chebyshev, lad, synthetic
from formulations.core.program import Names
from formulations.core.verification import verify_solution
from formulations.errors import VerificationError
from formulations.solvers import LinearProgram, Settings, Solution, Sos, Status
from formulations.solvers.highs import Highs
from tests.solvers.test_conformance import INF, make_program

CASES = [(problem, name) for problem in (lad.problem, chebyshev.problem) for name in problem.formulations]


@pytest.fixture(params=CASES, ids=lambda case: case[1])
def solved(request):
    case = Case(*request.param, synthetic(40, 3))
    return case, Highs().load(case.program, Settings())()


def test_a_perturbed_solution_is_rejected(solved):
    case, solution = solved
    case.verify(solution)
    rng = np.random.default_rng(0)
    for part in ("x", "duals"):
        values = getattr(solution, part)
        for wrong in (values + 1e-3 * rng.standard_normal(len(values)), values[1:], values * np.nan):
            with pytest.raises(VerificationError):
                case.verify(replace(solution, **{part: wrong}))


def test_a_feasible_point_that_is_not_optimal_is_rejected(solved):
    case, solution = solved
    feasible = Highs().load(replace(case.program, cost=0 * case.program.cost), Settings())()
    with pytest.raises(VerificationError, match="duals prove"):
        case.verify(replace(solution, x=feasible.x))


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_verdict_does_not_depend_on_the_units(scale):
    case = Case(lad.problem, "lad-splitting", synthetic(40, 3))
    solution, lp = Highs().load(case.program, Settings())(), case.program
    lp = replace(lp, row_lower=scale * lp.row_lower, row_upper=scale * lp.row_upper)
    verify_solution(lp, replace(solution, x=scale * solution.x), 1e-6, 0)
    with pytest.raises(VerificationError):
        verify_solution(lp, replace(solution, x=1.001 * scale * solution.x), 1e-6, 0)


def test_a_wrong_formulation_is_rejected_by_the_raw_data():
    problem = Problem("lad", synthetic, check=lad.problem.check)

    @problem.formulation
    def incomplete(data):
        model = lad.splitting(data)
        model.residual[7].deactivate()
        return model

    case = Case(problem, "lad-incomplete", synthetic(40, 3))
    with pytest.raises(VerificationError, match="recomputed from the raw data"):
        case.verify(Highs().load(case.program, Settings())())


@pytest.mark.parametrize(
    ("x", "bound", "message"),
    [
        ([0.5, 1], 0.5, "not an integer"),
        ([1e-6, 1], 0, "violated"),
        ([1, 1], 0.5, "gap above"),
        ([1, 1], 2, "wrong side"),
    ],
)
def test_invalid_integer_solutions_are_rejected(x, bound, message):
    """min open  s.t.  flow <= 1e6 open,  flow >= 1."""
    vectors = map(np.array, ([-np.inf], [0.0], [0.0, 1], [1.0, 9], [True, False]))
    mip = LinearProgram(np.array([1.0, 0]), csc_array([[-1e6, 1]]), *vectors)
    assert verify_solution(mip, Solution(Status.OPTIMAL, np.ones(2), bound=1), 1e-6, 1e-4).value == 1
    with pytest.raises(VerificationError, match=message):
        verify_solution(mip, Solution(Status.OPTIMAL, np.array(x), bound=bound), 1e-6, 1e-4)


def is_verified(lp, x, duals=None):
    try:
        verify_solution(lp, Solution(Status.OPTIMAL, x, duals), 1e-6, 0)
    except VerificationError:
        return False
    return True


def test_a_large_dual_does_not_widen_the_tolerance_of_other_rows():
    rows = [(-INF, [1, 0], 1000), (1, [1, 0], INF), (1e-7, [0, 1e-7], INF)]
    lp = make_program([-1, 1], rows, [(-INF, INF)] * 2)
    assert is_verified(lp, [1000, 1], [-1, 0, 1e7])
    names = Names(["most", "least", "small"], ["x", "z"])
    with pytest.raises(VerificationError, match="dual of constraint least has the wrong sign"):
        verify_solution(lp, Solution(Status.OPTIMAL, [1, 1], [0, -1, 1e7]), 1e-6, 0, names)


@pytest.mark.parametrize("integer", [False, [False, False, True]])
def test_a_big_m_does_not_widen_the_tolerance(integer):
    """Job a takes 3, and ends before b starts if its switch is on."""
    lp = make_program([1, 1, 0], [(-INF, [1, -1, 1e8], 1e8 - 3)], [(0, INF), (0, INF), (0, 1)], integer)
    assert is_verified(lp, [0, 3, 1])
    assert not is_verified(lp, [0, 2.99, 1])
    assert not is_verified(lp, [0, 0, 1])


def test_a_row_of_only_rounding_noise_is_accepted():
    """A flow of 5, beside an unused path of three arcs."""
    rows = [(5, [1, 1, 0, 0], 5), (0, [0, 1, -1, 0], 0), (0, [0, 0, 1, -1], 0)]
    lp = make_program([1, 2, 0, 0], rows, [(0, INF)] * 4)
    assert is_verified(lp, [5, 0, 1e-9, -1e-9], [1, 1e-10, -1e-10])
    assert not is_verified(lp, [5, 0, 0, 1e-3], [1, 0, 0])
    assert not is_verified(lp, [5, 0, 0, 0], [1, 0, -1e-3])


def test_a_special_ordered_set_is_checked():
    mip = make_program([0, 0, 0], [], [(0, 1)] * 3, sos=(Sos(2, (0, 2, 1), (1.0, 2.0, 3.0), "curve"),))
    assert verify_solution(mip, Solution(Status.OPTIMAL, [1e-7, 1, 1]), 1e-6, 0).x.tolist() == [0, 1, 1]
    with pytest.raises(VerificationError, match="SOS2 curve forbids a and b"):
        verify_solution(mip, Solution(Status.OPTIMAL, [1, 1, 0]), 1e-6, 0, Names([], "abc"))


def generate_solutions(rng):
    """A sparse LP with many zero sides and costs, its optimal solution, and solutions that may be invalid."""
    matrix = rng.integers(-3, 4, (6, 8)) * (rng.random((6, 8)) < 0.4)
    sides = matrix @ (rng.integers(0, 4, 8) * (rng.random(8) < 0.5))
    rows = [(side, row, rng.choice([side, INF])) for side, row in zip(sides, matrix, strict=True)]
    lp = make_program(rng.integers(0, 3, 8), [*rows, (1, np.ones(8), INF)], [(0, rng.choice([9, INF]))] * 8)
    optimal = Highs().load(lp, Settings())()
    other = Highs().load(replace(lp, cost=rng.random(8)), Settings())()
    if optimal.x is None:
        return generate_solutions(rng)
    perturbed = [
        vector + 10.0 ** rng.integers(-3, 1) * rng.choice([-1, 1]) * rng.permutation(np.eye(len(vector))[0])
        for vector in (optimal.x, optimal.duals)
    ]
    candidates = [
        (perturbed[0], optimal.duals),
        (optimal.x, perturbed[1]),
        (other.x, optimal.duals),
        (other.x, other.duals),
    ]
    return lp, (optimal.x, optimal.duals), candidates


@settings(max_examples=100)
@given(st.integers(0, 10**6))
def test_scaling_rows_and_columns_changes_no_verdict(seed):
    rng = np.random.default_rng(seed)
    lp, optimal, candidates = generate_solutions(rng)
    rows, columns = (2.0 ** rng.integers(-25, 26, length) for length in lp.matrix.shape)
    scaled = LinearProgram(
        lp.cost * columns,
        csc_array(diags_array(rows) @ lp.matrix @ diags_array(columns)),
        *(lp.row_lower * rows, lp.row_upper * rows, lp.col_lower / columns, lp.col_upper / columns),
        lp.integer,
    )
    assert is_verified(lp, *optimal)
    for x, duals in (optimal, *candidates):
        assert is_verified(scaled, x / columns, duals / rows) == is_verified(lp, x, duals)


@settings(max_examples=100)
@given(st.integers(0, 10**6), st.sampled_from([1e4, 1e7, 1e10]))
def test_a_big_m_row_changes_no_verification_result(seed, big_m):
    rng = np.random.default_rng(seed)
    lp, optimal, candidates = generate_solutions(rng)
    # Σ x <= M z, and z >= 1 in such small units that its dual is M.
    added = [[np.ones((1, 8)), [[-big_m]]], [None, [[1 / big_m]]]]
    extended = LinearProgram(
        np.r_[lp.cost, 1],
        block_array([[lp.matrix, None], *added], format="csc"),
        *(np.r_[lp.row_lower, -INF, 1 / big_m], np.r_[lp.row_upper, 0, INF]),
        *(np.r_[lp.col_lower, 0], np.r_[lp.col_upper, INF], np.zeros(9, bool)),
    )
    for x, duals in (optimal, *candidates):
        assert is_verified(extended, np.r_[x, 1], np.r_[duals, 0, big_m]) == is_verified(lp, x, duals)


@given(st.integers(0, 10**6))
def test_rounding_noise_is_accepted_in_any_units_and_a_real_error_is_not(seed):
    """A chain of balances carries a flow of 3e5. Its unused branch has a capacity that holds noise alone."""
    rng = np.random.default_rng(seed)
    capacity = 10 ** rng.uniform(0, 4)
    rows = [(3e5, [1, 1, 0, 0], 3e5), (0, [0, 1, -1, 0], 0), (-INF, [0, 0, 1, -capacity], 0)]
    lp = make_program([0] * 4, rows, [(0, INF)] * 3 + [(0, 1)])
    row_scale, column_scale = (2.0 ** rng.integers(-25, 26, length) for length in lp.matrix.shape)
    scaled = LinearProgram(
        lp.cost,
        csc_array(diags_array(row_scale) @ lp.matrix @ diags_array(column_scale)),
        *(lp.row_lower * row_scale, lp.row_upper * row_scale, lp.col_lower, lp.col_upper / column_scale),
        lp.integer,
    )
    noise = 10 ** rng.uniform(-17, -9)
    assert is_verified(scaled, np.array([3e5, 0, noise, 0.1 * noise / capacity]) / column_scale)
    assert not is_verified(scaled, np.array([3e5 - 30, 30, 30, 3 / capacity]) / column_scale)


@pytest.mark.parametrize(
    ("constant", "limit", "expected"), [(3e-17, 8, True), (1e-9, 1e10, False), (3e-17, 8e-16, False)]
)
def test_a_constant_is_noise_only_beside_much_larger_data(constant, limit, expected):
    lp = make_program([0, 0], [(constant, [1, -1], constant), (-INF, [1, 0], limit)], [(-INF, INF)] * 2)
    assert is_verified(lp, [0, 0]) == expected
