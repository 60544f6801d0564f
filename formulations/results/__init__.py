"""Trials, the directory that stores them, and their ranking and agreement."""
