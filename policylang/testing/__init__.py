"""For testing policies: Hypothesis strategies, the laws that every policy obeys, and example cases.

@given(calls(policy))
def test_radio(call):
    check_laws(policy, call)
"""

from typing import TYPE_CHECKING, Any

from policylang.errors import needs_extra
from policylang.testing.call import Call
from policylang.testing.laws import LawBroken, check_laws

if TYPE_CHECKING:
    from policylang.testing.strategies import calls, candidates, contexts, params, values

__all__ = ["Call", "LawBroken", "calls", "candidates", "check_laws", "contexts", "params", "values"]


def __getattr__(name: str) -> Any:
    # Example cases are run by services, which need not have Hypothesis.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_extra("fuzz"):
        from policylang.testing import strategies
    return getattr(strategies, name)
