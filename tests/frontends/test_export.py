"""Each solver reads the files with its own parser."""

import random
import re
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import highspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formulations import InputError
from formulations.core.program import Names
from formulations.frontends.files.export import write_model
from formulations.frontends.files.reader import read_model
from formulations.solvers import Sos
from formulations.solvers.bridge.flat import FlatModel
from tests.frontends.file_writers import compute_optimum, generate_program
from tests.solvers.test_conformance import INF, make_program
from tests.support import require_solver

READERS = ["formulations", "highs", "glpk", "cbc", "scip", "gurobi", "cplex"]
KEYWORDS = (
    "gen end free st bin Bounds min MAX subject to e1 E EE eev energy inflow nano name rhs obj marker sos S1 "
    "set int semi general rows gencons pwlobj pwl scenario lazy user lazycons usercuts indicators sets "
    "ranges objsense objname qsection quadobj endata integers binaries semis such that minimize FR objective"
)
AWKWARD_NAMES = [
    *KEYWORDS.split(),
    *("1st", "", "Köln", "Káln", "北京", "東京", "a b", "a-b", "z[1,2]", "e[1]", "e_1"),
    *("x" * 400, "x" * 401, "two\nlines", "ONE_VAR_CONSTANT", "r_obj"),
]


def build_model(lp, names=None):
    rows, columns, _ = lp.size
    names = names or Names([f"c{i}" for i in range(rows)], [f"x{j}" for j in range(columns)])
    return SimpleNamespace(program=lp, names=names)


def solve_file(solver, path):
    """Return the optimum that `solver` finds with its own parser."""
    if solver == "formulations":
        return compute_optimum(read_model(path).program)
    require_solver(solver)
    if solver == "highs":
        model = highspy.Highs()
        model.readModel(path)
        model.resetGlobalScheduler(True)
        model.run()
        return model.getObjectiveValue()
    if solver == "scip":
        import pyscipopt

        model = pyscipopt.Model()
        model.readProblem(path)
        model.optimize()
        return model.getObjVal()
    if solver == "gurobi":
        import gurobipy

        model = gurobipy.read(path)
        model.optimize()
        return model.ObjVal
    if solver == "cplex":
        import cplex

        model = cplex.Cplex(path)
        model.solve()
        return model.solution.get_objective_value()
    format_option = "--lp" if path.endswith(".lp") else "--freemps"
    command = ["cbc", path, "solve", "solu"] if solver == "cbc" else ["glpsol", format_option, path, "-o"]
    subprocess.run([*command, "solution.txt"], check=True)
    return float(re.search(r"(?:Optimal - objective value|obj =) (\S+)", Path("solution.txt").read_text())[1])


def build_named_model(names, is_integer):
    """Column k is at least k + 0.5 and costs k + 1, so a name that is misread changes the optimum."""
    count = len(names)
    rows = [(k + 0.5, np.eye(count)[k], INF) for k in range(count)]
    bounds = [[(-INF, INF), (-5, 999), (0, INF)][k % 3] for k in range(count)]
    model = build_model(make_program(np.arange(count) + 1, rows, bounds, is_integer), Names(names, names))
    return model, sum((k + 1) * (k + 0.5 + is_integer / 2) for k in range(count))


BOUNDS = [(-INF, INF), (0, INF), (-INF, -2), (0, 10 / 3), (1, 1), (0, 0), (-7, -3), (2, INF), (0, 1)]
ROWS = [(-4.5, [1] + [0] * 8, 1e18), (-INF, [0, 1] + [0] * 7, 7.5), (-6.5, [0, 0, 1] + [0] * 6, -1)]
EVERY_BOUND = make_program(
    [1, -1, 1, -1, 5, -7, 1, 1, 0], [*ROWS, (-INF, [1] * 9, INF), (-1, [0] * 9, 1)], BOUNDS
)
MODELS = {
    "awkward names": build_named_model(AWKWARD_NAMES, False),
    "awkward names of integers": build_named_model(AWKWARD_NAMES, True),
    "every bound": (
        build_model(replace(EVERY_BOUND, offset=100)),
        100 - 4.5 - 7.5 - 6.5 - 10 / 3 + 5 - 7 + 2,
    ),
    "every bound of integers": (build_model(replace(EVERY_BOUND, integer=np.ones(9, bool))), -20),
    "maximise": (
        build_model(make_program([1, 2], [(1, [1, 1], 5)], [(0, 4)] * 2, offset=-1.5, maximize=True)),
        7.5,
    ),
    "no rows": (build_model(make_program([1, -1], [], [(1, 2)] * 2)), -1),
    "no costs": (build_model(make_program([0], [(1, [1], 1)], [(0, INF)])), 0),
}


