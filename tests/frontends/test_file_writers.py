"""A file from any writer has the optimum of the model that was written."""

import pytest

from formulations.frontends.files.reader import read_model
from tests.frontends.file_writers import WRITERS, compute_optimum, generate_program

# Both senses, as an LP and as a MILP.
SEEDS = range(4)


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_written_file_has_the_optimum_of_its_model(writer, suffix):
    for seed in SEEDS:
        path = f"seed{seed}{suffix}"
        expected = compute_optimum(WRITERS[writer](*generate_program(seed), path))
        assert compute_optimum(read_model(path).program) == pytest.approx(expected, abs=1e-5), path
