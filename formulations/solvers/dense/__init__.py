"""An interior-point method for linear programs with few rows and many bounded columns."""

from formulations.solvers.dense.backend import Dense

__all__ = ["Dense"]