@pytest.mark.parametrize("solver", READERS)
@pytest.mark.parametrize("path", ["a.lp", "a.mps"])
def test_every_solver_reads_the_same_model(solver, path):
    random_models = {f"seed {seed}": build_model(*generate_program(seed)) for seed in range(4)}
    cases = MODELS | {name: (model, compute_optimum(model.program)) for name, model in random_models.items()}
    for name, (model, expected) in cases.items():
        write_model(model, Path(path))
        is_negated = model.program.maximize and path == "a.mps" and solver != "formulations"
        assert solve_file(solver, path) == pytest.approx(-expected if is_negated else expected), name


@pytest.mark.parametrize("solver", READERS)
@pytest.mark.parametrize("path", ["a.lp", "a.mps"])
def test_every_solver_reads_random_names(solver, path):
    rng = random.Random(0)
    fragments = [*KEYWORDS.split(), *list("eE" * 8 + "019_()[].,:+-<=*$\\ é") * 2]
    for is_integer in (False, True):
        names = ["".join(rng.choices(fragments, k=rng.choice([1, 2, 2, 3]))) for _ in range(300)]
        names = [rng.choice([str.lower, str.upper, str.title])(name) for name in names]
        model, expected = build_named_model(names, is_integer)
        write_model(model, Path(path))
        assert solve_file(solver, path) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("solver", ["cbc", "gurobi", "cplex"])
@pytest.mark.parametrize("path", ["a.lp", "a.mps"])
def test_special_ordered_sets(solver, path):
    sos = (Sos(2, (0, 1, 3, 2), (1.0, 2.0, 3.0, 4.0), "end"), Sos(1, (3, 4), (0.5, 2.0), "end"))
    mip = make_program([-4, -1, -5, -3, -2.5], [(-INF, [1, 1, 1, 1, 0], 3)], [(0, 2)] * 5, sos=sos)
    assert "SOS" in write_model(build_model(mip), Path(path))[0]
    assert solve_file(solver, path) == pytest.approx(-15)
    assert [entry[:3] for entry in read_model(path).program.sos] == [entry[:3] for entry in sos]


@pytest.mark.parametrize("writer", ["gurobi", "cplex", "scip", "pyomo"])
@pytest.mark.parametrize("path", ["b.lp", "b.mps"])
def test_special_ordered_sets_as_other_programs_write_them(writer, path):
    sos = (Sos(2, (0, 2, 1), (1.0, 2.5, 3.0), "curve"), Sos(1, (2, 0), (1.0, 2.0), "either"))
    mip = make_program([1, 2, 3], [(1, [1, 1, 1], INF)], [(0, 2)] * 3, sos=sos)
    write_model(build_model(mip), Path("a.lp"))
    if writer == "pyomo":
        FlatModel(mip, False).model.write(path)
    elif writer == "gurobi":
        pytest.importorskip("gurobipy").read("a.lp").write(path)
    elif writer == "cplex":
        pytest.importorskip("cplex").Cplex("a.lp").write(path)
    else:
        scip = pytest.importorskip("pyscipopt").Model()
        scip.readProblem("a.lp")
        scip.writeProblem(path)
    restored = read_model(path).program
    actual = sorted((entry.level, restored.cost[list(entry.columns)].tolist()) for entry in restored.sos)
    assert actual == [(1, [3, 1]), (2, [1, 3, 2])]


@given(st.integers(0, 999), st.sampled_from(["a.lp", "a.mps"]))
def test_a_round_trip_preserves_every_digit(seed, path):
    rng = np.random.default_rng(seed)
    numbers = rng.standard_normal((6, 5)) * 10.0 ** rng.integers(-16, 16, (6, 5))
    rows = [(numbers[3, i], numbers[i], rng.choice([numbers[3, i], INF])) for i in range(3)]
    lp = make_program(numbers[4], rows, [(lower, INF) for lower in numbers[5]])
    write_model(build_model(lp), Path(path))
    restored = read_model(path).program
    assert (restored.matrix != lp.matrix).nnz == 0
    for attribute in ("cost", "row_lower", "row_upper", "col_lower", "col_upper"):
        assert getattr(restored, attribute).tolist() == getattr(lp, attribute).tolist()


def test_only_an_earlier_export_is_replaced():
    model, path = MODELS["no rows"][0], Path("a.lp")
    write_model(model, path)
    write_model(model, path)
    path.write_text("min\n")
    with pytest.raises(InputError, match="not an earlier export"):
        write_model(model, path)
    assert [entry.read_text() for entry in Path().iterdir()] == ["min\n"]
