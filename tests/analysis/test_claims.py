"""Claims of "infeasible" and "unbounded" are confirmed or refuted, on programs whose status is planted."""

from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.sparse import csc_array, hstack, vstack

from formulations import dot, solve
from formulations.analysis.claims import check_infeasible, check_unbounded
from formulations.analysis.reference_solver import TimeBudget
from formulations.results.metadata import RunConfig
from formulations.solvers import LinearProgram, Sos, Status
from tests.solvers.test_conformance import INF, make_program


def generate_scaled_milp(seed):
    """A feasible, bounded MILP with coefficients from 2^-18 to 2^3, and a point that satisfies it exactly."""
    rng = np.random.default_rng(seed)
    row_count, column_count, binary_count = 20, 24, 8
    integer = np.arange(column_count) < binary_count
    point = np.where(
        integer, rng.integers(0, 2, column_count), np.rint(2 ** rng.uniform(0, 20, column_count))
    )
    matrix = np.zeros((row_count, column_count))
    for row in matrix:
        row[rng.choice(column_count, 3, replace=False)] = rng.choice([-1, 1], 3) * 2.0 ** rng.integers(
            -18, 4, 3
        )
    upper = matrix @ point
    lower = np.where(rng.random(row_count) < 0.6, upper, -INF)
    cost, bounds = 2.0 ** rng.integers(-10, 2, column_count), (0 * point, np.where(integer, 1, 2e7))
    return LinearProgram(cost, csc_array(matrix), lower, upper, *bounds, integer), point


def build_pyomo_model(milp):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(
        range(len(milp.cost)),
        bounds=lambda _, j: (0, milp.col_upper[j]),
        domain=lambda _, j: pyo.Integers if milp.integer[j] else pyo.Reals,
    )
    model.rows = pyo.Constraint(
        range(milp.size.rows),
        rule=lambda m, i: (milp.row_lower[i], dot(milp.matrix[[i]], m.x), milp.row_upper[i]),
    )
    model.cost = pyo.Objective(expr=dot(milp.cost, model.x))
    return model


def check_claims(milp):
    return check_infeasible(milp, TimeBudget(RunConfig(), 10)).status, check_unbounded(
        milp, TimeBudget(RunConfig(), 10)
    ).status


@given(st.integers(0, 10**6))
@example(267)
@example(1815)
def test_a_feasible_bounded_program_confirms_neither_claim(seed):
    assert check_claims(generate_scaled_milp(seed)[0]) == (Status.ERROR, Status.ERROR)


@given(st.integers(0, 10**6))
def test_a_planted_contradiction_or_ray_is_confirmed(seed):
    milp, _ = generate_scaled_milp(seed)
    contradicted = replace(
        milp,
        matrix=vstack([milp.matrix, milp.matrix[[0]]], format="csc"),
        row_lower=np.r_[milp.row_lower, milp.row_upper[0] + abs(milp.row_upper[0]) + 1],
        row_upper=np.r_[milp.row_upper, INF],
    )
    assert check_claims(contradicted) == (Status.INFEASIBLE, Status.ERROR)
    column = milp.matrix[:, [-1]]
    with_ray = replace(
        milp,
        cost=np.r_[milp.cost, 1, -2],
        matrix=hstack([milp.matrix, column, -column], format="csc"),
        col_lower=np.r_[milp.col_lower, 0, 0],
        col_upper=np.r_[milp.col_upper, INF, INF],
        integer=np.r_[milp.integer, False, False],
    )
    assert check_claims(with_ray) == (Status.ERROR, Status.UNBOUNDED)


@pytest.mark.parametrize("seed", [53, 98, 117, 341])
def test_solve_survives_a_presolve_that_fails_on_a_feasible_model(seed):
    milp, point = generate_scaled_milp(seed)
    assert solve(build_pyomo_model(milp), "highs").objective <= milp.evaluate_objective(point) * (1 + 1e-4)


def test_a_ray_must_respect_a_special_ordered_set():
    """max x  s.t.  x = y is unbounded, unless an SOS1 forbids both to be nonzero."""
    unbounded = make_program([-1, 0], [(0, [1, -1], 0)], [(0, INF)] * 2)
    for level, expected in ((2, Status.UNBOUNDED), (1, Status.ERROR)):
        with_set = replace(unbounded, sos=(Sos(level, (0, 1), (1.0, 2.0)),))
        assert check_unbounded(with_set, TimeBudget(RunConfig(), 10)).status == expected


def test_an_infeasible_program_with_a_ray_is_not_unbounded():
    milp = make_program([-1, 0], [(1, [0, 2], 1)], [(0, INF)] * 2, integer=True)
    assert check_claims(milp) == (Status.INFEASIBLE, Status.ERROR)
