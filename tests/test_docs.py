"""Run the manual as a reader would, page by page, in a directory of its own.

A Python block that starts with `# NAME.py`, or a TOML block with `# NAME.toml`, is saved under that name.
Other Python blocks run in order. In shell blocks, the `formulations` and `pytest` commands run. Only sizes
and repeats are changed, to keep this quick. A block that starts with `# On a cluster` is only compiled,
as is one that imports a modelling library that is not installed.
"""

import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from formulations import Results
from tests.support import ROOT, require_solver

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OPTIONAL_IMPORT = re.compile(r"^import (cvxpy|linopy|pulp|pypsa)\b", re.MULTILINE)
BLOCK = re.compile(r"^```(python|toml|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def parse_commands(block):
    for line in block.replace("\\\n", "").splitlines():
        arguments = shlex.split(line, comments=True)
        if arguments[:1] in (["formulations"], ["pytest"]):
            yield arguments


def shrink_arguments(arguments):
    if arguments[0] == "pytest":
        return [
            *arguments,
            "--benchmark-disable",
            *(["--rows", "30", "--columns", "3"] if "bench" in arguments else []),
        ]
    own_data = "--data" in arguments or any(
        argument.endswith((".py", ".lp", "/", "study.toml")) for argument in arguments[:3]
    )
    sizes = ["-m", "40", "-n", "3"] if arguments[1] in ("bench", "export", "tune") and not own_data else []
    fixed = "--repeats" in arguments or "study.toml" in arguments
    return [*arguments, *sizes, *(["--repeats", "1"] if arguments[1] == "bench" and not fixed else [])]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, cli):
    for name in ("data", "examples", "bench"):
        shutil.copytree(ROOT / name, name)
    shutil.copytree(ROOT / "results" / "reference", "results/reference")
    namespace, missing_libraries = {"__name__": "__main__"}, []
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if named := re.match(r"# (\w+\.(?:py|toml))\n", block):
            Path(named[1]).write_text(block)
        elif language == "python":
            code = compile(block, page.name, "exec")
            if missing := [name for name in OPTIONAL_IMPORT.findall(block) if not find_spec(name)]:
                missing_libraries += missing
            elif not block.startswith("# On a cluster"):
                exec(code, namespace)
        elif not block.startswith("# On a cluster"):
            for arguments in map(shrink_arguments, parse_commands(block)):
                needed = re.findall(r"--solver (?:\w+\+)*(\w+)", " ".join(arguments))
                for solver in needed + ["clarabel"] * ("bench/studies/solvers.toml" in arguments):
                    require_solver(solver)
                if arguments[0] == "pytest":
                    subprocess.run([sys.executable, "-m", *arguments], check=True)
                else:
                    status, out, err = cli(*arguments[1:])
                    assert status == 0, f"{shlex.join(arguments)}\n{out}\n{err}"
    if missing_libraries:
        pytest.skip(f"The other examples passed. Not installed: {', '.join(missing_libraries)}")


def test_the_readme_shows_the_reference_run():
    summary = Results(ROOT / "results" / "reference").summary.set_index(["formulation", "solver"])
    rows = re.findall(
        r"^\| `([\w-]+)` \| [\d,]+ \| (.*) \|$", PAGES[0].read_text(encoding="utf-8"), re.MULTILINE
    )
    assert len(rows) == 8
    for name, times in rows:
        cells = [summary.loc[name, solver] for solver in ("highs", "highs-ipx", "highs-hipo", "clarabel")]
        forms = ["{:.2f}" if cell.verdict == "slower" else "**{:.2f}**" for cell in cells]
        assert times == " | ".join(forms).format(*(cell.solve_s for cell in cells))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_resolve(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
