"""Random programs, and functions that write them with each modelling library and solver.

A writer takes a program, its names and a path. It returns the program that its format can state: some
drop the objective's constant, and some write a maximisation as an unmarked minimisation.
"""

import gc
import gzip
import subprocess
from dataclasses import replace
from pathlib import Path

import highspy
import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import milp
from scipy.sparse import csc_array

from formulations.core.program import LinearProgram, Names
from tests.support import require_solver

INF = np.inf
COLUMN_BOUNDS = [(0, INF), (-INF, INF), (-INF, -2), (-INF, 3), (0, 4), (-7, -3), (2, INF), (1, 1), (0, 1)]
# The distances from a feasible point's activity to the lower and upper bound of a row.
ROW_SLACKS = [(0, 0), (INF, 1.5), (2.25, INF), (1, 3.5)]
AWKWARD_NAMES = "x[0,1] f(a,b) name RHS Bound rows RANGES objsense bin gen st max free S1 MARKER a.b x#1 y"


def generate_program(seed):
    """Return a feasible, bounded program with every kind of bound and row, and its names."""
    rng = np.random.default_rng(seed)
    lower, upper = rng.permutation(np.array(COLUMN_BOUNDS, float)).T
    count = len(lower)
    point = np.clip(rng.integers(-5, 6, count), lower, upper)
    # A row for each unbounded column keeps the optimum finite.
    limits = np.eye(count)[np.isinf(upper - lower)]
    matrix = np.vstack([rng.integers(-8, 9, (len(ROW_SLACKS), count)) / 4, limits])
    below, above = np.array(ROW_SLACKS + [(9.5, 9.5)] * len(limits)).T
    program = LinearProgram(
        cost=rng.choice([-1, 1], count) * rng.integers(1, 20, count) / 4,
        matrix=csc_array(matrix),
        row_lower=matrix @ point - below,
        row_upper=matrix @ point + above,
        col_lower=lower,
        col_upper=upper,
        integer=rng.random(count) < (0.6 if seed % 3 else 0),
        offset=rng.integers(-20, 20) / 2,
        maximize=bool(seed % 2),
    )
    names = rng.permutation(AWKWARD_NAMES.split()).tolist()
    return program, Names(names[count : count + len(matrix)], names[:count])


def compute_optimum(program):
    sign = -1 if program.maximize else 1
    result = milp(
        sign * program.cost,
        integrality=program.integer,
        bounds=(program.col_lower, program.col_upper),
        constraints=(program.matrix, program.row_lower, program.row_upper),
        options={"mip_rel_gap": 0},
    )
    assert result.success, result.message
    return program.evaluate_objective(result.x)


def convert_to_minimization(program):
    if not program.maximize:
        return program
    return replace(program, cost=-program.cost, offset=-program.offset, maximize=False)


def list_columns(program, names):
    """Return the name, bounds and type (C, I or B) of each column."""
    is_binary = (program.col_upper == 1) & (program.col_lower >= 0)
    types = np.where(program.integer, np.where(is_binary, "B", "I"), "C").tolist()
    return list(
        zip(names.columns, program.col_lower.tolist(), program.col_upper.tolist(), types, strict=True)
    )


def build_expression(coefficients, variables):
    return sum(
        value * variable for value, variable in zip(coefficients.tolist(), variables, strict=True) if value
    )


def list_rows(program, names, variables):
    expressions = [build_expression(row, variables) for row in program.matrix.toarray()]
    return zip(names.rows, program.row_lower.tolist(), expressions, program.row_upper.tolist(), strict=True)


def iterate_relations(program, names, variables):
    """Yield a name and a relation for each row, or two for a ranged row."""
    for name, lower, expression, upper in list_rows(program, names, variables):
        if lower == upper:
            yield name, expression == lower
            continue
        if lower > -INF:
            yield name, expression >= lower
        if upper < INF:
            yield f"{name}_upper", expression <= upper


def write_with_pyomo(program, names, path):
    model, domains = pyo.ConcreteModel(), {"C": pyo.Reals, "I": pyo.Integers, "B": pyo.Binary}
    model.x, model.c = pyo.Var(names.columns), pyo.Constraint(names.rows)
    variables = [model.x[name] for name in names.columns]
    for name, lower, upper, column_type in list_columns(program, names):
        model.x[name].domain, model.x[name].bounds = domains[column_type], (lower, upper)
    for name, *row in list_rows(program, names, variables):
        model.c[name] = tuple(row)
    objective = build_expression(program.cost, variables) + float(program.offset)
    model.objective = pyo.Objective(expr=objective, sense=pyo.maximize if program.maximize else pyo.minimize)
    model.write(path, io_options={"symbolic_solver_labels": True})
    return program


def write_with_pulp(program, names, path):
    pulp = pytest.importorskip("pulp")
    problem = pulp.LpProblem("model", pulp.LpMaximize if program.maximize else pulp.LpMinimize)
    variables = [
        problem.add_variable(
            name,
            lower if lower > -INF else None,
            upper if upper < INF else None,
            "Continuous" if column_type == "C" else "Integer",
        )
        for name, lower, upper, column_type in list_columns(program, names)
    ]
    problem += build_expression(program.cost, variables) + float(program.offset)
    for name, relation in iterate_relations(program, names, variables):
        problem += relation, name
    (problem.writeLP if path.endswith(".lp") else problem.writeMPS)(path)
    return replace(program, offset=0.0)


