from dataclasses import dataclass
from pathlib import Path

import pytest

from formulations import InputError, benchmark, redaction
from formulations.redaction import redact_argument, redact_text, redact_value
from formulations.solvers.highs import Highs
from tests.support import write_toy_script


@pytest.fixture(autouse=True)
def isolate_registered_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_registered_secrets", set())


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("gurobi:WorkerPassword=a b$c,Threads=2", "gurobi:WorkerPassword=***,Threads=2"),
        (
            "--solver=gurobi:Seed=1,wlssecret = x,CSAPIAccessID=y",
            "--solver=gurobi:Seed=1,wlssecret = ***,CSAPIAccessID=***",
        ),
        ("api_key=one,two", "api_key=***"),
        ("tokens=1,2", "tokens=1,2"),
        ("secretaries=3,token_count=9", "secretaries=3,token_count=9"),
        ("day.json --api-key dummy", "day.json --api-key ***"),
        (
            "url=pg://ann:p@s/s@db.invalid/x,pg://dummy@db.invalid",
            "url=pg://***@db.invalid/x,pg://***@db.invalid",
        ),
        ("/home/Ann Lee/acme/models.py", "models.py"),
        ("path=/srv/a.json,/srv/b.json", "path=a.json,b.json"),
        (r"--out=C:\Users\ann\out", "--out=out"),
        ("scip:limits/gap=0.1", "scip:limits/gap=0.1"),
        ("tcp://127.0.0.1:8786", "tcp://127.0.0.1:8786"),
    ],
)
def test_arguments(typed, shown):
    assert redact_argument(typed) == shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("No such file: '/home/Ann Lee/acme/d.csv'", "No such file: 'd.csv'"),
        ("cannot open /srv/acme/d.csv: denied", "cannot open d.csv: denied"),
        (r"at C:\Users\ann\d.csv, line 2", "at d.csv, line 2"),
        (
            "pg://ann:pw@db.invalid refused password=a, twice",
            "pg://***@db.invalid refused password=***, twice",
        ),
        ("{'api_key': 'a b', 'n': 1}", "{'api_key': ***, 'n': 1}"),
        ("Set parameter LicenseID to value 123", "Set parameter LicenseID to value ***"),
        ("Unexpected token: End", "Unexpected token: End"),
        (
            "flow[a/b/c] is 1/2/3, see https://127.0.0.1/a/b",
            "flow[a/b/c] is 1/2/3, see https://127.0.0.1/a/b",
        ),
    ],
)
def test_sentences(text, shown):
    assert redact_text(text) == shown


@dataclass(frozen=True)
class SecretEchoingSolver:
    name: str = "leaky:WorkerPassword=hunter2"

    def describe(self, settings):
        return {
            "version": "1",
            "WorkerPassword": "hunter2",
            "token": "swordfish",
            "home": str(Path.cwd() / "x"),
        }

    def load(self, program, settings):
        print("Set parameter WorkerPassword to value hunter2, with swordfish in", Path.cwd() / "log")
        if program.row_lower[0] > 4:
            raise RuntimeError(f"hunter2 was refused by {Path.cwd()}/licence")
        return Highs().load(program, settings)


def assert_absent_from_files(directory, *words):
    files = [path for path in directory.rglob("*") if path.is_file()]
    assert len(files) > 5
    assert [(path.name, word) for path in files for word in words if word.encode() in path.read_bytes()] == []
    assert [path.name for path in files for word in words if word in path.name] == []


def test_no_file_holds_a_solvers_secret():
    results = benchmark(write_toy_script(), solvers=SecretEchoingSolver(), seeds=[0, 1], repeats=1, logs=True)
    assert "*** was refused by licence" in results.records[1].message
    assert_absent_from_files(results.path, "hunter2", "swordfish", str(Path.cwd()))


