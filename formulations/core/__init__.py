"""Programs, solutions, problems and verification, independent of any modelling library."""
