"""The two regression examples print what their pages say."""

import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run_example(name, plot, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, str(plot)])
    results = runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    assert plot.read_bytes().startswith(b"\x89PNG")
    return results


def test_the_outlier_study_matches_gurobi_optimods(tmp_path, monkeypatch):
    errors = run_example("outliers.py", tmp_path / "plot.png", monkeypatch)["errors"].loc["test MAE"]
    assert list(errors["LAD"]) == pytest.approx([41.917, 41.816], abs=5e-4)
    assert list(errors["OLS"]) == pytest.approx([41.549, 44.985], abs=5e-4)


def test_the_minimax_error_alternates_nine_times(tmp_path, monkeypatch, capsys):
    run_example("minimax.py", tmp_path / "plot.png", monkeypatch)
    assert "peaks: + - + - + - + - +\n" in capsys.readouterr().out
