"""Measuring policies on logged lists: metrics, comparisons, tuning, reports and A/B tests."""
