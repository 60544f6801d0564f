"""`decompose`: solve the independent blocks of a model one by one.

Branch and bound on k blocks at once may explore the product of their search trees, and one by one only the
sum (Gamrath, Koch, Martin, Miltenberger and Weninger, "Progress in presolving for mixed integer
programming", 2015).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter

import numpy as np

from formulations.core.program import Feature, LinearProgram, Names, Vector
from formulations.core.solution import Explanation, Solution, Status
from formulations.errors import UnsupportedError
from formulations.rewrites.blocks import Block, Partition, partition_program
from formulations.rewrites.protocol import Rewrite, RewrittenProgram
from formulations.rewrites.strengthened import format_families
from formulations.solvers.protocol import Settings, Solver, solve_timed

type SolveCall = Callable[[LinearProgram, Settings], Solution]

# Relative to the blocks' objectives. A gap below it is the rounding error of their sum.
GAP_NOISE = 1e-9


class Decompose(Rewrite):
    name = "decompose"
    summary = "solves independent blocks one by one"
    supported_features = frozenset(Feature)

    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        partition = partition_program(program)
        if partition.block_count < 2:
            raise UnsupportedError("The model does not decompose into independent blocks.")
        return RewrittenProgram(
            program, describe=partial(_describe_partition, partition), get_names=lambda names: names
        )

    def solve_program(self, program: LinearProgram, solver: Solver, settings: Settings) -> Solution:
        return _solve_blocks(program, lambda block, limits: solve_timed(solver, block, limits), settings)


@dataclass(eq=False)
class _BlockState:
    """The best results for one block so far. `objective` and `bound` are those of a minimisation."""

    block: Block
    start: Vector | None
    mip_gap: float
    status: Status = Status.TIME_LIMIT
    incumbent: Solution | None = None
    objective: float = math.inf
    bound: float = -math.inf
    iterations: int = 0
    nodes: int = 0

    def improve_solution(self, solve: SolveCall, settings: Settings) -> Solution:
        program = self.block.program
        sense = -1 if program.maximize else 1
        solution = solve(program, replace(settings, mip_gap=self.mip_gap, start=self.start))
        self.status = solution.status
        self.iterations += solution.iterations or 0
        self.nodes += solution.nodes or 0
        if (
            solution.x is not None
            and (objective := sense * program.evaluate_objective(solution.x)) <= self.objective
        ):
            self.incumbent, self.objective, self.start = solution, objective, solution.x
        if solution.bound is not None and program.is_mip:
            self.bound = max(self.bound, sense * solution.bound)
        elif solution.status == Status.OPTIMAL:  # without a bound, the claim is the gap that was requested
            self.bound = self.objective - program.is_mip * self.mip_gap * abs(self.objective)
        return solution


def _describe_partition(partition: Partition, names: Names) -> str:
    largest = np.flatnonzero(partition.column_block == partition.block_count - 1)
    rows = partition.elimination.rows
    exception = f", apart from the definitions in {format_families(names.rows, rows)}" if rows else ""
    return (
        f"The model has {partition.block_count:,} blocks that share no constraint{exception}. The largest "
        f"has {len(largest):,} of {len(names.columns):,} variables, such as {names.columns[int(largest[0])]}."
        " Each block can be solved on its own."
    )


def _solve_blocks(original: LinearProgram, solve: SolveCall, settings: Settings) -> Solution:
    """Solve each block with `solve`. `settings.time_limit` and `settings.mip_gap` hold for the whole model.

    A block gets an equal share of the remaining time, and is solved again if it exceeded that share or if
    the objectives cancel so that the whole model needs a smaller gap.
    """
    deadline, partition = perf_counter() + settings.time_limit, partition_program(original)
    program, start = partition.elimination.program, settings.start
    states = [
        _BlockState(block, None if start is None else start[block.columns], settings.mip_gap)
        for block in partition.extract_blocks()
    ]
    offset, pending = -program.offset if program.maximize else program.offset, states
    while pending and perf_counter() < deadline:
        for index, state in enumerate(pending):
            if (time_limit := (deadline - perf_counter()) / (len(pending) - index)) <= 0:
                break
            solution = state.improve_solution(solve, replace(settings, time_limit=time_limit))
            if solution.status in (Status.INFEASIBLE, Status.UNSUPPORTED, Status.ERROR):
                return Solution(solution.status, message=solution.message)
        # The last block had all the remaining time. If that was too little, another pass cannot finish.
        is_expired = pending[-1].status == Status.TIME_LIMIT
        pending = [state for state in states if state.status == Status.TIME_LIMIT]
        if any(state.status == Status.UNBOUNDED for state in states):
            pending = [state for state in pending if state.incumbent is None]
        elif all(state.status == Status.OPTIMAL for state in states):
            pending = _reopen_blocks(states, offset, settings.mip_gap)
        if is_expired:
            break
    return _merge_solutions(partition, states)


def _reopen_blocks(states: list[_BlockState], offset: float, mip_gap: float) -> list[_BlockState]:
    """Return the blocks that need a smaller gap for the whole model to have `mip_gap`, and set it."""
    objective, bound = offset + sum(s.objective for s in states), offset + sum(s.bound for s in states)
    magnitude = sum(abs(state.objective) for state in states)
    if objective - bound <= mip_gap * abs(objective) + GAP_NOISE * magnitude:
        return []
    # The final objective lies between `bound` and `objective`. The factor 1/2 allows for changing objectives.
    block_gap = mip_gap / 2 * max(bound, -objective, 0.0) / magnitude if magnitude else 0.0
    reopened = [
        state
        for state in states
        if state.objective - state.bound > block_gap * abs(state.objective) and state.mip_gap > 0
    ]
    for state in reopened:
        state.status, state.mip_gap = Status.TIME_LIMIT, block_gap if block_gap < state.mip_gap / 2 else 0.0
    return reopened


def _merge_solutions(partition: Partition, states: list[_BlockState]) -> Solution:
    elimination, program = partition.elimination, partition.elimination.program
    statuses = [state.status for state in states]
    status = next(
        (each for each in statuses if each not in (Status.OPTIMAL, Status.UNBOUNDED)), Status.OPTIMAL
    )
    if Status.UNBOUNDED in statuses:
        is_feasible = all(state.incumbent or state.status == Status.UNBOUNDED for state in states)
        return Solution(Status.UNBOUNDED if is_feasible else status)
    solution = Solution(status, iterations=sum(state.iterations for state in states))
    if program.is_mip:
        bound = program.offset + (-1 if program.maximize else 1) * sum(state.bound for state in states)
        nodes = sum(state.nodes for state in states)
        solution = replace(solution, bound=bound if math.isfinite(bound) else None, nodes=nodes)
    incumbents = [state.incumbent for state in states if state.incumbent]
    if len(incumbents) < len(states):
        return solution
    # Blocks are usually alike, so only the largest is explained. A solver such as `auto` may vary its recipe.
    recipes = {incumbent.recipe for incumbent in incumbents}
    solution = replace(
        solution,
        recipe=recipes.pop() if len(recipes) == 1 else "",
        notes=tuple(dict.fromkeys(note for incumbent in incumbents for note in incumbent.notes)),
        explanations=tuple(
            partial(_explain_block, each, states[-1].block) for each in incumbents[-1].explanations
        ),
        well_scaled=all(incumbent.well_scaled for incumbent in incumbents) or None,
    )
    x, duals = np.empty(program.size.columns), np.empty(program.size.rows)
    for state, incumbent in zip(states, incumbents, strict=True):
        x[state.block.columns] = incumbent.x
        duals[state.block.rows] = np.nan if incumbent.duals is None else incumbent.duals
    has_duals = not program.is_mip and not np.isnan(duals).any()
    return replace(
        solution,
        x=elimination.restore_values(x),
        duals=elimination.restore_duals(duals) if has_duals else None,
    )


def _explain_block(explain: Explanation, block: Block, names: Names) -> str:
    rows, columns = (
        [names.rows[row] for row in block.rows],
        [names.columns[column] for column in block.columns],
    )
    return f"In the largest block: {explain(Names(rows, columns))}"
