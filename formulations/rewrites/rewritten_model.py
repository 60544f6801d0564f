"""A model after the rewrites of a recipe, for writing to a file."""

from dataclasses import dataclass

from formulations.core.program import LinearProgram, Names
from formulations.errors import InputError, UnsupportedError
from formulations.rewrites.auto.integer import plan_integer_program
from formulations.rewrites.protocol import RewrittenProgram
from formulations.rewrites.recipe import Recipe
from formulations.rewrites.registry import REWRITES
from formulations.solvers.protocol import Settings, find_unsupported_features


@dataclass(frozen=True, eq=False)
class RewrittenModel:
    """A program with its names, and what each rewrite found in the user's names."""

    program: LinearProgram
    names: Names
    findings: tuple[str, ...] = ()

    def append_step(self, name: str, rewritten: RewrittenProgram) -> RewrittenModel:
        """Return the model after the rewrite `name`, whose result on this program is `rewritten`."""
        findings = (*self.findings, REWRITES[name].describe(rewritten, self.names))
        return RewrittenModel(rewritten.program, rewritten.derive_names(self.names), findings)


def rewrite_model(program: LinearProgram, names: Names, recipe: Recipe) -> RewrittenModel:
    """Apply the rewrites of `recipe`, and those that `auto` chooses if it is the solver.

    Raises InputError, with the reason, if one does not apply.
    """
    model = RewrittenModel(program, names)
    try:
        for name in recipe.rewrites:
            if features := find_unsupported_features(REWRITES[name], model.program):
                raise UnsupportedError(f"{name} takes no {' or '.join(sorted(features))}.")
            model = model.append_step(name, REWRITES[name].apply(model.program, Settings()))
        return _apply_automatic_rewrites(model) if recipe.solver == "auto" else model
    except UnsupportedError as error:
        raise InputError(f"Cannot export with --solver {recipe}. {error}") from error


def _apply_automatic_rewrites(model: RewrittenModel) -> RewrittenModel:
    if not model.program.is_mip:
        raise UnsupportedError(
            "On a linear program, auto chooses while it solves. "
            "Pass the recipe that `formulations solve` prints."
        )
    plan = plan_integer_program(model.program, Settings())
    findings = (*model.findings, f"auto chooses {plan.recipe}.")
    if plan.backend == "cp-sat":
        findings += tuple(explain(model.names) for explain in plan.explanations)
    model = RewrittenModel(model.program, model.names, findings)
    for step in plan.steps:
        model = model.append_step(step.name, step.rewritten)
    return model
