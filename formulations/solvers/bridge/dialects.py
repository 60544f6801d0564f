"""What Pyomo leaves to each solver: the names of its options, and the values that only its log has."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from formulations.core.program import INFINITE_BOUND, LinearProgram
from formulations.solvers.progress import ProgressSample
from formulations.solvers.protocol import Option, Settings

# Longer than any limit that a study accepts, and within every solver's range.
MAX_TIME_LIMIT_S = 10**9
NUMBER_PATTERN = r"(-?\d[\d.]*(?:e[-+]?\d+)?)"


@dataclass(frozen=True)
class Dialect:
    """The option names of one solver, and the patterns that parse its log."""

    install: str = "see Pyomo's documentation of this solver"
    options: Callable[[Settings], dict[str, Option]] | None = None
    implied_options: Callable[[LinearProgram, Mapping[str, Option]], dict[str, Option]] = lambda *_: {}
    """From a program and the user's options, further options that these need."""
    true: Option = True
    """The value that enables a boolean option."""
    has_duals: bool = True
    takes_sos: bool = False
    zero_threshold: float = 0.0
    """It treats coefficients up to this size as zero."""
    rejection: str = ""
    """The line with which the solver refuses an option, where it may then continue without it."""
    termination_patterns: Mapping[str, str] = field(default_factory=dict)
    """Lines that Pyomo misreads, each with the right termination condition."""
    interruption: str = ""
    """The line with which the solver reports a SIGINT that its own handler consumed."""
    iterations: str = ""
    nodes: str = ""
    bound: Callable[[str, float], float | None] | None = None
    """From the log and the best objective, where Pyomo gives a stale bound or none."""
    progress: tuple[str, ...] = ()
    """Lines of the search, with groups named seconds, incumbent, bound and, if at the root, root."""
    epilogue: Callable[[Any], str] | None = None
    """From the interface after a solve, what its log leaves out, as more lines."""


def find_last_match(pattern: str, log: str) -> str | None:
    """The last match: its last group that took part, or all of it."""
    matches = list(re.finditer(pattern, log, re.MULTILINE)) if pattern else []
    return matches[-1][matches[-1].lastindex or 0] if matches else None


def parse_progress(log: str, dialect: Dialect, sense: float) -> list[ProgressSample]:
    """Return the samples in `log`. A line without an incumbent or a bound keeps the previous value."""
    lines = [line for pattern in dialect.progress for line in re.finditer(pattern, log, re.MULTILINE)]
    samples, state = [], {"incumbent": math.inf, "bound": math.inf}
    for line in sorted(lines, key=re.Match.start):
        for key, text in line.groupdict().items():
            if key in state and re.fullmatch(NUMBER_PATTERN, text) and abs(float(text)) < INFINITE_BOUND:
                state[key] = sense * float(text)
        samples.append((float(line["seconds"]), bool(line["root"]), state["incumbent"], state["bound"]))
    return samples


def _clamp_time_limit(settings: Settings) -> float:
    return min(settings.time_limit, MAX_TIME_LIMIT_S)


def _parse_glpk_bound(log: str, objective: float) -> float | None:
    match = find_last_match(rf"^\+ *\d+:.* >= +(?:(tree is empty)|{NUMBER_PATTERN})", log)
    if match == "tree is empty" or "INTEGER OPTIMAL SOLUTION FOUND" in log:
        return objective
    return float(match) if match else None


def _parse_cbc_bound(log: str, objective: float) -> float | None:
    if "within gap tolerance" in log:
        gap = find_last_match(rf"integer gap of {NUMBER_PATTERN}", log)
        return objective - max(float(gap), 0.0) if gap else None
    if "Optimal solution found" in log:
        return objective
    match = find_last_match(rf"best possible {NUMBER_PATTERN}", log)
    return float(match) if match else None


def _get_cbc_implied_options(program: LinearProgram, options: Mapping[str, Option]) -> dict[str, Option]:
    if program.sos:  # with an integer column, preprocessing gives wrong optima, false rays and crashes
        return {"preprocess": "off"}
    # Only primal simplex reads the crash options, and `-solve` alone runs dual simplex.
    has_crash = any(key.lower().startswith(("idiot", "sprint")) and value for key, value in options.items())
    return {"primalSimplex": True} if has_crash else {}


def _build_cplex_epilogue(interface: Any) -> str:
    # Pyomo calls most of CPLEX's limits an error, and has no public way to the solver's own status.
    if (native := getattr(interface, "_solver_model", None)) is None:
        return ""
    solution = native.solution
    status = solution.get_status_string()
    if status.startswith("aborted") and any("objstop" in key for key in interface.options):
        status = "objective limit"  # which has the same status as a SIGINT
    lines = [f"Ended: {status}", f"Iterations: {solution.progress.get_num_iterations()}"]
    if native.get_problem_type() == native.problem_type.MILP:
        lines += [f"Nodes: {solution.progress.get_num_nodes_processed()}"]
        if "limit" in status or "opt" in status:
            lines += [f"Bound: {solution.MIP.get_best_objective()!r}"]
    return "\n" + "\n".join(lines)


def _parse_cplex_bound(log: str, _objective: float) -> float | None:
    match = find_last_match(rf"^Bound: {NUMBER_PATTERN}", log)
    return float(match) if match and abs(float(match)) < INFINITE_BOUND else None


