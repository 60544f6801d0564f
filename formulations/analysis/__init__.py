"""What is established about a model and its answers, off the clock."""
