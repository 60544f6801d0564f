import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pyomo.kernel
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyomo.gdp import Disjunction
from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler, StandardFormFormat

from formulations import InputError, dot
from formulations.errors import InfeasibleError, ModelError
from formulations.frontends.pyomo.compiler import compile_model
from formulations.frontends.registry import build_model
from formulations.solvers import Settings
from formulations.solvers.highs import Highs


@pytest.fixture
def model():
    model = pyo.ConcreteModel()
    model.x = pyo.Var(bounds=(0, 10))
    model.y = pyo.Var(bounds=(0, 10))
    model.cost = pyo.Objective(expr=model.x + model.y)
    return model


def test_ordinary_pyomo_compiles_as_written():
    model = pyo.ConcreteModel()
    model.price = pyo.Param(initialize=3, mutable=True)
    model.part = pyo.Block()
    model.part.x = pyo.Var(bounds=(0, 4))
    model.y = pyo.Var(domain=pyo.NonNegativeIntegers)
    model.z = pyo.Var()
    model.z.fix(2)
    model.total = pyo.Expression(expr=model.part.x + model.y + model.z)
    model.part.range = pyo.Constraint(expr=(1, model.total, 9.5))
    model.off = pyo.Constraint(expr=model.y <= 0)
    model.off.deactivate()
    model.profit = pyo.Objective(
        expr=model.price * model.part.x + model.y + model.z + 100, sense=pyo.maximize
    )
    compiled = compile_model(model)
    program = compiled.program
    assert (program.size, program.maximize, program.offset) == ((1, 2, 2), True, 102)
    assert (program.row_lower[0], program.row_upper[0], program.integer.sum()) == (-1, 7.5, 1)
    solution = Highs().load(program, Settings())()
    compiled.load_solution(solution.x, solution.duals)
    assert pyo.value(model.profit) == program.evaluate_objective(solution.x) == 12 + 3 + 102


def build_random_sum(model, rng):
    """Repeated, cancelling and fixed variables, constants, and at times a parameter or a nested product."""
    variables = [*model.x.values(), *model.part.y.values(), model.z]
    chosen = [variables[index] for index in rng.integers(len(variables) - 1 + rng.integers(2), size=30)]
    terms = [int(rng.integers(-2, 3)) * variable for variable in chosen[: rng.integers(1, 30)]]
    extras = [0, 1.5, np.float64(2) * model.x[3], model.price, model.price * model.x[1], 2 * (model.x[0] + 1)]
    return sum(terms, model.x[2]) + extras[rng.integers(len(extras))]


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_a_random_model_compiles_as_in_pyomo(seed):
    rng, model = np.random.default_rng(seed), pyo.ConcreteModel()
    model.part, model.price = pyo.Block(), pyo.Param(initialize=3, mutable=True)
    model.part.y, model.x, model.z = pyo.Var(["b", "a"]), pyo.Var(range(12)), pyo.Var()
    model.z.fix(4)
    model.cost = pyo.Objective(expr=build_random_sum(model, rng))
    sides = [(None, 99), (-99, None), (-99, 99.5), (-np.inf, np.inf)]
    model.row = pyo.Constraint(
        range(8), rule=lambda m, i: (sides[i % 4][0], build_random_sum(m, rng), sides[i % 4][1])
    )
    expected = LinearStandardFormCompiler().write(
        model, format=StandardFormFormat.EXTENDED_MIXED_STANDARD_FORM, set_sense=None
    )
    compiled = compile_model(model)
    program = compiled.program
    assert compiled.names == (
        [row.constraint.name for row in expected.rows],
        [v.name for v in expected.columns],
    )
    assert np.array_equal(program.matrix.toarray(), expected.A.toarray())
    assert program.matrix.nnz == expected.A.count_nonzero()
    assert (program.cost.tolist(), program.offset) == (expected.c.toarray()[0].tolist(), expected.c_offset[0])
    assert np.where(np.isinf(program.row_upper), program.row_lower, program.row_upper).tolist() == list(
        expected.rhs
    )
    assert (program.row_upper - program.row_lower).tolist() == list(expected.rhs_range)


