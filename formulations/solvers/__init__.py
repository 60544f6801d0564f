"""The solver protocol, and one module per backend."""

from formulations.core.program import LinearProgram, Size, Sos
from formulations.core.solution import Progress, Solution, Status
from formulations.errors import UnsupportedError
from formulations.solvers.protocol import Settings, Solver

__all__ = [
    "LinearProgram",
    "Progress",
    "Settings",
    "Size",
    "Solution",
    "Solver",
    "Sos",
    "Status",
    "UnsupportedError",
]
