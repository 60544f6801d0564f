"""Rewrites, which turn a program into an equivalent one, and recipes, which put them before a solver."""
