"""The built-in method: solve on the few rows that can decide the fit, then check all the others."""
