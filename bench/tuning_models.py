"""Three everyday models, written the usual way, that had no part in designing the rewrites or the search."""

import numpy as np
import pyomo.environ as pyo

from formulations import dot


def cvar(scenarios=4000, assets=80, level=0.95):
    """The portfolio of least conditional value at risk (Rockafellar and Uryasev, 2000)."""
    rng = np.random.default_rng(0)
    market = rng.standard_t(4, (scenarios, 1)) * rng.uniform(0.5, 1.5, assets)
    returns = rng.uniform(0, 0.3, assets) + market + 2 * rng.standard_t(4, (scenarios, assets))
    model = pyo.ConcreteModel("cvar")
    model.weight = pyo.Var(range(assets), bounds=(0, 0.2))
    model.excess = pyo.Var(range(scenarios), domain=pyo.NonNegativeReals)
    model.threshold = pyo.Var()

    @model.Constraint(range(scenarios))
    def loss(model, s):
        return model.excess[s] >= -dot(returns[s], model.weight) - model.threshold

    model.invested = pyo.Constraint(expr=pyo.quicksum(model.weight.values()) == 1)
    model.earning = pyo.Constraint(expr=dot(returns.mean(axis=0), model.weight) >= 0.18)
    tail = pyo.quicksum(model.excess.values()) / ((1 - level) * scenarios)
    model.risk = pyo.Objective(expr=model.threshold + tail)
    return model


def trend(length=4000, penalty=20):
    """L1 trend filtering: absolute errors, plus a penalty on the absolute second differences."""
    rng = np.random.default_rng(0)
    slopes = np.repeat(rng.normal(0, 0.05, 20), length // 20)
    y = (np.cumsum(slopes) + rng.laplace(size=length)).tolist()
    model = pyo.ConcreteModel("trend")
    x = model.x = pyo.Var(range(length))
    model.error = pyo.Var(range(length), domain=pyo.NonNegativeReals)
    model.bend = pyo.Var(range(1, length - 1), domain=pyo.NonNegativeReals)

    @model.Constraint(range(length), [-1, 1])
    def fit(model, t, sign):
        return sign * (y[t] - x[t]) <= model.error[t]

    @model.Constraint(range(1, length - 1), [-1, 1])
    def smooth(model, t, sign):
        return sign * (x[t - 1] - 2 * x[t] + x[t + 1]) <= model.bend[t]

    model.loss = pyo.Objective(
        expr=pyo.quicksum(model.error.values()) + penalty * pyo.quicksum(model.bend.values())
    )
    return model


def transport(plants=200, markets=600):
    """Ship from plants to markets in the plane, at least cost."""
    rng = np.random.default_rng(0)
    distance = np.linalg.norm(rng.random((plants, 1, 2)) - rng.random((markets, 2)), axis=2)
    demand = rng.integers(10, 100, markets).tolist()
    model = pyo.ConcreteModel("transport")
    model.ship = pyo.Var(range(plants), range(markets), domain=pyo.NonNegativeReals)

    @model.Constraint(range(plants))
    def supply(model, i):
        return pyo.quicksum(model.ship[i, j] for j in range(markets)) <= 1.1 * sum(demand) / plants

    @model.Constraint(range(markets))
    def need(model, j):
        return pyo.quicksum(model.ship[i, j] for i in range(plants)) >= demand[j]

    model.cost = pyo.Objective(expr=dot(distance.ravel(), list(model.ship.values())))
    return model


ALL = (cvar, trend, transport)
