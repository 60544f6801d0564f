"""The readers of MPS and LP files, on small texts whose meaning is known."""

import bz2
import gzip
import random
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from formulations.errors import InfeasibleError, ModelError, UnsupportedError
from formulations.frontends.files import is_model_file, reader, strip_model_suffix, tokens
from formulations.frontends.files.reader import read_model
from formulations.solvers import Settings
from formulations.solvers.highs import Highs

INF = np.inf
# Both state: min x + 2y  s.t.  x + y >= 3,  x <= 2.
MPS = """\
NAME toy
ROWS
 N cost
 G need
COLUMNS
 x cost 1 need 1
 y cost 2 need 1
RHS
 rhs need 3
BOUNDS
 UP b x 2
ENDATA
"""
LP = "min\n cost: x + 2 y\nst\n need: x + y >= 3\nbounds\n x <= 2\nend\n"
FIXED_MPS = """\
NAME          toy
ROWS
 N  cost      $ a comment
 G  my need
COLUMNS
    my x      cost      1.5D+00
              my need   1.0            $ another comment
    open A    cost      -1.0           my need   0.5
RHS
    rhs 1     my need   3.0
BOUNDS
 BV b         open A
ENDATA
"""


def read_text(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_model(Path(name).resolve())


def solve_model(model):
    solution = Highs().load(model.program, Settings())()
    return model.program.evaluate_objective(solution.x), model.load_solution(solution.x, solution.duals)


def list_arrays(model):
    program = model.program
    vectors = program.cost, program.row_lower, program.row_upper, program.col_lower, program.col_upper
    return [array.tolist() for array in (*vectors, program.integer, program.matrix.toarray())]


def get_first_column(model):
    return model.program.col_lower[0], model.program.col_upper[0], model.program.integer[0]


def test_file_names():
    names = ["a.b.mps", "a.b.LP", "a.b.Mps.GZ", "directory.lp/a.b.lp.bz2"]
    assert all(is_model_file(name) and strip_model_suffix(name) == "a.b" for name in names)
    assert not any(map(is_model_file, ["a.py", "a.gz", "a.mps.txt", "help", ".lp", "a.lp/b"]))


@pytest.mark.parametrize(("suffix", "text"), [(".mps", MPS), (".lp", LP)], ids=["mps", "lp"])
@pytest.mark.parametrize(
    ("compression_suffix", "encode"),
    [
        ("", str.encode),
        ("", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")),
        ("", lambda text: text.replace("\n", "\r").encode()),
        ("", lambda text: text.replace(" ", "\t").rstrip().encode()),
        ("", lambda text: text.replace("\n ", "\n").encode()),
        ("", lambda text: text.replace(" y", "\u00a0y\u200b").encode()),
        ("", lambda text: text.replace(" y", "\u00a0y").encode("cp1252")),
        ("", lambda text: text.encode("utf-16")),
        ("", lambda text: gzip.compress(text.encode())),
        (".gz", str.encode),
        (".gz", lambda text: gzip.compress(text.encode())),
        (".bz2", lambda text: bz2.compress(text.encode("utf-8-sig"))),
    ],
)
def test_encodings_and_compression(suffix, text, compression_suffix, encode):
    for name in (f"toy{suffix}{compression_suffix}", f"Köln{suffix}{compression_suffix}".upper()):
        model = read_text(name, encode(text))
        assert solve_model(model) == (4, {"x": 2, "y": 1})
        assert model.names.rows == ["need"]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_a_non_ascii_name_late_in_the_file(encoding):
    text = "* a comment\n" * 20_000 + MPS.replace(" y ", " Köln ")
    assert read_text("a.mps", text.encode(encoding)).names.columns == ["x", "Köln"]


def test_fixed_format():
    assert solve_model(read_text("a.mps", FIXED_MPS)) == (2.75, {"my x": 2.5, "open A": 1})


@pytest.mark.parametrize(
    ("header", "number", "maximize", "cost"),
    [
        ("OBJSENSE\n    MAX", "2", True, 2),
        ("OBJSENSE MAXIMIZE", "2", True, 2),
        ("*SENSE:Maximize\nOBJSENSE\n MIN", "2", False, 2),
        ("*SENSE:Maximize", "2.000000000000e+00", True, 2),  # PuLP 3
        ("*SENSE:Maximize", "2.000000000000e-01", True, 0.2),
        ("*SENSE:Maximize", "-2.000000000000e0", True, 2),  # PuLP 4
        ("*SENSE:Maximize", "-2.000000000000e-1", True, 0.2),
        ("*SENSE:Minimize", "-2.000000000000e0", False, -2),
    ],
)
def test_mps_objective_sense(header, number, maximize, cost):
    program = read_text("a.mps", f"{header}\n{MPS}".replace("cost 2", f"cost {number}")).program
    assert (program.maximize, program.cost[1]) == (maximize, cost)


def test_objname_selects_the_objective():
    text = MPS.replace("ROWS", "OBJNAME\n cost\nROWS\n N other").replace("need 3", "need 3 cost -10")
    assert solve_model(read_text("a.mps", text))[0] == 14


@pytest.mark.parametrize(
    ("records", "is_marked", "expected"),
    [
        ("UP b x -2", False, (-INF, -2, False)),
        ("LO b x -5\n UP b x -2", False, (-5, -2, False)),
        ("UP x 1e30\n MI x", False, (-INF, INF, False)),
        ("FR b x\n UP b x 4", False, (-INF, 4, False)),
        ("FX b x 1\n BV b x", True, (1, 1, True)),
        ("BV x 1", False, (0, 1, True)),
        ("UI b x 7", False, (0, 7, True)),
        ("UP b y 7", True, (0, 1, True)),
        ("LO b x 2", True, (2, INF, True)),
    ],
)
def test_mps_bounds(records, is_marked, expected):
    text = MPS.replace("UP b x 2", records)
    text = text.replace("COLUMNS", "COLUMNS\n m 'MARKER' 'INTORG'") if is_marked else text
    assert get_first_column(read_text("a.mps", text)) == expected


@pytest.mark.parametrize(
    ("row_type", "width", "expected"),
    [("G", -2, (3, 5)), ("L", 2, (1, 3)), ("E", 2, (3, 5)), ("E", -2, (1, 3))],
)
def test_mps_ranges(row_type, width, expected):
    text = MPS.replace("G need", f"{row_type} need").replace("BOUNDS", f"RANGES\n need {width}\nBOUNDS")
    program = read_text("a.mps", text).program
    assert (*program.row_lower, *program.row_upper) == expected


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("x <= -3\n x Free", (-INF, -3, False)),
        ("x free\nbinary\n x", (0, 1, True)),
        ("-infinity <= x <= 5\nbinaries x", (0, 1, True)),
        ("x = 1\nbin\n x", (1, 1, True)),
        ("4 >= x >= - inf\nintegers\n x", (-INF, 4, True)),
        ("-2<=x<=inf", (-2, INF, False)),
        ("x >= -1e30", (-INF, INF, False)),
    ],
)
def test_lp_bounds(statements, expected):
    assert get_first_column(read_text("a.lp", LP.replace("x <= 2", statements))) == expected


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("-2 <= x + y <= 4", (-2, 1, 1, 4)),
        ("c: 4 >= - x >= -2", (-2, -1, 0, 4)),
        ("c:3x-2.5e-1y=<-4", (-INF, 3, -0.25, -4)),
        ("c : x + - 2 y - - x + 1 => 3", (2, 2, -2, INF)),
        ("1st-row:\n+2\nx\n=\n+1", (1, 2, 0, 1)),
        ("c: <= 3", (-INF, 0, 0, 3)),
        ("c: x \u2212 y >= -inf \\ y <= 1", (-INF, 1, -1, INF)),
        ("Lazy Constraints 2\\ level\n c: y <= 3", (-INF, 0, 1, 3)),
        ("User Cuts\\ comment\n c: y <= 3", (-INF, 0, 1, 3)),
        ("Lazy Constraints\n c: y <= 3", (-INF, 0, 1, 3)),
    ],
)
def test_lp_rows(row, expected):
    program = read_text("a.lp", LP.replace("need: x + y >= 3", row)).program
    assert (*program.row_lower, *program.matrix.toarray()[0], *program.row_upper) == expected


