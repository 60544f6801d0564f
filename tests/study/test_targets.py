import gzip
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyomo.environ as pyo
import pytest

from formulations import Case, InputError, Problem, Results, benchmark
from formulations.study.plan import make_plan
from formulations.study.settings import make_study
from tests.support import normalize_whitespace, write_lp_file, write_toy_script

SCRIPT = """\
import sys
import pyomo.environ as pyo

base = pyo.ConcreteModel()
base.x = pyo.Var(bounds=(3, 9))
low_cost, other = base.clone(), base.clone()
low_cost.cost = pyo.Objective(expr=low_cost.x)
other.cost = pyo.Objective(expr=2 * other.x - 3)
alias = other
assert sys.argv[1:] == []
print("solving", pyo.SolverFactory("highs").solve(other))
sys.exit()
"""
ABSTRACT = """\
import pyomo.environ as pyo

model = pyo.AbstractModel()
model.I = pyo.Set()
model.need = pyo.Param(model.I)
model.x = pyo.Var(model.I, bounds=lambda model, i: (model.need[i], None))
model.cost = pyo.Objective(rule=lambda model: sum(model.x.values()))
"""


def write_data_file(name, need):
    return write_file(name, f"set I := Lyon Nice;\nparam need := Lyon {need} Nice 1;\n")


def write_file(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def make_model(need=4):
    built = pyo.ConcreteModel()
    built.x = pyo.Var(bounds=(need, None))
    built.cost = pyo.Objective(expr=built.x)
    return built


def solve_targets(*targets, **settings):
    """By problem, formulation and instance, solved in this process."""
    found = {}
    for job in make_plan(make_study(targets, settings)).jobs:
        with job.source.open_objects() as objects:
            problem = job.find_problem(objects)
            for name in job.formulations:
                case = Case(problem, name, job.make_data(problem))
                found[job.problem, name, job.instance.label] = case.verify(case.load()()).value
    return found


def test_files_side_by_side_are_formulations():
    Path("plan_b.LP.gz").write_bytes(gzip.compress(Path(write_lp_file("plan_a.lp")).read_bytes()))
    assert solve_targets("plan_a.lp", "plan_b.LP.gz", "./plan_a.lp") == {
        ("plan", "plan_a.lp", "default"): 4,
        ("plan", "plan_b.LP.gz", "default"): 4,
    }
    assert [key[1] for key in solve_targets(write_lp_file("one/m.lp"), write_lp_file("two/m.lp"))] == [
        "one/m.lp",
        "two/m.lp",
    ]


def test_a_directory_holds_instances_and_other_files_are_skipped():
    (
        write_lp_file("netlib/a.lp", 1),
        write_lp_file("netlib/b.lp", 2),
        write_file("netlib/README", "hi"),
        write_file("netlib/._a.lp", "\0"),
    )
    assert (
        solve_targets("netlib")
        == solve_targets("netlib/")
        == {("netlib", "netlib", "a"): 1, ("netlib", "netlib", "b"): 2}
    )


def test_directories_side_by_side_pair_up_by_name():
    write_lp_file("weak/a.lp", 1), write_lp_file("weak/b.lp", 2), write_lp_file("strong/a.lp", 1)
    assert list(solve_targets("weak", "strong")) == [
        ("models", "weak", "a"),
        ("models", "strong", "a"),
        ("models", "weak", "b"),
    ]
    assert make_plan(make_study(["weak", "strong"], {})).notes == ["strong has no file for b."]


def test_a_name_takes_precedence_over_a_directory_of_that_name():
    write_lp_file("lad/a.lp"), write_lp_file("toy/a.lp")
    assert len(solve_targets("lad", m=5, n=1)) == 4
    assert list(solve_targets(write_toy_script(), "toy")) == [("toy", "toy-plain", "default")]
    assert list(solve_targets("lad/")) == [("lad", "lad", "a")]


def test_each_model_of_a_script_is_a_formulation_even_if_it_solves_and_exits():
    assert solve_targets(write_file("plan.py", SCRIPT)) == {
        ("plan", "plan-low-cost", "default"): 3,
        ("plan", "plan-other", "default"): 3,
    }
    assert len(solve_targets("plan.py", "plan-other")) == 1
    assert len(solve_targets("plan.py", write_file("second.py", SCRIPT), write_lp_file("a.lp", 3))) == 5


def test_an_abstract_model_and_its_data_files():
    targets = (
        write_file("model.py", ABSTRACT),
        write_data_file("data/a.dat", 2),
        write_data_file("data/b.DAT", 7),
    )
    assert (
        solve_targets(*targets)
        == solve_targets("model.py", "data/")
        == {
            ("model", "model-model", "a"): 3,
            ("model", "model-model", "b"): 8,
        }
    )
    with pytest.raises(InputError, match=r"no data for its set I\. Name its \.dat files"):
        solve_targets("model.py")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_data_file_as_windows_saves_it(encoding):
    text = "# Données\r\n" + Path(write_data_file("a.dat", 2)).read_text().replace("\n", "\r\n")
    Path("a.dat").write_bytes(text.encode(encoding))
    assert list(solve_targets(write_file("model.py", ABSTRACT), "a.dat").values()) == [3]


@pytest.mark.parametrize(
    ("text", "cause"), [("", " has no data for the set I"), ("set I := a", ": Syntax error")]
)
def test_a_data_file_that_gives_no_model_is_named(text, cause):
    with pytest.raises(InputError, match=f"a.dat{cause}"):
        solve_targets(write_file("model.py", ABSTRACT), write_file("a.dat", text))


def test_a_dictionary_of_models_functions_and_paths_and_the_callers_model_is_not_changed():
    own_model = make_model()
    write_file(
        "one.py",
        ABSTRACT + "data = {'I': {None: [0]}, 'need': {0: 4}}\nmade = model.create_instance({None: data})",
    )
    found = solve_targets(
        {
            "big-m": own_model,
            "hull": partial(make_model, 4),
            "file": Path(write_lp_file("a.lp")),
            "script": "one.py",
        }
    )
    assert {name: value for (_, name, _), value in found.items()} == dict.fromkeys(
        ["big-m", "hull", "file", "script"], 4
    )
    assert list(solve_targets(own_model).values()) == list(solve_targets(make_model).values()) == [4]
    assert (own_model.x.value, own_model.component("dual")) == (None, None)


def test_a_study_file_names_them_from_its_own_directory():
    write_lp_file("study/a.lp"), write_lp_file("study/b.lp")
    write_file("study/s.toml", 'targets = [{ first = "a.lp", second = "b.lp" }]')
    assert [name for _, name, _ in solve_targets("study/s.toml")] == ["first", "second"]


def test_a_case_takes_any_single_model():
    for targets in (
        [write_lp_file("a.lp")],
        [make_model()],
        [write_file("model.py", ABSTRACT), write_data_file("a.dat", 3)],
    ):
        case = Case.of(*targets)
        assert case.verify(case.load()()).value == 4


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (["missing.mps"], "Cannot read missing.mps"),
        (["no/such"], "no such file or directory"),
        (["empty/"], "holds no .mps or .lp file"),
        (["one", "two"], "share no file name"),
        (["one", "one/a.lp"], "but not both"),
        (["a.dat"], "beside that model's .py file"),
        (["plan.py", "a.dat"], "no AbstractModel"),
        (["nothing.py"], "no Problem and no model"),
        (["notes.txt"], "notes.txt is not a model"),
        ([{"a": "plan.py"}], "holds 2 models"),
        ([{}], "is empty"),
        ([{"a": 3}], "is not a target"),
        ([make_model(), make_model()], 'Two models are named "model"'),
    ],
)
def test_what_cannot_be_run_is_refused_with_the_cause(targets, message):
    write_lp_file("one/a.lp"), write_lp_file("two/b.lp"), write_data_file("a.dat", 1), Path("empty").mkdir()
    write_file("plan.py", SCRIPT), write_file("nothing.py", ""), write_file("notes.txt", "")
    with pytest.raises(InputError, match=message):
        solve_targets(*targets)


