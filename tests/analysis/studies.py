"""A job's trials and post-analysis in this process, which is quicker than a run and hides no exception."""

import runpy
from dataclasses import replace
from functools import cache, partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyomo.environ as pyo
from scipy.sparse import csc_array

from formulations import Results
from formulations.analysis.context import ModelContext, TimeBudget
from formulations.analysis.verifier import SolutionVerifier
from formulations.core.model import get_family_name
from formulations.core.program import LinearProgram, Names
from formulations.core.solution import Solution, Status
from formulations.frontends.pyomo.compiler import compile_model
from formulations.results.findings import FINDINGS_FILE, encode_findings
from formulations.results.metadata import RunConfig
from formulations.results.trial import JobKey, Trial
from formulations.runner.post_analysis import PostAnalysis, SolutionCache
from tests.support import ROOT, write_results

JOB, CONFIG = JobKey("p", "m=1", 0), RunConfig()


@cache
def load_example(name):
    return SimpleNamespace(**runpy.run_path(str(ROOT / "examples" / f"{name}.py")))


def solve_to_context(name, model):
    """A ModelContext that holds the optimum, if there is one."""
    model = compile_model(model) if isinstance(model, pyo.Block) else model
    return ModelContext(JOB, name, model, TimeBudget(CONFIG).solve_program(model.program).x)


def make_array_model(cost, matrix, row_lower, row_upper, col_lower, col_upper, integer=False, **extra):
    """A model whose rows are called r[i], and its columns x[j]."""
    rows, columns = np.shape(matrix)
    sides = [np.broadcast_to(side, rows).astype(float) for side in (row_lower, row_upper)]
    bounds = [np.broadcast_to(side, columns).astype(float) for side in (col_lower, col_upper)]
    is_integer = np.broadcast_to(integer, columns).copy()
    program = LinearProgram(
        np.array(cost, float), csc_array(matrix, dtype=float), *sides, *bounds, is_integer, **extra
    )
    names = Names([f"r[{i}]" for i in range(rows)], [f"x[{j}]" for j in range(columns)])
    return SimpleNamespace(program=program, names=names, families=list(map(get_family_name, names.rows)))


def run_post_analysis(models, check=None, stopped=None, clear_cache=False):
    """The Results of solving Pyomo models by name. Those in `stopped` get the given Solution instead."""
    compiled = {name: compile_model(model) for name, model in models.items()}
    solution_cache, trials = SolutionCache(), []
    for name, model in compiled.items():
        program = model.program
        solution = (stopped or {}).get(name) or TimeBudget(CONFIG).solve_program(program)
        verification = SolutionVerifier(model, check, CONFIG.tolerance, CONFIG.mip_gap).verify_claim(solution)
        trial = Trial("p", name, "highs", "m=1", 0, 0, *program.size, solve_s=1.0, digest="d")
        sense = "max" if program.maximize else "min"
        fields = {key: value for key, value in vars(verification).items() if key != "solution"}
        trials.append(replace(trial, **fields, sense=sense, integers=int(program.integer.sum())))
        solution_cache.add_trial(trials[-1], solution)

    def run_analysis(job, limit, function, solutions, *extra):
        return function(
            *(ModelContext(JOB, name, compiled[name], x) for name, x in solutions.items()), *extra
        )

    job, process = SimpleNamespace(key=JOB), SimpleNamespace(run_analysis=run_analysis)
    findings = PostAnalysis(
        job, CONFIG, process, SolutionCache() if clear_cache else solution_cache, trials, []
    ).collect_findings(describe=True)
    return write_results_with_findings(trials, findings)


def write_results_with_findings(trials, findings, **changes):
    path = next(path for number in count() if not (path := Path(f"results-{number}")).exists())
    write_results(trials, path, **changes)
    (path / FINDINGS_FILE).write_bytes(encode_findings(findings))
    return Results(path)


make_cut_off_solution = partial(Solution, Status.CUT_OFF)
