"""`solve`: one model, solved and verified in the caller's process."""
