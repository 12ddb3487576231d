"""Typed graph to stages, stages to Numba source, and source to cached machine code."""