def write_with_linopy(program, names, path):
    linopy, pandas = pytest.importorskip("linopy"), pytest.importorskip("pandas")
    gc.freeze()  # or these imports would slow every later garbage collection
    model, expressions = linopy.Model(), []
    rows = pandas.RangeIndex(program.size.rows, name="row")
    for is_integer in np.unique(program.integer).tolist():
        selected = np.flatnonzero(program.integer == is_integer)
        index = pandas.Index([f"DE-{names.columns[j]} 12:00" for j in selected], name=f"index{is_integer}")
        lower, upper, cost = (
            pandas.Series(array[selected], index)
            for array in (program.col_lower, program.col_upper, program.cost)
        )
        x = model.add_variables(lower, upper, name=f"x{is_integer}", integer=is_integer)
        matrix = pandas.DataFrame(program.matrix.toarray()[:, selected], rows, index)
        expressions.append(((x * cost).sum(), (x * matrix).sum(index.name)))
    objective, activity = (sum(parts[1:], parts[0]) for parts in zip(*expressions, strict=True))
    for relation, bounds in ((">=", program.row_lower), ("<=", program.row_upper)):
        finite = np.flatnonzero(np.isfinite(bounds))
        model.add_constraints(activity.sel(row=finite), relation, pandas.Series(bounds, rows).loc[finite])
    model.add_objective(objective, sense="max" if program.maximize else "min")
    model.to_file(Path(path), explicit_coordinate_names=True)
    return replace(program, offset=0.0)


def write_with_highs(program, names, path):
    highs = highspy.Highs()
    highs.silent()
    variables = [
        highs.addVariable(lower, upper, type=highspy.HighsVarType(column_type != "C"), name=name)
        for name, lower, upper, column_type in list_columns(program, names)
    ]
    for name, lower, expression, upper in list_rows(program, names, variables):
        highs.addConstr(expression == [lower, upper], name=name)
    sense = highspy.ObjSense.kMaximize if program.maximize else highspy.ObjSense.kMinimize
    highs.setObjective(build_expression(program.cost, variables) + float(program.offset), sense)
    highs.writeModel(path)
    return program


def write_with_gurobi(program, names, path):
    model = pytest.importorskip("gurobipy").Model()
    variables = [
        model.addVar(lower, upper, vtype=column_type, name=name.replace("y", "north-east"))
        for name, lower, upper, column_type in list_columns(program, names)
    ]
    for name, lower, expression, upper in list_rows(program, names, variables):
        model.addRange(expression, lower, upper, name)
    objective = build_expression(program.cost, variables) + program.offset
    model.setObjective(objective, -1 if program.maximize else 1)
    model.update()
    model.getConstrs()[1].Lazy = 2
    model.write(path)
    return program


def write_with_cplex(program, names, path):
    model = pytest.importorskip("cplex").Cplex()
    columns, lower, upper, types = zip(*list_columns(program, names), strict=True)
    model.variables.add(program.cost.tolist(), list(lower), list(upper), "".join(types), list(columns))
    rows = zip(
        names.rows, program.row_lower, program.matrix.toarray().tolist(), program.row_upper, strict=True
    )
    for name, lower, row, upper in rows:
        sense = "E" if lower == upper else "L" if lower == -INF else "G" if upper == INF else "R"
        rhs, width = upper if sense == "L" else lower, upper - lower if sense == "R" else 0
        model.linear_constraints.add([[list(range(len(row))), row]], sense, [rhs], [width], [name])
    model.objective.set_offset(program.offset)
    model.objective.set_sense(-1 if program.maximize else 1)
    model.write(path)
    # Its MPS file negates the costs of a maximisation, but not the constant.
    return (
        program if path.endswith(".lp") else replace(convert_to_minimization(program), offset=program.offset)
    )


def write_with_scip(program, names, path):
    model = pytest.importorskip("pyscipopt").Model()
    variables = [
        model.addVar(name, column_type, lower, upper)
        for name, lower, upper, column_type in list_columns(program, names)
    ]
    for name, lower, expression, upper in list_rows(program, names, variables):
        model.addCons(lower <= (expression <= upper), name)
    objective = build_expression(program.cost, variables) + program.offset
    model.setObjective(objective, "maximize" if program.maximize else "minimize")
    model.writeProblem(path)
    return program


def write_with_glpk(program, names, path):
    require_solver("glpk")
    is_lp = path.endswith(".lp")
    program = program if is_lp else convert_to_minimization(program)
    # GLPK reads the constant with the opposite sign, and takes the sense from its command line.
    write_with_highs(replace(program, offset=-program.offset, maximize=False), names, "source.mps")
    option = "--wlp" if is_lp else "--wmps" if program.is_mip else "--wfreemps"
    sense = "--max" if program.maximize else "--min"
    subprocess.run(["glpsol", "--freemps", "source.mps", sense, "--check", option, path], check=True)
    return program


def write_with_cbc(program, names, path):
    require_solver("cbc")
    program = convert_to_minimization(program)
    write_with_highs(program, names, "source.mps")
    subprocess.run(["cbc", "source.mps", "-presolve", "off", "-export", path], check=True)
    if (compressed := Path(f"{path}.gz")).exists():
        Path(path).write_bytes(gzip.decompress(compressed.read_bytes()))
    return replace(program, offset=0.0) if path.endswith(".lp") else program


WRITERS = {
    "pyomo": write_with_pyomo,
    "pulp": write_with_pulp,
    "linopy": write_with_linopy,
    "highs": write_with_highs,
    "gurobi": write_with_gurobi,
    "cplex": write_with_cplex,
    "scip": write_with_scip,
    "glpk": write_with_glpk,
    "cbc": write_with_cbc,
}