DIALECTS = {
    "glpk": Dialect(
        "apt install glpk-utils, or brew install glpk",
        lambda s: {"tmlim": min(math.ceil(_clamp_time_limit(s)), 2_000_000), "mipgap": s.mip_gap},
        true="",
        rejection=r"^(?:Invalid|Only one|No .* specified).*",
        termination_patterns={
            r"HAS NO (PRIMAL |INTEGER |)FEASIBLE SOL": "infeasible",
            r"HAS NO FEASIBLE PRIMAL/DUAL": "infeasibleOrUnbounded",
            r"HAS (NO DUAL FEASIBLE|UNBOUNDED)": "infeasibleOrUnbounded",
            r"MIP GAP TOLERANCE REACHED": "optimal",
            r"TIME LIMIT EXCEEDED": "maxTimeLimit",
        },
        iterations=r"^[*+#| ] *(\d+): ",
        nodes=r"^\+.*; (\d+)\)$",
        bound=_parse_glpk_bound,
    ),
    "cbc": Dialect(
        "apt install coinor-cbc, or brew install cbc",
        lambda s: {
            "timeMode": "elapsed",
            "seconds": _clamp_time_limit(s),
            # CBC divides by the larger of the objective and the bound, and takes a seed of 0 from the clock.
            "ratioGap": s.mip_gap / (1 + s.mip_gap),
            "increment": 0,  # by default it ignores any solution that is better by less than 1e-5
            "randomSeed": s.seed + 1,
            "randomCbcSeed": s.seed + 1,
            **({"threads": s.threads} if s.threads > 1 else {}),
        },
        implied_options=_get_cbc_implied_options,
        true="",
        rejection=r"^.*(?:No match for|Possible options|valid range|(?:Short|Multiple) match|illegal for).*",
        termination_patterns={
            r"^Result - Stopped on time|^Stopped on (iterations or )?time": "maxTimeLimit",
            r"^Result - Stopped on (node|solution|iteration)": "maxIterations",
        },
        # After a method such as primalSimplex, `-solve` starts from the optimum: the first count is the LP's.
        iterations=r"\A(?s:.*?)^Optimal objective \S+ - (\d+) iterations|^Total iterations: +(\d+)",
        nodes=r"^Enumerated nodes: +(\d+)",
        bound=_parse_cbc_bound,
        progress=(
            r"^Cbc00(?:04|12|16)I Integer solution of (?P<incumbent>\S+) .* "
            r"(?:(?P<root>0)|\d+) nodes \((?P<seconds>\S+)",
            r"^Cbc0010I After (?:(?P<root>0)|\d+) nodes, .* (?P<incumbent>\S+) best solution, "
            r"best possible (?P<bound>\S+) \((?P<seconds>\S+)",
        ),
        takes_sos=True,
    ),
    "scip": Dialect(
        "pip install pyscipopt",
        lambda s: {
            "limits/time": float(_clamp_time_limit(s)),
            "limits/gap": float(s.mip_gap),
            "lp/threads": s.threads,
            "randomization/randomseedshift": s.seed,
        },
        has_duals=False,
        zero_threshold=1e-9,
        takes_sos=True,
        termination_patterns={
            r"\[gap limit reached\]": "optimal",
            r"\[.*(node|solution|improvement|primal|dual|restart) limit reached\]": "maxIterations",
            r"\[memory limit reached\]": "maxMemory",
        },
        interruption=r"\[user interrupt\]",
        progress=(
            r"^\D *(?P<seconds>[\d.]+)s\| *(?:(?P<root>1)|\S+) *\|(?:[^|\n]*\|){12} *(?P<bound>\S+) *\|"
            r" *(?P<incumbent>[^\s*|]+)",
        ),
        nodes=r"^Solving Nodes +: (\d+)",
    ),
    "gurobi": Dialect(
        "pip install gurobipy",
        lambda s: {
            "TimeLimit": _clamp_time_limit(s),
            "MIPGap": s.mip_gap,
            "MIPGapAbs": 0,
            "Threads": s.threads,
            "Seed": s.seed,
        },
        zero_threshold=1e-13,
        rejection=r"^.*(?:No parameters matching|Warning: .*parameter|Unknown parameter).*",
        iterations=r"[Ss]olved (?:model )?in (\d+) iterations|\((\d+) simplex iterations\)",
        nodes=r"^Explored (\d+) nodes",
        termination_patterns={
            r"^(Node|Solution|Work) limit reached": "maxIterations",
            r"^Optimization achieved user objective limit|^Model objective exceeds cutoff": "maxIterations",
            r"^Memory limit reached|^GurobiError: Out of memory": "maxMemory",
        },
        interruption=r"^Solve interrupted",
        progress=(
            r"^[ H*] *(?:(?P<root>0 +0)|\d+ +\d+) .* (?P<incumbent>\S+) +(?P<bound>\S+) +\S+ +\S+ +"
            r"(?P<seconds>\d+)s$",
        ),
        takes_sos=True,
    ),
    "cplex": Dialect(
        "pip install cplex",
        lambda s: {
            "timelimit": _clamp_time_limit(s),
            "mip_tolerances_mipgap": s.mip_gap,
            "mip_tolerances_absmipgap": 0,
            "threads": s.threads,
            "randomseed": s.seed,
        },
        termination_patterns={
            r"^Ended: time limit": "maxTimeLimit",
            r"^Ended: .*memory limit": "maxMemory",
            r"^Ended: .*(node|solution|iteration|objective) limit": "maxIterations",
        },
        interruption=r"^Ended: (?:user )?aborted",
        iterations=r"^Iterations: (\d+)",
        nodes=r"^Nodes: (\d+)",
        bound=_parse_cplex_bound,
        epilogue=_build_cplex_epilogue,
        takes_sos=True,
    ),
}


def get_dialect(name: str) -> Dialect:
    """`cplex` and `cplex_direct` share a dialect. Pyomo's appsi interfaces have other option names."""
    return DIALECTS.get(name.partition("_")[0], Dialect())