def test_lp_row_names_are_unique():
    rows = "c: x <= 5\n c: y <= 3\n x <= 6\n c#2: x <= 7\n R3: x <= 8"
    assert read_text("a.lp", LP.replace("need: x + y >= 3", rows)).names.rows == [
        "c",
        "c#3",
        "R3#2",
        "c#2",
        "R3",
    ]


KEYWORDS = "name objsense rows rhs ranges bounds endata sos b marker end st min bin gen free subject e1 s1"


@pytest.mark.parametrize("name", [*KEYWORDS.split(), "x[0,-1]", "p(DE-gas,12:00)#0", "f((a),b-c)", "$x"])
def test_any_name_for_a_row_or_a_column(name):
    integer_lp = LP.replace("end", "gen\n x\n y\nend")
    for file_name, text in (
        ("a.mps", MPS),
        ("a.lp", integer_lp),
        ("a.lp", integer_lp.replace("x + y", "\n x + y")),
    ):
        expected = list_arrays(read_text(file_name, text))
        for spelling in (name, name.upper()):
            model = read_text(file_name, re.sub(r"\b(x|need)\b", spelling, text))
            assert list_arrays(model) == expected
            assert model.names == ([spelling], [spelling, "y"])


@pytest.mark.parametrize(
    "section",
    [
        "SOS\n S2\n   x 1.\n   y 2.",  # CBC
        "SETS\n S2 curve\n    curve x 1\n    curve y 2",  # Xpress
        "SOS\n S2 SOS curve 1\n    x:1\n    y:2",
    ],
)
def test_mps_sos_dialects(section):
    (sos,) = read_text("a.mps", MPS.replace("ENDATA", f"{section}\nENDATA")).program.sos
    assert sos[:3] == (2, (0, 1), (1, 2))


