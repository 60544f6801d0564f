"""`auto`: chooses rewrites and a method from the structure of a program."""
