from functools import partial

import pytest

from formulations import InputError, Problem

CELL = """
for size in SIZES:
    @problem.formulation(name=NAME and f"m{size}")
    def big_m(data, size=size):
        return size
"""


def run_cell(problem, sizes, named):
    exec(CELL, {"problem": problem, "SIZES": sizes, "NAME": named or None})
    return {name: factory(None) for name, factory in problem.formulations.items()}


def test_a_loop_cannot_reuse_a_formulation_name():
    with pytest.raises(InputError, match=r'Two formulations are named "p-big-m".*name='):
        run_cell(Problem("p", dict), [10, 100], named=False)
    assert run_cell(Problem("p", dict), [10, 100], named=True) == {"p-m10": 10, "p-m100": 100}


def test_a_notebook_cell_can_run_again():
    problem = Problem("p", dict)
    run_cell(problem, [10], named=False)
    assert run_cell(problem, [20], named=False) == {"p-big-m": 20}


def test_lambdas_and_partials():
    problem = Problem("p", dict)
    problem.formulation(lambda data: 1, name="log")
    problem.formulation(partial(max, 2))
    assert {name: factory(0) for name, factory in problem.formulations.items()} == {"p-log": 1, "p-max": 2}
