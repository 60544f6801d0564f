"""The rewrites turn one hand-written form of a fit into another, and say when they do not apply."""

from dataclasses import replace

import numpy as np
import pytest

from formulations import Case, chebyshev, lad, synthetic
from formulations.core.verification import verify_solution
from formulations.datasets.dataset import Dataset
from formulations.errors import UnsupportedError
from formulations.rewrites.lazy import solve_lazily
from formulations.rewrites.recipe import resolve_recipe
from formulations.rewrites.registry import REWRITES
from formulations.solvers import Settings, Status
from formulations.solvers.highs import Highs
from formulations.solvers.protocol import load_program
from tests.rewrites.programs import ProgramBuilder, scale_and_permute

DATA = synthetic(40, 6)


def apply_rewrite(name, program):
    return REWRITES[name].apply(program, Settings())


def compile_formulation(name, data=DATA):
    return Case((lad if name.startswith("lad") else chebyshev).problem, name, data).program


@pytest.mark.parametrize(
    ("start", "steps", "end"),
    [
        ("lad-splitting", "dual", "lad-dual"),
        ("lad-dual", "dual", "lad-splitting"),
        ("lad-bounding", "split", "lad-splitting"),
        ("lad-bounding", "split dual", "lad-dual"),
        ("lad-sparse-bounding", "substitute", "lad-bounding"),
        ("lad-sparse-bounding", "split substitute dual", "lad-dual"),
        ("chebyshev-bounding", "dual", "chebyshev-dual"),
        ("chebyshev-bounding", "split", "chebyshev-splitting"),
        ("chebyshev-dual", "dual", "chebyshev-bounding"),
        ("chebyshev-splitting", "pair", "chebyshev-bounding"),
        ("chebyshev-sparse-bounding", "substitute", "chebyshev-bounding"),
    ],
)
def test_a_scaled_and_permuted_form_becomes_as_small_as_the_hand_written_one(start, steps, end):
    program, expected = (
        scale_and_permute(compile_formulation(start), np.random.default_rng(0)),
        compile_formulation(end),
    )
    for step in steps.split():
        program = apply_rewrite(step, program).program
    assert program.size == expected.size
    optima = [each.evaluate_objective(Highs().load(each, Settings())().x) for each in (program, expected)]
    assert optima[0] == pytest.approx(optima[1])


def test_repeated_observations_of_dummy_variables_are_all_paired():
    rng = np.random.default_rng(0)
    data = Dataset(rng.choice([-1.0, 1.0], (40, 2)), rng.normal(size=40))
    program = apply_rewrite(
        "split", scale_and_permute(compile_formulation("chebyshev-bounding", data), rng)
    ).program
    assert program.size == compile_formulation("chebyshev-splitting", data).size


def test_rows_that_are_only_nearly_opposite_are_no_pair():
    builder = ProgramBuilder()
    x, y, t = builder.add_column(), builder.add_column(), builder.add_column(1)
    builder.add_row({x: 1, y: 2, t: 1}, lower=3)
    builder.add_row({x: 1, y: 2 + 1e-7, t: -1}, upper=3)
    with pytest.raises(UnsupportedError, match="No two rows"):
        apply_rewrite("split", builder.build_program())


def test_one_part_of_each_restored_split_is_zero():
    case = Case(chebyshev.problem, "chebyshev-splitting", DATA)
    solution = case.load("pair+highs")()
    model = case.model.load_solution(solution.x, solution.duals)
    assert max(min(model.above[i].value, model.below[i].value) for i in model.cases) < 1e-9


@pytest.mark.parametrize("step", ["split", "pair", "substitute", "lazy"])
def test_a_rewrite_that_finds_nothing_is_unsupported(step):
    with pytest.raises(UnsupportedError, match=r"(?i)\bno\b"):
        resolve_recipe(f"{step}+highs").load(compile_formulation("lad-dual"), Settings())()


@pytest.mark.parametrize("step", ["dual", "lazy"])
def test_an_integer_model_is_refused(step):
    program = compile_formulation("lad-bounding")
    with pytest.raises(UnsupportedError, match="takes no integer variables"):
        load_program(resolve_recipe(f"{step}+highs"), replace(program, integer=~program.integer), Settings())


def test_lazy_needs_few_rows_and_warm_starts():
    program, sizes = compile_formulation("chebyshev-bounding", synthetic(600, 12)), []

    def solve_cold(part):
        sizes.append(part.size.rows)
        return Highs().load(part, Settings())()

    cold_result, warm = (
        solve_lazily(program, solve_cold, 60),
        resolve_recipe("lazy+highs").load(program, Settings())(),
    )
    assert verify_solution(program, warm, 1e-6, 0).value == pytest.approx(
        verify_solution(program, cold_result, 1e-6, 0).value
    )
    assert sizes[-1] < program.size.rows / 4
    assert warm.iterations < cold_result.iterations


def test_lazy_finds_an_optimum_beyond_its_artificial_bounds():
    builder = ProgramBuilder()
    x, y = builder.add_column(-1), builder.add_column(0, 0, 1)
    builder.add_row({x: 1, y: -1e7}, upper=1)
    assert resolve_recipe("lazy+highs").load(builder.build_program(), Settings())().x == pytest.approx(
        [1e7 + 1, 1]
    )


def test_lazy_returns_no_solution_at_the_time_limit():
    solution = resolve_recipe("lazy+highs").load(
        compile_formulation("chebyshev-bounding"), Settings(time_limit=1e-9)
    )()
    assert (solution.status, solution.x) == (Status.TIME_LIMIT, None)
