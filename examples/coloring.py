"""Graph colouring: the fewest frequencies for transmitters that interfere. Frequencies are interchangeable.

formulations solve examples/coloring.py coloring-assignment
formulations bench examples/coloring.py --param transmitter_count=15,20 --seeds 0,1,2
"""

from dataclasses import dataclass

import numpy as np
import pyomo.environ as pyo

from formulations import Problem


@dataclass(frozen=True)
class Interference:
    transmitter_count: int
    pairs: list[tuple[int, int]]  # the transmitters that need different frequencies


def generate_interference(seed: int, transmitter_count: int = 30, density: float = 0.4) -> Interference:
    is_pair = np.triu(np.random.default_rng(seed).random((transmitter_count,) * 2) < density, k=1)
    return Interference(transmitter_count, [(i, j) for i, j in np.argwhere(is_pair).tolist()])


def count_frequencies(graph: Interference, model: pyo.ConcreteModel) -> float:
    """Count the frequencies in use, after checking them against the raw pairs."""
    frequency = {i: f for i, f in model.assign if model.assign[i, f].value > 0.5}
    if conflicts := [(i, j) for i, j in graph.pairs if frequency[i] == frequency[j]]:
        raise ValueError(f"The transmitters {conflicts[0]} share a frequency")
    return len(set(frequency.values()))


coloring = Problem("coloring", instance=generate_interference, check=count_frequencies)


@coloring.formulation
def assignment(graph: Interference) -> pyo.ConcreteModel:
    """Each permutation of the frequencies is another solution, and branch and bound visits many of them."""
    max_degree = int(np.bincount(np.ravel(graph.pairs)).max())
    model = pyo.ConcreteModel()
    model.transmitters = pyo.Set(initialize=range(graph.transmitter_count))
    model.frequencies = pyo.Set(initialize=range(max_degree + 1))  # a greedy colouring needs no more
    model.assign = pyo.Var(model.transmitters, model.frequencies, domain=pyo.Binary)
    model.used = pyo.Var(model.frequencies, domain=pyo.Binary)

    @model.Constraint(model.transmitters)
    def one_frequency(model, i):
        return sum(model.assign[i, :]) == 1

    @model.Constraint(graph.pairs, model.frequencies)
    def separate(model, i, j, f):
        return model.assign[i, f] + model.assign[j, f] <= model.used[f]

    model.count = pyo.Objective(expr=sum(model.used.values()))
    return model


@coloring.formulation
def ordered(graph: Interference) -> pyo.ConcreteModel:
    """Frequencies are numbered by their first transmitter, so transmitter i has one of the first i + 1."""
    model = assignment(graph)

    @model.Constraint(model.frequencies)
    def in_order(model, f):
        return model.used[f] <= model.used[f - 1] if f else pyo.Constraint.Skip

    for i, f in model.assign:
        if f > i:
            model.assign[i, f].fix(0)
    return model
