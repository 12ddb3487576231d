"""Policy: binds users' columns to signals, runs the kernels, and explains the result."""

from policylang.execution.explanation import Explanation
from policylang.execution.policy import Policy, compile, load
from policylang.execution.ranking import Ranking, Unmet

__all__ = ["Explanation", "Policy", "Ranking", "Unmet", "compile", "load"]
