"""Every formulation of the examples finds the optimum of a brute-force search, and passes its `check`."""

from itertools import pairwise, permutations, product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from formulations import Case
from tests.support import ROOT, load_problem, require_solver

TSP, JOB_SHOP, PIECEWISE = map(load_problem, ["tsp", "job_shop", "piecewise"])
NETWORK, COLORING = map(load_problem, ["network_design", "coloring"])
seeds = pytest.mark.parametrize("seed", range(3))


def compute_optimum(problem, name, data, solver="highs"):
    case = Case(problem, name, data)
    return case.verify(case.load(solver)()).value


def make_solved_model(**variables):
    """Variables as a `check` reads them, from arrays of their values."""
    return {
        name: {index: SimpleNamespace(value=value) for index, value in np.ndenumerate(values)}
        for name, values in variables.items()
    }


@seeds
@pytest.mark.parametrize("name", TSP.formulations)
def test_tsp(name, seed):
    distance = TSP.instance(seed, cities=7)
    tours = ([0, *stops, 0] for stops in permutations(range(1, 7)))
    shortest = min(sum(distance[arc] for arc in pairwise(tour)) for tour in tours)
    assert compute_optimum(TSP, name, distance) == pytest.approx(shortest, rel=1e-4)


def test_the_tsp_check_rejects_subtours():
    model = SimpleNamespace(
        arcs=list(permutations(range(4), 2)), **make_solved_model(travel=np.eye(4)[[1, 0, 3, 2]])
    )
    with pytest.raises(ValueError, match="not one tour"):
        TSP.check(TSP.instance(0, cities=4), model)


def compute_makespan(shop, job_order):
    """Each job in `turns` starts its next task as early as it can."""
    routes = [iter(route) for route in shop.route]
    job_free, machine_free = [0] * 3, [0] * 3
    for j in job_order:
        m = next(routes[j])
        job_free[j] = machine_free[m] = max(job_free[j], machine_free[m]) + shop.duration[j, m]
    return max(job_free)


@seeds
@pytest.mark.parametrize("name", JOB_SHOP.formulations)
def test_job_shop(name, seed):
    shop = JOB_SHOP.instance(seed, jobs=3, machines=3)
    shortest = min(compute_makespan(shop, job_order) for job_order in set(permutations([0, 1, 2] * 3)))
    assert compute_optimum(JOB_SHOP, name, shop) == pytest.approx(shortest, rel=1e-4)


def test_the_job_shop_check_rejects_impossible_schedules():
    shop = JOB_SHOP.instance(0, jobs=3, machines=2)
    for start, message in [(0 * shop.route, "route"), (100 * shop.route.argsort(), "overlap")]:
        with pytest.raises(ValueError, match=message):
            JOB_SHOP.check(
                shop, SimpleNamespace(jobs=range(3), machines=range(2), **make_solved_model(start=start))
            )


def compute_min_shipping_cost(network):
    """A concave cost is least at a vertex, where shipments are whole. Two plants: one row settles all."""
    rows = (row for row in product(*map(range, network.demand + 1)) if sum(row) == network.supply[0])
    plans = (np.array([row, network.demand - row]) for row in rows)
    return min(
        sum(np.interp(load, network.tonnes[lane], network.price[lane]) for lane, load in np.ndenumerate(plan))
        for plan in plans
    )


@seeds
@pytest.mark.parametrize("name", PIECEWISE.formulations)
def test_piecewise(name, seed):
    network = PIECEWISE.instance(seed, plants=2, markets=3, segments=4)
    solver = require_solver("cbc") if "sos2" in name else "highs"
    assert compute_optimum(PIECEWISE, name, network, solver) == pytest.approx(
        compute_min_shipping_cost(network), rel=1e-4
    )


def test_the_piecewise_check_rejects_unmet_demand():
    model = SimpleNamespace(plants=range(2), markets=range(3), **make_solved_model(ship=np.zeros((2, 3))))
    with pytest.raises(ValueError, match="supply and demand"):
        PIECEWISE.check(PIECEWISE.instance(0, plants=2, markets=3), model)


@pytest.mark.parametrize("name", NETWORK.formulations)
def test_network_design(name):
    """Some optimum is a tree, in which each junction has one pipe that feeds it."""
    district = NETWORK.instance(1, junction_count=6)
    costs = []
    for parents in product(*([i for i, j in district.length if j == node] for node in range(1, 6))):
        paths = {consumer: [consumer] for consumer in district.demand}
        for path in paths.values():
            while path[-1] and len(path) < 7:
                path.append(parents[path[-1] - 1])
        if not any(path[-1] for path in paths.values()):
            pipes = {consumer: list(pairwise(reversed(path))) for consumer, path in paths.items()}
            pumping = sum(district.demand[k] * district.length[pipe] for k in pipes for pipe in pipes[k])
            costs.append(pumping + 60 * sum(map(district.length.get, set().union(*pipes.values()))))
    assert compute_optimum(NETWORK, name, district) == pytest.approx(min(costs), rel=1e-4)


@pytest.mark.parametrize("name", COLORING.formulations)
def test_coloring(name):
    graph = COLORING.instance(0, transmitter_count=7)
    proper = (
        colors
        for colors in product(range(4), repeat=7)
        if all(colors[i] != colors[j] for i, j in graph.pairs)
    )
    assert compute_optimum(COLORING, name, graph) == pytest.approx(min(len(set(colors)) for colors in proper))


@pytest.mark.parametrize("form", ["big_m", "hull"])
def test_the_example_files_are_exports_of_the_job_shop(cli, form):
    size = ["--param", "jobs=5", "--param", "machines=3"]
    assert cli("export", ROOT / "examples/job_shop.py", f"job_shop-{form}", *size, "--out", "new.lp")[0] == 0
    assert Path("new.lp").read_text() == (ROOT / "examples" / "files" / f"{form}.lp").read_text()
