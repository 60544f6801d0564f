import pytest

from formulations.study.plan import resolve_solvers
from formulations.study.settings import make_study

LOOSE_RECIPE = "tighten+highs:mip_rel_gap=0.01"


@pytest.mark.parametrize("command", ["bench", "tune"])
def test_a_gap_option_looser_than_the_study_is_refused(cli, command, tmp_path):
    status, _, err = cli(command, "lad-dual", "--solver", LOOSE_RECIPE)
    assert status == 2
    assert "--mip-gap 0.01" in err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("mip_gap", [0.01, 0.1])
def test_a_gap_option_within_the_study_is_accepted(mip_gap):
    assert list(resolve_solvers(make_study([], {"solvers": LOOSE_RECIPE, "mip_gap": mip_gap}))) == [
        LOOSE_RECIPE
    ]