@pytest.mark.parametrize("number", ["1e-9", "2.5e-12", "1e-12", "3.25E-17", "0.00000000000004", "1e+16"])
def test_no_coefficient_is_dropped(number):
    for model in (
        read_text("a.mps", MPS.replace("2 need 1", f"{number} need -{number}")),
        read_text("a.lp", LP.replace("2 y", f"{number} y").replace("+ y", f"-{number} y")),
    ):
        assert model.program.matrix.toarray().tolist() == [[1, -float(number)]]
        assert model.program.cost.tolist() == [1, float(number)]


def test_a_model_without_rows():
    assert solve_model(read_text("a.lp", "max\n x + 7\nst\nbounds\n x <= 2\nend\n")) == (9, {"x": 2})


INVALID_FILES = [
    ("a.mps", "", ModelError, "empty"),
    ("a.txt", MPS, ModelError, "must end in .mps or .lp"),
    ("a.mps", MPS[:-7], ModelError, "truncated"),
    ("a.lp", LP[:-4], ModelError, "Line 6: Expected End"),
    ("a.lp", LP + "x >= 1", ModelError, 'Line 8: Found "x" after End'),
    ("a.lp", "\\ only a comment\n", ModelError, "no variables"),
    ("a.lp", b"\0\1\2", ModelError, "not a text file"),
    ("a.lp", LP.replace("end", "sos\n s: S1:: x:1 z:2\nend"), ModelError, "SOS s lists z"),
    ("a.lp", LP.replace("end", "sos\n s: S1:: x:1 y\nend"), ModelError, '"y" in the SOS section'),
    ("a.lp.gz", gzip.compress(LP.encode())[:-12], ModelError, "cannot be read"),
    ("a.lp.bz2", b"BZh9 and then nonsense", ModelError, "cannot be read"),
    ("a.mps", MPS.replace("2 need 1", "2 need 1,5"), ModelError, 'Line 7: "1,5" is not a number'),
    ("a.mps", MPS.replace("need 3", "need 1_0"), ModelError, 'Line 9: "1_0" is not a number'),
    ("a.mps", MPS.replace("need 3", "need nan"), ModelError, 'Line 9: "nan" is not a number'),
    ("a.mps", MPS.replace("2 need", "2 neeed"), ModelError, 'Line 7: Row "neeed" is not defined'),
    ("a.mps", FIXED_MPS.replace("b         open A", "b         open B"), ModelError, 'Line 12: .*"open B"'),
    ("a.mps", MPS.replace("RHS", " x need 4\nRHS"), ModelError, 'Line 8: .* same name "x"'),
    ("a.mps", MPS.replace("RHS", " y need 4\nRHS"), ModelError, 'Line 8: .* two coefficients in row "need"'),
    ("a.mps", MPS.replace("G need", "G need\n L need"), ModelError, 'Line 5: .* same name "need"'),
    ("a.mps", MPS.replace("x 2", "x 2\n UP b x 3"), ModelError, "two different upper bounds"),
    ("a.mps", MPS.replace("x 2", "x 2\n UP c y 3"), ModelError, r'Line 12: BOUNDS has 2 sets \("b", "c"\)'),
    ("a.mps", MPS.replace("need 3", "need 3\n b need 4"), ModelError, r'RHS has 2 sets \("rhs", "b"\)'),
    ("a.mps", MPS.replace("BOUNDS", "RANGES\n a need 1\n b need 2\nBOUNDS"), ModelError, "RANGES has 2 sets"),
    ("a.mps", f"*SENSE:Maximize\n{MPS}", ModelError, "PuLP 4 .* PuLP 3"),
    ("a.mps", MPS.replace("cost 2", "cost 1e30"), ModelError, "Variable y has a cost"),
    ("a.lp", LP.replace("2 y", "2,5 y"), ModelError, 'Line 2: Unexpected ","'),
    ("a.lp", LP.replace("2 y", "2 (x + y)"), ModelError, r'Line 2: Unexpected "\("'),
    ("a.lp", LP.replace("x + y", "x y"), ModelError, 'Line 4: Unexpected "y"'),
    ("a.lp", LP.replace(">= 3", ">= 3 + x\n - y <= 1"), ModelError, 'Line 4: Unexpected "x"'),
    ("a.lp", LP.replace("end", "gen\nbin\nend").replace(" y", " bin"), ModelError, "a section or a variable"),
    ("a.lp", LP.replace("<= 2", "<= -2"), InfeasibleError, "-2., which cross. A lower bound is 0"),
    ("a.mps", MPS.replace("UP", "SC"), UnsupportedError, "Line 11: semi-continuous"),
    ("a.mps", MPS.replace("ENDATA", "QUADOBJ\n x x 1\nENDATA"), UnsupportedError, "Line 12: quadratic"),
    ("a.mps", MPS + "NAME q\nQSECTION\n x x 1\nENDATA", UnsupportedError, "Line 14: quadratic"),
    ("a.mps", MPS.replace("ENDATA", "QCMATRIX need\n x x 1\nENDATA"), UnsupportedError, "Line 12: quadratic"),
    ("a.mps", MPS.replace("ENDATA", "INDICATORS\n IF need x 1\nENDATA"), UnsupportedError, "12: indicator"),
    ("a.lp", LP.replace("min", "min multi-objectives"), UnsupportedError, "Line 1: multiple objectives"),
    ("a.lp", LP.replace("2 y", "[ y^2 ]/2"), UnsupportedError, "Line 2: quadratic"),
    ("a.lp", LP.replace("+ y", "+ [x * y]"), UnsupportedError, "Line 4: quadratic"),
    ("a.lp", LP.replace("need:", "need: b = 1 ->"), UnsupportedError, "Line 4: indicator"),
    ("a.lp", LP.replace("end", "semi-continuous\n x\nend"), UnsupportedError, "Line 7: semi-continuous"),
    ("a.lp", LP.replace("end", "gen\n y\nsemis\n x\nend"), UnsupportedError, "Line 9: semi-continuous"),
    ("a.lp", LP.replace("end", "General Constraints\n y = ABS ( x )\nend"), UnsupportedError, "7: general"),
]


