"""What the search and the confirmation need from whatever solves their candidates.

A block is one instance, and for an integer model one permutation and solver seed.
"""

import math
from typing import NamedTuple, Protocol

from formulations.tuning.candidates import Candidate


class Evaluation(NamedTuple):
    """One solve. Unless it finished, `seconds` is a lower bound, and an integer model may have a gap."""

    seconds: float
    finished: bool
    gap: float = math.inf
    bound: float = -math.inf
    """The dual bound, negated for a maximisation so that a higher one is better."""
    recipe: str = ""
    """The recipe that `auto` chose."""


class BudgetExhaustedError(Exception):
    """The current stage has reached its deadline."""


class CandidateEvaluator(Protocol):
    """Solves candidates. Consecutive blocks cycle through `instance_count` instances."""

    time_limit: float
    instance_count: int
    dropped: dict[Candidate, str]
    """The reason for each candidate that is unsupported, crashed or was wrong. A later solve may add one."""

    def get_remaining_s(self) -> float:
        """The seconds until `evaluate_candidate` raises BudgetExhaustedError."""

    def evaluate_candidate(self, candidate: Candidate, block: int, cutoff: float) -> Evaluation:
        """Solve for at most `cutoff` seconds, and at most until the deadline."""

    def evaluate_call(self, candidate: Candidate, block: int, cutoff: float) -> Evaluation:
        """Like `evaluate_candidate`, with the time of a whole call of `formulations.solve`."""
