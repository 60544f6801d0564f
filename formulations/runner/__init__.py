"""Running a plan: which trial comes next, running it, and spreading the jobs over a cluster."""
