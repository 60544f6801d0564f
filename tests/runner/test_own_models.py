from pathlib import Path

import numpy as np
import pyomo.environ as pyo
import pytest

from formulations import Dataset, InputError, Problem, Results, benchmark, dot, lad
from tests.runner.fakes import RootOnlySolver, SeedReportingSolver
from tests.support import FACILITY_EXAMPLE, normalize_whitespace, write_toy_script


def test_faults_in_a_model_file_name_their_line_and_affect_no_other_formulation():
    models = write_toy_script("""
        @toy.formulation
        def typo(need):
            return {}["depot"]

        @toy.formulation
        def nonlinear(need):
            model = plain(need)
            model.circle = pyo.Constraint(expr=model.x**2 <= 9)
            return model

        @toy.formulation
        def no_objective(need):
            model = plain(need)
            model.cost.deactivate()
            return model
    """)
    results = benchmark(models, repeats=1)
    assert list(results.trials.status) == ["optimal", "error", "error", "error"]
    line = Path(models).read_text().splitlines().index('    return {}["depot"]') + 1
    _, typo, nonlinear, no_objective = results.trials.message
    assert typo == f"models.py, line {line}: KeyError: 'depot'"
    assert "circle" in nonlinear
    assert "no active objective" in no_objective
    assert not results.ok


@pytest.mark.parametrize(
    ("extra", "message"),
    [("def broken(:\n", r"models.py, line \d+: SyntaxError"), ("import not_there\n", "line .*not_there")],
)
def test_a_file_that_cannot_load_is_refused(extra, message):
    with pytest.raises(InputError, match=message):
        benchmark(write_toy_script(extra))
    assert not Path("results").exists()


def test_a_model_file_that_benchmarks_itself_does_not_recurse():
    models = write_toy_script("import formulations\nformulations.benchmark(__file__)\n")
    with pytest.raises(InputError, match=r"models.py, line \d+: Loading this file starts a benchmark"):
        benchmark(models)


def test_a_factory_that_changes_its_data_affects_no_other():
    models = write_toy_script("""
        toy = Problem("toy", instance=lambda: [1, 2, 3], check=lambda needs, model: needs[-1])

        @toy.formulation
        def first(needs):
            return plain(needs.pop())

        @toy.formulation
        def second(needs):
            return plain(needs.pop())
    """)
    results = benchmark(models, repeats=1)
    assert list(results.trials.objective) == [3, 3]
    assert results.ok


def test_a_wrong_formulation_is_reported_first_and_nothing_is_ranked(cli):
    models = write_toy_script("""
        @toy.formulation
        def wrong(need):
            return plain(need + 1)
    """)
    status, out, _ = cli("bench", models, "--repeats", 1, "--out", "out")
    assert status == 1
    assert normalize_whitespace(out).startswith(
        "The formulations of toy disagree on default: 4 from toy-plain; 5 from toy-wrong."
    )
    assert "fastest" not in out + Path("out/summary.csv").read_text()


def test_a_formulation_that_is_infeasible_disagrees_with_one_that_is_not():
    models = write_toy_script("""
        @toy.formulation
        def tight(need):
            model = plain(need)
            model.little = pyo.Constraint(expr=model.x + model.y <= 1)
            return model
    """)
    results = benchmark(models, repeats=1)
    assert list(results.trials.status) == ["optimal", "infeasible"]
    assert "4 from toy-plain; infeasible from toy-tight" in normalize_whitespace(repr(results))
    assert not results.ok


def test_parameters_take_their_types_and_files_import_sibling_modules(cli):
    Path("work").mkdir()
    Path("work/reader.py").write_text("def read(path):\n    return float(path.read_text())\n")
    for name, need in (("a.txt", 3), ("b.txt", 30)):
        Path(name).write_text(str(need))
    write_toy_script(
        """
        from pathlib import Path
        from reader import read

        def from_file(path: Path, copies=1, halve: bool = False):
            return read(path) * len(range(copies)) / (2 if halve else 1)

        toy = Problem("toy", instance=from_file)
        toy.formulation(plain)
        """,
        "work/models.py",
    )
    options = ["--param=path=a.txt,b.txt", "--param=copies=1,4", "--param=halve=false", "--repeats=1"]
    assert cli("bench", "work/models.py", *options, "--out", "out")[0] == 0
    trials = Results("out").trials
    assert list(zip(trials.path, trials.copies, trials.objective, strict=True)) == [
        ("a.txt", 1, 3),
        ("a.txt", 4, 12),
        ("b.txt", 1, 30),
        ("b.txt", 4, 120),
    ]