@pytest.mark.parametrize(
    ("name", "content", "error", "message"), INVALID_FILES, ids=range(len(INVALID_FILES))
)
def test_an_error_names_the_file_and_the_cause(name, content, error, message):
    with pytest.raises(error, match=message) as caught:
        read_text(name, content)
    assert str(caught.value).startswith(f"{name}: ")
    assert "/" not in str(caught.value)


def test_a_missing_file():
    with pytest.raises(ModelError, match=r"^missing.lp: It cannot be read: No such file"):
        read_model(Path("missing.lp").resolve())


def test_the_size_limit(monkeypatch):
    monkeypatch.setattr(reader, "MAX_TEXT_BYTES", 3 * 10**6)
    monkeypatch.setattr(reader, "SAMPLE_BYTES", 10**6)
    padding = np.random.default_rng(0).choice([b"*\n", b"**\n"], 2 * 10**6).tobytes()
    for name, content in (("a.mps", padding), ("a.mps.gz", gzip.compress(padding, 1))):
        with pytest.raises(UnsupportedError, match="the limit"):
            read_text(name, content)
    with pytest.raises(ModelError, match="times its size"):
        read_text("a.mps.bz2", bz2.compress(b" " * 10**7))


@pytest.mark.parametrize(("name", "text"), [("a.mps", MPS), ("a.lp", LP)], ids=["mps", "lp"])
def test_the_block_size_does_not_change_the_model(name, text, monkeypatch):
    monkeypatch.setattr(tokens, "BLOCK_BYTES", 1)
    monkeypatch.setattr(tokens, "BLOCK_TOKENS", 2)
    assert solve_model(read_text(name, text)) == (4, {"x": 2, "y": 1})


