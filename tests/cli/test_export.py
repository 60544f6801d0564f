import subprocess
from pathlib import Path

import highspy
import pytest

from formulations import chebyshev, lad
from tests.support import ROOT, require_solver, write_toy_script

STACK_LOSS = ["--data", ROOT / "data" / "stackloss.csv", "--target", "stackloss"]


def solve_file(path):
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(path)
    highs.run()
    return highs.getObjectiveValue()


@pytest.mark.parametrize("name", [*lad.problem.formulations, *chebyshev.problem.formulations])
@pytest.mark.parametrize("path", ["model.lp", "model.mps"])
def test_an_exported_model_has_the_right_optimum(cli, name, path):
    status, _, err = cli("export", name, *STACK_LOSS, "--out", path)
    assert status == 0
    is_negated = name.endswith("dual") and path.endswith("mps")
    expected = 42.08115942 if name.startswith("lad") else 4.743620607
    assert solve_file(path) == pytest.approx(-expected if is_negated else expected)
    assert ("negated objective" in err) == is_negated


@pytest.mark.parametrize(
    ("name", "format_option", "path"), [("lad-dual", "--lp", "a.lp"), ("lad-bounding", "--freemps", "a.mps")]
)
def test_glpk_reads_it(cli, name, format_option, path):
    require_solver("glpk")
    cli("export", name, *STACK_LOSS, "--out", path)
    assert (
        "4.208115942e+01"
        in subprocess.run(["glpsol", format_option, path], capture_output=True, text=True).stdout
    )


def test_a_users_model_with_awkward_names(cli):
    models = write_toy_script("""
        @toy.formulation
        def named(need):
            model = plain(need)
            model.name = "two\\nlines"
            model.stock = pyo.Var(["a b", "a_b", "é", "x" * 400], bounds=(1, 2))
            model.cost.expr += sum(model.stock.values())
            return model
    """)
    for need in (6, 7):  # an earlier export may be replaced
        assert cli("export", models, "toy-named", "--param", f"need={need}", "--out", "a.lp")[0] == 0
        assert solve_file("a.lp") == need + 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lad", "--out", "a.lp"], "Name one formulation"),
        (["lad-dual", "--solver", "binarize+highs", "--out", "a.lp"], "has no SOS constraints"),
        (["lad-dual", "--solver", "binarise+highs", "--out", "a.lp"], 'Did you mean "binarize"'),
        (["lad-dual", "--solver", "dual+hihgs", "--out", "a.lp"], 'Did you mean "highs"'),
        (["lad-dual", "--solver", "auto", "--out", "a.lp"], "auto chooses while it solves"),
        (["lad-dual", "--out", "a.txt"], ".lp or .mps"),
        (["lad-dual", "--out", "existing.lp"], "not an earlier export"),
        (["lad-dual", "--out", "existing.lp/a.lp"], "Cannot write"),
    ],
)
def test_bad_input(cli, arguments, message):
    Path("existing.lp").write_text("user content")
    status, _, err = cli("export", "-m", 5, "-n", 1, *arguments)
    assert status == 2
    assert message in err
    assert [path.read_text() for path in Path().iterdir()] == ["user content"]


@pytest.mark.parametrize("recipe", ["binarize+highs", "auto"])
def test_a_recipe_exports_the_rewritten_model_with_readable_names(cli, recipe):
    """Without the SOS1, x = 3 and y = 1 would cost 3."""
    models = write_toy_script("""
        @toy.formulation
        def exclusive(need):
            model = pyo.ConcreteModel()
            model.buy = pyo.Var(["x", "y"], bounds=lambda _, name: (0, 3 if name == "x" else 9))
            model.enough = pyo.Constraint(expr=sum(model.buy.values()) >= need)
            model.supplier = pyo.SOSConstraint(var=model.buy, sos=1)
            model.cost = pyo.Objective(expr=3 * model.buy["y"])
            return model
    """)
    status, out, err = cli("export", models, "toy-exclusive", "--solver", recipe, "--out", "a.lp")
    assert (status, err, solve_file("a.lp")) == (0, "", 12)
    assert "supplier: replaced 1 SOS constraint with 2 binary variables.\nWrote a.lp: 4 rows" in out
    assert "supplier_one_window:" in Path("a.lp").read_text()


def test_the_exported_dual_has_the_same_optimum(cli):
    assert cli("export", "lad-splitting", *STACK_LOSS, "--solver", "dual+highs", "--out", "a.lp")[0] == 0
    assert solve_file("a.lp") == pytest.approx(42.08115942)
