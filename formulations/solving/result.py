"""What `solve` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from formulations.core.model import CompiledModel
from formulations.core.program import Vector
from formulations.core.solution import Explanation, Status
from formulations.core.verification import VerifiedSolution


@dataclass(frozen=True, eq=False, kw_only=True)
class SolveResult:
    """A verified solution. The dictionaries use the model's own names, which are made on first use."""

    status: Status
    """`optimal`, or the limit that stopped the search."""
    objective: float
    bound: float | None
    """The best proven bound on the objective."""
    gap: float | None
    """For an integer model, the relative gap that the solver proved."""
    solver: str
    """The recipe that really ran."""
    solve_s: float
    iterations: int | None
    nodes: int | None
    notes: tuple[str, ...]
    """What did not go as asked, such as a skipped rewrite, or a solve that was repeated."""
    model: CompiledModel = field(repr=False)
    point: VerifiedSolution = field(repr=False)
    explanations: tuple[Explanation, ...] = field(repr=False)

    @cached_property
    def values(self) -> dict[str, float]:
        return _label_values(self.model.names.columns, self.point.x) | self.model.fixed_values

    @cached_property
    def duals(self) -> dict[str, float]:
        """Empty for an integer model, and from a solver that gives none."""
        return {} if self.point.duals is None else _label_values(self.model.names.rows, self.point.duals)

    @cached_property
    def reduced_costs(self) -> dict[str, float]:
        """Empty where `duals` is."""
        if self.point.duals is None:
            return {}
        reduced_costs = self.model.program.compute_reduced_costs(self.point.duals)
        return _label_values(self.model.names.columns, reduced_costs)

    @cached_property
    def explanation(self) -> str:
        """Why `auto` chose the recipe, and what each rewrite found, one finding to a line."""
        return "\n".join(explain(self.model.names) for explain in self.explanations)


def _label_values(names: Sequence[str], values: Vector) -> dict[str, float]:
    return dict(zip(names, (values + 0.0).tolist(), strict=True))  # adding zero turns -0.0 into 0.0
