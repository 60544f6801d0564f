import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from formulations import InputError, Results, benchmark
from formulations.study.plan import Job
from tests.support import COMMAND, wait_until, write_lp_file, write_toy_script

distributed = pytest.importorskip("distributed")

COMPARED_COLUMNS = [
    "problem",
    "formulation",
    "solver",
    "instance",
    "seed",
    "repeat",
    "nonzeros",
    "status",
    "objective",
]
STUDY = {"seeds": [0, 1, 2, 3], "repeats": 2}
# Each build leaves the process id of its worker, and waits while the file `hold` exists.
MARKED_FORMULATION = """
    from helper import MARKS
    import os, time

    @toy.formulation
    def marked(need):
        (MARKS / f"{need:g}-{os.getppid()}").touch()
        while (MARKS / "hold").exists():
            time.sleep(0.01)
        return plain(need)
"""


@contextmanager
def start_cluster(working_directory):
    """A real scheduler and two worker processes, by process id, in a directory without the model file."""
    options = {"n_workers": 0, "host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(**options) as scheduler,
        distributed.Client(scheduler, set_as_default=False) as client,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--host=127.0.0.1", "--no-nanny", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        workers = [
            subprocess.Popen(command, cwd=working_directory, stderr=subprocess.DEVNULL) for _ in range(2)
        ]
        try:
            client.wait_for_workers(2, timeout=60)
            yield client, {worker.pid: worker for worker in workers}
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.fixture
def cluster(tmp_path_factory):
    """For a test that breaks it."""
    with start_cluster(tmp_path_factory.mktemp("elsewhere")) as found:
        yield found


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with start_cluster(tmp_path_factory.mktemp("elsewhere")) as (client, _):
        yield client


def list_trial_rows(results):
    return sorted(results.trials[COMPARED_COLUMNS].itertuples(index=False))


def test_a_cluster_that_loses_a_worker_gives_the_same_trials_as_a_local_run(cluster):
    client, workers = cluster
    marks = Path("marks").resolve()
    marks.mkdir()
    Path("code").mkdir()
    Path("code/helper.py").write_text(f"import pathlib\nMARKS = pathlib.Path({str(marks)!r})\n")
    models = write_toy_script(MARKED_FORMULATION, "code/models.py")
    local = benchmark(models, **STUDY)
    shutil.rmtree(marks)
    marks.mkdir()
    (marks / "hold").touch()
    with ThreadPoolExecutor() as thread:
        running = thread.submit(benchmark, models, scheduler=client.scheduler.address, **STUDY)
        try:
            wait_until(lambda: len(list(marks.glob("*-*"))) == 2 or running.done())
            shutil.rmtree("code")  # from here on, a new builder has only what was sent to it
            assert {int(mark.name.partition("-")[2]) for mark in marks.glob("*-*")} == set(workers)
            next(iter(workers.values())).kill()
        finally:
            (marks / "hold").unlink()
        results = running.result(timeout=120)
    assert list_trial_rows(results) == list_trial_rows(local)
    assert results.trials.verified.all()
    assert results.trials.host.all()


def test_a_lost_scheduler_is_named_and_the_finished_trials_stay(cluster, monkeypatch):
    monkeypatch.setattr("formulations.runner.dask_executor.CONNECT_TIMEOUT_S", 2)
    client, _ = cluster
    trials = Path("out/trials.csv")
    study = {"m": 20, "n": 2, "repeats": 500, "out": "out", "scheduler": client.scheduler.address}
    with ThreadPoolExecutor() as thread:
        running = thread.submit(benchmark, "lad", **study)
        wait_until(lambda: (trials.exists() and trials.read_bytes().count(b"\n") > 3) or running.done())
        client.cluster.close()
        with pytest.raises(InputError, match="Lost the Dask scheduler"):
            running.result(timeout=60)
    assert Results("out").trials.verified.sum() >= 3


def test_the_command_runs_on_a_cluster_and_refuses_a_bad_option(client):
    command = [*COMMAND, "bench", "lad", "-m", "9", "-n", "1", "--scheduler", client.scheduler.address]
    assert "4 of 4 verified" in subprocess.run(command, capture_output=True, text=True).stdout
    refused = subprocess.run([*command, "--solver", "highs:presolve=maybe"], capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)


def test_a_race_on_a_cluster_starts_with_the_smallest_model(client):
    results = benchmark("lad", m=9, n=1, repeats=1, race=True, scheduler=client)
    assert results.ok
    assert list(results.trials.rows + results.trials["columns"]) == [10, 28, 28, 46]


def test_model_files_are_sent_to_workers_that_cannot_see_them(client, monkeypatch):
    write_lp_file("set/a.lp", 1)
    embed_files = Job.embed_files

    def embed_and_delete(job):
        sent = embed_files(job)
        shutil.rmtree("set")
        return sent

    monkeypatch.setattr(Job, "embed_files", embed_and_delete)
    assert list(benchmark("set", repeats=1, scheduler=client).trials.objective) == [1]


def test_a_malformed_address_is_refused(cli):
    status, _, err = cli("bench", "--scheduler", "carrier-pigeon://127.0.0.1")
    assert status == 2
    assert "Cannot reach a Dask scheduler" in err


def test_a_client_and_resuming(client):
    study = {"m": [20, 30], "n": 2, "repeats": 1, "out": "out", "scheduler": client}
    expected = list_trial_rows(benchmark("lad", **study))
    trials = Path("out/trials.csv")
    trials.write_bytes(b"".join(trials.read_bytes().splitlines(keepends=True)[:4]))
    assert list_trial_rows(benchmark("lad", **study)) == expected
    assert client.status == "running"
