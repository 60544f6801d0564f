"""`formulations fit`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from formulations import InputError
from formulations.cli.fit import fit

DATA = Path(__file__).parents[2] / "data"
STACKLOSS = (DATA / "stackloss.csv", "--target", "stackloss")
ENGEL = (DATA / "engel.csv", "--target", "foodexp")


def run_fit(*arguments):
    result = CliRunner().invoke(fit, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_json():
    found = json.loads(run_fit(*STACKLOSS, "--json").stdout)
    names = ("airflow", "watertemp", "acidconc")
    values, errors = (0.83188406, 0.57391304, -0.06086957), (0.1269327, 0.3417930, 0.06041233)
    t = 2.109816  # Of Student's distribution with 17 degrees of freedom.
    assert found == {
        "loss": "lad",
        "quantile": 0.5,
        "objective": pytest.approx(42.08115942),
        "intercept": pytest.approx(-39.68985507),
        "coefficients": pytest.approx(dict(zip(names, values, strict=True))),
        "intercept_standard_error": pytest.approx(7.141627),
        "standard_errors": pytest.approx(dict(zip(names, errors, strict=True))),
        "intercept_interval": pytest.approx([-54.75737, -24.62234]),
        "intervals": {
            name: pytest.approx([v - t * e, v + t * e], abs=1e-6)
            for name, v, e in zip(names, values, errors, strict=True)
        },
        "dropped_features": [],
        "references": {},
        "rows": 21,
        "notes": [],
    }


@pytest.mark.parametrize("given", [("--quantile", 0.9, "--quantile", 0.5), ("--quantile", "0.9, 0.5")])
def test_several_quantiles(given):
    found = json.loads(run_fit(*ENGEL, *given, "--json").stdout)
    assert [(one["quantile"], one["standard_errors"]["income"]) for one in found] == [
        (0.9, pytest.approx(0.02849072)),
        (0.5, pytest.approx(0.02827721)),
    ]
    printed = run_fit(*ENGEL, *given, "--plot", "path.svg").stdout
    assert printed.index("quantile 0.9") < printed.index("0.02849") < printed.index("quantile 0.5")
    assert "95% interval" in Path("path.svg").read_text(encoding="utf-8")


def test_factors_show_their_reference_and_ties_give_no_number():
    rows = [
        f"{region},{stars + (region == 'West')}" for region in ("West", "East") for stars in (1, 2, 2, 2, 3)
    ]
    Path("stars.csv").write_text("\n".join(["region,stars", *rows * 40]))
    arguments = ("stars.csv", "--target", "stars")
    printed = run_fit(*arguments).stdout
    assert "region: each level is compared with East" in printed
    assert "No standard errors: too many rows tie" in printed
    assert "std. error" not in printed
    found = json.loads(run_fit(*arguments, "--json").stdout)
    assert (found["standard_errors"], found["references"]) == ({"region[West]": None}, {"region": "East"})
    levels = json.loads(run_fit(*arguments, "--no-intercept", "--json").stdout)["coefficients"]
    assert levels == pytest.approx({"region[East]": 2, "region[West]": 3})


@pytest.mark.parametrize("loss", ["lad", "chebyshev"])
def test_a_dependent_column_is_named(loss):
    Path("sizes.csv").write_text("metres,feet,y\n" + "".join(f"{x},{x / 0.3048},{x**2}\n" for x in range(9)))
    arguments = ("sizes.csv", "--target", "y", "--loss", loss)
    assert "Dropped feet (coefficient 0)" in run_fit(*arguments).stdout
    record = json.loads(run_fit(*arguments, "--json").stdout)
    assert (record["dropped_features"], record["standard_errors"]["feet"]) == (["feet"], None)


def test_the_other_losses():
    minimax = json.loads(run_fit(*STACKLOSS, "--loss", "chebyshev", "--json").stdout)
    assert (minimax["loss"], minimax["objective"]) == ("chebyshev", pytest.approx(4.743620607))
    upper = json.loads(run_fit(*ENGEL, "--quantile", 0.75, "--json").stdout)
    assert (upper["loss"], upper["intercept"]) == ("quantile", pytest.approx(62.39648, rel=2e-6))


@pytest.mark.parametrize("intercept", [True, False])
def test_the_table_includes_least_squares(intercept):
    lines = run_fit(*STACKLOSS, "--intercept" if intercept else "--no-intercept").stdout.splitlines()
    values = np.loadtxt(STACKLOSS[0], delimiter=",", skiprows=1)
    A = np.column_stack([np.ones((21, int(intercept))), values[:, 1:]])
    assert lines[2].split() == ["LAD", "std.", "error", "95%", "from", "to", "least", "squares"]
    assert [float(line.split()[-1]) for line in lines[4 : 4 + A.shape[1]]] == pytest.approx(
        np.linalg.lstsq(A, values[:, 0])[0]
    )
    ours, theirs = map(float, lines[5 + A.shape[1]].split()[-2:])
    assert ours < theirs


def test_dropped_rows_are_counted_outside_the_json(tmp_path):
    path = tmp_path / "gaps.csv"
    path.write_text("x,note,y\n1,a,3\n2,b,\n3,c,7\n4,d,9\n")
    result = run_fit(path, "--target", "y", "--features", "x", "--drop-missing", "--json")
    assert json.loads(result.stdout)["coefficients"] == {"x": pytest.approx(2)}
    assert result.stderr == "Dropped 1 of 4 rows.\n"


def test_column_names_stay_text(tmp_path):
    path, plot = tmp_path / "names.csv", tmp_path / "fit.svg"
    path.write_text("[red]a\x1b[2J,$\\notmath$ 価格\n1,3\n2,5\n3,8\n", encoding="utf-8")
    printed = run_fit(path, "--target", "$\\notmath$ 価格", "--plot", plot).stdout
    assert "[red]a\\x1b[2J" in printed
    assert "$\\notmath$" in plot.read_text(encoding="utf-8")


@pytest.mark.parametrize(("name", "start"), [("fit.PNG", b"\x89PNG"), ("fit.pdf", b"%PDF")])
def test_plot_formats(tmp_path, name, start):
    run_fit(*STACKLOSS, "--plot", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("fit.xyz", "unknown format"),
        ("missing/fit.png", "no directory"),
        ("directory.png", "cannot be written"),
    ],
)
def test_an_invalid_plot_path_is_rejected_before_the_table_is_read(tmp_path, name, message):
    (tmp_path / "directory.png").mkdir()
    with pytest.raises(InputError, match=message):
        run_fit(tmp_path / "absent.csv", "--target", "y", "--plot", tmp_path / name)


def test_the_plot_never_replaces_the_input(tmp_path):
    path, link = tmp_path / "table.csv", tmp_path / "fit.png"
    path.write_text("x,y\n1,2\n2,3\n")
    link.hardlink_to(path)
    with pytest.raises(InputError, match="input file"):
        run_fit(path, "--target", "y", "--plot", link)
    assert path.read_text() == "x,y\n1,2\n2,3\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (STACKLOSS[:1], "--target"),
        ((*STACKLOSS, "--quantile", 1), "below 1"),
        ((*STACKLOSS, "--quantile", "nan"), "below 1"),
        ((*STACKLOSS, "--quantile", "0,5"), "below 1"),
        ((*STACKLOSS, "--quantile", "90%"), "numbers such as 0.9"),
        ((*STACKLOSS, "--quantile", 0.5, "--loss", "chebyshev"), "does not go with"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        run_fit(*arguments)


def test_the_command_loads_no_heavy_library_that_it_does_not_need():
    code = """
import sys
from formulations.cli.fit import fit
assert "numpy" not in sys.modules
fit(sys.argv[1:], standalone_mode=False)
assert not {"sklearn", "pyomo", "matplotlib", "highspy"} & set(sys.modules)
"""
    assert b"42.081159" in subprocess.check_output([sys.executable, "-c", code, *STACKLOSS])
