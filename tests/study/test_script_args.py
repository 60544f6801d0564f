from pathlib import Path

import pytest

import formulations
from formulations.errors import InputError
from formulations.study.plan import make_plan
from formulations.study.settings import make_study
from formulations.study.targets import should_preload_pyomo

SCRIPT = """\
import sys
import pyomo.environ as pyo

model = pyo.ConcreteModel()
model.x = pyo.Var(bounds=(len(sys.argv[1]) + float(sys.argv[2]), None))
model.cost = pyo.Objective(expr=model.x)
"""


@pytest.fixture(autouse=True)
def _write_script(_use_temp_directory):
    Path("plan.py").write_text(SCRIPT)


def test_a_script_gets_its_arguments(cli):
    assert cli("solve", "plan.py", "--script-args", "'a b' -24")[1].split() == ["name,value", "x,-21.0"]
    assert formulations.solve("plan.py", script_args=["a b", 1]).objective == 4


def test_arguments_but_not_secrets_are_fingerprinted():
    def get_fingerprints(arguments):
        return make_plan(make_study(["plan.py"], {"script_args": arguments})).jobs[0].source.fingerprints

    assert get_fingerprints("a 1") != get_fingerprints("a 2")
    assert get_fingerprints("a 1 --password first-one") == get_fingerprints("a 1 --password second-one")


@pytest.mark.parametrize(
    ("target", "arguments", "message"),
    [
        ("plan.py", None, "line 5: IndexError: .* pass them with --script-args"),
        ("plan.py", "'a", "No closing quotation"),
        ("lad", "a", "needs a script"),
    ],
)
def test_invalid_arguments_are_refused(target, arguments, message):
    with pytest.raises(InputError, match=message):
        formulations.solve(target, script_args=arguments)


def test_pyomo_is_preloaded_only_for_targets_that_use_it():
    Path("other.py").write_text("import pulp")
    assert all(map(should_preload_pyomo, ([], ["lad-dual"], ["other.py", "plan.py"])))
    assert not should_preload_pyomo(["other.py", "a.mps", "missing.py"])
