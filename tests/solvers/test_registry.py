import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from formulations import InputError, Results, benchmark
from formulations.rewrites.recipe import resolve_recipe
from formulations.solvers import Settings
from tests.support import COMMAND

PLUGIN = """\
from formulations.rewrites.recipe import resolve_recipe

class Tiny:
    def __init__(self, name, options):
        self.name, self.options = name, options

    def describe(self, settings):
        return {"version": "9.9", **self.options}

    def load(self, program, settings):
        return resolve_recipe("highs-ipx").load(program, settings)
"""


def install_plugin(target):
    """Build a wheel by hand, so that the test needs no network."""
    info = "tiny_solver-1.0.dist-info"
    files = {
        "tiny_solver.py": PLUGIN,
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: tiny-solver\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[formulations.solvers]\ntiny = tiny_solver:Tiny\n",
        f"{info}/RECORD": "",
    }
    with ZipFile("tiny_solver-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--target", target]
    subprocess.run([*pip, wheel.filename], check=True)


def test_an_installed_package_adds_a_solver():
    install_plugin("site")
    environment = os.environ | {"PYTHONPATH": str(Path("site").resolve())}
    arguments = ["bench", "lad", "-m20", "-n2", "--repeats=1", "--solver=tiny:care=3", "--out=out"]
    subprocess.run([*COMMAND, *arguments], env=environment, check=True)
    results = Results("out")
    assert list(results.trials.verified) == [True] * 4
    assert results.run.solvers == {"tiny:care=3": {"version": "9.9", "care": 3}}


def test_two_option_sets_are_two_columns_and_take_effect():
    solvers = ["highs:simplex_strategy=1", "highs:simplex_strategy=4"]
    summary = benchmark("lad-dual", m=200, n=5, repeats=1, solvers=solvers).summary
    assert list(summary.solver) == solvers
    assert summary.iterations.nunique() == 2


@pytest.mark.parametrize(
    ("spec", "message"),
    [("higs", 'Did you mean "highs"'), ("highs:presolve", "KEY=VALUE"), (object(), "not a solver")],
)
def test_a_wrong_name_is_explained(spec, message):
    with pytest.raises(InputError, match=message):
        resolve_recipe(spec)


def test_a_missing_solver_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "clarabel", None)
    with pytest.raises(InputError, match="pip install clarabel"):
        resolve_recipe("clarabel").describe(Settings())
    process = subprocess.run(
        [*COMMAND, "bench", "--dry-run", "--solver", "glpk"],
        env=os.environ | {"PATH": "empty"},
        capture_output=True,
        text=True,
    )
    assert (process.returncode, process.stdout) == (2, "")
    assert "apt install glpk-utils" in process.stderr