def test_tokens_agree_with_split_and_a_dictionary(monkeypatch):
    monkeypatch.setattr(tokens, "BLOCK_BYTES", 100)
    rng = random.Random(0)
    text = "".join(rng.choices(["a", "b", "abcdefg", " ", "\n", "\t"], [3, 3, 2, 1, 1, 0.2], k=20_000))
    result, codes = tokens.Tokens.split_text(text.encode()), {}
    assert result.decode_words() == text.split()
    assert result.is_line_start.tolist() == [
        i == 0 for line in text.split("\n") for i in range(len(line.split()))
    ]
    assert result.index_words()[0].tolist() == [codes.setdefault(word, len(codes)) for word in text.split()]


FUZZ_SEEDS = [
    ("mps", MPS.replace("ENDATA", "RANGES\n r need 2\nSOS\n S1 s\n  x 1\n  y 2\nENDATA")),
    ("mps", FIXED_MPS.replace("COLUMNS", "COLUMNS\n    m         'MARKER'                 'INTORG'")),
    ("lp", LP.replace("end", "y free\ngen\n x\nsos\n s: S1:: x:1 y:2\nend").replace("need:", "9 >=")),
]
FUZZ_WORDS = "|\n| |+|-|:|::|<=|=|$|*|\\|[|(|inf|-inf|1e999|nan|0|end|ENDATA|ROWS|OBJSENSE|é"
FUZZ_ITERATION_COUNT = 200


def mutate_text(text, rng):
    words = re.findall(r"\s+|\S+", text)
    for _ in range(rng.randint(1, 3)):
        index = rng.randrange(len(words) + 1)
        words[index : index + rng.choice([0, 1, 1, 2, 6])] = [
            rng.choice(rng.choice([FUZZ_WORDS.split("|"), words]))
        ]
    return "".join(words).encode()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("file_format", "text"), FUZZ_SEEDS, ids=["free", "fixed", "lp"])
def test_a_mutated_file_gives_a_valid_program_or_a_model_error(file_format, text):
    rng, accepted_count = random.Random(0), 0
    for _ in range(FUZZ_ITERATION_COUNT):
        with suppress(ModelError, UnsupportedError):
            model = reader.PARSERS[file_format](mutate_text(text, rng))
            model.program.matrix.check_format()
            assert not any(np.isnan(array).any() for array in list_arrays(model))
            assert tuple(len(set(names)) for names in model.names) == model.program.matrix.shape
            accepted_count += 1
    assert 0 < accepted_count < FUZZ_ITERATION_COUNT


def test_a_formulation_that_returns_a_path_does_not_import_pyomo():
    Path("a.lp").write_text(LP)
    script = """if True:
        import sys
        from formulations.frontends.registry import build_model
        model = build_model(lambda name: name + ".lp", "a").model
        print(*model.program.size, "pyomo" in sys.modules)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "1 2 2 False"
