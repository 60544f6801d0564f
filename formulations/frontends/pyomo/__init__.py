"""The frontend for Pyomo models."""