def test_a_bad_file_is_one_row_in_a_directory_and_a_refusal_by_itself(cli):
    write_lp_file("set/a.lp", 1), write_file("set/bad.mps", "ROWS\n N"), write_lp_file("set/c.lp", 2)
    status, out, _ = cli("bench", "set", "--repeats", 1, "--out", "out")
    assert status == 1
    assert "bad.mps" in normalize_whitespace(out)
    assert list(Results("out").trials.status) == ["optimal", "error", "optimal"]
    status, out, err = cli("bench", "set/a.lp", "set/bad.mps", "--out", "other")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "bad.mps" in err
    assert not Path("other").exists()


def test_a_script_runs_once_and_not_in_the_callers_process():
    write_file("plan.py", "import os\nprint(os.getpid(), file=open('runs', 'a'))\n" + SCRIPT)
    results = benchmark("plan.py", {"mine": make_model(3)}, repeats=1)
    assert list(results.summary.agrees) == [True] * 3
    (process,) = Path("runs").read_text().split()
    assert int(process) != os.getpid()


def test_parameter_values_that_look_alike_are_all_run():
    problem = Problem("p", instance=lambda shape=abs, n=1: shape(n))
    problem.formulation(make_model, name="model")
    shapes = [lambda n: n, lambda n: 2 * n, lambda n: 3 * n]
    assert solve_targets(problem, params={"shape": [*shapes, shapes[0]], "n": [5, "5", 5.0]}) == {
        ("p", "p-model", "shape=lambda, n=5"): 5,
        ("p", "p-model", "shape=lambda #2, n=5"): 10,
        ("p", "p-model", "shape=lambda #3, n=5"): 15,
    }


def test_an_edit_during_a_run_changes_neither_the_code_nor_its_path():
    write_file("work/need.txt", "6")
    write_file(
        "work/reader.py",
        "import pathlib\nneed = float(pathlib.Path(__file__).with_name('need.txt').read_text())\n",
    )
    extra = "import reader, pathlib\ntoy = Problem('toy', lambda: reader.need)\ntoy.formulation(plain)\n"
    models = write_toy_script(
        extra + "assert pathlib.Path(__file__).with_name('need.txt').exists()\n", "work/models.py"
    )
    (job,) = make_plan(make_study([models], {})).jobs
    write_file("work/reader.py", "broken("), write_file(models, "broken(")
    fresh_source = replace(job.source, identity=None)  # as in a new process
    case = Case.from_job(replace(job, source=fresh_source))
    assert case.verify(case.load()()).value == 6
