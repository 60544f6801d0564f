"""A benchmark's exit status follows its targets."""

import math

import pytest

from bench.reporting import Measurement, report_measurements


@pytest.mark.parametrize(
    ("value", "relation", "expected_status"),
    [(2, ">=", 0), (1.9, ">=", 1), (2, "<=", 0), (2.1, "<=", 1), (math.nan, ">=", 1), (math.nan, "<=", 1)],
)
def test_any_miss_sets_the_exit_status(capsys, value, relation, expected_status):
    measurements = [Measurement("ratio", value, relation, 2), Measurement("seconds", 1, "<=", 3, "of 5 runs")]
    assert report_measurements(measurements) == expected_status
    assert capsys.readouterr().out.splitlines() == [
        f"{('met   ', 'MISSED')[expected_status]} ratio: {value} (target {relation} 2)",
        "met    seconds: 1 (target <= 3) of 5 runs",
    ]
