"""The peer: the eight formulations as a modeller's script has them, on Pyomo's own HiGHS interface.

It uses `sum` over Python floats, which is twice as fast as the same over NumPy scalars.
"""

from time import perf_counter

import pyomo.environ as pyo
from pyomo.contrib.solver.solvers.highs import Highs


def build_primal(X, y, loss, form):
    model = pyo.ConcreteModel()
    observations, features = range(len(y)), range(len(X[0]))
    model.beta = pyo.Var(features)

    def build_residual(i):
        return y[i] - sum(X[i][j] * model.beta[j] for j in features)

    if loss == "chebyshev":
        model.z = pyo.Var(domain=pyo.NonNegativeReals)
    if form == "splitting":
        model.above = pyo.Var(observations, domain=pyo.NonNegativeReals)
        model.below = pyo.Var(observations, domain=pyo.NonNegativeReals)
        model.split = pyo.Constraint(
            observations, rule=lambda m, i: m.above[i] - m.below[i] == build_residual(i)
        )
        deviations = [model.above[i] + model.below[i] for i in observations]
        if loss == "chebyshev":
            model.max_deviation = pyo.Constraint(observations, rule=lambda m, i: deviations[i] <= m.z)
    else:
        if loss == "lad":
            model.t = pyo.Var(observations, domain=pyo.NonNegativeReals)
        deviations = [model.t[i] if loss == "lad" else model.z for i in observations]
        residuals = [build_residual(i) for i in observations]
        if form == "sparse-bounding":
            model.d = pyo.Var(observations)
            model.define_residual = pyo.Constraint(observations, rule=lambda m, i: m.d[i] == residuals[i])
            residuals = [model.d[i] for i in observations]
        model.upper = pyo.Constraint(observations, rule=lambda m, i: residuals[i] <= deviations[i])
        model.lower = pyo.Constraint(observations, rule=lambda m, i: -deviations[i] <= residuals[i])
    model.loss = pyo.Objective(expr=sum(deviations) if loss == "lad" else model.z)
    return model


def build_dual(X, y, loss):
    model = pyo.ConcreteModel()
    observations = range(len(y))
    model.d = pyo.Var(observations, bounds=(-1, 1) if loss == "lad" else (0, None))
    parts = [model.d]
    if loss == "chebyshev":
        model.e = pyo.Var(observations, bounds=(None, 0))
        model.weight = pyo.Constraint(expr=sum(model.d[i] - model.e[i] for i in observations) == 1)
        parts.append(model.e)
    model.orthogonal = pyo.Constraint(
        range(len(X[0])),
        rule=lambda m, j: sum(X[i][j] * part[i] for part in parts for i in observations) == 0,
    )
    model.loss = pyo.Objective(
        expr=sum(y[i] * part[i] for part in parts for i in observations), sense=pyo.maximize
    )
    return model


def build_and_load(name, data):
    """Build the model and load it into HiGHS. Return the seconds, and a function that solves it."""
    loss, _, form = name.partition("-")
    start = perf_counter()
    X, y = data.X.tolist(), data.y.tolist()
    model = build_dual(X, y, loss) if form == "dual" else build_primal(X, y, loss, form)
    solver = Highs()
    solver.set_instance(model)
    return perf_counter() - start, lambda: solver.solve(model, threads=1).incumbent_objective
