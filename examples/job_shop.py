"""A job shop, written once with disjunctions: Pyomo.GDP turns it into a big-M or a hull model.

formulations bench examples/job_shop.py --param jobs=5,6 --seeds 0,1,2
"""

from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np
import pyomo.environ as pyo

from formulations import Problem

OVERLAP_TOLERANCE = 1e-4  # The overlap that solver rounding can cause. Durations are integers.


@dataclass(frozen=True)
class Shop:
    """Jobs that each visit every machine once, in an order of their own."""

    route: np.ndarray  # the machines of each job (row), in the order of its visits
    duration: np.ndarray  # the time that each job (row) takes on each machine (column)


def instance(seed: int, jobs: int = 6, machines: int = 4) -> Shop:
    rng = np.random.default_rng(seed)
    route = np.array([rng.permutation(machines) for _ in range(jobs)])
    return Shop(route, duration=rng.integers(1, 20, (jobs, machines)))


def true_makespan(shop: Shop, model: pyo.ConcreteModel) -> float:
    """Check the schedule from its start times alone, and return the end of the last task."""
    start = np.array([[model.start[j, m].value for m in model.machines] for j in model.jobs])
    end = start + shop.duration
    for j, route in enumerate(shop.route):
        if (start[j, route[1:]] < end[j, route[:-1]] - OVERLAP_TOLERANCE).any():
            raise ValueError(f"job {j} does not follow its route")
    for m, queue in enumerate(start.argsort(axis=0).T):
        if (start[queue[1:], m] < end[queue[:-1], m] - OVERLAP_TOLERANCE).any():
            raise ValueError(f"two jobs overlap on machine {m}")
    return end.max()


job_shop = Problem("job_shop", instance=instance, check=true_makespan)


def disjunctive(shop: Shop) -> pyo.ConcreteModel:
    """Of any two jobs on a machine, one ends before the other starts."""
    model = pyo.ConcreteModel()
    model.jobs = pyo.Set(initialize=range(shop.duration.shape[0]))
    model.machines = pyo.Set(initialize=range(shop.duration.shape[1]))
    horizon = int(shop.duration.sum())  # Both transformations take their constants from this bound.
    model.start = pyo.Var(model.jobs, model.machines, bounds=(0, horizon))
    model.makespan = pyo.Var(bounds=(0, horizon))

    def end(j, m):
        return model.start[j, m] + shop.duration[j, m]

    @model.Constraint([(j, *step) for j in model.jobs for step in pairwise(shop.route[j].tolist())])
    def follows_route(model, j, m, following):
        return end(j, m) <= model.start[j, following]

    @model.Constraint(model.jobs)
    def finished(model, j):
        return end(j, shop.route[j, -1]) <= model.makespan

    @model.Disjunction(list(combinations(model.jobs, 2)), model.machines)
    def one_at_a_time(model, j, k, m):
        return [end(j, m) <= model.start[k, m], end(k, m) <= model.start[j, m]]

    model.time = pyo.Objective(expr=model.makespan)
    return model


@job_shop.formulation
def big_m(shop: Shop) -> pyo.ConcreteModel:
    """One row for each side of a disjunction, switched off by a large constant."""
    model = disjunctive(shop)
    pyo.TransformationFactory("gdp.bigm").apply_to(model)
    return model


@job_shop.formulation
def hull(shop: Shop) -> pyo.ConcreteModel:
    """A copy of the start times for each side: the convex hull of each disjunction, in a larger model."""
    model = disjunctive(shop)
    pyo.TransformationFactory("gdp.hull").apply_to(model)
    return model
