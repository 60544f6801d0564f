"""What `auto` does with a mixed-integer program: it plans a recipe from the structure, and then runs it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

import numpy as np

from formulations.core.program import LinearProgram
from formulations.core.solution import Explanation, Solution
from formulations.errors import UnsupportedError
from formulations.rewrites.auto.strengthening import Step, strengthen_program
from formulations.rewrites.blocks import partition_program
from formulations.rewrites.cp_sat_preference import find_cp_sat_structure
from formulations.rewrites.protocol import RewrittenProgram
from formulations.rewrites.recipe import Recipe, resolve_recipe
from formulations.rewrites.registry import REWRITES
from formulations.rewrites.rewritten_solver import RewrittenSolver
from formulations.solvers.cp_sat.backend import INSTALL_COMMAND, is_installed
from formulations.solvers.protocol import Settings, solve_timed

# A block with fewer integer variables is settled at the root, and multiplies no other block's search tree.
MIN_BLOCK_INTEGER_COUNT = 10
# The feasibility jump heuristic runs before the relaxation, and takes tens of milliseconds on any model. That
# is wasted where the relaxation is nearly integral, and on blocks with fewer nonzeros than this.
SMALL_BLOCK_SIZE = 2000
NEARLY_INTEGRAL_REWRITES = {"disaggregate", "multicommodity"}
HIGHS_WITHOUT_JUMP = "highs:mip_heuristic_run_feasibility_jump=false"


@dataclass(frozen=True)
class IntegerPlan:
    """Rewrites that are already applied, each to the result of the one before, and the backend after them."""

    steps: tuple[Step, ...]
    backend: str
    explanations: tuple[Explanation, ...]
    notes: tuple[str, ...] = ()

    @property
    def recipe(self) -> Recipe:
        return replace(Recipe.parse(self.backend), rewrites=tuple(step.name for step in self.steps))


@dataclass(frozen=True)
class _AppliedSolver(RewrittenSolver):
    """A RewrittenSolver for the one program that `rewritten` was made from."""

    rewritten: RewrittenProgram

    def load(self, program: LinearProgram, settings: Settings) -> Callable[[], Solution]:
        return partial(self.solve_rewritten, self.rewritten, settings, 0.0)


def plan_integer_program(program: LinearProgram, settings: Settings) -> IntegerPlan:
    """Choose and apply the rewrites, and choose the backend. At most one linear relaxation is solved."""
    steps: list[Step] = []
    if program.sos:
        steps.append(Step("binarize", REWRITES["binarize"].apply(program, settings)))
        program = steps[-1].rewritten.program
    explain_cp_sat = None if steps else find_cp_sat_structure(program)
    if not (uses_cp_sat := explain_cp_sat is not None and is_installed()):
        with suppress(UnsupportedError):
            for step in strengthen_program(program, settings):
                steps.append(step)
                program = step.rewritten.program
    skips_jump = any(step.name in NEARLY_INTEGRAL_REWRITES for step in steps)
    if (block_count := _count_integer_blocks(program)) > 1:
        steps.append(Step("decompose", REWRITES["decompose"].apply(program, settings)))
        skips_jump |= program.size.nonzeros < SMALL_BLOCK_SIZE * block_count
    if explain_cp_sat and uses_cp_sat:
        return IntegerPlan(tuple(steps), "cp-sat", (explain_cp_sat,))
    return IntegerPlan(
        tuple(steps),
        HIGHS_WITHOUT_JUMP if skips_jump else "highs",
        explanations=() if steps else (lambda _: "No rewrite showed a gain, so HiGHS's default ran.",),
        notes=(f"auto would use cp-sat on this model. It needs: {INSTALL_COMMAND}",)
        if explain_cp_sat
        else (),
    )


def solve_integer_program(program: LinearProgram, settings: Settings) -> Solution:
    """Choose a recipe and solve. The solution's `recipe` and `explanations` say what ran, and why."""
    start_time = perf_counter()
    plan = plan_integer_program(program, settings)
    solver = resolve_recipe(plan.backend)
    for step in reversed(plan.steps):
        solver = _AppliedSolver(REWRITES[step.name], solver, step.rewritten)
    solution = solve_timed(solver, program, settings.deduct_time(start_time))
    return replace(
        solution,
        recipe=str(plan.recipe),
        notes=(*plan.notes, *solution.notes),
        explanations=(
            *plan.explanations,
            *solution.explanations,
            *_explain_root_gap(program, plan, solution),
        ),
    )


def _count_integer_blocks(program: LinearProgram) -> int:
    if program.integer.sum() < 2 * MIN_BLOCK_INTEGER_COUNT:
        return 1
    partition = partition_program(program)
    counts = np.bincount(partition.column_block, partition.elimination.program.integer)
    return int(np.count_nonzero(counts >= MIN_BLOCK_INTEGER_COUNT))


def _explain_root_gap(
    program: LinearProgram, plan: IntegerPlan, solution: Solution
) -> tuple[Explanation, ...]:
    """Compare the objective with the bounds that are known without another solve."""
    objective = 0.0 if solution.x is None else program.evaluate_objective(solution.x)
    measured = [(step.name, step.weak_bound) for step in plan.steps if step.weak_bound is not None]
    if not objective or not measured:
        return ()
    name, weak_bound = measured[0]
    text = f"Before {name}, the root gap was {abs(weak_bound / objective - 1):.1%}."
    if solution.root_bound is not None:
        text += f" After it and the solver's cuts, it is {abs(solution.root_bound / objective - 1):.1%}."
    return (lambda _: text,)
