"""The model that an untimed analysis works on, and the solution that it establishes."""

from contextlib import suppress
from dataclasses import dataclass

from formulations.analysis.reference_solver import TimeBudget
from formulations.analysis.verifier import SolutionVerifier
from formulations.core.model import CompiledModel
from formulations.core.program import LinearProgram, Vector
from formulations.core.solution import Solution, Status
from formulations.core.verification import VerifiedSolution
from formulations.errors import VerificationError
from formulations.results.findings import OptimumFinding
from formulations.results.trial import JobKey

# A finding stores at most this many names, to keep the report short.
MAX_REPORTED_NAMES = 12


@dataclass(frozen=True, eq=False)
class ModelContext:
    """One formulation's model of one instance, with its best solution if one is known."""

    job: JobKey
    name: str
    model: CompiledModel
    x: Vector | None = None

    @property
    def program(self) -> LinearProgram:
        return self.model.program

    @property
    def sense(self) -> str:
        return "max" if self.program.maximize else "min"

    def verify_solution(self, solution: Solution, budget: TimeBudget) -> VerifiedSolution | None:
        """None if `solution` fails verification on the program. The problem's own check is not called."""
        config = budget.config
        verifier = SolutionVerifier(self.model, None, config.tolerance, config.mip_gap, budget.remaining_s)
        with suppress(VerificationError):
            return verifier.verify_solution(solution)
        return None


@dataclass(frozen=True, eq=False)
class ReferenceSolution:
    """What untimed solves established about a model's optimum, and the solution if there is one."""

    finding: OptimumFinding
    x: Vector | None = None

    @classmethod
    def from_context(
        cls,
        context: ModelContext,
        status: Status,
        best: VerifiedSolution | None = None,
        bound: float | None = None,
    ) -> ReferenceSolution:
        identity = context.job, context.name, context.sense, status
        if best is None:
            return cls(OptimumFinding(*identity, bound=bound))
        return cls(OptimumFinding(*identity, best.value, bound, best.margin), best.x)
