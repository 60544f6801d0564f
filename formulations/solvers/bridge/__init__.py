"""Any solver that Pyomo knows, by its name."""

from formulations.solvers.bridge.backend import PyomoBridge

__all__ = ["PyomoBridge"]
