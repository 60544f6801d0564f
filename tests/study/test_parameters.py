"""Annotations that name a TYPE_CHECKING-only import, deferred or as text."""

import runpy
from pathlib import Path

import pytest

from formulations import Case
from formulations.study.parameters import InstanceSignature

SCRIPT = """
from typing import TYPE_CHECKING
import pyomo.environ as pyo
from formulations import Problem

if TYPE_CHECKING:
    from decimal import Decimal
    import pandas as pd

def make_instance(demand: float, table: pd.DataFrame | None = None, factor: Decimal = 2) -> pd.Series:
    return demand * factor

problem = Problem("supply", instance=make_instance)

@problem.formulation
def build_model(data: pd.Series) -> pyo.ConcreteModel:
    model = pyo.ConcreteModel()
    model.x = pyo.Var(bounds=(data, None))
    model.cost = pyo.Objective(expr=model.x)
    return model
"""


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_unresolved_annotations_leave_the_other_types_intact(header):
    Path("supply.py").write_text(header + SCRIPT)
    objects = runpy.run_path("supply.py")
    assert InstanceSignature.from_function(objects["make_instance"]).types["demand"] is float
    for target in ("supply.py", objects["problem"]):  # the second is pickled by value, as from a notebook
        assert Case.of(target, params={"demand": "3", "factor": "5"}).program.col_lower.tolist() == [15]
