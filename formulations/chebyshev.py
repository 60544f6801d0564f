"""Chebyshev regression, min max|y[i] - X[i]·beta|, as four equivalent linear programs."""

import pyomo.environ as pyo

from formulations.core.problem import Problem
from formulations.datasets.dataset import Dataset
from formulations.datasets.synthetic import synthetic
from formulations.frontends.pyomo.expressions import dot
from formulations.recovery import compute_max_deviation, validate_parameters

problem = Problem("chebyshev", instance=synthetic, check=compute_max_deviation, validate=validate_parameters)


@problem.formulation
def splitting(data: Dataset) -> pyo.ConcreteModel:
    """Write each residual as the difference of two non-negative parts, and bound their sum.

    min  z
    s.t. X[i]·beta + above[i] - below[i] = y[i]
         above[i] + below[i] <= z
    """
    model = pyo.ConcreteModel("chebyshev-splitting")
    model.cases = pyo.RangeSet(0, data.m - 1)
    model.beta = pyo.Var(range(data.n))
    model.above = pyo.Var(model.cases, domain=pyo.NonNegativeReals)
    model.below = pyo.Var(model.cases, domain=pyo.NonNegativeReals)
    model.z = pyo.Var(domain=pyo.NonNegativeReals)

    @model.Constraint(model.cases)
    def residual(model, i):
        return dot(data.X[i], model.beta) + model.above[i] - model.below[i] == data.y[i]

    @model.Constraint(model.cases)
    def largest(model, i):
        return model.above[i] + model.below[i] <= model.z

    model.loss = pyo.Objective(expr=model.z)
    return model


@problem.formulation
def bounding(data: Dataset) -> pyo.ConcreteModel:
    """Bound every residual from both sides by one variable: only n + 1 columns, but X appears twice.

    min  z
    s.t. X[i]·beta + z >= y[i]
         X[i]·beta - z <= y[i]
    """
    model = pyo.ConcreteModel("chebyshev-bounding")
    model.cases = pyo.RangeSet(0, data.m - 1)
    model.beta = pyo.Var(range(data.n))
    model.z = pyo.Var(domain=pyo.NonNegativeReals)
    fitted = [dot(row, model.beta) for row in data.X]

    @model.Constraint(model.cases)
    def upper(model, i):
        return fitted[i] + model.z >= data.y[i]

    @model.Constraint(model.cases)
    def lower(model, i):
        return fitted[i] - model.z <= data.y[i]

    model.loss = pyo.Objective(expr=model.z)
    return model


@problem.formulation
def sparse_bounding(data: Dataset) -> pyo.ConcreteModel:
    """Define a variable for each residual, then bound it: more rows and columns, but X appears once.

    min  z
    s.t. X[i]·beta + d[i] = y[i]
         -z <= d[i] <= z
    """
    model = pyo.ConcreteModel("chebyshev-sparse-bounding")
    model.cases = pyo.RangeSet(0, data.m - 1)
    model.beta = pyo.Var(range(data.n))
    model.d = pyo.Var(model.cases)
    model.z = pyo.Var(domain=pyo.NonNegativeReals)

    @model.Constraint(model.cases)
    def residual(model, i):
        return dot(data.X[i], model.beta) + model.d[i] == data.y[i]

    @model.Constraint(model.cases)
    def upper(model, i):
        return model.d[i] <= model.z

    @model.Constraint(model.cases)
    def lower(model, i):
        return -model.z <= model.d[i]

    model.loss = pyo.Objective(expr=model.z)
    return model


@problem.formulation
def dual(data: Dataset) -> pyo.ConcreteModel:
    """Solve the dual, which has only n + 1 rows. The dual values of the first n are beta.

    max  y·(d + e)
    s.t. X[:, j]·(d + e) = 0
         Σ d[i] - e[i] = 1
         d[i] >= 0,  e[i] <= 0
    """
    model = pyo.ConcreteModel("chebyshev-dual")
    model.cases = pyo.RangeSet(0, data.m - 1)
    model.d = pyo.Var(model.cases, domain=pyo.NonNegativeReals)
    model.e = pyo.Var(model.cases, domain=pyo.NonPositiveReals)
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    d, e = list(model.d.values()), list(model.e.values())

    @model.Constraint(range(data.n))
    def orthogonal(model, j):
        return dot(data.X[:, j], d) + dot(data.X[:, j], e) == 0

    model.weight = pyo.Constraint(expr=pyo.quicksum(d[i] - e[i] for i in model.cases) == 1)
    model.loss = pyo.Objective(expr=dot(data.y, d) + dot(data.y, e), sense=pyo.maximize)
    return model
