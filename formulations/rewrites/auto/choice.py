"""Records on a solution what `auto` chose."""

from dataclasses import replace

from formulations.core.solution import Solution


def record_choice(solution: Solution, recipe: str, reason: str) -> Solution:
    """Set the recipe that ran, and put `reason` before the explanations of later steps."""
    return replace(solution, recipe=recipe, explanations=(lambda _: reason, *solution.explanations))
