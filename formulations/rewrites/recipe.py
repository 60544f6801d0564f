"""Recipes such as `dual+highs-ipx:presolve=off`. No other module splits their text."""

from dataclasses import dataclass

from formulations.coercion import infer_value
from formulations.errors import InputError, make_unknown_name_error
from formulations.rewrites.registry import REWRITES
from formulations.rewrites.rewritten_solver import RewrittenSolver
from formulations.solvers.protocol import Solver
from formulations.solvers.registry import create_backend, normalize_backend_name

# The names of the relative gap in HiGHS, CBC, GLPK and Gurobi, SCIP, CPLEX and CP-SAT.
GAP_OPTIONS = (
    "mip_rel_gap",
    "ratiogap",
    "ratio",
    "mipgap",
    "limits/gap",
    "mip_tolerances_mipgap",
    "relative_gap_limit",
)


@dataclass(frozen=True)
class Recipe:
    """`[REWRITE+]...SOLVER[:KEY=VALUE,...]`, which `str` gives back."""

    rewrites: tuple[str, ...]
    solver: str
    options: tuple[tuple[str, str], ...] = ()
    """Each key and value, as typed."""

    @classmethod
    def parse(cls, text: str) -> Recipe:
        head, _, listed = text.partition(":")  # a value may contain a plus, as 1e+3 does
        *steps, solver = (part.strip() for part in head.split("+"))
        if solver.lower() in REWRITES or (steps and not all([*steps, solver])):
            raise InputError(
                f'"{text}" is not a recipe. Write rewrites and then a solver, as in "dual+highs".'
            )
        rewrites = tuple(map(str.lower, steps))
        for index, name in enumerate(rewrites):
            if name not in REWRITES:
                raise make_unknown_name_error("rewrite", name, REWRITES)
            if "lazy" in rewrites[:index] and name != "dual":
                raise InputError(f'In "{text}", {name} needs all the rows. Write it before lazy.')
        options = []
        for item in filter(str.strip, listed.split(",")):
            key, _, value = (part.strip() for part in item.partition("="))
            if not (key and value):
                raise InputError(f'In solver "{text}", "{item}" is not of the form KEY=VALUE.')
            options.append((key, value))
        return cls(rewrites, normalize_backend_name(solver), tuple(options))

    @property
    def mip_gap(self) -> str | None:
        """The relative gap that an option sets in the backend's own terms."""
        return next((value for key, value in self.options if key.lower() in GAP_OPTIONS), None)

    def __str__(self) -> str:
        listed = ",".join(map("=".join, self.options))
        return "+".join([*self.rewrites, self.solver]) + (f":{listed}" if listed else "")

    def create_solver(self, backend: Solver | None = None) -> Solver:
        """Put the rewrites before `backend`, which by default is the recipe's solver with its options."""
        booleans = {"true": True, "false": False}
        options = {key: booleans.get(value.lower(), infer_value(value)) for key, value in self.options}
        solver = backend or create_backend(self.solver, str(Recipe((), self.solver, self.options)), options)
        for name in reversed(self.rewrites):
            solver = RewrittenSolver(REWRITES[name], solver)
        return solver


def resolve_recipe(recipe: str | Solver) -> Solver:
    """Create the solver that a recipe's text names. A solver object is returned as it is."""
    if isinstance(recipe, str):
        return Recipe.parse(recipe).create_solver()
    if not isinstance(recipe, Solver):
        raise InputError(f"{recipe!r} is not a solver: it needs a name, describe() and load().")
    return recipe
