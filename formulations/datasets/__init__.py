"""Regression data: generated, wrapped from arrays, or read from a table."""
