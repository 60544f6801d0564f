"""Detection of textbook structures in the arrays of an integer model, in near-linear time."""
