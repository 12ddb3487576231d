"""`policyc`: thin commands. Each imports what is heavy only when it runs, so that `check` starts at once."""
