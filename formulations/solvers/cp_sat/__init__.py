"""CP-SAT from OR-Tools, for the models that it solves exactly. Only a solve imports OR-Tools."""

from formulations.solvers.cp_sat.backend import CpSat

__all__ = ["CpSat"]
