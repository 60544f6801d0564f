"""Which pipes to lay from a plant to its consumers: one flow, or one commodity for each consumer.

formulations solve examples/network_design.py network-single-flow
formulations bench examples/network_design.py --param junction_count=20,30 --seeds 0,1,2
"""

from dataclasses import dataclass

import numpy as np
import pyomo.environ as pyo
from scipy.spatial import Delaunay

from formulations import Problem

PLANT = 0
TRENCH_COST, PUMPING_COST = 60, 1  # for each metre of pipe, and for each metre and unit of flow


@dataclass(frozen=True)
class District:
    length: dict[tuple[int, int], float]  # of each possible pipe, in both directions
    demand: dict[int, int]  # of each consumer


def generate_district(seed: int, junction_count: int = 30) -> District:
    """Pipes may follow the edges of a triangulation. A third of the junctions are consumers."""
    rng = np.random.default_rng(seed)
    points = 1000 * rng.random((junction_count, 2))
    triangles = Delaunay(points).simplices.tolist()
    pipes = sorted({(i, j) for corners in triangles for i in corners for j in corners if i != j})
    return District(
        length={(i, j): float(np.linalg.norm(points[i] - points[j])) for i, j in pipes},
        demand={k: int(rng.integers(2, 12)) for k in range(1, 1 + junction_count // 3)},
    )


network = Problem("network", instance=generate_district)


def build_layout(district: District) -> pyo.ConcreteModel:
    """What both formulations share: the pipes, their flows and the cost."""
    model = pyo.ConcreteModel()
    model.pipes = pyo.Set(initialize=list(district.length))
    model.junctions = pyo.Set(initialize=sorted({j for _, j in model.pipes} - {PLANT}))
    model.lay = pyo.Var(model.pipes, domain=pyo.Binary)
    model.flow = pyo.Var(model.pipes, domain=pyo.NonNegativeReals)
    model.cost = pyo.Objective(
        expr=sum(
            length * (TRENCH_COST * model.lay[pipe] + PUMPING_COST * model.flow[pipe])
            for pipe, length in district.length.items()
        )
    )
    return model


@network.formulation
def single_flow(district: District) -> pyo.ConcreteModel:
    """A pipe that carries a tenth of the total demand pays a tenth of its trench in the relaxation."""
    model = build_layout(district)

    @model.Constraint(model.junctions)
    def balance(model, v):
        return sum(model.flow[:, v]) - sum(model.flow[v, :]) == district.demand.get(v, 0)

    @model.Constraint(model.pipes)
    def only_if_laid(model, i, j):
        return model.flow[i, j] <= sum(district.demand.values()) * model.lay[i, j]

    return model


@network.formulation
def multicommodity(district: District) -> pyo.ConcreteModel:
    """A pipe that carries any one consumer's whole demand pays its whole trench."""
    model = build_layout(district)
    model.consumers = pyo.Set(initialize=list(district.demand))
    model.share = pyo.Var(model.consumers, model.pipes, domain=pyo.NonNegativeReals)

    @model.Constraint(model.consumers, model.junctions)
    def balance(model, k, v):
        return sum(model.share[k, :, v]) - sum(model.share[k, v, :]) == int(v == k)

    @model.Constraint(model.consumers, model.pipes)
    def only_if_laid(model, k, i, j):
        return model.share[k, i, j] <= model.lay[i, j]

    @model.Constraint(model.pipes)
    def total(model, i, j):
        return model.flow[i, j] == sum(demand * model.share[k, i, j] for k, demand in district.demand.items())

    return model