def test_no_file_holds_an_absolute_path(cli, tmp_path):
    models = write_toy_script("""
        from pathlib import Path
        def read(path: Path, db_password="hunter2"):
            return float(path.read_text())
        toy = Problem("toy", instance=read)
        toy.formulation(plain)
        toy.formulation(lambda need: open(Path("gone.csv").absolute()), name="lost")
    """)
    Path("need.txt").write_text("3")
    cli(
        "bench",
        tmp_path / models,
        "--param",
        f"path={tmp_path}/need.txt",
        "--repeats",
        1,
        "--out",
        tmp_path / "out",
    )
    assert "'gone.csv'" in Path("out/trials.csv").read_text()
    assert_absent_from_files(Path("out"), "hunter2", tmp_path.parent.name)


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("license_id", 8675309, "***"),
        ("database", {"host": "h", "password": 1234}, "***"),
        ("use_password", True, True),
        ("sizes", {"m": 5}, {"m": 5}),
    ],
)
def test_values(key, value, expected):
    assert redact_value(key, value) == expected


def test_registered_secret_is_redacted_in_each_escaped_form():
    redaction.register_secrets(
        *redaction.find_secrets("", {"pwd": "a\\b c", "token": "a\\b cd", "dsn": "pwd=wxyz;n=1"})
    )
    assert (
        redact_text(r"a\b c, 'a\\b c', a%5Cb%20c, a%5Cb+c, a\b cd, wxyz") == "***, '***', ***, ***, ***, ***"
    )


SECRET_MODELS = """
    def connect(license_id: int = 0, pin_token: int = 5550123, url: str = "", login={"pwd": "dummy  three"}):
        if license_id == 8675310:
            raise ConnectionError(f"refused {license_id} {pin_token} {url.split(':')[2][:8]} {login['pwd']}")
        return license_id % 10
    toy = Problem("toy", instance=connect)
    toy.formulation(plain)
"""
URL = "pg://ann:dummytwo@db.invalid/x"
SECRETS = ("8675309", "8675310", "5550123", "dummytwo", "dummy")


def test_bench_stores_and_prints_no_secret_parameter(cli):
    parameters = ["--param", "license_id=8675309,8675310", "--param", f"url={URL}"]
    _, stdout, stderr = cli(
        "bench", write_toy_script(SECRET_MODELS), *parameters, "--repeats", 1, "--logs", "--out", "out"
    )
    assert "ConnectionError: refused *** *** *** ***" in Path("out/trials.csv").read_text()
    assert "license_id=*** #2, url=pg://***@db.invalid/x" in Path("out/trials.csv").read_text()
    assert list(Path("out/logs").iterdir())
    assert_absent_from_files(Path("out"), *SECRETS, "dict-")
    assert [secret for secret in SECRETS if secret in stdout + stderr] == []


@pytest.mark.parametrize(
    ("command", "license_id", "expected"),
    [
        ("solve", "8675310", "refused *** *** *** ***"),
        ("tune", "8675310", "refused *** *** *** ***"),
        ("solve", "dummy", "license_id must be an integer, not '***'"),
    ],
)
def test_error_messages_quote_no_secret(cli, command, license_id, expected):
    parameters = ["--param", f"license_id={license_id}", "--param", f"url={URL}"]
    status, _, stderr = cli(command, write_toy_script(SECRET_MODELS), *parameters)
    assert status != 0
    assert expected in stderr


def test_resume_distinguishes_secrets_by_the_models_that_they_build():
    def run_benchmark(*license_ids):
        return benchmark(
            write_toy_script(SECRET_MODELS), params={"license_id": license_ids}, repeats=1, out="out"
        )

    assert [trial.objective for trial in run_benchmark(7770001, 7770002).records] == [1, 2]
    with pytest.raises(
        InputError, match=r'"license_id=\*\*\* #2" is not the one that the stored trials timed'
    ):
        run_benchmark(8880001, 7770003)  # the first is a rotated secret, which builds the same model
