"""Least absolute deviations regression, min Σ|y[i] - X[i]·beta|, as four equivalent linear programs."""

import pyomo.environ as pyo

from formulations.core.problem import Problem
from formulations.datasets.dataset import Dataset
from formulations.datasets.synthetic import synthetic
from formulations.frontends.pyomo.expressions import dot
from formulations.recovery import compute_total_deviation, validate_parameters

problem = Problem("lad", instance=synthetic, check=compute_total_deviation, validate=validate_parameters)


@problem.formulation
def splitting(data: Dataset) -> pyo.ConcreteModel:
    """Write each residual as the difference of two non-negative parts.

    min  Σ above[i] + below[i]
    s.t. X[i]·beta + above[i] - below[i] = y[i]
    """
    model = pyo.ConcreteModel("lad-splitting")
    model.cases = pyo.RangeSet(0, data.m - 1)
    model.beta = pyo.Var(range(data.n))
    model.above = pyo.Var(model.cases, domain=pyo.NonNegativeReals)
    model.below = pyo.Var(model.cases, domain=pyo.NonNegativeReals)

    @model.Constraint(model.cases)
    def residual(model, i):
        return dot(data.X[i], model.beta) + model.above[i] - model.below[i] == data.y[i]

    model.loss = pyo.Objective(expr=pyo.quicksum(model.above[i] + model.below[i] for i in model.cases))
    return model


@problem.formulation
def bounding(data: Dataset) -> pyo.ConcreteModel:
    """Bound each residual from both sides, which puts X in the matrix twice.

    min  Σ t[i]
    s.t. X[i]·beta + t[i] >= y[i]
         X[i]·beta - t[i] <= y[i]
    """
    model = pyo.ConcreteModel("lad-bounding")
    model.cases = pyo.RangeSet(0, data.m - 1)
    model.beta = pyo.Var(range(data.n))
    model.t = pyo.Var(model.cases, domain=pyo.NonNegativeReals)
    fitted = [dot(row, model.beta) for row in data.X]

    @model.Constraint(model.cases)
    def upper(model, i):
        return fitted[i] + model.t[i] >= data.y[i]

    @model.Constraint(model.cases)
    def lower(model, i):
        return fitted[i] - model.t[i] <= data.y[i]

    model.loss = pyo.Objective(expr=pyo.quicksum(model.t.values()))
    return model


@problem.formulation
def sparse_bounding(data: Dataset) -> pyo.ConcreteModel:
    """Define a variable for each residual, then bound it: more rows and columns, but X appears once.

    min  Σ t[i]
    s.t. X[i]·beta + d[i] = y[i]
         -t[i] <= d[i] <= t[i]
    """
    model = pyo.ConcreteModel("lad-sparse-bounding")
    model.cases = pyo.RangeSet(0, data.m - 1)
    model.beta = pyo.Var(range(data.n))
    model.d = pyo.Var(model.cases)
    model.t = pyo.Var(model.cases, domain=pyo.NonNegativeReals)

    @model.Constraint(model.cases)
    def residual(model, i):
        return dot(data.X[i], model.beta) + model.d[i] == data.y[i]

    @model.Constraint(model.cases)
    def upper(model, i):
        return model.d[i] <= model.t[i]

    @model.Constraint(model.cases)
    def lower(model, i):
        return -model.t[i] <= model.d[i]

    model.loss = pyo.Objective(expr=pyo.quicksum(model.t.values()))
    return model


@problem.formulation
def dual(data: Dataset) -> pyo.ConcreteModel:
    """Solve the dual, which has only n rows. Their dual values are beta.

    max  y·d
    s.t. X[:, j]·d = 0
         -1 <= d[i] <= 1
    """
    model = pyo.ConcreteModel("lad-dual")
    model.d = pyo.Var(range(data.m), bounds=(-1, 1))
    model.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    d = list(model.d.values())

    @model.Constraint(range(data.n))
    def orthogonal(model, j):
        return dot(data.X[:, j], d) == 0

    model.loss = pyo.Objective(expr=dot(data.y, d), sense=pyo.maximize)
    return model
