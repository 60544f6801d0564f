"""Transport with volume discounts: a piecewise-linear cost as an SOS2 set, and in three binary forms.

formulations bench examples/piecewise.py --solver highs --solver cbc --seeds 0,1,2

HiGHS has no SOS constraints, so `sos2` is `unsupported` there.
"""

from dataclasses import dataclass

import numpy as np
import pyomo.environ as pyo

from formulations import Problem


@dataclass(frozen=True)
class Network:
    """Plants that supply markets, over lanes on which each further tonne costs less."""

    supply: np.ndarray  # of each plant
    demand: np.ndarray  # of each market
    tonnes: np.ndarray  # the breakpoints of each lane's tariff, by plant and market
    price: np.ndarray  # the cost of shipping that much


def instance(seed: int, plants: int = 3, markets: int = 4, segments: int = 8) -> Network:
    rng = np.random.default_rng(seed)
    orders = rng.integers(1, 10, (plants, markets))
    supply, demand = orders.sum(axis=1), orders.sum(axis=0)
    tonnes = np.linspace(0, np.minimum.outer(supply, demand), segments + 1, axis=2)
    falling_rates = -np.sort(-rng.uniform(1, 10, (plants, markets, segments)))
    price = np.insert(np.cumsum(falling_rates * np.diff(tonnes), axis=2), 0, 0, axis=2)
    return Network(supply, demand, tonnes, price)


def true_cost(network: Network, model: pyo.ConcreteModel) -> float:
    """Look up each shipment in its lane's tariff."""
    ship = np.array([[model.ship[i, j].value for j in model.markets] for i in model.plants])
    if not (np.allclose(ship.sum(axis=1), network.supply) and np.allclose(ship.sum(axis=0), network.demand)):
        raise ValueError("the shipments do not match supply and demand")
    return sum(np.interp(ship[lane], network.tonnes[lane], network.price[lane]) for lane in model.lanes)


piecewise = Problem("piecewise", instance=instance, check=true_cost)


def transport(network: Network, form: str) -> pyo.ConcreteModel:
    """The whole model. `form` is Pyomo's name for a way to tie each lane's cost to its shipment."""
    model = pyo.ConcreteModel()
    model.plants = pyo.Set(initialize=range(len(network.supply)))
    model.markets = pyo.Set(initialize=range(len(network.demand)))
    model.lanes = model.plants * model.markets
    model.ship = pyo.Var(model.lanes, bounds=lambda _, i, j: (0, network.tonnes[i, j, -1]))
    model.cost = pyo.Var(model.lanes)

    @model.Constraint(model.plants)
    def sent(model, i):
        return sum(model.ship[i, :]) == network.supply[i]

    @model.Constraint(model.markets)
    def received(model, j):
        return sum(model.ship[:, j]) == network.demand[j]

    model.tariff = pyo.Piecewise(
        model.lanes,
        model.cost,
        model.ship,
        pw_pts={lane: network.tonnes[lane].tolist() for lane in model.lanes},
        f_rule={lane: network.price[lane].tolist() for lane in model.lanes},
        pw_constr_type="EQ",
        pw_repn=form,
    )
    model.total = pyo.Objective(expr=sum(model.cost.values()))
    return model


@piecewise.formulation
def sos2(network: Network) -> pyo.ConcreteModel:
    """A weight on each breakpoint. The solver branches until only two neighbours have any."""
    return transport(network, "SOS2")


@piecewise.formulation
def convex_combination(network: Network) -> pyo.ConcreteModel:
    """The same weights, with a binary for each segment to choose the two neighbours."""
    return transport(network, "CC")


@piecewise.formulation
def incremental(network: Network) -> pyo.ConcreteModel:
    """Fill the segments in order: a binary says that one is full, and the next may start."""
    return transport(network, "INC")


@piecewise.formulation
def logarithmic(network: Network) -> pyo.ConcreteModel:
    """Vielma and Nemhauser: k binaries choose among 2^k segments, so `segments` must be a power of two."""
    return transport(network, "LOG")
