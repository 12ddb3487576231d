"""Names, types, ranges and monotonicity: from a parsed policy to a typed, proved graph."""

from policylang.check.checker import Report, check_file, check_text

__all__ = ["Report", "check_file", "check_text"]
