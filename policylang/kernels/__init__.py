"""Numba code that all policies share: top-k, list statistics, sequencers and rules. It checks no bounds."""