def test_a_deeply_nested_expression_compiles(model):
    level = model.x
    for _ in range(3000):
        level = -(level + model.y)
    model.row = pyo.Constraint(expr=level <= 1)
    assert compile_model(model).program.matrix.toarray().tolist() == [[1, 0]]


def test_templatised_constraints_compile(model, monkeypatch):
    monkeypatch.setattr("pyomo.core.base.constraint.TEMPLATIZE_CONSTRAINTS", True)
    model.z = pyo.Var(range(2))
    model.row = pyo.Constraint(range(2), rule=lambda m, i: m.z[i] + 2 * m.x <= 3)
    assert hasattr(model.row[0], "template_expr")
    assert compile_model(model).program.matrix.toarray().tolist() == [[2, 0, 1, 0], [2, 0, 0, 1]]


@pytest.mark.parametrize("term_count", [1, 20])
@pytest.mark.parametrize(
    "make_term",
    [lambda m: m.unset * m.x, lambda m: m.x + m.unset, lambda m: m.x / m.zero, lambda m: m.x + m.valueless],
)
def test_a_missing_value_names_its_constraint(model, make_term, term_count):
    model.unset, model.zero = pyo.Param(mutable=True), pyo.Param(mutable=True, initialize=0)
    model.valueless = pyo.Var()
    model.valueless.fixed = True
    model.odd = pyo.Constraint(expr=sum(make_term(model) for _ in range(term_count)) <= 1)
    with pytest.raises(ModelError, match=r"^Constraint odd (cannot be evaluated|has a)"):
        compile_model(model)


def test_a_deleted_variable_names_its_constraint(model):
    model.z = pyo.Var(range(2))
    model.odd = pyo.Constraint(expr=model.x + model.z[1] <= 1)
    del model.z[1]
    with pytest.raises(ModelError, match=r"^Constraint odd .* deleted"):
        compile_model(model)


def test_a_wide_range_keeps_its_lower_bound(model):
    model.row = pyo.Constraint(expr=(0.1, model.x + model.y + 1, 1e18))
    assert compile_model(model).program.row_lower[0] == -0.9


def test_duals_are_loaded_as_pyomo_loads_them(model):
    model.at_least = pyo.Constraint(expr=model.x >= 2)
    model.ordered = pyo.Constraint(expr=model.y >= model.x)
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    pyo.SolverFactory("highs").solve(model)
    expected = [model.dual[model.at_least], model.dual[model.ordered]]
    compiled = compile_model(model)
    solution = Highs().load(compiled.program, Settings())()
    compiled.load_solution(solution.x, solution.duals)
    assert [model.dual[model.at_least], model.dual[model.ordered]] == expected == [2, -1]


@pytest.mark.parametrize(
    ("component", "error", "message"),
    [
        (lambda m: pyo.Constraint(expr=m.x * m.y <= 1), ModelError, "odd.*nonlinear"),
        (lambda m: pyo.Constraint(expr=float("nan") * m.x <= 1), ModelError, "odd.*NaN"),
        (lambda m: pyo.Objective(expr=m.x), ModelError, r"2 active objectives \(cost, odd\)"),
        (lambda m: pyo.SOSConstraint(rule=lambda _: [m.x, m.y], sos=3), ModelError, "odd is an SOS3"),
        (lambda m: Disjunction(expr=[[m.x <= 1], [m.y <= 1]]), ModelError, "odd.* is a Disjunct.*gdp.bigm"),
        (lambda m: pyo.Constraint(expr=pyo.sin(m.x) <= 1), ModelError, "^Constraint odd has nonlinear"),
        (lambda m: pyo.Var(bounds=(np.nan, 1)), ModelError, "^Variable odd cannot be evaluated"),
        (lambda m: pyo.Var(bounds=(2, 1)), InfeasibleError, "odd has bounds"),
    ],
)
def test_a_model_that_is_no_lp_names_its_component(model, component, error, message):
    model.odd = component(model)
    with pytest.raises(error, match=message):
        compile_model(model)


