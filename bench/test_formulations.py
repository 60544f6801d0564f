"""Build and solve times of the eight formulations, under pytest-benchmark: `pytest bench`."""

import pytest

from formulations import Case, chebyshev, lad
from formulations.solvers import UnsupportedError

PROBLEMS = {name: problem for problem in (lad.problem, chebyshev.problem) for name in problem.formulations}
pytestmark = pytest.mark.parametrize("name", PROBLEMS)


def test_build(benchmark, pytestconfig, data, name):
    benchmark.group = f"{PROBLEMS[name].name}: build and compile"
    case = benchmark.pedantic(Case, (PROBLEMS[name], name, data), rounds=pytestconfig.option.rounds)
    benchmark.extra_info |= case.program.size._asdict()
    assert case.program.size.nonzeros >= data.m * data.n


def test_solve(benchmark, pytestconfig, data, name):
    solver, rounds = pytestconfig.option.solver, pytestconfig.option.rounds
    case, solutions = Case(PROBLEMS[name], name, data), []
    benchmark.group = f"{case.problem.name}: solve on {solver}"
    try:
        # Each round loads a new solver object, untimed, so that each solve starts cold.
        benchmark.pedantic(
            lambda solve: solutions.append(solve()), setup=lambda: ((case.load(solver),), {}), rounds=rounds
        )
        objectives = [case.verify(solution).value for solution in solutions]
    except UnsupportedError as error:
        pytest.skip(str(error))
    benchmark.extra_info |= case.program.size._asdict()
    benchmark.extra_info |= {"objective": objectives[0], "iterations": solutions[0].iterations}
