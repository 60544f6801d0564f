"""One random program, written in each modelling library and read back in that library's own terms."""

from types import SimpleNamespace

import numpy as np
import pytest

LIBRARIES = ("pulp", "linopy", "cvxpy")
SENSES = ("<=", ">=", "==")


def generate_instance(seed):
    """Primal and dual feasible by construction. Seeds 0 to 3 cover both senses and MILPs."""
    rng = np.random.default_rng(seed)
    maximize, is_mip = bool(seed & 1), bool(seed & 2)
    # Free, lower only, upper only, boxed, fixed and [0, 1], twice each.
    lower = np.tile([-np.inf, -2, -np.inf, -3, 1, 0], 2)
    upper = np.tile([np.inf, np.inf, 4, 5, 1, 1], 2)
    matrix = rng.normal(size=(9, 12)) * (rng.random((9, 12)) < 0.8)
    direction = np.repeat([1, -1, 0], 3)
    rhs = matrix @ np.clip(rng.integers(-2, 3, 12), lower, upper) + direction * rng.random(9)
    duals = np.where(direction == 0, rng.normal(size=9), -direction * rng.random(9))
    reduced_costs = np.isfinite(lower) * rng.random(12) - np.isfinite(upper) * rng.random(12)
    cost = (matrix.T @ duals + reduced_costs) * (-1 if maximize else 1)
    return SimpleNamespace(
        matrix=matrix, rhs=rhs, cost=cost, lower=lower, upper=upper, maximize=maximize, is_mip=is_mip
    )


def relate_sides(left, sense, right):
    return left <= right if sense == "<=" else left >= right if sense == ">=" else left == right


def build_pulp(data):
    pulp = pytest.importorskip("pulp")
    problem = pulp.LpProblem("random", pulp.LpMaximize if data.maximize else pulp.LpMinimize)
    x = [
        problem.add_variable(f"x_{j}", cat="Integer" if data.is_mip and j < 6 else "Continuous")
        for j in range(12)
    ]
    for variable, lower, upper in zip(x, data.lower, data.upper, strict=True):
        variable.bounds(lower, upper)
    problem += pulp.lpDot(data.cost.tolist(), x) + 7
    for i, row in enumerate(data.matrix.tolist()):
        problem += relate_sides(pulp.lpDot(row, x), SENSES[i // 3], float(data.rhs[i]))
    return problem


def build_linopy(data, sparse=False):
    """With scaling factors. linopy allows no constant in the objective, so a fixed variable holds it."""
    linopy, pandas, xarray = map(pytest.importorskip, ("linopy", "pandas", "xarray"))
    model = linopy.Model(freeze_constraints=True) if sparse else linopy.Model()
    columns = pandas.RangeIndex(6, name="j")
    bounds = pandas.Series(data.lower[:6], columns), pandas.Series(data.upper[:6], columns)
    x = model.add_variables(*bounds, name="x", integer=data.is_mip)
    y = model.add_variables(*bounds, name="y", scaling=4)
    matrix = xarray.DataArray(data.matrix.reshape(9, 2, 6), dims=["i", "block", "j"])
    body = (matrix[:, 0] * x + matrix[:, 1] * y).sum("j")
    signs = xarray.DataArray(np.repeat(["<=", ">=", "="], 3), dims="i")
    model.add_constraints(body, signs, xarray.DataArray(data.rhs, dims="i"), name="row", scaling=0.5)
    objective = (data.cost[:6] * x + data.cost[6:] * y).sum() + model.add_variables(7, 7, name="constant")
    model.add_objective(objective, sense="max" if data.maximize else "min", scaling=8)
    return model


def build_cvxpy(data):
    cp = pytest.importorskip("cvxpy")
    bounds = [data.lower[:6], data.upper[:6]]
    x = cp.Variable(6, name="x", bounds=bounds, integer=data.is_mip)
    y = cp.Variable((3, 2), name="y", bounds=[each.reshape(3, 2) for each in bounds])
    both = cp.hstack([x, cp.vec(y, order="C")])
    blocks = zip(np.split(data.matrix, 3), SENSES, np.split(data.rhs, 3), strict=True)
    constraints = [relate_sides(rows @ both, sense, rhs) for rows, sense, rhs in blocks]
    return cp.Problem((cp.Maximize if data.maximize else cp.Minimize)(data.cost @ both + 7), constraints)


def build_model(library, seed):
    return {"pulp": build_pulp, "linopy": build_linopy, "cvxpy": build_cvxpy}[library](
        generate_instance(seed)
    )


def solve_natively(library, model):
    match library:
        case "pulp":
            model.solve(pytest.importorskip("pulp").HiGHS(msg=False, gapRel=0))
        case "linopy":
            model.solve("highs", io_api="direct", output_flag=False, mip_rel_gap=0)
        case "cvxpy":
            model.solve("HIGHS", mip_rel_gap=0)


def read_solution(library, model, with_duals):
    """The status, if the library stores one, and the objective, values and duals as one vector."""
    match library:
        case "pulp":
            status, primal = None, [model.objective.value(), *(each.value() for each in model.variables())]
            primal += [abs(row.slack) for row in model.constraints()]
            duals = [row.pi for row in model.constraints()] + [each.dj for each in model.variables()]
        case "linopy":
            status = model.status, model.termination_condition
            primal = [model.objective.value, *(each.solution for _, each in model.variables.items())]
            duals = [each.dual for _, each in model.constraints.items() if with_duals]
        case "cvxpy":
            status = model.status
            primal = [model.value, model.solution.opt_val, *(each.value for each in model.variables())]
            duals = [each.dual_value for each in model.constraints]
    return status, np.concatenate([np.ravel(each) for each in primal + duals * with_duals])
