"""Policies that are live: the runner, experiments, the decision log, and HTTP."""
