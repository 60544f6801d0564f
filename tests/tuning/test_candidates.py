"""The candidates of a search space, and that each solver accepts its overrides."""

import re
from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
import pytest

from formulations import Case
from formulations.core.verification import verify_solution
from formulations.rewrites.protocol import Rewrite, RewrittenProgram
from formulations.rewrites.recipe import resolve_recipe
from formulations.rewrites.registry import REWRITES
from formulations.solvers import Settings
from formulations.tuning.candidates import DENSE
from formulations.tuning.options import OPTION_SPACES
from formulations.tuning.variants import collect_variants, list_variants
from tests.rewrites.programs import ProgramBuilder
from tests.solving.test_solve import build_mix
from tests.support import require_solver
from tests.tuning.simulation import PLAIN, make_search_space


def list_model_variants(model):
    return collect_variants(lambda chains: list_variants(model, 0, chains, Settings()))


def list_reachable(candidates):
    first = candidates.list_initial_candidates()
    return [*first, *(each for candidate in first for each in candidates.list_neighbors(candidate))]


@pytest.mark.parametrize(
    ("name", "recipe"),
    [
        ("lad-splitting", "dual+dense"),
        ("lad-bounding", "split+dual+dense"),
        ("lad-sparse-bounding", "split+substitute+dual+dense"),
        ("lad-dual", "dense"),
        ("chebyshev-splitting", "pair+dual+dense"),
        ("chebyshev-bounding", "dual+dense"),
        ("chebyshev-sparse-bounding", "substitute+dual+dense"),
        ("chebyshev-dual", "dense"),
    ],
)
def test_the_structure_determines_the_first_candidate(name, recipe):
    variants = list_model_variants(Case.of(name, m=200, n=8).model)
    space = make_search_space(variants=variants, extra_bases=[DENSE])
    assert space.list_initial_candidates()[0].recipe == recipe


def test_a_rewrite_that_only_changes_the_solve_is_tried():
    model = pyo.ConcreteModel()
    model.first, model.second = build_mix(pyo.NonNegativeIntegers), build_mix(pyo.NonNegativeIntegers)
    objectives = list(model.component_data_objects(pyo.Objective))
    model.total = pyo.Objective(expr=sum(each.expr for each in objectives), sense=pyo.maximize)
    for objective in objectives:
        objective.deactivate()
    space = make_search_space(True, variants=list_model_variants(Case.of(model).model))
    assert ("decompose",) in [each.steps for each in space.list_initial_candidates()]


def test_a_newly_registered_rewrite_is_tried(monkeypatch):
    class Scale(Rewrite):
        name, summary = "scale", "doubles the rows"

        def apply(self, program, settings):
            rows = {name: 2 * getattr(program, name) for name in ("matrix", "row_lower", "row_upper")}
            return RewrittenProgram(replace(program, **rows))

    monkeypatch.setitem(REWRITES, "scale", Scale())
    space = make_search_space(
        True, variants=list_model_variants(Case.of(build_mix(pyo.NonNegativeIntegers)).model)
    )
    assert ("scale",) in [each.steps for each in space.list_initial_candidates()]


@pytest.mark.parametrize(
    ("recipe", "override_count"),
    [
        ("highs-ipx:presolve_rule_off=9216", 2),
        ("dual+lazy+highs:presolve=off", 1),
        ("highs:parallel=on", 0),
        ("split+dense", 0),
    ],
)
def test_a_recipe_is_parsed_into_an_equal_candidate(recipe, override_count):
    candidate = make_search_space().parse_candidate(0, recipe)
    assert (candidate.recipe, len(candidate.overrides)) == (recipe, override_count)


def test_variants_of_equal_size_are_distinguished_by_content():
    for digest, expected in ((PLAIN.digest, False), ("other", True)):
        space = make_search_space(variants=[PLAIN, replace(PLAIN, steps=("dual",), digest=digest)])
        assert any(each.steps for each in space.list_initial_candidates()) == expected


@pytest.mark.parametrize("name", ["My solver", "a+b", "c:d", "dual"])
def test_a_solver_object_keeps_its_name(name):
    assert {each.recipe for each in list_reachable(make_search_space(solvers=[name]))} == {
        name,
        f"dual+{name}",
    }


@pytest.mark.parametrize("base", ["highs:presolve=on", "highs-ipx:presolve=on"])
def test_user_options_are_kept(base):
    user_options = resolve_recipe(base).options
    for recipe in {
        candidate.recipe.rpartition("+")[2] for candidate in list_reachable(make_search_space(solvers=[base]))
    }:
        assert user_options.items() <= resolve_recipe(recipe).options.items()


def test_a_recipe_keeps_its_rewrites_and_gets_options():
    recipes = {candidate.recipe for candidate in list_reachable(make_search_space(solvers=["split+highs"]))}
    assert "split+highs-ipx:presolve=off" in recipes
    assert all(recipe.startswith("split+highs") for recipe in recipes)


def test_presolve_rules_are_not_tuned_without_presolve():
    recipes = [each.recipe for each in list_reachable(make_search_space())]
    assert {recipe.count("presolve") for recipe in recipes} == {0, 1}


def test_no_override_loosens_a_tolerance():
    option_overrides = [
        override
        for spaces in OPTION_SPACES.values()
        for options in spaces
        for override in options.option_overrides
    ]
    assert [
        each for each in option_overrides if re.search(r"tol|gap|crossover|pdlp|interior", each, re.I)
    ] == []


@pytest.mark.parametrize("is_mip", [False, True])
@pytest.mark.parametrize("name", OPTION_SPACES)
def test_the_solver_accepts_each_override(name, is_mip):
    require_solver(name)
    builder = ProgramBuilder()
    x, y = builder.add_column(-5, 0, 9), builder.add_column(-4, 0, 9)
    builder.add_row({x: 6, y: 4}, upper=24)
    builder.add_row({x: 1, y: 2}, upper=6)
    program = replace(builder.build_program(), integer=np.full(2, is_mip))
    for override in OPTION_SPACES[name][is_mip].option_overrides:
        solution = resolve_recipe(f"{name}:{override}").load(program, Settings())()
        assert verify_solution(program, solution, 1e-6, 1e-4).value == pytest.approx(
            -20 if is_mip else -21
        ), override
