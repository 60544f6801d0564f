"""The child processes in which the user's code and the solvers run, and their limits."""