def test_a_row_of_fixed_variables_that_fails_is_named(model):
    model.x.fix(0.1 + 0.2)
    model.rounded = pyo.Constraint(expr=model.x <= 0.3)
    compile_model(model)
    assert model.rounded.active
    model.broken = pyo.Constraint(expr=model.x >= 3)
    with pytest.raises(InfeasibleError, match="broken"):
        compile_model(model)


def test_no_objective_and_no_model(model):
    model.cost.deactivate()
    with pytest.raises(ModelError, match="no active objective"):
        compile_model(model)
    with pytest.raises(ModelError, match="not NoneType"):
        build_model(lambda _: None, None)
    with pytest.raises(ModelError, match="kernel model is not supported"):
        compile_model(pyomo.kernel.block())
    with pytest.raises(ModelError, match="create_instance"):
        compile_model(pyo.AbstractModel())


def test_a_transformed_disjunction_compiles(model):
    model.either = Disjunction(expr=[[model.x >= 3], [model.y >= 2]])
    pyo.TransformationFactory("gdp.hull").apply_to(model)
    program = compile_model(model).program
    assert program.evaluate_objective(Highs().load(program, Settings())().x) == pytest.approx(2)


def test_a_fixed_variable_times_a_free_one(model):
    model.price = pyo.Var(range(2), bounds=(1, 5))
    model.price[0].fix(2)
    model.cost.expr += model.price[1]
    model.earn = pyo.Constraint(expr=model.price[0] * model.x + 1 >= 4)
    model.tie = pyo.Constraint(expr=model.y / model.price[0] == 1)
    compiled = compile_model(model)
    solution = Highs().load(compiled.program, Settings())()
    compiled.load_solution(solution.x, solution.duals)
    assert compiled.names.rows == ["earn", "tie"]
    assert (pyo.value(model.cost), model.dual[model.earn]) == (1.5 + 2 + 1, 0.5)


def test_special_ordered_sets_keep_their_order_and_all_their_members(model):
    model.z = pyo.Var(["unused", "fixed"], bounds=(0, 5))
    model.z["fixed"].fix(3)
    members = [model.y, model.z["fixed"], model.x, model.z["unused"]]
    model.curve = pyo.SOSConstraint(rule=lambda _: (members, [4, 3, 1, 2]), sos=2)
    compiled = compile_model(model)
    program, order = compiled.program, np.array([2, 0, 3, 1])
    expected = ["x", "z[unused]", "z[fixed]", "y"]
    assert [compiled.names.columns[j] for j in program.sos[0].columns] == expected
    permuted = program.apply_permutation(np.arange(0), order)
    assert [compiled.names.columns[order[j]] for j in permuted.sos[0].columns] == expected
    assert program.col_lower[list(program.sos[0].columns)].tolist() == [0, 0, 3, 0]
    assert (program.is_mip, program.relax_integrality().is_mip, model.curve.active) == (True, False, True)


def test_dot_leaves_out_zeros_and_checks_lengths(model):
    assert str(dot(np.array([0, 2.5]), [model.x, model.y])) == "2.5*y"
    with pytest.raises(InputError, match="for 1 variables"):
        dot([1, 2], [model.x])


def test_dot_takes_expressions_and_pandas_series(model):
    model.x.value, model.y.value = 1, 10
    assert pyo.value(dot([2, 3, 4], [model.x + model.y, 2 * model.y, 1.0])) == 22 + 60 + 4
    model.make = pyo.Var(["b", "a"], initialize={"a": 1, "b": 10})
    prices = pd.Series({"a": 2, "b": 3})
    assert pyo.value(dot(prices, model.make)) == 32
    assert pyo.value(dot(prices, pd.Series([model.x, model.y]))) == 32
    assert pyo.value(dot([2, 3], pd.Series([model.x, model.y]))) == 32
    with pytest.raises(InputError, match="numbers first"):
        dot([model.x, model.y], [1, 2])
