"""The travelling salesman: three ways to forbid subtours, from small and weak to large and tight.

formulations bench examples/tsp.py --param cities=10,15 --seeds 0,1,2
"""

import numpy as np
import pyomo.environ as pyo

from formulations import Problem

HOME = 0


def instance(seed: int, cities: int = 15) -> np.ndarray:
    """The distances between random points in a square."""
    places = 100 * np.random.default_rng(seed).random((cities, 2))
    return np.linalg.norm(places[:, None] - places, axis=2)


def tour_length(distance: np.ndarray, model: pyo.ConcreteModel) -> float:
    """Follow the chosen arcs from the depot, and return the tour's length from the raw distances."""
    after = {i: j for i, j in model.arcs if model.travel[i, j].value > 0.5}
    tour = [HOME]
    for _ in distance:
        tour.append(after[tour[-1]])
    if tour[-1] != HOME or len(set(tour)) < len(distance):
        raise ValueError(f"{tour} is not one tour through every city")
    return distance[tour[:-1], tour[1:]].sum()


tsp = Problem("tsp", instance=instance, check=tour_length)


def assignment(distance: np.ndarray) -> pyo.ConcreteModel:
    """What all formulations share: leave and enter each city once, by the shortest arcs."""
    model = pyo.ConcreteModel()
    model.cities = pyo.Set(initialize=range(len(distance)))
    model.stops = pyo.Set(initialize=[i for i in model.cities if i != HOME])
    model.arcs = pyo.Set(initialize=[(i, j) for i in model.cities for j in model.cities if i != j])
    model.travel = pyo.Var(model.arcs, domain=pyo.Binary)

    @model.Constraint(model.cities)
    def leave(model, i):
        return sum(model.travel[i, :]) == 1

    @model.Constraint(model.cities)
    def enter(model, j):
        return sum(model.travel[:, j]) == 1

    model.length = pyo.Objective(expr=sum(distance[arc] * model.travel[arc] for arc in model.arcs))
    return model


@tsp.formulation
def mtz(distance: np.ndarray) -> pyo.ConcreteModel:
    """Miller, Tucker and Zemlin: number the stops, so that the numbers rise along the tour."""
    model = assignment(distance)
    n = len(model.stops)
    model.position = pyo.Var(model.stops, bounds=(1, n))

    @model.Constraint(model.arcs)
    def rises(model, i, j):
        if HOME in (i, j):
            return pyo.Constraint.Skip
        return model.position[j] >= model.position[i] + 1 - n * (1 - model.travel[i, j])

    return model


@tsp.formulation
def single_commodity(distance: np.ndarray) -> pyo.ConcreteModel:
    """Gavish and Graves: the depot sends one unit of flow to each city along the chosen arcs."""
    model = assignment(distance)
    model.parcels = pyo.Var(model.arcs, domain=pyo.NonNegativeReals)

    @model.Constraint(model.stops)
    def delivered(model, i):
        return sum(model.parcels[:, i]) - sum(model.parcels[i, :]) == 1

    @model.Constraint(model.arcs)
    def only_if_travelled(model, i, j):
        return model.parcels[i, j] <= len(model.stops) * model.travel[i, j]

    return model


@tsp.formulation
def multi_commodity(distance: np.ndarray) -> pyo.ConcreteModel:
    """Wong: a separate commodity for each city. The bound is that of all subtour constraints."""
    model = assignment(distance)
    model.carries = pyo.Var(model.stops, model.arcs, domain=pyo.NonNegativeReals)

    @model.Constraint(model.stops, model.stops)
    def delivered(model, k, i):
        others = [j for j in model.cities if j != i]
        return sum(model.carries[k, j, i] - model.carries[k, i, j] for j in others) == int(i == k)

    @model.Constraint(model.stops, model.arcs)
    def only_if_travelled(model, k, i, j):
        return model.carries[k, i, j] <= model.travel[i, j]

    return model
