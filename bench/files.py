"""The time from a model file to a loaded solver, against HiGHS's own readModel. Exits with 1 on a miss.

Run it on an idle machine: python bench/files.py
"""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import highspy
import numpy as np
from reporting import Measurement, report_measurements

NONZEROS_PER_COLUMN = 10
# Each script runs in a new process, as a trial does, and is timed after its imports.
OUR_SCRIPT = """
from formulations.frontends.files import reader
from formulations.frontends.files.reader import read_model
from formulations.solvers import Settings
from formulations.solvers.highs import Highs
start = time.perf_counter()
Highs().load(read_model(sys.argv[1]).program, Settings())
"""
BASELINE_SCRIPT = """
import highspy
highs = highspy.Highs()
highs.silent()
start = time.perf_counter()
assert highs.readModel(sys.argv[1]) == highspy.HighsStatus.kOk
"""


def write_random_model(path, nonzero_count):
    column_count = nonzero_count // NONZEROS_PER_COLUMN
    row_count = column_count // 10
    rng, highs, lp = np.random.default_rng(0), highspy.Highs(), highspy.HighsLp()
    highs.silent()
    lp.num_row_, lp.num_col_, lp.col_cost_ = row_count, column_count, rng.random(column_count)
    lp.col_lower_, lp.col_upper_ = np.zeros(column_count), np.ones(column_count)
    lp.row_lower_, lp.row_upper_ = np.full(row_count, 0.1), np.full(row_count, np.inf)
    band_height = row_count // NONZEROS_PER_COLUMN  # a column has one entry in each band of rows
    offsets = rng.integers(band_height, size=(column_count, NONZEROS_PER_COLUMN))
    lp.a_matrix_.start_ = np.arange(column_count + 1) * NONZEROS_PER_COLUMN
    lp.a_matrix_.index_ = (offsets + band_height * np.arange(NONZEROS_PER_COLUMN)).ravel()
    lp.a_matrix_.value_ = rng.uniform(1, 2, nonzero_count).round(6)
    highs.passModel(lp)
    highs.writeModel(str(path))


def time_script(script, path):
    code = f"import sys, time\n{script}print(time.perf_counter() - start)"
    return float(subprocess.check_output([sys.executable, "-c", code, path]))


def measure_formats(directory):
    for file_format in ("mps", "lp"):
        path = directory / f"model.{file_format}"
        write_random_model(path, 10**6)
        pairs = [(time_script(OUR_SCRIPT, path), time_script(BASELINE_SCRIPT, path)) for _ in range(5)]
        seconds, baseline_seconds = map(median, zip(*pairs, strict=True))
        name, detail = f"{file_format}, 1e6 nonzeros", f"{seconds:.2f} s against {baseline_seconds:.2f} s"
        yield Measurement(f"{name}, over readModel", seconds / baseline_seconds, "<=", 1.5, detail)
        write_random_model(path, 10**7)
        large_seconds = median(time_script(OUR_SCRIPT, path) for _ in range(3))
        name, detail = f"{file_format}, 1e7 nonzeros", f"{large_seconds:.2f} s against {seconds:.2f} s"
        yield Measurement(f"{name}, over 1e6", large_seconds / seconds, "<=", 11, detail)
        path.unlink()


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        sys.exit(report_measurements(measure_formats(Path(temporary_directory))))
