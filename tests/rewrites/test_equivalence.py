"""Each rewrite and each chain gives the status and the optimum of the model as written."""

from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import permutations

import numpy as np
import pytest

from formulations.core.verification import verify_solution
from formulations.errors import UnsupportedError
from formulations.rewrites import recipe as recipes
from formulations.solvers import Settings, Status
from formulations.solvers.protocol import load_program
from tests.rewrites.programs import make_random_program
from tests.support import require_solver

LP_REWRITES = ["dual", "lazy", "pair", "split", "substitute"]
CHAINS = ["+".join(steps) for steps in permutations(LP_REWRITES, 2) if steps[0] != "lazy"]
CHAINS += ["decompose+dual", "dual+dual", "lazy+dual", "substitute+split+dual+lazy"]
resolve = cache(recipes.resolve_recipe)


def solve_recipe(recipe, program):
    return load_program(resolve(recipe), program, Settings(mip_gap=0))()


@cache
def make_case(seed, integer=False):
    program = make_random_program(seed)
    if integer:  # bounded, or branch and bound need not terminate
        lower, upper = np.ceil(program.col_lower.clip(-20, 20)), np.floor(program.col_upper.clip(-20, 20))
        is_integer = (np.arange(len(lower)) % 4 == 0) & (lower <= upper)
        lower, upper = (
            np.where(is_integer, lower, program.col_lower),
            np.where(is_integer, upper, program.col_upper),
        )
        program = replace(program, integer=is_integer, col_lower=lower, col_upper=upper)
    # Presolve is known to call some unbounded programs infeasible.
    return program, solve_recipe("highs:presolve=off", program)


def count_statuses(recipe, seeds, integer=False):
    counts = Counter()
    for seed in seeds:
        program, expected = make_case(seed, integer)
        try:
            solution = solve_recipe(recipe, program)
        except UnsupportedError:
            continue
        counts[solution.status] += 1
        assert solution.status == expected.status, seed
        if solution.status == Status.OPTIMAL:
            assert integer or solution.duals is not None
            optimum = verify_solution(program, solution, 1e-6, 0.0)
            assert optimum.value == pytest.approx(program.evaluate_objective(expected.x), abs=1e-5), seed
    return counts


@pytest.mark.parametrize("step", LP_REWRITES)
def test_one_rewrite(step):
    assert set(count_statuses(f"{step}+highs", range(120))) == {"optimal", "infeasible", "unbounded"}


@pytest.mark.parametrize("chain", CHAINS)
def test_a_chain(chain):
    assert count_statuses(f"{chain}+highs", range(40))


@pytest.mark.parametrize("step", ["pair", "split", "substitute"])
def test_integer_columns_stay_integral(step):
    assert count_statuses(f"{step}+highs", range(30), integer=True)[Status.OPTIMAL]


@pytest.mark.parametrize("recipe", ["dual+glpk", "lazy+glpk", "lazy+highs-ipx"])
def test_other_solvers(recipe):
    require_solver(recipe.partition("+")[2])
    assert count_statuses(recipe, range(12))[Status.OPTIMAL]
