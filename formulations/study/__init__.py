"""What to run: settings, targets, parameters, the user's code, and the plan."""
