"""Where to open warehouses: the larger model has the tighter bound.

formulations bench examples/facility_location.py --param customers=50,100 --seeds 0,1,2
"""

from dataclasses import dataclass

import numpy as np
import pyomo.environ as pyo

from formulations import Problem, dot


@dataclass(frozen=True)
class Region:
    opening: np.ndarray  # the cost of opening each site
    serving: np.ndarray  # the cost of serving each customer (column) from each site (row)


def instance(seed: int, customers: int = 100, sites: int = 25) -> Region:
    rng = np.random.default_rng(seed)
    places, homes = rng.random((sites, 1, 2)), rng.random((customers, 2))
    return Region(opening=rng.uniform(100, 200, sites), serving=100 * np.linalg.norm(places - homes, axis=2))


def true_cost(region: Region, model: pyo.ConcreteModel) -> float:
    """Price the open sites from the raw data, with every customer sent to the nearest."""
    is_open = np.array([model.open[i].value > 0.5 for i in model.sites])
    return region.opening[is_open].sum() + region.serving[is_open].min(axis=0).sum()


facility = Problem("facility", instance=instance, check=true_cost)


def assignment(region: Region) -> pyo.ConcreteModel:
    """What both formulations share: every customer is served in full, at the least total cost."""
    model = pyo.ConcreteModel()
    model.sites = pyo.Set(initialize=range(region.serving.shape[0]))
    model.customers = pyo.Set(initialize=range(region.serving.shape[1]))
    model.open = pyo.Var(model.sites, domain=pyo.Binary)
    model.share = pyo.Var(model.sites, model.customers, domain=pyo.NonNegativeReals)

    @model.Constraint(model.customers)
    def served(model, j):
        return sum(model.share[i, j] for i in model.sites) == 1

    model.cost = pyo.Objective(
        expr=dot(region.opening, model.open) + dot(region.serving.ravel(), model.share)
    )
    return model


@facility.formulation
def aggregated(region: Region) -> pyo.ConcreteModel:
    """One row for each site: a closed site serves nobody."""
    model = assignment(region)

    @model.Constraint(model.sites)
    def only_if_open(model, i):
        return sum(model.share[i, j] for j in model.customers) <= len(model.customers) * model.open[i]

    return model


@facility.formulation
def disaggregated(region: Region) -> pyo.ConcreteModel:
    """One row for each site and customer: a closed site does not serve this one."""
    model = assignment(region)

    @model.Constraint(model.sites, model.customers)
    def only_if_open(model, i, j):
        return model.share[i, j] <= model.open[i]

    return model
