"""The methods and options to try, by solver, the most promising first.

None loosens a tolerance or a gap, or disables crossover, so that all candidates solve to the same accuracy.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from formulations.rewrites.auto.presolved import PRESOLVE_RULE_OFF
from formulations.solvers.highs import METHODS

NO_SUB_MIPS = (
    "mip_heuristic_run_rins=false,mip_heuristic_run_rens=false,mip_heuristic_run_root_reduced_cost=false"
)
NO_RESTARTS = "mip_allow_restart=false"
NO_NODE_CUTS = "mip_allow_cut_separation_at_nodes=false"
NO_STRONG_BRANCHING = "mip_pscost_minreliable=0"
SMALL_CUT_POOL = "mip_pool_soft_limit=1"
NO_ANALYTIC_CENTRE = "mip_find_analytic_centre=false"
LIGHT_PRESOLVE = "presolve_mode=2"
NO_FEASIBILITY_JUMP = "mip_heuristic_run_feasibility_jump=false"


@dataclass(frozen=True)
class OptionSpace:
    """The overrides for one solver and model class. An override is one or more comma-separated KEY=VALUE."""

    option_overrides: Mapping[str, str] = field(default_factory=dict)
    """The description of each override."""
    initial_overrides: tuple[tuple[str, ...], ...] = ((),)
    """The sets of overrides that are tried on every promising variant of the model."""
    required_methods: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For an override that only some methods read, the overrides that select them. "" is the default."""


SIMPLEX = (
    "",
    "solver=simplex,simplex_strategy=1",
    "solver=simplex,simplex_strategy=4",
    "solver=simplex,simplex_strategy=3",
)
HIGHS_LP = OptionSpace(
    {
        "solver=ipx": "the interior-point method IPX (with crossover)",
        "presolve=off": "no presolve",
        "solver=hipo": "the interior-point method HiPO (with crossover)",
        "hipo_ordering=amd": "only the minimum degree ordering",
        SIMPLEX[2]: "primal simplex",
        SIMPLEX[3]: "dual simplex with multiple pricing (PAMI)",
        "simplex_dual_edge_weight_strategy=1": "Devex pricing",
        "simplex_scale_strategy=0": "no scaling",
        "dual_simplex_cost_perturbation_multiplier=0": "no cost perturbation",
        f"presolve_rule_off={PRESOLVE_RULE_OFF}": "a presolve that ignores dependent and parallel rows",
    },
    initial_overrides=(("solver=ipx",), (), ("presolve=off",), ("solver=hipo", "hipo_ordering=amd")),
    required_methods={
        "hipo_ordering=amd": ("solver=hipo",),
        "dual_simplex_cost_perturbation_multiplier=0": SIMPLEX[:2],
        "simplex_dual_edge_weight_strategy=1": SIMPLEX[:2],
        "simplex_scale_strategy=0": SIMPLEX,
    },
)
LEAN = (NO_SUB_MIPS, NO_RESTARTS, NO_ANALYTIC_CENTRE, SMALL_CUT_POOL)
HIGHS_MIP = OptionSpace(
    {
        NO_SUB_MIPS: "no heuristics that solve sub-MIPs",
        NO_RESTARTS: "no restarts",
        NO_ANALYTIC_CENTRE: "no analytic centre",
        NO_NODE_CUTS: "cuts at the root only",
        NO_STRONG_BRANCHING: "no strong branching",
        SMALL_CUT_POOL: "a small cut pool",
        NO_FEASIBILITY_JUMP: "no feasibility jump",
        LIGHT_PRESOLVE: "a light presolve",
        "presolve=off": "no presolve",
        "mip_heuristic_effort=0.3": "more effort on heuristics",
    },
    initial_overrides=(
        LEAN,
        (),
        (*LEAN, NO_NODE_CUTS, NO_STRONG_BRANCHING, NO_FEASIBILITY_JUMP),
        (NO_ANALYTIC_CENTRE, NO_FEASIBILITY_JUMP, LIGHT_PRESOLVE),
        (NO_SUB_MIPS,),
    ),
)
CLARABEL_LP = {"equilibrate_enable=false": "no scaling", "direct_solve_method=faer": "another factorisation"}
GLPK_LP = {"dual=true": "dual simplex", "nopresol=true": "no presolve", "nosteep=true": "textbook pricing"}
GLPK_MIP = {
    "cuts=true": "all cuts",
    "pcost=true": "pseudocost branching",
    "fpump=true": "the feasibility pump",
    "dfs=true": "depth-first search",
}
CBC_LP = {
    "idiotCrash=50": "primal simplex after a crash start",
    "sprintCrash=20": "sifting",
    "presolve=off": "no presolve",
    "dualPivot=dantzig": "textbook pricing",
}
CBC_MIP = {
    "cutsOnOff=off": "no cuts",
    "heuristicsOnOff=off": "no heuristics",
    "preprocess=off": "no preprocessing",
    "strongBranching=0": "no strong branching",
}
SCIP_LP = {
    "lp/initalgorithm=p": "primal simplex",
    "presolving/maxrounds=0": "no presolve",
    "lp/pricing=d": "Devex pricing",
}
SCIP_MIP = {
    "presolving/maxrestarts=0": "no restarts",
    "separating/maxroundsroot=5": "five rounds of cuts at the root",
    "separating/maxrounds=0": "cuts at the root only",
    "branching/pscost/priority=100000": "pseudocost branching",
}
GUROBI_LP = {
    "Method=2": "barrier (with crossover)",
    "Method=1": "dual simplex",
    "Method=0": "primal simplex",
    "Presolve=0": "no presolve",
}
GUROBI_MIP = {
    "MIPFocus=1": "a focus on solutions",
    "MIPFocus=2": "a focus on the proof",
    "Cuts=0": "no cuts",
    "Heuristics=0": "no heuristics",
    "Presolve=2": "aggressive presolve",
}
CPLEX_LP = {
    "lpmethod=4": "barrier (with crossover)",
    "lpmethod=1": "primal simplex",
    "lpmethod=5": "sifting",
    "preprocessing_presolve=0": "no presolve",
}
CPLEX_MIP = {
    "emphasis_mip=1": "a focus on solutions",
    "emphasis_mip=2": "a focus on the proof",
    "mip_limits_cutpasses=-1": "no cuts",
    "mip_strategy_heuristicfreq=-1": "no heuristics at the nodes",
}
# By solver family, the space for an LP and that for an integer model.
OPTION_SPACES = {
    "highs": (HIGHS_LP, HIGHS_MIP),
    "clarabel": (OptionSpace(CLARABEL_LP), OptionSpace()),
    "glpk": (OptionSpace(GLPK_LP), OptionSpace(GLPK_MIP)),
    "cbc": (OptionSpace(CBC_LP), OptionSpace(CBC_MIP)),
    "scip": (OptionSpace(SCIP_LP), OptionSpace(SCIP_MIP)),
    "gurobi": (OptionSpace(GUROBI_LP, (("Method=2",), ())), OptionSpace(GUROBI_MIP)),
    "cplex": (OptionSpace(CPLEX_LP, (("lpmethod=4",), ())), OptionSpace(CPLEX_MIP)),
}


def get_solver_family(name: str) -> str:
    """The solver behind a name: `highs` for `highs-ipx`, and `cplex` for `cplex_direct`."""
    return "highs" if name in METHODS else name.removesuffix("_direct").removesuffix("_persistent")
