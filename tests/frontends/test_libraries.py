"""PuLP, linopy and CVXPY models, against each library's own solve."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import formulations
from formulations.errors import InputError, ModelError, NoOptimumError
from formulations.frontends.registry import build_model as compile_factory
from formulations.frontends.validation import deduplicate_names
from formulations.study.fingerprints import hash_program
from formulations.study.sources import Source
from tests.frontends.library_models import (
    LIBRARIES,
    build_linopy,
    build_model,
    generate_instance,
    read_solution,
    solve_natively,
)
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:Variable 'make' has absent slots")


def compile_model(model):
    return compile_factory(lambda _: model, None).model


def assert_same_solution(library, model, expected_model, with_duals=True):
    solve_natively(library, expected_model)
    status, values = read_solution(library, model, with_duals)
    expected_status, expected_values = read_solution(library, expected_model, with_duals)
    assert status == expected_status
    np.testing.assert_allclose(values, expected_values, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("library", LIBRARIES)
def test_solve_matches_the_library(library, seed):
    model, with_duals = build_model(library, seed), not generate_instance(seed).is_mip
    result = formulations.solve(model, mip_gap=0)
    assert_same_solution(library, model, build_model(library, seed), with_duals)
    assert result.objective == pytest.approx(read_solution(library, model, with_duals)[1][0])
    np.testing.assert_allclose(compile_model(model).get_start(), result.point.x)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_solved_model_survives_pickling(library):
    solve_natively(library, model := build_model(library, 3))
    with Source.from_objects({"factory": lambda: model}).open_objects() as objects:
        original, copy = compile_model(model), compile_model(objects["factory"]())
    assert hash_program(copy.program) == hash_program(original.program)
    assert copy.names == original.names


def test_three_libraries_agree_in_one_benchmark():
    results = formulations.benchmark({name: build_model(name, 1) for name in LIBRARIES}, repeats=1)
    assert results.ok
    assert list(results.trials.status) == ["optimal"] * 3


def test_pulp_names_slacks_and_sos():
    pulp = pytest.importorskip("pulp")
    problem = pulp.LpProblem("plan", pulp.LpMaximize)
    x = [problem.add_variable(name, 0, 2) for name in ("make", "make", "buy")]
    problem += 3 * x[0] + x[1] + 2 * x[2]
    problem += pulp.lpSum(x) >= 1, "minimum"
    problem += pulp.lpSum(x) <= 7
    result = formulations.solve(problem)
    assert result.values == {"make": 2, "make#2": 2, "buy": 2}
    assert list(result.duals) == ["minimum", problem.constraints()[1].name]
    assert [row.slack for row in problem.constraints()] == [-5, 1]
    problem.add_sos_group(pulp._rustcore.SosKind.Sos2, "curve", {x[0]: 3, x[1]: 2, x[2]: 1})
    with Source.from_objects({"plan": problem}).open_objects() as objects:
        assert compile_model(objects["plan"]).program.sos == ((2, (2, 1, 0), (1, 2, 3), "curve"),)


def test_pulp_rows_are_read_in_batches(monkeypatch):
    problem = build_model("pulp", 0)
    monkeypatch.setattr("formulations.frontends.pulp.BATCH_SIZE", 35)
    np.testing.assert_array_equal(
        compile_model(problem).program.matrix.toarray(), generate_instance(0).matrix
    )


def test_pulp_3_is_refused(monkeypatch):
    model = build_model("pulp", 0)
    monkeypatch.setattr("pulp.__version__", "3.3.0")
    with pytest.raises(ModelError, match=r"pulp 3\.3\.0 is installed, and version 4\.4"):
        formulations.solve(model)


def build_masked_model():
    linopy, pd = pytest.importorskip("linopy"), pytest.importorskip("pandas")
    cities, hours = (
        pd.Index(["Lyon", "Nice"], name="city"),
        pd.date_range("2030-01-01 17:00", periods=2, freq="h"),
    )
    mask = pd.DataFrame([[True, False], [True, True]], cities, hours.rename("hour"))
    model = linopy.Model()
    model.add_variables(name="removed")
    make = model.add_variables(0, coords=[cities, mask.columns], name="make", mask=mask)
    model.remove_variables("removed")
    model.add_constraints(make >= 3, name="balance", mask=mask)
    model.add_constraints(make.sum("hour") <= pd.Series([np.inf, 9], cities), name="limit")
    model.add_objective(2 * make.sum())
    return model


def test_linopy_drops_the_duals_of_an_earlier_solve():
    formulations.solve(model := build_masked_model())
    model.add_variables(binary=True, name="open")
    formulations.solve(model)
    assert not model.dual


def test_linopy_masks_and_coordinates():
    result = formulations.solve(model := build_masked_model())
    assert_same_solution("linopy", model, build_masked_model())
    assert np.isnan(model.variables["make"].solution.sel(city="Lyon")[1])
    assert result.duals == {
        "balance[Lyon,2030-01-01 17:00]": 2,
        "balance[Nice,2030-01-01 17:00]": 2,
        "balance[Nice,2030-01-01 18:00]": 2,
        "limit[Nice]": 0,
    }


@pytest.mark.filterwarnings("ignore:.*freeze_constraints")
def test_linopy_sparse_constraints():
    formulations.solve(model := build_linopy(generate_instance(5), sparse=True))
    assert_same_solution("linopy", model, build_model("linopy", 5))


@pytest.mark.filterwarnings("ignore:.*freeze_constraints")
@pytest.mark.parametrize("freeze", [False, True])
def test_linopy_sums_repeated_terms(freeze):
    model = pytest.importorskip("linopy").Model()
    x, y = model.add_variables(name="x"), model.add_variables(name="y")
    model.add_constraints(y + x + y - x >= 1, freeze=freeze)
    model.add_objective(x + y)
    assert compile_model(model).program.matrix.data.tolist() == [2]


def test_linopy_sos_and_unsupported_constructs():
    model = build_masked_model()
    make = model.variables["make"]
    model.add_sos_constraints(make, 1, "city")
    assert [each.columns for each in compile_model(model).program.sos] == [(0, 1), (2,)]
    is_open = model.add_variables(binary=True, name="open")
    for add_construct, message in (
        (
            lambda: model.add_indicator_constraints(is_open, 1, make.sum() <= 4, name="cap"),
            "cap is an indicator",
        ),
        (lambda: model.add_variables(1, 2, name="batch", semi_continuous=True), "batch is semi-continuous"),
        (lambda: model.add_objective((make * make).sum(), overwrite=True), "objective is quadratic"),
    ):
        add_construct()
        with pytest.raises(ModelError, match=message):
            formulations.solve(model)
    assert model.status == "initialized"


def test_cvxpy_names_attributes_and_parameters():
    cp = pytest.importorskip("cvxpy")
    x, target = cp.Variable((2, 2), name="x", nonneg=True), cp.Parameter((2, 2), name="target")
    square, pick = cp.Variable((2, 2), name="square", symmetric=True), cp.Variable(name="pick", boolean=True)
    constraints = [(x <= 3).set_label("cap"), square == 1]
    problem = cp.Problem(cp.Minimize(cp.sum(cp.abs(x - target)) - pick), constraints)
    with pytest.raises(ModelError, match="Parameter target has no value"):
        formulations.solve(problem)
    for scale, objective in ((1, 0), (2, 8)):
        target.value = scale * np.array([[1, 2], [3, 4]])
        result = formulations.solve(problem)
        assert problem.value == pytest.approx(objective)
        assert result.values["x[0,1]"] == x.value[0, 1] == min(2 * scale, 3)
    assert {"pick", "square.packed[2,0]", "auxiliary0[1,1]"} <= result.values.keys()
    assert {"cap[1,0]", "constraint1[0,0]", "auxiliary_constraint0[0,0]"} <= set(result.model.names.rows)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_cvxpy_lad_on_stack_loss():
    cp = pytest.importorskip("cvxpy")
    table = np.genfromtxt(ROOT / "data" / "stackloss.csv", delimiter=",", names=True)
    y, X = (
        table["stackloss"],
        np.column_stack([table[name] for name in table.dtype.names if name != "stackloss"]),
    )
    problem = cp.Problem(cp.Minimize(cp.sum(cp.abs(X @ cp.Variable(3) + cp.Variable() - y))))
    assert formulations.solve(problem).objective == pytest.approx(42.08115942)


def test_cvxpy_unsupported_constructs():
    cp = pytest.importorskip("cvxpy")
    x, square = cp.Variable(2), cp.Variable((2, 2), name="square", PSD=True)
    for objective, constraints, message in (
        (1 + cp.sum_squares(x), [], "The objective uses quad_over_lin"),
        (x[0], [x >= 0, cp.exp(x) <= 2], "Constraint constraint1 uses exp"),
        (x[0], [cp.SOC(x[0], x).set_label("ball")], r"Constraint ball is a cone constraint \(SOC\)"),
        (-cp.norm1(x), [], "The objective does not follow"),
        (cp.trace(square), [], "Variable square is semidefinite"),
    ):
        problem = cp.Problem(cp.Minimize(objective), constraints)
        with pytest.raises(ModelError, match=message):
            formulations.solve(problem)
        assert (problem.status, x.value) == (None, None)


def test_cvxpy_ids_are_not_reissued_after_unpickling(monkeypatch):
    cp = pytest.importorskip("cvxpy")
    x = cp.Variable(3)
    source = Source.from_objects({"x": x})
    monkeypatch.setattr(cp.lin_ops.lin_utils.ID_COUNTER, "count", x.id)  # as in a new process
    assert pickle.loads(source.pickled)["x"].id < cp.Variable(3).id


def test_invalid_data_is_named():
    cp = pytest.importorskip("cvxpy")
    x = cp.Variable(2, name="x")
    with pytest.raises(ModelError, match=r"constraint0\[1\] has a number that is NaN or infinite"):
        formulations.solve(cp.Problem(cp.Minimize(x[0]), [x >= np.array([0, np.inf])]))
    with pytest.raises(NoOptimumError, match=r"constraint0\[0\] has no unfixed variable"):
        formulations.solve(cp.Problem(cp.Minimize(x[0]), [np.zeros((1, 2)) @ x >= 1]))
    problem = build_model("pulp", 0)
    problem.variables()[3].bounds(2, 1)
    with pytest.raises(NoOptimumError, match=r"x_3 has bounds \[2, 1\]"):
        formulations.solve(problem)


def test_repeated_names_become_unique():
    assert deduplicate_names(["x", "x", "x#2", "x"]) == ["x", "x#3", "x#2", "x#4"]


def test_another_library_gets_the_line_that_writes_a_file():
    import highspy

    model = highspy.Highs()
    model.silent()
    model.setObjective(2 * model.addVariable(lb=3))
    with pytest.raises(InputError, match="highspy models are read from a file") as caught:
        formulations.solve(model)
    exec(str(caught.value).split("`")[1], {"model": model})
    assert formulations.solve("model.mps").objective == 6


def test_a_pulp_script_imports_no_other_modelling_library():
    pytest.importorskip("pulp")
    Path("plan.py").write_text("import pulp\nplan = pulp.LpProblem()\nplan += plan.add_variable('x', 4)")
    code = (
        "import sys, formulations; assert formulations.solve('plan.py').objective == 4;"
        "assert not {'pyomo', 'linopy', 'cvxpy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
