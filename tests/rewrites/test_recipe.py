"""A recipe works wherever the name of a solver does."""

import pytest

from formulations import InputError, LADRegression, benchmark, synthetic
from formulations.rewrites.recipe import resolve_recipe


def test_the_label_is_canonical_and_a_plus_may_stand_in_a_value():
    recipe = resolve_recipe(" Dual + LAZY+highs-IPX: time_limit = 1e+3 , presolve=off,")
    assert recipe.name == "dual+lazy+highs-ipx:time_limit=1e+3,presolve=off"
    assert recipe.solver.solver.options == {"solver": "ipx", "time_limit": 1000, "presolve": "off"}
    assert resolve_recipe(recipe.name) == recipe


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("duel+highs", 'Did you mean "dual"'),
        ("dual+hihgs", 'Did you mean "highs"'),
        ("dual", "rewrites and then a solver"),
        ("highs+dual", "rewrites and then a solver"),
        ("dual+", "rewrites and then a solver"),
        ("+highs", "rewrites and then a solver"),
        ("lazy+split+highs", "Write it before lazy"),
    ],
)
def test_a_wrong_recipe_is_named(spec, message):
    with pytest.raises(InputError, match=message):
        resolve_recipe(spec)


def test_in_a_benchmark():
    results = benchmark("lad-bounding", "lad-dual", m=30, n=3, repeats=1, solvers="split+dual+dense")
    cells = results.summary.set_index("formulation")
    assert results.ok
    assert cells.verified["lad-bounding"]
    assert cells.status["lad-dual"] == "unsupported"
    assert "absolute value" in cells.message["lad-dual"]


def test_in_an_estimator():
    data = synthetic(30, 3)
    fit = LADRegression(formulation="splitting", solver="dual+highs").fit(data.X, data.y)
    assert fit.coef_ == pytest.approx(LADRegression().fit(data.X, data.y).coef_)