def test_a_ninth_formulation_runs_with_the_built_in_ones():
    Path("ninth.py").write_text(
        "from formulations import lad\n"
        "@lad.problem.formulation\n"
        "def boxed(data):\n"
        "    model = lad.splitting(data)\n"
        "    model.beta.setlb(-100)\n"
        "    return model\n"
    )
    trials = benchmark("ninth.py", m=20, n=2, repeats=1).trials
    assert list(trials.formulation) == [*lad.problem.formulations, "lad-boxed"]
    assert trials.verified.all()


def test_a_problem_made_in_a_notebook_and_a_sweep():
    problem = Problem("cover", instance=lambda seed, rows=3: np.arange(1.0, rows + 1) + seed)

    @problem.formulation
    def bounds(needs):
        model = pyo.ConcreteModel()
        model.x = pyo.Var(range(len(needs)), bounds=lambda _, j: (needs[j], None))
        model.cost = pyo.Objective(expr=dot(needs, model.x) + 0.5)
        return model

    results = benchmark(problem, params={"rows": [2, 3]}, seeds=[0, 1], repeats=1)
    assert list(results.trials.objective) == [5.5, 13.5, 14.5, 29.5]
    assert list(results.summary.param_rows) == [2, 3]


def test_arrays_as_data():
    data = Dataset(np.ones((5, 1)), [1, 2, 3, 4, 50])
    assert list(benchmark(data=data, repeats=1).trials.objective) == pytest.approx([51] * 4 + [24.5] * 4)


def test_shuffling_gives_each_repeat_its_own_order_and_the_same_answer():
    study = {"m": 100, "n": 5, "solvers": SeedReportingSolver()}
    plain, shuffled = (benchmark("lad-dual", **study, repeats=5, shuffle=on).trials for on in (None, True))
    assert (plain.message.nunique(), shuffled.message.nunique()) == (1, 5)
    assert shuffled.verified.all()
    assert list(shuffled.objective) == pytest.approx(list(plain.objective))


def test_an_integer_model_gets_a_new_order_and_seed_by_default():
    study = {"params": {"customers": 6, "sites": 5}, "solvers": SeedReportingSolver(), "repeats": 4}
    shuffled, unshuffled = (
        benchmark(FACILITY_EXAMPLE, "facility-aggregated", **study, shuffle=on) for on in (None, False)
    )
    assert shuffled.trials.message.str.partition(";")[[0, 2]].nunique().tolist() == [4, 4]
    assert unshuffled.trials.message.nunique() == 1
    assert "may be performance variability" in normalize_whitespace(repr(unshuffled))


def test_the_larger_facility_model_has_the_tighter_bound():
    results = benchmark(FACILITY_EXAMPLE, params={"customers": 20, "sites": 8}, repeats=1)
    weak, strong = results.trials.itertuples()
    assert results.ok
    assert weak.nonzeros < strong.nonzeros
    assert weak.relaxation < 0.9 * strong.relaxation
    assert strong.relaxation <= strong.objective + 1e-6
    assert weak.gap <= 1e-4
    assert weak.nodes >= 0
    assert "formulation relaxation gap" in normalize_whitespace(repr(results))


def test_hard_models_keep_their_best_solutions_and_are_ordered_by_gap():
    Path("hard.py").write_text(
        "import numpy as np, pyomo.environ as pyo\n"
        "from formulations import Problem, dot\n"
        "hard = Problem('hard', instance=lambda: np.random.default_rng(0).integers(20, 100, (10, 80)))\n"
        "def pack(weights, order):\n"
        "    model = pyo.ConcreteModel()\n"
        "    model.x = pyo.Var(range(80), domain=pyo.Binary)\n"
        "    model.fits = pyo.Constraint(order, rule=lambda m, i: dot(weights[i], m.x) <= 1500.5)\n"
        "    model.value = pyo.Objective(expr=dot(weights.mean(0), model.x) + 1000, sense=pyo.maximize)\n"
        "    return model\n"
        "@hard.formulation\n"
        "def up(weights): return pack(weights, range(10))\n"
        "@hard.formulation\n"
        "def down(weights): return pack(weights, range(9, -1, -1))\n"
    )
    results = benchmark("hard.py", solvers=RootOnlySolver())
    summary = results.summary
    assert results.ok
    assert (list(summary.status), list(summary.trials)) == (["time_limit"] * 2, [1, 1])
    assert summary.verified.all()
    assert (summary.objective < summary.bound).all()
    assert list(summary.relaxation) == pytest.approx([2500.5] * 2)
    assert summary.gap.is_monotonic_increasing
    assert f"{summary.formulation[0]} left the smallest gap" in normalize_whitespace(repr(results))
